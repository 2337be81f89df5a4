# Roots, signs and limits of vectors. Include this after `vector.pxi`.

from libc.math cimport M_LOG2E

cdef extern from "loops/lanes.h" nogil:
    vec vsqrt(vec value)
    vec vabs(vec value)
    bint any_positive(vec value)
    unsigned flush_subnormals()
    void restore_subnormals(unsigned mode)


cdef inline vec clip(vec value, double low, double high) noexcept nogil:
    """NaN stays NaN."""
    return vmin(splat(<real>high), vmax(splat(<real>low), value))


cdef inline vec if_positive(vec test, vec yes, vec no) noexcept nogil:
    return if_greater(test, splat(0), yes, no)


cdef inline vec only_if(vec test, vec value) noexcept nogil:
    """`value` where `test` is positive, else zero."""
    return if_positive(test, value, splat(0))


cdef inline vec sign_of(vec x) noexcept nogil:
    return if_positive(x, splat(1), splat(-1))


cdef inline vec decay(vec x) noexcept nogil:
    """exp(-x) for x >= 0."""
    return power_of_two(vmax(x * splat(-M_LOG2E), splat(-400)))
