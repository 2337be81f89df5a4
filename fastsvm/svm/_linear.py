"""Linear support vector machines, for many rows or many columns."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fastsvm import _parameters as rules
from fastsvm._chances import log_sigmoid, log_softmax, softmax
from fastsvm._control import all_or_nothing
from fastsvm._core import fit_sigmoid
from fastsvm._input import as_targets, as_weights
from fastsvm._linear_solvers import Kind
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.linear_model._batch import RULES, BatchClassifier, BatchModel
from fastsvm.linear_model._problem import Objective
from fastsvm.linear_model._solver import Costs, Solution, Solver
from fastsvm.svm._calibration import FOLD_TOL, MIN_CLASS_ROWS, fold_weights

FOLD_GAP = 2e-3  # a looser fold stays near its start, which has seen the held-out rows


class LinearSVC(BatchClassifier):
    """A linear support vector classifier; with more than two classes, each against the rest.

    Minimises C Σ weightᵢ loss(yᵢ (xᵢ·w + b)) plus ½ |w|² or |w|₁.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
        "l1" sets weights to zero, and goes with the squared hinge only.
    loss : "squared_hinge" or "hinge", default="squared_hinge"
    multi_class : "ovr" or "crammer_singer", default="ovr"
        The second is one hinge for all classes, under the L2 penalty, whatever `loss` is.
    probability : bool, default=False
        Calibrate the scores as `SVC` does, for `predict_proba`. `predict` is then its arg-max.
    dual
        A hint; the method is chosen from the data.
    max_iter : int, default=1000
    C, tol, fit_intercept, intercept_scaling, class_weight, random_state, verbose, warm_start, \
    n_jobs, max_time
        As in `LogisticRegression`.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    probA_, probB_ : ndarray
        For each score f, if calibrated: its class has log odds `probB_ - probA_ * f`.
    objective_, gap_ : ndarray
        For each problem: the objective, and the share of it by which it may exceed the optimum.
    """

    penalty: str
    loss: str
    multi_class: str
    probability: bool

    _rules = RULES | {
        "loss": rules.one_of("hinge", "squared_hinge"),
        "multi_class": rules.one_of("ovr", "crammer_singer"),
        "penalty": rules.one_of("l1", "l2"),
        "probability": rules.BOOLEAN,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        probability: bool = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def _objective(self, n_classes: int) -> Objective:
        joint, l1 = self.multi_class == "crammer_singer", float(self.penalty == "l1")
        squared = self.loss == "squared_hinge" and not joint
        if l1 and not squared:
            other = "multi_class='crammer_singer'" if joint else "loss='hinge'"
            raise ValueError(f"The combination of penalty='l1' and {other} is not supported.")
        kind = Kind.WORST_RIVAL if joint else Kind.MARGIN
        return Objective(kind, squared, l1=l1, l2=1 - l1, constant=self._constant)

    def _learn(
        self, solver: Solver, signed: Costs, n_scores: int, strata: Array, start: Floats | None
    ) -> Solution:
        learn = super()._learn
        solution = learn(solver, signed, n_scores, strata, start)
        if not self.probability:
            return solution
        # As in SVC, only rows near the margin are held out: the others do not shape the model.
        scores, ids = solver.scores(solution.W), np.arange(len(strata))
        signs = np.column_stack([np.sign(signed(k)).astype(np.int8) for k in range(n_scores)])
        fewest = np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0))
        movable = (signs * scores < 1 + FOLD_TOL) & (fewest >= MIN_CLASS_ROWS)
        if solver.objective.coupled:  # then every score sees the same rows
            movable[:] = fewest[fewest > 0].min() >= MIN_CLASS_ROWS
        rough = replace(solver, tol=max(solver.tol, FOLD_GAP))
        for fold in fold_weights(ids, strata, np.ones(len(ids)), self.random_state):
            if (held := movable & (fold > 0)[:, None]).any() and solver.control.time_left > 0:

                def kept(k: int, held: Array = held) -> Floats:
                    return signed(k) * ~held[:, k]

                W = learn(rough, kept, n_scores, strata, solution.W).W
                np.copyto(scores, solver.scores(W), where=held)
        sigmoids = np.tile([1.0, 0.0], (n_scores, 1))
        for k in np.flatnonzero(fewest).tolist():
            rows = np.flatnonzero(signs[:, k])
            sigmoids[k] = fit_sigmoid(scores[rows, k], signed(k)[rows], 1.0)
        return solution._replace(sigmoids=sigmoids)

    def _adopt(self, solution: Solution) -> None:
        super()._adopt(solution)
        slopes, shifts = np.empty((2, 0)) if solution.sigmoids is None else solution.sigmoids.T
        self.probA_, self.probB_ = -slopes, shifts.copy()

    def _logits(self, scores: Floats) -> Floats:
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self.probB_ - self.probA_ * scores

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score or, under `probability=True`, the most probable."""
        if len(vars(self).get("probA_", ())):
            return self.classes_[softmax(self._log_chances(X)).argmax(axis=1)]
        return super().predict(X)

    def _log_chances(self, X: MatrixLike) -> Floats:
        logits = self._logits(self._scores(X))
        return logits if logits.shape[1] == 1 else log_sigmoid(logits)

    @available_if(lambda model: model.probability)
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithm of `predict_proba`."""
        return log_softmax(self._log_chances(X))

    @available_if(lambda model: model.probability)
    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each class's chance against the rest, scaled so that they sum to one."""
        return softmax(self._log_chances(X))


class LinearSVR(RegressorMixin, BatchModel):
    """Linear support vector regression.

    Minimises C Σ weightᵢ max(0, |xᵢ·w + b - yᵢ| - ε) + ½ |w|², with the excess squared or not.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive", default="epsilon_insensitive"
    C, tol, fit_intercept, intercept_scaling, dual, random_state, max_iter, verbose, warm_start, \
    n_jobs, max_time
        As in `LinearSVC`.

    Attributes
    ----------
    coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, gap_ : float
        The objective, and the share of it by which it may exceed the optimum.
    """

    epsilon: float
    loss: str

    _rules = RULES | {
        "epsilon": rules.NON_NEGATIVE,
        "loss": rules.one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def _objective(self, n_classes: int) -> Objective:
        squared = self.loss.startswith("squared")
        return Objective(Kind.MARGIN, squared, float(self.epsilon), constant=self._constant)

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Train on rows `X` with targets `y`. A row of weight w counts as w rows."""
        data, control = self._open(X)
        costs = self.C * as_weights(sample_weight, data.n_rows)
        targets = np.ascontiguousarray(as_targets(y, data.n_rows, self))
        solution = self._train(
            data,
            control,
            self._objective(1),
            1,
            lambda solver, start: solver.solve(lambda _: costs, 1, targets, start),
        )
        self._adopt(solution)
        self.coef_, self.objective_, self.gap_ = self.coef_[0], self.objective_[0], self.gap_[0]
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """The predicted target of each row."""
        return self._scores(X)[:, 0]
