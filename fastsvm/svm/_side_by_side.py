"""One-vs-one members that each have a kernel of their own, fitted by one team of threads."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import clone

from fastsvm._core import Team, Worker
from fastsvm._resources import memory_limit, threads_for
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm._voting import pair_list
from fastsvm.svm._classifier import KernelClassifier
from fastsvm.svm._machine import fit_cycles, warn_of_early_stops
from fastsvm.svm._problems import stops
from fastsvm.svm._training import Training

T = TypeVar("T")

# Of a pair: 500 rows of 30 columns. Two threads gained nothing below it, fighting over the GIL.
LEAST_CYCLES = 1.7e6
ENTRY_BYTES = 20  # that a running fit holds for each entry of its rows: a copy, and a packed one


class OneWorker:
    """Stands for a team inside one of its jobs. Threads without a job still help with its tasks."""

    size = 1

    def __init__(self, worker: Worker) -> None:
        self.workers = [worker]

    def run(self, job: Callable[[Worker], T]) -> T:
        return job(self.workers[0])

    def map(self, job: Callable[[int, Worker], T], count: int, in_turn: bool = False) -> list[T]:
        return [job(index, self.workers[0]) for index in range(count)]


def fit_pairs(
    estimator: KernelClassifier, X: MatrixLike, codes: Array, weights: Floats
) -> list[Any]:
    """Fit a clone of `estimator` to the rows of each pair of classes, which all have weight."""
    template, sizes = clone(estimator), np.bincount(codes)
    pairs, largest = pair_list(len(sizes)), int(np.sort(sizes)[-2:].sum())
    with template._training(X, n_fits=0) as whole:  # the threads depend on the pairs
        cycles = fit_cycles(whole.X, largest)
        shared = cycles * len(pairs) if cycles > LEAST_CYCLES else 0
        n_threads = threads_for(shared, template.n_jobs)
        n_running = min(n_threads, len(pairs))
        held = n_running * largest * ENTRY_BYTES * whole.X.size / whole.n_rows
        in_turn = held > memory_limit() / 8
        budget = whole.limits.cache_bytes // (1 if in_turn else n_running)
        limits = whole.limits._replace(cache_bytes=budget)

        def fit_pair(index: int, worker: Worker) -> tuple[Any, Array]:
            member, (first, second) = deepcopy(template), pairs[index]
            rows = np.flatnonzero((codes == first) | (codes == second))
            team, y = cast(Team, OneWorker(worker)), (codes[rows] == second).astype(int)
            training = Training(whole.X[rows], member.kernel, team, whole.control, limits)
            *results, records = member._learn(training, y, weights[rows])
            member._adopt(*results, records)
            return member, records

        with Team(n_threads, whole.control) as team:
            members, records = zip(*team.map(fit_pair, len(pairs), in_turn), strict=True)
    warn_of_early_stops(type(template).__name__, [own for one in records for own in stops(one)])
    return list(members)
