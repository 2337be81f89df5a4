"""Newton's method on the primal problem.

A hinge is smoothed, and the smoothing is made exact by the method of multipliers: each time the
smooth problem is nearly solved, it is centred anew on the current slopes, and sharpened.

The fit stops on the duality gap. That bound is far too cautious on columns in large units, and
there is none without a penalty, so two Newton decrements in a row that are far below the goal also
end it. One may be small only because rows that are about to leave a hinge hold the step back.
"""

import numpy as np

from fastsvm._typing import Array, Floats
from fastsvm.linear_model._conjugate import ConjugateGradients
from fastsvm.linear_model._lasso import WorkingSets
from fastsvm.linear_model._problem import Batch, Limits, Position, Result, check_finite, ratio

# In units of a typical residual. The first smoothing spans all rows, as least squares does.
COLD_SMOOTHING, WARM_SMOOTHING, LEAST_SMOOTHING = 2.5, 0.3, 1e-7
# These four took the fewest steps over eleven problems, from separable to very noisy ones.
NEARLY_SOLVED = 0.1  # a decrement of this share of the gap that the smoothing leaves ...
WHOLE_STEP = 0.8  # ... and a step this long
SLOW_GAIN = 0.25  # if a new centre leaves more of that gap, the smoothing is cut ...
SHARPENING = 0.4  # ... to this share
MAX_TRIALS = 40
# Where a hinge loses less than this share of the objective, its rows pin the step however far off
# the optimum is. Only the duality gap can end such a fit.
HARD_MARGIN = 1e-4


class Point:
    """The scores z of the rows, with the slopes u and curvatures h of their losses."""

    def __init__(self, batch: Batch, W: Floats, U: Floats | None, warm: bool) -> None:
        self.batch, self.z = batch, batch.scores(W)
        self.dz: Floats | None = None
        self._buffers: tuple[Floats, ...] = ()
        self.anchor, (self.smoothing, self.slack) = None, np.zeros((2, batch.n_problems))
        if batch.objective.kinked:
            self.anchor = batch.blank() if U is None else U
            self.smoothing += batch.unit * (WARM_SMOOTHING if warm else COLD_SMOOTHING)
        self._derive(None, np.zeros(batch.n_problems))

    def _derive(self, dz: Floats | None, step: Floats) -> Floats:
        at = Position(self.z, dz, step, self.anchor, self.smoothing)
        self.u, self.h, along = self.batch.derive(at, self._buffers)
        self._buffers = self.u, self.h
        return along

    def recentre(self, chosen: Array, slack: Floats) -> None:
        """Update the multipliers of the `chosen` problems, whose smoothing leaves such gaps."""
        assert self.anchor is not None
        self.anchor = self.batch.choose(chosen, self.u, self.anchor)
        sharper = np.maximum(SHARPENING * self.smoothing, LEAST_SMOOTHING * self.batch.unit)
        self.smoothing = np.where(
            chosen & (slack > SLOW_GAIN * self.slack), sharper, self.smoothing
        )
        self.slack = np.where(chosen, slack, self.slack)
        self._derive(None, np.zeros(len(chosen)))

    def advance(self, W: Floats, D: Floats, fall: Floats, kinks: Floats | float) -> Floats:
        """Move W to about the lowest point along D, where the objective starts to `fall` so fast.

        `kinks` is what the whole step adds to the L1 penalty. It is spread evenly along the
        step, and the whole step is preferred, since only that leaves exact zeros.
        """
        batch, lasso = self.batch, self.batch.objective.l1 > 0
        self.dz = batch.scores(D, self.dz)
        tilt, bend = batch.ridge(W, D) + kinks, batch.ridge(D, D)
        step, busy = (fall > 0).astype(np.float64), fall > 0
        low, high = np.zeros(len(step)), np.full(len(step), np.inf)
        for trial in range(MAX_TRIALS + 1):
            slope, curvature = self._derive(self.dz, step)
            slope, curvature = slope + tilt + step * bend, curvature + bend
            # A small rise may follow a steep one, unless the objective is still well curved.
            rise = (0.6 if lasso else 0.1) * fall * (step * curvature > 0.3 * fall)
            busy &= ~((slope <= rise) & (slope >= -0.15 * fall) | lasso & (step == 1) & (slope < 0))
            if not busy.any() or trial == MAX_TRIALS:
                break
            low, high = np.where(slope < 0, step, low), np.where(slope < 0, high, step)
            guess = step - ratio(slope, curvature)
            middle = np.where(low > 0, np.sqrt(low * np.minimum(high, 16 * low)), high / 8)
            inside = (guess > low) & (guess < np.minimum(high, 8 * step)) & (trial % 4 < 3)
            guess = np.where(inside, guess, middle) if trial < MAX_TRIALS - 1 else low
            step = np.where(busy, guess, step)
        W += step * D
        self.z = batch.move(self.z, self.dz, step)
        return step


def newton(batch: Batch, W: Floats, U: Floats | None, warm: bool, limits: Limits) -> Result:
    """Improve W in place, in at least one step. U is a guess at the slopes of a hinge."""
    objective, point = batch.objective, Point(batch, W, U, warm)
    finder = (WorkingSets if objective.l1 else ConjugateGradients)(batch)
    lower, distance = np.zeros(batch.n_problems), np.full(batch.n_problems, np.inf)
    # With no penalty the objective may tend to zero, so gaps count against the total cost.
    floor = 0 if objective.l1 or objective.l2 else batch.masses.max()
    for n_iter in range(limits.max_iter + 1):
        G = batch.add_ridge(batch.moments(point.u)[0], W)
        loss, slack = batch.assess(point.z, point.u if objective.kinked else None)
        slack = (slack + batch.total(abs(G[-1])) * point.smoothing) * objective.kinked
        penalty = batch.penalty(W)
        value, (stretch, best) = loss + penalty, batch.stretch(loss, penalty)
        check_finite(value + batch.inner(G, G))
        lower = np.maximum(lower, value - slack - finder.bound(W, G, point.z, point.u))
        gap = ratio(np.maximum(best - lower, 0), np.maximum(best, floor))
        live = (gap > limits.aim) | (n_iter == 0) & (value > 0)
        if (limits.tick(gap.max()) and n_iter) or not live.any() or n_iter == limits.max_iter:
            break
        D, doubt = finder.direction(W, G, point.h, live, limits.aim * np.maximum(best, floor))
        kinks = batch.lasso(W + D) - batch.lasso(W) if objective.l1 else 0.0
        fall = -batch.inner(G, D) - kinks
        check_finite(fall)
        telling = live & ((loss - slack > HARD_MARGIN * value) | objective.logits)
        distance, before = np.where(telling, doubt * abs(fall) / 2, np.inf), distance
        lower = np.fmax(lower, value - slack - np.maximum(distance, before))
        step = point.advance(W, D, fall, kinks)
        if objective.kinked:
            solved = (fall / 2 < NEARLY_SOLVED * slack) & (
                (step > WHOLE_STEP) | (doubt * fall < slack)
            )
            if (ready := live & solved & (slack > limits.aim / 2 * value)).any():
                point.recentre(ready, slack)
                distance[ready] = np.inf
    return Result(np.multiply(W, stretch, out=W), point.u, best, gap, n_iter)
