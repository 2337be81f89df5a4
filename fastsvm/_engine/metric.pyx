"""The preconditioner of Newton's equations, with the intercept eliminated exactly."""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastsvm._engine.centring cimport share_for
from fastsvm._engine.cholesky cimport factorise, solve_backwards, solve_forwards
from fastsvm._engine.gram_sum cimport triangle_at, unit_for
from fastsvm._engine.grams cimport COLUMN, MASS, N_FIELDS, SHARE, SINGLE
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.pace cimport AMPLE_ROWS_PER_COLUMN
from fastsvm._engine.passes cimport numbers
from fastsvm._engine.square cimport Triangle, row_of, stride_for
from fastsvm._engine.team cimport PANEL_SUMS, Worker
from fastsvm._engine.weights cimport WeightSpace

import numpy as np

cdef enum:
    JITTERS = 3  # attempts at a factor, each with a hundred times more added to the diagonal

cdef double TINY = 1e-200

cdef struct FactorJob:
    Py_ssize_t side
    Py_ssize_t width
    double l2
    double intercept_ridge
    const double* spread
    const double* noise
    const double* plans
    double* grams
    bint troubled  # whether a first attempt has failed


cdef void add_penalty(FactorJob* job, const double* plan, Triangle gram) noexcept nogil:
    cdef const double* centre = plan + <int>N_FIELDS
    cdef Py_ssize_t i, j, at
    cdef double spread
    cdef double* row
    for i in range(gram.side):
        row, at = row_of(gram, i), i * job.width + <Py_ssize_t>plan[<int>COLUMN]
        if job.intercept_ridge:
            for j in range(i, gram.side):
                row[j] += job.intercept_ridge * centre[i] * centre[j]
        spread = job.spread[at] - job.noise[at]
        if plan[<int>SHARE] < 1 and row[i] < spread / 2:
            row[i] = spread  # the sample has missed the few rows with this column
        row[i] += job.l2 or job.noise[at] + TINY


cdef int factor_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef FactorJob* job = <FactorJob*>context
    cdef const double* plan = job.plans + index * (N_FIELDS + 2 * job.side)
    cdef Triangle factor = triangle_at(job.grams, index, job.side), gram = factor
    cdef Py_ssize_t i, _attempt, size = job.side * factor.stride * sizeof(double)
    cdef double jitter = FLT_EPSILON if plan[<int>SINGLE] else DBL_EPSILON
    add_penalty(job, plan, factor)
    gram.values = memcpy(reserve(&worker.scratch[<int>PANEL_SUMS], size), factor.values, size)
    for _attempt in range(JITTERS):
        jitter *= 100
        for i in range(job.side):
            row_of(factor, i)[i] *= 1 + jitter
        if factorise(factor, 0, worker):
            return 0
        job.troubled = True
        memcpy(factor.values, gram.values, size)
    memset(factor.values, 0, size)
    for i in range(job.side):
        row_of(factor, i)[i] = sqrt(row_of(gram, i)[i])
    return 0


cdef struct SolveJob:
    Py_ssize_t side
    Py_ssize_t width
    const double* plans
    double* factors
    double* D


cdef int solve_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef SolveJob* job = <SolveJob*>context
    cdef Triangle R = triangle_at(job.factors, index, job.side)
    cdef const double* plan = job.plans + index * (N_FIELDS + 2 * job.side)
    cdef double* column = job.D + <Py_ssize_t>plan[<int>COLUMN]
    cdef double* x = <double*>reserve(&worker.scratch[<int>PANEL_SUMS], job.side * sizeof(double))
    cdef Py_ssize_t j
    for j in range(job.side):
        x[j] = column[j * job.width]
    solve_forwards(R, x)
    solve_backwards(R, x)
    for j in range(job.side):
        column[j * job.width] = x[j]
    return 0


cdef class Metric:
    def __cinit__(self, Batch batch not None, Centring centring not None):
        self.batch, self.centring = batch, centring

    cdef plan(self, list columns, const double* counts):
        cdef Py_ssize_t j, at, column, side = self.batch.space.n_columns, width = self.batch.width
        cdef Py_ssize_t size = self.batch.pace.sample_size(len(columns))
        cdef Centring centring = self.centring
        cdef bint rough
        plans = np.empty((len(columns), N_FIELDS + 2 * side))
        cdef double* plan = numbers(plans, len(columns), N_FIELDS + 2 * side)
        self.close = not self.batch.coupled
        for column in columns:
            plan[<int>COLUMN], plan[<int>SHARE] = column, share_for(size, counts[column])
            rough = plan[<int>SHARE] < 1 and size < AMPLE_ROWS_PER_COLUMN * side
            plan[<int>SINGLE] = rough and not self.precise
            self.close &= not rough
            if plan[<int>SHARE] < 1:
                centring.leverages()
            plan[<int>MASS] = centring.means.intercepts[column]
            plan += <int>N_FIELDS
            for j in range(side):
                at = j * width + column
                plan[j] = centring.means.values[at]
                plan[side + j] = unit_for(centring.spread.values[at] + centring.noise.values[at])
            plan += 2 * side
        return plans

    cdef int renew(self, h, list columns, const double* counts) except -1:
        cdef WeightSpace space = self.batch.space
        cdef Py_ssize_t count = len(columns), side = space.n_columns
        self.factors, self.plans = None, self.plan(columns, counts)
        self.factors = self.batch.grams(h, self.centring.measured, self.plans)
        cdef FactorJob job = FactorJob(
            side, space.width, space.l2, space.intercept_ridge, self.centring.spread.values,
            self.centring.noise.values, numbers(self.plans, count, N_FIELDS + 2 * side),
            numbers(self.factors, count * side, stride_for(side, sizeof(double))), False,
        )
        with nogil:
            self.batch.worker.split(factor_task, &job, count, count * side * side * (side / 16.0))
        self.close &= not job.troubled
        return 0

    cdef int solve(self, Table G, Table D) except -1:
        cdef WeightSpace space = self.batch.space
        cdef Centring centring = self.centring
        cdef Py_ssize_t j, k, side = space.n_columns, width = space.width
        cdef double ridge = space.l2 or TINY
        cdef const double* means = centring.means.values
        space.copy(G, D)
        self.level(D)
        centring.reduce(D, D)
        if self.factors is None:
            for j in range(side * width):
                D.values[j] /= centring.spread.values[j] + centring.noise.values[j] + ridge
        else:
            self.divide(D)
        if space.constant:
            for k in range(width):
                D.intercepts[k] /= centring.means.intercepts[k]
            for j in range(side):
                for k in range(width):
                    D.intercepts[k] -= means[j * width + k] * D.values[j * width + k]
        self.level(D)
        return 0

    cdef int divide(self, Table D) except -1:
        """By the Gram matrices."""
        cdef Py_ssize_t count = len(self.plans), side = self.batch.space.n_columns
        cdef SolveJob job = SolveJob(
            side, self.batch.width, numbers(self.plans, count, N_FIELDS + 2 * side),
            numbers(self.factors, count * side, stride_for(side, sizeof(double))), D.values,
        )
        with nogil:
            self.batch.worker.split(solve_task, &job, count, count * side * (side / 4.0))
        return 0

    cdef void level(self, Table V) noexcept:
        """Adding the same to every coupled class changes no loss, so steps sum to zero."""
        cdef Py_ssize_t j, k, width = self.batch.width, n_used = len(self.batch.used)
        cdef const double* mass = self.batch.mass
        cdef double* row
        cdef double mean
        if not self.batch.coupled:
            return
        for j in range(self.batch.space.n_columns + 1):
            row, mean = V.values + j * width, 0
            for k in range(width):
                mean += row[k]
            mean /= n_used
            for k in range(width):
                row[k] -= mean if mass[k] > 0 else 0
