# Passes over the data: scores, gradients, and products with the Hessian.

from fastsvm._engine.linear cimport Sweep
from fastsvm._engine.memory cimport LINE, round_up

cdef enum:
    SWEEP_AHEAD = 1024  # entries; fetching the start of each row early hides memory's latency
    CACHED_ENTRIES = 1 << 21  # so few stay in the processor's caches


cdef inline bint any_of(const double* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        if values[k] != 0:
            return True
    return False


cdef inline double coupled_mean(const double* h, const double* t, Py_ssize_t width) noexcept nogil:
    """The mean of t under the weights h, which a coupled Hessian ignores."""
    cdef vec total = splat(0), weight = splat(0)
    cdef Py_ssize_t v
    for v in range(width // LANES):
        total = madd(load(h + v * LANES), load(t + v * LANES), total)
        weight += load(h + v * LANES)
    return lane(spread_sum(total), 0) / max(lane(spread_sum(weight), 0), 1e-300)


cdef inline void sweep_block(
    const Sweep* job, const Row* rows, const Py_ssize_t* ids, int height, Py_ssize_t width,
    double* t, double* totals,
) noexcept nogil:
    cdef double* line
    cdef double mean
    cdef Py_ssize_t k, first
    cdef int r
    if job.W != NULL:
        multiply_rows(rows, height, job.W, width, width, NULL, t)
    for r in range(height):
        line, first = t + r * line_for(width), ids[r] * width
        for k in range(width):
            if job.W == NULL:
                line[k] = job.T[first + k]
            elif job.T == NULL:
                line[k] += job.intercept[k]
            else:
                job.T[first + k] = line[k] + job.intercept[k]
        if job.h != NULL:
            mean = coupled_mean(job.h + first, line, width) if job.coupled else 0
            for k in range(width):
                line[k] = job.h[first + k] * (line[k] - mean)
    if job.sums != NULL:
        add_rows(rows, height, t, width, job.sums, False)
        for r in range(height):
            for k in range(width):
                totals[k] += t[r * width + k]
    if job.squares != NULL:
        add_rows(rows, height, t, width, job.squares, True)


cdef inline void sweep_rows(
    const Sweep* job, Span span, char* scratch, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t size = round_up((<Rows>job.rows).scratch_size, LINE)
    cdef double* t = <double*>(scratch + HEIGHT * size)
    cdef double* totals = t + HEIGHT * line_for(width)  # apart from the sums, which are vectors
    cdef const double* needed = <const double*>job.T if job.W == NULL else job.h
    cdef Row rows[HEIGHT]
    cdef Py_ssize_t ids[HEIGHT]
    cdef Py_ssize_t row, later, count = 0, stop = span.first + span.size
    cdef Py_ssize_t ahead = HEIGHT + <Py_ssize_t>(SWEEP_AHEAD / ((<Rows>job.rows).mean_size + 1))
    cdef bint distant = (<Rows>job.rows).n_rows * (<Rows>job.rows).mean_size > CACHED_ENTRIES
    memset(totals, 0, width * sizeof(double))
    for row in range(span.first, stop):
        later = min(row + ahead, stop - 1)
        if distant and (needed == NULL or any_of(needed + later * width, width)):
            (<Rows>job.rows).fetch(later, SWEEP_AHEAD)
        if needed != NULL and not any_of(needed + row * width, width):
            continue
        ids[count], rows[count] = row, (<Rows>job.rows).read(row, scratch + count * size)
        if rows[count].columns != NULL:
            sweep_block(job, rows, ids, 1, width, t, totals)
        elif count == HEIGHT - 1:
            sweep_block(job, rows, ids, HEIGHT, width, t, totals)
            count = 0
        else:
            count += 1
    for row in range(count):
        sweep_block(job, rows + row, ids + row, 1, width, t, totals)
    if job.sums != NULL:
        for row in range(width):
            job.sums[(<Rows>job.rows).n_columns * width + row] += totals[row]


cdef void sweep(const Sweep* job, Span span, char* scratch) noexcept nogil:
    if job.width == 1:
        sweep_rows(job, span, scratch, 1)
    elif job.width == GROUP:
        sweep_rows(job, span, scratch, GROUP)
    else:
        sweep_rows(job, span, scratch, job.width)


cdef double distance(
    Row row, const double* centre, const double* scales, double empty
) noexcept nogil:
    cdef vec gap, total = splat(0)
    cdef Py_ssize_t k, at
    if row.columns != NULL:
        for k in range(row.size):
            at = row.columns[k]
            empty += scales[at] * row.values[k] * (row.values[k] - 2 * centre[at])
        return empty
    for k in range((row.size + LANES - 1) // LANES):
        at = k * LANES
        gap = load_part(row.values + at, row.size - at) - load_part(centre + at, row.size - at)
        total = madd(gap * gap, load_part(scales + at, row.size - at), total)
    return lane(spread_sum(total), 0)
