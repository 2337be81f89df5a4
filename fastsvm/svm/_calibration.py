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

N_FOLDS = 5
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
    solve: Callable[[Floats, Start], Solution],
    signs: Floats,
    folds: Floats,
    whole: Solution,
) -> tuple[float, float]:
    """The slope and shift of the log odds of the positive class.

    `solve(weights, start)` fits one fold's model, starting from `whole`, the model of all rows.
    That model scores the rows itself if a class has too few to hold any out, or time is up.
    """
    present = folds > 0
    counts = [np.count_nonzero(present & side) for side in (signs > 0, signs < 0)]
    if not all(counts):
        return 0.0, CERTAIN * whole.intercept
    scores, weights = [], []
    for fold in range(N_FOLDS):
        held = np.flatnonzero(present[fold])
        model = whole
        if min(counts) >= N_FOLDS and not bench.worker.expired:
            model = solve(np.delete(folds, fold, axis=0).sum(axis=0), whole.start)
        scores.append(bench.multiply(model.coef, held, exact=model.outcome.exact) + model.intercept)
        weights.append(signs[held] * folds[fold, held])
    return _core.fit_sigmoid(np.concatenate(scores), np.concatenate(weights))
