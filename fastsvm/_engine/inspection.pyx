"""Quick looks at arrays, each in one pass. A mapped file may be on disk, so they answer Ctrl-C."""

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    LANES = 16
    PIECE = 1 << 22  # numbers between looks at signals


cdef bint carries(const uint32_t* words, Py_ssize_t size, bint double_precision) noexcept nogil:
    """Adding one to an exponent carries into the sign only if the exponent is full."""
    cdef uint32_t exponent = 0x7FF00000 if double_precision else 0x7F800000
    cdef uint32_t unit = exponent & -exponent, total = 0
    cdef uint32_t masks[LANES]
    cdef uint32_t sums[LANES]
    cdef Py_ssize_t k, chunk
    for k in range(LANES):
        masks[k], sums[k] = exponent if k % 2 or not double_precision else 0, 0
    for chunk in range(size // LANES):
        for k in range(LANES):
            sums[k] |= (words[LANES * chunk + k] & masks[k]) + unit
    for k in range(size // LANES * LANES, size):
        total |= (words[k] & masks[k % 2]) + unit
    for k in range(LANES):
        total |= sums[k]
    return total >> 31


def any_exponent_full(array):
    """Whether any number of a contiguous float32 or float64 array is infinite or NaN."""
    cdef Py_buffer view
    cdef Py_ssize_t first = 0
    cdef bint found = False
    PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS)
    cdef const uint32_t* words = <const uint32_t*>view.buf
    cdef Py_ssize_t n_words = view.len // 4
    try:
        while first < n_words and not found:
            PyErr_CheckSignals()
            with nogil:
                found = carries(words + first, min(n_words - first, PIECE), view.itemsize == 8)
            first += PIECE
    finally:
        PyBuffer_Release(&view)
    return found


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
            if first // PIECE != last // PIECE:
                with gil:
                    PyErr_CheckSignals()
    return sound != 0


def highest_columns(const double[:, ::1] scores):
    """`argmax` along each row, which NumPy takes long over if they are short."""
    winners = np.zeros(scores.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = winners
    cdef Py_ssize_t row, k, best
    cdef double top
    with nogil:
        for row in range(scores.shape[0] if scores.shape[1] else 0):
            best, top = 0, scores[row, 0]
            for k in range(1, scores.shape[1]):
                best += (k - best) * (scores[row, k] > top)
                top = max(top, scores[row, k])
            out[row] = best
    return winners
