"""Proximal Newton directions under an L1 penalty, by coordinate descent on working sets.

A working set holds a problem's non-zero weights and the columns that most want to join them.
Its Hessian comes from a sample of the rows, which is copied column by column.
"""

import math

import numpy as np

from fastsvm import _core
from fastsvm._linear_solvers import (
    Batch,
    Centring,
    Picker,
    Subproblem,
    draw,
    share_for,
    working_set,
)
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._leaps import leap
from fastsvm.linear_model._problem import share_out

ROWS_PER_COLUMN = 16
SAMPLE_ENTRIES = 200_000  # a sample this small costs less than the steps that it would add
SHARE = 1e-3  # of the gain so far, below which a cycle is the last; the best over twelve problems
FIRST_CYCLES = 8  # that are expected of a first subproblem; later ones take more than the last
DOUBT = 1e3  # the distance to the optimum is taken to be at most this many decrements
TRIFLE = 1e-12  # of the goal; at the optimum, rounding yields such gains for ever
MAX_ROUNDS, CYCLES = 10, 100  # each round of cycles that falls short ends in a leap


class WorkingSets:
    """For problems that each have one column."""

    def __init__(self, batch: Batch, team: _core.Team) -> None:
        self.batch, self.team, self.centring = batch, team, Centring(batch)
        self.cycles = dict.fromkeys(batch.used, FIRST_CYCLES)

    def direction(
        self, W: Floats, G: Floats, h: Floats, columns: list[int], goals: Floats
    ) -> tuple[Floats, Floats]:
        """A step for these columns, and each problem's doubt in it."""
        h = np.asarray(self.centring.update(h))  # samples are drawn here, wherever the rows lie
        D, doubts = self.batch.zeros(), np.full(len(goals), math.inf)
        sets = [working_set(self.centring, W, G, column) for column in columns]
        samples = [
            self._draw(h, column, self._sample_size(len(members)))
            for column, members in zip(columns, sets, strict=True)
        ]

        def solve(at: int, worker: _core.Worker) -> None:
            if worker.expired:
                return
            column, (ids, weights) = columns[at], samples[at]
            picker = self._picker(ids, sets[at], worker)
            roots, cycles = np.sqrt(weights), 2 * self.cycles[column]
            problem = Subproblem(self.centring, W, G, column, sets[at], picker, roots, cycles)
            if _minimise(problem, TRIFLE * goals[column], worker):
                doubts[column] = DOUBT
            self.cycles[column] = problem.cycles
            problem.write(D)

        share_out(self.team, solve, len(columns))
        return D, doubts

    def _picker(self, ids: Array, members: Array, worker: _core.Worker) -> Picker:
        rows, ids, members = self.batch.data.part(ids, members)
        return Picker(rows, ids, members, worker)

    def _sample_size(self, n_members: int) -> float:
        """Rows for a sample, in which a typical column has enough entries."""
        data = self.batch.data
        density = max(data.n_entries, 1) / data.n_rows / data.n_columns
        return max(ROWS_PER_COLUMN * n_members / density, SAMPLE_ENTRIES / (n_members + 1))

    def _draw(self, h: Floats, column: int, size: float) -> tuple[Array, Floats]:
        """About `size` rows, with weights under which their Gram matrix stands for all."""
        share = share_for(size, int(np.count_nonzero(h[:, column])))
        leverages = np.asarray(self.centring.leverages()) if share < 1 else None
        ids, weights = draw(h, column, leverages, share)
        return (ids, weights) if len(ids) else (np.zeros(1, np.intc), np.zeros(1))


def _minimise(problem: Subproblem, trifle: float, worker: _core.Worker) -> bool:
    """Returns whether more work would be of no use."""
    for _ in range(MAX_ROUNDS):
        gain, done = problem.descend(SHARE, CYCLES, worker)
        if done or gain <= trifle:
            return True
        if worker.expired:
            break
        leap([problem], worker)
    return False
