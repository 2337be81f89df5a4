# The variables that SMO works on, with their square block of kernel values.

from fastsvm._engine.cache cimport Gram
from fastsvm._engine.memory cimport Block
from fastsvm._engine.problem cimport Problem
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport Descent, Loops, Precision
from fastsvm._engine.team cimport Worker

cdef enum:
    MIN_BUDGET = 32 << 10  # bytes that the block may take, however small the cache

# What a run of SMO did. The arrays belong to the pool, and last until it next changes.
cdef struct Move:
    Span rows  # of the variables that moved
    double* amounts
    void** lines  # their rows of the block
    Py_ssize_t steps
    bint newton  # whether it included Newton steps
    double gain  # fall in the objective
    double length  # of the move in feature space: sqrt(ΔβᵀKΔβ)
    double growth  # in Σβ²


cdef class Pool:
    cdef Gram gram
    cdef Precision precision
    cdef const Loops* loops
    cdef Py_ssize_t size, capacity
    cdef int* members  # variables, oldest first
    cdef int* rows
    cdef unsigned char* holds  # by variable
    cdef double level[2]  # by side: the estimate of g on free variables, which is the intercept
    cdef double origin[2]  # the level that SMO last measured g from
    cdef Descent descent
    cdef Move move
    cdef double longest  # the largest |K[i, i]| when SMO last ran
    cdef double effort  # cycles of SMO since the last Newton steps
    cdef Block memory
    cdef Py_ssize_t stride, n_slots  # the block is `n_slots` lines of `stride` bytes
    cdef int* slots  # the members' lines, then the vacant ones

    # Empty the pool, and size it for `problem`.
    cdef int reset(self, const Problem* problem, Precision precision) except -1 nogil
    # Keep the members at ascending positions `stay`, and add the variables `join`.
    cdef int change(
        self, const Problem* problem, Span stay, Span join, Worker worker
    ) except -1 nogil
    # Run SMO until the pool's gap is at most `target`, for at most `limit` steps. This updates
    # `problem.beta`, `level` and `move`, but not `problem.f`. It stops early if time is up.
    cdef int optimise(
        self, Problem* problem, double target, Py_ssize_t limit, Worker worker
    ) except -1 nogil
    # sums[k] += the change that `move` makes to Kβ at member k
    cdef int add_move(self, double* sums, Worker worker) except -1 nogil
    # What SMO takes g to be at member k.
    cdef double believed_slope(self, const Problem* problem, Py_ssize_t k) noexcept nogil

    cdef int compact(self, Span stay, Worker worker) except -1 nogil
    cdef int make_room(self, Py_ssize_t size, Worker worker) except -1 nogil
    cdef void load(self, const Problem* problem) noexcept nogil
    cdef int try_newton(self) except -1 nogil
    cdef void drop_residue(self) noexcept nogil
    cdef void unload(self, Problem* problem) noexcept nogil


cdef inline double step_cycles(Py_ssize_t size) noexcept nogil:
    """The cost of one SMO step: more for each member once the block outgrows the caches."""
    return 250 + size * (0.4 if size < 2000 else 1.5)
