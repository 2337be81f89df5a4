# The columns of a matrix, each sorted once, for growing a tree.
#
# A column leaves out the rows that have its usual value: zero if the matrix is sparse, and
# otherwise a common one. So work is in proportion to the entries that differ.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from fastsvm._engine.memory cimport Block
from fastsvm._engine.rows cimport FLOAT32, FLOAT64, INT16, INT32, INT64, Number, Rows, Span
from fastsvm._engine.sorting cimport Entry, Items
from fastsvm._engine.team cimport Worker

cdef struct Column:
    Entry* entries  # by rising key
    int size
    int number


cdef class Columns:
    cdef Rows matrix
    cdef Span rows
    cdef double* usual  # by column; NaN where no row is left out
    cdef Py_ssize_t* starts  # of each column in `entries`, and the end of the last
    cdef Entry* entries
    # While sorting:
    cdef Py_ssize_t n_chunks, n_tasks
    cdef Py_ssize_t* cursors  # by chunk of rows and column
    cdef int* places
    cdef Block memory, cursor_memory, entry_memory
    cdef object storage  # an array in place of `entry_memory`, if that would be small

    # Sort `rows` of the matrix; `categorical` columns keep them all. Raises on infinity.
    cdef int fill(
        self, Span rows, const unsigned char* categorical, Worker worker
    ) except -1 nogil
    # Instead of `fill`: no column has entries or a usual value, and nodes `read` what they need.
    cdef int leave_unsorted(self) except -1 nogil
    # The values of a dense column at the places from `start` on; `rows` are by place.
    cdef void read(
        self, int column, const int* rows, Py_ssize_t start, Py_ssize_t size, Items out
    ) noexcept nogil
    cdef double value(self, Py_ssize_t row, int column) noexcept nogil
    cdef int make_room(self) except -1 nogil


cdef inline double number_at(const char* cell, Number kind) noexcept nogil:
    if kind == FLOAT64:
        return (<const double*>cell)[0]
    if kind == FLOAT32:
        return (<const float*>cell)[0]
    if kind == INT64:
        return (<const int64_t*>cell)[0]
    if kind == INT32:
        return (<const int32_t*>cell)[0]
    return (<const int16_t*>cell)[0] if kind == INT16 else (<const uint8_t*>cell)[0]


cdef inline bint varies(Column column, Py_ssize_t n_rows) noexcept nogil:
    """Whether a column of a node with `n_rows` has two values."""
    if column.size < n_rows:
        return column.size > 0
    return column.entries[0].key != column.entries[column.size - 1].key


cdef inline Py_ssize_t count_below(Column column, int key) noexcept nogil:
    """The number of entries with a smaller key."""
    cdef Py_ssize_t low = 0, size = column.size, half
    if column.entries[0].key >= key:
        return 0
    while size > 1:
        half = size // 2
        low += half if column.entries[low + half].key < key else 0
        size -= half
    return low + 1
