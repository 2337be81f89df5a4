"""Proximal Newton directions under an L1 penalty, by coordinate descent on working sets.

A working set holds a problem's non-zero weights and the columns that most want to join them.
Its Hessian comes from a sample of the rows, which is copied column by column.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from fastsvm import _core
from fastsvm._linear_solvers import (
    MAX_GRAM_SIDE,
    Batch,
    Centring,
    Subproblem,
    Transposed,
    draw,
    share_for,
    working_set,
)
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._leaps import MAX_LEAP_SIDE, gram_of, leap
from fastsvm.linear_model._problem import share_out

ROWS_PER_COLUMN = 16
SAMPLE_ENTRIES = 200_000  # a sample this small costs less than the steps that it would add
GRAM_ENTRIES = 10_000  # fewer are walked faster than their Gram matrix is made
SHARE = 1e-4  # of the gain so far, below which a cycle is the last
DOUBT = 1e3  # the distance to the optimum is taken to be at most this many decrements
TRIFLE = 1e-12  # of the goal; at the optimum, rounding yields such gains for ever
MAX_ROUNDS, CYCLES = 10, 100  # each round of cycles that falls short ends in a leap
CLASS_TURNS, CLASS_CYCLES, LEAP_TURNS = 30, 10, 10  # coupled classes take turns


class WorkingSets:
    """For problems that each have one column."""

    def __init__(self, batch: Batch, team: _core.Team) -> None:
        self.batch, self.team, self.centring = batch, team, Centring(batch)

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
            column, (ids, weights) = columns[at], samples[at]
            copy = partial(self._transpose, ids, sets[at], np.sqrt(weights), worker)
            problem = Subproblem(self.centring, W, G, column, sets[at], copy)
            if _minimise(problem, TRIFLE * goals[column], worker):
                doubts[column] = DOUBT
            problem.write(D)

        share_out(self.team, solve, len(columns))
        return D, doubts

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

    def _transpose(
        self, ids: Array, members: Array, roots: Floats, worker: _core.Worker, centre: Floats
    ) -> Transposed:
        rows, ids, members = self.batch.data.part(ids, members)
        return Transposed(rows, ids, members, roots, centre, worker)


def _minimise(problem: Subproblem, trifle: float, worker: _core.Worker) -> bool:
    """Returns whether more work would be of no use."""
    side = len(problem.w)
    if side <= MAX_GRAM_SIDE and max(2 * side**2, GRAM_ENTRIES) < problem.A.n_entries:
        problem.shorten(gram_of(problem.A.matrix()))
    for _ in range(MAX_ROUNDS):
        gain, done = problem.descend(SHARE, CYCLES, worker)
        if done or gain <= trifle:
            return True
        if worker.expired:
            break
        leap([problem])
    return False


class CoupledWorkingSets(WorkingSets):
    """For the classes of one multinomial problem, which share a sample."""

    def direction(
        self, W: Floats, G: Floats, h: Floats, columns: list[int], goals: Floats
    ) -> tuple[Floats, Floats]:
        own, h = np.asarray(self.centring.update(h)), np.asarray(h)
        sets = [working_set(self.centring, W, G, column) for column in columns]
        total = np.einsum("ij->i", own)
        ids, weights = self._draw(total[:, None], 0, self._shared_size(list(map(len, sets))))
        factors = weights / np.maximum(total[ids], 1e-300)
        h, roots = h[ids].T[columns] * factors, np.sqrt(own[ids].T[columns] * factors, order="C")

        def state(at: int, worker: _core.Worker) -> Subproblem:
            copy = partial(self._transpose, ids, sets[at], roots[at], worker)
            return Subproblem(self.centring, W, G, columns[at], sets[at], copy)

        problems = share_out(self.team, state, len(columns))
        links = h / np.maximum(roots * np.sqrt(h.sum(axis=0)), 1e-150) * (roots > 0)
        done = Turns(problems, links).minimise(TRIFLE * goals[0], self.batch.worker)
        D = self.batch.zeros()
        for problem in problems:
            problem.write(D)
        self._level(W, D, columns)
        return D, np.array([DOUBT if done else math.inf])

    def _shared_size(self, counts: list[int]) -> float:
        """All classes' dense copies together take no more than a float32 copy of X would."""
        data, size = self.batch.data, self._sample_size(sum(counts))
        if data.sparse:
            return size
        affordable = max(data.n_entries, 100 * SAMPLE_ENTRIES) / (2 * sum(counts) + 1)
        return min(size, max(affordable, self._sample_size(max(counts))))

    def _level(self, W: Floats, D: Floats, columns: list[int]) -> None:
        """Adding the same to a column's weights in every class changes only the penalty."""
        objective, after = self.batch.objective, W + D
        least = 0 if objective.l2 else len(columns) / 2
        places = np.ix_(np.count_nonzero(after[:-1], axis=1) > least, columns)
        # The best shift is the median of the weights and the optima of the pieces between them.
        pieces = objective.l1 * np.linspace(-1, 1, len(columns) + 1) / (objective.l2 or 1e-100)
        optima = after[places].mean(axis=1, keepdims=True) * bool(objective.l2) + pieces
        shift = np.median(np.hstack([after[places], optima]), axis=1, keepdims=True)
        D[places] = after[places] - shift - W[places]
        if objective.constant == math.inf:
            D[-1, columns] -= after[-1, columns].mean()


class Turns:
    """Classes take turns, each seeing how the others have moved the scores.

    Each residual is kept as what the whole Hessian makes of the step, over the class's roots.
    """

    def __init__(self, problems: list[Subproblem], links: Floats) -> None:
        self.problems, self.links = problems, links
        self.shared, self.seen = np.zeros(links.shape[1]), np.zeros(links.shape)

    @contextmanager
    def of(self, *classes: int) -> Iterator[None]:
        for k in classes:
            self.problems[k].residual -= self.links[k] * (self.shared - self.seen[k])
            self.seen[k] = self.shared
        before = [self.problems[k].residual.copy() for k in classes]
        yield
        for k, old in zip(classes, before, strict=True):
            move = self.links[k] * (self.problems[k].residual - old)
            self.shared += move
            self.seen[k] += move

    def minimise(self, trifle: float, worker: _core.Worker) -> bool:
        """Returns whether more work would be of no use."""
        problems, gained = self.problems, 0.0
        together = sum(np.count_nonzero(problem.w) + 1 for problem in problems) < MAX_LEAP_SIDE / 2
        for turn in range(CLASS_TURNS):
            gain, leaping = 0.0, turn % LEAP_TURNS == 1
            for k, problem in enumerate(problems):
                with self.of(k):
                    own_gain, done = problem.descend(SHARE, CLASS_CYCLES, worker)
                    if leaping and not (done or together):
                        leap([problem])
                gain += own_gain
            if leaping and together:
                with self.of(*range(len(problems))):
                    leap(problems, list(self.links))
            gained += gain
            if gain <= 10 * SHARE * gained or worker.expired:
                break
        return gain <= max(100 * SHARE * gained, trifle)
