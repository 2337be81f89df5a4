# Approximations to each column's Hessian, which precondition Newton's equations: a diagonal, or
# the Cholesky factor of a Gram matrix of sampled rows. Neither changes with a column's unit.

from fastsvm._engine.batch cimport Batch
from fastsvm._engine.centring cimport Centring
from fastsvm._engine.weights cimport Table


cdef class Metric:
    cdef Batch batch
    cdef Centring centring
    cdef object plans, factors  # None for a diagonal; see `grams.pxd`
    cdef bint precise  # whether even a rough sample is multiplied in double precision
    cdef bint close  # whether this is so near the Hessian that it may stand for it

    # Take the Gram matrices of these columns of h, in which `counts` rows are curved.
    cdef int renew(self, h, list columns, const double* counts) except -1
    cdef int solve(self, Table G, Table D) except -1
    cdef plan(self, list columns, const double* counts)
    cdef int divide(self, Table D) except -1
    cdef void level(self, Table V) noexcept
