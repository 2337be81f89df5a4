"""Linear models: Newton's method runs here, and the workers return gradients and Hessian terms.

Scores, slopes and curvatures stay with their rows, as results of tasks that never change their
arguments. If a worker is lost, Dask repeats those tasks and arrives at the same bits.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed

from fastsvm import _core
from fastsvm._linear_solvers import Batch
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.dask._partitions import Partitions
from fastsvm.dask._tasks import alone, keep
from fastsvm.linear_model._problem import Data, Objective


class ByRow:
    """An array whose pieces lie with the partitions. They are computed when first needed."""

    def __init__(self, X: Partitions, tasks: list[Delayed]) -> None:
        self._X, self._tasks = X, tasks

    @cached_property
    def pieces(self) -> list[Delayed]:
        self._tasks = keep(self._tasks)  # and let go of their arguments
        return self._tasks

    @cached_property
    def _whole(self) -> Floats:
        return np.concatenate(self._X.ask(np.asarray, [(piece,) for piece in self.pieces]))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self._whole


def _scores(block: Matrix, W: Floats) -> Floats:
    return alone(lambda worker: Data(block).scores(W, worker))


class ClusterData(Data):
    rows, latency = None, 0.01

    def __init__(self, X: Partitions) -> None:
        self.X, self.sparse = X, sp.issparse(X.first)
        (self.n_rows, self.n_columns), self.n_entries = X.shape, X.size

    def scores(self, W: Floats, worker: _core.Worker) -> Floats:
        return np.concatenate(self.X.ask(_scores, [(block, W) for block in self.X.blocks]))

    def part(self, ids: Array, columns: Array) -> tuple[_core.Rows, Array, Array]:
        block = self.X[ids, columns]
        n_rows, n_columns = block.shape
        return _core.Rows(block), np.arange(n_rows, dtype="i"), np.arange(n_columns, dtype="i")


def _losses(objective: Objective, costs: Floats, targets: Floats | None) -> tuple[Any, ...]:
    return objective, costs, targets


def _on_batch(method: Callable[..., Any], block: Matrix, losses: Any, *arguments: Any) -> Any:
    objective, costs, targets = losses
    with _core.Team(1) as team, np.errstate(all="ignore"):
        return method(Batch(objective, Data(block), costs, targets, team.workers[0]), *arguments)


def _derived(batch: Batch, which: int, *at: Any) -> Floats:
    return batch.derive(*at)[which]


def _moved(batch: Batch, z: Floats, dz: Floats, step: Floats) -> Floats:
    return z + dz * step


def _summed(method: Callable[..., Any]) -> Any:
    """`method`, on a batch of each partition's own, added up in their order."""

    def total(self: "ClusterBatch", *arguments: Any) -> Any:
        first, *others = self.data.X.ask(_on_batch, self.calls(method, arguments))
        return sum(others, np.array(first))

    return total


def _by_row(method: Callable[..., Any]) -> Any:
    """`method`, on a batch of each partition's own, with the results left there."""

    def start(self: "ClusterBatch", *arguments: Any) -> ByRow:
        X = self.data.X
        return ByRow(X, [X.task(_on_batch, *call) for call in self.calls(method, arguments)])

    return start


class ClusterBatch(Batch):
    @cached_property
    def _losses(self) -> list[Delayed]:
        X = self.data.X
        parts = zip(X.cut(self.costs), X.cut(self.targets), strict=True)
        return keep(X.task(_losses, self.objective, *part) for part in parts)

    def calls(self, method: Callable[..., Any], arguments: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Arrays are copied, since the solver may change them before they are sent."""
        arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
        return [
            (method, *own, *[a.pieces[k] if isinstance(a, ByRow) else a for a in arguments])
            for k, own in enumerate(zip(self.data.X.blocks, self._losses, strict=True))
        ]

    blank, move, choose = _by_row(Batch.blank), _by_row(_moved), _by_row(Batch.choose)
    diagonals, leverages = _by_row(Batch.diagonals), _by_row(Batch.leverages)
    assess, moments, curve = _summed(Batch.assess), _summed(Batch.moments), _summed(Batch.curve)
    count_curved, grams = _summed(Batch.count_curved), _summed(Batch.grams)

    def scores(self, W: Floats, out: Any = None) -> Any:
        return _by_row(Batch.scores)(self, W)

    def derive(
        self, z: Any, dz: Any, step: Floats, anchor: Any, smoothing: Floats, out: Any = None
    ) -> Any:
        at = z, dz, step, anchor, smoothing
        u, h = (_by_row(_derived)(self, which, *at) for which in range(2))
        return u, h, None if dz is None else _summed(_derived)(self, 2, *at)
