# Dense parts whose values lie on a grid, held as a byte for each: its level. Their products are
# exact, and take a quarter of the instructions that single precision does.
#
# The processor multiplies unsigned bytes by signed ones, so a panel holds its levels less 128.
# For a source a and a target b, that gives S = a . (b - 128), and in squared steps
#
#     2 P = 2 S + (256 Σa - own(a)) - own(b),   where own(a) is a . a under GAUSSIAN, or else 0.
#
# A packed row holds its term as a source, its term as a target, and then its levels.

from libc.math cimport INFINITY, fabs

from fastsvm._engine.simd cimport GRID_TERMS

cdef extern from "loops/bytes.h" nogil:
    ctypedef long word  # an integer as wide as `real`
    const bint BYTES_BUILT
    const ivec TOP_BITS
    ivec splat_word(word value)
    vec add_byte_products(vec sums, ivec plain, vec with_sign)
    ivec lane_totals(ivec sums)
    vec to_reals(ivec value)

cdef enum:
    AS_SOURCE
    AS_TARGET

cdef union Number:
    double value
    long long bits


cdef inline int put_level(Grid grid, double value, unsigned char* out) noexcept nogil:
    """Write the level nearest to `value`, and say whether it is too far away."""
    cdef double steps = (value - grid.origin) * grid.inverse_step
    cdef Number shifted = Number(value=steps + 1.5 * (1LL << 52))  # rounded, in the low bits
    cdef int level = shifted.bits & 255  # which is far from `steps` if that is out of range
    out[0] = <unsigned char>level
    return fabs(steps - level) > grid.slack * (level + grid.base)


cdef inline bint put_levels(const Formula* formula, Row row, unsigned char* levels) noexcept nogil:
    """Write the levels of the dense part, and say whether any value is off the grid."""
    cdef Grid grid = formula.grid
    cdef Py_ssize_t k, place, missing = formula.n_dense
    cdef unsigned char zero
    cdef int astray = 0, zero_astray = put_level(grid, 0, &zero)
    if row.columns == NULL and formula.position == NULL:
        for k in range(row.size):
            astray |= put_level(grid, row.values[k], levels + k)
        return astray
    if row.columns == NULL:
        for k in range(formula.n_dense):
            astray |= put_level(grid, row.values[formula.dense_columns[k]], levels + k)
        return astray
    memset(levels, zero, formula.n_dense)
    for k in range(row.size):
        place = place_of(formula, row.columns[k])
        if place >= 0:
            astray |= put_level(grid, row.values[k], levels + place)
            missing -= 1
    return astray or (missing and zero_astray)


cdef double pack_levels(const Formula* formula, Row row, word* words) noexcept nogil:
    """Returns the squared length that rounding is relative to, or infinity if off the grid."""
    cdef unsigned char* levels = <unsigned char*>(words + GRID_TERMS)
    cdef Py_ssize_t k, size = formula.n_dense
    cdef double base = formula.grid.base
    cdef int own, total = 0, squares = 0
    words[formula.width - 1] = 0  # the padding
    cdef bint astray = put_levels(formula, row, levels)
    for k in range(size):
        total += levels[k]
        squares += levels[k] * levels[k]
    own = squares if formula.shape == GAUSSIAN else 0
    words[<int>AS_SOURCE], words[<int>AS_TARGET] = 256 * total - own, -own
    if astray:
        return INFINITY
    return (squares + base * (2 * total + base * size)) * formula.grid.squared_step


cdef inline vec add_levels(vec sums, vec line, const real* source) noexcept nogil:
    """Add to S the products of one word of a source with a line. All three hold integers."""
    return add_byte_products(sums, splat_word((<const word*>source)[0]), line)


cdef inline vec twice_p(vec sums, const real* source, const vec* lines) noexcept nogil:
    """2 P in squared steps, from S and the terms at the start of a source and of a panel."""
    cdef ivec total = lane_totals(bits_of(sums))
    cdef ivec as_source = splat_word((<const word*>source)[<int>AS_SOURCE])
    cdef ivec as_target = bits_of(lines[AS_TARGET * LINE_VECTORS]) ^ TOP_BITS
    return to_reals((total + as_source) + (total + as_target))
