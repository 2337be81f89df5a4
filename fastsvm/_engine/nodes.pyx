"""Count the classes of a node's rows, and keep the best of its cuts."""


cdef inline void count_in_registers(
    const uint16_t* slots, Py_ssize_t n_slots, const Entry* entries, Py_ssize_t step,
    Py_ssize_t size, int64_t* out,
) noexcept nogil:
    """Count up to 16 slots in registers, which is twice as fast as memory when a class repeats.

    Fifteen rows at a time count in the half bytes of a word, and then move on to whole bytes.
    """
    cdef Py_ssize_t k, n_taken
    cdef uint64_t halves, even, odd
    while size > 0:
        even = odd = 0
        n_taken = min(size, 255)
        size -= n_taken
        while n_taken > 0:
            halves = 0
            for k in range(15):
                if k == n_taken:
                    break
                halves += <uint64_t>1 << 4 * slots[entries[k * step].place]
            even += halves & 0x0F0F0F0F0F0F0F0FULL
            odd += halves >> 4 & 0x0F0F0F0F0F0F0F0FULL
            entries, n_taken = entries + 15 * step, n_taken - 15
        for k in range(n_slots):
            out[k] += (odd if k % 2 else even) >> k // 2 * 8 & 255


cdef void count(
    const Census* census, const Entry* entries, Py_ssize_t step, Py_ssize_t size, int64_t* counts
) noexcept nogil:
    cdef const Shared* shared = census.shared
    cdef const int64_t* units = shared.units
    cdef const uint16_t* slots
    cdef int64_t* own
    cdef int64_t total = size
    cdef Py_ssize_t output, k, n_slots
    for output in range(shared.n_outputs):
        slots, own = shared.slots + output * shared.n_rows, counts + census.first_slots[output]
        n_slots = census.first_slots[output + 1] - census.first_slots[output]
        if units == NULL and n_slots <= 16 and size > 4 * n_slots:
            count_in_registers(slots, n_slots, entries, step, size, own)
        elif units == NULL:
            for k in range(size):
                own[slots[entries[k * step].place]] += 1
        else:
            total = 0
            for k in range(size):
                total += units[entries[k * step].place]
                own[slots[entries[k * step].place]] += units[entries[k * step].place]
    counts[census.n_slots] += total


cdef void offer(
    Search* search, const int64_t* counts, Py_ssize_t n_rows, bint is_left, double cost
) noexcept nogil:
    cdef const Census* census = search.census
    cdef Cut* cut = &search.trial
    cut.cost = max(cost, 0)
    cut.grade = grade_of(census, cut.cost)
    if not is_better(cut, &search.best):
        return
    cdef int64_t part = counts[census.n_slots], rest = census.totals[census.n_slots] - part
    if min(n_rows, census.node.size - n_rows) < census.shared.min_leaf:
        return
    if min(part, rest) < census.min_units:
        return
    cdef int direction = census.shared.monotonic[cut.column.number]
    cdef double own, other
    if direction:
        own, other = <double>counts[0] / part, <double>(census.totals[0] - counts[0]) / rest
        if min(own, other) < census.node.low or max(own, other) > census.node.high:
            return
        if (own - other if is_left else other - own) * direction > 0:
            return
        cut.middle = (own + other) / 2
    cut.left_units = part if is_left else rest
    search.best = cut[0]
