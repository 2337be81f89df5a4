# Losses in which each score stands alone, a vector of scores at a time.
#
# Both solvers rest on one operation: the slope u that solves u = loss'(z - q (u - u₀)). With
# q = 0 it is the plain slope; with q = |x|² it is a step of dual coordinate ascent from u₀; and
# with any other q it is the slope of an augmented Lagrangian.

from libc.math cimport INFINITY, M_LN2

from fastsvm._engine.linear cimport Kind, Loss

cdef enum:
    MAX_NEWTON_STEPS = 100
    LOG_TERMS = 17

cdef double TINY = 1e-150  # its square and its inverse are normal numbers
cdef double LONG_STEP = 1.5  # of a logit: Newton's method cannot cycle in steps this short
cdef double SHORT_STEP = 0.25  # the tangent serves over this distance


cdef inline vec log_one_plus(vec x) noexcept nogil:
    """For x in [0, 1], by the series of 2 artanh(x / (2 + x))."""
    cdef vec s = x / (splat(2) + x), total = splat(0)
    cdef int k
    for k in range(LOG_TERMS):
        total = madd(total, s * s, splat(2.0 / (2 * (LOG_TERMS - k) - 1)))
    return total * s


cdef inline vec logarithm(vec x) noexcept nogil:
    cdef vec magic = splat(<long long>1 << MANTISSA_BITS)
    cdef ivec biased = bits_of(vmax(x, splat(TINY))) >> MANTISSA_BITS
    cdef vec mantissa = from_bits(
        bits_of(vmax(x, splat(TINY))) - (biased << MANTISSA_BITS) + bits_of(splat(1))
    )
    cdef vec exponent = from_bits(biased + bits_of(magic)) - (magic + splat(1023))
    return madd(exponent, splat(M_LN2), log_one_plus(mantissa - splat(1)))


cdef inline vec targets_at(
    const Loss* loss, vec costs, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    return sign_of(costs) if loss.targets == NULL else load_part(loss.targets + at, count)


cdef inline vec margin_slope(
    const Loss* loss, vec costs, vec residual, vec q, vec u0, vec* h
) noexcept nogil:
    cdef vec c = vabs(costs), free = madd(q, u0, residual)
    cdef vec high = only_if(c, splat(INFINITY)) if loss.squared else c
    cdef vec low = -high
    cdef vec give = q + splat(0.5) / vmax(c, splat(TINY)) if loss.squared else q
    cdef vec rate = splat(1) / vmax(give, splat(TINY))
    cdef vec u = sign_of(free) * vmax(vabs(free) - splat(loss.epsilon), splat(0)) * rate
    if loss.targets == NULL:
        low, high = only_if(costs, low), only_if(-costs, high)
    h[0] = only_if(vmin(u - low, high - u), rate)
    if loss.epsilon > 0:
        h[0] = only_if(vabs(u), h[0])
    return vmin(vmax(u, low), high)


cdef inline vec margin_loss(const Loss* loss, vec costs, vec residual) noexcept nogil:
    cdef vec excess = vabs(residual) - splat(loss.epsilon)
    if loss.targets == NULL:
        excess = -sign_of(costs) * residual
    excess = vmax(excess, splat(0))
    return vabs(costs) * (excess * excess if loss.squared else excess)


cdef inline vec margin_conjugate(const Loss* loss, vec costs, vec residual, vec u) noexcept nogil:
    """loss*(u) - u z"""
    cdef vec value = splat(loss.epsilon) * vabs(u) - u * residual
    if loss.squared:
        value += splat(0.25) * u * (u / vmax(vabs(costs), splat(TINY)))
    return value


cdef inline vec logistic_slope(vec costs, vec z, vec* h) noexcept nogil:
    cdef vec small = decay(vabs(z))
    cdef vec large = splat(1) / (splat(1) + small)
    small = small * large
    h[0] = vabs(costs) * small * large
    return -costs * if_greater(sign_of(costs) * z, splat(0), small, large)


cdef inline vec logistic_step(vec costs, vec z, vec q, vec u0, vec* gap) noexcept nogil:
    """Solve for the new score by Newton's method, starting from the old one."""
    cdef vec h, step, s = z
    cdef vec u = logistic_slope(costs, s, &h)
    cdef int _turn
    gap[0] = smooth_gap(u, u0, h + vabs(u0) - u0 * (u0 / vmax(vabs(costs), splat(TINY))))
    for _turn in range(MAX_NEWTON_STEPS):
        step = (z - s - q * (u - u0)) / madd(q, h, splat(1))
        if not lane(spread_max(vabs(step)), 0) > SHORT_STEP:
            return madd(h, step, u)
        s += vmin(vmax(step, splat(-LONG_STEP)), splat(LONG_STEP))
        u = logistic_slope(costs, s, &h)
    return u0


cdef inline vec smooth_gap(vec u, vec u0, vec curvatures) noexcept nogil:
    """Fenchel's gap for the slope u₀ where u is right, from the summed curvatures at both."""
    return (u - u0) * ((u - u0) / vmax(curvatures, vmax(vabs(u - u0), splat(TINY))))


cdef inline vec logistic_loss(vec costs, vec z) noexcept nogil:
    cdef vec shortfall = vmax(-sign_of(costs) * z, splat(0))
    return vabs(costs) * (shortfall + log_one_plus(decay(vabs(z))))


cdef inline vec logistic_conjugate(vec costs, vec z, vec u) noexcept nogil:
    cdef vec p = vabs(u) / vmax(vabs(costs), splat(TINY))
    cdef vec rest = splat(1) - p
    return vabs(costs) * (p * logarithm(p) + rest * logarithm(rest)) - u * z
