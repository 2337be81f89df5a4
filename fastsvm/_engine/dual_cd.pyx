"""Dual coordinate ascent (Hsieh and others, 2008), with rows at rest set aside.

A free intercept asks for Σu = 0, which no single step can keep. So the intercept is the weight
of a constant column, pulled toward where the last epoch left it: an augmented Lagrangian.
"""

from libc.stdint cimport uint64_t

from fastsvm._engine.checks cimport require
from fastsvm._engine.linear cimport GROUP, SOFTMAX, Ascent
from fastsvm._engine.passes cimport Losses, linear_loops, numbers, row_scratch
from fastsvm._engine.rows cimport Rows, Span, part_of
from fastsvm._engine.team cimport Worker

import numpy as np

cdef enum:
    TASK_ENTRIES = 1 << 18  # between looks at the clock
    REST = 2  # idle visits after which a row waits for the next round

# These took the fewest visits over thirteen problems, most of them text.
cdef double TRIFLE = 0.25  # of the mean gap in the last epoch
cdef double MAX_BUSY_SHARE = 0.7  # above it, every epoch may as well visit every row
cdef double ROUND_GAIN = 1e-3  # the share of the gap at which the busy rows have had enough
cdef double ROUND_WORK = 4  # epochs' worth of visits at which they have had enough anyway


cdef class DualAscent:
    """Improves the slopes U and the weights W = -XᵀU in place."""

    cdef Ascent state
    cdef tuple owners
    cdef int[::1] order
    cdef double[::1] anchor
    cdef uint64_t random
    cdef bint free_intercept
    cdef readonly object scales  # by problem, for the caller to set: one over the objective
    cdef readonly double gap  # the largest relative gap in the last epoch, roughly
    cdef readonly double epochs  # visits so far, for each row

    def __cinit__(
        self, Rows rows not None, Losses losses not None, W not None, U not None,
        double stiffness, bint free_intercept, uint64_t seed,
    ):
        cdef Py_ssize_t n = rows.n_rows, width = losses.width, line = max(width, GROUP)
        require(losses.n_rows == n, "One loss for each row.")
        cdef double[::1] norms = np.full(n, -1.0), scratch = np.zeros(4 * line)
        cdef unsigned char[::1] idle = np.zeros(n, np.uint8)
        cdef double[::1] gaps = np.zeros(line), scales = np.zeros(line)
        self.owners = rows, losses, W, U, norms, scratch, idle, gaps
        self.scales = np.asarray(scales)[:1 if losses.loss.kind >= SOFTMAX else width]
        self.state = Ascent(
            <void*>rows, losses.loss, numbers(W, rows.n_columns + 1, width), numbers(U, n, width),
            &norms[0], stiffness, &gaps[0], &scales[0], 0, &idle[0], &scratch[0],
        )
        self.order = np.arange(n, dtype=np.intc)
        self.anchor = W[rows.n_columns] + stiffness * U.sum(axis=0)
        self.random, self.free_intercept = seed, free_intercept

    def run(self, double epochs, double goal, Worker worker not None):
        """Go on for at least one round, until `epochs` or until `gap` is below `goal`.

        A round visits the busy rows for as long as that pays, and then every row once.
        """
        cdef Py_ssize_t size, n = self.order.shape[0]
        cdef double enough, last
        with nogil:
            while True:
                enough, last = max(ROUND_GAIN * self.gap, goal / 2), self.epochs + ROUND_WORK
                size = self.busy_first(n)
                while 0 < size < MAX_BUSY_SHARE * n and self.gap > enough and self.epochs < last:
                    self.visit(size, worker)
                    size = self.busy_first(size)
                self.visit(n, worker)
                if not self.gap > goal or self.epochs >= epochs or worker.out_of_time():
                    break

    cdef Py_ssize_t busy_first(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t k, count = 0
        for k in range(size):
            self.order[k], self.order[count] = self.order[count], self.order[k]
            count += self.state.idle[self.order[count]] < REST
        return count

    cdef int visit(self, Py_ssize_t size, Worker worker) except -1 nogil:
        """One epoch over the first rows of the order, shuffled."""
        cdef Py_ssize_t k, other, first = 0, width = self.state.loss.width
        cdef double gap, move, entries = (<Rows>self.state.rows).mean_size + 8
        cdef Py_ssize_t step = 1 + <Py_ssize_t>(TASK_ENTRIES / entries / (1 + width // GROUP))
        cdef double* intercept = self.state.W + (<Rows>self.state.rows).n_columns * width
        cdef char* scratch = row_scratch(<Rows>self.state.rows, 1, worker)
        for k in range(1, size):
            self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
            other = (self.random >> 32) * <uint64_t>(k + 1) >> 32
            self.order[k], self.order[other] = self.order[other], self.order[k]
        for k in range(width):
            if self.free_intercept:
                move, self.anchor[k] = intercept[k] - self.anchor[k], intercept[k]
                intercept[k] += move
            self.state.gaps[k] = 0
        while first < size and not worker.out_of_time():
            linear_loops().ascend(
                &self.state, part_of(Span(&self.order[0], size, 0), first, step), scratch
            )
            first += step
            worker.poll()
        self.epochs += (size + 1.0) / (self.order.shape[0] + 1)
        self.gap = self.state.trifle = 0
        for k in range(width):
            gap = self.state.gaps[k] * self.state.scales[k]
            self.gap = self.gap if gap <= self.gap else gap  # which keeps a NaN
            self.state.trifle += TRIFLE * gap / size
        return 0
