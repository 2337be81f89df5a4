# Coordinate steps: ascent on the dual, a row at a time, and descent on a lasso.

from libc.math cimport copysign, fabs

from fastsvm._engine.linear cimport Ascent, Lasso
from fastsvm._engine.rows cimport row_at

cdef enum:
    ENTRIES_AHEAD = 128  # about how far ahead of the work rows are fetched
    MAX_ROWS_AHEAD = 8
    MAX_IDLE = 255


cdef inline double step_row(
    Ascent* state, Py_ssize_t first, vec q, const double* z, double* u
) noexcept nogil:
    """Find new slopes for the row that starts at `first`. Returns what its gaps count for."""
    cdef const Loss* loss = &state.loss
    cdef Py_ssize_t at, count, width = loss.width
    cdef const double* u0 = state.U + first
    cdef loose_vec* row_costs = vectors(loss.costs + first)
    cdef int v, size = <int>((width + LANES - 1) // LANES)
    cdef double unused = 0, whole = 0
    cdef vec costs, old, scores, gap, h, counted = splat(0)
    if loss.kind == SOFTMAX:
        whole = softmax_step(row_costs, vectors(z), size, q, vectors(u0), vectors(u))
    elif loss.kind > SOFTMAX:
        assess_coupled(loss.kind, row_costs, vectors(z), vectors(u0), size, &unused, &whole)
        rival_slopes(row_costs, vectors(z), size, q, vectors(u0), vectors(u), vectors(u) + size)
    else:
        for v in range(size):
            at, count = v * LANES, width - v * LANES
            costs, old = load_part(loss.costs + first + at, count), load_part(u0 + at, count)
            scores = splat(z[0]) if width == 1 else load(z + at)
            if loss.kind == LOGISTIC:
                store(u + at, logistic_step(costs, scores, q, old, &gap))
            else:
                scores -= targets_at(loss, costs, first + at, count)
                gap = margin_loss(loss, costs, scores) + margin_conjugate(loss, costs, scores, old)
                store(u + at, margin_slope(loss, costs, scores, q, old, &h))
            add_to(state.gaps + at, gap)
            counted = madd(gap, load(state.scales + at), counted)
        return lane(counted if width == 1 else spread_sum(counted), 0)
    state.gaps[0] += whole
    return whole * state.scales[0]


cdef inline void ascend_rows(
    Ascent* state, Span span, char* scratch, Py_ssize_t width
) noexcept nogil:
    cdef double* z = state.scratch
    cdef double* u = z + max(width, <Py_ssize_t>GROUP)
    cdef double* intercept = state.W + (<Rows>state.rows).n_columns * width
    cdef Py_ssize_t position, k, i, later
    cdef Py_ssize_t ahead = 2 + min(
        <Py_ssize_t>(ENTRIES_AHEAD / ((<Rows>state.rows).mean_size + 1)), MAX_ROWS_AHEAD
    )
    cdef double gap
    cdef Row row
    cdef Outlook outlook = outlook_for(<Rows>state.rows)
    for position in range(span.size):
        i, later = span.ids[position], span.ids[min(position + ahead, span.size - 1)]
        look_ahead(&outlook, <Rows>state.rows, span, position, ahead)
        prefetch(state.U + later * width)
        prefetch(state.loss.costs + later * width)
        prefetch(state.norms + later)
        row = (<Rows>state.rows).read(i, scratch)
        multiply_rows(&row, 1, state.W, width, width, &outlook, z)
        if state.norms[i] < 0:
            state.norms[i] = square_of(row)
        for k in range(width):
            z[k] += intercept[k]
        gap = step_row(state, i * width, splat(state.norms[i] + state.stiffness), z, u)
        state.idle[i] = 0 if gap > state.trifle else min(state.idle[i] + 1, MAX_IDLE)
        for k in range(width):  # `z` becomes the factor of the row
            z[k], state.U[i * width + k] = state.U[i * width + k] - u[k], u[k]
            intercept[k] += state.stiffness * z[k]
        if any_of(z, width):
            add_rows(&row, 1, z, width, state.W, False)


cdef void ascend(Ascent* state, Span span, char* scratch) noexcept nogil:
    if state.loss.width == 1:
        ascend_rows(state, span, scratch, 1)
    elif state.loss.width == GROUP:
        ascend_rows(state, span, scratch, GROUP)
    else:
        ascend_rows(state, span, scratch, state.loss.width)


cdef double shrink(const Lasso* job, Span span) noexcept nogil:
    cdef double slope, curvature, free, change, progress = 0
    cdef Py_ssize_t position, j
    cdef Row row
    for position in range(span.size):
        j = row_at(span, position)
        row, curvature = job.A[j], job.norms[j] + job.l2[j]
        multiply_rows(&row, 1, job.residual, 1, 1, NULL, &slope)
        slope += job.g[j] + job.l2[j] * (job.w[j] - job.start[j])
        free = job.w[j] - slope / curvature
        free = copysign(max(fabs(free) - job.l1[j] / curvature, 0.0), free)
        change = free - job.w[j]
        if change != 0:
            add_rows(&row, 1, &change, 1, job.residual, False)
            job.w[j] = free
            progress += 0.5 * curvature * change * change
    return progress
