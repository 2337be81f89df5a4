# Kβ and the objective of one problem, kept up to date as the pool moves β.
#
# Both are double precision throughout. The kernel values that update them start in single
# precision, and move to double precision when measured errors threaten the gap.

from fastsvm._engine.cache cimport Gram
from fastsvm._engine.memory cimport Block
from fastsvm._engine.pool cimport Pool
from fastsvm._engine.problem cimport Extremes, Problem
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker
from fastsvm._engine.waiting cimport Waiting


cdef class Gradient:
    cdef Gram gram
    cdef Pool pool
    cdef Waiting waiting
    cdef Problem* problem
    cdef Precision precision  # of kernel values
    cdef Extremes extremes  # over the active rows
    cdef double objective
    cdef bint stale  # the objective has added up gains that rough values misjudged
    cdef double squared_norm  # Σβ²
    cdef Py_ssize_t rounds  # moves of the pool so far
    cdef double first_gap  # the largest so far
    cdef double audited_gap
    cdef Py_ssize_t audited_round
    cdef Block memory
    cdef int* rows  # scratch, one of each for every row
    cdef int* targets
    cdef double* sums
    cdef double* weights

    # Supply `problem.f` and `problem.active`, and empty the pool. `recompute` must follow.
    cdef int reset(self, Problem* problem, bint exact) except -1 nogil
    # Compute the objective afresh, and Kβ on the active rows.
    cdef int recompute(self, Worker worker) except -1 nogil
    # In place of that: keep only a few rows active, and leave the objective unknown.
    cdef int estimate(self, Worker worker) except -1 nogil
    # Take in the pool's last move. The time limit may leave Kβ half updated, but not the objective.
    cdef int follow_move(self, Worker worker) except -1 nogil
    # Bring back the waiting rows that may have come to violate.
    cdef int recall(self, Worker worker) except -1 nogil
    # The error in Kβ that a gap can bear, and the least gap that double precision resolves.
    cdef double bearable_error(self, double gap) noexcept nogil
    cdef double resolution(self) noexcept nogil
    # Move to double precision if single no longer resolves the gap; say if so.
    cdef int keep_precise(self, double gap, double tol, Worker worker) except -1 nogil
    # Recompute in double precision, sparing rows that `error` cannot bring to the margin.
    cdef int refine(self, double error, double gap, Worker worker) except -1 nogil
    # The rows with non-zero weight, whose weights are left in `weights`.
    cdef Span support(self) noexcept nogil

    cdef int compute_at(
        self, Precision precision, Span targets, double* out, Worker worker
    ) except -1 nogil
    cdef int scan(self, Worker worker) except -1 nogil
    cdef double noise(self, Precision precision) noexcept nogil
    cdef double audit(self, Worker worker) except -1 nogil
