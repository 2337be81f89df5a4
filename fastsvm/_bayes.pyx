"""The loops of Naive Bayes: statistics by class, and distances from the classes' means."""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.rows cimport Row, Rows
from fastsvm._engine.team cimport ROW_SCRATCH, TARGET_VALUES, Worker

import numpy as np

cdef enum:
    PART_ENTRIES = 1 << 17  # the least that is worth a table of its own
    MAX_PARTS = 16
    MAX_GROUPS = 64
    GROUP_CELLS = 1 << 15  # a task's share of a table should stay in the second-level cache
    PADDING = 16  # keeps the parts' tables off each other's cache lines
    TASK_CYCLES = 1 << 18
    STRANDS = 8  # partial sums, so that a sum vectorises without being reordered

# A task takes one part of the rows, and in it the classes of one group.
cdef struct Tally:
    void* rows
    const Py_ssize_t* labels
    const double* weights
    Py_ssize_t n_classes, n_parts, n_groups
    Py_ssize_t table_size  # of one part: each class's weight, then its sums or means, and scatter
    double* tables
    bint moments, negative

cdef struct Distances:
    void* rows
    const double* means
    const double* scales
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


cdef inline void add_moments(
    const double* x, Py_ssize_t size, double weight, double share, double* mean, double* scatter
) noexcept nogil:
    """Welford's update, which an offset does not harm; `share` is the row's in its class."""
    cdef Py_ssize_t k
    cdef double step, pull = weight * (1 - share)
    for k in range(size):
        step = x[k] - mean[k]
        mean[k] += share * step
        scatter[k] += pull * step * step


cdef int tally_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Tally* job = <Tally*>context
    cdef Py_ssize_t part = index // job.n_groups, group = index % job.n_groups, i, label
    cdef Py_ssize_t n = (<Rows>job.rows).n_rows, d = (<Rows>job.rows).n_columns
    cdef Py_ssize_t low = job.n_classes * group // job.n_groups
    cdef Py_ssize_t high = job.n_classes * (group + 1) // job.n_groups
    cdef double* totals = job.tables + part * job.table_size
    cdef double* sums = totals + job.n_classes
    cdef double* scatter = sums + job.n_classes * d
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef double* full = NULL
    cdef double weight
    cdef Row row
    cdef Py_ssize_t work = 0
    memset(totals + low, 0, (high - low) * sizeof(double))
    memset(sums + low * d, 0, (high - low) * d * sizeof(double))
    if job.moments:
        memset(scatter + low * d, 0, (high - low) * d * sizeof(double))
        full = <double*>reserve(&worker.scratch[<int>TARGET_VALUES], d * sizeof(double))
    for i in range(n * part // job.n_parts, n * (part + 1) // job.n_parts):
        label, weight = job.labels[i], job.weights[i]
        if not low <= label < high:
            continue
        row = (<Rows>job.rows).read(i, scratch)
        totals[label] += weight
        if job.moments:
            add_moments(
                spread_out(row, d, full), d, weight, weight / totals[label] if weight else 0,
                sums + label * d, scatter + label * d,
            )
        elif add_row(row, weight, sums + label * d):
            job.negative = True
        work += d if job.moments else row.size
        if work > TASK_CYCLES:
            work = worker.poll()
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
    cdef double entries = rows.n_rows * (d if moments else rows.mean_size)
    cdef Py_ssize_t n_parts = <Py_ssize_t>(entries / max(<Py_ssize_t>PART_ENTRIES, 32 * cells))
    n_parts = max(1, min(n_parts, <Py_ssize_t>MAX_PARTS))
    cdef Py_ssize_t n_groups = cells // GROUP_CELLS
    if d >= 8 * PADDING:
        n_groups = max(n_groups, worker.team.size // n_parts)
    tables = np.empty((n_parts, size + PADDING))
    cdef double[:, ::1] out = tables
    cdef Tally job = Tally(
        <void*>rows, &labels[0], &weights[0], n_classes, n_parts,
        max(1, min(n_groups, n_classes, <Py_ssize_t>MAX_GROUPS)), size + PADDING, &out[0, 0],
        moments, False,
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


cdef int distance_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Distances* job = <Distances*>context
    cdef Py_ssize_t n = (<Rows>job.rows).n_rows, d = (<Rows>job.rows).n_columns, i, label
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef double* full = <double*>reserve(&worker.scratch[<int>TARGET_VALUES], d * sizeof(double))
    cdef const double* x
    for i in range(index * job.task_rows, min(n, (index + 1) * job.task_rows)):
        x = spread_out((<Rows>job.rows).read(i, scratch), d, full)
        for label in range(job.n_classes):
            job.out[i * job.n_classes + label] = scaled_distance(
                x, job.means + label * d, job.scales + label * d, d
            )
    return 0


def distances(
    Rows rows not None, const double[:, ::1] means, const double[:, ::1] scales,
    Worker worker not None,
):
    """Σ ((x - mean) scale)² over the columns, for each row and class."""
    cdef Py_ssize_t n_classes = means.shape[0], cells = n_classes * rows.n_columns
    require(
        means.shape[1] == scales.shape[1] == rows.n_columns and scales.shape[0] == n_classes > 0,
        "theta_ and var_ must have a row for each class and a column for each column of X.",
    )
    result = np.empty((rows.n_rows, n_classes))
    cdef double[:, ::1] out = result
    cdef Distances job = Distances(
        <void*>rows, &means[0, 0], &scales[0, 0], &out[0, 0], n_classes, 1 + TASK_CYCLES // cells
    )
    cdef Py_ssize_t n_tasks = (rows.n_rows + job.task_rows - 1) // job.task_rows
    with nogil:
        worker.split(distance_task, &job, n_tasks, <double>cells * rows.n_rows)
    return result


def find_winners(double[:, ::1] scores, const double[::1] priors):
    """The first highest score of each row.

    NaN becomes -inf, and a row with nothing higher takes the `priors`.
    """
    cdef Py_ssize_t n_classes = scores.shape[1], i, k, winner
    require(priors.shape[0] == n_classes > 0, "The model must have one prior for each class.")
    winners = np.empty(scores.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = winners
    cdef double* row
    cdef double best, top = 0
    with nogil:
        for i in range(scores.shape[0]):
            row = &scores[i, 0]
            best = highest(row, n_classes)
            if best == -INFINITY:
                memcpy(row, &priors[0], n_classes * sizeof(double))
                best = highest(row, n_classes)
            winner = 0
            for k in range(n_classes - 1, -1, -1):
                winner = k if row[k] >= best else winner
                row[k] = row[k] if row[k] > -INFINITY else -INFINITY
            out[i], top = winner, max(top, best)
    require(top < INFINITY, "X is too large for float64 scores; scale it down.")
    return winners


cdef inline double highest(const double* values, Py_ssize_t size) noexcept nogil:
    cdef double best = -INFINITY
    cdef Py_ssize_t k
    for k in range(size):
        best = values[k] if values[k] > best else best
    return best
