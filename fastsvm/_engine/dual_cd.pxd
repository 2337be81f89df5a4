# Dual coordinate ascent, which improves the slopes U and the weights W = -XᵀU in place.

from libc.stdint cimport uint64_t

from fastsvm._engine.batch cimport Batch
from fastsvm._engine.linear cimport Ascent
from fastsvm._engine.weights cimport Each


cdef class DualAscent:
    cdef Batch batch
    cdef Ascent state
    cdef tuple owners
    cdef int* order
    cdef double* anchor  # by column: the intercept as the last epoch found it
    cdef uint64_t random
    cdef Each scales  # for the caller to set: one over the objective
    cdef double gap  # the largest relative gap in the last epoch, roughly
    cdef double epochs  # visits so far, for each row

    # Go on for at least one round, until `epochs` or until `gap` is below `goal`.
    cdef int run(self, double epochs, double goal) except -1 nogil
    cdef Py_ssize_t busy_first(self, Py_ssize_t size) noexcept nogil
    cdef int visit(self, Py_ssize_t size) except -1 nogil
