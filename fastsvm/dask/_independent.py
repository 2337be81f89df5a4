"""Fits that need nothing from one another: each is a task, which has all the rows to itself."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from fastsvm._typing import Array
from fastsvm.dask._partitions import Partitions, stack
from fastsvm.svm._cross_validation import CrossValidation, Paths
from fastsvm.svm._ensemble import Ensemble, fit_ensemble

TASKS_PER_THREAD = 2  # values of γ differ in cost, so with one each most threads would wait


def _shares(size: int, wanted: int) -> list[slice]:
    """`range(size)` in even parts, none of them empty."""
    count = min(size, wanted)
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]


def spread_ensemble(
    estimator: Any,
    X: Partitions,
    keys: Array,
    positive: Sequence[Callable[[Array], Array]],
    sample_weight: Any,
    *,
    pairs: Sequence[tuple[int, int]] | None = None,
    **settings: Any,
) -> Ensemble:
    """`fit_ensemble` on a share of the members for each thread, so that they still share values."""
    shares = _shares(len(positive), X.n_threads)

    def fit_share(index: int, X: Any) -> Ensemble:
        own = shares[index]
        return fit_ensemble(
            estimator, X, keys, positive[own], sample_weight, pairs=pairs and pairs[own], **settings
        )

    parts = X.with_all_rows(fit_share, len(shares))
    models = [part.model for part in parts]
    model = type(models[0])(
        models[0].kernel,
        stack([model.vectors for model in models]),
        sp.block_diag([model.weights for model in models], "coo"),
        np.concatenate([model.intercept for model in models]),
    )
    return Ensemble([member for part in parts for member in part.members], model, parts[0].n_jobs)


class ClusterCrossValidation(CrossValidation):
    """A task for each γ, or for some of its folds if that leaves threads idle."""

    def __init__(self, machine: Any, training: Any, y: Array, weights: Array, scoring: Any) -> None:
        super().__init__(machine, training, y, weights, scoring)
        self._scoring = scoring
        self._splits: list[tuple[Array, Array]] = []

    def add_fold(self, train: Array, test: Array) -> None:
        super().add_fold(train, test)
        if len(self.folds) > len(self._splits):
            self._splits.append((train, test))

    def share_products(self, gammas: Sequence[float | None]) -> None:
        """No task sees a second γ."""

    def _follow(self, paths: Paths, share: float) -> None:
        control, splits = self.training.control, self._splits
        if not paths or control.time_left <= 0:
            return
        n_tasks = TASKS_PER_THREAD * self.training.X.n_threads
        shares = _shares(len(splits), math.ceil(n_tasks / len(paths)))
        jobs = [(gamma, own) for gamma in paths for own in shares]
        template, problem = self._variant(verbose=False), (self.y, self.weights, self._scoring)
        deadline = time.time() + control.time_left  # a task may wait in a queue

        def score(index: int, X: Any) -> tuple[dict[Any, Array], list[Any]]:
            (gamma, own), left = jobs[index], deadline - time.time()
            if left <= 0:
                return {}, []
            machine = clone(template).set_params(max_time=left)
            with machine._training(X, n_fits=len(splits[own]) * len(paths[gamma])) as training:
                search = CrossValidation(machine, training, *problem)
                for split in splits[own]:
                    search.add_fold(*split)
                search.evaluate([(C, gamma) for C in paths[gamma]], 1.0)
            return search.scores, search.outcomes

        found: dict[Any, list[Array]] = {}
        for scores, outcomes in self.training.X.with_all_rows(score, len(jobs)):
            self.outcomes += outcomes
            for point, some in scores.items():
                found.setdefault(point, []).append(some)
        for point, parts in found.items():
            if len(parts) == len(shares):  # else time ran out for some of its folds
                self.scores[point] = np.concatenate(parts)
        control.begin_stage(share)
