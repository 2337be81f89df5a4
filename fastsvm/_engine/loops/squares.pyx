"""Gram matrices of blocks of rows; `square.pxd` has the contract."""

from cpython.pycapsule cimport PyCapsule_New

from fastsvm._engine.network cimport HEIGHT, PANEL_BYTES, Lines
from fastsvm._engine.platform cimport prefetch
from fastsvm._engine.rows cimport Row
from fastsvm._engine.square cimport GramLoops, Square

include "vector.pxi"
include "matrices.pxi"


cdef void place(Square* square, Row row, double root) noexcept nogil:
    cdef real* line = <real*>square.block + square.n_held * square.stride
    cdef const double* centre = square.centre
    cdef const double* units = square.units
    cdef Py_ssize_t k, at
    square.n_held += 1
    if row.columns == NULL:
        for k in range(square.side):
            line[k] = <real>(root * (row.values[k] - centre[k]) * units[k])
        return
    for k in range(square.side):
        line[k] = <real>(-root * centre[k] * units[k])
    for k in range(row.size):
        at = row.columns[k]
        line[at] = <real>(root * (row.values[k] - centre[at]) * units[at])


cdef void multiply(Square* square) noexcept nogil:
    cdef const real* block = <const real*>square.block
    cdef real* gram = <real*>square.gram
    cdef Py_ssize_t first = 0, last, stride = square.stride
    while first < square.side:
        last = min(first + next_breadth(square.side - first) * LANES, square.side)
        add_product(
            Strided(block, 1, stride), Strided(block + first, stride, 1), gram + first, stride,
            last, square.n_held, last - first, <vec*>square.panel,
        )
        first = last
    square.n_held = 0


cdef void add_unscaled(const Square* square, double* out) noexcept nogil:
    cdef const real* gram = <const real*>square.gram
    cdef Py_ssize_t i, j
    for i in range(square.side):
        for j in range(i, square.side):
            out[i * square.side + j] += (
                gram[i * square.stride + j] * square.sizes[i] * square.sizes[j]
            )


cdef GramLoops table = GramLoops(place=place, multiply=multiply, add_unscaled=add_unscaled)
TABLE = PyCapsule_New(&table, "Loops", NULL)
