# The solver for the problem of `problem.pxd`. One solver serves one thread at a time, and keeps
# its memory from one problem to the next.

from fastsvm._engine.cache cimport Gram
from fastsvm._engine.memory cimport Block
from fastsvm._engine.pool cimport Pool
from fastsvm._engine.problem cimport Extremes, Problem
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker
from fastsvm._engine.waiting cimport Waiting
from fastsvm._engine.working_set cimport Selector

cdef enum Status:
    OPTIMAL
    STEP_LIMIT
    TIME_LIMIT
    IMPRECISE  # double precision cannot resolve `tol`
    UNBOUNDED  # the objective fell through its floor
    OVERFLOW

cdef struct Rules:
    double tol
    Py_ssize_t max_steps
    double floor
    bint exact  # use double precision from the start

cdef struct Outcome:
    Status status
    double level[2]  # by side: g on the free variables
    double gap
    double objective
    Py_ssize_t steps
    Py_ssize_t rounds


cdef class Solver:
    cdef Gram gram
    cdef Pool pool
    cdef Selector selector
    cdef Waiting waiting
    cdef Problem problem
    cdef Outcome outcome
    cdef Extremes extremes
    cdef Precision scan_precision
    cdef Rules rules
    cdef object observer  # called after each round, when β is feasible, while `observed`
    cdef bint observed
    cdef double squared_norm, first_gap, audited_gap, recalled_gap
    cdef Py_ssize_t audited_round, stiff_rounds
    cdef bint stale  # the objective has added up gains that a rough block misjudged
    cdef double effort  # cycles since waiting rows were last recalled
    cdef Block memory
    cdef int* rows  # scratch, one of each for every variable
    cdef int* targets
    cdef double* sums
    cdef double* weights

    # Solve from the feasible `problem.beta`, in place; the solver supplies `f` and `active`.
    cdef int solve(self, Problem problem, Rules rules, Worker worker) except -1 nogil

    cdef int iterate(self, Problem problem, Rules rules, Worker worker) except -1 nogil
    cdef int salvage(self, Worker worker) except -1 nogil
    cdef int begin(self, Problem problem, Rules rules, Worker worker) except -1 nogil
    cdef void take_bearings(self) noexcept nogil
    cdef int conclude(self, Status status) noexcept nogil
    cdef int recompute(self, Worker worker) except -1 nogil
    cdef bint recall_is_due(self, double gap) noexcept nogil
    cdef Py_ssize_t list_support(self) noexcept nogil
    cdef double noise(self, Precision precision) noexcept nogil
    cdef int keep_precise(self, double gap, Worker worker) except -1 nogil
    cdef int refine(self, double error, double gap, Worker worker) except -1 nogil
    cdef double audit(self, Worker worker) except -1 nogil
    cdef int advance(self, double gap, Worker worker) except -1 nogil
    cdef bint block_is_too_rough(self, double gap) noexcept nogil
    cdef int scan(self, Worker worker) except -1 nogil
    cdef void report(self, double gap, Worker worker) noexcept nogil
