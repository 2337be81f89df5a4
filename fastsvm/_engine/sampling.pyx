"""Sampling of rows by leverage."""

from libc.stdint cimport uint32_t

from fastsvm._engine.passes cimport linear_loops, numbers, row_scratch
from fastsvm._engine.rows cimport address

import numpy as np

cdef enum:
    TASK_ENTRIES = 1 << 16

cdef struct DistanceJob:
    void* rows
    Py_ssize_t step
    const double* centre
    const double* scales
    double empty  # the distance of a row of zeros
    double* out


cdef int distance_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef DistanceJob* job = <DistanceJob*>context
    cdef char* scratch = row_scratch(<Rows>job.rows, 1, worker)
    cdef Py_ssize_t i, stop = min((index + 1) * job.step, (<Rows>job.rows).n_rows)
    for i in range(index * job.step, stop):
        (<Rows>job.rows).fetch(min(i + 16, stop - 1), 128)
        job.out[i] = linear_loops().distance(
            (<Rows>job.rows).read(i, scratch), job.centre, job.scales, job.empty
        )
    return 0


cdef leverages_of(Rows rows, centre, scales, Worker worker):
    cdef Py_ssize_t step = 1 + <Py_ssize_t>(TASK_ENTRIES / (rows.mean_size + 8))
    distances = np.empty(rows.n_rows)
    cdef DistanceJob job = DistanceJob(
        <void*>rows, step, numbers(centre, 1, rows.n_columns), numbers(scales, 1, rows.n_columns),
        (np.square(centre) * scales).sum(), numbers(distances, rows.n_rows, 1),
    )
    with nogil:
        worker.split(distance_task, &job, rows.n_rows // step + 1, rows.n_rows * rows.mean_size)
    np.maximum(distances, 0, out=distances)
    # A few rows that lie very far out can raise the mean until the floor drowns all the others.
    most = 10 * np.median(distances[::1 + rows.n_rows // 1000]) or np.inf
    typical = min(distances.mean(), most) or 1
    return np.add(distances, typical / 4, out=distances)


cdef double certain_need(
    const double* h, Py_ssize_t stride, Py_ssize_t n_rows, const double* leverages, double share
) noexcept nogil:
    """The h × leverage from which a row is sure to be drawn."""
    cdef double rough = 0, total = 0
    cdef Py_ssize_t i, n_curved = 0
    for i in range(n_rows):
        rough, n_curved = rough + h[i * stride] * leverages[i], n_curved + (h[i * stride] > 0)
    cdef double size = 1 + share * n_curved
    for i in range(n_rows):
        total += min(h[i * stride] * leverages[i], rough / size)
    return total / size


cdef void draw_into(
    Sample* sample, const double* h, Py_ssize_t stride, Py_ssize_t n_rows, const double* leverages,
    double share,
) noexcept nogil:
    cdef double cut = 0 if leverages == NULL else certain_need(h, stride, n_rows, leverages, share)
    cdef double need, level = 0, point = 0
    cdef uint32_t phase = 0
    cdef Py_ssize_t i, count = 0
    for i in range(n_rows):
        need = h[i * stride] * (1 if leverages == NULL else leverages[i])
        if need >= cut:
            sample.ids[count], sample.weights[count] = <int>i, h[i * stride]
            count += need > 0
            continue
        # One point in each stretch, at irregular places that no period in the data can match.
        level += need
        if level > point and need > 0:
            sample.ids[count], sample.weights[count] = <int>i, cut / leverages[i]
            count, phase = count + 1, phase + <uint32_t>0x9E3779B9
            level, point = level - cut, cut * phase / 4294967296.0
    sample.size = count


cdef void shuffle(int* order, Py_ssize_t size, uint64_t* random) noexcept nogil:
    cdef uint64_t state = random[0]
    cdef Py_ssize_t k, other
    for k in range(1, size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        other = (state >> 32) * <uint64_t>(k + 1) >> 32
        order[k], order[other] = order[other], order[k]
    random[0] = state


def draw(h not None, Py_ssize_t column, leverages, double share):
    """The rows and weights of a sample for one column of h."""
    cdef Py_ssize_t n_rows = h.shape[0], width = h.shape[1]
    if not 0 <= column < width:
        raise IndexError(column)
    ids, weights = np.empty(n_rows, np.intc), np.empty(n_rows)
    cdef Sample sample = Sample(0, <int*>address(ids), numbers(weights, n_rows, 1))
    cdef const double* curvatures = numbers(h, n_rows, width) + column
    cdef const double* distances = numbers(leverages, n_rows, 1)
    with nogil:
        draw_into(&sample, curvatures, width, n_rows, distances, share)
    return ids[:sample.size], weights[:sample.size]
