"""Stochastic gradient descent on a choice of losses and penalties."""

import math
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from fastsvm import _parameters as rules
from fastsvm._chances import log_sigmoid, softmax
from fastsvm._epochs import LEAST_RATE
from fastsvm._epochs_core import Loss, Schedule
from fastsvm._scores import put_ahead, winners
from fastsvm._typing import Floats, MatrixLike
from fastsvm.linear_model._online._base import RULES, OnlineClassifier, density, penalised
from fastsvm.linear_model._online._learner import MOST_PULL, Examples, Rule

SCHEDULES = {
    "optimal": Schedule.INVERSE,
    "constant": Schedule.CONSTANT,
    "adaptive": Schedule.CONSTANT,
    "invscaling": Schedule.POWER,
    "pa1": Schedule.AGGRESSIVE,
    "pa2": Schedule.SOFT_AGGRESSIVE,
}
# The intercept moves on every update, and the weight of a rare column seldom. scikit-learn damps
# it for sparse storage; going by the values instead keeps storage out of the model.
RARE_COLUMNS, DAMPING = 0.01, 0.01
KINK = 1e200  # a curvature at which the pull leaps to its limits


def _losses(epsilon: float) -> dict[str, dict[str, Any]]:
    """The fields of `Rule` for each loss. With targets of ±1, a residual is a shortfall."""
    square = {"loss": Loss.QUADRATIC, "margin": 1, "least_pull": -MOST_PULL}
    return {
        "hinge": {"margin": 1},
        "log_loss": {"loss": Loss.LOGISTIC},
        "modified_huber": square | {"curvature": 2, "least_pull": 0, "most_pull": 4},
        "squared_hinge": square | {"curvature": 2, "least_pull": 0},
        "perceptron": {},
        "squared_error": square,
        "huber": square | {"least_pull": -epsilon, "most_pull": epsilon},
        "epsilon_insensitive": square
        | {"slack": epsilon, "curvature": KINK, "least_pull": -1, "most_pull": 1},
        "squared_epsilon_insensitive": square | {"slack": epsilon, "curvature": 2},
    }


class SGDClassifier(OnlineClassifier):
    """A linear classifier learnt one row at a time, each class against the rest.

    Minimises the mean loss plus `alpha` times the penalty. The default is a linear SVM.

    Parameters
    ----------
    loss : str, default="hinge"
        "hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", "squared_error",
        "huber", "epsilon_insensitive" or "squared_epsilon_insensitive".
    penalty : {"l2", "l1", "elasticnet"} or None, default="l2"
        ½‖w‖², ‖w‖₁, or a mix with the share `l1_ratio` of the latter.
    alpha : float, default=1e-4
    l1_ratio : float, default=0.15
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most epochs of `fit`.
    tol : float or None, default=1e-3
        A class stops when its objective has not fallen by this for `n_iter_no_change` epochs.
    shuffle : bool, default=True
        Take the rows in a new order in each epoch.
    verbose : bool or int, default=0
        Show a progress bar, with the loss, on standard error.
    epsilon : float, default=0.1
        Of the Huber and the epsilon-insensitive losses.
    n_jobs : int or None, default=None
        Threads, which share the classes out. None is every core that the process may use.
    random_state : int, RandomState or None, default=None
        Seeds the order of rows and the validation set. None is a fixed seed.
    learning_rate : str, default="optimal"
        "optimal" is 1 / (alpha (t + t₀)) at row t; "constant" is `eta0`; "invscaling" is
        `eta0 / t ** power_t`; "adaptive" divides `eta0` by 5 whenever learning stalls; "pa1" and
        "pa2" are the passive-aggressive steps, with `eta0` as their C.
    eta0 : float, default=0.01
    power_t : float, default=0.5
    early_stopping : bool, default=False
        Apply `tol` to the accuracy on the share `validation_fraction` of the rows, held out.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=5
    class_weight : dict, "balanced" or None, default=None
        A factor on the steps of a class's rows; with many classes, for its own score only.
    warm_start : bool, default=False
        Let `fit` start from the last weights.
    average : bool or int, default=False
        Predict with the mean of the weights after each row, from this row on if a number.
    max_time : float or None, default=None
        Seconds, after which learning stops with a warning.

    Attributes
    ----------
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
    n_iter_ : int
        The epochs of the last call.
    t_ : float
        One more than the number of rows learnt from.
    loss_curve_, mistakes_ : list
        For each epoch or chunk, the mean loss and the number of rows with y f(x) <= 0, each
        taken before its step and summed over the classes' scores.
    """

    _rules = RULES | {
        "epsilon": rules.NON_NEGATIVE,
        "learning_rate": rules.one_of(*SCHEDULES),
        "loss": rules.one_of(*_losses(0)),
        "power_t": rules.FINITE,
    }
    loss: str
    alpha: float
    epsilon: float
    learning_rate: str
    eta0: float
    power_t: float

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: int = False,
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def _rule(self, examples: Examples) -> Rule:
        rule = Rule(self.eta0, **_losses(self.epsilon)[self.loss])
        rule.schedule, rule.power = SCHEDULES[self.learning_rate], self.power_t
        if self.learning_rate in ("pa1", "pa2") and self.loss != "hinge":
            raise ValueError(f"Learning rate {self.learning_rate!r} only works with loss 'hinge'.")
        if self.learning_rate == "optimal":
            if self.alpha == 0:
                raise ValueError("alpha must be > 0 since learning_rate is 'optimal'.")
            first_rate = math.sqrt(1 / math.sqrt(self.alpha))  # Bottou's typical weight
            rule.rate, rule.alpha, rule.delay = 1, self.alpha, 1 / (first_rate * self.alpha)
        if "intercept_rate" not in self._memory:
            self._memory["intercept_rate"] = DAMPING if density(examples.X) < RARE_COLUMNS else 1.0
        rule.intercept_rate = self._memory["intercept_rate"]
        return penalised(rule, self)

    def _least_rate(self, rule: Rule) -> float:
        return LEAST_RATE if self.learning_rate == "adaptive" else math.inf

    def _has_probabilities(self) -> bool:
        if self.loss not in ("log_loss", "modified_huber"):
            raise AttributeError(f"probability estimates are not available for loss={self.loss!r}")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each class's own estimate, scaled so that a row sums to 1. `predict` is the arg-max."""
        scores = self._scores(X)
        if self.loss == "log_loss" and scores.shape[1] == 1:
            return put_ahead(softmax(scores), winners(scores))
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        if self.loss == "log_loss":
            shares = softmax(log_sigmoid(scores))
        else:
            shares = np.clip(scores, -1, 1) + 1
            shares[~shares.any(axis=1)] = 1
            shares /= shares.sum(axis=1, keepdims=True)
        return put_ahead(shares, winners(scores))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
