"""Samples of rows whose weighted Gram matrix stands for that of all rows."""

from libc.stdint cimport uint32_t

from fastsvm._engine.checks cimport require

import numpy as np


def draw(const double[:] h, const double[::1] leverages, Py_ssize_t size):
    """About `size` rows with chances in proportion to h × leverage, and h over those chances.

    With no `leverages`, every row whose h is positive.
    """
    cdef Py_ssize_t i, count = 0, n = h.shape[0]
    cdef double need, cut = 0, total = 0, level = 0, point = 0
    cdef uint32_t phase = 0
    cdef bint sampled = leverages is not None
    require(size > 0 and (not sampled or leverages.shape[0] == n), "One leverage for each row.")
    ids, weights = np.empty(n, np.intc), np.empty(n)
    cdef int[::1] ids_out = ids
    cdef double[::1] weights_out = weights
    with nogil:
        if sampled:
            for i in range(n):
                cut += h[i] * leverages[i]
            for i in range(n):
                total += min(h[i] * leverages[i], cut / size)
            cut = total / size  # rows that need more are certain
        for i in range(n):
            need = h[i] * leverages[i] if sampled else h[i]
            if need >= cut:
                ids_out[count], weights_out[count] = <int>i, h[i]
                count += need > 0
                continue
            # One point in each stretch, at irregular places that no period in the data can match.
            level += need
            if level > point and need > 0:
                ids_out[count], weights_out[count] = <int>i, cut / leverages[i]
                count, phase = count + 1, phase + <uint32_t>0x9E3779B9
                level, point = level - cut, cut * phase / 4294967296.0
    return ids[:count], weights[:count]
