"""Proximal Newton directions for a multinomial problem, whose classes share each row's Hessian."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fastsvm import _core
from fastsvm._linear_solvers import Subproblem, working_set
from fastsvm._typing import Floats
from fastsvm.linear_model._lasso import DOUBT, SAMPLE_ENTRIES, SHARE, TRIFLE, WorkingSets
from fastsvm.linear_model._leaps import MAX_LEAP_SIDE, leap
from fastsvm.linear_model._problem import share_out

MAX_TURNS, CYCLES = 30, 10  # for each class, and in each of its turns
LEAP_TURNS = 10  # from one leap to the next


class CoupledWorkingSets(WorkingSets):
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
            picker = self._picker(ids, sets[at], worker)
            return Subproblem(self.centring, W, G, columns[at], sets[at], picker, roots[at], 0)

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
        for turn in range(MAX_TURNS):
            gain, leaping = 0.0, turn % LEAP_TURNS == 1
            for k, problem in enumerate(problems):
                with self.of(k):
                    own_gain, done = problem.descend(SHARE, CYCLES, worker)
                    if leaping and not (done or together):
                        leap([problem], worker)
                gain += own_gain
            if leaping and together:
                with self.of(*range(len(problems))):
                    leap(problems, worker, list(self.links))
            gained += gain
            if gain <= SHARE * gained or worker.expired:
                break
        return gain <= max(10 * SHARE * gained, trifle)
