"""Approximations to each column's Hessian, which precondition Newton's equations.

The intercept is eliminated exactly, which centres the rows on their mean under the curvatures h.
What is left is either a diagonal or the Cholesky factor of a Gram matrix of sampled rows. Neither
changes with a column's unit or offset.
"""

import math

import numpy as np
from scipy.linalg.blas import dtrsv

from fastsvm import _core
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._problem import CALL_SECONDS, GRAM_BYTES, Batch, Data, Gram, share_out

MAX_GRAM_SIDE = 3000  # a factorisation cannot be interrupted, and this one takes 0.3 s
ROWS_PER_COLUMN = 8  # in a sample: conjugate gradients then gain a digit in three steps
AMPLE_ROWS_PER_COLUMN = 200  # such a sample needs no conjugate gradients
WHOLE = 1.5  # times the size of a sample: fewer rows are all taken


def sample_size(data: Data, n_columns: int, count: int) -> int:
    """Rows for each of `count` Hessians on `n_columns`: enough, or as many as a pass costs."""
    affordable = (data.pass_seconds(count) / count + 8 * CALL_SECONDS) / data.gram_row_seconds
    plenty = max(2 * AMPLE_ROWS_PER_COLUMN * n_columns, 8 * CALL_SECONDS / data.gram_row_seconds)
    return int(max(ROWS_PER_COLUMN * n_columns, min(affordable, plenty)))


def gram_seconds(data: Data, count: int, n_rows: float = math.inf) -> float:
    """The time to form and factorise `count` Gram matrices; infinite if they do not fit."""
    side = data.n_columns
    if side > MAX_GRAM_SIDE or 8 * count * side**2 > max(GRAM_BYTES, 4 * data.X.size):
        return math.inf
    n_rows = min(n_rows, data.n_rows, sample_size(data, side, count))
    return count * (2 * CALL_SECONDS + (n_rows + side) * data.gram_row_seconds)


class Centring:
    """The mean row, the total curvature and the spreads of each column, as last seen."""

    # That curvature is a step old, and falls on the way to the optimum if a class is rare. With 1
    # here, one in six such logistic fits stopped early; with 10, none. This takes 5% more steps.
    DOUBT = 100

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.means = np.zeros((batch.data.n_columns, batch.width))
        self.mass = np.maximum(batch.masses / batch.data.n_rows, 1e-300)
        self.known = not batch.objective.constant
        self.noise = np.zeros((1, batch.width))  # of rounding in the spreads and gradients
        self._leverages: Floats | None = None

    def update(self, h: Floats) -> None:
        """Move to the curvatures h. The spreads are the diagonals of the centred Gram matrices."""
        sums, squares = self.batch.moments(h, 2)
        spread, self.known = squares[:-1], True
        self.noise = np.maximum(1e-13 * spread, 0 if self.batch.objective.l2 else self.noise)
        if self.batch.objective.constant:
            mass = sums[-1] + self.batch.intercept_ridge
            # Where no row is curved, the last centre serves.
            np.divide(sums[:-1], mass, out=self.means, where=mass > 1e-200)
            self.mass = np.where(mass > 1e-200, mass, self.mass)
            spread -= sums[:-1] * self.means
        self.spread = np.maximum(spread, 0, out=spread)

    def leverages_for(self, n_curved: int, size: int) -> Floats | None:
        """How far out each row lies, which is measured once; None if a sample would take all."""
        if n_curved <= WHOLE * size:
            return None
        if self._leverages is None:
            ridge = self.batch.objective.l2 + 1e-200
            scales = 1 / ((self.spread + self.noise).sum(axis=1) + ridge)
            centre = self.means @ (self.mass / self.mass.sum())
            self._leverages = self.batch.leverages(centre, scales)
        return self._leverages

    def reduce(self, G: Floats) -> Floats:
        """The gradient for the weights, if the intercept moves with them."""
        return G[:-1] - self.means * G[-1] if self.batch.objective.constant else G[:-1]

    def gain(self, G: Floats) -> Floats:
        """The most that moving the intercept alone would gain."""
        return self.DOUBT * self.batch.total(G[-1] * (G[-1] / self.mass)) / 2


class Metric:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.centring = batch, Centring(batch)
        self.factors: dict[int, Floats] = {}
        self.precise = False  # whether even a rough sample is multiplied in double precision
        self.close = False  # whether this is so near the Hessian that it may stand for it

    def update(self, h: Floats, columns: Array | None) -> None:
        """Take the Gram matrices of these `columns`, or diagonals if that is None."""
        batch, h = self.batch, self.batch.own_curvatures(h)
        self.centring.update(h)
        self.factors, self.close = {}, columns is not None and not batch.objective.coupled
        if columns is None:
            self.diagonal = (
                self.centring.spread + self.centring.noise + (batch.objective.l2 or 1e-200)
            )
            return
        size = sample_size(batch.data, batch.data.n_columns, len(columns))
        counts = batch.count_curved(h) if batch.data.n_rows > WHOLE * size else None
        curved = [0 if counts is None else counts[column] for column in columns]
        leverages = [self.centring.leverages_for(count, size) for count in curved]

        def build(at: int, worker: _core.Worker | None) -> Floats:
            return self._build(h, leverages[at], columns[at], size, curved[at], worker)

        if len(columns) < batch.team.size:
            factors = [build(at, None) for at in range(len(columns))]
        else:
            factors = share_out(batch.team, build, len(columns))
        self.factors = dict(zip(columns.tolist(), factors, strict=True))

    def _build(
        self,
        h: Floats,
        leverages: Floats | None,
        column: int,
        size: int,
        n_curved: int,
        worker: _core.Worker | None,
    ) -> Floats:
        """The factor for one column, by this worker or else by the whole team."""
        complete = leverages is None
        rough = not complete and size < AMPLE_ROWS_PER_COLUMN * self.batch.data.n_columns
        self.close &= not rough
        dtype = np.float32 if rough and not self.precise else np.float64
        centre = self.centring.means[:, column].copy()
        # Powers of two bring every column near 1, and so within single-precision range.
        sizes = self.centring.spread[:, column] + self.centring.noise[:, column]
        units = np.ldexp(1.0, -np.frexp(np.sqrt(sizes))[1]) if rough else np.ones(len(centre))
        wanted = Gram(column, size / max(n_curved, 1), centre, units, dtype)
        gram = self.batch.gram(h, leverages, wanted, worker)
        if rough:
            gram = gram / units / units[:, None]
        return self._factor(gram, column, complete, float(np.finfo(dtype).eps))

    def _factor(self, gram: Floats, column: int, complete: bool, roundoff: float) -> Floats:
        batch, noise = self.batch, self.centring.noise[:, column]
        if batch.intercept_ridge:
            mean = self.centring.means[:, column]
            gram += batch.intercept_ridge * np.outer(mean, mean)
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        if not complete:  # a sample may miss the few rows that have a rare column
            spread = self.centring.spread[:, column] - noise
            np.copyto(diagonal, spread, where=diagonal < spread / 2)
        diagonal += batch.objective.l2 or noise + 1e-200
        for jitter in (1e2, 1e4, 1e6):
            diagonal *= 1 + jitter * roundoff
            try:
                return np.asarray(np.linalg.cholesky(gram).T, np.float64)
            except np.linalg.LinAlgError:
                self.close = False
        return np.diag(np.sqrt(diagonal))

    def solve(self, G: Floats) -> Floats:
        batch, centring, G = self.batch, self.centring, self._level(G)
        reduced, D = centring.reduce(G), batch.zeros()
        if not self.factors:
            np.divide(reduced, self.diagonal, out=D[:-1])
        for column, factor in self.factors.items():
            D[:-1, column] = dtrsv(factor, dtrsv(factor, reduced[:, column], trans=1))
        if batch.objective.constant:
            D[-1] = G[-1] / centring.mass - np.einsum("ij,ij->j", centring.means, D[:-1])
        return self._level(D)

    def _level(self, V: Floats) -> Floats:
        """Adding the same to every coupled class changes no loss, so steps sum to zero."""
        if not self.batch.objective.coupled:
            return V
        used = self.batch.used
        return V - (V @ (used / np.count_nonzero(used)))[:, None] * used
