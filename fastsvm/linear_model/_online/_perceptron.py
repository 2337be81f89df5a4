"""The mistake-driven learners: Rosenblatt's perceptron and Littlestone's Winnow."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._epochs_core import Update
from fastsvm.linear_model._online._base import RULES, OnlineClassifier, penalised
from fastsvm.linear_model._online._learner import Examples, Learner, Rule
from fastsvm.linear_model._online._progress import Progress


def _unchanged(learner: Learner) -> list[int]:
    """The classes that made no update in the last epoch."""
    return [c for c, count in enumerate(learner.ledger.updates.tolist()) if not count]


class Perceptron(OnlineClassifier):
    """The perceptron: w += eta0 y x whenever y f(x) <= margin, one class against the rest.

    Without a penalty, a class stops as soon as an epoch leaves its weights unchanged.

    Parameters
    ----------
    eta0 : float, default=1.0
        The size of a step.
    margin : float, default=0.0
        Also update on rows that are right by no more than this.
    average : bool or int, default=False
        Predict with the mean of the weights after each row, from this row on if a number.
    rule : {"rosenblatt", "hebb"}, default="rosenblatt"
        Hebb's rule updates on every row. Without a penalty, one epoch is all that it needs.
    penalty, alpha, l1_ratio, fit_intercept, max_iter, tol, shuffle, verbose, n_jobs
        As in `SGDClassifier`, but with no penalty by default.
    random_state, early_stopping, validation_fraction, n_iter_no_change
        As in `SGDClassifier`.
    class_weight, warm_start, max_time
        As in `SGDClassifier`, which also lists the attributes.
    """

    _rules = RULES | {"margin": rules.NON_NEGATIVE, "rule": rules.one_of("rosenblatt", "hebb")}
    eta0: float
    margin: float
    rule: str

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        margin: float = 0.0,
        average: int = False,
        rule: str = "rosenblatt",
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def _rule(self, examples: Examples) -> Rule:
        return penalised(Rule(self.eta0, margin=self.margin, least_pull=self.rule == "hebb"), self)

    def _finished(self, learner: Learner) -> Iterable[int]:
        if learner.rule.l1 or learner.rule.l2:
            return ()
        return range(len(learner.raw)) if self.rule == "hebb" else _unchanged(learner)


class Winnow(OnlineClassifier):
    """Winnow: on a mistake, each weight is multiplied by promotion ** (y x).

    Its mistakes grow only with the logarithm of the number of irrelevant columns. A row with
    values beyond ±1 counts as scaled down to that range, and weights stay within 2 ** ±400.

    Parameters
    ----------
    promotion : float, default=2.0
        The factor on a weight whose column is 1, when a positive row is missed. Above 1.
    balanced : bool, default=True
        Each weight is the difference of one that is promoted and one that is demoted, so it
        starts at 0 and may take either sign. Plain weights start at 1 and stay positive.
    threshold : float or None, default=None
        What w.x must exceed at first. None is 0 if balanced, else the number of columns.
    fit_intercept : bool, default=True
        Learn the threshold, as the weight of a constant column. It is `-intercept_`.
    margin : float, default=0.0
        Also update on rows that are right by no more than this.
    tol : float or None, default=1e-3
        Stop when the share of mistakes has not fallen by this for `n_iter_no_change` epochs.
        An epoch without an update always stops a class.
    max_iter, shuffle, verbose, n_jobs, random_state, early_stopping, validation_fraction
        As in `SGDClassifier`.
    n_iter_no_change, class_weight, warm_start, max_time
        As in `SGDClassifier`, which also lists the attributes.
    """

    _rules = RULES | {
        "balanced": rules.BOOLEAN,
        "margin": rules.NON_NEGATIVE,
        "promotion": rules.number("a finite number above 1", lambda value: 1 < value < math.inf),
        "threshold": rules.FINITE | rules.NONE,
    }
    promotion: float
    balanced: bool
    threshold: float | None
    margin: float

    def __init__(
        self,
        promotion: float = 2.0,
        *,
        balanced: bool = True,
        threshold: float | None = None,
        fit_intercept: bool = True,
        margin: float = 0.0,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = not self.balanced
        return tags

    def _rule(self, examples: Examples) -> Rule:
        update = Update.BALANCE if self.balanced else Update.MULTIPLY
        return Rule(math.log2(self.promotion), margin=self.margin, update=update)

    def _learner(self, examples: Examples, rule: Rule, coef: Any, intercept: Any) -> Learner:
        if intercept is None:
            threshold = self.threshold
            if threshold is None:
                threshold = 0 if self.balanced else self.n_features_in_
            intercept = np.full(self._shape[0], 0.0 - threshold)  # never -0.0
        if coef is None and not self.balanced:
            coef = 1.0
        return super()._learner(examples, rule, coef, intercept)

    def _finished(self, learner: Learner) -> Iterable[int]:
        return _unchanged(learner)

    def _judge(self, learner: Learner, progress: Progress) -> None:
        progress.judge(learner.ledger.mistakes / np.count_nonzero(learner.used))
