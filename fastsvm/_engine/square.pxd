# Symmetric matrices, and their loops from `loops/squares.pyx`.
#
# `void*` points at numbers of the loops' precision, in rows that fill whole cache lines.

from fastsvm._engine.memory cimport LINE, round_up
from fastsvm._engine.rows cimport Row

cdef enum:
    BLOCK_ROWS = 128  # that are multiplied at once; a panel of them fills the first-level cache
    BAND = 24  # rows of a Cholesky factor that are found at once: whole tiles and whole vectors

cdef struct Triangle:  # on and above the diagonal; what lies below or beyond it may be overwritten
    void* values
    Py_ssize_t side, stride

cdef struct Square:  # a Gram matrix in the making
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
    # Add the Gram matrix, in the columns' own units, to a triangle of doubles.
    void (*add_unscaled)(const Square* square, Triangle out) noexcept nogil
    # These are the steps of `cholesky.pxd`.
    bint (*factorise_band)(Triangle matrix, Py_ssize_t first, double floor) noexcept nogil
    void (*solve_forwards)(Triangle R, void* x) noexcept nogil
    void (*solve_backwards)(Triangle R, void* x) noexcept nogil


cdef inline Py_ssize_t stride_for(Py_ssize_t side, Py_ssize_t number_size) noexcept nogil:
    """Not a multiple of eight cache lines, where the rows of a panel would evict each other."""
    cdef Py_ssize_t line = round_up(side * number_size, LINE)
    return (line + LINE * (line % (8 * LINE) == 0)) // number_size


cdef inline double* row_of(Triangle matrix, Py_ssize_t row) noexcept nogil:
    """In a triangle of doubles."""
    return <double*>matrix.values + row * matrix.stride
