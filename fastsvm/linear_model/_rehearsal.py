"""On very tall data, Newton's first steps cost far less on a sample of the rows.

This saved a fifth of the time over nine data sets with smooth losses, and nothing with hinges.
"""

import numpy as np

from fastsvm._linear_solvers import Batch
from fastsvm.linear_model._problem import Data

REHEARSAL_AIM = 1e-3  # about what the sample's optimum misses the true one by
ROWS_PER_COLUMN, FEWEST_ROWS, FEWEST_OF_A_CLASS = 50, 2000, 10
LEAST_SHARE, MOST_SHARE = 1 / 16, 1 / 6
GOLDEN = (5**0.5 - 1) / 2


def rehearsal(batch: Batch) -> Batch | None:
    """The same problems on a sample, if that is worth solving first."""
    data = batch.data
    size = max(ROWS_PER_COLUMN * data.n_columns, FEWEST_ROWS, int(LEAST_SHARE * data.n_rows))
    if size > MOST_SHARE * data.n_rows or batch.objective.kinked or data.rows is None:
        return None
    # One row from each stretch, at irregular places that no period in the data can match.
    places, stretch = np.arange(size), data.n_rows // size
    ids = places * data.n_rows // size + (places * GOLDEN % 1 * stretch).astype(np.intp)
    costs = batch.costs[ids] * (data.n_rows / size)
    sides = [costs > 0] if batch.targets is not None else [costs > 0, costs < 0]
    if min(side.sum(axis=0)[batch.used].min() for side in sides) < FEWEST_OF_A_CLASS:
        return None
    targets = None if batch.targets is None else batch.targets[ids]
    return Batch(batch.objective, Data(data.X[ids]), costs, targets, batch.worker)
