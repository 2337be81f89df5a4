# A kernel over the rows of one matrix. Several threads may use it at once.
#
# Work goes in sweeps: each task opens a panel of targets, and visits it with one tile of
# sources after another. A kind of kernel says only how a tile is filled.

from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport Packed, Panel, Precision
from fastsvm._engine.team cimport Worker

cdef struct Visit:
    Precision precision
    void* strangers  # the Rows that the targets come from, or NULL for the kernel's own
    Packed sources
    Span targets
    Packed packed_targets
    Panel panel


cdef class Kernel:
    cdef readonly Py_ssize_t n_rows
    cdef readonly double cost  # cycles for one single-precision value
    cdef readonly double peak  # bound on |K|
    cdef readonly double error  # bound on the error of a value, in units of roundoff
    cdef readonly Py_ssize_t n_computed  # values that solvers have asked for, for benchmarks
    cdef bint definite  # known to be positive semi-definite
    cdef bint cheap_sums  # `accumulate` costs far less than the values that it stands for
    cdef Py_ssize_t batch  # the most sources for one sweep
    cdef Py_ssize_t turn  # if not 0, the size of the pool: large where a round has a fixed cost
    # If not None, `surveyor(kernel, worker)` returns the kernel's `Districts`, or None.
    cdef public object surveyor

    # out[s][t] = K[sources[s], targets[t]], in `precision`
    cdef int store(
        self, Precision precision, Span sources, Span targets, void** out, Worker worker
    ) except -1 nogil
    # sums[t] += Σ weights[s] K[sources[s], targets[t]]
    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil
    cdef int sweep(
        self, Precision precision, Span sources, const double* weights, Span targets,
        void** out, double* sums, Worker worker,
    ) except -1 nogil

    # Before a split: make `sources` ready, renumbering them if need be.
    cdef int prepare(self, Visit* visit, Span* sources, Worker worker) except -1 nogil
    # Within a task, on its own copy of the visit, whose `targets` fit in one panel.
    cdef int open(self, Visit* visit, Worker worker) except -1 nogil
    cdef void fill(self, Visit* visit, Span sources) noexcept nogil
    cdef void close(self, Visit* visit) noexcept nogil
    # A bound on the error of the values of one open target, in units of roundoff.
    cdef double error_at(self, const Visit* visit, Py_ssize_t target) noexcept nogil
