"""Kernel machines with one problem: regression, and the support of a distribution."""

from typing import Any, Self

import numpy as np

from fastsvm._input import as_targets
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm._checkpoint import EVERY, Location
from fastsvm.svm._machine import KernelMachine
from fastsvm.svm._problems import Problems, Terms
from fastsvm.svm._training import Space, Training


class SingleMachine(KernelMachine[Floats]):
    def _problems(self, training: Training, targets: Floats, weights: Floats) -> Problems:
        merger = training.merger(targets, weights, np.zeros(len(weights), np.uint8), 1)
        return Problems(merger, merger.groups, [(0,)], lambda *_: targets[merger.ids])

    def _adopt(self, space: Space, targets: Floats, terms: Terms, records: Array) -> None:
        super()._adopt(space, targets, terms, records)
        self.dual_coef_ = self._like_vectors(self._model.weights.toarray())
        self.n_support_ = np.array([len(self.support_)], np.int32)
        self.n_iter_, self.kkt_gap_ = self.n_iter_.item(), self.kkt_gap_.item()
        self.objective_ = self.objective_.item()

    def _scores(self, X: MatrixLike) -> Floats:
        X = self._check_X(X, reset=False)
        return self._model.scores(X, self.n_jobs)[:, 0]


class KernelRegressor(SingleMachine):
    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: Any = None,
        *,
        checkpoint: Location = None,
        checkpoint_every: float = EVERY,
    ) -> Self:
        """Train on rows `X` with targets `y`. A row of weight w counts as w rows.

        `checkpoint` and `checkpoint_every` are as for `SVC.fit`.
        """
        return self._fit(X, y, sample_weight, checkpoint, checkpoint_every)

    def predict(self, X: MatrixLike) -> Floats:
        """The estimate for each row."""
        return self._scores(X)

    def _check_targets(self, y: Any, weights: Floats) -> Floats:
        return as_targets(y, len(weights), self)
