"""Cholesky factors, a band of rows at a time."""

from fastsvm._engine.rows cimport address
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.square cimport BAND, GramLoops, stride_for

import numpy as np

cdef const GramLoops* loops = <const GramLoops*>import_table("squares", 64)


cdef int factorise(Triangle matrix, double floor, Worker worker) except -1 nogil:
    cdef Py_ssize_t band
    for band in range((matrix.side + BAND - 1) // BAND):
        if not loops.factorise_band(matrix, band * BAND, floor):
            return False
        if worker is not None:
            worker.poll()
    return True


cdef void solve_forwards(Triangle R, double* x) noexcept nogil:
    loops.solve_forwards(R, x)


cdef void solve_backwards(Triangle R, double* x) noexcept nogil:
    loops.solve_backwards(R, x)


cdef class Factor:
    """R for a square array. Raises LinAlgError unless that is positive definite."""

    cdef object values
    cdef Triangle R

    def __cinit__(self, matrix, Worker worker):
        cdef Py_ssize_t side = len(matrix), stride = stride_for(side, sizeof(double))
        cdef bint positive
        self.values = np.zeros((side, stride))
        self.values[:, :side] = matrix
        self.R = Triangle(<void*>address(self.values), side, stride)
        with nogil:
            positive = factorise(self.R, 0, worker)
        if not positive:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")

    def solve(self, b):
        """(RᵀR)⁻¹ b"""
        x = np.empty(self.R.side)
        x[:] = b
        solve_forwards(self.R, <double*>address(x))
        solve_backwards(self.R, <double*>address(x))
        return x
