"""Coordinate descent on a quadratic with an L1 penalty; see `Lasso` in `linear.pxd`."""

from fastsvm._engine.checks cimport require
from fastsvm._engine.linear cimport Lasso
from fastsvm._engine.passes cimport linear_loops, row_scratch
from fastsvm._engine.rows cimport Rows, Span
from fastsvm._engine.team cimport Worker

import numpy as np

cdef enum:
    INNER_CYCLES = 8  # over the variables that are not zero, after each cycle over all


def descend(
    Rows A not None, const double[:, ::1] terms, double[::1] w, double[::1] residual,
    double share, Py_ssize_t max_cycles, Worker worker not None,
):
    """Improve w and its residual, until a cycle gains at most `share` of what all have gained.

    `terms` are g, l1, l2, the norms and w₀. Returns the gain, and whether it stopped so.
    """
    cdef Py_ssize_t j, cycle, n = A.n_rows
    require(terms.shape[0] == 5 and terms.shape[1] == w.shape[0] == n > 0, "Lengths differ.")
    require(residual.shape[0] == A.n_columns > 0, "One residual for each column.")
    cdef Lasso job = Lasso(
        <void*>A, &terms[0, 0], &terms[1, 0], &terms[2, 0], &terms[3, 0], &terms[4, 0], &w[0],
        &residual[0],
    )
    cdef int[::1] busy = np.empty(n, np.intc)
    cdef Span every = Span(NULL, n, 0), some = Span(&busy[0], 0, 0)
    cdef char* scratch = row_scratch(A, 1, worker)
    cdef double gain, total = 0
    cdef bint whole = True, done = False
    with nogil:
        for cycle in range(1, max_cycles + 1):
            gain = linear_loops().shrink(&job, every if whole else some, scratch)
            total += gain
            done = whole and not gain > share * total
            worker.poll()
            if done or worker.out_of_time():
                break
            if whole:
                some.size = 0
                for j in range(n):
                    busy[some.size] = <int>j
                    some.size += w[j] != 0
            whole = gain <= share * total or cycle % INNER_CYCLES == 0
    return total, done
