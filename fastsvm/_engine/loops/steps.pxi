# Sequential minimal optimisation on a dense block of kernel values.
#
# With g = p - Kβ, a step raises β[i] and lowers β[j] by the same amount. Variable i has the
# largest g of those that may rise. Of those that may fall, j promises the greatest gain,
# (g[i] - g[j])² / (K[i, i] + K[j, j] - 2 K[i, j]): the second-order rule of Fan, Chen and Lin,
# JMLR 6, 2005. Both come from one side; with two equalities the sides take turns.

from libc.math cimport INFINITY

from fastsvm._engine.simd cimport Descent

# Steps overshoot the minimum along their line by this factor. It saves 15% of them on the main
# benchmark suite; beyond 1.5 it costs steps.
cdef double RELAXATION = 1.25
cdef enum:
    TINY_POOL = 32  # up to this size steps are exact, and so are the answers to textbook problems

cdef struct Choice:
    Py_ssize_t index
    real value


cdef inline Py_ssize_t winner(vec scores, vec vector_numbers) noexcept nogil:
    """The variable behind the largest lane of `scores`."""
    cdef vec places = madd(vector_numbers, splat(LANES), lane_numbers())
    places = if_greater(spread_max(scores), scores, splat(0), places)
    return <Py_ssize_t>lane(spread_max(places), 0)


cdef inline Choice move_and_choose_first(
    Descent* state, int side, const vec* raised, const vec* lowered, real amount
) noexcept nogil:
    """Apply the last step to g, and find the largest g that may rise."""
    cdef vec* g = <vec*>state.g
    cdef const vec* rise = <const vec*>state.rise[side]
    cdef vec best = splat(-INFINITY), where = splat(0), number = splat(0), score
    cdef Py_ssize_t k
    for k in range((state.size + LANES - 1) // LANES):
        score = madd(lowered[k] - raised[k], splat(amount), g[k])
        g[k] = score
        score = score + rise[k]
        where = if_greater(score, best, number, where)
        best = vmax(score, best)
        number = number + splat(1)
    return Choice(winner(best, where), lane(spread_max(best), 0))


cdef inline Choice choose_second(Descent* state, int side, Choice first) noexcept nogil:
    """The best partner for `first`, and the gap of this side."""
    cdef const vec* g = <const vec*>state.g
    cdef const vec* fall = <const vec*>state.fall[side]
    cdef const vec* diagonal = <const vec*>state.diagonal
    cdef const vec* row = <const vec*>state.block[first.index]
    cdef vec own = splat((<const real*>state.diagonal)[first.index])
    cdef vec top = splat(first.value), flat = splat(<real>state.flat)
    cdef vec best = splat(0), gap = splat(0), where = splat(0), number = splat(0)
    cdef vec slope, curvature, score
    cdef Py_ssize_t k
    for k in range((state.size + LANES - 1) // LANES):
        slope = vmax(top - (g[k] + fall[k]), splat(0))
        curvature = vmax(madd(row[k], splat(-2), diagonal[k] + own), flat)
        score = slope * rough_inverse_root(curvature)
        where = if_greater(score, best, number, where)
        best = vmax(score, best)
        gap = vmax(slope, gap)
        number = number + splat(1)
    return Choice(winner(best, where), lane(spread_max(gap), 0))


cdef inline vec rough_inverse_root(vec x) noexcept nogil:
    """Proportional to 1 / sqrt(x) within 5%, since a float's bits approximate its logarithm."""
    return from_bits(bits_of(splat(1)) + ((bits_of(splat(1)) - bits_of(x)) >> 1))


cdef inline void mark_bounds(Descent* state, int side, Py_ssize_t k) noexcept nogil:
    (<real*>state.rise[side])[k] = 0 if state.beta[k] < state.high[k] else -INFINITY
    (<real*>state.fall[side])[k] = 0 if state.beta[k] > state.low[k] else INFINITY


cdef inline double step(Descent* state, int side, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    cdef const real* g = <const real*>state.g
    cdef const real* diagonal = <const real*>state.diagonal
    cdef double curvature = <double>diagonal[i] + diagonal[j] - 2.0 * (<real*>state.block[i])[j]
    cdef double headroom = state.high[i] - state.beta[i], legroom = state.beta[j] - state.low[j]
    cdef double amount = (<double>g[i] - g[j]) / max(curvature, state.flat)
    amount = min(amount * RELAXATION if state.size > TINY_POOL else amount, headroom, legroom)
    # Rounding must not leave a variable a hair away from the bound that it was sent to.
    state.beta[i] = state.high[i] if amount >= headroom * (1 - 1e-13) else state.beta[i] + amount
    state.beta[j] = state.low[j] if amount >= legroom * (1 - 1e-13) else state.beta[j] - amount
    mark_bounds(state, side, i)
    mark_bounds(state, side, j)
    return amount


cdef Py_ssize_t descend(Descent* state, Py_ssize_t limit) noexcept nogil:
    cdef Choice first, second
    cdef Py_ssize_t i = 0, j = 0, steps = 0
    cdef int side = 0, settled = 0
    cdef double amount = 0
    while True:
        first = move_and_choose_first(
            state, side, <vec*>state.block[i], <vec*>state.block[j], <real>amount
        )
        if steps == limit:
            break
        amount = 0
        second.value = 0
        if first.value > -INFINITY:
            second = choose_second(state, side, first)
        if second.value > state.target and second.index < state.size:
            i, j = first.index, second.index
            amount = step(state, side, i, j)
            steps += 1
            settled = 0
        else:
            settled += 1
            if settled == state.n_sides:
                break
        side = state.n_sides - 1 - side
    state.converged = settled == state.n_sides
    return steps
