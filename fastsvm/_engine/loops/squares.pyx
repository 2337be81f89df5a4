"""Gram matrices of blocks of rows, and Cholesky factors; `square.pxd` has the contract."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport sqrt

from fastsvm._engine.rows cimport Row
from fastsvm._engine.square cimport BAND, GramLoops, Square, Triangle, row_of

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


cdef void add_unscaled(const Square* square, Triangle out) noexcept nogil:
    cdef const real* gram = <const real*>square.gram
    cdef Py_ssize_t i, j
    for i in range(square.side):
        for j in range(i, square.side):
            row_of(out, i)[j] += gram[i * square.stride + j] * square.sizes[i] * square.sizes[j]


cdef inline void add_multiple(
    real* values, const real* other, real factor, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t _vector
    cdef vec rest
    for _vector in range(size // LANES):
        store(values, madd(splat(factor), load(other), load(values)))
        values, other = values + <int>LANES, other + <int>LANES
    size %= LANES
    if size:
        rest = madd(splat(factor), load_part(other, size), load_part(values, size))
        store_part(values, rest, size)


cdef inline void scale(real* values, real factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(size // LANES):
        store(values + v * LANES, splat(factor) * load(values + v * LANES))


cdef bint factorise_band(Triangle matrix, Py_ssize_t first, double floor) noexcept nogil:
    """Tiles can only add, so the band is negated until each of its rows is done."""
    cdef Py_ssize_t stride = matrix.stride, height = min(<Py_ssize_t>BAND, matrix.side - first)
    cdef Py_ssize_t i, j, start, width = (matrix.side - first + LANES - 1) // LANES * LANES
    cdef real* above = <real*>matrix.values + first
    cdef real* band = above + first * stride
    cdef real* row
    for i in range(height):
        scale(band + i * stride, -1, width)
    add_product(
        Strided(above, 1, stride), Strided(above, stride, 1), band, stride, height, first, width,
        NULL,
    )
    for i in range(height):
        row, start = band + i * stride, i // LANES * LANES
        if not -row[i] > floor:
            return False
        scale(row + start, <real>(-1 / sqrt(-row[i])), width - start)
        for j in range(i + 1, height):
            add_multiple(band + j * stride + start, row + start, row[j], width - start)
    return True


cdef void solve_forwards(Triangle R, void* values) noexcept nogil:
    cdef real* x = <real*>values
    cdef const real* row
    cdef Py_ssize_t i, j, whole
    for i in range(R.side):
        row, whole = <const real*>R.values + i * R.stride, min((i // LANES + 1) * LANES, R.side)
        x[i] /= row[i]
        for j in range(i + 1, whole):  # the vectors keep their places from row to row
            x[j] -= x[i] * row[j]
        add_multiple(x + whole, row + whole, -x[i], R.side - whole)


cdef void solve_backwards(Triangle R, void* values) noexcept nogil:
    cdef real* x = <real*>values
    cdef const real* row
    cdef Py_ssize_t i, j, whole
    cdef real total
    cdef vec sums
    for i in range(R.side - 1, -1, -1):
        row, whole = <const real*>R.values + i * R.stride, min((i // LANES + 1) * LANES, R.side)
        j, sums = whole, splat(0)
        while j < R.side:
            sums = madd(load_part(row + j, R.side - j), load_part(x + j, R.side - j), sums)
            j += LANES
        total = x[i] - lane(spread_sum(sums), 0)
        for j in range(whole - 1, i, -1):
            total -= row[j] * x[j]
        x[i] = total / row[i]


cdef GramLoops table = GramLoops(
    place=place, multiply=multiply, add_unscaled=add_unscaled, factorise_band=factorise_band,
    solve_forwards=solve_forwards, solve_backwards=solve_backwards,
)
TABLE = PyCapsule_New(&table, "Loops", NULL)
