"""The Gram matrices of a batch, shared out among a team."""

from fastsvm._engine.checks cimport require
from fastsvm._engine.gram_sum cimport (
    Frame, GramSum, add_row, begin_sum, blank_triangles, end_sum, triangle_at,
)
from fastsvm._engine.memory cimport LINE, carve, reserve
from fastsvm._engine.pace cimport GRAM_BYTES
from fastsvm._engine.passes cimport numbers, row_scratch
from fastsvm._engine.rows cimport address
from fastsvm._engine.sampling cimport Sample, draw_into
from fastsvm._engine.team cimport SOURCE_INDEX

cdef enum:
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


cdef int gram_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Sample sample = job.samples[index % job.count]
    cdef const double* plan = plan_at(job, index % job.count)
    cdef const double* centre = plan + <int>N_FIELDS
    cdef Py_ssize_t i, part = index // job.count, side = (<Rows>job.rows).n_columns
    cdef Frame frame = Frame(centre, centre + side, plan[<int>SINGLE] != 0, plan[<int>MASS])
    cdef char* scratch = row_scratch(<Rows>job.rows, 1, worker)
    cdef GramSum total
    begin_sum(&total, triangle_at(job.out, index, side), frame, worker)
    for i in range(sample.size * part // job.n_parts, sample.size * (part + 1) // job.n_parts):
        (<Rows>job.rows).fetch(sample.ids[min(i + 2, sample.size - 1)], 64)
        add_row(&total, (<Rows>job.rows).read(sample.ids[i], scratch), sample.weights[i], worker)
    end_sum(&total)
    return 0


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
    parts = blank_triangles(job.n_parts * count, side)
    job.out = <double*>address(parts)
    with nogil:
        worker.split(gram_task, &job, job.n_parts * count, flops / 16)
    total = parts[:count * side]
    for k in range(1, job.n_parts):
        total += parts[k * count * side:(k + 1) * count * side]
    return total
