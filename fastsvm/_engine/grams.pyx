"""Gram matrices: of centred blocks of rows by tiles, and of short sparse rows entry by entry."""

from libc.math cimport sqrt
from libc.string cimport memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.matrices cimport PANEL_BYTES
from fastsvm._engine.memory cimport LINE, carve, reserve
from fastsvm._engine.pace cimport GRAM_BYTES, dense_row_seconds, sparse_row_seconds
from fastsvm._engine.passes cimport lined_zeros, numbers, row_scratch
from fastsvm._engine.rows cimport Row, address
from fastsvm._engine.sampling cimport Sample, draw_into
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.square cimport BLOCK_ROWS, GramLoops, Square, row_of
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SUMS, SOURCE_INDEX

cdef enum:
    PART_FLOPS = 1 << 19  # fewer are not worth a matrix of their own on another thread
    PACKED_SIDE = 32  # a narrower block fits the first-level cache as it is

# Sparse rows are centred after their products are summed. That cancels digits, so it is done only
# where no column's mean is further from zero than this, squared, in units of its spread.
cdef double MAX_OFFSET = 1e3

cdef const GramLoops* single_loops = <const GramLoops*>import_table("squares", 32)
cdef const GramLoops* double_loops = <const GramLoops*>import_table("squares", 64)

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


cdef bint near_zero(Sample sample, const double* centre, Py_ssize_t side) noexcept nogil:
    cdef double mass = 0, furthest = 0
    cdef Py_ssize_t k
    for k in range(sample.size):
        mass += sample.weights[k]
    for k in range(side):
        furthest = max(furthest, (centre[k] * centre[side + k]) ** 2)
    return mass * furthest < MAX_OFFSET


cdef inline void add_sparse(Row row, double weight, Triangle gram, double* sums) noexcept nogil:
    """`sums` are those of the weighted rows, and then of the weights."""
    cdef Py_ssize_t i, j
    cdef double* line
    cdef double factor
    sums[gram.side] += weight
    for i in range(row.size):
        line, factor = row_of(gram, row.columns[i]), weight * row.values[i]
        sums[row.columns[i]] += factor
        for j in range(i, row.size):
            line[row.columns[j]] += factor * row.values[j]


cdef void centre_sparse(const double* centre, const double* sums, Triangle gram) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double rest
    for i in range(gram.side):
        rest = sums[i] - sums[gram.side] * centre[i]
        for j in range(i, gram.side):
            row_of(gram, i)[j] -= centre[i] * sums[j] + rest * centre[j]


cdef int open_square(Square* square, Py_ssize_t number_size, Worker worker) except -1 nogil:
    cdef Py_ssize_t k, side = square.side, line = stride_for(side, number_size) * number_size
    cdef char* room = reserve(
        &worker.scratch[<int>PANEL_DENSE],
        (side + BLOCK_ROWS) * line + PANEL_BYTES + side * sizeof(double) + LINE,
    )
    memset(room, 0, (side + BLOCK_ROWS) * line)
    square.gram, square.block = carve(&room, side * line), carve(&room, BLOCK_ROWS * line)
    square.stride, square.panel = line // number_size, NULL
    if side > PACKED_SIDE:
        square.panel = carve(&room, PANEL_BYTES)
    for k in range(side):
        (<double*>room)[k] = 1 / square.units[k]
    square.sizes = <double*>room
    return 0


cdef int add_rows(
    Rows rows, Sample sample, const double* plan, Triangle gram, Worker worker
) except -1 nogil:
    cdef const GramLoops* loops = single_loops if plan[<int>SINGLE] else double_loops
    cdef const double* centre = plan + <int>N_FIELDS
    cdef Py_ssize_t i, side = rows.n_columns
    cdef Square square = Square(side, 0, centre, centre + side, NULL, NULL, NULL, 0, NULL)
    cdef bint scattering = rows.columns != NULL and near_zero(sample, centre, side)
    cdef char* scratch = row_scratch(rows, 1, worker)
    cdef double* sums = <double*>reserve(&worker.scratch[<int>PANEL_SUMS], 8 * (side + 1))
    cdef Row row
    memset(sums, 0, 8 * (side + 1))
    for i in range(sample.size):
        rows.fetch(sample.ids[min(i + 2, sample.size - 1)], 64)
        row = rows.read(sample.ids[i], scratch)
        if scattering and sparse_row_seconds(row.size) < dense_row_seconds(side):
            add_sparse(row, sample.weights[i], gram, sums)
        else:
            if square.gram == NULL:
                open_square(&square, sizeof(float) if plan[<int>SINGLE] else sizeof(double), worker)
            loops.place(&square, row, sqrt(sample.weights[i]))
            if square.n_held == BLOCK_ROWS:
                loops.multiply(&square)
        if i % BLOCK_ROWS == 0:
            worker.poll()
    if sums[side]:
        centre_sparse(centre, sums, gram)
    if square.gram != NULL:
        loops.multiply(&square)
        loops.add_unscaled(&square, gram)
    return 0


cdef int gram_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Sample whole = job.samples[index % job.count]
    cdef Py_ssize_t part = index // job.count, side = (<Rows>job.rows).n_columns
    cdef Py_ssize_t first = whole.size * part // job.n_parts
    cdef Py_ssize_t last = whole.size * (part + 1) // job.n_parts
    return add_rows(
        <Rows>job.rows, Sample(last - first, whole.ids + first, whole.weights + first),
        plan_at(job, index % job.count), triangle_at(job.out, index, side), worker,
    )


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
    parts = lined_zeros(job.n_parts * count * side, stride_for(side, sizeof(double)))
    job.out = <double*>address(parts)
    with nogil:
        worker.split(gram_task, &job, job.n_parts * count, flops / 16)
    total = parts[:count * side]
    for k in range(1, job.n_parts):
        total += parts[k * count * side:(k + 1) * count * side]
    return total
