"""The folds of Platt scaling, whose sigmoid is fitted to the scores of held-out rows."""

from typing import Any

import numpy as np

from fastsvm._typing import Array, Floats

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
    if not isinstance(random_state, np.random.RandomState):
        random_state = np.random.RandomState(random_state or 0)
    rows = random_state.permutation(rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    places = np.arange(len(rows)) % N_FOLDS * size + positions[rows]
    return np.bincount(places, weights[rows], N_FOLDS * size).reshape(N_FOLDS, -1).astype(float)
