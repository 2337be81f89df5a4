"""Passes of linear models over all rows, shared out among a team."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memset, strchr

from fastsvm._engine.checks cimport require
from fastsvm._engine.linear cimport GROUP, HEIGHT, Sweep
from fastsvm._engine.memory cimport LINE, reserve, round_up
from fastsvm._engine.rows cimport Span, address, part_of
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.team cimport ROW_SCRATCH, SOURCE_VALUES

import numpy as np

cdef enum:
    TASK_ENTRIES = 1 << 16  # of the data, between looks at the clock
    TASK_LOSSES = 1 << 13

cdef const LinearLoops* loops = <const LinearLoops*>import_table("linear", 64)


cdef const LinearLoops* linear_loops() noexcept nogil:
    return loops


cdef double* numbers(array, Py_ssize_t n_rows, Py_ssize_t width) except? NULL:
    if array is None:
        return NULL
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef double* first = <double*>view.buf
    cdef bint fits = view.len == 8 * n_rows * width and strchr(view.format, b"d") != NULL
    PyBuffer_Release(&view)
    require(fits, "An array has the wrong shape or type.")
    return first


cdef char* row_scratch(Rows rows, Py_ssize_t width, Worker worker) except NULL nogil:
    return reserve(
        &worker.scratch[<int>ROW_SCRATCH],
        HEIGHT * round_up(rows.scratch_size, LINE) + (HEIGHT + 1) * round_up(8 * width, LINE),
    )


cpdef lined_zeros(Py_ssize_t n_rows, Py_ssize_t width):
    """Zeros that start on a cache line, so that a group of weights never straddles two."""
    memory = np.zeros(n_rows * width + GROUP)
    cdef Py_ssize_t skip = (LINE - <size_t>address(memory) % LINE) // sizeof(double)
    return memory[skip:skip + n_rows * width].reshape(n_rows, width)


cdef struct SweepJob:
    Sweep sweep  # with the sums of the first task
    Py_ssize_t n_tasks
    double* spare  # the sums of the others
    Py_ssize_t stride  # between those


cdef int sweep_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef SweepJob* job = <SweepJob*>context
    cdef Sweep own = job.sweep
    cdef char* scratch = row_scratch(<Rows>own.rows, own.width, worker)
    cdef Py_ssize_t n_rows = (<Rows>own.rows).n_rows
    cdef Py_ssize_t step = HEIGHT * (
        1 + <Py_ssize_t>(TASK_ENTRIES / HEIGHT / ((<Rows>own.rows).mean_size + 8))
    )
    cdef Py_ssize_t first = index * step
    if index and own.sums != NULL:
        own.sums = job.spare + (index - 1) * job.stride
        memset(own.sums, 0, job.stride * sizeof(double))
        if own.squares != NULL:
            own.squares = own.sums + (job.sweep.squares - job.sweep.sums)
    while first < n_rows:
        loops.sweep(&own, part_of(Span(NULL, n_rows, 0), first, step), scratch)
        first += job.n_tasks * step
        worker.poll()
    return 0


cdef run(Sweep sweep, int n_moments, Worker worker):
    """Returns a table of sums for each moment, one below the other."""
    cdef Rows rows = <Rows>sweep.rows
    cdef SweepJob job = SweepJob(sweep, 0, NULL, 0)
    cdef Py_ssize_t index, k, table = (rows.n_columns + 1) * sweep.width
    cdef double entries = rows.n_rows * (rows.mean_size + 8)
    job.n_tasks = <Py_ssize_t>min(entries / TASK_ENTRIES, 32.0 * worker.team.size) + 1
    sums = None
    if n_moments:  # each task has sums of its own, which must cost less than its rows
        require(sweep.width == 1 or sweep.width % GROUP == 0, "The width is not whole groups.")
        job.n_tasks = min(
            job.n_tasks, worker.team.size, <Py_ssize_t>(entries / rows.n_columns / 2) + 1
        )
        sums = lined_zeros(n_moments * (rows.n_columns + 1), sweep.width)
        job.sweep.sums = <double*>address(sums)
        if n_moments > 1:
            job.sweep.squares = job.sweep.sums + table
        job.stride = round_up(n_moments * table, GROUP) + 2 * GROUP  # tasks share no cache line
        job.spare = <double*>reserve(
            &worker.scratch[<int>SOURCE_VALUES], (job.n_tasks - 1) * job.stride * sizeof(double) + 1
        )
    with nogil:
        worker.split(sweep_task, &job, job.n_tasks, entries * sweep.width / GROUP + entries)
        for index in range(job.n_tasks - 1):
            for k in range(n_moments * table):
                job.sweep.sums[k] += job.spare[index * job.stride + k]
    return sums


cdef Sweep blank_sweep(Rows rows, Py_ssize_t width) noexcept:
    return Sweep(<void*>rows, width, NULL, NULL, NULL, NULL, False, NULL, NULL)


cpdef scores(Rows rows, W, intercepts, Worker worker, out=None):
    """X W + intercepts"""
    cdef Sweep sweep = blank_sweep(rows, W.shape[1])
    out = np.empty((rows.n_rows, sweep.width)) if out is None else out
    sweep.W = numbers(W, rows.n_columns, sweep.width)
    sweep.intercept = numbers(intercepts, 1, sweep.width)
    sweep.T = numbers(out, rows.n_rows, sweep.width)
    run(sweep, 0, worker)
    return out


cpdef moments(Rows rows, T, bint squares, Worker worker):
    """XᵀT, with ΣT in a last row; then, if `squares`, the same for the squares of X."""
    cdef Sweep sweep = blank_sweep(rows, T.shape[1])
    sweep.T = numbers(T, rows.n_rows, sweep.width)
    return run(sweep, 1 + squares, worker)


cdef curve(Rows rows, V, h, bint coupled, Worker worker):
    cdef Sweep sweep = blank_sweep(rows, V.shape[1])
    sweep.W = numbers(V, rows.n_columns + 1, sweep.width)
    sweep.intercept = sweep.W + rows.n_columns * sweep.width
    sweep.h, sweep.coupled = numbers(h, rows.n_rows, sweep.width), coupled
    return run(sweep, 1, worker)


cdef struct LossJob:
    RowPass visit
    const Loss* loss
    Point point
    Py_ssize_t n_rows
    Py_ssize_t step
    Py_ssize_t line
    double* sums  # two lines for each task


cdef int loss_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef LossJob* job = <LossJob*>context
    cdef Span span = part_of(Span(NULL, job.n_rows, 0), index * job.step, job.step)
    cdef double* sums = job.sums + index * 2 * job.line
    memset(sums, 0, 2 * job.line * sizeof(double))
    job.visit(job.loss, &job.point, span, sums)
    return 0


cdef add_up(
    RowPass visit, const Loss* loss, Point point, Py_ssize_t n_rows, Py_ssize_t n_sums,
    Worker worker,
):
    cdef Py_ssize_t index, k, line = max(loss.width, <Py_ssize_t>GROUP)
    cdef Py_ssize_t step = GROUP * (1 + TASK_LOSSES // GROUP // loss.width)
    cdef Py_ssize_t n_tasks = (n_rows + step - 1) // step
    cdef double* parts = <double*>reserve(
        &worker.scratch[<int>SOURCE_VALUES], (n_tasks + 1) * 2 * line * sizeof(double)
    )
    cdef LossJob job = LossJob(visit, loss, point, n_rows, step, line, parts)
    totals = np.zeros((2, n_sums))
    cdef double* out = <double*>address(totals)
    with nogil:
        worker.split(loss_task, &job, n_tasks, 4.0 * n_rows * loss.width)
        for index in range(2 * n_tasks):
            for k in range(line):
                out[index % 2 * n_sums + k % n_sums] += parts[index * line + k]
    return totals
