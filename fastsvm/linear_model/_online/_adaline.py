"""Widrow and Hoff's delta rule: least squares on targets of ±1."""

import math
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm import _parameters as rules
from fastsvm._core import Loss, Schedule, Update
from fastsvm._input import require_finite
from fastsvm._scores import linear_scores
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.linear_model._online._base import RULES, OnlineClassifier, density
from fastsvm.linear_model._online._learner import Examples, Learner, Memory, Rule

SAMPLE_ROWS = 1024
SAMPLE_VALUES = 1 << 20
MIN_DENSITY = 0.05  # centring rows that are sparser would multiply the work
AUTO_STEP = 0.1  # the share of a typical row's error that its step removes
AUTO_SLOWING = 100  # how far the automatic step may fall
# An epoch has diverged if its loss, beside that at the start, exceeds the first for each row
# plus the second in all.
MAX_LOSS, MAX_BURST = 10, 1e4
ROUNDING = 1e-12


def _sample(X: Matrix) -> Matrix:
    most = min(SAMPLE_ROWS, 32 + SAMPLE_VALUES // X.shape[1])
    return X[:: math.ceil(X.shape[0] / most)].astype(np.float64)


def _standard_frame(X: Matrix, centred: bool) -> Floats:
    """Centres and factors that standardise the columns of a sample, whatever its storage."""
    sample = _sample(X)
    sample = np.ascontiguousarray(sample.toarray() if sp.issparse(sample) else sample)
    unit = np.abs(sample).max(axis=0)
    unit[unit == 0] = 1
    sample /= unit
    centre = sample.mean(axis=0) * centred
    spread = np.sqrt(np.square(sample - centre).mean(axis=0))
    return np.array([centre * unit, 1 / (unit * np.where(spread > ROUNDING, spread, 1))])


class BatchLearner(Learner):
    """Takes one step for each epoch, along the mean of the rows' steps."""

    def __init__(
        self, examples: Examples, rule: Rule, coef: Any, intercept: Floats, memory: Memory
    ) -> None:
        super().__init__(examples, rule, coef, intercept, memory)
        self.loss: Floats = np.full(len(intercept), np.inf)
        self.first_norm: Any = None
        self.rising = False

    def _descent(self, order: Array, worker: _core.Worker) -> Floats:
        """Minus the gradient of the mean loss, with the intercept's last."""
        ledger, (_, codes, weights, factors) = self.ledger, self.examples
        if self.first_norm is None:
            totals = np.bincount(codes[order], None if weights is None else weights[order], len(factors))
            own = totals[ledger.code.astype(int)]
            total = own * ledger.own_weight + (totals.sum() - own) * ledger.other_weight
            self._total = np.where(total > 0, total, 1)
        self.shadow[:], ledger.shadow_intercept[:], rate = 0, 0, ledger.rate.copy()
        ledger.rate[:] = (rate > 0) / self._total
        whole = self._run(vars(self.rule), order, worker) == len(order)
        ledger.rate[:], ledger.loss[:] = rate, ledger.loss / self._total
        self.t += len(order)
        return np.column_stack([self.shadow, ledger.shadow_intercept]) * whole

    def _move(self, step: Floats) -> None:
        self.raw += step[:, :-1]
        self.ledger.intercept[:] += step[:, -1]

    def _measure(self, descent: Floats) -> None:
        self.norm = np.sqrt(np.einsum("ij,ij->i", descent, descent))
        self.first_norm = self.norm if self.first_norm is None else self.first_norm

    def epoch(self, order: Array, worker: _core.Worker) -> None:
        descent = self._descent(order, worker)
        self._measure(descent)
        self._move(descent * self.ledger.rate[:, None])
        learning = self.ledger.rate > 0
        self.rising = bool((self.ledger.loss > self.loss * (1 + 1e-9) + ROUNDING)[learning].any())
        self.loss = self.ledger.loss.copy()


class ConjugateLearner(BatchLearner):
    """Chooses the best step and momentum in each epoch, which makes it conjugate gradients."""

    def epoch(self, order: Array, worker: _core.Worker) -> None:
        ledger = self.ledger
        if self.first_norm is None:
            self._origin = np.column_stack([self.raw, ledger.intercept])
            self._first = self._left = self._direction = self._descent(order, worker)
            self._point, self.loss = self._origin.copy(), ledger.loss.copy()
            self._measure(self._first)
        length = np.sqrt(np.einsum("ij,ij->i", self._direction, self._direction))
        unit = self._direction / np.where(length > 0, length, 1)[:, None]
        # The gradient is linear in the weights, so one pass gives the curvature along a line.
        self._place(self._origin + unit)
        bend = self._first - self._descent(order, worker)
        curvature, slope = np.einsum("ij,ij->i", unit, bend), np.einsum("ij,ij->i", unit, self._left)
        moving = (curvature > 0) & (ledger.rate > 0) & (not worker.expired)
        step, before = np.where(moving, slope / curvature, 0), self.norm
        self._point += step[:, None] * unit
        self._left = self._left - step[:, None] * bend
        self._measure(self._left)
        momentum = np.where(moving, np.square(self.norm / before), 0)
        self._direction = self._left + momentum[:, None] * self._direction
        self._place(self._point)
        ledger.loss[:] = self.loss
        self.loss = np.maximum(self.loss - step * slope / 2, 0)

    def _place(self, point: Floats) -> None:
        self.raw[:], self.ledger.intercept[:] = point[:, :-1], point[:, -1]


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
    _records: ClassVar[dict[str, str]] = {"loss_curve_": "loss"}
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
            if "rate" not in self._memory:
                self._memory.update(self._choose_step(examples))
            rule.rate, rule.schedule = self._memory["rate"], Schedule.IMPLICIT
            rule.intercept_rate = self._memory["intercept_rate"]
        else:
            self._memory.pop("frame", None)
            self._memory.pop("rate", None)
            rule.rate = self.eta0
        if self.batch:
            rule.schedule, rule.update = Schedule.CONSTANT, Update.GATHER
            rule.intercept_rate = 1.0
        return rule

    def _choose_step(self, examples: Examples) -> Memory:
        X, codes, weights, factors = examples
        row_weights = factors[codes] * (1 if weights is None else weights)
        weight = row_weights.sum() / max(np.count_nonzero(row_weights), 1) or 1.0
        with np.errstate(all="ignore"):
            if density(X) >= MIN_DENSITY:
                memory = {"frame": _standard_frame(X, self.fit_intercept), "intercept_rate": 1.0}
                square = X.shape[1]
            else:
                sample = sp.csr_array(_sample(X))
                square = np.square(sample.data[sample.data != 0]).sum() / sample.shape[0] or 1.0
                memory = {"intercept_rate": float(square) * MIN_DENSITY}
            rate = float(AUTO_STEP / (weight * (square + memory["intercept_rate"])))
        if not 0 < rate < math.inf:
            require_finite(X, self)
            raise ValueError("The squares of X are out of float64's range; rescale X.")
        return memory | {"rate": rate}

    def _learner_type(self) -> type[Learner]:
        if not self.batch:
            return Learner
        return ConjugateLearner if self.eta0 == "auto" else BatchLearner

    def _learner(self, examples: Examples, rule: Rule, coef: Any, intercept: Any) -> Learner:
        if "first_loss" not in self._memory:  # of the order of the starting weights' loss
            scores: Any = 0
            if coef is not None:
                scores = linear_scores(_sample(examples.X), coef, 0, n_jobs=1)
            scores = scores + (0 if intercept is None else intercept)
            self._memory["first_loss"] = 1 + float(np.square(scores).max())
        return super()._learner(examples, rule, coef, intercept)

    def _has_diverged(self, learner: Learner) -> bool:
        limit = self._memory["first_loss"] * (MAX_LOSS + MAX_BURST / len(learner.examples.codes))
        unstable = learner.ledger.loss.max() > limit or getattr(learner, "rising", False)
        return super()._has_diverged(learner) or (unstable and self.eta0 != "auto")

    def _is_done(self, learner: Learner) -> Array:
        if not isinstance(learner, BatchLearner):
            return super()._is_done(learner)
        done: Array = learner.norm <= np.maximum((self.tol or 0) * learner.first_norm, ROUNDING)
        return done

    def _cost(self, learner: Learner, n_rows: int) -> Floats:
        return learner.objective() * (math.nan if self.batch else 1)

    def _least_rate(self, rule: Rule) -> float:
        return rule.rate / AUTO_SLOWING if rule.schedule == Schedule.IMPLICIT else math.inf
