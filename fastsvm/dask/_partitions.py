"""The rows of a fit, in partitions that stay on the workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import dask
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed
from dask.sizeof import sizeof
from sklearn.base import clone

from fastsvm._input import MAX_ROWS, as_items, as_matrix, check_columns, count, take
from fastsvm._remote import RemoteRows
from fastsvm._sparse import canonical_csr
from fastsvm._typing import Array, Matrix, MatrixLike
from fastsvm.dask._tasks import constant, count_threads, keep, relay, run, task, with_warnings

T = TypeVar("T")

JOINED_BYTES = 1 << 28  # small partitions are joined up to this size, since each costs a task


def blocks_of(X: Any) -> list[Delayed]:
    """A task for each run of rows of a Dask array or DataFrame."""
    if not all(hasattr(type(X), name) for name in ("to_delayed", "ndim")):
        raise TypeError(f"X must be a Dask array or DataFrame, got a {type(X).__name__}.")
    if not hasattr(X, "numblocks"):
        return list(X.to_delayed())
    if X.ndim > 2 or X.ndim == 0:
        raise ValueError(f"X must have a row for each example, got shape {X.shape}.")
    rows = X.to_delayed().reshape(X.numblocks[0], -1)
    return [row[0] if len(row) == 1 else task(_side_by_side, *row) for row in rows]


def readable(block: Any) -> Any:
    """A block of the `sparse` package becomes SciPy's."""
    return block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block


def _side_by_side(*blocks: Any) -> Any:
    if not count(blocks[0]):
        return blocks[0]
    return stack([as_items(readable(block)).T for block in blocks]).T


def stack(blocks: Sequence[Any]) -> Any:
    """One block below another: sparse if any is."""
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sp.issparse, blocks)):
        blocks = [canonical_csr(b) if sp.issparse(b) else sp.csr_matrix(b) for b in blocks]
        return sp.vstack(blocks, "csr")
    if hasattr(blocks[0], "iloc"):
        import pandas as pd

        return pd.concat(blocks)
    if type(blocks[0]) is list:
        return [row for block in blocks for row in block]
    return np.concatenate(blocks)


def deal(ids: Array, starts: Array) -> tuple[list[tuple[int, Array]], Array]:
    """Each block that has some of `ids`, with their places in it; and the order that this is."""
    owners = (starts.searchsorted(ids, "right") - 1).astype(np.min_scalar_type(len(starts)))
    order = np.argsort(owners, kind="stable")
    hands = np.split(ids[order], np.bincount(owners, minlength=len(starts) - 1).cumsum()[:-1])
    dealt = [(k, (hand - starts[k]).astype(np.intc)) for k, hand in enumerate(hands) if len(hand)]
    return dealt, order


def collect(pieces: Sequence[Matrix], order: Array) -> Matrix:
    """Undo `deal`, given what each block has for its places."""
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return stack(pieces)[places]


class Summary(NamedTuple):
    n_rows: int
    size: int
    n_bytes: int
    first: Any  # row, as it is stored


def summarise(block: Any) -> Summary:
    if not count(block):
        return Summary(0, 0, 0, None)
    block = as_items(readable(block))
    return Summary(count(block), np.size(block), sizeof(block), take(block, np.zeros(1, int)))


def _joined(*blocks: Any) -> Any:
    return stack([as_items(readable(block)) for block in blocks])


def _validated(estimator: Any, *blocks: Any) -> Matrix:
    return stack([as_matrix(readable(block), estimator, reset=False) for block in blocks])


def _select(block: Matrix, ids: Array, columns: Array | None) -> Matrix:
    return block[ids] if columns is None else block[ids][:, columns]


def _runs(sizes: Sequence[int], most: float) -> Iterator[slice]:
    """Neighbours together, while that brings their total size nearer to `most`."""
    first = total = 0
    for k, size in enumerate(sizes):
        if k > first and total + size / 2 > most:
            yield slice(first, k)
            first, total = k, 0
        total += size
    yield slice(first, len(sizes))


@dataclass
class Traffic:
    """Round trips to the workers, with the bytes of their arguments and results."""

    trips: int = 0
    sent: int = 0
    received: int = 0


class Partitions(RemoteRows):
    """The blocks of X that have rows. If X is in this process, it is dealt out evenly.

    `stand_ins` holds the answers for `stand_in`.
    """

    def __init__(self, X: MatrixLike, stand_ins: Mapping[Any, Any]) -> None:
        self.n_threads = count_threads()  # once, so that a lost worker changes no plan
        if dask.is_dask_collection(X):
            self._hold(blocks_of(X))
        else:
            X = as_items(X)
            hands = np.array_split(np.arange(count(X)), min(self.n_threads, count(X)))
            self._hold([task(_joined, take(X, hand)) for hand in hands])
        self.traffic, self._stand_ins = Traffic(), stand_ins
        self._as_given = self.first  # with the names of its columns, which validation drops
        self._checked = False
        self._whole: Delayed | None = None

    def _hold(self, blocks: Sequence[Delayed]) -> None:
        blocks = keep(blocks)
        summaries = run(task(summarise, block) for block in blocks)
        self.blocks = [block for block, s in zip(blocks, summaries, strict=True) if s.n_rows]
        self._summaries = summaries = [summary for summary in summaries if summary.n_rows]
        self.starts = np.cumsum([0] + [summary.n_rows for summary in summaries])
        if not 0 < self.starts[-1] <= MAX_ROWS:
            raise ValueError(f"X has {self.starts[-1]:,} rows; it needs from 1 to {MAX_ROWS:,}.")
        self.first, self.size = summaries[0].first, sum(summary.size for summary in summaries)
        self.shape: Any = (int(self.starts[-1]), *np.shape(self.first)[1:])

    def record_columns(self, estimator: Any) -> None:
        check_columns(self._as_given, estimator, reset=True)

    def as_matrix(self, estimator: Any, *, join: bool = True) -> Self:
        """`join` lets small partitions be joined, down to one for each thread."""
        as_matrix(self._as_given, estimator, reset=True)
        if not self._checked:
            sizes, judge = [summary.n_bytes for summary in self._summaries], clone(estimator)
            self.record_columns(judge)
            most = min(sum(sizes) / self.n_threads, JOINED_BYTES) if join else 0
            self._hold([task(_validated, judge, *self.blocks[own]) for own in _runs(sizes, most)])
            self._checked = True
        return self

    def cut(self, values: Array | None) -> list[Any]:
        """Something for each row, or nothing, by partition."""
        return [None] * len(self.blocks) if values is None else np.split(values, self.starts[1:-1])

    def ask(self, function: Callable[..., T], calls: Sequence[tuple[Any, ...]]) -> list[T]:
        """One round trip: `function(*arguments)` for each of the `calls`."""
        results = run(self.task(function, *arguments) for arguments in calls)
        self.traffic.trips += 1
        self.traffic.received += sum(map(sizeof, results))
        return results

    def task(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        self.traffic.sent += sum(map(sizeof, arguments))
        return task(function, *arguments)

    def ask_about(self, ids: Array, function: Callable[..., Matrix], *shared: Any) -> Matrix:
        """Something for each of these rows, from `function(block, its ids, *shared)`."""
        dealt, order = deal(ids, self.starts)
        calls = [(self.blocks[k], own, *shared) for k, own in dealt]
        return collect(self.ask(function, calls), order)

    def __getitem__(self, index: Any) -> Matrix:
        ids, columns = index if isinstance(index, tuple) else (index, None)
        ids = np.arange(self.shape[0])[ids] if isinstance(ids, slice) else np.ravel(ids)
        columns = None if columns is None else np.ravel(columns)
        if not len(ids):
            return _select(self.first, ids, columns)
        return self.ask_about(ids, _select, columns)

    def stand_in(self, local: T) -> T:
        return self._stand_ins[local]

    def with_all_rows(self, job: Callable[[int, Any], T], count: int) -> list[T]:
        if self._whole is None:
            (self._whole,) = keep([task(_joined, *self.blocks)])
        shared = constant(job)
        return relay(run(with_warnings(shared, k, self._whole) for k in range(count)))
