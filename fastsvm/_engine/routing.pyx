"""Take rows to their leaves."""

from fastsvm._engine.columns cimport number_at
from fastsvm._engine.memory cimport reserve, reserve_zeros
from fastsvm._engine.rows cimport Number, Row
from fastsvm._engine.team cimport PANEL_SLOTS, ROW_SCRATCH

cdef extern from "<math.h>" nogil:
    bint isunordered(double a, double b)

cdef enum:
    BLOCK = 64  # dense rows that descend together, so that their loads overlap
    TASK_ROWS = 8 * BLOCK

cdef struct Journey:
    const Routes* routes
    void* rows
    Py_ssize_t* leaves


cdef int refuse() except -1 nogil:
    with gil:
        raise ValueError("tree_ is not a valid tree for these columns.")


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


cdef inline int descend_block(
    Routes routes, Rows rows, Number kind, Py_ssize_t start, Py_ssize_t size, Py_ssize_t* leaves
) except -1 nogil:
    cdef Py_ssize_t active[BLOCK]
    cdef Py_ssize_t k, row, node, child, n_active, right
    cdef Py_ssize_t row_stride = rows.row_stride, stride = rows.value_stride
    cdef size_t column, n_columns = rows.n_columns
    cdef const char* values = rows.values
    cdef double value
    for k in range(size):
        active[k], leaves[start + k] = start + k, 0
    while size and routes.children[0][0] >= 0:
        n_active = 0
        for k in range(size):
            row = active[k]
            node = leaves[row]
            column = routes.columns[node]
            if column >= n_columns:
                refuse()
            value = number_at(values + row * row_stride + <Py_ssize_t>column * stride, kind)
            right = value > routes.thresholds[node]
            if isunordered(value, routes.thresholds[node]):
                right = goes_right(&routes, node, value)
            child = routes.children[right][node]
            if not node < child < routes.n_nodes:
                refuse()
            leaves[row], active[n_active] = child, row
            n_active += routes.children[0][child] >= 0
        size = n_active
    return 0


cdef inline Py_ssize_t descend(Routes routes, const double* row, size_t size) except -1 nogil:
    """Trees on sparse rows mostly turn one way, which a branch predicts."""
    cdef Py_ssize_t node = 0, child
    cdef double value
    while routes.children[0][node] >= 0:
        if <size_t>routes.columns[node] >= size:
            refuse()
        value, child = row[routes.columns[node]], routes.children[0][node]
        if not value <= routes.thresholds[node]:
            if value > routes.thresholds[node] or goes_right(&routes, node, value):
                child = routes.children[1][node]
        if not node < child < routes.n_nodes:
            refuse()
        node = child
    return node


cdef int dense_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Journey* job = <Journey*>context
    cdef Py_ssize_t stop = min((index + 1) * TASK_ROWS, (<Rows>job.rows).n_rows), size
    cdef Py_ssize_t start = index * TASK_ROWS
    cdef Number kind = (<Rows>job.rows).value_type
    while start < stop:
        size = min(stop - start, <Py_ssize_t>BLOCK)
        descend_block(job.routes[0], <Rows>job.rows, kind, start, size, job.leaves)
        start += size
    return 0


cdef int sparse_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Journey* job = <Journey*>context
    cdef Py_ssize_t d = (<Rows>job.rows).n_columns, i, k
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef double* full = <double*>reserve_zeros(&worker.scratch[<int>PANEL_SLOTS], 8 * d)
    cdef Row row
    for i in range(index * TASK_ROWS, min((index + 1) * TASK_ROWS, (<Rows>job.rows).n_rows)):
        row = (<Rows>job.rows).read(i, scratch)
        for k in range(row.size):
            full[row.columns[k]] = row.values[k]
        job.leaves[i] = descend(job.routes[0], full, d)
        for k in range(row.size):
            full[row.columns[k]] = 0
    return 0


cdef int route(
    const Routes* routes, Rows rows, Py_ssize_t* leaves, Worker worker
) except -1 nogil:
    cdef Journey job = Journey(routes, <void*>rows, leaves)
    cdef Py_ssize_t n_tasks = (rows.n_rows + TASK_ROWS - 1) // TASK_ROWS
    if rows.columns == NULL:
        return worker.split(dense_task, &job, n_tasks, 100.0 * rows.n_rows)
    return worker.split(sparse_task, &job, n_tasks, 500.0 * rows.n_rows)
