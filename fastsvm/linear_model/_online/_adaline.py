"""Widrow and Hoff's delta rule: least squares on targets of ±1."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _parameters as rules
from fastsvm._epochs_core import Loss, Schedule, Update
from fastsvm._input import require_finite
from fastsvm._inspection import all_finite
from fastsvm._scores import linear_scores
from fastsvm._typing import Floats, Matrix
from fastsvm.linear_model._online._base import RULES, OnlineClassifier, density
from fastsvm.linear_model._online._batch import ROUNDING, BatchLearner, ConjugateLearner
from fastsvm.linear_model._online._learner import Examples, Learner, Rule
from fastsvm.linear_model._online._progress import Progress

SAMPLE_ROWS = 1024  # give a column's spread to a few percent
SAMPLE_VALUES, FEWEST_ROWS = 1 << 20, 32  # a wide sample stops at 8 MB, beyond its first rows
MIN_DENSITY = 0.05  # centring rows that are sparser would multiply the work
AUTO_STEP = 0.1  # the share of a typical row's error that its step removes
AUTO_SLOWING = 100  # how far the automatic step may fall
# An epoch has diverged if its loss, beside that at the start, exceeds the first for each row
# plus the second in all.
MAX_LOSS, MAX_BURST = 10, 1e4

Moments = tuple[Any, Any, Any]  # the rows' weight, their centre, and the mean square about it


def _sample(examples: Examples) -> tuple[Matrix, Floats]:
    """Rows from all over X that have weight, and their weights."""
    X, codes, weights, _ = examples
    used = np.arange(len(codes)) if weights is None else np.flatnonzero(weights)
    size = min(SAMPLE_ROWS, FEWEST_ROWS + SAMPLE_VALUES // X.shape[1])
    rows = used[:: math.ceil(len(used) / size)]
    return X[rows].astype(np.float64), np.ones(len(rows)) if weights is None else weights[rows]


class Adaline(OnlineClassifier):
    """The delta rule: w += eta0 (y - f(x)) x, with y = ±1, one class against the rest.

    Parameters
    ----------
    eta0 : float or "auto", default="auto"
        The size of a step. One that makes the weights diverge is an error. "auto" cannot
        diverge, and works on standardised columns unless over 95% of X is zero. Online, it slows
        down when learning stalls; in a batch, it is the best step, with the best momentum.
    batch : bool, default=False
        Take one step for each epoch, along the weighted mean of the rows' steps.
    tol : float or None, default=1e-4
        Online, as in `SGDClassifier`. A batch stops when its gradient has shrunk by this factor.
    fit_intercept, max_iter, shuffle, verbose, n_jobs, random_state, early_stopping
        As in `SGDClassifier`.
    validation_fraction, n_iter_no_change, class_weight, warm_start, max_time
        As in `SGDClassifier`, which also lists the attributes. There is no `mistakes_`.
    """

    _rules = RULES | {"batch": rules.BOOLEAN, "eta0": rules.POSITIVE | rules.one_of("auto")}
    _records = ("loss_curve_",)
    eta0: float | str
    batch: bool

    def __init__(
        self,
        eta0: float | str = "auto",
        *,
        batch: bool = False,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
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

    def _rule(self, examples: Examples) -> Rule:
        rule = Rule(loss=Loss.QUADRATIC, margin=1, least_pull=-math.inf, most_pull=math.inf)
        if isinstance(self.eta0, str):
            if self._memory.get("t", 0) < SAMPLE_ROWS or "rate" not in self._memory:
                with np.errstate(all="ignore"):
                    self._choose_step(examples)
            rule.rate, rule.schedule = self._memory["rate"], Schedule.IMPLICIT
            rule.intercept_rate = self._memory["intercept_rate"]
        else:
            self._memory.pop("frame", None)
            self._memory.pop("rate", None)
            rule.rate = self.eta0
        if self.batch:
            rule.schedule, rule.update, rule.intercept_rate = Schedule.CONSTANT, Update.GATHER, 1
        return rule

    def _choose_step(self, examples: Examples) -> None:
        """Set the rates and the frame, from a sample of these rows and those of earlier chunks."""
        memory, (sample, weights) = self._memory, _sample(examples)
        if memory.setdefault("standardised", density(sample) >= MIN_DENSITY):
            square, memory["intercept_rate"] = self._standardise(sample, weights), 1.0
        else:
            lengths = np.sqrt(sp.csr_array(sample).power(2).sum(axis=1))[:, None]
            square = self._add_moments(lengths, weights, centred=False)[2].item() or 1.0
            memory["intercept_rate"] = square * MIN_DENSITY  # as for a frequent column
        weight = weights.mean() * examples.factors.mean()
        memory["rate"] = float(AUTO_STEP / (weight * (square + memory["intercept_rate"])))
        if not 0 < memory["rate"] < math.inf:
            require_finite(examples.X, self)
            raise ValueError("The squares of X are out of float64's range; rescale X.")

    def _standardise(self, sample: Matrix, weights: Floats) -> float:
        """Set the frame, and return the mean squared length of a row in it."""
        values = np.ascontiguousarray(sample.toarray() if sp.issparse(sample) else sample)
        _, centre, squares = self._add_moments(values, weights, centred=self.fit_intercept)
        spread = np.sqrt(squares)
        spread = np.where(spread > ROUNDING * abs(centre), spread, np.maximum(abs(centre), 1))
        self._memory["frame"] = np.array([centre, 1 / spread])
        return len(centre) if all_finite(squares) else math.inf

    def _add_moments(self, values: Floats, weights: Floats, *, centred: bool) -> Moments:
        """The moments of earlier chunks' rows together with these."""
        old_weight, old_centre, old_square = self._memory.get("moments", (0, 0, 0))
        weight = old_weight + weights.sum()
        shares = weights[:, None] / weight
        centre = (old_centre + (shares * (values - old_centre)).sum(axis=0)) * centred
        square = (old_square + np.square(old_centre - centre)) * (old_weight / weight)
        square += (shares * np.square(values - centre)).sum(axis=0)
        self._memory["moments"] = weight, centre, square
        return weight, centre, square

    def _learner_type(self) -> type[Learner]:
        if not self.batch:
            return Learner
        return ConjugateLearner if self.eta0 == "auto" else BatchLearner

    def _learner(self, examples: Examples, rule: Rule, coef: Any, intercept: Any) -> Learner:
        if "first_loss" not in self._memory:  # of the order of the starting weights' loss
            scores = 0 if intercept is None else intercept
            if coef is not None:
                scores = linear_scores(_sample(examples)[0], coef, scores, n_jobs=1)
            self._memory["first_loss"] = 1 + float(np.square(scores).max())
        return super()._learner(examples, rule, coef, intercept)

    def _has_diverged(self, learner: Learner) -> bool:
        limit = self._memory["first_loss"] * (MAX_LOSS + MAX_BURST / len(learner.examples.codes))
        unstable = self.eta0 != "auto" and learner.ledger.loss.max() > limit
        return unstable or learner.has_diverged()

    def _finished(self, learner: Learner) -> Iterable[int]:
        return learner.level_classes(self.tol or 0) if isinstance(learner, BatchLearner) else ()

    def _judge(self, learner: Learner, progress: Progress) -> None:
        if not self.batch:
            super()._judge(learner, progress)

    def _least_rate(self, rule: Rule) -> float:
        return rule.rate / AUTO_SLOWING if rule.schedule == Schedule.IMPLICIT else math.inf
