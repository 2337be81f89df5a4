"""Draw a node's columns.

Keeping every column sorted costs far more than searching a few of them. So where few are drawn
from many that vary, a node reads just those from the matrix, and sorts them itself.
"""

from libc.math cimport INFINITY, isnan
from libc.stdint cimport UINT64_MAX, uint64_t

from fastsvm._engine.columns cimport Columns, varies
from fastsvm._engine.hashing cimport uniform
from fastsvm._engine.memory cimport LINE, carve, reserve, reserve_zeros
from fastsvm._engine.nodes cimport priority_of, tasks_for
from fastsvm._engine.sorting cimport MISSING, Entry, Item, Items, sort_column
from fastsvm._engine.team cimport PANEL_SLOTS, TARGET_INDEX, WEIGHT_VECTOR
from fastsvm._engine.thresholds cimport random_threshold

cdef enum:
    CYCLES_PER_ENTRY = 20  # to read and sort it

cdef struct Reading:
    const Shared* shared
    const Node* node
    Column* columns
    Py_ssize_t n_tasks


cdef inline Py_ssize_t count_columns(const Shared* shared) noexcept nogil:
    return (<Columns>shared.columns).matrix.n_columns


cdef void part_at_random(
    Items items, Py_ssize_t size, uint64_t priority, Entry* out
) noexcept nogil:
    """Order a column just as far as its random cut needs.

    Missing values come first, then the least, the others up to the threshold, those beyond it,
    and the greatest. The values on one side share a key.
    """
    cdef Py_ssize_t k, n_missing = 0, least_at = 0, most_at = 0
    cdef double value, least = INFINITY, most = -INFINITY
    for k in range(size):
        value = items.values[k].value
        least, most = min(least, value), max(most, value)
        if isnan(value):
            out[n_missing] = Entry(MISSING, items.places[k])
            n_missing += 1
    cdef double threshold = random_threshold(priority, least, most)
    cdef Py_ssize_t low = n_missing, high = size - 1
    cdef bint right
    for k in range(size):
        value = items.values[k].value
        if not isnan(value):
            right = value > threshold
            out[low] = out[high] = Entry(MISSING + 1 + right, items.places[k])
            least_at = low if value == least else least_at
            most_at = high if value == most else most_at
            low, high = low + (not right), high - right
    if least < most:
        out[n_missing], out[least_at] = out[least_at], out[n_missing]
        out[size - 1], out[most_at] = out[most_at], out[size - 1]


cdef int read_column(
    const Shared* shared, const Node* node, Column* column, Worker worker
) except -1 nogil:
    """Write the entries of a column that has its number, and room for them."""
    cdef char* cursor = reserve(
        &worker.scratch[<int>TARGET_INDEX], node.size * (sizeof(Item) + sizeof(int)) + LINE
    )
    cdef bint parted = shared.random and not shared.categorical[column.number]
    cdef Items items = Items(<Item*>column.entries, <int*>carve(&cursor, node.size * sizeof(int)))
    if parted:
        items.values = <Item*>cursor
    (<Columns>shared.columns).read(column.number, shared.rows, node.start, node.size, items)
    if parted:
        part_at_random(items, node.size, priority_of(node, column.number), column.entries)
        return 0
    return sort_column(items, node.size, (<Columns>shared.columns).usual[column.number], worker)


cdef int read_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef const Reading* job = <Reading*>context
    cdef Py_ssize_t k, n = job.shared.max_features
    for k in range(n * index // job.n_tasks, n * (index + 1) // job.n_tasks):
        read_column(job.shared, job.node, job.columns + k, worker)
    return 0


cdef inline void add_column(Draw* draw, Column column) noexcept nogil:
    draw.columns[draw.n_columns] = column
    draw.n_columns += 1
    draw.n_entries += column.size


cdef void draw_many(const Shared* shared, const Node* node, Draw* draw) noexcept nogil:
    """Selection sampling, in which the columns that vary are offered first."""
    cdef Py_ssize_t k, d = count_columns(shared)
    for k in range(node.n_columns):
        if uniform(~node.seed, k + 1) * (d - k) < shared.max_features - draw.n_columns:
            add_column(draw, node.columns[k])


cdef int draw_few(
    const Shared* shared, const Node* node, Draw* draw, Entry* room, Worker worker
) except -1 nogil:
    """Floyd's sampling of column numbers, which need not know what varies."""
    cdef Py_ssize_t k, number, d = count_columns(shared), n = shared.max_features
    cdef char* drawn = reserve_zeros(&worker.scratch[<int>PANEL_SLOTS], d)
    cdef Column* chosen = draw.columns + n  # in the second half of its room
    cdef Reading job = Reading(shared, node, chosen, tasks_for(n, n * node.size))
    for k in range(n):
        number = <Py_ssize_t>(uniform(~node.seed, k + 1) * (d - n + k + 1))
        number = d - n + k if drawn[number] else number
        chosen[k] = Column(room + shared.on_demand * k * node.size, node.size, number)
        drawn[number] = True
    for k in range(node.n_columns):
        if drawn[node.columns[k].number]:
            add_column(draw, node.columns[k])
    for k in range(n):
        drawn[chosen[k].number] = False
    if shared.on_demand:
        worker.split(read_task, &job, job.n_tasks, <double>CYCLES_PER_ENTRY * n * node.size)
        for k in range(n):
            if varies(chosen[k], node.size):
                add_column(draw, chosen[k])
    return 0


cdef int draw_one(
    const Shared* shared, const Node* node, Draw* draw, Entry* room, Worker worker
) except -1 nogil:
    """The column with the first priority among those that vary, if any does."""
    cdef uint64_t first = UINT64_MAX
    cdef Column column, best = Column(NULL, 0, 0)
    cdef Py_ssize_t k
    for k in range(count_columns(shared) if shared.on_demand else node.n_columns):
        column = Column(room, node.size, k)
        if not shared.on_demand:
            column = node.columns[k]
        if priority_of(node, column.number) > first:
            continue
        if shared.on_demand:
            read_column(shared, node, &column, worker)
            worker.poll()
        if varies(column, node.size):
            best, first = column, priority_of(node, column.number)
    if best.entries != NULL:
        if shared.on_demand:  # since later columns have taken its room
            read_column(shared, node, &best, worker)
        add_column(draw, best)
    return 0


cdef int draw_columns(
    const Shared* shared, const Node* node, Draw* draw, Worker worker
) except -1 nogil:
    cdef Py_ssize_t n = shared.max_features
    if n == count_columns(shared):
        draw[0] = Draw(node.columns, node.n_columns, node.n_entries)
        return 0
    cdef char* cursor = reserve(
        &worker.scratch[<int>WEIGHT_VECTOR],
        2 * n * sizeof(Column) + shared.on_demand * n * node.size * sizeof(Entry) + LINE,
    )
    draw[0] = Draw(<Column*>carve(&cursor, 2 * n * sizeof(Column)), 0, 0)
    if shared.few_drawn:
        draw_few(shared, node, draw, <Entry*>cursor, worker)
    else:
        draw_many(shared, node, draw)
    return 0 if draw.n_columns else draw_one(shared, node, draw, <Entry*>cursor, worker)
