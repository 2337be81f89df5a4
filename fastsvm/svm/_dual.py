"""Each kernel machine's dual problem, in the solver's form (see `_engine/problem.pxd`).

They are those of Chang and Lin, "LIBSVM", ACM TIST 2, 2011, with each row's bound multiplied
by its weight. A variable β is LIBSVM's α times the sign of its class.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsvm._core import Outcome, Status, feasible
from fastsvm._typing import Floats
from fastsvm.svm._bench import Bench

MARGIN_FLOOR = 1e-5  # of the longest row in feature space; float64 resolves little less
LEAST_NU_SCALE = 1e-9  # of the largest Kβ; a ν-SVC margin level below this is no margin at all
GROWING_SHARE = 0.05  # of support vectors at their bounds, above which a start is scaled with C


class Start(NamedTuple):
    """Coefficients to start near, which were bounded by `limit` times their rows' weights."""

    coef: Floats
    limit: float


class Solution(NamedTuple):
    coef: Floats
    limit: float
    intercept: float
    squared_norm: float  # of the weight vector in feature space
    outcome: Outcome

    @property
    def start(self) -> Start:
        return Start(self.coef, self.limit)


def constant(n_rows: int, value: float) -> Solution:
    """The solution of a problem that lacks a class."""
    return Solution(
        np.zeros(n_rows), 1.0, value, 0.0, Outcome(Status.OPTIMAL, (value, 0.0), 0.0, 0.0, 0, False)
    )


def classify(
    bench: Bench, signs: Floats, weights: Floats, start: Start | None, C: float
) -> Solution:
    bound = signs * _bounds(weights, C)
    low, high = np.minimum(bound, 0), np.maximum(bound, 0)
    beta = np.zeros(len(signs))
    if start is not None:
        beta = feasible(_rescaled(start, weights, C), low, high, 0)
    if math.isinf(C):
        outcome = _solve_hard(bench, signs, low, high, beta, 1.0, "separate the classes")
    else:
        outcome = bench.solve(signs, low, high, beta)
    return _solution(beta, C, signs, beta, outcome)


def _bounds(weights: Floats, C: float) -> Floats:
    return np.where(weights > 0, C, 0) if math.isinf(C) else C * weights


def _solve_hard(
    bench: Bench, p: Floats, low: Floats, high: Floats, beta: Floats, spread: float, aim: str
) -> Outcome:
    """With C=inf the optimal objective is -‖w‖² / 2, so a floor on the margin bounds it.

    `spread` is the size of the targets, which the margin is measured against.
    """
    least, scale = MARGIN_FLOOR * math.sqrt(bench.kernel.peak), min(spread, 1.0)
    floor = max(-0.5 * spread * spread / max(least * least, 1e-300), -1e300)
    outcome = bench.solve(p, low, high, beta, scale=scale, floor=floor)
    if outcome.status == Status.UNBOUNDED:  # single precision may have led it astray
        beta[:] = 0
        outcome = bench.solve(p, low, high, beta, scale=scale, floor=floor, exact=True)
    if outcome.status == Status.UNBOUNDED:
        raise ValueError(
            f"C=inf asks for a hard margin, but this kernel cannot {aim}: any margin is narrower "
            f"than the numerical floor of {2 * least:.3g}. Use a finite C."
        )
    return outcome


def classify_nu(
    bench: Bench, signs: Floats, weights: Floats, start: Start | None, nu: float
) -> Solution:
    """The margin comes out at some level r, and the model is β / r.

    So the solver runs again until its tolerance is `tol` times r. Then `tol` means what it does
    for C-SVC.
    """
    sides = signs > 0, signs < 0
    total = min(nu * weights.sum() / 2, *(weights[side].sum() for side in sides))
    low, high = np.minimum(signs * weights, 0), np.maximum(signs * weights, 0)
    beta = np.zeros(len(signs)) if start is None else start.coef / start.limit
    for side, side_total in zip(sides, (total, -total), strict=True):
        beta[side] = feasible(beta[side], low[side], high[side], side_total)
    p, least = np.zeros(len(signs)), LEAST_NU_SCALE * total * max(bench.kernel.peak, 1e-100)
    scale, steps = min(1.0, total * bench.kernel.peak) or 1.0, 0
    while True:
        outcome = bench.solve(p, low, high, beta, scale=scale, n_sides=2, steps_taken=steps)
        r = (outcome.levels[1] - outcome.levels[0]) / 2
        if scale <= max(r, least) or outcome.status != Status.OPTIMAL:
            break
        scale, steps = max(least, min(0.9 * r, scale / 2), scale / 100), outcome.steps
    if r < least:
        r = max(least, outcome.gap)
        if outcome.status in (Status.OPTIMAL, Status.IMPRECISE):
            outcome = outcome._replace(status=Status.UNBOUNDED)
    outcome = outcome._replace(gap=outcome.gap / r, objective=outcome.objective / (r * r))
    return Solution(beta / r, 1 / r, sum(outcome.levels) / (2 * r), 2 * outcome.objective, outcome)


def regress(
    bench: Bench, y: Floats, weights: Floats, start: Start | None, C: float, epsilon: float
) -> Solution:
    """A row has a variable for lying above the tube, and one for lying below."""
    low, high = _two_sided_box(_bounds(weights, C))
    beta = np.zeros(len(low))
    if start is not None:
        beta = _halves(feasible(_rescaled(start, weights, C), low[len(y) :], high[: len(y)], 0))
    mean, spread = _moments(y, weights)
    p = np.concatenate([y - mean - epsilon, y - mean + epsilon])
    if math.isinf(C):
        outcome = _solve_hard(bench, p, low, high, beta, spread, "fit every row within epsilon")
    else:
        outcome = bench.solve(p, low, high, beta, scale=min(spread, 1.0))
    solution = _solution(beta[: len(y)] + beta[len(y) :], C, p, beta, outcome)
    return solution._replace(intercept=solution.intercept + mean)


def regress_nu(
    bench: Bench, y: Floats, weights: Floats, start: Start | None, C: float, nu: float
) -> Solution:
    n, total = len(y), C * nu * weights.sum() / 2
    low, high = _two_sided_box(C * weights)
    beta = np.zeros(2 * n) if start is None else _halves(start.coef * (C / start.limit))
    beta[:n] = feasible(beta[:n], low[:n], high[:n], total)
    beta[n:] = feasible(beta[n:], low[n:], high[n:], -total)
    mean, spread = _moments(y, weights)
    p = np.tile(y - mean, 2)
    outcome = bench.solve(p, low, high, beta, scale=min(spread, 1.0), n_sides=2)
    solution = _solution(beta[:n] + beta[n:], C, p, beta, outcome)
    return solution._replace(intercept=sum(outcome.levels) / 2 + mean)


def enclose(bench: Bench, weights: Floats, start: Start | None, nu: float) -> Solution:
    zeros, total = np.zeros(len(weights)), nu * weights.sum()
    beta = feasible(zeros if start is None else start.coef, zeros, weights, total)
    outcome = bench.solve(
        zeros, zeros, weights, beta, scale=min(total * bench.kernel.peak, 1.0) or 1.0
    )
    return _solution(beta, 1.0, zeros, beta, outcome)


def _solution(coef: Floats, limit: float, p: Floats, beta: Floats, outcome: Outcome) -> Solution:
    squared_norm = 2 * (outcome.objective + float((p * beta).sum()))
    return Solution(coef, limit, outcome.levels[0], squared_norm, outcome)


def _moments(y: Floats, weights: Floats) -> tuple[float, float]:
    """The mean and standard deviation; a small deviation tightens `tol` in proportion."""
    shares = weights / weights.sum()
    origin = y[weights.argmax()]
    mean = origin + float((shares * (y - origin)).sum())
    with np.errstate(over="ignore"):
        return mean, math.sqrt((shares * np.minimum(np.square(y - mean), 1e300)).sum()) or 1.0


def _two_sided_box(bound: Floats) -> tuple[Floats, Floats]:
    zeros = np.zeros(len(bound))
    return np.concatenate([zeros, -bound]), np.concatenate([bound, zeros])


def _halves(coef: Floats) -> Floats:
    return np.concatenate([np.maximum(coef, 0), np.minimum(coef, 0)])


def _rescaled(start: Start, weights: Floats, C: float) -> Floats:
    """Coefficients at their bounds tend to grow with C, and free ones to stay as they are."""
    if start.limit == C or math.inf in (start.limit, C):
        return start.coef
    sizes = np.abs(start.coef)
    bounded = np.count_nonzero(sizes > start.limit * (1 - 1e-9) * weights)
    growing = bounded > GROWING_SHARE * np.count_nonzero(sizes)
    return start.coef * (C / start.limit) if growing else start.coef
