"""Few rows and many dense columns: train on the rows' coordinates in the space that they span.

Under an L2 penalty the weights lie in that space, so the model is the same.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from fastsvm import _core, _linear_core
from fastsvm._linear_core import GROUP
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._problem import Data, Objective, share_out, width_for

MAX_ROWS, MAX_ROWS_FOR_EACH_SCORE = 2000, 600  # beyond these, coordinate ascent costs less
MIN_ASPECT = 2  # columns for each row
BLOCK_VALUES = 1 << 20
CLEAR = 1e-9  # of the largest squared length: a pivot above this is well clear of rounding


@dataclass
class RowSpace:
    whole: Data
    reduced: Data
    centre: Floats | None
    basis: Array  # the rows that span the space

    def project(self, W: Floats, worker: _core.Worker) -> Floats:
        """Weights for the coordinates that give the same scores as W."""
        z = self.whole.scores(W, worker)
        level = W[-1] if self.centre is None else z.mean(axis=0)
        V = solve_triangular(self.reduced.X[self.basis], z[self.basis] - level, lower=True)
        return np.vstack([V, level])

    def lift(self, V: Floats, worker: _core.Worker) -> Floats:
        """The weights on the columns that V stands for."""
        size = V.shape[1]
        T = np.zeros((self.whole.n_rows, width_for(size)))
        T[self.basis, :size] = solve_triangular(self.reduced.X[self.basis].T, V[:-1])
        if self.centre is not None:
            T -= T.mean(axis=0)
        W = _linear_core.moments(_core.Rows(self.whole.X), T, False, worker)[:, :size].copy()
        W[-1] = V[-1] - (0 if self.centre is None else self.centre @ W[:-1])
        return W


def row_space_pays(data: Data, objective: Objective, n_scores: int) -> bool:
    most = min(MAX_ROWS, MAX_ROWS_FOR_EACH_SCORE * (1 + n_scores // GROUP))
    local_and_dense = not data.sparse and data.rows is not None
    few = data.n_rows <= min(most, data.n_columns / MIN_ASPECT)
    return local_and_dense and few and not objective.l1


def row_space(data: Data, objective: Objective, team: _core.Team) -> RowSpace | None:
    """None if some columns are so large that they drown the others."""
    n, d = data.n_rows, data.n_columns
    centre = data.X.mean(axis=0, dtype=np.float64) if objective.constant == np.inf else None
    width = BLOCK_VALUES // max(n, 256)
    starts = range(0, d, width)

    def part(at: int, worker: _core.Worker) -> Floats:
        gram = np.zeros((n, n))
        for start in starts[at :: team.size]:
            own = slice(start, start + width)
            block = data.X[:, own] - (np.zeros(1) if centre is None else centre[own])
            gram += block @ block.T
            worker.check()
        return gram

    gram = np.sum(share_out(team, part, min(team.size, len(starts))), axis=0)
    if not np.isfinite(gram).all():
        return None
    factor, pivots, rank, _ = dpstrf(gram, lower=True)
    if rank < max(n / 2, 1) or factor[rank - 1, rank - 1] ** 2 <= CLEAR * factor[0, 0] ** 2:
        return None
    coordinates = np.empty((n, rank))
    coordinates[pivots - 1] = np.tril(factor)[:, :rank]
    return RowSpace(data, Data(coordinates), centre, pivots[:rank] - 1)
