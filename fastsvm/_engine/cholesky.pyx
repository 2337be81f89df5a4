"""Cholesky factors, a band of rows at a time."""

from fastsvm._engine.simd cimport import_table
from fastsvm._engine.square cimport BAND, GramLoops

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
