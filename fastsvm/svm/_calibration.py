"""Platt scaling: a sigmoid fitted to scores that held-out rows get from the other folds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastsvm import _core
from fastsvm._typing import Array, Floats
from fastsvm.svm._bench import Bench
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._duplicates import Merger

# Chosen on the main benchmark suite: more folds, rows or precision leave log loss as it is.
N_FOLDS = 3
MIN_CLASS_ROWS = 5
FOLD_TOL = 0.2  # on a margin of 1; two parameters average such errors out
NEAR_MARGIN = 1.5  # rows beyond this stay out of a fold's fit
CERTAIN = 40.0  # log odds against a class that has no weight


def fold_weights(merger: Merger, strata: Array, weights: Floats, random_state: Any) -> Floats:
    """The weight of each merged row in each fold. Rows of a stratum are dealt out in turn."""
    rows = np.flatnonzero(weights > 0)
    rows = check_random_state(0 if random_state is None else random_state).permutation(rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    places = np.arange(len(rows)) % N_FOLDS * len(merger.ids) + merger.positions[rows]
    totals = np.bincount(places, weights[rows], N_FOLDS * len(merger.ids))
    return totals.reshape(N_FOLDS, -1).astype(float)


def calibrate(
    bench: Bench,
    solve: Callable[[Bench, Floats, Start], Solution],
    signs: Floats,
    folds: Floats,
    whole: Solution,
    *,
    n_rivals: int,
    keep_far_rows: bool,
) -> tuple[float, float]:
    """The slope and shift of the log odds of the positive class.

    `solve(bench, weights, start)` fits one fold's model, starting from `whole`, the model of all
    rows. Only support vectors are held out: leaving out any other row would not change `whole`,
    so it has its held-out score already. If a class has too few rows to hold any out, or time
    is up, `whole` scores them all. `keep_far_rows` is for ν, which counts every row.
    """
    # A class's pairs share Platt's smoothing, since their doubts add up when they are coupled.
    smoothing = n_rivals**-0.75
    present, weights = folds > 0, folds.sum(axis=0)
    n_positive = np.count_nonzero(present & (signs > 0))
    fewest = min(n_positive, np.count_nonzero(present) - n_positive)
    if fewest == 0:
        return 0.0, CERTAIN * whole.intercept
    fitted = _scores(bench, whole, np.arange(len(signs)))
    if fewest < MIN_CLASS_ROWS:
        return _core.fit_sigmoid(fitted, signs * weights, smoothing)
    support = whole.coef != 0
    others = ~support & (weights > 0)
    scores, signed = [fitted[others]], [(signs * weights)[others]]
    near = weights if keep_far_rows else weights * (support | (signs * fitted < NEAR_MARGIN))
    rough = bench._replace(limits=bench.limits._replace(tol=max(bench.limits.tol, FOLD_TOL)))
    for held_weights in folds * support:
        held, model = held_weights.nonzero()[0], whole
        if len(held) and not bench.worker.expired:
            model = solve(rough, near - held_weights, whole.start)
        scores.append(_scores(bench, model, held))
        signed.append((signs * held_weights)[held])
    return _core.fit_sigmoid(np.concatenate(scores), np.concatenate(signed), smoothing)


def _scores(bench: Bench, model: Solution, rows: Array) -> Floats:
    return bench.multiply(model.coef, rows, within=FOLD_TOL) + model.intercept
