"""The problems that batch solvers solve: minimise, over weights w and an intercept b,

    Σ cᵢ loss(xᵢ·w + b) + l1 |w|₁ + ½ l2 |w|².

Problems on the same rows sit side by side, as the columns of every array, so that each pass over
the data serves them all. W has a row for each column of X, and then one for b.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from fastsvm import _core, _linear_core
from fastsvm._linear_core import GROUP, Kind
from fastsvm._typing import Array, Floats, Matrix

T = TypeVar("T")

# Rough seconds on one core, for choosing between methods; from the `linear` contests.
CALL_SECONDS = 1.5e-5  # the Python around one pass
ENTRY_SECONDS = {False: 2.5e-10, True: 8e-10}  # by whether the matrix is sparse
ROW_SECONDS = 1e-8
WEIGHT_SECONDS = 5e-9  # the vector arithmetic around one pass, for each weight
FLOP_SECONDS = 1.8e-11

GRAM_BYTES = 1 << 28  # for all Gram matrices, unless a float32 copy of X would take more
BLOCK_ROWS, BLOCK_VALUES = 768, 1 << 16  # the larger of these is multiplied at once


@dataclass(frozen=True)
class Objective:
    kind: Kind
    squared: bool = False
    epsilon: float = 0.0
    l1: float = 0.0
    l2: float = 1.0
    # b is penalised as the weight of a column of this value: 0 fixes it at 0, and ∞ frees it.
    constant: float = math.inf

    @property
    def coupled(self) -> bool:
        """Whether the columns are the classes of one problem."""
        return self.kind >= Kind.SOFTMAX

    @property
    def logits(self) -> bool:
        return self.kind in (Kind.LOGISTIC, Kind.SOFTMAX)

    @property
    def kinked(self) -> bool:
        return not (self.logits or self.squared)


class Data:
    """The rows of a fit."""

    remote = False  # if so, no method may visit them one by one

    def __init__(self, X: Matrix) -> None:
        self.X, self.rows, self.sparse = X, _core.Rows(X), sp.issparse(X)
        self.n_rows, self.n_columns = X.shape

    @cached_property
    def mean_square(self) -> float:
        """Roughly, the squared length of a row."""
        values = self.X.data if self.sparse else self.X
        sample = values[:: 1 + values.size // 20_000].astype(np.float64).ravel()
        return float(sample @ sample) / max(len(sample), 1) * self.X.size / self.n_rows

    def scores(self, W: Floats, worker: _core.Worker, out: Floats | None = None) -> Floats:
        z = np.empty((self.n_rows, W.shape[1])) if out is None else out
        _linear_core.sweep(self.rows, worker, W=W[:-1], intercept=W[-1:], T=z)
        return z

    @property
    def gram_row_seconds(self) -> float:
        return self.n_columns * (self.n_columns * FLOP_SECONDS + 1e-9)

    def pass_seconds(self, width: int, share: float = 1.0) -> float:
        """About how long it takes to multiply a share of the rows by `width` vectors."""
        row = ROW_SECONDS + self.X.size / self.n_rows * ENTRY_SECONDS[self.sparse]
        weights = self.n_columns * width * WEIGHT_SECONDS
        return CALL_SECONDS + share * self.n_rows * row * (1 + width / 12) + weights


class Position(NamedTuple):
    """The scores z + step dz; see `Point` in `_engine/linear.pxd`."""

    z: Floats
    dz: Floats | None
    step: Floats
    anchor: Floats | None
    smoothing: Floats


class Gram(NamedTuple):
    """Σ h aaᵀ with a = (x - centre) units, for one column of h, from a share of the curved rows."""

    column: int
    share: float
    centre: Floats
    units: Floats
    dtype: type


@dataclass
class Batch:
    """Problems side by side. Numbers for each problem come as arrays that broadcast across W.

    Newton's method reaches the rows only through the methods from `blank` to `gram`, and never
    looks into the arrays by row that they return. So those may lie with remote rows.
    """

    objective: Objective
    data: Data
    costs: Floats  # by row and column: cᵢ, negated in a negative class; 0 in spare columns
    targets: Floats | None  # for regression
    team: _core.Team

    def __post_init__(self) -> None:
        self.worker = self.team.workers[0]
        o, self.width = self.objective, self.costs.shape[1]
        self.losses = _linear_core.Losses(o.kind, o.squared, o.epsilon, self.costs, self.targets)
        self.n_problems = 1 if o.coupled else self.width

    @cached_property
    def masses(self) -> Floats:
        """The total cost in each column."""
        return np.einsum("ij->j", np.abs(self.costs))

    @cached_property
    def used(self) -> Array:
        return self.masses > 0

    @cached_property
    def unit(self) -> float:
        """The size of a typical residual."""
        if self.targets is None:
            return 1.0
        targets = self.targets - (self.objective.constant == math.inf) * self.mean(self.targets)
        return self.mean(np.abs(targets)) or 1.0

    def mean(self, values: Floats) -> float:
        return float(np.vdot(self.costs, values) / self.masses[0])

    def zeros(self) -> Floats:
        return _linear_core.lined_zeros(self.data.n_columns + 1, self.width)

    def blank(self) -> Floats:
        return np.zeros(self.costs.shape)

    def scores(self, W: Floats, out: Floats | None = None) -> Floats:
        return self.data.scores(W, self.worker, out)

    def move(self, z: Floats, dz: Floats, step: Floats) -> Floats:
        """z + step dz, which may use up both."""
        return np.add(z, np.multiply(dz, step, out=dz), out=z)

    def choose(self, columns: Array, chosen: Floats, others: Floats) -> Floats:
        return np.where(columns, chosen, others)

    def derive(self, at: Position, out: Sequence[Floats] = ()) -> tuple[Floats, Floats, Floats]:
        """The slopes u and curvatures h; and by problem, the slope and curvature along dz."""
        u, h = out or (np.empty(self.costs.shape) for _ in "uh")
        return u, h, self.losses.derive(*at, u, h, self.worker)

    def assess(self, z: Floats, u: Floats | None, scale: Floats | None = None) -> Floats:
        """Each problem's loss and, given slopes `scale` u, its gap in Fenchel's inequality."""
        return self.losses.assess(z, u if u is None or scale is None else scale * u, self.worker)

    def moments(self, T: Floats, count: int = 1) -> Floats:
        """XᵀT with ΣT in a last row; then, if `count` is 2, the same for the squares of X."""
        return _linear_core.sweep(self.data.rows, self.worker, T=T, moments=count)

    def curve(self, V: Floats, h: Floats) -> Floats:
        """The Hessian of the losses, times V."""
        rows, coupled = self.data.rows, self.objective.coupled
        return _linear_core.sweep(
            rows, self.worker, W=V[:-1], intercept=V[-1:], h=h, coupled=coupled, moments=1
        )[0]

    def diagonals(self, h: Floats) -> Floats:
        """The diagonal of each row's Hessian, where classes are coupled."""
        rest = h / np.maximum(np.einsum("ij->i", h), 1e-300)[:, None]
        np.subtract(1, rest, out=rest)
        return np.multiply(rest, h, out=rest)

    def count_curved(self, h: Floats) -> Array:
        """By column: the rows whose h is positive."""
        return np.atleast_1d(np.count_nonzero(h > 0, axis=0 if self.width > 1 else None))

    def leverages(self, centre: Floats, scales: Floats) -> Floats:
        """How far out each row lies, with a floor that gives every row a chance."""
        data, n_parts = self.data, self.team.size
        lengths = np.empty(data.n_rows)

        def measure(part: int, worker: _core.Worker) -> None:
            first, last = (data.n_rows * k // n_parts for k in (part, part + 1))
            _linear_core.distances(data.rows, centre, scales, first, lengths[first:last], worker)

        share_out(self.team, measure, n_parts)
        return np.maximum(lengths, 0) + (abs(lengths.mean()) / 4 or 1)

    def gram(
        self, h: Floats, leverages: Floats | None, wanted: Gram, worker: _core.Worker | None = None
    ) -> Floats:
        """By this worker, or else by the whole team. With no `leverages`, from all curved rows."""
        data, (column, share, centre, units, dtype) = self.data, wanted
        size = 1 if leverages is None else 1 + int(share * np.count_nonzero(h[:, column] > 0))
        ids, weights = _linear_core.draw(h[:, column], leverages, size)
        roots, height = np.sqrt(weights), max(BLOCK_ROWS, BLOCK_VALUES // data.n_columns)
        n_parts = min(
            self.team.size, 1 + int(len(ids) * data.gram_row_seconds / (20 * CALL_SECONDS))
        )
        n_parts = 1 if worker else min(n_parts, 1 + GRAM_BYTES // (32 * data.n_columns**2))

        def part(at: int, worker: _core.Worker) -> Array:
            first, last = (len(ids) * k // n_parts for k in (at, at + 1))
            block = np.empty((min(height, last - first), data.n_columns), dtype)
            for start in range(first, max(last, first + 1), height):
                some, own = block[: last - start], slice(start, min(start + height, last))
                _linear_core.gather(data.rows, ids[own], roots[own], centre, units, some, worker)
                if start == first:
                    gram = some.T @ some
                else:
                    gram += some.T @ some
            return gram

        gram, *others = [part(0, worker)] if worker else share_out(self.team, part, n_parts)
        for other in others:
            gram += other
        return gram

    def own_curvatures(self, h: Floats) -> Floats:
        return self.diagonals(h) if self.objective.coupled else h

    def add_ridge(self, G: Floats, W: Floats) -> Floats:
        """Add the gradient of the L2 penalty to G, in place."""
        G[:-1] += W[:-1] if self.objective.l2 == 1 else self.objective.l2 * W[:-1]
        G[-1] = G[-1] + self.intercept_ridge * W[-1] if self.objective.constant else 0
        return G

    @property
    def intercept_ridge(self) -> float:
        constant = self.objective.constant
        return self.objective.l2 / constant / constant if constant else 0.0

    def inner(self, A: Floats, B: Floats) -> Floats:
        if self.n_problems == 1:
            return np.array([np.vdot(A, B)])
        return np.einsum("ij,ij->j", A, B)

    def total(self, by_column: Floats) -> Floats:
        return by_column.sum(keepdims=True) if self.objective.coupled else by_column

    def ridge(self, A: Floats, B: Floats) -> Floats:
        """The inner product that the L2 penalty defines."""
        ends = self.total(self.intercept_ridge * A[-1] * B[-1])
        return self.objective.l2 * self.inner(A[:-1], B[:-1]) + ends

    def lasso(self, W: Floats) -> Floats | float:
        l1, constant = self.objective.l1, self.objective.constant
        if not l1:
            return 0.0
        return l1 * self.total(np.abs(W[:-1]).sum(axis=0) + np.abs(W[-1]) / (constant or 1))

    def penalty(self, W: Floats) -> Floats:
        return self.ridge(W, W) / 2 + self.lasso(W)

    def stretch(self, loss: Floats, penalty: Floats) -> tuple[Floats, Floats]:
        """A factor for W that leaves its objective no higher, and the objective then.

        On separable data a slight stretch lifts every row clear of the hinge. Else a large C
        would ask for margins that are right to the last digit.
        """
        value = loss + penalty
        if not self.objective.kinked or self.targets is not None:
            return np.ones(len(value)), value
        factor = (1 + 1e-14) / np.maximum(1 - loss / self._least_cost, 0.5)
        better = (factor < 2) & (factor**2 * penalty < value)
        return np.where(better, factor, 1), np.where(better, factor**2 * penalty, value)

    @cached_property
    def _least_cost(self) -> float:
        return float(np.abs(self.costs).min(where=self.costs != 0, initial=np.inf))


class Limits(NamedTuple):
    aim: float  # the duality gap to stop at, as a share of the objective
    max_iter: int
    seed: int
    tick: Callable[[float], bool]  # shows the current gap, and says whether time is up


class Result(NamedTuple):
    W: Floats
    U: Floats | None  # the slopes of the losses: the dual variables, negated
    objective: Floats
    gap: Floats  # as a share of the objective
    n_iter: int


def share_out(team: _core.Team, job: Callable[[int, _core.Worker], T], count: int) -> list[T]:
    """`team.map`, with overflow left to show in the objective on every thread."""

    def quietly(index: int, worker: _core.Worker) -> T:
        with np.errstate(all="ignore"):
            return job(index, worker)

    return team.map(quietly, count)


def width_for(n_scores: int) -> int:
    """The columns that so many scores take up in a pass."""
    return 1 if n_scores == 1 else -(-n_scores // GROUP) * GROUP


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, or zero where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.inf)


def check_finite(values: Array) -> None:
    if not math.isfinite(values.sum()):
        raise ValueError("The objective overflows; scale X and y, or lower C or the weights.")
