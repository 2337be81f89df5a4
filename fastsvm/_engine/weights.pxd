# The weights of linear problems that sit side by side, and their penalty
#
#     l1 |w|₁ + ½ l2 |w|².
#
# A table has a row for each column of X, then one for the intercepts. Each of its columns is a
# problem, up to GROUP of them, or else they all are the classes of one problem.

from fastsvm._engine.linear cimport GROUP

cdef struct Each:  # a number for each problem
    double of[GROUP]


cdef class Table:
    cdef object array
    cdef double* values
    cdef double* intercepts


cdef class WeightSpace:
    cdef Py_ssize_t n_columns, width, n_problems
    cdef double l1, l2
    # The intercept is penalised as the weight of a column of this value: 0 fixes it, ∞ frees it.
    cdef double constant
    cdef double intercept_ridge

    cdef Table view(self, array)
    cdef Table zeros(self)
    cdef void clear(self, Table A) noexcept
    cdef void copy(self, Table source, Table target) noexcept
    # Sums by problem of numbers by column.
    cdef Each total(self, const double* by_column) noexcept
    cdef Each inner(self, Table A, Table B) noexcept
    # The inner product that the L2 penalty defines.
    cdef Each ridge(self, Table A, Table B) noexcept
    # The L1 penalty at W + step D.
    cdef Each lasso(self, Table W, double step, Table D) noexcept
    cdef Each penalty(self, Table W) noexcept
    # G += the gradient of the L2 penalty at W
    cdef void add_ridge(self, Table G, Table W) noexcept
    # A = a A + b B
    cdef void mix(self, Each a, Table A, Each b, Table B) noexcept
    cdef array_of(self, Each values)
    # The reverse, in which a lone problem's number fills every place.
    cdef Each each_of(self, array) except *


cdef inline Each each(double value) noexcept nogil:
    cdef Each values
    cdef int k
    for k in range(GROUP):
        values.of[k] = value
    return values


cdef inline double ratio(double top, double bottom) noexcept nogil:
    """Zero where `bottom` is not positive."""
    return top / bottom if bottom > 0 else 0
