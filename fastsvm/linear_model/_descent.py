"""Newton's method for one batch, with as many steps as can be on a smaller problem."""

import numpy as np

from fastsvm._core import Team
from fastsvm._inspection import evenly
from fastsvm._linear_solvers import Batch, ConjugateGradients, descend_by_newton
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._coupled_lasso import CoupledWorkingSets
from fastsvm.linear_model._lasso import WorkingSets
from fastsvm.linear_model._problem import Data, Limits, Result

# A sample of very tall data saved a fifth of the time over nine data sets, but none with a hinge.
ROWS_PER_COLUMN, FEWEST_ROWS, FEWEST_OF_A_CLASS = 50, 2000, 10
LEAST_ROW_SHARE, MOST_ROW_SHARE = 1 / 16, 1 / 6
SAMPLE_AIM = 1e-3  # about what the sample's optimum misses the true one by

# Leaving out columns under an L1 penalty halved the time on imdb and 20newsgroups.
FEWEST_COLUMNS, COLUMNS_PER_WEIGHT, MOST_COLUMN_SHARE = 2000, 3, 0.3
NEARLY = 0.6  # of the pull that moves a weight from zero: such a column may soon have all of it
PARTIAL_AIM = 0.05  # while some columns that want a weight are left out


def descend(
    batch: Batch, team: Team, W: Floats, U: Floats | None, warm: bool, limits: Limits
) -> Result:
    """Improve W in place. It is `warm` if near the optimum; U is a guess at a hinge's slopes."""
    if batch.data.rows is None:
        return _newton(batch, team, W, U, warm, limits)
    if not warm and (sample := _sample_of(batch)):
        _newton(sample, team, W, None, False, limits._replace(aim=SAMPLE_AIM))
    wide = MOST_COLUMN_SHARE * batch.data.n_columns > FEWEST_COLUMNS
    if batch.objective.l1 and wide:
        return _on_likely_columns(batch, team, W, limits)
    return _newton(batch, team, W, U, warm, limits)


def _newton(
    batch: Batch, team: Team, W: Floats, U: Floats | None, warm: bool, limits: Limits
) -> Result:
    sets = CoupledWorkingSets if batch.objective.coupled else WorkingSets
    finder = sets(batch, team) if batch.objective.l1 else ConjugateGradients(batch)
    return Result(W, *descend_by_newton(batch, finder, W, U, warm, limits))


def _sample_of(batch: Batch) -> Batch | None:
    """The same problems on some of the rows, if that is worth solving first."""
    data = batch.data
    size = max(ROWS_PER_COLUMN * data.n_columns, FEWEST_ROWS, int(LEAST_ROW_SHARE * data.n_rows))
    if size > MOST_ROW_SHARE * data.n_rows or batch.objective.kinked:
        return None
    ids = evenly(data.n_rows, size)
    costs = batch.costs[ids] * (data.n_rows / size)
    sides = [costs > 0] if batch.targets is not None else [costs > 0, costs < 0]
    if min(side.sum(axis=0)[batch.used].min() for side in sides) < FEWEST_OF_A_CLASS:
        return None
    targets = None if batch.targets is None else batch.targets[ids]
    return Batch(batch.objective, Data(data.X[ids]), costs, targets, batch.worker)


def _on_likely_columns(batch: Batch, team: Team, W: Floats, limits: Limits) -> Result:
    """If no column that was left out wants a weight, the gap of the others is that of all."""
    zeros = np.zeros(1 if batch.objective.coupled else W.shape[1])
    pulls, n_iter = _pulls(batch, batch.derive(batch.scores(W), None, zeros, None, zeros)[0]), 0
    while n_iter < limits.max_iter - 1 and not batch.worker.expired:
        columns = _likely_columns(W, pulls)
        if not 0 < len(columns) < MOST_COLUMN_SHARE * len(pulls):
            break
        aim = PARTIAL_AIM if _any_left_out(pulls, columns) else limits.aim
        own = limits._replace(aim=aim, max_iter=limits.max_iter - 1 - n_iter)
        data, rows = Data(batch.data.X[:, columns]), np.append(columns, -1)
        part = Batch(batch.objective, data, batch.costs, batch.targets, batch.worker)
        result = _newton(part, team, W[rows], None, True, own)
        W[rows], pulls, n_iter = result.W, _pulls(batch, result.U), n_iter + result.n_iter
        if result.gap.max() <= limits.aim and not _any_left_out(pulls, columns):
            return result._replace(W=W, n_iter=n_iter)
    result = _newton(batch, team, W, None, True, limits._replace(max_iter=limits.max_iter - n_iter))
    return result._replace(n_iter=n_iter + result.n_iter)


def _pulls(batch: Batch, U: Floats) -> Floats:
    """By column of X: how hard slopes U pull on any of its weights, as a share of the penalty."""
    G, limit = batch.moments(U, False)[:-1], batch.objective.l1
    return np.asarray(np.abs(G[:, 0]) / limit if G.shape[1] == 1 else np.abs(G).max(axis=1) / limit)


def _likely_columns(W: Floats, pulls: Floats) -> Array:
    held = np.asarray(W[:-1].any(axis=1))
    columns = np.flatnonzero(held | (pulls > NEARLY))
    room = max(FEWEST_COLUMNS, COLUMNS_PER_WEIGHT * int(np.count_nonzero(held)))
    if len(columns) <= room:
        return columns
    urges = np.where(held[columns], np.inf, pulls[columns])
    return np.sort(columns[np.argpartition(-urges, room)[:room]])


def _any_left_out(pulls: Floats, columns: Array) -> bool:
    return bool(np.count_nonzero(pulls > 1) > np.count_nonzero(pulls[columns] > 1))
