"""From scores to probabilities.

A sigmoid is fitted by maximum likelihood to Platt's smoothed targets, with Newton steps and
backtracking. Pairwise probabilities r are coupled by minimising Σ (r[j, i] p[i] - r[i, j] p[j])²
over Σp = 1: the second method of Wu, Lin and Weng, JMLR 5, 2004.
"""

from libc.math cimport exp, fabs, log

from fastsvm._engine.memory cimport reserve
from fastsvm._engine.simd cimport DOUBLE, loops_for
from fastsvm._engine.team cimport PANEL_SUMS

cdef enum:
    MAX_NEWTON_STEPS = 100
    MAX_SWEEPS = 200
    ROWS_PER_TASK = 16

cdef double LEAST_PROBABILITY = 1e-7  # of a class within a pair, as in LIBSVM

# The loss at one sigmoid, with its derivatives by slope and shift.
cdef struct Local:
    double loss
    double by_slope
    double by_shift
    double slope_slope
    double slope_shift
    double shift_shift


cdef Local expand(
    Sigmoid sigmoid, const double* scores, const double* weights, Py_ssize_t size,
    const double* targets,
) noexcept nogil:
    cdef Local total = Local(0, 0, 0, 0, 0, 0)
    cdef double z, small, p, weight, target, residual, curvature, product = 1
    cdef Py_ssize_t k
    for k in range(size):
        weight, target = fabs(weights[k]), targets[weights[k] > 0]
        z = sigmoid.slope * scores[k] + sigmoid.shift
        small = exp(-fabs(z))
        p = (1 if z > 0 else small) / (1 + small)
        total.loss += weight * (max(z, 0.0) - target * z)
        if weight == 1:  # one logarithm serves a thousand rows
            product *= 1 + small
        else:
            total.loss += weight * log(1 + small)
        if product > 1e290:
            total.loss, product = total.loss + log(product), 1
        residual, curvature = weight * (p - target), weight * p * (1 - p)
        total.by_slope += residual * scores[k]
        total.by_shift += residual
        total.slope_slope += curvature * scores[k] * scores[k]
        total.slope_shift += curvature * scores[k]
        total.shift_shift += curvature
    total.loss += log(product)
    return total


cdef Sigmoid fit_sigmoid(
    const double* scores, const double* weights, Py_ssize_t size, double smoothing
) noexcept nogil:
    cdef double totals[2]
    cdef double targets[2]
    cdef double ridge = 1 + 1e-9, length, determinant, promise, least, spread = 0
    cdef Py_ssize_t k, _step
    cdef Sigmoid trial, step
    totals[0] = totals[1] = 0
    for k in range(size):
        totals[weights[k] > 0] += fabs(weights[k])
        spread += fabs(weights[k] * scores[k])
    least = smoothing * min(1.0, (totals[0] + totals[1]) / size)  # no heavier than a real row
    targets[0] = least / (totals[0] + 2 * least)
    targets[1] = 1 - least / (totals[1] + 2 * least)
    cdef double share = (totals[0] * targets[0] + totals[1] * targets[1]) / (totals[0] + totals[1])
    cdef Sigmoid prior = Sigmoid(0, log(share / (1 - share)))
    if not spread > 0:
        return prior
    cdef Sigmoid best = Sigmoid(3 * (totals[0] + totals[1]) / spread, 0)
    cdef Local there, here = expand(best, scores, weights, size, targets)
    for _step in range(MAX_NEWTON_STEPS):
        determinant = here.slope_slope * here.shift_shift * ridge * ridge - here.slope_shift ** 2
        step.slope = here.slope_shift * here.by_shift - ridge * here.shift_shift * here.by_slope
        step.shift = here.slope_shift * here.by_slope - ridge * here.slope_slope * here.by_shift
        promise = -(step.slope * here.by_slope + step.shift * here.by_shift) / determinant
        if not promise > 1e-9 * here.loss:
            break
        length = 1
        while length > 1e-12:
            trial.slope = best.slope + length * step.slope / determinant
            trial.shift = best.shift + length * step.shift / determinant
            there = expand(trial, scores, weights, size, targets)
            if there.loss <= here.loss - 1e-4 * length * promise:
                break
            length /= 4
        else:
            break
        best, here = trial, there
    return best if best.slope > 0 else prior


cdef void couple_row(const double* logits, Py_ssize_t n, double* Q, double* p) noexcept nogil:
    """Solve (Q + 11ᵀ/n) x = 1 by conjugate gradients; p is x, normalised."""
    cdef double* residual = Q + n * n
    cdef double* direction = residual + n
    cdef double* image = direction + n
    cdef double r, length, curvature, total, progress = 0, previous
    cdef Py_ssize_t i, j, _sweep
    for i in range(n):
        Q[i * n + i] = 1.0 / n
    for i in range(n):
        loops_for(DOUBLE).logistic(logits, n - i - 1, image + i + 1)
        logits += n - i - 1
        total = Q[i * n + i]
        for j in range(i + 1, n):
            r = min(max(image[j], LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
            total += (1 - r) * (1 - r)
            Q[j * n + j] += r * r
            Q[i * n + j] = Q[j * n + i] = 1.0 / n - r * (1 - r)
        Q[i * n + i], p[i], residual[i], direction[i] = total, 0, 1, 1 / total
        progress += direction[i]
    for _sweep in range(MAX_SWEEPS):
        for j in range(n):
            image[j] = 0
        for i in range(n):
            for j in range(n):
                image[j] += direction[i] * Q[i * n + j]
        curvature = 0
        for i in range(n):
            curvature += direction[i] * image[i]
        length, previous, progress = progress / curvature, progress, 0
        for i in range(n):
            p[i] += length * direction[i]
            residual[i] -= length * image[i]
            progress += residual[i] * residual[i] / Q[i * n + i]
        if not progress > 1e-24:
            break
        for i in range(n):
            direction[i] = residual[i] / Q[i * n + i] + progress / previous * direction[i]
    total = 0
    for i in range(n):
        p[i] = max(p[i], 1e-14)
        total += p[i]
    for i in range(n):
        p[i] /= total


cdef int couple_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Coupling* job = <Coupling*>context
    cdef Py_ssize_t row, n = job.n_classes
    cdef char* scratch = reserve(&worker.scratch[<int>PANEL_SUMS], n * (n + 3) * sizeof(double))
    for row in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.n_rows)):
        couple_row(
            job.logits + row * (n * (n - 1) // 2), n, <double*>scratch, job.probabilities + row * n
        )
    return 0


cdef int couple(Coupling* job, Worker worker) except -1 nogil:
    return worker.split(
        couple_task, job, (job.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK,
        30.0 * job.n_rows * job.n_classes * job.n_classes,
    )
