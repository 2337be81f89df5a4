# Coordinate steps: ascent on the dual, a row at a time, and descent on a lasso.

from libc.math cimport copysign, fabs

from fastsvm._engine.linear cimport Ascent, Lasso
from fastsvm._engine.rows cimport row_at

cdef enum:
    ENTRIES_AHEAD = 128  # about how far ahead of the work rows are fetched
    MAX_ROWS_AHEAD = 8
    MAX_IDLE = 255
    SHORT_ROW = 40  # entries: for fewer, loops of hints cost more in wrong branches than they save


cdef inline vec lanes_at(const double* values, Py_ssize_t width) noexcept nogil:
    """A lone problem fills every lane, which spares a masked load."""
    return splat(values[0]) if width == 1 else load(values)


cdef inline double step_row(
    Ascent* state, Py_ssize_t first, Py_ssize_t width, vec q, const double* z, double* u
) noexcept nogil:
    """Find new slopes for the row that starts at `first`. Returns what its gaps count for."""
    cdef const Loss* loss = &state.loss
    cdef Py_ssize_t at
    cdef const double* u0 = state.U + first
    cdef loose_vec* row_costs = vectors(loss.costs + first)
    cdef int v, size = <int>((width + LANES - 1) // LANES)
    cdef double unused = 0, whole = 0
    cdef vec costs, old, scores, gap, h, counted = splat(0)
    if width > 1 and loss.kind == SOFTMAX:
        whole = softmax_step(row_costs, vectors(z), size, q, vectors(u0), vectors(u))
    elif width > 1 and loss.kind > SOFTMAX:
        assess_coupled(loss.kind, row_costs, vectors(z), vectors(u0), size, &unused, &whole)
        rival_slopes(row_costs, vectors(z), size, q, vectors(u0), vectors(u), vectors(u) + size)
    else:
        for v in range(size):
            at = v * LANES
            costs, old = lanes_at(loss.costs + first + at, width), lanes_at(u0 + at, width)
            scores = lanes_at(z + at, width)
            if loss.kind == LOGISTIC:
                store(u + at, logistic_step(costs, scores, q, old, &gap))
            else:
                scores -= sign_of(costs) if loss.targets == NULL else splat(loss.targets[first])
                gap = margin_loss(loss, costs, scores) + margin_conjugate(loss, costs, scores, old)
                store(u + at, margin_slope(loss, costs, scores, q, old, &h))
            add_to(state.gaps + at, gap)
            counted = madd(gap, load(state.scales + at), counted)
        return lane(counted if width == 1 else spread_sum(counted), 0)
    state.gaps[0] += whole
    return whole * state.scales[0]


cdef inline void ascend_rows(
    Ascent* state, Span span, char* scratch, Py_ssize_t width, bint brief
) noexcept nogil:
    cdef double near[2 * GROUP]  # which can stay in registers
    cdef double* z = &near[0] if width == 1 else state.scratch
    cdef double* u = z + max(width, <Py_ssize_t>GROUP)
    cdef double* intercept = state.W + (<Rows>state.rows).n_columns * width
    cdef Py_ssize_t position, k, i, later, last = span.size - 1
    cdef Py_ssize_t room = round_up((<Rows>state.rows).scratch_size, LINE)
    cdef Py_ssize_t ahead = 2 + min(
        <Py_ssize_t>(ENTRIES_AHEAD / ((<Rows>state.rows).mean_size + 1)), MAX_ROWS_AHEAD
    )
    cdef double gap
    cdef Row row, following = (<Rows>state.rows).read(span.ids[0], scratch)
    cdef Outlook outlook = outlook_for(<Rows>state.rows)
    for position in range(span.size):
        i, later, row = span.ids[position], span.ids[min(position + ahead, last)], following
        look_ahead(&outlook, <Rows>state.rows, span, position, ahead)
        prefetch(state.U + later * width)
        prefetch(state.loss.costs + later * width)
        prefetch(state.norms + later)
        following = (<Rows>state.rows).read(
            span.ids[min(position + 1, last)], scratch + (position + 1) % 2 * room
        )
        if brief:
            fetch_short(&outlook)
        multiply_rows(&row, 1, state.W, width, width, NULL if brief else &outlook, z)
        if state.norms[i] < 0:
            state.norms[i] = square_of(row)
        for k in range(width):
            z[k] += intercept[k]
        gap = step_row(state, i * width, width, splat(state.norms[i] + state.stiffness), z, u)
        state.idle[i] = min(state.idle[i] + 1, MAX_IDLE) * (gap <= state.trifle)
        for k in range(width):  # `z` becomes the factor of the row
            z[k], state.U[i * width + k] = state.U[i * width + k] - u[k], u[k]
            intercept[k] += state.stiffness * z[k]
        if any_of(z, width):
            add_rows(&row, 1, z, width, state.W, False)


cdef void ascend(Ascent* state, Span span, char* scratch) noexcept nogil:
    cdef bint brief = (<Rows>state.rows).mean_size < SHORT_ROW
    if state.loss.width == 1 and brief:
        ascend_rows(state, span, scratch, 1, True)
    elif state.loss.width == 1:
        ascend_rows(state, span, scratch, 1, False)
    elif state.loss.width == GROUP:
        ascend_rows(state, span, scratch, GROUP, brief)
    else:
        ascend_rows(state, span, scratch, state.loss.width, False)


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
