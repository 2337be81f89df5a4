# Rows far from the margin, set aside so that scans skip them.
#
# Rows that are set aside together form a cohort, which remembers β as it was then. When they
# return, one scan with the net change brings them up to date.

from fastsvm._engine.cache cimport Gram
from fastsvm._engine.memory cimport Block
from fastsvm._engine.problem cimport Extremes, Problem
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker

cdef enum:
    MAX_COHORTS = 24

cdef struct Cohort:
    Block snapshot  # holds the rows that had weight, and their weights
    int* support
    double* weights
    Py_ssize_t n_support
    Py_ssize_t size
    double drift  # bound on how far the model has moved since, in feature space
    bint blurred  # its Kβ is too rough to build on


cdef class Waiting:
    cdef Gram gram
    cdef Cohort cohorts[<int>MAX_COHORTS]
    cdef unsigned char* cohort_of  # by row: 1 + its cohort, or 0 if it is active
    cdef Block memory, lists

    # Make every row active that can move at all, without touching `problem.f`.
    cdef int reset(self, Problem* problem) except -1 nogil
    # Set aside the active rows whose g is further than `margin` from violating `level`, if
    # they are enough to matter. Rows with a variable in `holds` stay.
    cdef int dismiss(
        self, Problem* problem, const double* level, double margin, const unsigned char* holds
    ) except -1 nogil
    cdef void note_move(self, double length) noexcept nogil
    # Take every waiting row's Kβ to be off by up to `error`, and recompute it on its return.
    cdef void blur(self, double error) noexcept nogil
    # Bring rows back, and return how many. Given `extremes`, leave those that provably cannot
    # have reached them.
    cdef Py_ssize_t recall(
        self, Problem* problem, const Extremes* extremes, Precision precision, Worker worker
    ) except -1 nogil

    cdef int catch_up(
        self, Problem* problem, Cohort* cohort, int* rows, Py_ssize_t count,
        Precision precision, Worker worker,
    ) except -1 nogil
    cdef void list_active(self, Problem* problem) noexcept nogil
