"""Gram matrices by BLAS, from blocks of centred rows."""

from cython cimport floating
from libc.math cimport sqrt
from libc.string cimport memset

from fastsvm._engine.blas cimport add_gram
from fastsvm._engine.checks cimport require
from fastsvm._engine.memory cimport LINE, carve, reserve
from fastsvm._engine.pace cimport GRAM_BYTES
from fastsvm._engine.passes cimport numbers, row_scratch
from fastsvm._engine.rows cimport Row, address
from fastsvm._engine.sampling cimport Sample, draw_into
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SUMS, SOURCE_INDEX

import numpy as np

cdef enum:
    # The larger of these is multiplied at once.
    BLOCK_ROWS = 768
    BLOCK_VALUES = 1 << 16
    PART_FLOPS = 1 << 19  # fewer are not worth a matrix of their own on another thread

cdef struct GramJob:
    void* rows
    const double* h
    Py_ssize_t width
    const double* leverages
    const double* plans
    Sample* samples
    Py_ssize_t count
    Py_ssize_t n_parts  # among which each sample is divided
    double* out  # by part, and then by plan


cdef inline const double* plan_at(GramJob* job, Py_ssize_t index) noexcept nogil:
    return job.plans + index * (N_FIELDS + 2 * (<Rows>job.rows).n_columns)


cdef int draw_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef const double* plan = plan_at(job, index)
    draw_into(
        job.samples + index, job.h + <Py_ssize_t>plan[<int>COLUMN], job.width,
        (<Rows>job.rows).n_rows, job.leverages if plan[<int>SHARE] < 1 else NULL, plan[<int>SHARE],
    )
    return 0


cdef inline void place(
    Row row, double root, const double* centre, Py_ssize_t side, floating* line
) noexcept nogil:
    """line = root (row - centre) units"""
    cdef const double* units = centre + side
    cdef Py_ssize_t k, at
    if row.columns == NULL:
        for k in range(side):
            line[k] = root * (row.values[k] - centre[k]) * units[k]
        return
    for k in range(side):
        line[k] = -root * centre[k] * units[k]
    for k in range(row.size):
        at = row.columns[k]
        line[at] = root * (row.values[k] - centre[at]) * units[at]


cdef int multiply(
    Rows rows, Sample sample, const double* centre, floating* gram, double* out, Worker worker
) except -1 nogil:
    """Add the sample's Gram matrix to `gram` in the plan's units, and write that to `out`."""
    cdef Py_ssize_t side = rows.n_columns, i, j, held = 0
    cdef Py_ssize_t height = min(max(<Py_ssize_t>BLOCK_ROWS, BLOCK_VALUES // side), sample.size + 1)
    cdef char* scratch = row_scratch(rows, 1, worker)
    cdef floating* block = <floating*>reserve(
        &worker.scratch[<int>PANEL_DENSE], height * side * sizeof(floating)
    )
    for i in range(sample.size):
        rows.fetch(sample.ids[min(i + 2, sample.size - 1)], 64)
        place(
            rows.read(sample.ids[i], scratch), sqrt(sample.weights[i]), centre, side,
            block + held * side,
        )
        held += 1
        if held == height or i == sample.size - 1:
            add_gram(gram, block, <int>held, <int>side)
            held = 0
            worker.poll()
    cdef double* sizes = <double*>reserve(&worker.scratch[<int>PANEL_DENSE], side * sizeof(double))
    for j in range(side):
        sizes[j] = 1 / centre[side + j]
    for i in range(side):
        for j in range(i, side):
            out[i * side + j] = gram[i * side + j] * sizes[i] * sizes[j]
    return 0


cdef int gram_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef const double* plan = plan_at(job, index % job.count)
    cdef Sample whole = job.samples[index % job.count]
    cdef Py_ssize_t part = index // job.count, area = (<Rows>job.rows).n_columns ** 2
    cdef Py_ssize_t first = whole.size * part // job.n_parts
    cdef Py_ssize_t last = whole.size * (part + 1) // job.n_parts
    cdef Sample own = Sample(last - first, whole.ids + first, whole.weights + first)
    cdef double* out = job.out + index * area
    if not plan[<int>SINGLE]:
        return multiply(<Rows>job.rows, own, plan + <int>N_FIELDS, out, out, worker)
    cdef float* gram = <float*>reserve(&worker.scratch[<int>PANEL_SUMS], area * sizeof(float))
    memset(gram, 0, area * sizeof(float))
    return multiply(<Rows>job.rows, own, plan + <int>N_FIELDS, gram, out, worker)


cdef grams_of(Rows rows, h, leverages, plans, Worker worker):
    cdef Py_ssize_t k, n = rows.n_rows, side = rows.n_columns, count = len(plans)
    cdef GramJob job
    job.rows, job.width, job.count = <void*>rows, h.shape[1], count
    job.h, job.leverages = numbers(h, n, job.width), numbers(leverages, n, 1)
    job.plans = numbers(plans, count, N_FIELDS + 2 * side)
    cdef char* room = reserve(
        &worker.scratch[<int>SOURCE_INDEX], count * (sizeof(Sample) + 12 * n + 3 * LINE)
    )
    job.samples = <Sample*>carve(&room, count * sizeof(Sample))
    for k in range(count):
        require(0 <= plan_at(&job, k)[<int>COLUMN] < job.width, "A column is out of range.")
        job.samples[k].ids = <int*>carve(&room, n * sizeof(int))
        job.samples[k].weights = <double*>carve(&room, n * sizeof(double))
    with nogil:
        worker.split(draw_task, &job, count, 8.0 * count * n)
    cdef double flops = sum([job.samples[k].size for k in range(count)]) * side * (side + 50.0)
    job.n_parts = 1 + min(
        (worker.team.size - 1) // count, <Py_ssize_t>(flops / count / PART_FLOPS),
        GRAM_BYTES // (32 * count * side * side),
    )
    parts = np.zeros((job.n_parts, count * side, side))
    job.out = <double*>address(parts)
    with nogil:
        worker.split(gram_task, &job, job.n_parts * count, flops / 16)
    return parts[0] if job.n_parts == 1 else parts.sum(axis=0)
