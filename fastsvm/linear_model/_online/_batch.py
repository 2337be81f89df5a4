"""Least squares by one step for each epoch, with gradients from the epoch loop."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm._core import Worker
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._online._learner import Learner, row_dots

ROUNDING = 1e-12  # of numbers near 1, after a sum over many rows
MAX_RISE = 1e-9  # a stable step never raises the loss, but by rounding


class BatchLearner(Learner):
    """Takes one step for each epoch, along the mean of the rows' steps.

    Its points have a row for each class: the weights, and then the intercept.
    """

    _loss: Any = math.inf
    _first_norm: Any = None
    _rising = False

    def _join(self, table: Floats, intercept: Floats) -> Floats:
        point = np.empty_like(table, shape=(len(table), table.shape[1] + 1))
        point[:, :-1], point[:, -1] = table, intercept
        return point

    def _place(self, point: Floats) -> None:
        self.raw[:], self.ledger.intercept[:] = point[:, :-1], point[:, -1]

    @cached_property
    def _total_weight(self) -> Floats:
        _, codes, weights, factors = self.examples
        totals = np.bincount(codes, self.used * (1.0 if weights is None else weights), len(factors))
        own = totals[self.ledger.code.astype(int)]
        total = own * self.ledger.own_weight + (totals.sum() - own) * self.ledger.other_weight
        return np.where(total > 0, total, 1)

    def _descent(self, order: Array, worker: Worker) -> Floats:
        """Minus the gradient of the mean loss, or zero if time ran out."""
        ledger, rates = self.ledger, self.ledger.rate.copy()
        self.shadow[:] = ledger.shadow_intercept[:] = 0
        ledger.rate[:] = (rates > 0) / self._total_weight
        seen = self._loop.run(order, self.t, worker)
        ledger.rate[:] = rates
        ledger.loss[:] *= seen / self._total_weight
        if seen < len(order):
            self.shadow[:] = ledger.shadow_intercept[:] = 0
        return self._join(self.shadow, ledger.shadow_intercept)

    def _measure(self, descent: Floats) -> None:
        self._norm = np.sqrt(row_dots(descent, descent))
        if self._first_norm is None:
            self._first_norm = self._norm

    def epoch(self, order: Array, worker: Worker) -> None:
        ledger, descent = self.ledger, self._descent(order, worker)
        self._measure(descent)
        self._place(self._join(self.raw, ledger.intercept) + ledger.rate[:, None] * descent)
        rose = ledger.loss > self._loss * (1 + MAX_RISE) + ROUNDING
        self._rising, self._loss = rose[ledger.rate > 0].any(), ledger.loss.copy()
        self.t += len(order)

    def has_diverged(self) -> bool:
        return self._rising or super().has_diverged()

    def level_classes(self, tol: float) -> Array:
        """Those whose gradient has shrunk by the factor `tol`."""
        return np.flatnonzero(self._norm <= np.maximum(tol * self._first_norm, ROUNDING))


class ConjugateLearner(BatchLearner):
    """Chooses the best step and momentum in each epoch, which makes it conjugate gradients."""

    def _begin(self, order: Array, worker: Worker) -> None:
        self._origin = self._join(self.raw, self.ledger.intercept)
        self._first = self._descent(order, worker)  # at the origin
        self._point, self._loss = np.copy(self._origin), self.ledger.loss.copy()
        self._residual, self._direction = np.copy(self._first), np.copy(self._first)
        self._measure(self._first)

    def epoch(self, order: Array, worker: Worker) -> None:
        ledger = self.ledger
        if self._first_norm is None:
            self._begin(order, worker)
        # The gradient is linear in the weights, so one pass gives the curvature along a line.
        direction, before = self._direction, self._norm
        length = np.sqrt(row_dots(direction, direction))
        direction /= np.where(length > 0, length, 1)[:, None]
        self._place(self._origin + direction)
        bend = self._descent(order, worker)
        bend -= self._first
        curvature, slope = -row_dots(direction, bend), row_dots(direction, self._residual)
        moving = (curvature > 0) & (ledger.rate > 0) & (not worker.expired)
        step = np.where(moving, slope / curvature, 0)
        self._residual += np.multiply(bend, step[:, None], out=bend)
        self._point += np.multiply(direction, step[:, None], out=bend)
        self._place(self._point)
        self._measure(self._residual)
        direction *= np.where(moving, length * np.square(self._norm / before), 0)[:, None]
        direction += self._residual
        ledger.loss[:], self._loss = self._loss, np.maximum(self._loss - step * slope / 2, 0)
        self.t += len(order)
