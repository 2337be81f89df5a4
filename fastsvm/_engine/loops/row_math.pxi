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


cdef inline double sparse_dot(Row row, const double* w, const Outlook* outlook) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t _pair, k = 0
    while k + STRIDE <= row.size:
        if outlook != NULL:
            fetch(outlook, k)
        for _pair in range(STRIDE // 2):
            even += row.values[k] * w[row.columns[k]]
            odd += row.values[k + 1] * w[row.columns[k + 1]]
            k += 2
    if outlook != NULL:
        fetch_from(outlook, k)
    while k < row.size:
        even += row.values[k] * w[row.columns[k]]
        k += 1
    return even + odd


cdef inline void dense_dots(
    const Row* rows, int height, const double* w, const Outlook* outlook, double* out
) noexcept nogil:
    cdef vec sums[HEIGHT][2]
    cdef Py_ssize_t at = 0, size = rows[0].size
    cdef int r, v
    for r in range(height):
        sums[r][0] = sums[r][1] = splat(0)
    while at + 2 * LANES <= size:
        for v in range(2):
            if v * LANES % STRIDE == 0:
                fetch_values(outlook, at)
            for r in range(height):
                sums[r][v] = madd(load(rows[r].values + at), load(w + at), sums[r][v])
            at += LANES
    fetch_values(outlook, size + LANES)  # a masked load waits for the lanes that it leaves out, too
    while at < size:
        fetch_values(outlook, at)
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
    const Outlook* outlook, double* out,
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
        if outlook != NULL and k & (STRIDE - 1) == 0:
            fetch(outlook, k)
        for v in range(2):
            at = k if two else k + v
            if at < row.size:
                weights = load_part(
                    W + column_at(row, at) * width + two * v * LANES, count - two * v * LANES
                )
                for r in range(height):
                    sums[r][v] = madd(splat(rows[r].values[at]), weights, sums[r][v])
        k += 1 if two else 2
    if outlook != NULL:
        fetch_from(outlook, k)
    for r in range(height):
        store(out + r * line_for(width), sums[r][0] if two else sums[r][0] + sums[r][1])
        if two:
            store(out + r * line_for(width) + LANES, sums[r][1])


cdef inline void multiply_rows(
    const Row* rows, int height, const double* W, Py_ssize_t width, Py_ssize_t count,
    const Outlook* outlook, double* out,
) noexcept nogil:
    """Line r of `out` = the first `count` numbers of rows[r] W. The `outlook` may be NULL."""
    cdef Py_ssize_t at = 0
    if width == 1 and rows[0].columns != NULL:
        out[0] = sparse_dot(rows[0], W, outlook)
    elif width == 1:
        dense_dots(rows, height, W, outlook, out)
    else:
        while count - at > LANES:
            dots_in_lanes(rows, height, W + at, width, count - at, True, outlook, out + at)
            at, outlook = at + 2 * LANES, NULL
        if at < count:
            dots_in_lanes(rows, height, W + at, width, count - at, False, outlook, out + at)


cdef inline double square_of(Row row) noexcept nogil:
    cdef double square
    dense_dots(&row, 1, row.values, NULL, &square)
    return square


cdef inline vec power(vec x, bint squared) noexcept nogil:
    return x * x if squared else x


cdef inline void add_rows(
    const Row* rows, int height, const double* factors, Py_ssize_t width, double* W, bint squared
) noexcept nogil:
    """W += Σ rows[r]ᵀ factors[r], or the same for squares. The width is 1 or whole vectors."""
    cdef vec scales[HEIGHT]
    cdef vec total, rest
    cdef Row row = rows[0]
    cdef double* values[HEIGHT]
    cdef double olds[MAX_LANES]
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
        for first in range(row.size // LANES):  # loads come before stores, as no column repeats
            total = splat(factor) * power(load(row.values + first * LANES), squared)
            for k in range(LANES):
                olds[k] = W[row.columns[first * LANES + k]] + lane(total, k)
            for k in range(LANES):
                W[row.columns[first * LANES + k]] = olds[k]
        for k in range(whole, row.size):
            W[row.columns[k]] += factor * (row.values[k] * (row.values[k] if squared else 1))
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
