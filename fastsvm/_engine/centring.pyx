"""The mean row, the total curvature and the spread of each column, as last seen."""

from fastsvm._engine.passes cimport numbers
from fastsvm._engine.weights cimport WeightSpace, each

import numpy as np

# The curvature is a step old, and falls on the way to the optimum if a class is rare. With 1 here,
# one in six such logistic fits stopped early; with 10, none. This takes 5% more steps.
cdef double DOUBT = 100
cdef double ROUNDING = 1e-13  # of a sum of squares
cdef double WHOLE = 1.5  # times the size of a sample: fewer rows are all taken
cdef double TINY = 1e-200


cpdef double share_for(double size, double n_curved) noexcept:
    return 1 if n_curved <= WHOLE * size else size / n_curved


cdef class Centring:
    def __cinit__(self, Batch batch not None):
        cdef WeightSpace space = batch.space
        cdef Py_ssize_t k
        self.batch, self.known = batch, space.constant == 0
        self.means, self.spread, self.noise = space.zeros(), space.zeros(), space.zeros()
        for k in range(space.width):
            self.means.intercepts[k] = max(batch.mass[k] / batch.n_rows, 1e-300)

    cpdef update(self, h):
        cdef WeightSpace space = self.batch.space
        cdef Py_ssize_t j, k, at, width = space.width, size = space.n_columns * width
        own = self.batch.diagonals(h) if self.batch.coupled else h
        moments = self.batch.moments(own, True)
        cdef double* sums = numbers(moments, 2 * (space.n_columns + 1), width)
        cdef double* masses = sums + size
        cdef double* squares = masses + width
        cdef double* means = self.means.values
        cdef double* noise = self.noise.values
        cdef double kept = space.l2 == 0  # the only curvature that is left if all rows flatten
        for at in range(size):
            noise[at] = max(ROUNDING * squares[at], kept * noise[at])
        if space.constant:
            for k in range(width):
                masses[k] += space.intercept_ridge
                if masses[k] > TINY:  # where no row is curved, the last centre serves
                    self.means.intercepts[k] = masses[k]
            for j in range(space.n_columns):
                for k in range(width):
                    at = j * width + k
                    means[at] = sums[at] / masses[k] if masses[k] > TINY else means[at]
                    squares[at] -= sums[at] * means[at]
        for at in range(size):
            self.spread.values[at] = max(squares[at], 0.0)
        self.known = True
        return own

    cpdef leverages(self):
        cdef Py_ssize_t last = self.batch.space.n_columns
        if self.measured is None:
            sizes = (self.spread.array[:last] + self.noise.array[:last]).sum(axis=1)
            masses = self.means.array[last]
            centre = np.einsum("jk,k->j", self.means.array[:last], masses / masses.sum())
            self.measured = self.batch.leverages(centre, 1 / (sizes + self.batch.space.l2 + TINY))
        return self.measured

    cdef void reduce(self, Table G, Table out) noexcept:
        cdef WeightSpace space = self.batch.space
        cdef Py_ssize_t j, k, width = space.width
        if out is not G:
            space.copy(G, out)
        if space.constant:
            for j in range(space.n_columns):
                for k in range(width):
                    out.values[j * width + k] -= self.means.values[j * width + k] * G.intercepts[k]

    cdef Each gain(self, Table G) noexcept:
        cdef WeightSpace space = self.batch.space
        cdef Each gains = each(0)
        cdef Py_ssize_t k
        for k in range(space.width):
            gains.of[k % space.n_problems] += (
                DOUBT / 2 * G.intercepts[k] * (G.intercepts[k] / self.means.intercepts[k])
            )
        return gains
