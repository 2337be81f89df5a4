"""The exact best threshold of a column, without measuring most of them.

Entries below the usual value are swept upwards and those above it downwards, so the rows that a
column leaves out are always in the rest. Since adding rows never lowers a cost, no cut within a
block of entries costs less than the part before the block plus the rest after it. Only blocks
whose bound beats the best cut so far are looked into.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from fastsvm._engine.columns cimport Column, Columns, count_below
from fastsvm._engine.nodes cimport Costs, Node, Shared, count, grade_of, measure, offer
from fastsvm._engine.sorting cimport ABOVE, MISSING, Entry

cdef extern from *:
    """
    /* The sweep keeps its state in registers only if every helper is inlined. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    """

cdef enum:
    FEW_ROWS = 16  # are counted faster than `count` is called
    MANY_SLOTS = 64  # with more, one column can take long enough to hold up Ctrl-C

cdef double BLOCK_SHARE = 0.4  # of the rows whose cost equals the best gain; 0.2 to 0.8 time alike
cdef double SLACK = 1e-12  # for the rounding errors in a bound, by unit of weight

# The rows of a column by rising value: missing, below the usual value, at it, and above it.
cdef struct Layout:
    Column column
    Py_ssize_t n_missing, n_below, n_usual, n_known

cdef struct Sweep:
    Search* search
    const Entry* first
    Py_ssize_t step, size  # `step` is 1 or -1
    Py_ssize_t n_known, n_carried  # the latter are missing values that go with the part
    double slack


cdef inline Layout layout_of(Column column, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t n_missing = count_below(column, MISSING + 1)
    cdef Py_ssize_t n_below = count_below(column, ABOVE) - n_missing
    return Layout(column, n_missing, n_below, n_rows - column.size, n_rows - n_missing)


cdef double value_at(const Census* census, const Layout* layout, Py_ssize_t rank) noexcept nogil:
    """The value that `rank` of the node's known values come before."""
    if rank >= layout.n_below:
        rank -= layout.n_usual
        if rank < layout.n_below:
            return (<Columns>census.shared.columns).usual[layout.column.number]
    cdef int row = census.shared.rows[layout.column.entries[layout.n_missing + rank].place]
    return (<Columns>census.shared.columns).value(row, layout.column.number)


cdef inline int key_at(const Sweep* sweep, Py_ssize_t position) noexcept nogil:
    return sweep.first[position * sweep.step].key


cdef inline Py_ssize_t end_of_run(const Sweep* sweep, Py_ssize_t position) noexcept nogil:
    """The first position from this one on at which a cut can be made."""
    cdef int key = key_at(sweep, position - 1)
    cdef Py_ssize_t stride = 1
    if key == key_at(sweep, sweep.size - 1):
        return sweep.size
    while key_at(sweep, position) == key:  # gallop, and start again on overshooting
        if position + stride < sweep.size and key_at(sweep, position + stride) == key:
            position += stride
            stride *= 2
        else:
            position += 1
            stride = 1
    return position


cdef inline void offer_at(
    const Sweep* sweep, Py_ssize_t stop, const int64_t* counts, Costs costs
) noexcept nogil:
    cdef Search* search = sweep.search
    search.trial.n_low = stop if sweep.step > 0 else sweep.n_known - stop
    if search.trial.n_low:
        offer(search, counts, stop + sweep.n_carried, sweep.step > 0, costs.part + costs.rest)


cdef void try_one(const Sweep* sweep, Py_ssize_t stop, int64_t* counts) noexcept nogil:
    count(sweep.search.census, sweep.first, sweep.step, stop, counts)
    offer_at(sweep, stop, counts, measure(sweep.search.census, counts, counts))


cdef inline void count_block(
    const Sweep* sweep, const Census* census, Py_ssize_t start, Py_ssize_t stop, int64_t* counts
) noexcept nogil:
    """Add the rows at these positions. `census` is the sweep's own, or a copy of it."""
    cdef const Shared* shared = census.shared
    cdef Py_ssize_t k
    if shared.n_outputs == 1 and shared.units == NULL and stop - start <= FEW_ROWS:
        for k in range(start, stop):
            counts[shared.slots[sweep.first[k * sweep.step].place]] += 1
        counts[census.n_slots] += stop - start
    else:
        count(
            sweep.search.census, sweep.first + start * sweep.step, sweep.step, stop - start, counts
        )


cdef int sweep_range(
    const Sweep* sweep, Py_ssize_t start, Py_ssize_t last, Py_ssize_t widest, double cost,
    int64_t* counts, int64_t* stack, Worker worker,
) except -1 nogil:
    """Offer every cut in (start, last] that may be the best, using up the `counts` at `start`.

    `cost` is theirs. The stack keeps the counts before each block that has cuts within.
    """
    cdef Census census = sweep.search.census[0]  # copies, which stores to the counts cannot alias
    cdef Shared shared = census.shared[0]
    cdef Sweep own = sweep[0]
    census.shared = &shared
    cdef const Cut* best = &sweep.search.best
    cdef Py_ssize_t width = census.n_slots + 1, block, n_blocks, stop, k, _block
    cdef Py_ssize_t starts[BATCH]  # of the blocks that have cuts within
    cdef double befores[BATCH]  # the cost of the rows before each
    cdef double bounds[BATCH]  # the best grade that a cut in each may have
    cdef Costs costs
    while start < last:
        block = <Py_ssize_t>(BLOCK_SHARE * census.node.size * max(1 - best.cost / census.cost, 0))
        block, n_blocks = max(1, min(block, widest)), 0
        if block > 1:
            memcpy(stack, counts, width * sizeof(int64_t))
        for _block in range(BATCH):
            stop = end_of_run(&own, min(start + block, last))
            count_block(&own, &census, start, stop, counts)
            starts[n_blocks], befores[n_blocks], k = start, cost, n_blocks
            n_blocks += key_at(&own, start) != key_at(&own, stop - 1)
            costs = measure(&census, counts, stack + n_blocks * width)
            if grade_of(&census, costs.part + costs.rest) <= best.grade:
                offer_at(sweep, stop, counts, costs)
            bounds[k] = grade_of(&census, cost + costs.rest - own.slack)
            start, cost = stop, costs.part
            if start >= last:
                break
        for k in range(n_blocks):
            if bounds[k] <= best.grade:
                sweep_range(
                    sweep, starts[k], min(starts[k] + block - 1, last), block // 4, befores[k],
                    stack + k * width, stack + n_blocks * width, worker,
                )
        if width > MANY_SLOTS:
            worker.poll()
    return 0


cdef inline Sweep start_sweep(
    Search* search, const Layout* layout, bint upwards, bint missing_left, int64_t* counts
) noexcept nogil:
    cdef const Census* census = search.census
    cdef Sweep sweep = Sweep(
        search, layout.column.entries + layout.n_missing, 1, layout.n_below, layout.n_known,
        layout.n_missing if missing_left == upwards else 0,
        SLACK * census.totals[census.n_slots] * census.shared.n_outputs,
    )
    if not upwards:
        sweep.first, sweep.step = layout.column.entries + layout.column.size - 1, -1
        sweep.size = layout.column.size - layout.n_missing - layout.n_below
    search.trial.missing_left = missing_left
    memset(counts, 0, (census.n_slots + 1) * sizeof(int64_t))
    if sweep.n_carried:
        count(census, layout.column.entries, 1, sweep.n_carried, counts)
    return sweep


cdef double draw_threshold(const Census* census, const Layout* layout, Cut* cut) noexcept nogil:
    """A random threshold within the known values, or infinity if they are equal; sets `n_low`."""
    cdef double least = value_at(census, layout, 0)
    cdef double most = value_at(census, layout, layout.n_known - 1)
    cdef double threshold = random_threshold(cut.priority, least, most)
    cdef Py_ssize_t high = layout.n_known - 1, middle
    cut.n_low = layout.n_known if least == most else 1
    while cut.n_low < high:
        middle = (cut.n_low + high) // 2
        if value_at(census, layout, middle) <= threshold:
            cut.n_low = middle + 1
        else:
            high = middle
    return INFINITY if least == most else threshold


cdef void try_random(Search* search, const Layout* layout, int64_t* counts) noexcept nogil:
    draw_threshold(search.census, layout, &search.trial)
    cdef Py_ssize_t n_low = search.trial.n_low
    cdef bint upwards = n_low <= layout.n_below
    cdef bint missing_left = (
        layout.n_missing > 0 and n_low < layout.n_known and uniform(search.trial.priority, 1) < 0.5
    )
    cdef Sweep sweep = start_sweep(search, layout, upwards, missing_left, counts)
    try_one(&sweep, n_low if upwards else layout.n_known - n_low, counts)


cdef int search_thresholds(Search* search, int64_t* stack, Worker worker) except -1 nogil:
    cdef const Census* census = search.census
    cdef Layout layout = layout_of(search.trial.column, census.node.size)
    cdef Sweep sweep
    cdef int missing_left, upwards
    cdef double cost
    cdef Py_ssize_t size
    if census.shared.random:
        try_random(search, &layout, stack)
        return 0
    if layout.n_missing:  # against all known values
        sweep = start_sweep(search, &layout, False, False, stack)
        try_one(&sweep, 0, stack)
    for missing_left in range(1 + (layout.n_missing > 0)):
        for upwards in range(2):
            size = layout.n_below if upwards else layout.n_known - layout.n_below - layout.n_usual
            if size:
                sweep = start_sweep(search, &layout, upwards, missing_left, stack)
                cost = measure(census, stack, stack).part if sweep.n_carried else 0
                sweep_range(&sweep, 0, size, size, cost, stack, stack + census.n_slots + 1, worker)
    return 0


cdef double threshold_of(const Census* census, const Layout* layout, Cut cut) noexcept nogil:
    if census.shared.random:
        return draw_threshold(census, layout, &cut)
    if cut.n_low == layout.n_known:
        return INFINITY
    cdef double below = value_at(census, layout, cut.n_low - 1)
    cdef double above = value_at(census, layout, cut.n_low)
    cdef double middle = below / 2 + above / 2
    return middle if below <= middle < above else below


cdef void set_sides(const Census* census, const Layout* layout, const Cut* cut) noexcept nogil:
    """Send every row where the usual value goes, and then visit the entries that go elsewhere."""
    cdef int* sides = census.shared.sides
    cdef const Entry* entries = cut.column.entries
    cdef bint usual_left = cut.n_low > layout.n_below
    cdef Py_ssize_t k, first_right = layout.n_missing + cut.n_low - usual_left * layout.n_usual
    for k in range(census.node.start, census.node.start + census.node.size):
        sides[k] = not usual_left
    for k in range(layout.n_missing):
        sides[entries[k].place] = not cut.missing_left
    if usual_left:
        for k in range(first_right, cut.column.size):
            sides[entries[k].place] = 1
    else:
        for k in range(layout.n_missing, first_right):
            sides[entries[k].place] = 0


cdef void adopt_threshold(const Census* census, const Cut* cut) noexcept nogil:
    cdef Node* node = census.node
    cdef Layout layout = layout_of(cut.column, node.size)
    node.threshold = threshold_of(census, &layout, cut[0])
    node.n_left = cut.n_low + layout.n_missing * cut.missing_left
    node.missing_left = cut.missing_left
    if not layout.n_missing:
        node.missing_left = 2 * cut.left_units > census.totals[census.n_slots]
    set_sides(census, &layout, cut)
