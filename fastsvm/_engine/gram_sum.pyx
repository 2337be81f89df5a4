"""A Gram matrix: of centred blocks of rows by tiles, and of short sparse rows entry by entry."""

from libc.math cimport frexp, ldexp, sqrt
from libc.string cimport memset

from fastsvm._engine.matrices cimport PANEL_BYTES
from fastsvm._engine.memory cimport LINE, carve, reserve
from fastsvm._engine.pace cimport dense_row_seconds, sparse_row_seconds
from fastsvm._engine.passes cimport lined_zeros, numbers, row_scratch
from fastsvm._engine.rows cimport Rows, address
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.square cimport BLOCK_ROWS, row_of, stride_for
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SUMS

import numpy as np

cdef enum:
    PACKED_SIDE = 32  # a narrower block fits the first-level cache as it is

# Sparse rows are centred after their products are summed. That cancels digits, so it is done only
# where no column's mean is further from zero than this, squared, in units of its spread.
cdef double MAX_OFFSET = 1e3

cdef const GramLoops* single_loops = <const GramLoops*>import_table("squares", 32)
cdef const GramLoops* double_loops = <const GramLoops*>import_table("squares", 64)


cdef double unit_for(double sum_of_squares) noexcept nogil:
    cdef int exponent
    frexp(sum_of_squares, &exponent)
    return ldexp(1, -exponent // 2)


cdef blank_triangles(Py_ssize_t count, Py_ssize_t side):
    return lined_zeros(count * side, stride_for(side, sizeof(double)))


cdef Triangle triangle_at(double* triangles, Py_ssize_t index, Py_ssize_t side) noexcept nogil:
    cdef Py_ssize_t stride = stride_for(side, sizeof(double))
    return Triangle(triangles + index * side * stride, side, stride)


cdef inline void add_sparse(Row row, double weight, Triangle gram, double* sums) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double* line
    cdef double factor
    sums[gram.side] += weight
    for i in range(row.size):
        line, factor = row_of(gram, row.columns[i]), weight * row.values[i]
        sums[row.columns[i]] += factor
        for j in range(i, row.size):
            line[row.columns[j]] += factor * row.values[j]


cdef void centre_sparse(const double* centre, const double* sums, Triangle gram) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double rest
    for i in range(gram.side):
        rest = sums[i] - sums[gram.side] * centre[i]
        for j in range(i, gram.side):
            row_of(gram, i)[j] -= centre[i] * sums[j] + rest * centre[j]


cdef int open_square(Square* square, Py_ssize_t number_size, Worker worker) except -1 nogil:
    cdef Py_ssize_t k, side = square.side, line = stride_for(side, number_size) * number_size
    cdef char* room = reserve(
        &worker.scratch[<int>PANEL_DENSE],
        (side + BLOCK_ROWS) * line + PANEL_BYTES + side * sizeof(double) + LINE,
    )
    memset(room, 0, (side + BLOCK_ROWS) * line)
    square.gram, square.block = carve(&room, side * line), carve(&room, BLOCK_ROWS * line)
    square.stride, square.panel = line // number_size, NULL
    if side > PACKED_SIDE:
        square.panel = carve(&room, PANEL_BYTES)
    for k in range(side):
        (<double*>room)[k] = 1 / square.units[k]
    square.sizes = <double*>room
    return 0


cdef int begin_sum(GramSum* total, Triangle out, Frame frame, Worker worker) except -1 nogil:
    cdef Py_ssize_t k, size = (out.side + 1) * sizeof(double)
    total.out, total.n_rows, total.scattering = out, 0, True
    total.loops = single_loops if frame.single else double_loops
    total.number_size = sizeof(float) if frame.single else sizeof(double)
    total.square = Square(out.side, 0, frame.centre, frame.units, NULL, NULL, NULL, 0, NULL)
    total.sums = <double*>memset(reserve(&worker.scratch[<int>PANEL_SUMS], size), 0, size)
    for k in range(out.side):
        total.scattering &= frame.mass * (frame.centre[k] * frame.units[k]) ** 2 < MAX_OFFSET
    return 0


cdef int add_row(GramSum* total, Row row, double weight, Worker worker) except -1 nogil:
    total.n_rows += 1
    if total.n_rows % BLOCK_ROWS == 0:
        worker.poll()
    if total.scattering and row.columns != NULL:
        if sparse_row_seconds(row.size) < dense_row_seconds(total.out.side):
            add_sparse(row, weight, total.out, total.sums)
            return 0
    if total.square.gram == NULL:
        open_square(&total.square, total.number_size, worker)
    total.loops.place(&total.square, row, sqrt(weight))
    if total.square.n_held == BLOCK_ROWS:
        total.loops.multiply(&total.square)
    return 0


cdef void end_sum(GramSum* total) noexcept nogil:
    if total.sums[total.out.side]:
        centre_sparse(total.square.centre, total.sums, total.out)
    if total.square.gram != NULL:
        total.loops.multiply(&total.square)
        total.loops.add_unscaled(&total.square, total.out)


def gram(Rows rows not None, Worker worker not None):
    """XᵀX, whole."""
    cdef Py_ssize_t i, j, side = rows.n_columns
    values, zeros, ones = blank_triangles(1, side), np.zeros(side), np.ones(side)
    cdef Triangle out = triangle_at(<double*>address(values), 0, side)
    cdef Frame frame = Frame(numbers(zeros, 1, side), numbers(ones, 1, side), False, 0)
    cdef char* scratch = row_scratch(rows, 1, worker)
    cdef GramSum total
    with nogil:
        begin_sum(&total, out, frame, worker)
        for i in range(rows.n_rows):
            add_row(&total, rows.read(i, scratch), 1, worker)
        end_sum(&total)
        for i in range(side):
            for j in range(i):
                row_of(out, i)[j] = row_of(out, j)[i]
    return values[:, :side]
