# Rows times weights, in double precision. W has `width` numbers for each column of the data.
#
# `height` is a constant: 1, or HEIGHT for dense rows. It does not change any row's result.

from fastsvm._engine.linear cimport HEIGHT
from fastsvm._engine.rows cimport Row, column_at


cdef inline loose_vec* vectors(const double* numbers) noexcept nogil:
    return <loose_vec*>numbers


cdef inline Py_ssize_t line_for(Py_ssize_t width) noexcept nogil:
    """The room that one row's scores take up."""
    return 1 if width == 1 else (width + LANES - 1) // LANES * LANES


cdef inline double sparse_dot(Row row, const double* w) noexcept nogil:
    cdef double sums[4]
    cdef Py_ssize_t k, chunk
    for k in range(4):
        sums[k] = 0
    for chunk in range(row.size // 4):
        for k in range(4):
            sums[k] += row.values[4 * chunk + k] * w[row.columns[4 * chunk + k]]
    for k in range(row.size // 4 * 4, row.size):
        sums[0] += row.values[k] * w[row.columns[k]]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void dense_dots(
    const Row* rows, int height, const double* w, double* out
) noexcept nogil:
    cdef vec sums[HEIGHT][2]
    cdef Py_ssize_t at = 0, size = rows[0].size
    cdef int r, v
    for r in range(height):
        sums[r][0] = sums[r][1] = splat(0)
    while at + 2 * LANES <= size:
        for v in range(2):
            for r in range(height):
                sums[r][v] = madd(load(rows[r].values + at), load(w + at), sums[r][v])
            at += LANES
    while at < size:
        for r in range(height):
            sums[r][0] = madd(
                load_part(rows[r].values + at, size - at), load_part(w + at, size - at),
                sums[r][0],
            )
        at += LANES
    for r in range(height):
        out[r] = lane(spread_sum(sums[r][0] + sums[r][1]), 0)


cdef inline void dots_in_lanes(
    const Row* rows, int height, const double* W, Py_ssize_t width, Py_ssize_t count, bint two,
    double* out,
) noexcept nogil:
    """`count` scores: `two` vectors of them, or one vector that is summed in two strands."""
    cdef vec sums[HEIGHT][2]
    cdef vec weights
    cdef Row row = rows[0]
    cdef Py_ssize_t at, k = 0
    cdef int r, v
    for r in range(height):
        sums[r][0] = sums[r][1] = splat(0)
    while k < row.size:
        for v in range(2):
            at = k if two else k + v
            if at < row.size:
                weights = load_part(
                    W + column_at(row, at) * width + two * v * LANES, count - two * v * LANES
                )
                for r in range(height):
                    sums[r][v] = madd(splat(rows[r].values[at]), weights, sums[r][v])
        k += 1 if two else 2
    for r in range(height):
        store(out + r * line_for(width), sums[r][0] if two else sums[r][0] + sums[r][1])
        if two:
            store(out + r * line_for(width) + LANES, sums[r][1])


cdef inline void multiply_rows(
    const Row* rows, int height, const double* W, Py_ssize_t width, double* out
) noexcept nogil:
    """Line r of `out` = rows[r] W"""
    cdef Py_ssize_t first = 0
    if width == 1 and rows[0].columns != NULL:
        out[0] = sparse_dot(rows[0], W)
    elif width == 1:
        dense_dots(rows, height, W, out)
    else:
        while width - first > LANES:
            dots_in_lanes(rows, height, W + first, width, width - first, True, out + first)
            first += 2 * LANES
        if first < width:
            dots_in_lanes(rows, height, W + first, width, width - first, False, out + first)


cdef inline vec power(vec x, bint squared) noexcept nogil:
    return x * x if squared else x


cdef inline void add_rows(
    const Row* rows, int height, const double* factors, Py_ssize_t width, double* W, bint squared
) noexcept nogil:
    """W += Σ rows[r]ᵀ factors[r], or the same for their squares. The width is 1 or whole vectors."""
    cdef vec scales[HEIGHT]
    cdef vec total, rest
    cdef Row row = rows[0]
    cdef double* values[HEIGHT]
    cdef double* place
    cdef double factor = factors[0]
    cdef Py_ssize_t k, first, whole = row.size // LANES * LANES
    cdef int r
    for r in range(height):
        values[r], scales[r] = <double*>rows[r].values, splat(factors[r * width])
    if width > 1:
        for first in range(width // LANES):
            for r in range(height):
                scales[r] = load(factors + r * width + first * LANES)
            for k in range(row.size):
                place = W + column_at(row, k) * width + first * LANES
                total = load(place)
                for r in range(height):
                    total = madd(power(splat(values[r][k]), squared), scales[r], total)
                store(place, total)
    elif row.columns != NULL:
        for k in range(row.size):
            W[row.columns[k]] += factor * row.values[k] * (row.values[k] if squared else 1)
    else:
        for k in range(whole // LANES):
            total = load(W + k * LANES)
            for r in range(height):
                total = madd(power(load(values[r] + k * LANES), squared), scales[r], total)
            store(W + k * LANES, total)
        total = load_part(W + whole, row.size - whole)
        for r in range(height):
            rest = power(load_part(values[r] + whole, row.size - whole), squared)
            total = madd(rest, scales[r], total)
        store_part(W + whole, total, row.size - whole)
