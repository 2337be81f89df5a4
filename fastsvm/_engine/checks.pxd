# Checks that the doors make before unchecked loops run.

from fastsvm._engine.rows cimport Span


cdef inline require(bint condition, str message):
    if not condition:
        raise ValueError(message)


cdef inline Span span_of(const int[::1] ids, Py_ssize_t n_rows) except *:
    cdef Span span = Span(NULL, ids.shape[0], 0)
    cdef bint inside = True
    cdef Py_ssize_t k
    for k in range(span.size):
        inside &= 0 <= ids[k] < n_rows
    require(inside, "A row number is out of range.")
    if span.size:
        span.ids = &ids[0]
    return span
