"""The five kernel machines without scikit-learn, which the LIBSVM commands must not wait for.

Their namesakes in `_estimators.py` add its protocol, and document the parameters.
"""

from typing import Any, Self

import numpy as np

from fastsvm._parameters import POSITIVE_OR_INFINITE, store_parameters
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm import _dual
from fastsvm.svm._bench import Bench
from fastsvm.svm._checkpoint import EVERY, Location
from fastsvm.svm._classifier import KernelClassifier
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._machine import RULES
from fastsvm.svm._margins import Margin
from fastsvm.svm._model import KernelModel, is_positive
from fastsvm.svm._problems import Weighting
from fastsvm.svm._single import KernelRegressor, SingleMachine


class SVC(KernelClassifier):
    C: float

    _rules = RULES | {"C": POSITIVE_OR_INFINITE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def _margin(self) -> Margin:
        return Margin(C=self.C)


class NuSVC(KernelClassifier):
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def _check_totals(self, classes: Array, totals: Floats) -> None:
        if not totals.any():
            return
        small, large = np.where(totals > 0, totals, np.inf).argmin(), totals.argmax()
        most = 2 * totals[small] / (totals[small] + totals[large])
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"nu={self.nu} is infeasible: class {classes[small]} weighs {totals[small]:g} "
                f"against {totals[large]:g} for class {classes[large]}, so nu must be in "
                f"(0, {np.floor(most * 1e6) / 1e6 or most:g}]."
            )

    def _margin(self) -> Margin:
        return Margin(nu=self.nu)


class SVR(KernelRegressor):
    C: float
    epsilon: float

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
        self, bench: Bench, y: Floats, weighting: Weighting, start: Start | None
    ) -> Solution:
        return _dual.regress(bench, y, weighting.total, start, self.C, self.epsilon)


class NuSVR(KernelRegressor):
    C: float
    nu: float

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
        self, bench: Bench, y: Floats, weighting: Weighting, start: Start | None
    ) -> Solution:
        return _dual.regress_nu(bench, y, weighting.total, start, self.C, self.nu)


class OneClassSVM(SingleMachine):
    nu: float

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
        self, bench: Bench, y: Floats, weighting: Weighting, start: Start | None
    ) -> Solution:
        return _dual.enclose(bench, weighting.total, start, self.nu)

    def _keep(self, model: KernelModel) -> None:
        super()._keep(model)
        self.offset_ = -model.intercept
