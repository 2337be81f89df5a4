"""Kernel machines with one problem: regression, and the support of a distribution."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin

from fastsvm._input import as_targets
from fastsvm._parameters import POSITIVE_OR_INFINITE, store_parameters
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm import _dual
from fastsvm.svm._bench import Bench
from fastsvm.svm._checkpoint import EVERY, Location
from fastsvm.svm._machine import RULES, KernelMachine
from fastsvm.svm._model import is_positive
from fastsvm.svm._problems import Piece, Pieces, Problems, Weighting
from fastsvm.svm._training import Space, Training


class SingleMachine(KernelMachine[Floats]):
    def _problems(self, training: Training, targets: Floats, weights: Floats) -> Problems:
        merger = training.merger(targets, weights, np.zeros(len(weights), np.uint8), 1)
        return Problems(merger, merger.groups, [(0,)], lambda *_: targets[merger.ids])

    def _adopt(self, space: Space, targets: Floats, terms: Any, pieces: Pieces) -> None:
        super()._adopt(space, targets, terms, pieces)
        self.dual_coef_ = self._like_vectors(self._model.weights.toarray())
        self.n_support_ = np.array([len(self.support_)], np.int32)
        self.n_iter_, self.kkt_gap_ = self.n_iter_.item(), self.kkt_gap_.item()
        self.objective_ = self.objective_.item()

    def _solve_piece(
        self,
        problems: Problems,
        index: int,
        bench: Bench,
        weighting: Weighting,
        start: _dual.Start | None,
    ) -> Piece:
        weights = weighting.total[bench.positions]
        solution = self._solve(bench, problems.targets(index, bench.positions), weights, start)
        return problems.piece(bench, weights, solution, None)

    @abstractmethod
    def _solve(
        self, bench: Bench, y: Floats, weights: Floats, start: _dual.Start | None
    ) -> _dual.Solution: ...

    def _scores(self, X: MatrixLike) -> Floats:
        X = self._check_X(X, reset=False)
        return self._model.scores(X, self.n_jobs)[:, 0]


class KernelRegressor(RegressorMixin, SingleMachine):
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


class SVR(KernelRegressor):
    """ε-support vector regression: minimises ½‖w‖² + C Σ weight · max(0, |y - f(x)| - ε).

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error. `inf` allows none beyond ε.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    tol : float, default=1e-3
        The largest KKT gap to stop at; times the standard deviation of y, if that is below 1.

    The other parameters and the attributes are those of `SVC`, with single numbers for
    `n_iter_`, `kkt_gap_` and `objective_`.
    """

    _rules = RULES | {"C": POSITIVE_OR_INFINITE}

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def _solve(
        self, bench: Bench, y: Floats, weights: Floats, start: _dual.Start | None
    ) -> _dual.Solution:
        return _dual.regress(bench, y, weights, start, self.C, self.epsilon)


class NuSVR(KernelRegressor):
    """ν-support vector regression: `SVR` with `nu` in place of ε.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the rows lies outside the tube, and at least this share are
        support vectors.

    The other parameters and the attributes are those of `SVR`.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def _solve(
        self, bench: Bench, y: Floats, weights: Floats, start: _dual.Start | None
    ) -> _dual.Solution:
        return _dual.regress_nu(bench, y, weights, start, self.C, self.nu)


class OneClassSVM(OutlierMixin, SingleMachine):
    """Outlier detection by a boundary around most of the rows (Schölkopf et al., 2001).

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the rows lies outside, and at least this share are support vectors.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` minus `decision_function`.

    The other parameters and attributes are those of `SVR`.
    """

    _balanced = False

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def fit(
        self,
        X: MatrixLike,
        y: Any = None,
        sample_weight: Any = None,
        *,
        checkpoint: Location = None,
        checkpoint_every: float = EVERY,
    ) -> Self:
        """Train on rows `X`; `y` is ignored. A row of weight w counts as w rows.

        `checkpoint` and `checkpoint_every` are as for `SVC.fit`.
        """
        return self._fit(X, y, sample_weight, checkpoint, checkpoint_every)

    def predict(self, X: MatrixLike) -> Array:
        """1 for a row inside the boundary, and -1 for an outlier."""
        X = self._check_X(X, reset=False)
        return np.where(self._model.decide(X, self.n_jobs, is_positive)[:, 0], 1, -1)

    def decision_function(self, X: MatrixLike) -> Floats:
        """Positive inside the boundary, and negative outside."""
        return self._scores(X)

    def score_samples(self, X: MatrixLike) -> Floats:
        """`decision_function` without its offset."""
        return self._scores(X) + self.offset_

    def _check_targets(self, y: Any, weights: Floats) -> Floats:
        return np.zeros(len(weights))

    def _solve(
        self, bench: Bench, y: Floats, weights: Floats, start: _dual.Start | None
    ) -> _dual.Solution:
        return _dual.enclose(bench, weights, start, self.nu)

    def _adopt(self, space: Space, targets: Floats, terms: Any, pieces: Pieces) -> None:
        super()._adopt(space, targets, terms, pieces)
        self.offset_ = -self.intercept_
