"""Newton steps within an L1 subproblem, where coordinate descent only crawls.

It does along columns that nearly cancel, as one-hot columns do, and between classes that compete
for the same rows.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from fastsvm._linear_solvers import Subproblem
from fastsvm._typing import Floats, Matrix

MAX_LEAPS, MAX_LEAP_SIDE = 4, 1000


def gram_of(A: Matrix) -> Floats:
    return (A @ A.T).toarray() if sp.issparse(A) else A @ A.T


def leap(problems: Sequence[Subproblem], links: Sequence[Floats] = ()) -> None:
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
        hessian -= gram_of(stacked)
    for problem, own, A, end in zip(problems, free, blocks, ends, strict=True):
        (g, l1, l2, _, start), w = problem.terms[:, own], problem.w[own]
        hessian[end - len(own) : end, end - len(own) : end] = gram_of(A) + np.diag(l2)
        parts.append([w, l1, g + A @ problem.residual + l2 * (w - start) + l1 * np.sign(w)])
    moved = np.split(_steps_to_zeros(hessian, *np.hstack(parts)), ends[:-1])
    for problem, own, A, w in zip(problems, free, blocks, moved, strict=True):
        problem.residual += (w - problem.w[own]) @ A
        problem.w[own] = w


def _steps_to_zeros(hessian: Floats, w: Floats, l1: Floats, slope: Floats) -> Floats:
    """A few Newton steps, each up to the first penalised weight that reaches zero."""
    for _ in range(MAX_LEAPS):
        moving, step = (w != 0) | (l1 == 0), np.zeros(len(w))
        step[moving] = -np.linalg.solve(hessian[np.ix_(moving, moving)], slope[moving])
        if not step @ slope < 0:  # rounding has spoilt the Hessian
            break
        room = np.where((w * step < 0) & (l1 > 0), -w / step, np.inf)
        share = min(room.min(), 1)
        w, slope = np.where(room > share, w + share * step, 0), slope + share * hessian @ step
        if share == 1:
            break
    return w
