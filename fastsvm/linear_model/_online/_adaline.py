"""Widrow and Hoff's delta rule: least squares on targets of ±1."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _parameters as rules
from fastsvm._core import Loss, Schedule, Update
from fastsvm._input import require_finite
from fastsvm._scores import all_finite, linear_scores
from fastsvm._typing import Floats, Matrix
from fastsvm.linear_model._online._base import RULES, OnlineClassifier, density
from fastsvm.linear_model._online._batch import ROUNDING, BatchLearner, ConjugateLearner
from fastsvm.linear_model._online._learner import Examples, Learner, Memory, Rule

SAMPLE_ROWS = 1024
SAMPLE_VALUES = 1 << 20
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
    rows = used[:: math.ceil(len(used) / min(SAMPLE_ROWS, 32 + SAMPLE_VALUES // X.shape[1]))]
    return X[rows].astype(np.float64), np.ones(len(rows)) if weights is None else weights[rows]


def _pool(earlier: Moments, values: Floats, weights: Floats, centred: bool) -> Moments:
    """The moments of earlier rows together with these."""
    old_weight, old_centre, old_square = earlier
    weight = old_weight + weights.sum()
    shares = weights[:, None] / weight
    centre = (old_centre + (shares * (values - old_centre)).sum(axis=0)) * centred
    square = (old_square + np.square(old_centre - centre)) * (old_weight / weight)
    return weight, centre, square + (shares * np.square(values - centre)).sum(axis=0)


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
                    self._choose_step(examples, self._memory)
            rule.rate, rule.schedule = self._memory["rate"], Schedule.IMPLICIT
            rule.intercept_rate = self._memory["intercept_rate"]
        else:
            self._memory.pop("frame", None)
            self._memory.pop("rate", None)
            rule.rate = self.eta0
        if self.batch:
            rule.schedule, rule.update, rule.intercept_rate = Schedule.CONSTANT, Update.GATHER, 1
        return rule

    def _choose_step(self, examples: Examples, memory: Memory) -> None:
        """Set the rates and the frame, from a sample of these rows and those of earlier chunks."""
        sample, weights = _sample(examples)
        earlier = memory.get("moments", (0, 0, 0))
        if memory.setdefault("standardised", density(sample) >= MIN_DENSITY):
            values = np.ascontiguousarray(sample.toarray() if sp.issparse(sample) else sample)
            _, centre, squares = memory["moments"] = _pool(
                earlier, values, weights, self.fit_intercept
            )
            spread = np.sqrt(squares)
            spread = np.where(spread > ROUNDING * abs(centre), spread, np.maximum(abs(centre), 1))
            memory.update(frame=np.array([centre, 1 / spread]), intercept_rate=1.0)
            square = len(centre) if all_finite(squares) else math.inf
        else:
            lengths = np.sqrt(sp.csr_array(sample).power(2).sum(axis=1))[:, None]
            _, _, squares = memory["moments"] = _pool(earlier, lengths, weights, False)
            square = squares.item() or 1.0
            memory["intercept_rate"] = square * MIN_DENSITY  # as for a frequent column
        weight = weights.mean() * examples.factors.mean()
        memory["rate"] = float(AUTO_STEP / (weight * (square + memory["intercept_rate"])))
        if not 0 < memory["rate"] < math.inf:
            require_finite(examples.X, self)
            raise ValueError("The squares of X are out of float64's range; rescale X.")

    def _learner_type(self) -> type[Learner]:
        if not self.batch:
            return Learner
        return ConjugateLearner if self.eta0 == "auto" else BatchLearner

    def _learner(self, examples: Examples, rule: Rule, coef: Any, intercept: Any) -> Learner:
        if "first_loss" not in self._memory:  # of the order of the starting weights' loss
            scores: Any = 0
            if coef is not None:
                scores = linear_scores(_sample(examples)[0], coef, 0, n_jobs=1)
            scores = scores + (0 if intercept is None else intercept)
            self._memory["first_loss"] = 1 + float(np.square(scores).max())
        return super()._learner(examples, rule, coef, intercept)

    def _has_diverged(self, learner: Learner) -> bool:
        limit = self._memory["first_loss"] * (MAX_LOSS + MAX_BURST / len(learner.examples.codes))
        unstable = self.eta0 != "auto" and learner.ledger.loss.max() > limit
        return unstable or learner.has_diverged()

    def _is_done(self, learner: Learner, c: int) -> bool:
        return isinstance(learner, BatchLearner) and learner.is_level(c, self.tol or 0)

    def _costs(self, learner: Learner) -> Floats | None:
        return None if self.batch else learner.objective()

    def _least_rate(self, rule: Rule) -> float:
        return rule.rate / AUTO_SLOWING if rule.schedule == Schedule.IMPLICIT else math.inf
