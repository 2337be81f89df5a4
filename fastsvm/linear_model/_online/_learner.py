"""The weights of one call to `fit` or `partial_fit`, laid out for the compiled epoch loop."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm._core import Rows, Worker
from fastsvm._epochs_core import EpochLoop, Loss, Schedule, Update, zero_table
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


class Examples(NamedTuple):
    X: Matrix
    codes: Array  # each row's place among the classes
    weights: Floats | None
    factors: Floats  # by class


def row_dots(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b))


def _lanes_hold_classes(n_scores: int, n_columns: int, sparse: bool) -> bool:
    """Whether a pass is faster with each column's weights together than with each class's."""
    if sparse:
        return n_scores > 1
    cycles_by_column = 4 * n_columns * math.ceil(n_scores / 32)
    cycles_by_class = n_scores * (8 + n_columns / 12)
    return n_scores > 4 and cycles_by_column < cycles_by_class


def _packed(table: Floats, scale: Floats) -> Floats:
    """`table` times a scale for each class, in Fortran order; this may reuse its memory."""
    if len(table) == 1 or table.strides[0] != table.itemsize:
        return np.asfortranarray(np.multiply(table, scale[:, None], out=table))
    packed = np.ndarray(table.T.shape, buffer=table.base)  # which closes up the padding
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
        n_scores, n_columns = len(intercept), examples.X.shape[1]
        sparse = sp.issparse(examples.X) and self.frame is None
        layout = n_scores, n_columns, _lanes_hold_classes(n_scores, n_columns, sparse)
        shadowed = rule.average_from < math.inf or rule.update == Update.GATHER
        self.raw = zero_table(*layout)
        self.shadow: Any = zero_table(*layout) if shadowed else None
        self.paid: Any = zero_table(*layout) if rule.l1 else None
        numbers = np.zeros((len(Ledger._fields), n_scores))
        self.ledger = Ledger(*numbers)
        self._open_ledger()
        self._resume(coef, intercept)
        tables = self.raw, self.shadow, self.paid
        self._loop = EpochLoop(
            vars(rule), Rows(examples.X), examples.codes, weights, self.frame, tables, numbers
        )

    def _open_ledger(self) -> None:
        ledger, factors = self.ledger, self.examples.factors
        ledger.scale[:], ledger.rate[:] = 1, self.rule.rate
        if len(self.raw) == 1:
            ledger.code[0] = 1
            ledger.other_weight[0], ledger.own_weight[0] = factors
        else:
            ledger.code[:] = np.arange(len(self.raw))
            ledger.other_weight[:], ledger.own_weight[:] = 1, factors

    def _resume(self, coef: Any, intercept: Floats) -> None:
        """The inverse of `finish`. A `coef` of None is all zeros."""
        ledger, memory = self.ledger, self.memory
        ledger.size[:] = memory.get("size", 0)
        if self.paid is not None and "paid" in memory:
            self.paid[:], ledger.owed[:] = memory["paid"], memory["owed"]
        if self.rule.average_from < math.inf and "n_averaged" in memory:
            ledger.n_averaged[:] = memory["n_averaged"]
            np.multiply(coef, -ledger.n_averaged[:, None], out=self.shadow)
            ledger.shadow_intercept[:] = intercept * ledger.n_averaged
            coef, intercept = memory["coef"], memory["intercept"]
        ledger.intercept[:] = intercept
        if coef is None:
            return
        self.raw[:] = coef
        if self.frame is not None:
            ledger.intercept[:] += self.raw.dot(self.frame[0])
            self.raw /= self.frame[1]
        if self.rule.l2:
            ledger.square[:] = row_dots(self.raw, self.raw)

    def epoch(self, order: Array, worker: Worker) -> None:
        """Learn from these rows. The ledger then has their mean loss, and their mistakes."""
        self.t += self._loop.run(order, self.t, worker)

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

    def missed_weight(self, rows: Array, worker: Worker) -> Floats:
        """The sample weight of those of `rows` that the current weights get wrong."""
        self._loop.run(rows, self.t, worker, learn=False)
        return self.ledger.missed_weight

    def finish(self) -> tuple[Floats, Floats]:
        """The model's `coef` and `intercept`. This uses up the tables, and updates `memory`."""
        ledger = self.ledger
        self.memory.update(t=self.t, size=ledger.size.copy())
        if self.paid is not None:
            self.memory.update(paid=self.paid, owed=ledger.owed.copy())
        self.memory.pop("n_averaged", None)
        if ledger.n_averaged.any():
            coef, intercept = self._averages()
        else:
            coef, intercept = _packed(self.raw, ledger.scale), ledger.intercept.copy()
        if self.frame is not None:
            coef *= self.frame[1]
            intercept -= coef.dot(self.frame[0])
        return coef, intercept

    def _averages(self) -> tuple[Floats, Floats]:
        """The mean weights, or the last of a class that stopped before averaging began."""
        ledger = self.ledger
        averaged, counts = ledger.n_averaged > 0, np.maximum(ledger.n_averaged, 1)
        self.shadow -= self.raw * np.where(averaged, ledger.span, ledger.scale)[:, None]
        self.memory.update(
            coef=_packed(self.raw, ledger.scale),
            intercept=ledger.intercept.copy(),
            n_averaged=ledger.n_averaged.copy(),
        )
        intercept = np.where(averaged, ledger.shadow_intercept / counts, ledger.intercept)
        return _packed(self.shadow, -1 / counts), intercept
