# From the caller's rows to packed rows, and from those to a panel.

from libc.string cimport memset

from fastsvm._engine.rows cimport Row, Span, column_at, row_at
from fastsvm._engine.simd cimport GAUSSIAN, Formula, Packed, Panel, Summary

cdef enum:
    LINE_VECTORS = 4  # vectors in a line of a panel or tile


cdef inline double deviations(
    const double* values, Py_ssize_t size, double origin, bint squared
) noexcept nogil:
    """Σ (value - origin), or the sum of its squares."""
    cdef double strands[STRANDS]
    cdef double deviation, total = 0
    cdef Py_ssize_t k, chunk, whole = size // STRANDS
    if whole:
        for k in range(STRANDS):
            strands[k] = 0
        for chunk in range(whole):
            for k in range(STRANDS):
                deviation = values[chunk * STRANDS + k] - origin
                strands[k] += deviation * deviation if squared else deviation
        for k in range(STRANDS):
            total += strands[k]
    for k in range(whole * STRANDS, size):
        deviation = values[k] - origin
        total += deviation * deviation if squared else deviation
    return total


cdef Summary summarise(Row row, Py_ssize_t n_columns) noexcept nogil:
    cdef const unsigned long long* words = <const unsigned long long*>row.values
    cdef unsigned long long word, digest = 0
    cdef Py_ssize_t k
    cdef double mean = deviations(row.values, row.size, 0, False) / n_columns
    cdef double scatter = deviations(row.values, row.size, mean, True)
    for k in range(row.size):
        word = words[k] + <unsigned long long>column_at(row, k) * 0x9E3779B97F4A7C15ULL
        word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93ULL
        digest += (word ^ (word >> 29)) if words[k] << 1 else 0
    return Summary(mean, scatter + (n_columns - row.size) * mean * mean, digest)


cdef inline double squared_length(const real* values, Py_ssize_t size) noexcept nogil:
    cdef vec squares = splat(0)
    cdef double total = 0
    cdef Py_ssize_t k, whole = size // LANES
    if whole:
        for k in range(whole):
            squares = madd(load(values + k * LANES), load(values + k * LANES), squares)
        for k in range(LANES):
            total += lane(squares, k)
    for k in range(whole * LANES, size):
        total += <double>values[k] * values[k]
    return total


cdef void pack(const Formula* formula, Row row, Packed* out, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t k, column, place, width = formula.width
    cdef Py_ssize_t start = out.starts[at], end = start
    cdef real* dense = <real*>out.dense + at * width
    cdef real* values = <real*>out.values
    cdef const double* centre = formula.centre
    cdef double scale = formula.scale, dense_norm, sparse_norm
    if row.columns == NULL and formula.position == NULL:
        for k in range(width):
            dense[k] = <real>((row.values[k] - centre[k]) * scale)
    else:
        for k in range(width):
            dense[k] = <real>(-centre[k] * scale)
        for k in range(row.size):
            column = column_at(row, k)
            place = column if formula.position == NULL else formula.position[column] - 1
            if place >= 0:
                dense[place] = <real>((row.values[k] - centre[place]) * scale)
            elif row.values[k] != 0:
                out.columns[end] = <int>column
                values[end] = <real>(row.values[k] * scale)
                end += 1
    dense_norm = squared_length(dense, width)
    sparse_norm = squared_length(values + start, end - start)
    out.norms[at] = dense_norm + sparse_norm
    (<real*>out.offsets)[at] = <real>(
        0 if formula.shape != GAUSSIAN
        else -0.5 * (sparse_norm if formula.differences else out.norms[at])
    )


cdef inline int vectors_for(Py_ssize_t size) noexcept nogil:
    """How many vectors of a line are in use when it has `size` targets."""
    return 1 if size <= LANES else LINE_VECTORS


cdef void fill_panel(
    const Formula* formula, const Packed* packed, Span rows, Panel* panel
) noexcept nogil:
    cdef const real* firsts[MAX_LANES]
    cdef vec square[MAX_LANES]
    cdef vec* lines = <vec*>panel.dense
    cdef Py_ssize_t v, k, row, chunk
    panel.size = rows.size
    for v in range(vectors_for(rows.size)):
        for k in range(LANES):
            row = row_at(rows, min(v * LANES + k, rows.size - 1))  # spare lanes repeat a row
            firsts[k] = <const real*>packed.dense + row * formula.width
            (<real*>panel.offsets)[v * LANES + k] = (<const real*>packed.offsets)[row]
        for chunk in range((formula.width + LANES - 1) // LANES):
            for k in range(LANES):
                square[k] = load(firsts[k] + chunk * LANES)
            transpose(square)
            for k in range(LANES):
                lines[(chunk * LANES + k) * LINE_VECTORS + v] = square[k]
    if formula.position != NULL:
        scatter_sparse_parts(packed, rows, panel)


cdef void scatter_sparse_parts(const Packed* packed, Span rows, Panel* panel) noexcept nogil:
    cdef real* lines = <real*>panel.sparse
    cdef Py_ssize_t target, row, k, line = LINE_VECTORS * LANES
    cdef int v, slot, used = 0
    memset(lines, 0, line * sizeof(real))
    for target in range(rows.size):
        row = row_at(rows, target)
        for k in range(packed.starts[row], packed.starts[row + 1]):
            slot = panel.slots[packed.columns[k]]
            if slot == 0:
                used += 1
                slot = panel.slots[packed.columns[k]] = used
                for v in range(LINE_VECTORS):
                    store(lines + slot * line + v * LANES, splat(0))
            lines[slot * line + target] = (<const real*>packed.values)[k]


cdef void add_packed(
    const Formula* formula, const Packed* packed, Py_ssize_t row, double weight, double* w
) noexcept nogil:
    cdef Py_ssize_t k, width = formula.width
    cdef const real* dense = <const real*>packed.dense + row * width
    for k in range(width):
        w[k] += weight * dense[k]
    for k in range(packed.starts[row], packed.starts[row + 1]):
        w[width + packed.columns[k]] += weight * (<const real*>packed.values)[k]


cdef double dot_packed(
    const Formula* formula, const Packed* packed, Py_ssize_t row, const double* w
) noexcept nogil:
    cdef Py_ssize_t k, width = formula.width
    cdef double total = 0
    for k in range(packed.starts[row], packed.starts[row + 1]):
        total += w[width + packed.columns[k]] * (<const real*>packed.values)[k]
    return total + dot(<const real*>packed.dense + row * width, w, width)
