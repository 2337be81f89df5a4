# Hints about the rows that come next. An epoch is bound by the latency of memory, and hints
# spread through the work on a row hide a quarter more of it than a burst before that work.

from libc.string cimport memset

from fastsvm._engine.platform cimport prefetch
from fastsvm._engine.rows cimport Rows, Span, index_at

cdef enum:
    MAX_LINES = 4  # of weights, for one column
    STRIDE = 8  # entries from one hint to the next: a cache line of doubles

cdef struct Entries:  # of a row, where they lie
    const char* values
    const char* columns  # for dense storage, any valid address
    Py_ssize_t size

cdef struct Outlook:
    Entries far  # a row whose entries to fetch
    Entries near  # the next row, whose weights to fetch if it is sparse
    Py_ssize_t value_stride
    Py_ssize_t index_size
    const double* weights
    const double* others  # a second table that every row changes, or NULL
    Py_ssize_t column_stride
    Py_ssize_t n_classes  # that lie together
    bint scattered  # whether the weights need hints


cdef inline Entries entries_of(Rows rows, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t start, stop
    if rows.columns == NULL:
        start = row * rows.row_stride
        return Entries(rows.values + start, rows.values + start, rows.n_columns)
    start = index_at(rows.starts, rows.wide_starts, row)
    stop = index_at(rows.starts, rows.wide_starts, row + 1)
    return Entries(
        rows.values + start * rows.value_stride,
        rows.columns + start * (8 if rows.wide_columns else 4),
        stop - start,
    )


cdef inline Outlook outlook_for(Rows rows) noexcept nogil:
    """With no hints for weights."""
    cdef Outlook outlook
    memset(&outlook, 0, sizeof(Outlook))
    outlook.value_stride = rows.value_stride
    outlook.index_size = 0 if rows.columns == NULL else 8 if rows.wide_columns else 4
    return outlook


cdef inline void look_ahead(
    Outlook* outlook, Rows rows, Span order, Py_ssize_t at, Py_ssize_t ahead
) noexcept nogil:
    """Aim the hints for the work on the row at this place in the order."""
    cdef Py_ssize_t last = order.size - 1, start_size = 8 if rows.wide_starts else 4
    outlook.far = entries_of(rows, order.ids[min(at + ahead, last)])
    if rows.columns != NULL:
        prefetch(rows.starts + order.ids[min(at + 2 * ahead, last)] * start_size)
        if outlook.scattered:
            outlook.near = entries_of(rows, order.ids[min(at + 1, last)])
            outlook.near.size *= outlook.near.size >= STRIDE


cdef inline void fetch_values(const Outlook* outlook, Py_ssize_t k) noexcept nogil:
    if outlook != NULL:
        prefetch(outlook.far.values + k * outlook.value_stride)


cdef inline void fetch_short(const Outlook* outlook) noexcept nogil:
    """All the hints for a row of a few dozen entries."""
    cdef int line
    for line in range(4):
        fetch_values(outlook, line * STRIDE)
    for line in range(2):
        prefetch(outlook.far.columns + 2 * line * STRIDE * outlook.index_size)


cdef inline void fetch_classes(const double* first, Py_ssize_t n_classes) noexcept nogil:
    cdef int line
    for line in range(MAX_LINES):
        if line == 0 or line * STRIDE < n_classes:
            prefetch(first + line * STRIDE)


cdef inline void fetch(const Outlook* outlook, Py_ssize_t k) noexcept nogil:
    """The hints for entries `k` to `k + STRIDE`."""
    cdef const char* index
    cdef Py_ssize_t entry, at
    if k < outlook.far.size + STRIDE:
        fetch_values(outlook, k)
        prefetch(outlook.far.columns + k * outlook.index_size)
    if k >= outlook.near.size:
        return
    index = outlook.near.columns + min(k, outlook.near.size - STRIDE) * outlook.index_size
    for entry in range(STRIDE):
        at = (<const int*>(index + entry * outlook.index_size))[0] * outlook.column_stride
        fetch_classes(outlook.weights + at, outlook.n_classes)
        if outlook.others != NULL:
            fetch_classes(outlook.others + at, outlook.n_classes)


cdef inline void fetch_from(const Outlook* outlook, Py_ssize_t k) noexcept nogil:
    while k < max(outlook.far.size + STRIDE, outlook.near.size):
        fetch(outlook, k)
        k += STRIDE
