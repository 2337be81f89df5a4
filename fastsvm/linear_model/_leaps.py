"""Newton steps within an L1 subproblem, where coordinate descent only crawls.

It does along columns that nearly cancel, as one-hot columns do, and between classes that compete
for the same rows.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from fastsvm._core import Rows, Worker
from fastsvm._linear_solvers import Factor, Subproblem, gram
from fastsvm._typing import Floats, Matrix

MAX_LEAP_SIDE = 1000
# Steps in a leap: the fewest, and more for as long as their cubed sides add up to this. With only
# the fewest, offset columns and no free intercept took twenty times the Newton steps.
FEWEST_STEPS, SPARE_WORK = 4, 3e8


def _gram(A: Matrix, worker: Worker) -> Floats:
    """A Aᵀ"""
    return gram(Rows(A.T.tocsr() if sp.issparse(A) else A.T), worker)


def _times(A: Matrix, x: Floats) -> Floats:
    """A x, without waking BLAS's threads."""
    return A @ x if sp.issparse(A) else np.einsum("ij,j->i", A, x)


def leap(problems: Sequence[Subproblem], worker: Worker, links: Sequence[Floats] = ()) -> None:
    """Move the non-zero weights of all `problems` at once. `links` couple them, as classes."""
    free = [np.flatnonzero((problem.w != 0) | (problem.terms[1] == 0)) for problem in problems]
    ends = np.cumsum([len(own) for own in free])
    if not 0 < ends[-1] <= MAX_LEAP_SIDE:
        return
    blocks = [problem.A.matrix()[own] for problem, own in zip(problems, free, strict=True)]
    hessian, parts = np.zeros((ends[-1], ends[-1])), []
    if links:
        linked = [A * link for A, link in zip(blocks, links, strict=True)]
        stacked = sp.vstack(linked, "csr") if any(map(sp.issparse, linked)) else np.vstack(linked)
        hessian -= _gram(stacked, worker)
    for problem, own, A, end in zip(problems, free, blocks, ends, strict=True):
        (g, l1, l2, _, start), w = problem.terms[:, own], problem.w[own]
        hessian[end - len(own) : end, end - len(own) : end] = _gram(A, worker) + np.diag(l2)
        slope = g + _times(A, problem.residual) + l2 * (w - start) + l1 * np.sign(w)
        parts.append([w, l1, slope])
    w, l1, slope = np.hstack(parts)
    moved = np.split(_steps_to_zeros(hessian, w, l1, slope, worker), ends[:-1])
    for problem, own, A, w in zip(problems, free, blocks, moved, strict=True):
        problem.residual += _times(A.T, w - problem.w[own])
        problem.w[own] = w


def _steps_to_zeros(
    hessian: Floats, w: Floats, l1: Floats, slope: Floats, worker: Worker
) -> Floats:
    """A few Newton steps, each up to the first penalised weight that reaches zero."""
    for _ in range(FEWEST_STEPS + int(min(len(w), SPARE_WORK / len(w) ** 3))):
        moving, step = (w != 0) | (l1 == 0), np.zeros(len(w))
        try:
            step[moving] = -Factor(hessian[moving][:, moving], worker).solve(slope[moving])
        except np.linalg.LinAlgError:  # rounding has spoilt the Hessian
            break
        room = np.where((w * step < 0) & (l1 > 0), -w / step, np.inf)
        share = min(room.min(), 1)
        w = np.where(room > share, w + share * step, 0)
        slope = slope + share * _times(hessian, step)
        if share == 1:
            break
    return w
