"""Linear problems on the same rows, and the passes that their solvers ask for."""

from libc.math cimport INFINITY, fabs, isfinite

from fastsvm._engine cimport passes
from fastsvm._engine.checks cimport require
from fastsvm._engine.grams cimport grams_of
from fastsvm._engine.linear cimport GROUP, WORST_RIVAL, Kind, Point
from fastsvm._engine.passes cimport add_up, numbers
from fastsvm._engine.sampling cimport count_positive, leverages_of
from fastsvm._engine.weights cimport each, ratio

import numpy as np


cdef int check_finite(double value) except -1:
    require(isfinite(value), "The objective overflows; scale X and y, or lower C or the weights.")
    return 0


cdef Each line_of(array, Py_ssize_t line, Py_ssize_t n_problems) except *:
    return lanes_of(numbers(array, 2, n_problems) + line * n_problems, n_problems)


cdef inline Each lanes_of(const double* values, Py_ssize_t n_problems) noexcept:
    """A lone problem's number fills every lane."""
    cdef Each lanes
    cdef int k
    for k in range(GROUP):
        lanes.of[k] = values[k if n_problems > 1 else 0]
    return lanes


cdef class Batch:
    def __init__(self, objective, data, costs, targets, Worker worker not None):
        self.objective, self.data, self.costs, self.targets = objective, data, costs, targets
        self.worker, self.rows, self.pace = worker, data.rows, data.pace
        self.n_rows, self.width = data.n_rows, costs.shape[1]
        self.coupled, self.kinked = objective.coupled, objective.kinked
        self.logits = objective.logits
        require(self.width % GROUP == 0 or self.width == 1 and not self.coupled, "Wrong width.")
        self.space = WeightSpace(objective, data.n_columns, self.width)
        self.loss = Loss(
            <Kind><int>objective.kind, objective.squared, objective.epsilon, self.width,
            numbers(costs, self.n_rows, self.width), numbers(targets, self.n_rows, self.width),
        )
        self._weigh()
        self.unit = 1
        if targets is not None:
            self._measure_targets()

    def _weigh(self):
        self.masses, self.balances = np.zeros(self.width), np.zeros(self.width)
        cdef double* masses = numbers(self.masses, 1, self.width)
        cdef double* balances = numbers(self.balances, 1, self.width)
        cdef double cost, least = INFINITY
        cdef Py_ssize_t i, k
        for i in range(self.n_rows):
            for k in range(self.width):
                cost = self.loss.costs[i * self.width + k]
                masses[k], balances[k] = masses[k] + fabs(cost), balances[k] + cost
                least = min(least, fabs(cost) if cost != 0 else INFINITY)
        self.mass, self.least_cost = masses, least
        self.used = [k for k in range(self.width) if masses[k] > 0]

    def _measure_targets(self):
        cdef const double* costs = self.loss.costs
        cdef const double* targets = self.loss.targets
        cdef double total = 0, spread = 0
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            total += costs[i] * targets[i]
        self.mean_target = ratio(total, self.mass[0])
        cdef double level = self.mean_target if self.space.constant == INFINITY else 0
        for i in range(self.n_rows):
            spread += costs[i] * fabs(targets[i] - level)
        self.unit = ratio(spread, self.mass[0]) or 1

    def zeros(self):
        """A table of weights."""
        return self.space.zeros().array

    def objectives(self, W):
        return self.space.array_of(self.standing(self.space.view(W), self.scores(W), None).value)

    cpdef blank(self):
        return np.zeros((self.n_rows, self.width))

    cpdef scores(self, W, out=None):
        cdef Py_ssize_t last = self.space.n_columns
        return passes.scores(self.rows, W[:last], W[last], self.worker, out)

    cpdef move(self, z, dz, step):
        cdef Py_ssize_t n = self.n_rows, count = self.space.n_problems
        self.space.mix_rows(
            each(1), numbers(z, n, self.width), lanes_of(numbers(step, 1, count), count),
            numbers(dz, n, self.width), n,
        )
        return z

    cpdef choose(self, problems, chosen, others):
        return np.where(problems, chosen, others)

    cpdef derive(self, z, dz, step, anchor, smoothing, out=None):
        cdef Py_ssize_t n = self.n_rows, width = self.width, count = self.space.n_problems
        require(anchor is not None or self.loss.kind != WORST_RIVAL, "This loss needs an anchor.")
        u, h = out or (np.empty((n, width)), np.empty((n, width)))
        cdef Each steps = lanes_of(numbers(step, 1, count), count)
        cdef Each smoothings = lanes_of(numbers(smoothing, 1, count), count)
        cdef Point point = Point(
            numbers(z, n, width), numbers(dz, n, width), &steps.of[0], numbers(anchor, n, width),
            &smoothings.of[0], numbers(u, n, width), numbers(h, n, width),
        )
        return u, h, add_up(&self.loss, point, n, self.worker)

    cpdef assess(self, z, u, scale=None):
        cdef Py_ssize_t n = self.n_rows, width = self.width
        slopes = u if scale is None else scale * u
        cdef Point point = Point(
            numbers(z, n, width), NULL, NULL, NULL, NULL, numbers(slopes, n, width), NULL
        )
        return add_up(&self.loss, point, n, self.worker)

    cpdef moments(self, T, bint squares):
        return passes.moments(self.rows, T, squares, self.worker)

    cpdef curve(self, V, h):
        return passes.curve(self.rows, V, h, self.coupled, self.worker)

    cpdef diagonals(self, h):
        diagonals = np.empty((self.n_rows, self.width))
        cdef const double* row = numbers(h, self.n_rows, self.width)
        cdef double* out = numbers(diagonals, self.n_rows, self.width)
        cdef double total
        cdef Py_ssize_t _i, k
        for _i in range(self.n_rows):
            total = 1e-300
            for k in range(self.width):
                total += row[k]
            for k in range(self.width):
                out[k] = row[k] * (1 - row[k] / total)
            row, out = row + self.width, out + self.width
        return diagonals

    cpdef count_curved(self, h):
        counts = np.zeros(self.width)
        cdef const double* curvatures = numbers(h, self.n_rows, self.width)
        cdef double* out = numbers(counts, 1, self.width)
        cdef Py_ssize_t i, k
        if self.width == 1:
            out[0] = count_positive(curvatures, 1, self.n_rows)
            return counts
        for i in range(self.n_rows):
            for k in range(self.width):
                out[k] += 1.0 if curvatures[i * self.width + k] > 0 else 0.0
        return counts

    cpdef leverages(self, centre, scales):
        return leverages_of(self.rows, centre, scales, self.worker)

    cpdef grams(self, h, leverages, plans):
        return grams_of(self.rows, h, leverages, plans, self.worker)

    cdef Standing standing(self, Table W, z, u) except *:
        """On separable data a slight stretch lifts every row clear of the hinge. Else a large C
        would ask for margins that are right to the last digit.
        """
        cdef Py_ssize_t k, count = self.space.n_problems
        cdef Each penalty = self.space.penalty(W)
        cdef Standing found
        cdef double factor
        sums = self.assess(z, u)
        found.loss, found.stretch = line_of(sums, 0, count), each(1)
        found.slack = each(0) if u is None else line_of(sums, 1, count)
        for k in range(count):
            found.value.of[k] = found.best.of[k] = found.loss.of[k] + penalty.of[k]
            factor = (1 + 1e-14) / max(1 - found.loss.of[k] / self.least_cost, 0.5)
            if self.kinked and self.targets is None and factor < 2:
                if factor * factor * penalty.of[k] < found.value.of[k]:
                    found.stretch.of[k], found.best.of[k] = factor, factor * factor * penalty.of[k]
        return found
