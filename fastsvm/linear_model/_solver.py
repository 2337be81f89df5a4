"""Solve any number of linear problems on the same rows: in which groups, and by which method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastsvm import _core
from fastsvm._control import RunControl
from fastsvm._linear_core import GROUP
from fastsvm._linear_solvers import Batch, Kind, ascend, epochs_worth_trying
from fastsvm._remote import suited_to
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._descent import descend
from fastsvm.linear_model._problem import Data, Limits, Objective, Result, share_out, width_for

ROW_ARRAYS = 6  # that Newton's method holds for a group
GROUP_BYTES = 1 << 26  # for those, unless a float32 copy of X would take more
LARGE_ENTRIES = 1e6  # smaller problems take so little time that they aim below `tol`
FINEST_AIM = {True: 1e-14, False: 1e-16}  # by whether the loss has a kink

Costs = Callable[[int], Floats]


class Solution(NamedTuple):
    W: Floats  # a column for each score, with the intercepts in a last row
    objective: Floats  # for each problem
    gap: Floats
    n_iter: Array
    sigmoids: Floats | None = None  # by score: the slope and shift of its log odds

    @staticmethod
    def blank(solver: "Solver", n_scores: int) -> "Solution":
        objective, gap = np.zeros((2, 1 if solver.objective.coupled else n_scores))
        W = np.zeros((solver.data.n_columns + 1, n_scores))
        return Solution(W, objective, gap, np.zeros(len(gap), np.int32))

    def fill(self, scores: Array | slice, part: "Solution | Result") -> None:
        """`part` may have spare columns."""
        own = scores if len(self.gap) > 1 else slice(None)
        n_scores, n_problems = len(self.W[0, scores]), len(self.gap[own])
        self.W[:, scores], self.n_iter[own] = part.W[:, :n_scores], part.n_iter
        self.objective[own], self.gap[own] = part.objective[:n_problems], part.gap[:n_problems]

    def take(self, own: slice) -> "Solution":
        sigmoids = None if self.sigmoids is None else self.sigmoids[own]
        return Solution(
            self.W[:, own], self.objective[own], self.gap[own], self.n_iter[own], sigmoids
        )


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
        costs: Costs,
        n_scores: int,
        targets: Floats | None = None,
        start: Floats | None = None,
    ) -> Solution:
        """`costs(k)` are the signed costs of score k, with both signs unless there are `targets`.

        `start` is laid out as the solution is.
        """
        groups, whole = self._groups(n_scores), Solution.blank(self, n_scores)
        limits = [self._limits(index, len(groups)) for index in range(len(groups))]
        opened, warm = {0: self._open(groups[0], costs, targets, start)}, start is not None
        budget = epochs_worth_trying(opened[0][0])

        def open_group(index: int, worker: _core.Worker) -> tuple[Batch, Floats]:
            known = opened.pop(index, None)
            batch, W = known or self._open(groups[index], costs, targets, start)
            batch.worker = worker
            return batch, W

        def try_ascent(index: int, worker: _core.Worker) -> Result | None:
            """None if that has solved the group."""
            batch, W = open_group(index, worker)
            found, enough = ascend(batch, W, warm, budget, limits[index])
            if not enough:
                return Result(W, *found)
            whole.fill(groups[index], Result(W, *found))
            return None

        # Coordinate ascent takes a thread for each group. Newton's method takes them all.
        begun = share_out(self.team, try_ascent, len(groups)) if budget else [None] * len(groups)
        for index, rough in enumerate(begun):
            if rough is not None or not budget:
                batch, W = open_group(index, self.team.workers[0])
                whole.fill(groups[index], self._finish(batch, W, rough, warm, limits[index]))
        return whole

    def scores(self, W: Floats) -> Floats:
        return self.data.scores(W, self.team.workers[0])

    def _limits(self, index: int, n_groups: int) -> Limits:
        aim = self.tol * min(max(self.data.n_entries / LARGE_ENTRIES, 0.01), 1)
        aim = max(aim, FINEST_AIM[self.objective.kinked])

        def tick(gap: float) -> bool:
            done = math.log(min(max(gap, aim), 1)) / math.log(min(aim, 0.5))
            return self.control.tick((index + done) / n_groups, gap)

        return Limits(max(self.tol, aim), aim, self.max_iter, self.seed, tick)

    def _groups(self, n_scores: int) -> list[slice]:
        data, count = self.data, -(-n_scores // GROUP)
        too_large = 8 * GROUP * ROW_ARRAYS * data.n_rows > max(GROUP_BYTES, 4 * data.n_entries)
        if self.objective.coupled:
            count = 1
        elif n_scores < 3 or too_large:
            count = n_scores
        elif count > 1 and data.sparse:  # an equal share for each thread
            count = min(-(-count // self.team.size) * self.team.size, n_scores)
        return [slice(n_scores * k // count, n_scores * (k + 1) // count) for k in range(count)]

    def _open(
        self, group: slice, costs: Costs, targets: Floats | None, start: Floats | None
    ) -> tuple[Batch, Floats]:
        """The problems of a group, and weights to start from."""
        objective, size = self.objective, group.stop - group.start
        table = np.zeros((self.data.n_rows, width_for(size)))
        for k in range(size):
            table[:, k] = costs(group.start + k)
        batch = suited_to(self.data.X, Batch)(
            objective, self.data, table, targets, self.team.workers[0]
        )
        W = batch.zeros()
        if start is not None:
            W[:, :size] = start[:, group]
            W[-1] *= objective.constant > 0
        elif objective.constant == math.inf:
            W[-1, :size] = _best_constants(batch, size)
        if objective.coupled:  # the optimum sums to zero over the classes, where only L2 has a say
            level = W[-1:] if objective.l1 or start is None else W
            level[:, :size] -= level[:, :size].mean(axis=1, keepdims=True)
        return batch, W

    def _finish(
        self, batch: Batch, W: Floats, ascended: Result | None, warm: bool, limits: Limits
    ) -> Result:
        """By Newton's method, from W or from where ascent has got to, whichever is better."""
        U = None
        if ascended is not None:
            better = ascended.objective < batch.objectives(W)
            np.copyto(W, ascended.W, where=better)
            U, warm = ascended.U * better, warm or bool(better.any())
        return descend(batch, self.team, W, U, warm, limits)


def _best_constants(batch: Batch, size: int) -> Floats | float:
    """Good intercepts for weights of zero."""
    if batch.targets is not None:
        return batch.mean_target
    balance = batch.balances[:size] / batch.masses[:size]
    if not batch.objective.logits:
        return balance
    share = np.minimum(np.maximum((1 + balance) / 2, 1e-15), 1 - 1e-15)
    return np.log(share if batch.objective.kind == Kind.SOFTMAX else share / (1 - share))
