# The solver for the problem of `problem.pxd`. One solver serves one thread at a time, and keeps
# its memory from one problem to the next.

from fastsvm._engine.cache cimport Gram
from fastsvm._engine.gradient cimport Gradient
from fastsvm._engine.pool cimport Pool
from fastsvm._engine.problem cimport Problem
from fastsvm._engine.team cimport Worker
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
    bint exact  # whether kernel values ended in double precision


cdef class Solver:
    cdef Gram gram
    cdef Pool pool
    cdef Selector selector
    cdef Gradient gradient
    cdef Problem problem
    cdef Rules rules
    cdef Outcome outcome
    cdef object observer  # called after each round, when β is feasible, while `observed`
    cdef bint observed
    cdef Py_ssize_t stiff_rounds
    cdef double recalled_gap  # when waiting rows were last recalled
    cdef double effort  # cycles since then

    # Solve from the feasible `problem.beta`, in place; the solver supplies `f` and `active`.
    cdef int solve(self, Problem problem, Rules rules, Worker worker) except -1 nogil

    cdef int iterate(self, Worker worker) except -1 nogil
    cdef int begin(self, Worker worker) except -1 nogil
    cdef void take_bearings(self) noexcept nogil
    cdef bint recall_is_due(self, double gap) noexcept nogil
    cdef int advance(self, double gap, Worker worker) except -1 nogil
    cdef int adapt(self, double gap, Worker worker) except -1 nogil
    cdef bint block_is_too_rough(self, double gap) noexcept nogil
    cdef void report(self, double gap, Worker worker) noexcept nogil
    cdef int conclude(self, Status status) noexcept nogil
