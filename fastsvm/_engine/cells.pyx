"""Sorting without comparisons that branch: by rank for a few keys, by radix for more."""

from libc.string cimport memcpy, memset

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(unsigned long long)

cdef enum:
    FEW = 48  # keys, up to which comparing all pairs in vectors beats clearing and summing counts
    WIDEST_DIGIT = 11  # bits, whose counts take 8 KB of the first-level cache


cdef inline int bit_length(unsigned long long number) noexcept nogil:
    return 64 - leading_zeros(number | 1)


cdef void rank_sort(const Cell* cells, Cell* out, Py_ssize_t count) noexcept nogil:
    cdef int32_t keys[FEW]
    cdef unsigned char taken[FEW]
    cdef int32_t rank
    cdef Py_ssize_t i, j
    for i in range(count):
        keys[i] = <int32_t>(cells[i].key ^ 0x80000000U)  # vectors compare signed numbers
        taken[i] = 0
    for i in range(count, (count + 3) & ~3):
        keys[i] = 0x7FFFFFFF
    for i in range(count):
        rank = 0
        for j in range((count + 3) & ~3):
            rank += keys[j] < keys[i]
        out[rank + taken[rank]] = cells[i]
        taken[rank] += 1


cdef void radix_pass(
    const Cell* cells, Cell* out, Py_ssize_t count, int shift, int width
) noexcept nogil:
    cdef uint32_t places[1 << WIDEST_DIGIT]
    cdef uint32_t mask = (1U << width) - 1, total = 0, digit
    cdef Py_ssize_t i
    memset(places, 0, sizeof(uint32_t) << width)
    for i in range(count):
        places[cells[i].key >> shift & mask] += 1
    for i in range(mask + 1):
        places[i], total = total, total + places[i]
    for i in range(count):
        digit = cells[i].key >> shift & mask
        out[places[digit]] = cells[i]
        places[digit] += 1


cdef const Cell* sorted_cells(
    Cell* cells, Cell* spare, Py_ssize_t count, uint32_t largest
) noexcept nogil:
    """Whichever of the two buffers holds the result."""
    if count <= FEW:
        rank_sort(cells, spare, count)
        return spare
    cdef int bits = bit_length(largest), widest = min(bit_length(count) + 1, WIDEST_DIGIT)
    cdef int passes = (bits + widest - 1) // widest, width = (bits + passes - 1) // passes, k
    for k in range(passes):
        radix_pass(cells, spare, count, k * width, width)
        cells, spare = spare, cells
    return cells


cdef void sort_cells(Cell* cells, Cell* spare, Py_ssize_t count, uint32_t largest) noexcept nogil:
    if sorted_cells(cells, spare, count, largest) == spare:
        memcpy(cells, spare, count * sizeof(Cell))


cdef Py_ssize_t merge_cells(
    Cell* cells, Cell* spare, Py_ssize_t count, uint32_t largest
) noexcept nogil:
    if count < 2:
        return count
    cdef const Cell* ordered = sorted_cells(cells, spare, count, largest)
    cdef Py_ssize_t i, last = 0
    cells[0] = ordered[0]
    for i in range(1, count):
        if ordered[i].key == cells[last].key:
            cells[last].value += ordered[i].value
        else:
            last += 1
            cells[last] = ordered[i]
    return last + 1
