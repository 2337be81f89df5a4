# Several weighted sums of kernel values over one set of sources: a fitted model's scores.
# Each source's kernel value is computed once, however many sums use it. Read-only once built.

from fastsvm._engine.kernels cimport Kernel
from fastsvm._engine.rows cimport Rows, Span
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker


cdef class Expansion:
    cdef readonly Py_ssize_t n_outputs, n_rows
    cdef Span sources  # the rows that some sum uses
    # Terms are sorted by tile of sources, then by output; those alike in both form a run.
    cdef tuple arrays
    cdef const Py_ssize_t* tile_runs
    cdef const Py_ssize_t* run_terms
    cdef const Py_ssize_t* run_outputs
    cdef const int* lines  # by term: its source's place in the tile
    cdef const double* weights

    # sums[t, o] is output o of target t, and errors[t] bounds the error of its kernel values.
    # Targets are rows of `strangers`, or the kernel's own if that is None.
    cdef int evaluate(
        self, Kernel kernel, Precision precision, Rows strangers, Span targets,
        double* sums, double* errors, Worker worker,
    ) except -1 nogil
