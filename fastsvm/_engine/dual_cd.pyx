"""Dual coordinate ascent (Hsieh and others, 2008), with rows at rest set aside.

A free intercept asks for Σu = 0, which no single step can keep. So the intercept is the weight
of a constant column, pulled toward where the last epoch left it: an augmented Lagrangian.
"""

from libc.math cimport INFINITY

from fastsvm._engine.linear cimport GROUP
from fastsvm._engine.passes cimport linear_loops, numbers, row_scratch
from fastsvm._engine.rows cimport Span, address, part_of
from fastsvm._engine.sampling cimport shuffle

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
    """`stiffness` is the squared value of the constant column."""

    def __cinit__(self, Batch batch not None, W not None, U not None, double stiffness, seed):
        cdef Py_ssize_t i, k, n = batch.n_rows, width = batch.width, line = max(width, GROUP)
        norms, idle, order = np.full(n, -1.0), np.zeros(n, np.uint8), np.arange(n, dtype=np.intc)
        lines = np.zeros((6, line))
        cdef double* spare = numbers(lines, 6, line)
        cdef double* intercepts = batch.space.view(W).intercepts
        self.batch, self.random, self.owners = batch, seed, (W, U, norms, idle, order, lines)
        self.state = Ascent(
            <void*>batch.rows, batch.loss, batch.space.view(W).values, numbers(U, n, width),
            numbers(norms, n, 1), stiffness, spare, &self.scales.of[0], 0,
            <unsigned char*>address(idle), spare + 2 * line,
        )
        self.order, self.anchor = <int*>address(order), spare + line
        for i in range(n):
            for k in range(width):
                self.anchor[k] += stiffness * self.state.U[i * width + k]
        for k in range(width):
            self.anchor[k] += intercepts[k]

    cdef int run(self, double epochs, double goal) except -1 nogil:
        """A round visits the busy rows for as long as that pays, and then every row once."""
        cdef Py_ssize_t size, n = self.batch.n_rows
        cdef double enough, last
        while True:
            enough, last = max(ROUND_GAIN * self.gap, goal / 2), self.epochs + ROUND_WORK
            size = self.busy_first(n)
            while 0 < size < MAX_BUSY_SHARE * n and self.gap > enough and self.epochs < last:
                self.visit(size)
                size = self.busy_first(size)
            self.visit(n)
            if not self.gap > goal or self.epochs >= epochs or self.batch.worker.out_of_time():
                return 0

    cdef Py_ssize_t busy_first(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t k, count = 0
        for k in range(size):
            self.order[k], self.order[count] = self.order[count], self.order[k]
            count += self.state.idle[self.order[count]] < REST
        return count

    cdef int visit(self, Py_ssize_t size) except -1 nogil:
        """One epoch over the first rows of the order, shuffled."""
        cdef Py_ssize_t k, first = 0, width = self.state.loss.width
        cdef double gap, move, entries = self.batch.rows.mean_size + 8
        cdef Py_ssize_t step = 1 + <Py_ssize_t>(TASK_ENTRIES / entries / (1 + width // GROUP))
        cdef double* intercept = self.state.W + self.batch.rows.n_columns * width
        cdef char* scratch = row_scratch(self.batch.rows, 1, self.batch.worker)
        shuffle(self.order, size, &self.random)
        for k in range(width):
            if self.batch.space.constant == INFINITY:
                move, self.anchor[k] = intercept[k] - self.anchor[k], intercept[k]
                intercept[k] += move
            self.state.gaps[k] = 0
        while first < size and not self.batch.worker.out_of_time():
            linear_loops().ascend(
                &self.state, part_of(Span(self.order, size, 0), first, step), scratch
            )
            first += step
            self.batch.worker.poll()
        self.epochs += (size + 1.0) / (self.batch.n_rows + 1)
        self.gap = self.state.trifle = 0
        for k in range(self.batch.space.n_problems):
            gap = self.state.gaps[k] * self.state.scales[k]
            self.gap = self.gap if gap <= self.gap else gap  # which keeps a NaN
            self.state.trifle += TRIFLE * gap / size
        return 0
