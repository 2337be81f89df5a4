"""Quick looks at the caller's arrays, each in one pass that vectorises."""

from libc.stdint cimport int32_t, int64_t, uint32_t

ctypedef fused index:
    int32_t
    int64_t


def any_exponent_full(const uint32_t[::1] words, bint double_precision):
    """Whether any little-endian float among these words is infinite or NaN."""
    cdef uint32_t exponent = 0x7FF00000 if double_precision else 0x7F800000
    cdef uint32_t unit = exponent & -exponent, carries = 0
    cdef uint32_t masks[16]
    cdef uint32_t sums[16]
    cdef Py_ssize_t k, chunk, size = words.shape[0]
    with nogil:
        for k in range(16):
            masks[k], sums[k] = exponent if k % 2 or not double_precision else 0, 0
        for chunk in range(size // 16):
            for k in range(16):
                sums[k] |= (words[16 * chunk + k] & masks[k]) + unit
        for k in range(size // 16 * 16, size):
            carries |= (words[k] & masks[k % 2]) + unit
        for k in range(16):
            carries |= sums[k]
    return carries >> 31 != 0


def rows_are_ordered(const index[::1] starts, const index[::1] columns, Py_ssize_t n_columns):
    """Whether rows cover `columns` in turn, each with rising numbers below `n_columns`."""
    cdef Py_ssize_t row, k, first, last, n_rows = starts.shape[0] - 1
    cdef int sound = n_rows >= 0 and starts[0] == 0 and starts[n_rows] == columns.shape[0]
    with nogil:
        for row in range(n_rows):
            first, last = starts[row], starts[row + 1]
            if not (sound and first <= last <= columns.shape[0]):
                sound = False
                break
            if first < last:
                sound = columns[first] >= 0 and columns[last - 1] < n_columns
            for k in range(first + 1, last):
                sound &= columns[k - 1] < columns[k]
    return sound != 0
