# Kernel values between a few sources and a panel of targets.
#
# Each value is the same sequence of operations whichever tile, line or lane it falls in, and
# whichever of its two rows is the source. So it has the same bits wherever it is computed.

from libc.math cimport M_LOG2E
from libc.string cimport memcpy

from fastsvm._engine.simd cimport SIGMOID, TERMS_AT_ONCE, Group, Table

cdef enum Pairing:  # of dense parts
    PRODUCTS
    DIFFERENCES
    LEVELS

cdef enum:
    MAX_HEIGHT = 6  # sources whose running sums are held in registers together


cdef inline vec add_column(Pairing pairing, vec sums, vec line, const real* source) noexcept nogil:
    if pairing == LEVELS:
        return add_levels(sums, line, source)
    if pairing == DIFFERENCES:
        line -= splat(source[0])
        return madd(line, line, sums)
    return madd(line, splat(source[0]), sums)


cdef inline void dense_products(
    const Formula* formula, const Packed* packed, Span sources, const Panel* panel,
    int n_vectors, int height, Pairing pairing,
) noexcept nogil:
    """Start the tile with the dense parts' share of P, and the rows' own terms."""
    cdef int r, v
    cdef const vec* lines = <const vec*>panel.dense
    cdef const vec* offsets = <const vec*>panel.offsets
    cdef const real* rows[MAX_HEIGHT]
    cdef real own[MAX_HEIGHT]
    cdef vec sums[MAX_HEIGHT][LINE_VECTORS]
    cdef vec* tile = <vec*>panel.tile
    cdef vec p, unit = splat(<real>(formula.grid.squared_step / 2))
    cdef Py_ssize_t row, column, first = 0, width = formula.width
    while first < sources.size:
        for r in range(height):
            row = row_at(sources, min(first + r, sources.size - 1))
            rows[r], own[r] = <const real*>packed.dense + width * row, (<real*>packed.offsets)[row]
            for v in range(n_vectors):
                sums[r][v] = splat(0)
        for column in range(GRID_TERMS * (pairing == LEVELS), width):
            for r in range(height):
                for v in range(n_vectors):
                    sums[r][v] = add_column(
                        pairing, sums[r][v], lines[column * LINE_VECTORS + v], rows[r] + column
                    )
        for r in range(height):
            for v in range(n_vectors):
                p = offsets[v] + splat(own[r])
                if pairing == LEVELS:
                    p = madd(twice_p(sums[r][v], rows[r], lines + v), unit, p)
                elif pairing == DIFFERENCES:
                    p = madd(sums[r][v], splat(-0.5), p)
                else:
                    p += sums[r][v]
                tile[(first + r) * LINE_VECTORS + v] = p
        first += height


cdef inline void add_sparse_products(
    const Packed* packed, Span sources, const Panel* panel, vec* tile, int n_vectors
) noexcept nogil:
    cdef const vec* lines = <const vec*>panel.sparse
    cdef const int* slots = panel.slots
    cdef const int* columns = packed.columns
    cdef const real* values = <const real*>packed.values
    cdef const vec* line
    cdef vec sums[LINE_VECTORS]
    cdef Py_ssize_t s, k, row
    cdef int v
    for s in range(sources.size):
        row = row_at(sources, s)
        for v in range(n_vectors):
            sums[v] = tile[s * LINE_VECTORS + v]
        for k in range(packed.starts[row], packed.starts[row + 1]):
            line = lines + <Py_ssize_t>slots[columns[k]] * LINE_VECTORS
            for v in range(n_vectors):
                sums[v] = madd(line[v], splat(values[k]), sums[v])
        for v in range(n_vectors):
            tile[s * LINE_VECTORS + v] = sums[v]


cdef inline vec gaussian(vec exponent) noexcept nogil:
    # The floor keeps later products clear of subnormal numbers, which are slow.
    cdef vec floor = splat(-80 if sizeof(real) == 4 else -900)
    return power_of_two(vmin(vmax(exponent, floor), splat(0)))


cdef inline vec sigmoid(vec z) noexcept nogil:
    cdef vec e = power_of_two(vmin(vmax(z * splat(2 * M_LOG2E), splat(-60)), splat(60)))
    return (e - splat(1)) / (e + splat(1))


cdef void logistic(const void* logits, Py_ssize_t size, void* out) noexcept nogil:
    cdef Py_ssize_t k, at
    cdef vec half = splat(0.5), z
    for k in range((size + LANES - 1) // LANES):
        at = k * LANES
        z = load_part(<const real*>logits + at, size - at)
        store_part(<real*>out + at, madd(sigmoid(z * half), half, half), size - at)


cdef inline vec integer_power(vec base, Py_ssize_t degree) noexcept nogil:
    cdef vec result = base if degree % 2 else splat(1)
    while degree > 1:
        degree >>= 1
        base = base * base
        if degree % 2:
            result = result * base
    return result


cdef void finish_tile(const Formula* formula, Py_ssize_t n_sources, Panel* panel) noexcept nogil:
    cdef vec* tile = <vec*>panel.tile
    cdef vec slope = splat(<real>formula.slope), shift = splat(<real>formula.shift)
    cdef Py_ssize_t k, degree = formula.degree
    cdef Py_ssize_t count = n_sources * vectors_for(panel.size)
    cdef Py_ssize_t step = LINE_VECTORS // vectors_for(panel.size)
    if formula.shape == GAUSSIAN:
        for k in range(count):
            tile[k * step] = gaussian(tile[k * step] * slope)
    elif formula.shape == SIGMOID:
        for k in range(count):
            tile[k * step] = sigmoid(madd(tile[k * step], slope, shift))
    elif degree == 1:
        for k in range(count):
            tile[k * step] = madd(tile[k * step], slope, shift)
    elif degree == 3:
        for k in range(count):
            tile[k * step] = integer_power(madd(tile[k * step], slope, shift), 3)
    else:
        for k in range(count):
            tile[k * step] = integer_power(madd(tile[k * step], slope, shift), degree)


cdef inline void products_of_width(
    const Formula* formula, const Packed* packed, Span sources, Panel* panel, int n_vectors,
    int height,
) noexcept nogil:
    if BYTES_BUILT and has_grid(formula):
        dense_products(formula, packed, sources, panel, n_vectors, height, LEVELS)
    elif formula.differences:
        dense_products(formula, packed, sources, panel, n_vectors, height, DIFFERENCES)
    else:
        dense_products(formula, packed, sources, panel, n_vectors, height, PRODUCTS)
    if formula.position != NULL:
        add_sparse_products(packed, sources, panel, <vec*>panel.tile, n_vectors)


cdef void fill_tile(
    const Formula* formula, const Packed* packed, Span sources, Panel* panel
) noexcept nogil:
    cdef int height = MAX_HEIGHT if REGISTERS == 32 else 3
    if sources.size == 1 and vectors_for(panel.size) > 1:
        products_of_width(formula, packed, sources, panel, LINE_VECTORS, 1)
    elif vectors_for(panel.size) == 1:
        products_of_width(formula, packed, sources, panel, 1, height)
    else:
        products_of_width(formula, packed, sources, panel, LINE_VECTORS, height)
    if not formula.raw:
        finish_tile(formula, sources.size, panel)


cdef void look_up_tile(const Table* table, Span sources, Span targets, Panel* panel) noexcept nogil:
    cdef Py_ssize_t places[LINE_VECTORS * MAX_LANES]
    cdef Py_ssize_t s, t, width = LINE_VECTORS * LANES
    cdef real* line = <real*>panel.tile
    cdef const char* row
    for t in range(width):
        places[t] = row_at(targets, min(t, targets.size - 1)) * table.column_stride
    for s in range(sources.size):
        row = table.values + row_at(sources, s) * table.row_stride
        if table.itemsize == 4:
            for t in range(width):
                line[t] = (<const float*>(row + places[t]))[0]
        else:
            for t in range(width):
                line[t] = <real>(<const double*>(row + places[t]))[0]
        line += width


cdef void store_tile(
    const Panel* panel, Py_ssize_t n_sources, void** rows, Py_ssize_t offset
) noexcept nogil:
    cdef const vec* line = <const vec*>panel.tile
    cdef Py_ssize_t s, size = panel.size
    cdef int v
    for s in range(n_sources):
        if size == LINE_VECTORS * LANES:
            for v in range(LINE_VECTORS):
                store(<real*>rows[s] + offset + v * LANES, line[v])
        else:
            memcpy(<real*>rows[s] + offset, line, size * sizeof(real))
        line += LINE_VECTORS


cdef inline void add_lines(
    const vec* tile, Span lines, const double* weights, double* sums, int n_vectors
) noexcept nogil:
    cdef vec partial[LINE_VECTORS]
    cdef vec weight
    cdef Py_ssize_t k, first = 0
    cdef int v
    while first < lines.size:
        for v in range(n_vectors):
            partial[v] = splat(0)
        for k in range(first, min(first + TERMS_AT_ONCE, lines.size)):
            weight = splat(<real>weights[k])
            for v in range(n_vectors):
                partial[v] = madd(tile[row_at(lines, k) * LINE_VECTORS + v], weight, partial[v])
        for v in range(n_vectors):
            add_widened(sums + v * LANES, partial[v])
        first += TERMS_AT_ONCE


cdef void add_tile(
    const Panel* panel, Span lines, const double* weights, double* sums
) noexcept nogil:
    if vectors_for(panel.size) == 1:
        add_lines(<const vec*>panel.tile, lines, weights, sums, 1)
    else:
        add_lines(<const vec*>panel.tile, lines, weights, sums, LINE_VECTORS)


cdef void add_groups(
    const Group* groups, Py_ssize_t count, const void* values, double* sums
) noexcept nogil:
    cdef vec partial, value
    cdef Py_ssize_t g
    cdef int k
    for g in range(count):
        partial = splat(0)
        for k in range(TERMS_AT_ONCE):
            value = splat((<const real*>values)[groups[g].places[k]])
            partial = madd(value, splat(<real>groups[g].weights[k]), partial)
        sums[groups[g].output] += lane(partial, 0)
