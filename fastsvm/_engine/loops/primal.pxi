# Passes over arrays by row, for Newton's method and for the duality gap.

from fastsvm._engine.linear cimport LOGISTIC, Point

cdef struct Walk:  # through the numbers of some rows, a vector at a time
    Py_ssize_t at
    Py_ssize_t left  # from `at` on
    Py_ssize_t column  # of `at`, in a line of sums
    Py_ssize_t line


cdef inline Walk walk_through(const Loss* loss, Span span) noexcept nogil:
    return Walk(
        span.first * loss.width, span.size * loss.width, 0, max(loss.width, <Py_ssize_t>GROUP)
    )


cdef inline void walk_on(Walk* walk) noexcept nogil:
    walk.at, walk.left = walk.at + LANES, walk.left - LANES
    walk.column = walk.column + LANES if walk.column + LANES < walk.line else 0


cdef inline vec values_at(const double* values, Walk walk) noexcept nogil:
    """Zeros for NULL."""
    return splat(0) if values == NULL else load_part(values + walk.at, walk.left)


cdef inline void add_to(double* sums, vec value) noexcept nogil:
    store(sums, load(sums) + value)


cdef inline void add_both(double* sums, Walk walk, vec first, vec second) noexcept nogil:
    add_to(sums + walk.column, first)
    add_to(sums + walk.line + walk.column, second)


cdef inline vec scores_at(const Point* point, Walk walk) noexcept nogil:
    cdef vec steps = load(point.step + walk.column % GROUP)
    return madd(steps, values_at(point.dz, walk), values_at(point.z, walk))


cdef void move(const Loss* loss, const Point* point, Span span, double* sums) noexcept nogil:
    cdef Walk walk = walk_through(loss, span)
    while walk.left > 0:
        store_part(point.u + walk.at, scores_at(point, walk), walk.left)
        walk_on(&walk)


cdef void add_sizes(const Loss* loss, const Point* point, Span span, double* sums) noexcept nogil:
    cdef Walk walk = walk_through(loss, span)
    while walk.left > 0:
        add_both(sums, walk, vabs(values_at(point.z, walk)), values_at(point.z, walk))
        walk_on(&walk)


cdef void count_positive(
    const Loss* loss, const Point* point, Span span, double* sums
) noexcept nogil:
    cdef Walk walk = walk_through(loss, span)
    while walk.left > 0:
        add_to(sums + walk.column, only_if(values_at(point.z, walk), splat(1)))
        walk_on(&walk)


cdef void diagonals(const Loss* loss, const Point* point, Span span, double* sums) noexcept nogil:
    cdef Py_ssize_t row, v, size = loss.width // LANES
    cdef const loose_vec* h
    cdef vec total
    for row in range(span.first, span.first + span.size):
        h, total = vectors(point.z + row * loss.width), splat(0)
        for v in range(size):
            total += h[v]
        total = vmax(spread_sum(total), splat(1e-300))
        for v in range(size):
            vectors(point.u + row * loss.width)[v] = h[v] * (splat(1) - h[v] / total)


cdef void derive(const Loss* loss, const Point* point, Span span, double* sums) noexcept nogil:
    cdef Walk walk = walk_through(loss, span)
    cdef vec costs, z, dz, q, u, h
    if loss.kind >= SOFTMAX:
        derive_coupled(loss, point, span, sums)
        return
    while walk.left > 0:
        costs, z = values_at(loss.costs, walk), scores_at(point, walk)
        dz = values_at(point.dz, walk)
        if loss.kind == LOGISTIC:
            u = logistic_slope(costs, z, &h)
        else:
            q = load(point.smoothing + walk.column) / vmax(vabs(costs), splat(TINY))
            z -= targets_at(loss, costs, walk.at, walk.left)
            u = margin_slope(loss, costs, z, q, values_at(point.anchor, walk), &h)
        store_part(point.u + walk.at, u, walk.left)
        store_part(point.h + walk.at, h, walk.left)
        add_both(sums, walk, u * dz, h * dz * dz)
        walk_on(&walk)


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
            u[v] = scores_at(point, Walk(first + v * LANES, LANES, 0, width))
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


cdef void assess(const Loss* loss, const Point* point, Span span, double* sums) noexcept nogil:
    cdef Walk walk = walk_through(loss, span)
    cdef Py_ssize_t row, first
    cdef vec costs, z, value, conjugate = splat(0)
    if loss.kind >= SOFTMAX:
        for row in range(span.first, span.first + span.size):
            first = row * loss.width
            assess_coupled(
                loss.kind, vectors(loss.costs + first), vectors(point.z + first),
                vectors(point.u if point.u == NULL else point.u + first), loss.width // LANES,
                sums, sums + loss.width,
            )
        return
    while walk.left > 0:
        costs, z = values_at(loss.costs, walk), values_at(point.z, walk)
        if loss.kind == LOGISTIC:
            value = logistic_loss(costs, z)
            if point.u != NULL:
                conjugate = logistic_conjugate(costs, z, values_at(point.u, walk))
        else:
            z -= targets_at(loss, costs, walk.at, walk.left)
            value = margin_loss(loss, costs, z)
            conjugate = margin_conjugate(loss, costs, z, values_at(point.u, walk))
        add_both(sums, walk, value, value + conjugate)
        walk_on(&walk)
