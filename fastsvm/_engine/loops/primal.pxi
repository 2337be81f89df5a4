# The loss and its derivatives over many rows, for Newton's method and for the duality gap.

from fastsvm._engine.linear cimport LOGISTIC, Point


cdef inline void add_to(double* sums, vec value) noexcept nogil:
    store(sums, load(sums) + value)


cdef inline vec load_or_zero(const double* values, Py_ssize_t at, Py_ssize_t count) noexcept nogil:
    return splat(0) if values == NULL else load_part(values + at, count)


cdef void derive(const Loss* loss, const Point* point, Span span, double* sums) noexcept nogil:
    cdef Py_ssize_t line = max(loss.width, <Py_ssize_t>GROUP), column = 0, at, count
    cdef Py_ssize_t stop = (span.first + span.size) * loss.width
    cdef vec costs, z, dz, q, u, h
    if loss.kind >= SOFTMAX:
        derive_coupled(loss, point, span, sums)
        return
    at = span.first * loss.width
    while at < stop:
        count = stop - at
        costs, dz = load_part(loss.costs + at, count), load_or_zero(point.dz, at, count)
        z = madd(load(point.step + column), dz, load_part(point.z + at, count))
        if loss.kind == LOGISTIC:
            u = logistic_slope(costs, z, &h)
        else:
            q = load(point.smoothing + column) / vmax(vabs(costs), splat(TINY))
            z -= targets_at(loss, costs, at, count)
            u = margin_slope(loss, costs, z, q, load_or_zero(point.anchor, at, count), &h)
        store_part(point.u + at, u, count)
        store_part(point.h + at, h, count)
        add_to(sums + column, u * dz)
        add_to(sums + line + column, h * dz * dz)
        at, column = at + LANES, column + LANES if column + LANES < line else 0


cdef void derive_coupled(
    const Loss* loss, const Point* point, Span span, double* sums
) noexcept nogil:
    cdef Py_ssize_t row, first, width = loss.width
    cdef int v, size = <int>(width // LANES)
    cdef loose_vec* costs
    cdef loose_vec* u
    cdef loose_vec* h
    cdef vec dz, mean, q
    for row in range(span.first, span.first + span.size):
        first = row * width
        costs = vectors(loss.costs + first)
        u, h = vectors(point.u + first), vectors(point.h + first)
        for v in range(size):  # the scores wait in `u`
            dz = load_or_zero(point.dz, first + v * LANES, LANES)
            u[v] = madd(splat(point.step[0]), dz, vectors(point.z + first)[v])
        if loss.kind == SOFTMAX:
            softmax_slopes(costs, u, size, u, h)
        else:
            q = splat(point.smoothing[0]) / vmax(row_cost(costs), splat(TINY))
            rival_slopes(costs, u, size, q, vectors(point.anchor + first), u, h)
        if point.dz != NULL:
            mean = splat(coupled_mean(point.h + first, point.dz + first, width))
            for v in range(size):
                dz = vectors(point.dz + first)[v] - mean
                add_to(sums + v * LANES, u[v] * dz)
                add_to(sums + width + v * LANES, h[v] * dz * dz)


cdef void assess(
    const Loss* loss, const double* z, const double* u, Span span, double* sums
) noexcept nogil:
    cdef Py_ssize_t line = max(loss.width, <Py_ssize_t>GROUP), column = 0, at, count, row
    cdef Py_ssize_t stop = (span.first + span.size) * loss.width
    cdef vec costs, scores, value, conjugate = splat(0)
    if loss.kind >= SOFTMAX:
        for row in range(span.first, span.first + span.size):
            at = row * line
            assess_coupled(
                loss.kind, vectors(loss.costs + at), vectors(z + at),
                vectors(u if u == NULL else u + at), line // LANES, sums, sums + line,
            )
        return
    at = span.first * loss.width
    while at < stop:
        count = stop - at
        costs, scores = load_part(loss.costs + at, count), load_part(z + at, count)
        if loss.kind == LOGISTIC:
            value = logistic_loss(costs, scores)
            if u != NULL:
                conjugate = logistic_conjugate(costs, scores, load_part(u + at, count))
        else:
            scores -= targets_at(loss, costs, at, count)
            value = margin_loss(loss, costs, scores)
            conjugate = margin_conjugate(loss, costs, scores, load_or_zero(u, at, count))
        add_to(sums + column, value)
        add_to(sums + line + column, value + conjugate)
        at, column = at + LANES, column + LANES if column + LANES < line else 0
