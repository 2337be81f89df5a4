# C += A B, where the rows of C hold whole vectors and each sum runs in order of depth.
#
# BLAS would round a row by its place in the batch, and leaves AVX-512 unused on some processors.

from fastsvm._engine.matrices cimport HEIGHT, PANEL_BYTES
from fastsvm._engine.platform cimport prefetch

cdef enum:
    ROWS_AHEAD = 16  # of the right side, from a hint to its use
    MAX_BREADTH = 4  # vectors in a row of a tile: with HEIGHT rows, 24 of AVX-512's 32 registers

cdef struct Strided:
    const real* first
    Py_ssize_t down, across


cdef inline Py_ssize_t next_breadth(Py_ssize_t n_columns) noexcept nogil:
    """The vectors of the next tile, so that the columns left are shared out evenly."""
    cdef Py_ssize_t n_vectors = (n_columns + LANES - 1) // LANES
    cdef Py_ssize_t n_tiles = (n_vectors - 1) // (MAX_BREADTH if REGISTERS == 32 else 2) + 1
    return (n_vectors + n_tiles - 1) // n_tiles


cdef inline void add_tiles(
    Strided a, Strided b, real* c, Py_ssize_t stride, Py_ssize_t n_rows, Py_ssize_t depth,
    int breadth,
) noexcept nogil:
    cdef vec sums[HEIGHT][MAX_BREADTH]
    cdef vec line[MAX_BREADTH]
    cdef Py_ssize_t rows[HEIGHT]
    cdef Py_ssize_t k, first = 0
    cdef int r, v
    while first < n_rows:
        for r in range(HEIGHT):
            rows[r] = min(first + r, n_rows - 1)  # a short tile repeats its last row
            for v in range(breadth):
                sums[r][v] = load(c + rows[r] * stride + v * LANES)
        for k in range(depth):
            # A transposed left side is spread over lines that other threads have just written.
            prefetch(a.first + (first + 4 * HEIGHT) * a.down + k * a.across)
            for v in range(breadth):
                line[v] = load(b.first + k * b.down + v * LANES)
            for r in range(HEIGHT):
                for v in range(breadth):
                    sums[r][v] = madd(
                        splat(a.first[rows[r] * a.down + k * a.across]), line[v], sums[r][v]
                    )
        for r in range(HEIGHT):
            for v in range(breadth):
                store(c + rows[r] * stride + v * LANES, sums[r][v])
        first += HEIGHT


cdef void pack_panel(
    Strided b, Py_ssize_t depth, Py_ssize_t n_columns, Py_ssize_t breadth, vec* panel
) noexcept nogil:
    """One of the strides of `b` is 1."""
    cdef vec square[MAX_LANES]
    cdef Py_ssize_t k, v, j
    if b.across == 1:
        for k in range(depth):
            for v in range(breadth):
                prefetch(b.first + (k + ROWS_AHEAD) * b.down + v * LANES)
                panel[k * breadth + v] = load_part(
                    b.first + k * b.down + v * LANES, n_columns - v * LANES
                )
        return
    for v in range(breadth):
        k = 0
        while k < depth:
            for j in range(LANES):
                square[j] = load_part(
                    b.first + min(v * LANES + j, n_columns - 1) * b.across + k, depth - k
                )
            transpose(square)
            for j in range(LANES):
                panel[(k + j) * breadth + v] = square[j]
            k += LANES


cdef void add_product(
    Strided a, Strided b, real* c, Py_ssize_t stride, Py_ssize_t n_rows, Py_ssize_t depth,
    Py_ssize_t n_columns, vec* panel,
) noexcept nogil:
    """Without a `panel` to pack it in, the rows of `b` must hold whole vectors."""
    cdef Py_ssize_t k, breadth, some, most, column = 0
    cdef Strided left, right
    while column < n_columns:
        breadth, k = next_breadth(n_columns - column), 0
        most = PANEL_BYTES // (breadth * LANES * sizeof(vec)) * LANES
        while k < depth:
            some = min(depth - k, most)
            left = Strided(a.first + k * a.across, a.down, a.across)
            right = Strided(b.first + k * b.down + column * b.across, b.down, b.across)
            if panel != NULL:
                pack_panel(right, some, n_columns - column, breadth, panel)
                right = Strided(<const real*>panel, breadth * LANES, 1)
            if breadth == 1:
                add_tiles(left, right, c + column, stride, n_rows, some, 1)
            elif breadth == 2 or REGISTERS < 32:
                add_tiles(left, right, c + column, stride, n_rows, some, 2)
            elif breadth == 3:
                add_tiles(left, right, c + column, stride, n_rows, some, 3)
            else:
                add_tiles(left, right, c + column, stride, n_rows, some, 4)
            k += some
        column += breadth * LANES
