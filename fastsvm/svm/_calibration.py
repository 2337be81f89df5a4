"""Platt scaling: a sigmoid fitted to scores that held-out rows get from the other folds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastsvm import _core
from fastsvm._typing import Array, Floats
from fastsvm.svm._bench import Bench
from fastsvm.svm._dual import Solution, Start

# Chosen on the main benchmark suite: more folds, rows or precision leave log loss as it is.
N_FOLDS = 3
MIN_CLASS_ROWS = 5
FOLD_TOL = 0.2  # on a margin of 1; two parameters average such errors out
NEAR_MARGIN = 1.5  # rows beyond this stay out of a fold's fit
CERTAIN = 40.0  # log odds against a class that has no weight


def fold_weights(positions: Array, strata: Array, weights: Floats, random_state: Any) -> Floats:
    """The weight at each position in each fold. Rows of a stratum are dealt out in turn.

    Identical rows may share a position.
    """
    rows, size = np.flatnonzero(weights > 0), positions.max() + 1
    rows = check_random_state(0 if random_state is None else random_state).permutation(rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    places = np.arange(len(rows)) % N_FOLDS * size + positions[rows]
    return np.bincount(places, weights[rows], N_FOLDS * size).reshape(N_FOLDS, -1).astype(float)


def rarer_class_size(signs: Floats, folds: Floats) -> int:
    present = folds > 0
    return int(min(np.count_nonzero(present & side) for side in (signs > 0, signs < 0)))


class Calibration:
    """The held-out scores of one binary problem, whose rows weigh `folds` times |`signs`|.

    Only the `support` is held out: leaving out any other row would not change the model of all
    rows, so its `fitted` score will do. So will all of them, if a class has too few rows.
    """

    def __init__(self, signs: Floats, folds: Floats, fitted: Floats, support: Array) -> None:
        self._signs, self._folds = signs, folds
        self._support = support & (rarer_class_size(signs, folds) >= MIN_CLASS_ROWS)
        signed = signs * folds.sum(axis=0)
        others = ~self._support & (signed != 0)
        self._scores, self._signed = [fitted[others]], [signed[others]]

    def held(self, fold: int) -> Floats:
        """What this fold's model must leave out of each row's weight."""
        return self._folds[fold] * self._support

    def record(self, fold: int, score: Callable[[Array], Floats]) -> None:
        """`score(rows)` gives the scores of this fold's model."""
        signed = self._signs * self.held(fold)
        if len(rows := signed.nonzero()[0]):
            self._scores.append(score(rows))
            self._signed.append(signed[rows])

    def sigmoid(self, n_rivals: int) -> tuple[float, float]:
        """The slope and shift of the log odds of the positive class."""
        # A class's pairs share Platt's smoothing, since their doubts add up when they are coupled.
        scores, signed = np.concatenate(self._scores), np.concatenate(self._signed)
        return _core.fit_sigmoid(scores, signed, n_rivals**-0.75)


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
    """The sigmoid of a kernel machine, `whole`.

    `solve(bench, weights, start)` fits one fold's model. If time is up, `whole` stands in.
    `keep_far_rows` is for ν, which counts every row.
    """
    if rarer_class_size(signs, folds) == 0:
        return 0.0, CERTAIN * whole.intercept
    fitted, support = _scores(bench, whole, np.arange(len(signs))), whole.coef != 0
    calibration, weights = Calibration(signs, folds, fitted, support), folds.sum(axis=0)
    near = weights if keep_far_rows else weights * (support | (signs * fitted < NEAR_MARGIN))
    rough = bench._replace(limits=bench.limits._replace(tol=max(bench.limits.tol, FOLD_TOL)))
    for fold in range(N_FOLDS):
        held, model = calibration.held(fold), whole
        if held.any() and not bench.worker.expired:
            model = solve(rough, near - held, whole.start)
        calibration.record(fold, partial(_scores, bench, model))
    return calibration.sigmoid(n_rivals)


def _scores(bench: Bench, model: Solution, rows: Array) -> Floats:
    return bench.multiply(model.coef, rows, within=FOLD_TOL) + model.intercept
