"""The problems that batch solvers solve: minimise, over weights w and an intercept b,

    Σ cᵢ loss(xᵢ·w + b) + l1 |w|₁ + ½ l2 |w|².

Problems on the same rows sit side by side, as the columns of every array, so that each pass over
the data serves them all. W has a row for each column of X, and then one for b.
"""

import math
from collections.abc import Callable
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
CALL_SECONDS = 3e-5  # the Python around one pass
ENTRY_SECONDS = {False: 2.5e-10, True: 8e-10}  # by whether the matrix is sparse
ROW_SECONDS = 1e-8
WEIGHT_SECONDS = 5e-9  # the vector arithmetic around one pass, for each weight
FLOP_SECONDS = 1.8e-11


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
    def kinked(self) -> bool:
        return self.kind in (Kind.MARGIN, Kind.WORST_RIVAL) and not self.squared


class Data:
    """The rows of a fit."""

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

    def pass_seconds(self, width: int, share: float = 1.0) -> float:
        """About how long it takes to multiply a share of the rows by `width` vectors."""
        row = ROW_SECONDS + self.X.size / self.n_rows * ENTRY_SECONDS[self.sparse]
        weights = self.n_columns * width * WEIGHT_SECONDS
        return CALL_SECONDS + share * self.n_rows * row * (1 + width / 12) + weights


@dataclass
class Batch:
    """Problems side by side. Numbers for each problem come as arrays that broadcast across W."""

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
        self.masses = np.einsum("ij->j", np.abs(self.costs))  # the total cost in each column
        self.used = self.masses > 0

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

    def scores(self, W: Floats, out: Floats | None = None) -> Floats:
        return self.data.scores(W, self.worker, out)

    def moments(self, T: Floats, count: int = 1) -> Floats:
        """XᵀT with ΣT in a last row; then, if `count` is 2, the same for the squares of X."""
        return _linear_core.sweep(self.data.rows, self.worker, T=T, moments=count)

    def curve(self, V: Floats, h: Floats) -> Floats:
        """The Hessian of the smooth part of the objective, times V."""
        rows, coupled = self.data.rows, self.objective.coupled
        product = _linear_core.sweep(
            rows, self.worker, W=V[:-1], intercept=V[-1:], h=h, coupled=coupled, moments=1
        )
        return self.add_ridge(product[0], V)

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
