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

from fastsvm import _core, _linear_core
from fastsvm._linear_core import GROUP
from fastsvm._linear_solvers import Kind, Pace
from fastsvm._typing import Array, Floats, Matrix

T = TypeVar("T")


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


class Limits(NamedTuple):
    tol: float  # the duality gap to reach, as a share of the objective
    aim: float  # a smaller one, for as long as that takes little time
    max_iter: int
    seed: int
    tick: Callable[[float], bool]  # shows the current gap, and says whether time is up


class Result(NamedTuple):
    """For one batch, with its spare columns."""

    W: Floats
    U: Floats  # the slopes of the losses: the dual variables, negated
    objective: Floats
    gap: Floats
    n_iter: int


class Data:
    """The rows of a fit."""

    rows: _core.Rows | None  # None if they are remote
    latency = 0.0  # seconds until they answer

    def __init__(self, X: Matrix) -> None:
        self.X, self.rows, self.sparse = X, _core.Rows(X), not isinstance(X, np.ndarray)
        (self.n_rows, self.n_columns), self.n_entries = X.shape, X.size

    @cached_property
    def pace(self) -> Pace:
        return Pace(self.X, self.sparse, self.latency)

    @cached_property
    def mean_square(self) -> float:
        """Roughly, the squared length of a row."""
        values = self.X.data if self.sparse else self.X
        sample = values[:: 1 + values.size // 20_000].astype(np.float64).ravel()
        return float(np.square(sample).sum()) / max(len(sample), 1) * self.n_entries / self.n_rows

    def scores(self, W: Floats, worker: _core.Worker) -> Floats:
        assert self.rows is not None
        W = np.ascontiguousarray(W)
        return _linear_core.scores(self.rows, W[:-1], W[-1], worker)

    def part(self, ids: Array, columns: Array) -> tuple[_core.Rows, Array, Array]:
        """Rows that hold these columns of these rows, and their numbers there."""
        assert self.rows is not None
        return self.rows, ids, columns


def share_out(team: _core.Team, job: Callable[[int, _core.Worker], T], count: int) -> list[T]:
    """`team.map`, with overflow left to show in the objective on every thread."""

    def quietly(index: int, worker: _core.Worker) -> T:
        with np.errstate(all="ignore"):
            return job(index, worker)

    return team.map(quietly, count)


def width_for(n_scores: int) -> int:
    """The columns that so many scores take up in a pass."""
    return 1 if n_scores == 1 else -(-n_scores // GROUP) * GROUP
