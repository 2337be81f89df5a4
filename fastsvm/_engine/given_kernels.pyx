"""Kernels whose values come from elsewhere: a matrix, or a Python function."""

from libc.string cimport memcpy

from fastsvm._engine.formula_kernel cimport FormulaKernel
from fastsvm._engine.kernels cimport Kernel, Visit
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.rows cimport Span, address, row_at
from fastsvm._engine.simd cimport SINGLE, TILE, Precision, Table, loops_for
from fastsvm._engine.team cimport PANEL_DENSE, Worker

import numpy as np

cdef enum:
    TABLE_BATCH = 16 * TILE  # rows read together, few enough for the address translation cache

# Cycles for one value: enough that looking up is not worth a cache, and that calling is.
cdef double TABLE_COST = 1.5
cdef double CALL_COST = 30


cdef class MatrixKernel(Kernel):
    """The entries of a symmetric float32 or float64 matrix, none larger than about `peak`."""

    cdef object matrix
    cdef Table table

    def __init__(self, matrix, double peak):
        if matrix.dtype not in (np.float32, np.float64) or matrix.shape[0] != matrix.shape[1]:
            raise ValueError("A kernel matrix must be square, and float32 or float64.")
        self.matrix, self.n_rows = matrix, len(matrix)
        near, far = sorted(matrix.strides, key=abs)
        self.table = Table(address(matrix), far, near, matrix.itemsize)
        self.cost, self.peak, self.error, self.batch = TABLE_COST, peak, 2 * peak, TABLE_BATCH

    cdef int open(self, Visit* visit, Worker worker) except -1 nogil:
        cdef Py_ssize_t line = loops_for(visit.precision).panel_size * sizeof(double)
        visit.panel.tile = reserve(&worker.scratch[<int>PANEL_DENSE], TILE * line)
        visit.panel.size = visit.targets.size
        return 0

    cdef void fill(self, Visit* visit, Span sources) noexcept nogil:
        loops_for(visit.precision).look_up_tile(&self.table, sources, visit.targets, &visit.panel)


cdef class TabulatedKernel(MatrixKernel):
    """`exact`, with single-precision values taken from a matrix of its inner products P.

    P is for packed rows (see `simd.pxd`), so kernels that pack alike can share it.
    """

    cdef FormulaKernel exact

    def __init__(self, FormulaKernel exact not None, products):
        if len(products) != exact.n_rows:
            raise ValueError("The products are for other rows.")
        MatrixKernel.__init__(self, products, exact.peak)
        self.exact, self.error, self.definite = exact, exact.error, exact.definite

    cdef int prepare(self, Visit* visit, Span* sources, Worker worker) except -1 nogil:
        return 0 if visit.precision == SINGLE else self.exact.prepare(visit, sources, worker)

    cdef int open(self, Visit* visit, Worker worker) except -1 nogil:
        if visit.precision == SINGLE:
            return MatrixKernel.open(self, visit, worker)
        return self.exact.open(visit, worker)

    cdef void fill(self, Visit* visit, Span sources) noexcept nogil:
        if visit.precision == SINGLE:
            MatrixKernel.fill(self, visit, sources)
            loops_for(SINGLE).finish_tile(
                &self.exact.packer.formulas[<int>SINGLE], sources.size, &visit.panel
            )
        else:
            self.exact.fill(visit, sources)

    cdef void close(self, Visit* visit) noexcept nogil:
        if visit.precision != SINGLE:
            self.exact.close(visit)


cdef as_array(Span span):
    ids = np.empty(span.size, np.intp)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(ids)
    for k in range(span.size):
        out[k] = row_at(span, k)
    return ids


cdef class CallableKernel(Kernel):
    """A kernel whose `blocks(sources, targets)` yields (first source, first target, values)."""

    cdef object blocks

    def __init__(self, blocks, Py_ssize_t n_rows, double peak):
        self.blocks, self.n_rows = blocks, n_rows
        self.cost, self.peak, self.error = CALL_COST, peak, 2 * peak

    cdef int sweep(
        self, Precision precision, Span sources, const double* weights, Span targets,
        void** out, double* sums, Worker worker,
    ) except -1 nogil:
        with gil:
            return self.ask(precision, sources, weights, targets, out, sums, worker)

    cdef int ask(
        self, Precision precision, Span sources, const double* weights, Span targets,
        void** out, double* sums, Worker worker,
    ) except -1:
        cdef Py_ssize_t s, t, first, start, height, width, itemsize
        cdef const double* line
        cdef const char* values
        dtype = np.float32 if out != NULL and precision == SINGLE else np.float64
        for first, start, block in self.blocks(as_array(sources), as_array(targets)):
            block = np.ascontiguousarray(block, dtype)
            (height, width), itemsize, values = block.shape, block.itemsize, address(block)
            if first + height > sources.size or start + width > targets.size:
                raise ValueError("A kernel block is larger than was asked for.")
            for s in range(height):
                line = <const double*>(values + s * width * itemsize)
                if out != NULL:
                    memcpy(<char*>out[first + s] + start * itemsize, line, width * itemsize)
                else:
                    for t in range(width):
                        sums[start + t] += weights[first + s] * line[t]
            worker.poll()
        return 0
