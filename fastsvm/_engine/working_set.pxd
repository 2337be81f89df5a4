# Which variables the pool should hold next.

from fastsvm._engine.memory cimport Block
from fastsvm._engine.pool cimport Pool
from fastsvm._engine.problem cimport Extremes, Problem
from fastsvm._engine.rows cimport Span

cdef struct Candidate:
    float violation
    int variable

# The extremes of g over the active variables.
cdef Extremes survey(const Problem* problem) noexcept nogil


cdef class Selector:
    cdef Span stay, join  # the last choice, as `Pool.change` takes it
    cdef bint revisiting
    cdef Block memory

    # The choice always holds the worst violating pair of each side.
    cdef int choose(
        self, const Problem* problem, Pool pool, const Extremes* extremes
    ) except -1 nogil
    cdef Py_ssize_t capacity_for(self, Pool pool, Py_ssize_t n_free) noexcept nogil
    cdef Py_ssize_t choose_stayers(
        self, const Problem* problem, Pool pool, const Extremes* extremes, Py_ssize_t room
    ) noexcept nogil
