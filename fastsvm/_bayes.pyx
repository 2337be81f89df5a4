"""The loops of Naive Bayes: statistics by class, distances from their means, and one-hot rows."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.rows cimport Row, Rows, address
from fastsvm._engine.team cimport ROW_SCRATCH, TARGET_VALUES, Worker

import numpy as np

cdef enum:
    PART_ENTRIES = 1 << 17  # the least that is worth a table of its own
    ENTRIES_PER_CELL = 32  # of a part's table, so that merging the tables is little of the work
    MAX_PARTS = 16
    MAX_GROUPS = 64  # each reads all of its part's labels
    GROUP_CELLS = 1 << 15  # a task's share of a table should stay in the second-level cache
    PADDING = 16  # keeps the parts' tables off each other's cache lines
    TASK_CYCLES = 1 << 18  # a tenth of a millisecond
    ROWS_PER_SIGNAL = 1024
    SPARSITY = 8  # with more columns than this for each entry, zeros are not visited
    STRANDS = 8  # partial sums, so that a sum vectorises without being reordered

# A distance that is found by taking terms from the origin's must keep this share of it.
cdef double LEAST_SHARE = 1e-3
cdef double LEAST_LOG = -1e300  # for a prior of zero, when no other class is left

# A task takes one part of the rows, and in it the classes of one group.
cdef struct Tally:
    void* rows
    const Py_ssize_t* labels
    const double* weights
    Py_ssize_t n_classes, n_parts, n_groups
    Py_ssize_t table_size  # of one part: each class's weight, then its sums or means, and scatter
    double* tables
    bint moments, skips_zeros, negative

cdef struct Distances:
    void* rows
    const double* means
    const double* scales
    const double* origins  # by class: the distance of a row of zeros, if rows are sparse
    double* out
    Py_ssize_t n_classes, task_rows


cdef inline const double* spread_out(Row row, Py_ssize_t n_columns, double* out) noexcept nogil:
    """The row with its zeros filled in."""
    cdef Py_ssize_t k
    if row.columns == NULL:
        return row.values
    memset(out, 0, n_columns * sizeof(double))
    for k in range(row.size):
        out[row.columns[k]] = row.values[k]
    return out


cdef inline bint add_row(Row row, double weight, double* sums) noexcept nogil:
    """Also tells whether the row has a negative entry."""
    cdef Py_ssize_t k
    cdef long long bits, signs = 0
    cdef double value
    if row.columns == NULL:
        for k in range(row.size):
            value = row.values[k] + 0.0  # the sum has no sign if the entry is -0.0
            sums[k] += weight * value
            memcpy(&bits, &value, sizeof(double))
            signs |= bits
    else:
        for k in range(row.size):
            sums[row.columns[k]] += weight * row.values[k]
            signs |= -<long long>(row.values[k] < 0)
    return signs < 0


cdef inline void add_value(
    double x, double weight, double share, double* mean, double* scatter
) noexcept nogil:
    """Welford's update, which an offset does not harm; `share` is the value's in the new total."""
    cdef double step = x - mean[0]
    mean[0] += share * step
    scatter[0] += weight * (1 - share) * step * step


cdef inline void add_moments(
    const double* x, Py_ssize_t size, double weight, double total, double* means, double* scatter
) noexcept nogil:
    cdef double share = weight / total if weight else 0
    cdef Py_ssize_t k
    for k in range(size):
        add_value(x[k], weight, share, means + k, scatter + k)


cdef inline void add_entries(
    Row row, double weight, double* totals, double* means, double* scatter
) noexcept nogil:
    """As `add_moments`, without the zeros; so each column has a total of its own."""
    cdef Py_ssize_t k, j
    for k in range(row.size):
        j = row.columns[k]
        totals[j] += weight
        add_moments(row.values + k, 1, weight, totals[j], means + j, scatter + j)


cdef inline void add_zeros(
    double total, const double* totals, Py_ssize_t size, double* means, double* scatter
) noexcept nogil:
    """Add what `add_entries` left out, as one value in each column."""
    cdef double zero = 0
    cdef Py_ssize_t j
    for j in range(size):
        add_moments(&zero, 1, total - totals[j], total, means + j, scatter + j)


cdef int tally_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Tally* job = <Tally*>context
    cdef Py_ssize_t part = index // job.n_groups, group = index % job.n_groups, i, label, at
    cdef Py_ssize_t n = (<Rows>job.rows).n_rows, d = (<Rows>job.rows).n_columns, work = 0
    cdef Py_ssize_t low = job.n_classes * group // job.n_groups
    cdef Py_ssize_t high = job.n_classes * (group + 1) // job.n_groups
    cdef size_t size = (high - low) * d * sizeof(double)
    cdef double* totals = job.tables + part * job.table_size
    cdef double* sums = totals + job.n_classes + low * d  # these start at the group's first class
    cdef double* scatter = sums + job.n_classes * d
    cdef double* spare = NULL  # a row with its zeros, or else the totals of each class's columns
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef double weight
    cdef Row row
    memset(totals + low, 0, (high - low) * sizeof(double))
    memset(sums, 0, size)
    if job.moments:
        memset(scatter, 0, size)
        size = size if job.skips_zeros else d * sizeof(double)
        spare = <double*>memset(reserve(&worker.scratch[<int>TARGET_VALUES], size), 0, size)
    for i in range(n * part // job.n_parts, n * (part + 1) // job.n_parts):
        label, weight = job.labels[i], job.weights[i]
        if not low <= label < high:
            continue
        row, at = (<Rows>job.rows).read(i, scratch), (label - low) * d
        totals[label] += weight
        if job.skips_zeros:
            add_entries(row, weight, spare + at, sums + at, scatter + at)
        elif job.moments:
            row = Row(spread_out(row, d, spare), NULL, d)
            add_moments(row.values, d, weight, totals[label], sums + at, scatter + at)
        elif add_row(row, weight, sums + at):
            job.negative = True
        work += row.size + 1
        if work > TASK_CYCLES:
            work = worker.poll()
    for label in range(low, high if job.skips_zeros else low):
        at = (label - low) * d
        add_zeros(totals[label], spare + at, d, sums + at, scatter + at)
    return 0


def tally(
    Rows rows not None, const Py_ssize_t[::1] labels, const double[::1] weights,
    Py_ssize_t n_classes, Worker worker not None, *, bint moments,
):
    """Statistics by class for each of some parts of the rows, and whether a term was negative.

    A part has its weights and its sums; with `moments`, its weights, means and sums of squares
    about them. NaN or infinity in a row shows in these, whatever its weight. The parts do not
    depend on the number of threads.
    """
    require(labels.shape[0] == weights.shape[0] == rows.n_rows > 0, "One label for each row.")
    cdef Py_ssize_t d = rows.n_columns, cells = n_classes * d
    cdef Py_ssize_t size = n_classes + cells * (1 + moments)
    cdef bint skips_zeros = moments and SPARSITY * rows.mean_size < d
    cdef double entries = rows.n_rows * (d if moments and not skips_zeros else rows.mean_size)
    cdef Py_ssize_t part_entries = max(<Py_ssize_t>PART_ENTRIES, ENTRIES_PER_CELL * cells)
    cdef Py_ssize_t n_parts = max(1, <Py_ssize_t>min(entries / part_entries, <double>MAX_PARTS))
    cdef Py_ssize_t n_groups = cells // GROUP_CELLS
    if d >= 8 * PADDING:  # else groups would share too many cache lines
        n_groups = max(n_groups, worker.team.size // n_parts)
    tables = np.empty((n_parts, size + PADDING))
    cdef double[:, ::1] out = tables
    cdef Tally job = Tally(
        rows=<void*>rows, labels=&labels[0], weights=&weights[0], n_classes=n_classes,
        n_parts=n_parts, n_groups=max(1, min(n_groups, n_classes, <Py_ssize_t>MAX_GROUPS)),
        table_size=size + PADDING, tables=&out[0, 0], moments=moments, skips_zeros=skips_zeros,
        negative=False,
    )
    with nogil:
        worker.split(tally_task, &job, n_parts * job.n_groups, entries + cells)
    parts = [
        (table[:n_classes].copy(), *table[n_classes:size].reshape(-1, n_classes, d))
        for table in tables
    ]
    return parts, job.negative


cdef inline double scaled_distance(
    const double* x, const double* mean, const double* scale, Py_ssize_t size
) noexcept nogil:
    cdef double strands[STRANDS]
    cdef double step, total = 0
    cdef Py_ssize_t k, _chunk
    for k in range(STRANDS):
        strands[k] = 0
    for _chunk in range(size // STRANDS):
        for k in range(STRANDS):
            step = (x[k] - mean[k]) * scale[k]
            strands[k] += step * step
        x, mean, scale = x + STRANDS, mean + STRANDS, scale + STRANDS
    for k in range(size % STRANDS):
        step = (x[k] - mean[k]) * scale[k]
        total += step * step
    for k in range(STRANDS // 2):
        total += strands[k] + strands[k + STRANDS // 2]
    return total


cdef inline double sparse_distance(
    Row row, const double* mean, const double* scale, double origin
) noexcept nogil:
    """The origin's distance, with the terms of the row's entries in place of their zeros'."""
    cdef double step, zero_step, added = 0, taken = 0
    cdef Py_ssize_t k, j
    for k in range(row.size):
        j = row.columns[k]
        step, zero_step = (row.values[k] - mean[j]) * scale[j], mean[j] * scale[j]
        added += step * step
        taken += zero_step * zero_step
    return added + (origin - taken)


cdef void measure_row(const Distances* job, Row row, double* spare, double* out) noexcept nogil:
    cdef Py_ssize_t label, at, d = (<Rows>job.rows).n_columns
    cdef bint sparse = SPARSITY * row.size < d
    cdef const double* x = NULL
    for label in range(job.n_classes):
        at = label * d
        if sparse:
            out[label] = sparse_distance(row, job.means + at, job.scales + at, job.origins[label])
            if out[label] >= LEAST_SHARE * job.origins[label]:
                continue
        if x == NULL:
            x = spread_out(row, d, spare)
        out[label] = scaled_distance(x, job.means + at, job.scales + at, d)


cdef int distance_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Distances* job = <Distances*>context
    cdef Py_ssize_t n = (<Rows>job.rows).n_rows, d = (<Rows>job.rows).n_columns, i
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef double* spare = <double*>reserve(&worker.scratch[<int>TARGET_VALUES], d * sizeof(double))
    for i in range(index * job.task_rows, min(n, (index + 1) * job.task_rows)):
        measure_row(job, (<Rows>job.rows).read(i, scratch), spare, job.out + i * job.n_classes)
    return 0


def distances(
    Rows rows not None, const double[:, ::1] means, const double[:, ::1] scales,
    Worker worker not None,
):
    """Σ ((x - mean) scale)² over the columns, for each row and class."""
    cdef Py_ssize_t label, n_classes = means.shape[0], d = rows.n_columns
    require(
        means.shape[1] == scales.shape[1] == d and scales.shape[0] == n_classes > 0,
        "theta_ and var_ must have a row for each class and a column for each column of X.",
    )
    result = np.empty((rows.n_rows, n_classes))
    cdef double[:, ::1] out = result
    cdef double[::1] zeros, origins
    cdef Distances job = Distances(
        rows=<void*>rows, means=&means[0, 0], scales=&scales[0, 0], origins=NULL, out=&out[0, 0],
        n_classes=n_classes, task_rows=1 + TASK_CYCLES // (n_classes * d),
    )
    if rows.columns != NULL:
        zeros, origins = np.zeros(d), np.empty(n_classes)
        job.origins = &origins[0]
        for label in range(n_classes):
            origins[label] = scaled_distance(&zeros[0], &means[label, 0], &scales[label, 0], d)
    cdef Py_ssize_t n_tasks = (rows.n_rows + job.task_rows - 1) // job.task_rows
    with nogil:
        worker.split(distance_task, &job, n_tasks, <double>n_classes * d * rows.n_rows)
    return result


def one_hot(Rows rows not None, const long long[::1] sizes not None):
    """CSR values and columns, an entry for each code of dense rows; and the number of columns.

    Each column of codes becomes `sizes` columns. A code beyond them gets the value 0.
    """
    cdef Py_ssize_t i, j, total = 0, d = rows.n_columns
    require(rows.columns == NULL and sizes.shape[0] == d, "One number of categories a column.")
    for j in range(d):
        require(0 < sizes[j] <= INT32_MAX - total, "n_categories_ is out of range.")
        total += sizes[j]
    values, columns = np.empty(rows.n_rows * d, np.uint8), np.empty(rows.n_rows * d, np.intc)
    scratch = np.empty(rows.scratch_size, np.uint8)
    cdef char* room = <char*>address(scratch)
    cdef unsigned char* known = <unsigned char*>address(values)
    cdef int* out = <int*>address(columns)
    cdef const double* codes
    cdef int first
    for i in range(rows.n_rows):
        codes, first = rows.read(i, room).values, 0
        for j in range(d):
            known[j] = 0 <= codes[j] < sizes[j]
            out[j] = first + (<int>codes[j] if known[j] else 0)
            first += sizes[j]
        known, out = known + d, out + d
        if i % ROWS_PER_SIGNAL == 0:
            PyErr_CheckSignals()
    return values, columns, total


cdef inline double highest(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double best = -INFINITY
    cdef Py_ssize_t k
    for k in range(size):
        best = values[k] if values[k] > best else best
    return best


def find_winners(
    double[:, ::1] scores, const double[:] log_priors not None, const double[:] weights not None
):
    """The first highest score of each row. NaN becomes -inf.

    A row that every class rules out takes the priors of the classes that have weight.
    """
    cdef Py_ssize_t n_classes = scores.shape[1], i, k, winner
    require(
        log_priors.shape[0] == weights.shape[0] == n_classes > 0,
        "The model must have one prior for each class.",
    )
    winners = np.empty(scores.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = winners
    cdef double* row
    cdef double best, top = 0
    with nogil:
        for i in range(scores.shape[0]):
            row = &scores[i, 0]
            best = highest(row, n_classes)
            if best == -INFINITY:
                for k in range(n_classes):
                    row[k] = max(log_priors[k], LEAST_LOG) if weights[k] > 0 else -INFINITY
                best = highest(row, n_classes)
            winner = 0
            for k in range(n_classes - 1, -1, -1):
                winner = k if row[k] >= best else winner
                row[k] = row[k] if row[k] > -INFINITY else -INFINITY
            out[i], top = winner, max(top, best)
    require(top < INFINITY, "X is too large for float64 scores; scale it down.")
    return winners
