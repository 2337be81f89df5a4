# Σ weight (x - centre)(x - centre)ᵀ, a row at a time. It uses the worker's PANEL scratch.

from fastsvm._engine.rows cimport Row
from fastsvm._engine.square cimport GramLoops, Square, Triangle
from fastsvm._engine.team cimport Worker

cdef struct Frame:
    const double* centre
    # A power of two for each column that brings its sum near 1, and so within single precision.
    const double* units
    bint single  # whether to multiply in that precision
    double mass  # about the sum of the weights

cdef struct GramSum:
    Triangle out
    const GramLoops* loops
    Square square  # for rows that are multiplied in blocks
    Py_ssize_t number_size
    bint scattering  # whether short sparse rows may add their entries one by one
    double* sums  # of those weighted rows, and then of their weights
    Py_ssize_t n_rows


cdef int begin_sum(GramSum* total, Triangle out, Frame frame, Worker worker) except -1 nogil
cdef int add_row(GramSum* total, Row row, double weight, Worker worker) except -1 nogil
# Only now does `out` hold what it held before, plus the sum.
cdef void end_sum(GramSum* total) noexcept nogil
cdef double unit_for(double sum_of_squares) noexcept nogil
# Room for so many triangles of zeros.
cdef blank_triangles(Py_ssize_t count, Py_ssize_t side)
cdef Triangle triangle_at(double* triangles, Py_ssize_t index, Py_ssize_t side) noexcept nogil
