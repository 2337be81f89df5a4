# Losses that couple the scores of one row, whose classes fill `size` vectors.
#
# The row's cost c is positive at its own class and negated at the others; padding has none.
# The slopes are u = c p - c e, for a point p of the simplex and the unit vector e of the class.

from fastsvm._engine.linear cimport SOFTMAX


cdef inline vec own_cost(vec costs) noexcept nogil:
    return vmax(costs, splat(0))


cdef inline vec row_cost(const loose_vec* costs) noexcept nogil:
    return vabs(splat(lane(costs[0], 0)))


cdef inline vec with_margin(vec costs, vec z) noexcept nogil:
    return z + only_if(-costs, splat(1))


cdef inline vec highest(const loose_vec* costs, const loose_vec* z, int size) noexcept nogil:
    cdef vec top = splat(-INFINITY)
    cdef int v
    for v in range(size):
        top = if_greater(vabs(costs[v]), splat(0), vmax(top, z[v]), top)
    return spread_max(top)


cdef inline void softmax_slopes(
    const loose_vec* costs, const loose_vec* z, int size, loose_vec* u, loose_vec* h
) noexcept nogil:
    cdef vec top = highest(costs, z, size), total = splat(0)
    cdef int v
    for v in range(size):
        h[v] = only_if(vabs(costs[v]), decay(top - z[v]))
        total += h[v]
    total = row_cost(costs) / vmax(spread_sum(total), splat(1))
    for v in range(size):
        h[v] *= total
        u[v] = h[v] - own_cost(costs[v])


cdef inline double softmax_step(
    const loose_vec* costs, const loose_vec* z, int size, vec q, const loose_vec* u0,
    loose_vec* u,
) noexcept nogil:
    """As `logistic_step`, with room for 3 rows in `u`. The Jacobian is diagonal but for rank 1."""
    cdef loose_vec* h = u + size
    cdef loose_vec* s = h + size
    cdef vec shift, weight, longest, damping, gap = splat(0)
    cdef int v, _turn
    softmax_slopes(costs, z, size, u, h)
    for v in range(size):
        s[v] = z[v]
        gap += smooth_gap(u[v], u0[v], h[v] + u0[v] + own_cost(costs[v]))
    for _turn in range(MAX_NEWTON_STEPS):
        shift = weight = longest = splat(0)
        for v in range(size):  # `u` holds the steps for a while
            damping = splat(1) / madd(q, h[v], splat(1))
            u[v] = (z[v] - s[v] - q * (u[v] - u0[v])) * damping
            shift, weight = madd(h[v], u[v], shift), madd(h[v], damping, weight)
        shift = spread_sum(shift) / vmax(spread_sum(weight), splat(TINY))
        for v in range(size):
            u[v] = only_if(h[v], u[v] - shift / madd(q, h[v], splat(1)))
            longest = vmax(longest, vabs(u[v]))
        longest = spread_max(longest)
        if not lane(longest, 0) > SHORT_STEP:
            for v in range(size):
                u[v] = madd(h[v], u[v], h[v]) - own_cost(costs[v])
            return lane(spread_sum(gap), 0)
        damping = vmin(splat(LONG_STEP) / longest, splat(1))
        for v in range(size):
            s[v] += damping * (u[v] + shift)
        softmax_slopes(costs, s, size, u, h)
    for v in range(size):
        u[v] = u0[v]
    return lane(spread_sum(gap), 0)


cdef inline void rival_slopes(
    const loose_vec* costs, const loose_vec* z, int size, vec q, const loose_vec* u0,
    loose_vec* u, loose_vec* h,
) noexcept nogil:
    """Project on the simplex: raise a level until what stands above it sums to q c."""
    cdef vec top, total, count, level = splat(-INFINITY)
    cdef int v, _turn
    q = vmax(q, splat(TINY))
    for v in range(size):
        u[v] = madd(q, u0[v] + own_cost(costs[v]), with_margin(costs[v], z[v]))
    top = highest(costs, u, size)
    for _turn in range(size * LANES + 1):
        total = count = splat(0)
        for v in range(size):
            h[v] = only_if(u[v] - top - level, only_if(vabs(costs[v]), splat(1)))
            total, count = total + only_if(h[v], u[v] - top), count + h[v]
        count = spread_sum(count)
        total = (spread_sum(total) - q * row_cost(costs)) / vmax(count, splat(1))
        if not lane(total, 0) > lane(level, 0):
            break
        level = total
    total = splat(0)
    for v in range(size):  # a row with one class above the level is exactly at rest
        u[v] = if_greater(count, splat(1), (u[v] - top - level) / q, row_cost(costs))
        u[v] = only_if(-costs[v], only_if(h[v], u[v]))
        h[v], total = only_if(count - splat(1), h[v] / q), total + u[v]
    total = spread_sum(total)
    for v in range(size):  # the slopes sum to zero, even where they are tiny beside c
        u[v] -= only_if(costs[v], total)


cdef inline void assess_coupled(
    Kind kind, const loose_vec* costs, const loose_vec* z, const loose_vec* u, int size,
    double* value, double* gap,
) noexcept nogil:
    cdef vec c = row_cost(costs), top = splat(-INFINITY), total = splat(0), own = splat(0)
    cdef vec conjugate = splat(0), p
    cdef int v
    if lane(c, 0) == 0:
        return
    for v in range(size):
        p = z[v] if kind == SOFTMAX else with_margin(costs[v], z[v])
        top = if_greater(vabs(costs[v]), splat(0), vmax(top, p), top)
        own += only_if(costs[v], p)
    top, own = spread_max(top), spread_sum(own)
    for v in range(size):
        if kind == SOFTMAX:
            total += only_if(vabs(costs[v]), decay(top - z[v]))
        if u != NULL:
            p = u[v] + own_cost(costs[v])
            p = p * logarithm(p / c) if kind == SOFTMAX else only_if(costs[v], u[v])
            conjugate += p - u[v] * (z[v] - own)
    total = c * (top - own + logarithm(vmax(spread_sum(total), splat(1))))
    value[0] += lane(total, 0)
    gap[0] += lane(total + spread_sum(conjugate), 0)
