"""Take rows to their leaves: one by one, or a block at a time on a packed tree."""

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, uint32_t
from libc.string cimport memset

from fastsvm._engine.columns cimport number_at
from fastsvm._engine.memory cimport reserve, reserve_zeros
from fastsvm._engine.rows cimport FLOAT32, FLOAT64, Number, Row
from fastsvm._engine.team cimport PANEL_SLOTS, ROW_SCRATCH, SOURCE_VALUES

cdef extern from "<math.h>" nogil:
    bint isunordered(double a, double b)

cdef enum:
    BLOCK = 256  # rows that descend together, so that their loads overlap
    MAX_SPREAD = 512  # columns of a sparse matrix whose rows do the same, in up to 1 MB
    TASKS_PER_THREAD = 8  # so that threads end together
    MAX_TASK_BLOCKS = 16
    STRIDE = 4  # steps between looks at which rows have arrived
    NODES_PER_ROW = 16  # that take as long to pack as a row saves by it

ctypedef fused cell:
    double
    float
    char  # of any type

cdef struct Step:  # a leaf is both its own children
    double threshold
    Py_ssize_t offset  # of its column, in bytes
    int children[2]

cdef struct Journey:
    Routes routes
    const Step* steps  # or NULL
    void* rows
    Py_ssize_t n_columns, row_stride, stride  # of the cells that are read, with their kind
    Number kind
    Py_ssize_t* leaves
    Py_ssize_t task_rows
    bint inspects, suspect


cdef int refuse() except -1 nogil:
    with gil:
        raise ValueError("tree_ is not a valid tree for these columns.")


cdef inline int check(const Routes* routes, Py_ssize_t node, size_t n_columns) except -1 nogil:
    """That a node with children has a column, and that they lead onwards."""
    if not (
        <size_t>routes.columns[node] < n_columns
        and node < routes.left[node] < routes.n_nodes and node < routes.right[node] < routes.n_nodes
    ):
        refuse()
    return 0


cdef int goes_right(const Routes* routes, Py_ssize_t node, double value) except -1 nogil:
    """For a missing value or a categorical column."""
    if value != value:
        return not routes.missing_left[node]
    cdef Py_ssize_t low = routes.category_starts[node], half
    cdef Py_ssize_t stop = routes.category_starts[node + 1], size = stop - low
    if not 0 <= low <= stop <= routes.n_categories:
        refuse()
    while size > 1:
        half = size // 2
        low += half if routes.categories[low + half] <= value else 0
        size -= half
    return size == 0 or routes.categories[low] != value


cdef inline Py_ssize_t descend(const Journey* job, const char* row) except -1 nogil:
    """Trees on sparse rows mostly turn one way, which a branch predicts."""
    cdef const Routes* routes = &job.routes
    cdef Py_ssize_t node = 0
    cdef double value
    while routes.left[node] >= 0:
        check(routes, node, job.n_columns)
        value = number_at(row + routes.columns[node] * job.stride, job.kind)
        if value <= routes.thresholds[node]:
            node = routes.left[node]
        elif value > routes.thresholds[node] or goes_right(routes, node, value):
            node = routes.right[node]
        else:
            node = routes.left[node]
    return node


cdef const Step* pack(const Journey* job, Worker worker) except NULL nogil:
    cdef const Routes* routes = &job.routes
    cdef Step* steps = <Step*>reserve(
        &worker.scratch[<int>SOURCE_VALUES], routes.n_nodes * sizeof(Step)
    )
    cdef Py_ssize_t node
    cdef Step* step
    for node in range(routes.n_nodes):
        step = &steps[node]
        step.threshold, step.offset, step.children[0], step.children[1] = INFINITY, 0, node, node
        if routes.left[node] >= 0:
            check(routes, node, job.n_columns)
            step.threshold = routes.thresholds[node]
            step.offset = routes.columns[node] * job.stride
            step.children[0], step.children[1] = routes.left[node], routes.right[node]
    return steps


cdef int descend_block(
    const Journey* job, const cell* first, Py_ssize_t size, Py_ssize_t* leaves
) except -1 nogil:
    """Step all the rows that are on their way in turn, without a branch on any."""
    cdef int active[BLOCK]  # their numbers in the block
    cdef int nodes[BLOCK]
    cdef int moving[BLOCK]
    cdef const char* rows[BLOCK]
    cdef const Step* steps = job.steps
    cdef Py_ssize_t k, node, n_active, right, _turn
    cdef const char* row
    cdef double value
    for k in range(size):
        active[k], nodes[k], rows[k] = k, 0, <const char*>first + k * job.row_stride
    while size:
        for _turn in range(STRIDE):
            for k in range(size):
                node, row = nodes[k], rows[k]
                if cell is char:
                    value = number_at(row + steps[node].offset, job.kind)
                else:
                    value = (<const cell*>(row + steps[node].offset))[0]
                right = value > steps[node].threshold
                if isunordered(value, steps[node].threshold):
                    right = goes_right(&job.routes, node, value)
                nodes[k] = steps[node].children[right]
        n_active = 0
        for k in range(size):
            leaves[active[k]] = nodes[k]
            moving[k] = steps[nodes[k]].children[0] != nodes[k]
        for k in range(size):  # apart from the loads above, which would wait for these stores
            active[n_active], nodes[n_active], rows[n_active] = active[k], nodes[k], rows[k]
            n_active += moving[k]
        size = n_active
    return 0


cdef inline bint may_hold_infinity(const void* cells, Py_ssize_t size, Number kind) noexcept nogil:
    """Whether any 32 bits of some adjacent floats look like the top of an infinity."""
    cdef const uint32_t* words = <const uint32_t*>cells
    cdef uint32_t pattern = 0xFFE00000U if kind == FLOAT64 else 0xFF000000U, found = 0
    cdef Py_ssize_t k
    for k in range(size * 2 if kind == FLOAT64 else size):
        found |= -<uint32_t>(words[k] << 1 == pattern)
    return found != 0


cdef bint inspect_block(const Journey* job, const char* first, Py_ssize_t size) noexcept nogil:
    """The same for dense rows, which this also brings into the cache."""
    cdef Py_ssize_t k, width = 8 if job.kind == FLOAT64 else 4
    cdef bint found = False
    if job.kind != FLOAT64 and job.kind != FLOAT32:
        return False
    if job.stride == width and job.row_stride == width * job.n_columns:
        return may_hold_infinity(first, size * job.n_columns, job.kind)
    if job.stride == width:
        for k in range(size):
            found |= may_hold_infinity(first + k * job.row_stride, job.n_columns, job.kind)
    elif job.row_stride == width:
        for k in range(job.n_columns):
            found |= may_hold_infinity(first + k * job.stride, size, job.kind)
    else:
        return True
    return found


cdef int route_block(
    const Journey* job, const char* first, Py_ssize_t start, Py_ssize_t size
) except -1 nogil:
    cdef Py_ssize_t k
    if job.steps == NULL:
        for k in range(size):
            job.leaves[start + k] = descend(job, first + k * job.row_stride)
        return 0
    if job.kind == FLOAT64:
        return descend_block(job, <const double*>first, size, job.leaves + start)
    if job.kind == FLOAT32:
        return descend_block(job, <const float*>first, size, job.leaves + start)
    return descend_block(job, first, size, job.leaves + start)


cdef int route_dense(Journey* job, Py_ssize_t start, Py_ssize_t size) except -1 nogil:
    cdef const char* first = (<Rows>job.rows).values + start * job.row_stride
    if job.inspects and inspect_block(job, first, size):
        job.suspect = True
    return route_block(job, first, start, size)


cdef int route_sparse(
    Journey* job, Py_ssize_t start, Py_ssize_t size, Worker worker
) except -1 nogil:
    """Spread the rows among zeros: a block at a time if the tree is packed, else one by one."""
    cdef Py_ssize_t d = job.n_columns, i, k
    cdef bint together = job.steps != NULL
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef double* full = <double*>reserve_zeros(
        &worker.scratch[<int>PANEL_SLOTS], job.row_stride * (size if together else 1)
    )
    cdef Row row
    for i in range(size):
        row = (<Rows>job.rows).read(start + i, scratch)
        if job.inspects and may_hold_infinity(row.values, row.size, FLOAT64):
            job.suspect = True
        for k in range(row.size):
            full[together * i * d + row.columns[k]] = row.values[k]
        if not together:
            job.leaves[start + i] = descend(job, <const char*>full)
            for k in range(row.size):
                full[row.columns[k]] = 0
    if together:
        route_block(job, <const char*>full, start, size)
        memset(full, 0, job.row_stride * size)
    return 0


cdef int route_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Journey job = (<Journey*>context)[0]  # a copy shares no cache line with another thread
    cdef Py_ssize_t start = index * job.task_rows, size
    cdef Py_ssize_t stop = min(start + job.task_rows, (<Rows>job.rows).n_rows)
    while start < stop:
        size = min(stop - start, <Py_ssize_t>BLOCK)
        if (<Rows>job.rows).columns == NULL:
            route_dense(&job, start, size)
        else:
            route_sparse(&job, start, size, worker)
        start += size
    if job.suspect:
        (<Journey*>context).suspect = True
    return 0


cdef int route(
    const Routes* routes, Rows rows, Py_ssize_t* leaves, bint inspects, Worker worker
) except -1 nogil:
    cdef bint sparse = rows.columns != NULL
    cdef Py_ssize_t n_blocks = 1 + rows.n_rows // (TASKS_PER_THREAD * BLOCK * worker.team.size)
    cdef Journey job = Journey(
        routes=routes[0], steps=NULL, rows=<void*>rows, n_columns=rows.n_columns,
        row_stride=rows.row_stride, stride=rows.value_stride, kind=rows.value_type, leaves=leaves,
        task_rows=BLOCK * min(n_blocks, <Py_ssize_t>MAX_TASK_BLOCKS), inspects=inspects,
        suspect=False,
    )
    if sparse:
        job.stride, job.kind = sizeof(double), FLOAT64
        job.row_stride = rows.n_columns * sizeof(double)
    if routes.n_nodes < min(NODES_PER_ROW * rows.n_rows, INT32_MAX):
        if not sparse or rows.n_columns <= MAX_SPREAD:
            job.steps = pack(&job, worker)
    worker.split(
        route_task, &job, (rows.n_rows + job.task_rows - 1) // job.task_rows, 100.0 * rows.n_rows
    )
    return job.suspect
