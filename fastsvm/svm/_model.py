"""A fitted kernel model: scores and labels from support vectors and coefficients."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from fastsvm import _core
from fastsvm._inspection import all_finite
from fastsvm._resources import threads_for
from fastsvm._typing import Array, Floats, Matrix

BATCH_SCORES = 1 << 20  # held at once, so that labels need no table of all the scores
PANEL_ROWS = 64  # that a thread scores at a time, so batches are whole numbers of them
FEW_ROWS = 32  # fit in one panel of doubles, which threads cannot share

Finish = Callable[[Floats, _core.Worker], Array]
Choose = Callable[[Floats, Floats | None, _core.Worker], Array]


class KernelModel(ABC):
    """Scores `weights @ K(vectors, x) + intercept`, with a row of sparse `weights` for each.

    Whatever a subclass derives for speed is built on first use, and never pickled.
    """

    def __init__(self, kernel: Any, vectors: Any, weights: Any, intercept: Floats) -> None:
        self.kernel, self.vectors = kernel, vectors
        self.weights, self.intercept = weights, intercept

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kernel, self.vectors, self.weights, self.intercept)

    def scores(self, X: Matrix, n_jobs: int | None) -> Floats:
        """Double-precision scores, a column for each."""
        return self.map_scores(X, n_jobs, lambda scores, _: scores)

    def map_scores(self, X: Matrix, n_jobs: int | None, finish: Finish) -> Array:
        """`finish(scores, worker)` for one batch of rows after another, joined up."""
        return self._in_batches(
            X, n_jobs, lambda rows, ids, worker: finish(self._exact(rows, ids, worker), worker)
        )

    def decide(self, X: Matrix, n_jobs: int | None, choose: Choose) -> Array:
        """The result of `choose(scores, None, worker)`, where possible at less cost.

        Rows may be screened by `choose(rough_scores, errors, worker)`, which must return
        `UNDECIDED` wherever an error of that size in the row could change its answer.
        """

        def screen(rows: Any, ids: Array, worker: _core.Worker) -> Array:
            rough = self._rough(rows, ids, worker)
            if rough is None:
                return choose(self._exact(rows, ids, worker), None, worker)
            choices = choose(*rough, worker)
            close = choices.reshape(len(ids), -1).min(axis=1) == _core.UNDECIDED
            if close.any():
                choices[close] = choose(self._exact(rows, ids[close], worker), None, worker)
            return choices

        return self._in_batches(X, n_jobs, screen)

    def _in_batches(
        self, X: Matrix, n_jobs: int | None, job: Callable[[Any, Array, _core.Worker], Array]
    ) -> Array:
        rows, n_rows, cycles = self._open(X)
        if n_rows <= FEW_ROWS:
            with _core.Team(1) as team:
                return job(rows, np.arange(n_rows, dtype=np.intc), team.workers[0])
        n_threads = threads_for(cycles, n_jobs)
        batch = PANEL_ROWS * max(BATCH_SCORES // len(self.intercept) // PANEL_ROWS, n_threads)

        def run(worker: _core.Worker) -> Array:
            first = job(rows, np.arange(min(batch, n_rows), dtype=np.intc), worker)
            if n_rows <= batch:
                return first
            results = np.empty((n_rows, *first.shape[1:]), first.dtype)
            results[:batch] = first
            for start in range(batch, n_rows, batch):
                ids = np.arange(start, min(start + batch, n_rows), dtype=np.intc)
                results[start : start + batch] = job(rows, ids, worker)
            return results

        with _core.Team(n_threads) as team:
            return team.run(run)

    def _exact(self, rows: Any, ids: Array, worker: _core.Worker) -> Floats:
        scores = np.ascontiguousarray(self._sums(rows, ids, worker))
        scores += self.intercept
        if not all_finite(scores):
            row = ids[np.isfinite(scores).all(axis=1).argmin()]
            raise ValueError(f"The kernel overflows on row {row} of X, whose values are too large.")
        return scores

    @abstractmethod
    def _open(self, X: Matrix) -> tuple[Any, int, float]:
        """The rows as `_sums` takes them, their number, and the cycles that threads could share."""

    @abstractmethod
    def _sums(self, rows: Any, ids: Array, worker: _core.Worker) -> Floats:
        """Scores before the intercept, in a new array of double precision."""

    def _rough(self, rows: Any, ids: Array, worker: _core.Worker) -> tuple[Floats, Floats] | None:
        """Cheaper scores with a bound on their error in each row, if there are any."""
        return None


def is_positive(scores: Floats, errors: Floats | None, _: object = None) -> Array:
    """1 for each positive score and 0 for the others, as `KernelModel.decide` takes it."""
    choices = (scores > 0).view(np.int8)
    if errors is not None:
        choices[~(np.abs(scores) > errors[:, None]) | np.isinf(scores)] = _core.UNDECIDED
    return choices


def highest(scores: Floats, errors: Floats | None, _: object = None) -> Array:
    """The column of each row's highest score, as `KernelModel.decide` takes it."""
    choices: Array = scores.argmax(axis=1)
    if errors is not None:
        with np.errstate(invalid="ignore"):
            beaten = scores < (scores.max(axis=1) - 2 * errors)[:, None]
        clear = (beaten.sum(axis=1) == scores.shape[1] - 1) & np.isfinite(scores).all(axis=1)
        choices[~clear] = _core.UNDECIDED
    return choices
