"""Logistic regression, the maximum entropy classifier."""

import math
from typing import Any

from fastsvm import _parameters as rules
from fastsvm._chances import log_softmax, softmax
from fastsvm._linear_solvers import Kind
from fastsvm._typing import Floats, MatrixLike
from fastsvm.linear_model._batch import RULES, BatchClassifier
from fastsvm.linear_model._problem import Objective
from fastsvm.linear_model._solver import Solution


class LogisticRegression(BatchClassifier):
    """The maximum entropy classifier: binary, or multinomial for more than two classes.

    Minimises C Σ weightᵢ logloss(xᵢ·w + b) + l1_ratio |w|₁ + ½ (1 - l1_ratio) |w|².

    Parameters
    ----------
    penalty : "l2", "l1", "elasticnet" or None, optional
        By default `l1_ratio` decides. None is the same as `C=inf`.
    C : float, default=1.0
        The weight of the losses against the penalty.
    l1_ratio : float in [0, 1], default=0.0
        The share of the penalty that is L1, which sets weights to zero.
    tol : float, default=1e-4
        The duality gap to stop at, as a share of the objective.
    fit_intercept : bool, default=True
    intercept_scaling : float or None, default=None
        None leaves the intercept unpenalised. A number penalises it as LIBLINEAR does, as the
        weight of a column of that value.
    class_weight : dict, "balanced" or None, default=None
    random_state : int, RandomState or None, default=None
        Seeds the order of coordinate steps. None is a fixed seed.
    solver, dual
        Hints; the method is chosen from the data.
    max_iter : int, default=100
        The most Newton steps, and the most epochs of coordinate steps before them.
    verbose, warm_start, n_jobs, max_time
        As in `SVC`.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, gap_ : ndarray of shape (1,)
        The objective, and the share of it by which it may exceed the optimum.
    """

    penalty: str | None
    l1_ratio: float | None

    _rules = RULES | {
        "C": rules.POSITIVE_OR_INFINITE,
        "l1_ratio": rules.NONE | rules.FRACTION,
        "penalty": rules.NONE | rules.one_of("l1", "l2", "elasticnet", "deprecated"),
        "solver": rules.one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "tol": rules.NON_NEGATIVE,
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def _objective(self, n_classes: int) -> Objective:
        kind = Kind.LOGISTIC if n_classes == 2 else Kind.SOFTMAX
        if self.penalty is None or math.isinf(self.C):
            return Objective(kind, l2=0.0, constant=math.inf if self.fit_intercept else 0.0)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        share = {"l1": 1.0, "l2": 0.0}.get(str(self.penalty), float(self.l1_ratio or 0))
        if self.l1_ratio not in (None, 0, share):
            raise ValueError(
                f"penalty={self.penalty!r} contradicts l1_ratio={self.l1_ratio}; give only one."
            )
        return Objective(kind, l1=share, l2=1 - share, constant=self._constant)

    def _adopt(self, solution: Solution) -> None:
        super()._adopt(solution)
        self.n_iter_ = solution.n_iter

    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithm of `predict_proba`, which never underflows."""
        return log_softmax(self._scores(X))

    def predict_proba(self, X: MatrixLike) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return softmax(self._scores(X))
