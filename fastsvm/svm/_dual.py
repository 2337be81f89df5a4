"""The duals of regression and one-class machines, in the form of `_engine/problem.pxd`.

They are those of Chang and Lin, "LIBSVM", ACM TIST 2, 2011, with each row's bound multiplied
by its weight. Classifiers are in `_margins.py`.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsvm._core import Kernel, Outcome, Status, feasible
from fastsvm._typing import Floats
from fastsvm.svm._bench import Bench

MARGIN_FLOOR = 1e-5  # of the longest row in feature space; float64 resolves little less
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
    sigmoid: tuple[float, float] | None = None  # Platt's slope and shift


def hard_floor(kernel: Kernel, spread: float) -> float:
    """With C=inf the optimal objective is -‖w‖² / 2, so a floor on the margin bounds it.

    `spread` is the size of the targets, which the margin is measured against.
    """
    return max(-0.5 * spread * spread / max(MARGIN_FLOOR**2 * kernel.peak, 1e-300), -1e300)


def require_margin(status: int, kernel: Kernel, aim: str) -> None:
    if status == Status.UNBOUNDED:
        raise ValueError(
            f"C=inf asks for a hard margin, but this kernel cannot {aim}: any margin is narrower "
            f"than the numerical floor of {2 * MARGIN_FLOOR * math.sqrt(kernel.peak):.3g}. "
            "Use a finite C."
        )


def regress(
    bench: Bench, y: Floats, weights: Floats, start: Start | None, C: float, epsilon: float
) -> Solution:
    """A row has a variable for lying above the tube, and one for lying below."""
    low, high = _two_sided_box(np.where(weights > 0, C, 0) if math.isinf(C) else C * weights)
    beta = np.zeros(len(low))
    if start is not None:
        beta = _halves(feasible(rescaled(start, weights, C), low[len(y) :], high[: len(y)], 0))
    mean, spread = _moments(y, weights)
    p = np.concatenate([y - mean - epsilon, y - mean + epsilon])
    floor = hard_floor(bench.kernel, spread) if math.isinf(C) else -math.inf
    outcome = bench.solve(p, low, high, beta, scale=min(spread, 1.0), floor=floor)
    require_margin(outcome.status, bench.kernel, "fit every row within epsilon")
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


def rescaled(start: Start, weights: Floats, C: float) -> Floats:
    """Coefficients at their bounds tend to grow with C, and free ones to stay as they are."""
    if start.limit == C or math.inf in (start.limit, C):
        return start.coef
    sizes = np.abs(start.coef)
    bounded = np.count_nonzero(sizes > start.limit * (1 - 1e-9) * weights)
    growing = bounded > GROWING_SHARE * np.count_nonzero(sizes)
    return start.coef * (C / start.limit) if growing else start.coef
