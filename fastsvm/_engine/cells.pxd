# Keys with a value each: the entries of a sparse row, or things to be put in order.

from libc.stdint cimport int32_t, uint32_t

cdef struct Cell:
    int32_t value
    uint32_t key

# A stable sort by key, with `spare` as scratch of the same length. No key exceeds `largest`.
cdef void sort_cells(Cell* cells, Cell* spare, Py_ssize_t count, uint32_t largest) noexcept nogil
# Sort, then add up the values of equal keys. Returns the number of cells left.
cdef Py_ssize_t merge_cells(
    Cell* cells, Cell* spare, Py_ssize_t count, uint32_t largest
) noexcept nogil
