"""Least squares by one step for each epoch, with gradients from the epoch loop."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm import _core
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._online._learner import Learner, row_dots

ROUNDING = 1e-12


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

    def _descent(self, order: Array, worker: _core.Worker) -> Floats:
        """Minus the gradient of the mean loss, or zero if time ran out."""
        ledger = self.ledger
        self.shadow[:], ledger.shadow_intercept[:], rate = 0, 0, ledger.rate.copy()
        ledger.rate[:] = (rate > 0) / self._total_weight
        seen = self._run(order, worker)
        ledger.rate[:], ledger.loss[:] = rate, ledger.loss / self._total_weight
        if seen < len(order):
            self.shadow[:], ledger.shadow_intercept[:] = 0, 0
        return self._join(self.shadow, ledger.shadow_intercept)

    def _measure(self, descent: Floats) -> None:
        self._norm = np.sqrt(row_dots(descent, descent))
        self._first_norm = self._norm if self._first_norm is None else self._first_norm

    def epoch(self, order: Array, worker: _core.Worker) -> None:
        ledger, descent = self.ledger, self._descent(order, worker)
        self._measure(descent)
        self._place(self._join(self.raw, ledger.intercept) + ledger.rate[:, None] * descent)
        self._rising = (ledger.loss > self._loss * (1 + 1e-9) + ROUNDING)[ledger.rate > 0].any()
        self._loss, self.t = ledger.loss.copy(), self.t + len(order)

    def has_diverged(self) -> bool:
        return self._rising or super().has_diverged()

    def is_level(self, c: int, tol: float) -> bool:
        """Whether the gradient of class `c` has shrunk by the factor `tol`."""
        return bool(self._norm[c] <= max(tol * self._first_norm[c], ROUNDING))


class ConjugateLearner(BatchLearner):
    """Chooses the best step and momentum in each epoch, which makes it conjugate gradients."""

    def epoch(self, order: Array, worker: _core.Worker) -> None:
        ledger = self.ledger
        if self._first_norm is None:
            self._origin, self._first = (
                self._join(self.raw, ledger.intercept),
                self._descent(order, worker),
            )
            self._point, self._loss = np.copy(self._origin), ledger.loss.copy()
            self._left, self._direction = np.copy(self._first), np.copy(self._first)
            self._measure(self._first)
        # The gradient is linear in the weights, so one pass gives the curvature along a line.
        direction, before = self._direction, self._norm
        length = np.sqrt(row_dots(direction, direction))
        direction /= np.where(length > 0, length, 1)[:, None]
        self._place(self._origin + direction)
        bend = self._descent(order, worker)
        bend -= self._first
        curvature, slope = -row_dots(direction, bend), row_dots(direction, self._left)
        moving = (curvature > 0) & (ledger.rate > 0) & (not worker.expired)
        step = np.where(moving, slope / curvature, 0)
        self._left += np.multiply(bend, step[:, None], out=bend)
        self._point += np.multiply(direction, step[:, None], out=bend)
        self._place(self._point)
        self._measure(self._left)
        direction *= np.where(moving, length * np.square(self._norm / before), 0)[:, None]
        direction += self._left
        ledger.loss[:], self._loss = self._loss, np.maximum(self._loss - step * slope / 2, 0)
        self.t += len(order)
