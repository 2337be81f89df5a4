"""The weights of one call to `fit` or `partial_fit`, laid out for the compiled epoch loop."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._core import Loss, Schedule, Update
from fastsvm._typing import Array, Floats, Matrix

MOST_PULL = 1e12  # as in scikit-learn
PACKED_AT_ONCE = 1 << 16  # weights; their temporary copy stays in the processor's cache

Memory = dict[str, Any]  # what a learner carries from one call of `partial_fit` to the next


@dataclass
class Rule:
    """An update rule; see `_engine/online.pxd`. The default is Rosenblatt's."""

    rate: float = 1.0
    loss: Loss = Loss.HINGE
    margin: float = 0.0
    slack: float = 0.0
    curvature: float = 1.0
    least_pull: float = 0.0
    most_pull: float = MOST_PULL
    schedule: Schedule = Schedule.CONSTANT
    alpha: float = 0.0
    delay: float = 0.0
    power: float = 0.0
    update: Update = Update.ADD
    l1: float = 0.0
    l2: float = 0.0
    intercept_rate: float = 1.0
    average_from: float = math.inf


class Ledger(NamedTuple):
    """A number for each class; see `_engine/online.pxd`."""

    intercept: Floats
    scale: Floats
    rate: Floats
    code: Floats
    own_weight: Floats
    other_weight: Floats
    square: Floats
    owed: Floats
    span: Floats
    n_averaged: Floats
    shadow_intercept: Floats
    size: Floats
    loss: Floats
    penalty: Floats
    mistakes: Floats
    missed_weight: Floats
    updates: Floats


FIRST_SUM = Ledger._fields.index("loss")


class Examples(NamedTuple):
    X: Matrix
    codes: Array  # each row's place among the classes
    weights: Floats | None
    factors: Floats  # by class


def row_dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b))


def _lanes_hold_classes(n_scores: int, n_columns: int, sparse: bool) -> bool:
    """Whether a pass is faster with each column's weights together; the costs are in cycles."""
    if sparse or n_scores <= 4:
        return sparse and n_scores > 1
    return 4 * n_columns * math.ceil(n_scores / 32) < n_scores * (8 + n_columns / 12)


def _packed(table: Floats, scale: Floats) -> Floats:
    """`table` times a scale for each class, in Fortran order; this may reuse its memory."""
    if len(table) == 1 or table.strides[0] != table.itemsize:
        return np.asfortranarray(np.multiply(table, scale[:, None], out=table))
    packed = np.ndarray(table.T.shape, buffer=table.base)
    step = 1 + PACKED_AT_ONCE // len(table)
    for start in range(0, len(packed), step):
        packed[start : start + step] = table.T[start : start + step] * scale
    return packed.T


class Learner:
    """One class against the rest for each score, from `coef` and `intercept` on.

    Its tables work on standardised columns if `memory` has a frame: their centres and factors.
    """

    def __init__(
        self, examples: Examples, rule: Rule, coef: Any, intercept: Floats, memory: Memory
    ) -> None:
        self.examples, self.rule, self.memory = examples, rule, memory
        self.frame = memory.get("frame")
        weights = examples.weights
        self.used = np.ones(len(examples.codes), bool) if weights is None else weights > 0
        self.t = memory.get("t", 1.0)
        shape = len(intercept), examples.X.shape[1]
        across = _lanes_hold_classes(*shape, sp.issparse(examples.X) and self.frame is None)
        averaged = rule.average_from < math.inf
        self.raw = _core.zero_table(*shape, across)
        self.shadow: Any = None
        self.paid: Any = None
        if averaged or rule.update == Update.GATHER:
            self.shadow = _core.zero_table(*shape, across)
        self._ledger = np.zeros((len(Ledger._fields), len(intercept)))
        self.ledger = ledger = Ledger(*self._ledger)
        ledger.scale[:], ledger.rate[:], ledger.size[:] = 1, rule.rate, memory.get("size", 0)
        if len(intercept) == 1:
            ledger.code[0] = 1
            ledger.other_weight[0], ledger.own_weight[0] = examples.factors
        else:
            ledger.code[:] = np.arange(len(intercept))
            ledger.other_weight[:], ledger.own_weight[:] = 1, examples.factors
        if rule.l1:
            self.paid = _core.zero_table(*shape, across)
            if "paid" in memory:
                self.paid[:], ledger.owed[:] = memory["paid"], memory["owed"]
        if averaged and "n_averaged" in memory:
            ledger.n_averaged[:] = memory["n_averaged"]
            np.multiply(coef, -ledger.n_averaged[:, None], out=self.shadow)
            ledger.shadow_intercept[:] = intercept * ledger.n_averaged
            coef, intercept = memory["coef"], memory["intercept"]
        ledger.intercept[:] = intercept
        if coef is not None:
            self.raw[:] = coef
            if self.frame is not None:
                ledger.intercept[:] += self.raw.dot(self.frame[0])
                self.raw /= self.frame[1]
            if rule.l2:
                ledger.square[:] = row_dots(self.raw, self.raw)
        self._sums, tables = self._ledger[FIRST_SUM:], (self.raw, self.shadow, self.paid)
        rows = _core.Rows(examples.X)
        self._loop = _core.EpochLoop(
            vars(rule), rows, examples.codes, weights, self.frame, tables, self._ledger
        )

    def _run(self, order: Array, worker: _core.Worker, learn: bool = True) -> int:
        self._sums.fill(0)
        return self._loop.run(order, self.t, worker, learn)

    def epoch(self, order: Array, worker: _core.Worker) -> None:
        """Learn from these rows. The ledger then has their mean loss and mean `square`."""
        seen = self._run(order, worker)
        self._sums[:2] /= seen
        self.t += seen

    def has_diverged(self) -> bool:
        return not math.isfinite(sum(self.ledger.size.tolist()))

    def objective(self) -> Floats:
        """The last epoch's mean loss and penalty."""
        ledger, rule = self.ledger, self.rule
        if rule.schedule >= Schedule.AGGRESSIVE or not (rule.l1 or rule.l2):
            return ledger.loss
        if not rule.l1:
            return ledger.loss + rule.l2 / 2 * ledger.penalty
        squares = row_dots(self.raw, self.raw) * ledger.scale
        sums = np.abs(self.raw).sum(axis=1)
        return ledger.loss + ledger.scale * (rule.l1 * sums + rule.l2 / 2 * squares)

    def missed_weight(self, rows: Array, worker: _core.Worker) -> Floats:
        """The sample weight of those of `rows` that the current weights get wrong."""
        self._run(rows, worker, learn=False)
        return self.ledger.missed_weight

    def finish(self) -> tuple[Floats, Floats]:
        """The model's `coef` and `intercept`. This uses up the tables, and updates `memory`."""
        ledger = self.ledger
        self.memory.update(t=self.t, size=ledger.size.copy())
        if self.paid is not None:
            self.memory.update(paid=self.paid, owed=ledger.owed.copy())
        self.memory.pop("n_averaged", None)
        averaged = ledger.n_averaged > 0
        if averaged.any():
            counts = np.maximum(ledger.n_averaged, 1)
            self.shadow -= self.raw * np.where(averaged, ledger.span, ledger.scale)[:, None]
        coef, intercept = _packed(self.raw, ledger.scale), ledger.intercept.copy()
        if averaged.any():
            self.memory.update(coef=coef, intercept=intercept, n_averaged=ledger.n_averaged.copy())
            coef = _packed(self.shadow, -1 / counts)
            intercept = np.where(averaged, ledger.shadow_intercept / counts, intercept)
        if self.frame is not None:
            coef *= self.frame[1]
            intercept -= coef.dot(self.frame[0])
        return coef, intercept
