# A Gram matrix in the making, and its loops from `loops/squares.pyx`.
#
# `void*` points at numbers of the loops' precision, in lines of `stride` that start on cache lines.

from fastsvm._engine.rows cimport Row

cdef enum:
    BLOCK_ROWS = 128  # that are multiplied at once; a panel of them fills the first-level cache

cdef struct Square:
    Py_ssize_t side, stride
    const double* centre
    const double* units
    const double* sizes  # one over the units
    void* gram  # its upper triangle, and some more
    void* block
    Py_ssize_t n_held  # lines of the block
    void* panel  # PANEL_BYTES of scratch, or NULL to read the block in place

cdef struct GramLoops:
    # Append root (row - centre) units to the block.
    void (*place)(Square* square, Row row, double root) noexcept nogil
    # Add the block's Gram matrix, and empty the block.
    void (*multiply)(Square* square) noexcept nogil
    # Add the upper triangle, in the columns' own units, to a matrix of `side` × `side`.
    void (*add_unscaled)(const Square* square, double* out) noexcept nogil
