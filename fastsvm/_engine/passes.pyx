"""Passes of linear models over all rows, shared out among a team."""

from cython cimport floating

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.linear cimport GROUP, HEIGHT, SOFTMAX, WORST_RIVAL, Kind, Point, Sweep
from fastsvm._engine.memory cimport LINE, reserve, round_up
from fastsvm._engine.rows cimport Row, Span, address, column_at, part_of
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.team cimport ROW_SCRATCH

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
    cdef const double[:, ::1] view = array
    require(view.shape[0] == n_rows and view.shape[1] == width, "An array has the wrong shape.")
    return <double*>address(array)


cdef char* row_scratch(Rows rows, Py_ssize_t width, Worker worker) except NULL nogil:
    return reserve(
        &worker.scratch[<int>ROW_SCRATCH],
        HEIGHT * (round_up(rows.scratch_size, LINE) + round_up(width * sizeof(double), LINE)),
    )


def lined_zeros(*shape):
    """Zeros that start on a cache line, so that a group of weights never straddles two."""
    cdef Py_ssize_t size = 1
    for length in shape:
        size *= length
    memory = np.zeros(size + GROUP)
    cdef Py_ssize_t skip = (LINE - <size_t>address(memory) % LINE) // sizeof(double)
    return memory[skip:skip + size].reshape(shape)


cdef struct SweepJob:
    Sweep sweep
    Py_ssize_t n_tasks
    Py_ssize_t stride  # between the sums of one task and those of the next


cdef int sweep_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef SweepJob* job = <SweepJob*>context
    cdef Sweep own = job.sweep
    cdef char* scratch = row_scratch(<Rows>own.rows, own.width, worker)
    cdef Py_ssize_t n_rows = (<Rows>own.rows).n_rows
    cdef Py_ssize_t step = HEIGHT * (
        1 + <Py_ssize_t>(TASK_ENTRIES / HEIGHT / ((<Rows>own.rows).mean_size + 8))
    )
    cdef Py_ssize_t first = index * step
    if own.sums != NULL:
        own.sums += index * job.stride
    if own.squares != NULL:
        own.squares += index * job.stride
    while first < n_rows:
        loops.sweep(&own, part_of(Span(NULL, n_rows, 0), first, step), scratch)
        first += job.n_tasks * step
        worker.poll()
    return 0


def sweep(
    Rows rows not None, Worker worker not None, *, W=None, intercept=None, T=None, h=None,
    bint coupled=False, int moments=0,
):
    """Run a `Sweep`. Return as many `moments`: Xᵀt, and then the same for the squares of X."""
    cdef Py_ssize_t n = rows.n_rows, d = rows.n_columns, width = (T if W is None else W).shape[1]
    require(not moments or width == 1 or width % GROUP == 0, "The width is not whole groups.")
    require((W is None) == (intercept is None), "Weights come with an intercept.")
    cdef Py_ssize_t size
    cdef SweepJob job
    job.sweep = Sweep(
        <void*>rows, width, numbers(W, d, width), numbers(intercept, 1, width),
        numbers(T, n, width), numbers(h, n, width), coupled, NULL, NULL,
    )
    cdef double entries = n * (rows.mean_size + 8)
    job.n_tasks = <Py_ssize_t>min(entries / TASK_ENTRIES, 32.0 * worker.team.size) + 1
    if moments:  # each task has sums of its own, which must cost less than its rows
        job.n_tasks = min(job.n_tasks, worker.team.size, <Py_ssize_t>(entries / d / 2) + 1)
        size = (d + 1) * width
        job.stride = round_up(moments * size, GROUP) + 2 * GROUP  # tasks share no cache line
        sums = lined_zeros(job.n_tasks, job.stride)
        job.sweep.sums = <double*>address(sums)
        if moments > 1:
            job.sweep.squares = job.sweep.sums + size
    with nogil:
        worker.split(sweep_task, &job, job.n_tasks, entries * width / GROUP + entries)
    if moments:
        for index in range(1, job.n_tasks):
            sums[0] += sums[index]
        return sums[0, :moments * size].reshape(moments, d + 1, width)


def gather(
    Rows rows not None, const int[::1] ids, const double[::1] scales, const double[::1] centre,
    const double[::1] units, floating[:, ::1] out, Worker worker not None,
):
    """out[k] = scales[k] (X[ids[k]] - centre) units"""
    cdef Span span = span_of(ids, rows.n_rows)
    require(out.shape[0] == scales.shape[0] == span.size, "One scale and line for each row.")
    require(out.shape[1] == centre.shape[0] == units.shape[0] == rows.n_columns, "Wrong width.")
    cdef char* scratch = row_scratch(rows, 1, worker)
    cdef Py_ssize_t i, k, at
    cdef floating* line
    cdef double scale
    cdef Row row
    with nogil:
        for i in range(span.size):
            rows.fetch(ids[min(i + 2, span.size - 1)], 64)
            row, line, scale = rows.read(ids[i], scratch), &out[i, 0], scales[i]
            if row.columns != NULL:
                for k in range(rows.n_columns):
                    line[k] = -scale * centre[k] * units[k]
            for k in range(row.size):
                at = column_at(row, k)
                line[at] = scale * (row.values[k] - centre[at]) * units[at]
        worker.poll()


def distances(
    Rows rows not None, const double[::1] centre, const double[::1] scales, Py_ssize_t first,
    double[::1] out, Worker worker not None,
):
    """out[k] = Σ scales (X[first + k] - centre)²"""
    require(centre.shape[0] == scales.shape[0] == rows.n_columns, "The widths differ.")
    require(0 <= first <= rows.n_rows - out.shape[0], "A row number is out of range.")
    cdef char* scratch = row_scratch(rows, 1, worker)
    cdef double empty = np.square(centre) @ scales
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            rows.fetch(first + min(i + 16, out.shape[0] - 1), 128)
            out[i] = loops.distance(rows.read(first + i, scratch), &centre[0], &scales[0], empty)
            if i % 256 == 0:
                worker.poll()


cdef struct LossJob:
    const Loss* loss
    Point point
    bint deriving
    Py_ssize_t n_rows
    Py_ssize_t step
    double* sums


cdef int loss_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef LossJob* job = <LossJob*>context
    cdef Span span = part_of(Span(NULL, job.n_rows, 0), index * job.step, job.step)
    cdef double* sums = job.sums + index * 2 * max(job.loss.width, <Py_ssize_t>GROUP)
    if job.deriving:
        loops.derive(job.loss, &job.point, span, sums)
    else:
        loops.assess(job.loss, job.point.z, job.point.u, span, sums)
    return 0


cdef add_up(Losses losses, Point point, bint deriving, Worker worker):
    """Two sums for each problem."""
    cdef Py_ssize_t width = losses.width, line = max(width, <Py_ssize_t>GROUP), index, k
    cdef Py_ssize_t step = GROUP * (1 + TASK_LOSSES // GROUP // width)
    cdef Py_ssize_t n_tasks = (losses.n_rows + step - 1) // step
    cdef bint single = width == 1 or losses.loss.kind >= SOFTMAX
    cdef double[:, :, ::1] parts = lined_zeros(n_tasks, 2, line)
    cdef LossJob job = LossJob(&losses.loss, point, deriving, losses.n_rows, step, &parts[0, 0, 0])
    with nogil:
        worker.split(loss_task, &job, n_tasks, 4.0 * losses.n_rows * width)
    totals = np.zeros((2, 1 if single else width))
    cdef double[:, ::1] out = totals
    for index in range(n_tasks):
        for k in range(line):
            out[0, 0 if single else k] += parts[index, 0, k]
            out[1, 0 if single else k] += parts[index, 1, k]
    return totals


cdef class Losses:
    """The losses of all rows, with the fields of `Loss`."""

    def __cinit__(self, int kind, bint squared, double epsilon, costs, targets):
        self.costs, self.targets = costs, targets
        self.n_rows, self.width = costs.shape
        require(self.width % GROUP == 0 or self.width == 1 and kind < SOFTMAX, "Wrong width.")
        self.loss = Loss(
            <Kind>kind, squared, epsilon, self.width, numbers(costs, self.n_rows, self.width),
            numbers(targets, self.n_rows, self.width),
        )

    def derive(
        self, z not None, dz, const double[::1] step, anchor, const double[::1] smoothing,
        u not None, h not None, Worker worker not None,
    ):
        """Set u and h at a `Point`; return each problem's slope and curvature along dz."""
        cdef Py_ssize_t k, n = self.n_rows, width = self.width
        cdef Py_ssize_t line = max(width, <Py_ssize_t>GROUP)
        require(step.shape[0] == smoothing.shape[0] in (1, width), "One number for each problem.")
        require(anchor is not None or self.loss.kind != WORST_RIVAL, "This loss needs an anchor.")
        cdef double[:, ::1] spread = np.empty((2, line))
        for k in range(line):
            spread[0, k], spread[1, k] = step[k % step.shape[0]], smoothing[k % step.shape[0]]
        cdef Point point = Point(
            numbers(z, n, width), numbers(dz, n, width), &spread[0, 0], numbers(anchor, n, width),
            &spread[1, 0], numbers(u, n, width), numbers(h, n, width),
        )
        return add_up(self, point, True, worker)

    def assess(self, z not None, u, Worker worker not None):
        """Each problem's loss at z and, given slopes u, its gap in Fenchel's inequality."""
        cdef Point point
        point.z, point.u = numbers(z, self.n_rows, self.width), numbers(u, self.n_rows, self.width)
        return add_up(self, point, False, worker)
