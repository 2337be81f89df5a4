"""Arithmetic on tables of weights. Long loops take GROUP numbers at a time, whatever the width."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.passes cimport lined_zeros, numbers

import numpy as np


cdef Each dots(const double* A, const double* B, Py_ssize_t size, bint joint) noexcept:
    cdef Each sums = each(0)
    cdef Py_ssize_t group, k
    for group in range(size // GROUP):
        for k in range(GROUP):
            sums.of[k] += A[group * GROUP + k] * B[group * GROUP + k]
    for k in range(size - size % GROUP, size):
        sums.of[0] += A[k] * B[k]
    if joint:
        for k in range(1, GROUP):
            sums.of[0] += sums.of[k]
    return sums


cdef class Table:
    pass


cdef class WeightSpace:
    def __cinit__(self, objective, Py_ssize_t n_columns, Py_ssize_t width):
        self.n_columns, self.width = n_columns, width
        self.n_problems = 1 if objective.coupled else width
        require(self.n_problems in (1, GROUP), "The problems are not one group.")
        self.l1, self.l2, self.constant = objective.l1, objective.l2, objective.constant
        self.intercept_ridge = ratio(ratio(self.l2, self.constant), self.constant)

    cdef Table view(self, array):
        cdef Table table = Table.__new__(Table)
        table.array, table.values = array, numbers(array, self.n_columns + 1, self.width)
        table.intercepts = table.values + self.n_columns * self.width
        return table

    cdef Table zeros(self):
        return self.view(lined_zeros(self.n_columns + 1, self.width))

    cdef void clear(self, Table A) noexcept:
        memset(A.values, 0, (self.n_columns + 1) * self.width * sizeof(double))

    cdef void copy(self, Table source, Table target) noexcept:
        memcpy(target.values, source.values, (self.n_columns + 1) * self.width * sizeof(double))

    cdef Each total(self, const double* by_column) noexcept:
        cdef Each sums = each(0)
        cdef Py_ssize_t k
        for k in range(self.width):
            sums.of[k % self.n_problems] += by_column[k]
        return sums

    cdef Each inner(self, Table A, Table B) noexcept:
        return dots(A.values, B.values, (self.n_columns + 1) * self.width, self.n_problems == 1)

    cdef Each ridge(self, Table A, Table B) noexcept:
        cdef Each sums = dots(A.values, B.values, self.n_columns * self.width, self.n_problems == 1)
        cdef Py_ssize_t k
        for k in range(self.n_problems):
            sums.of[k] *= self.l2
        for k in range(self.width):
            sums.of[k % self.n_problems] += self.intercept_ridge * A.intercepts[k] * B.intercepts[k]
        return sums

    cdef Each lasso(self, Table W, double step, Table D) noexcept:
        cdef Each sums = each(0)
        cdef Py_ssize_t at, k, lanes = self.n_problems - 1  # a mask
        if self.l1 == 0:
            return sums
        for at in range(self.n_columns * self.width):
            sums.of[at & lanes] += self.l1 * fabs(W.values[at] + step * D.values[at])
        for k in range(self.width):
            sums.of[k & lanes] += self.l1 * ratio(
                fabs(W.intercepts[k] + step * D.intercepts[k]), self.constant
            )
        return sums

    cdef Each penalty(self, Table W) noexcept:
        cdef Each sums = self.lasso(W, 0, W), squares = self.ridge(W, W)
        cdef Py_ssize_t k
        for k in range(self.n_problems):
            sums.of[k] += squares.of[k] / 2
        return sums

    cdef void add_ridge(self, Table G, Table W) noexcept:
        cdef Py_ssize_t k
        cdef double l2 = self.l2
        for k in range(self.n_columns * self.width):
            G.values[k] += l2 * W.values[k]
        for k in range(self.width):
            G.intercepts[k] += self.intercept_ridge * W.intercepts[k]
            if self.constant == 0:
                G.intercepts[k] = 0

    cdef void mix(self, Each a, Table A, Each b, Table B) noexcept:
        cdef Py_ssize_t _group, k, size = (self.n_columns + 1) * self.width
        cdef double* target = A.values
        cdef const double* other = B.values
        cdef Each mixed
        if self.n_problems == 1:
            a, b = each(a.of[0]), each(b.of[0])
        for _group in range(size // GROUP):
            for k in range(GROUP):
                mixed.of[k] = a.of[k] * target[k] + b.of[k] * other[k]
            memcpy(target, &mixed, sizeof(Each))
            target, other = target + <int>GROUP, other + <int>GROUP
        for k in range(size % GROUP):
            target[k] = a.of[0] * target[k] + b.of[0] * other[k]

    cdef array_of(self, Each values):
        array = np.empty(self.n_problems)
        memcpy(numbers(array, 1, self.n_problems), &values, self.n_problems * sizeof(double))
        return array

    cdef Each each_of(self, array) except *:
        cdef const double* values = numbers(array, 1, self.n_problems)
        cdef Each lanes = each(values[0])
        memcpy(&lanes, values, self.n_problems * sizeof(double))
        return lanes
