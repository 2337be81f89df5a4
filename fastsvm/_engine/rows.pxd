# Read access to the caller's matrix, whatever its storage. Nothing is copied or written.

cimport cython
from libc.stdint cimport int32_t, int64_t

cdef enum Number:
    FLOAT64
    FLOAT32
    INT64
    INT32
    INT16
    UINT8

# A list of row numbers, owned by whoever made it. NULL `ids` mean `first`, `first + 1`, ...
cdef struct Span:
    const int* ids
    Py_ssize_t size
    Py_ssize_t first

# One row, valid until the scratch that it was read with is used again.
cdef struct Row:
    const double* values
    const int* columns  # ascending, or NULL if every column is there
    Py_ssize_t size


@cython.final
cdef class Rows:
    cdef readonly object matrix
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly double mean_size  # stored entries in a row
    cdef Py_ssize_t scratch_size  # bytes that `read` needs
    cdef const char* values
    cdef Number value_type
    cdef Py_ssize_t row_stride, value_stride
    cdef const char* columns  # NULL for dense storage
    cdef const char* starts
    cdef bint wide_columns, wide_starts
    cdef Py_ssize_t longest
    cdef bint in_place  # whether the values of a row are doubles, side by side

    # Inline, because a `Row` that a call returns through memory stalls each short row.
    cdef inline Row read(self, Py_ssize_t row, char* scratch) noexcept nogil:
        cdef const char* first = self.values + row * self.row_stride
        cdef const int* columns = NULL
        cdef Py_ssize_t start, size = self.n_columns
        if self.columns != NULL:
            start = index_at(self.starts, self.wide_starts, row)
            size = index_at(self.starts, self.wide_starts, row + 1) - start
            first = self.values + start * self.value_stride
            columns = <const int*>self.columns + start
            if self.wide_columns:
                columns = self.narrow_columns(start, size, scratch)
        if not self.in_place:
            self.widen_values(first, size, <double*>scratch)
            first = scratch
        return Row(<const double*>first, columns, size)

    cdef int* narrow_columns(self, Py_ssize_t start, Py_ssize_t size, char* scratch) noexcept nogil
    cdef void widen_values(self, const char* first, Py_ssize_t size, double* values) noexcept nogil
    # Hint that the first `count` entries of `row` are read soon.
    cdef void fetch(self, Py_ssize_t row, Py_ssize_t count) noexcept nogil


# The first element of a NumPy array, which stays put while the array is referred to.
cdef const char* address(array) except? NULL


cdef inline Py_ssize_t row_at(Span span, Py_ssize_t position) noexcept nogil:
    return span.ids[position] if span.ids != NULL else span.first + position


cdef inline Span part_of(Span span, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    """Up to `size` rows from position `start` on."""
    span.size = min(size, span.size - start)
    span.first += start
    if span.ids != NULL:
        span.ids += start
    return span


cdef inline Py_ssize_t column_at(Row row, Py_ssize_t entry) noexcept nogil:
    return row.columns[entry] if row.columns != NULL else entry


cdef inline Py_ssize_t index_at(const char* indices, bint wide, Py_ssize_t k) noexcept nogil:
    return (<const int64_t*>indices)[k] if wide else (<const int32_t*>indices)[k]
