"""Scores that are linear in a row, for every model that has them."""

from typing import Any

import numpy as np

from fastsvm import _core, _linear_core
from fastsvm._resources import threads_for
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, Matrix

SHORT_ROW = 32  # scores; NumPy's vector code wins on longer rows


def linear_scores(X: Matrix, coef: Any, intercept: Any, n_jobs: int | None) -> Floats:
    """`X @ coef.T + intercept` in float64, with the same bits whatever rows are scored together.

    `coef` has a row for each score, and is read in place if it is in Fortran order.
    """
    coef = np.atleast_2d(dense(coef, "coef_"))
    W = np.ascontiguousarray(coef.T, np.float64)
    if W.ndim != 2 or len(W) != X.shape[1] or not W.size:
        raise ValueError(f"The weights have shape {coef.shape}, but X has {X.shape[1]} columns.")
    offsets = np.empty(W.shape[1])
    offsets[:] = intercept
    # Beside other busy threads, starting one can cost far more than it saves on a short pass.
    cycles = (X.size * (0.3 if isinstance(X, np.ndarray) else 1) + 15 * X.shape[0]) * (
        1 + W.shape[1] / 8
    )
    with _core.Team(threads_for(cycles, n_jobs)) as team:
        return _linear_core.scores(_core.Rows(X), W, offsets, team.workers[0])


def winners(scores: Floats) -> Array:
    """The column of each row's highest score. A lone score picks the second class if positive."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).view(np.uint8)
    plain = scores.dtype == np.float64 and scores.flags.c_contiguous
    if plain and scores.shape[1] <= SHORT_ROW < len(scores):
        return _linear_core.highest_columns(scores)
    return scores.argmax(axis=1)


def put_ahead(shares: Floats, chosen: Array) -> Floats:
    """Where probabilities have saturated and tie, let each row's winner lead by a rounding step."""
    tied = np.flatnonzero(winners(shares) != chosen)
    shares[tied, chosen[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
    return shares
