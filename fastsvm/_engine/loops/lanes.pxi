# Roots, signs and limits of vectors. Include this after `vector.pxi`.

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
