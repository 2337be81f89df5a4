# From the caller's rows to packed rows, and from those to a panel.

from fastsvm._engine.simd cimport Summary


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


cdef inline double pack_dense_part(const Formula* formula, Row row, real* dense) noexcept nogil:
    """Returns its squared length."""
    cdef Py_ssize_t k, place, width = formula.width
    cdef const double* centre = formula.centre
    cdef double scale = formula.scale
    if row.columns == NULL and formula.position == NULL:
        for k in range(width):
            dense[k] = <real>((row.values[k] - centre[k]) * scale)
    elif row.columns == NULL:
        for k in range(width):
            dense[k] = <real>((row.values[formula.dense_columns[k]] - centre[k]) * scale)
    elif width:
        for k in range(width):
            dense[k] = <real>(-centre[k] * scale)
        for k in range(row.size):
            place = place_of(formula, row.columns[k])
            if place >= 0:
                dense[place] = <real>((row.values[k] - centre[place]) * scale)
    return squared_length(dense, width)


cdef inline double pack_sparse_part(
    const Formula* formula, Row row, int* columns, real* values, Py_ssize_t size
) noexcept nogil:
    """Returns the squared length of its `size` entries."""
    cdef Py_ssize_t k = 0, count = 0
    while count < size and k < row.size:  # with no branch, since zeros are unpredictable
        columns[count] = <int>column_at(row, k)
        values[count] = <real>(row.values[k] * formula.scale)
        count += (row.values[k] != 0) & (formula.position[columns[count]] == 0)
        k += 1
    return squared_length(values, size)


cdef void pack(const Formula* formula, Row row, Packed* out, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t start = out.starts[at], size = out.starts[at + 1] - start
    cdef real* dense = <real*>out.dense + at * formula.width
    cdef double multiplied = pack_sparse_part(
        formula, row, out.columns + start, <real*>out.values + start, size
    )
    if has_grid(formula):
        out.norms[at] = multiplied + pack_levels(formula, row, <word*>dense)
    else:
        out.norms[at] = multiplied + pack_dense_part(formula, row, dense)
        if not formula.differences:
            multiplied = out.norms[at]
    (<real*>out.offsets)[at] = <real>(-0.5 * multiplied if formula.shape == GAUSSIAN else 0)


cdef inline int vectors_for(Py_ssize_t size) noexcept nogil:
    """How many vectors of a line are in use when it has `size` targets."""
    return 1 if size <= LANES else LINE_VECTORS


cdef void fill_panel(
    const Formula* formula, const Packed* packed, Span rows, Panel* panel
) noexcept nogil:
    cdef const real* firsts[MAX_LANES]
    cdef vec square[MAX_LANES]
    cdef ivec* lines = <ivec*>panel.dense
    cdef ivec signs = TOP_BITS if has_grid(formula) else splat_word(0)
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
                lines[(chunk * LANES + k) * LINE_VECTORS + v] = bits_of(square[k]) ^ signs
    if formula.position != NULL:
        scatter_sparse_parts(packed, rows, panel)


cdef void scatter_sparse_parts(const Packed* packed, Span rows, Panel* panel) noexcept nogil:
    cdef real* lines = <real*>panel.sparse
    cdef int* slots = panel.slots
    cdef int* occupied = panel.occupied
    cdef const int* columns = packed.columns
    cdef Py_ssize_t target, row, k, line = LINE_VECTORS * LANES
    cdef int slot, used = 0
    for target in range(rows.size):
        row = row_at(rows, target)
        for k in range(packed.starts[row], packed.starts[row + 1]):
            slot = slots[columns[k]]  # with no branch, since new columns are unpredictable
            occupied[used] = columns[k]
            used += slot == 0
            slots[columns[k]] = slot | (used & -<int>(slot == 0))
    panel.n_occupied = used
    memset(lines, 0, (1 + used) * line * sizeof(real))
    for target in range(rows.size):
        row = row_at(rows, target)
        for k in range(packed.starts[row], packed.starts[row + 1]):
            lines[slots[columns[k]] * line + target] = (<const real*>packed.values)[k]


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
