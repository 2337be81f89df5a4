"""Newton directions under an L2 penalty, by preconditioned conjugate gradients."""

import math

import numpy as np

from fastsvm._typing import Array, Floats
from fastsvm.linear_model._metric import Metric, gram_seconds
from fastsvm.linear_model._problem import Batch, ratio

FORCING = 0.1  # the share of the residual that is left
FINAL_FORCING = 0.01  # for a step so small that it may end the fit
# The distance to the optimum is taken to be at most this many decrements.
GRAM_DOUBT, DIAGONAL_DOUBT = 1e2, 1e4
ROUGH_STEPS = 40  # more than this, and the Gram matrices may need double precision
RUNAWAY = 1e12  # a residual that grows so much is made of rounding errors
MAX_STEPS = 500
FIRST_PASSES = 40  # Gram matrices that cost less are formed at once
IMPATIENCE = 4  # others are formed once steps have cost this many times less than they would
FRESH_PASSES = 4  # those that cost less are formed for every direction


class ConjugateGradients:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.metric = batch, Metric(batch)
        self.spent = 0.0  # seconds of steps since the last Gram matrices

    def bound(self, W: Floats, G: Floats, z: Floats, u: Floats) -> Floats | float:
        """The duality gap, but for the part that each row's loss leaves."""
        batch, centring = self.batch, self.metric.centring
        if not batch.objective.l2 or not centring.known:
            return math.inf
        reduced = centring.reduce(G)
        return batch.inner(reduced, reduced) / (2 * batch.objective.l2) + centring.gain(G)

    def direction(
        self, W: Floats, G: Floats, h: Floats, live: Array, goal: Floats
    ) -> tuple[Floats, Floats | float]:
        """A step for each live problem, and the doubt in it. A gap below `goal` ends the fit."""
        batch, metric = self.batch, self.metric
        columns, curved = (
            np.flatnonzero(live & batch.used),
            batch.count_curved(h).sum() / batch.used.sum(),
        )
        one_pass = batch.data.pass_seconds(batch.width, min(1, 2 * curved / batch.data.n_rows))
        gram, whole = (
            gram_seconds(batch.data, len(columns), curved),
            batch.data.pass_seconds(batch.width),
        )
        if metric.factors:
            cheap = FRESH_PASSES * whole if not batch.objective.kinked else math.inf
        else:
            cheap = FIRST_PASSES * whole
        fresh = gram < math.inf and gram <= max(cheap, IMPATIENCE * self.spent)
        if fresh or not metric.factors:
            metric.update(h, columns if fresh else None)
            self.spent *= not fresh
        doubt = GRAM_DOUBT if metric.factors else DIAGONAL_DOUBT
        residual = G * (-1.0 * live)
        search = metric.solve(residual)
        if fresh and metric.close:
            return search, doubt
        D, size = batch.zeros(), batch.inner(residual, search)
        first, gain, busy = size, np.zeros(len(size)), live
        for _ in range(int(min(MAX_STEPS, 20 + 2 * gram / one_pass))):
            bent = batch.add_ridge(batch.curve(search, h), search)
            curvature = batch.inner(search, bent)
            # With no curvature at all, the line search must find the length of the step.
            step = np.where(curvature > 0, ratio(size, curvature), gain == 0) * busy
            D += step * search
            gain = gain + step * size / 2
            enough = first * np.where(gain * doubt > goal, FORCING, FINAL_FORCING) ** 2
            residual -= step * bent
            solved, self.spent = metric.solve(residual), self.spent + one_pass
            size, before = batch.inner(residual, solved), size
            busy = busy & (size > enough) & (curvature > 0) & (size < RUNAWAY * first)
            if not busy.any() or batch.worker.expired:
                break
            search *= ratio(size, before) * busy
            search += solved
        metric.precise |= fresh and (self.spent > ROUGH_STEPS * one_pass or bool(busy.any()))
        return D, np.where(size <= enough, doubt, np.inf)
