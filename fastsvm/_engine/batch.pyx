"""Linear problems on the same rows, and the passes that their solvers ask for."""

from libc.math cimport INFINITY, fabs, isfinite

from fastsvm._engine cimport passes
from fastsvm._engine.checks cimport require
from fastsvm._engine.grams cimport grams_of
from fastsvm._engine.linear cimport GROUP, WORST_RIVAL, Kind
from fastsvm._engine.passes cimport add_up, linear_loops, numbers
from fastsvm._engine.sampling cimport leverages_of
from fastsvm._engine.weights cimport each, ratio

import numpy as np


cdef int check_finite(double value) except -1:
    require(isfinite(value), "The objective overflows; scale X and y, or lower C or the weights.")
    return 0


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
        self.masses, self.balances = self.tally(costs, linear_loops().add_sizes)
        self.mass = numbers(self.masses, 1, self.width)
        self.used = [k for k in range(self.width) if self.mass[k] > 0]
        self.mean_cost, self.unit = max([self.mass[k] for k in range(self.width)]) / self.n_rows, 1
        if targets is not None:
            self._measure_targets()

    cdef Point point_at(self, z, dz, u) except *:
        cdef Py_ssize_t n = self.n_rows, width = self.width
        cdef double* slopes = numbers(u, n, width)
        return Point(numbers(z, n, width), numbers(dz, n, width), NULL, NULL, NULL, slopes, NULL)

    cdef visit(self, RowPass visit, Point point):
        """Two sums for each problem."""
        return add_up(visit, &self.loss, point, self.n_rows, self.space.n_problems, self.worker)

    cdef tally(self, values, RowPass visit):
        cdef Point point = self.point_at(values, None, None)
        return add_up(visit, &self.loss, point, self.n_rows, self.width, self.worker)

    cdef double least_cost(self) noexcept:
        cdef Py_ssize_t at
        if self.known_least_cost == 0:
            self.known_least_cost = INFINITY
            for at in range(self.n_rows * self.width):
                if self.loss.costs[at] != 0:
                    self.known_least_cost = min(self.known_least_cost, fabs(self.loss.costs[at]))
        return self.known_least_cost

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
        cdef Each steps = self.space.each_of(step)
        cdef Point point = self.point_at(z, dz, z)
        point.step = &steps.of[0]
        self.visit(linear_loops().move, point)
        return z

    cpdef choose(self, problems, chosen, others):
        return np.where(problems, chosen, others)

    cpdef derive(self, z, dz, step, anchor, smoothing, out=None):
        cdef Py_ssize_t n = self.n_rows, width = self.width
        require(anchor is not None or self.loss.kind != WORST_RIVAL, "This loss needs an anchor.")
        u, h = out or (np.empty((n, width)), np.empty((n, width)))
        cdef Each steps = self.space.each_of(step), smoothings = self.space.each_of(smoothing)
        cdef Point point = self.point_at(z, dz, u)
        point.step, point.smoothing = &steps.of[0], &smoothings.of[0]
        point.anchor, point.h = numbers(anchor, n, width), numbers(h, n, width)
        return u, h, self.visit(linear_loops().derive, point)

    cpdef assess(self, z, u, scale=None):
        slopes = u if scale is None else scale * u
        return self.visit(linear_loops().assess, self.point_at(z, None, slopes))

    cpdef moments(self, T, bint squares):
        return passes.moments(self.rows, T, squares, self.worker)

    cpdef curve(self, V, h):
        return passes.curve(self.rows, V, h, self.coupled, self.worker)

    cpdef diagonals(self, h):
        diagonals = np.empty((self.n_rows, self.width))
        self.visit(linear_loops().diagonals, self.point_at(h, None, diagonals))
        return diagonals

    cpdef count_curved(self, h):
        return self.tally(h, linear_loops().count_positive)[0]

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
        cdef double factor, stretched
        sums = self.assess(z, u)
        found.loss, found.stretch = self.space.each_of(sums[0]), each(1)
        found.slack = each(0) if u is None else self.space.each_of(sums[1])
        for k in range(count):
            found.value.of[k] = found.best.of[k] = found.loss.of[k] + penalty.of[k]
            if self.kinked and self.targets is None:
                factor = (1 + 1e-14) / max(1 - found.loss.of[k] / self.least_cost(), 0.5)
                stretched = factor * factor * penalty.of[k]
                if factor < 2 and stretched < found.value.of[k]:
                    found.stretch.of[k], found.best.of[k] = factor, stretched
        return found
