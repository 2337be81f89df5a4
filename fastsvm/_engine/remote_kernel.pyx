"""A kernel on rows that other processes hold."""

from fastsvm._engine.kernels cimport Kernel
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport SINGLE, Precision
from fastsvm._engine.team cimport Worker

import numpy as np

cdef double NOMINAL_COST = 2.0  # cycles a value: too few for anyone to ask for whole rows to keep


cdef ids_of(Span span):
    # Cython leaves out its support for these casts unless the module declares a view.
    cdef const int[::1] ids = <const int[:span.size]>span.ids
    return np.array(ids)


cdef class RemoteKernel(Kernel):
    """Blocks are computed here, from rows that are fetched; sums where the target rows lie.

    `source.kernel_on(ids, bits, worker)` is the same kernel on those rows alone, as `example` is,
    and `source.sums(sources, weights, targets, bits, worker)` does the work of `accumulate`.
    Spans must have `ids`.
    """

    cdef object source

    def __init__(
        self, source, Kernel example not None, Py_ssize_t n_rows, double peak, double error,
        Py_ssize_t turn,
    ):
        self.source, self.n_rows, self.peak, self.error = source, n_rows, peak, error
        self.cost, self.turn, self.definite = NOMINAL_COST, turn, example.definite

    cdef int sweep(
        self, Precision precision, Span sources, const double* weights, Span targets,
        void** out, double* sums, Worker worker,
    ) except -1 nogil:
        if sources.size and targets.size:
            with gil:
                if out != NULL:
                    self.fetch_block(precision, sources, targets, out, worker)
                else:
                    self.ask_for_sums(precision, sources, weights, targets, sums, worker)
        return worker.poll()

    cdef int fetch_block(
        self, Precision precision, Span sources, Span targets, void** out, Worker worker
    ) except -1:
        ids = np.concatenate([ids_of(sources), ids_of(targets)])
        cdef Kernel near = self.source.kernel_on(ids, 32 if precision == SINGLE else 64, worker)
        if near.n_rows != len(ids):
            raise ValueError("The kernel is for other rows.")
        with nogil:
            return near.store(
                precision, Span(NULL, sources.size, 0), Span(NULL, targets.size, sources.size),
                out, worker,
            )

    cdef int ask_for_sums(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1:
        totals = np.asarray(<double[:targets.size]>sums)
        totals += self.source.sums(
            ids_of(sources), np.array(<const double[:sources.size]>weights), ids_of(targets),
            32 if precision == SINGLE else 64, worker,
        )
        return 0
