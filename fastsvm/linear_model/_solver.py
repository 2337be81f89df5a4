"""Solve any number of linear problems on the same rows: in which groups, and by which method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsvm import _core
from fastsvm._control import RunControl
from fastsvm._linear_core import GROUP, Kind
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._ascent import ascend, epochs_worth_trying
from fastsvm.linear_model._newton import newton
from fastsvm.linear_model._problem import Batch, Data, Limits, Objective, Result

ROW_ARRAYS = 6  # that Newton's method holds for a group
GROUP_BYTES = 1 << 26  # for those, unless a float32 copy of X would take more
LARGE_ENTRIES = 1e6  # smaller problems take so little time that they aim below `tol`
ASCENT_AIM = 1e-8  # beyond this, Newton's method gains digits far faster
FINEST_AIM = 1e-14
CERTAIN = 40.0  # log odds against a class that has no weight


class Solution(NamedTuple):
    W: Floats  # a column for each score, with the intercepts in a last row
    objective: Floats  # for each problem
    gap: Floats
    n_iter: Array


@dataclass
class Solver:
    objective: Objective
    data: Data
    team: _core.Team
    control: RunControl
    tol: float
    max_iter: int
    seed: int

    def solve(
        self,
        costs: Callable[[int], Floats],
        n_scores: int,
        targets: Floats | None = None,
        start: Floats | None = None,
    ) -> Solution:
        """`costs(k)` are the signed costs of score k. `start` is laid out as the solution is."""
        groups, coupled = self._groups(n_scores), self.objective.coupled
        n_problems = 1 if coupled else n_scores
        whole = Solution(
            np.empty((self.data.n_columns + 1, n_scores)),
            np.empty(n_problems),
            np.empty(n_problems),
            np.empty(n_problems, np.int32),
        )
        aim = self.tol * min(max(self.data.X.size / LARGE_ENTRIES, 1e-3), 1)

        def limits(index: int) -> Limits:
            def tick(gap: float) -> bool:
                done = math.log(min(max(gap, aim), 1)) / math.log(min(aim, 0.5))
                return self.control.tick((index + done) / len(groups), gap)

            return Limits(max(aim, FINEST_AIM), self.max_iter, self.seed, tick)

        def keep(index: int, result: Result) -> None:
            size, own = len(groups[index]), slice(groups[index].start, groups[index].stop)
            whole.W[:, own], whole.n_iter[own] = result.W[:, :size], result.n_iter
            whole.objective[own], whole.gap[own] = result.objective[:size], result.gap[:size]

        def open_group(index: int, worker: _core.Worker) -> tuple[Batch, Floats]:
            batch, W = opened.pop(index, None) or self._open(groups[index], costs, targets, start)
            batch.worker = worker
            return batch, W

        def begin(index: int, worker: _core.Worker) -> Result | None:
            batch, W = open_group(index, worker)
            own = limits(index)._replace(aim=max(aim, ASCENT_AIM))
            result = ascend(batch, W, start is not None, budget, own)
            if self.tol < ASCENT_AIM or result.gap.max() > max(own.aim, self.tol / 10):
                return result
            keep(index, result)
            return None

        # Coordinate ascent takes a thread for each group. Newton's method takes them all.
        opened = {0: self._open(groups[0], costs, targets, start)}
        budget = epochs_worth_trying(opened[0][0])
        begun = self.team.map(begin, len(groups)) if budget else [None] * len(groups)
        for index, rough in enumerate(begun):
            if rough is not None or not budget:
                batch, W = open_group(index, self.team.workers[0])
                keep(index, self._finish(batch, W, rough, start is not None, limits(index)))
        return whole

    def _groups(self, n_scores: int) -> list[range]:
        data, count = self.data, -(-n_scores // GROUP)
        if self.objective.coupled:
            count = 1
        elif n_scores < 3 or 8 * GROUP * ROW_ARRAYS * data.n_rows > max(
            GROUP_BYTES, 4 * data.X.size
        ):
            count = n_scores
        elif count > 1 and data.sparse:  # an equal share for each thread
            count = min(-(-count // self.team.size) * self.team.size, n_scores)
        return [range(n_scores * k // count, n_scores * (k + 1) // count) for k in range(count)]

    def _open(
        self,
        group: range,
        costs: Callable[[int], Floats],
        targets: Floats | None,
        start: Floats | None,
    ) -> tuple[Batch, Floats]:
        """The problems of a group, and weights to start from."""
        objective, size = self.objective, len(group)
        free, logits = (
            objective.constant == math.inf,
            objective.kind in (Kind.LOGISTIC, Kind.SOFTMAX),
        )
        table = np.zeros((self.data.n_rows, 1 if size == 1 else -(-size // GROUP) * GROUP))
        intercepts, settled = np.zeros(size), np.zeros(size, bool)
        for k in range(size):
            column = costs(group[k])
            positive, negative = np.maximum(column, 0).sum(), -np.minimum(column, 0).sum()
            if targets is not None:
                intercepts[k] = column @ targets / positive
            elif free and not (positive and negative):
                settled[k], intercepts[k] = True, np.sign(positive - negative) * CERTAIN**logits
            elif logits:
                intercepts[k] = np.log(positive) - np.log(1 if objective.coupled else negative)
            elif not objective.coupled:
                intercepts[k] = (positive - negative) / (positive + negative)
            table[:, k] = 0 if settled[k] else column
        batch = Batch(
            objective, self.data, table, None if targets is None else targets[:, None], self.team.workers[0]
        )
        W = batch.zeros()
        W[-1, :size] = intercepts if free else 0
        if start is not None:
            np.copyto(W[:, :size], start[:, group.start : group.stop], where=~settled)
            W[-1] *= objective.constant > 0
        if objective.coupled:  # the optimum sums to zero over the classes, where only L2 has a say
            level = W[-1:] if objective.l1 or start is None else W
            level[:, :size] -= level[:, :size].mean(axis=1, keepdims=True)
        return batch, W

    def _finish(
        self, batch: Batch, W: Floats, ascended: Result | None, warm: bool, limits: Limits
    ) -> Result:
        U = None
        if ascended is not None:
            value = batch.losses.assess(batch.scores(W), None, batch.worker)[0] + batch.penalty(W)
            better = ascended.objective < value
            np.copyto(W, ascended.W, where=better)
            assert ascended.U is not None
            U, warm = ascended.U * better, warm or bool(better.any())
        return newton(batch, W, U, warm, self.team, limits)
