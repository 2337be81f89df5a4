"""Kernel machines: the pool is solved here, and the workers scan their partitions.

The solver is the single machine's own, on a kernel whose sums are round trips. All its state is
here, so a worker holds nothing but rows.
"""

from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from dask.sizeof import sizeof

from fastsvm import _core
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.dask._partitions import Partitions, collect, deal, stack
from fastsvm.dask._tasks import alone, constant, keep
from fastsvm.svm._duplicates import Merger
from fastsvm.svm._plan import Plan
from fastsvm.svm._training import Training

POOL_SIZE = 4000  # variables that take turns; fewer make more rounds, and more a longer wait here
TRIP_CYCLES = 3e7  # that a round trip takes at least


class FetchedRows:
    """Rows that have been brought here, for as long as they fit in `budget` bytes."""

    def __init__(self, X: Partitions, budget: int) -> None:
        self._X, self._budget, self._lock = X, budget, Lock()
        self._places = np.full(X.shape[0], -1, np.intc)
        self._piles: list[Matrix] = []

    def has(self, ids: Array) -> bool:
        return bool(self._places[ids].min() >= 0)

    def __getitem__(self, ids: Array) -> Matrix:
        while True:
            with self._lock:
                if self.has(ids):
                    return self._read(ids)
                full = sizeof(self._piles) > self._budget
                missing = np.unique(ids if full else ids[self._places[ids] < 0])
            rows = self._X[missing]
            with self._lock:
                if full:
                    self._places[:], self._piles = -1, []
                self._add(missing, rows)
                if self.has(ids):  # unless another thread has just made room
                    return self._read(ids)

    def _starts(self) -> Array:
        return np.cumsum([0] + [pile.shape[0] for pile in self._piles])

    def _read(self, ids: Array) -> Matrix:
        dealt, order = deal(self._places[ids], self._starts())
        return collect([self._piles[k][own] for k, own in dealt], order)

    def _add(self, ids: Array, rows: Matrix) -> None:
        self._places[ids] = self._starts()[-1] + np.arange(len(ids))
        piles = self._piles
        piles.append(rows)
        while len(piles) > 1 and piles[-2].shape[0] < 2 * piles[-1].shape[0]:  # few, seldom copied
            piles[-2:] = [stack(piles[-2:])]


def _kernel(plan: Plan, rows: Matrix, bits: int, worker: _core.Worker, raw: bool = False) -> Any:
    return _core.FormulaKernel(_core.Packer(plan, raw), _core.Rows(rows), bits, worker)


def _summarise(block: Matrix) -> Array:
    return alone(lambda worker: _core.summarise(_core.Rows(block), worker))


def _first_equal(block: Matrix, keys: Array) -> Array:
    rows, summaries = _core.Rows(block), _summarise(block)
    return alone(lambda worker: _core.first_equal_rows(rows, summaries, keys.copy(), worker))


def _bounds(block: Matrix, plan: Plan, raw: bool) -> tuple[float, float]:
    kernel = alone(lambda worker: _kernel(plan, block, 0, worker, raw))
    return kernel.peak, kernel.error


class Terms(NamedTuple):
    """The function `weights @ K(sources, ·)`, with kernel values of so many bits."""

    sources: Matrix
    weights: Floats
    bits: int


def _sums(rows: Matrix, ids: Array, plan: Plan, terms: Terms, worker: _core.Worker) -> Floats:
    expansion = _core.Expansion(sp.coo_array(terms.weights[None]))
    kernel, exact = _kernel(plan, terms.sources, terms.bits, worker), terms.bits == 64
    sums = _core.evaluate(expansion, kernel, _core.Rows(rows), ids, worker, exact=exact)[0]
    return sums[:, 0]


def _scan(block: Matrix, ids: Array, plan: Plan, terms: Terms) -> Floats:
    return alone(lambda worker: _sums(block, ids, plan, terms, worker))


class Source:
    """What a `RemoteKernel` draws on."""

    def __init__(self, X: Partitions, fetched: FetchedRows, plan: Plan, raw: bool) -> None:
        self._X, self._fetched, self._plan, self._raw = X, fetched, plan, raw
        (self._sent_plan,) = keep([constant(plan)])  # it has a number for each column

    def kernel_on(self, ids: Array, bits: int, worker: _core.Worker) -> _core.Kernel:
        return _kernel(self._plan, self._fetched[ids], bits, worker, self._raw)

    def sums(
        self, sources: Array, weights: Floats, targets: Array, bits: int, worker: _core.Worker
    ) -> Floats:
        plan, terms = self._plan, Terms(self._fetched[sources], weights, bits)
        if len(weights) * len(targets) * plan.cost < TRIP_CYCLES and self._fetched.has(targets):
            ids = np.arange(len(targets), dtype=np.intc)
            return _sums(self._fetched[targets], ids, plan, terms, worker)
        return self._X.ask_about(targets, _scan, self._sent_plan, terms)


class ClusterTraining(Training):
    X: Partitions

    @cached_property
    def _fetched(self) -> FetchedRows:
        return FetchedRows(self.X, self.limits.cache_bytes)

    @cached_property
    def _summaries(self) -> Array:
        return np.concatenate(self.X.ask(_summarise, [(block,) for block in self.X.blocks]))

    def merger(self, keys: Array, weights: Floats, groups: Array, n_groups: int) -> Merger:
        """Equal rows are merged within each partition."""
        keys, X = np.ascontiguousarray(keys).view(np.longlong), self.X
        firsts = X.ask(_first_equal, list(zip(X.blocks, X.cut(keys), strict=True)))
        offsets = np.repeat(X.starts[:-1], np.diff(X.starts))
        return Merger(np.concatenate(firsts) + offsets, weights, groups, n_groups)

    def _may_copy(self, plan: Plan) -> bool:
        return False

    def kernel(self, plan: Plan, *, resident: bool = True, raw: bool = False) -> _core.Kernel:
        peak, error = np.max(self.X.ask(_bounds, [(b, plan, raw) for b in self.X.blocks]), axis=0)
        if not np.isfinite(float(peak) * float(error)):
            raise ValueError(f"The {plan.formula.name} kernel overflows on X; scale its columns.")
        example = self.team.run(lambda worker: _kernel(plan, self.X.first, 0, worker))
        source = Source(self.X, self._fetched, plan, raw)
        return _core.RemoteKernel(source, example, self.n_rows, peak, error, POOL_SIZE)
