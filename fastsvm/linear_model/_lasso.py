"""Proximal Newton directions under an L1 penalty, by coordinate descent on working sets.

A working set holds a problem's non-zero weights and the columns that most want to join them.
Its Hessian comes from a sample of the rows, which is copied column by column.
"""

import math

import numpy as np
import scipy.sparse as sp

from fastsvm import _core, _linear_core
from fastsvm._typing import Array, Floats
from fastsvm.linear_model._metric import MAX_GRAM_SIDE, Centring, own_curvatures
from fastsvm.linear_model._problem import Batch

NEWCOMERS = 100  # columns that may join a working set at once, or as many as it has
ROWS_PER_COLUMN = 16
SAMPLE_ENTRIES = 200_000  # a sample this small costs less than the Python around it
SHARE = 1e-4  # of the gain so far, below which a cycle is the last
DOUBT = 1e3  # the distance to the optimum is taken to be at most this many decrements
MAX_CYCLES = 1000
CLASS_ROUNDS, CLASS_CYCLES = 30, 10  # coupled classes take turns


class Subproblem:
    """One column's quadratic model in its working set, then the intercept; see `Lasso`."""

    def __init__(
        self, owner: "WorkingSets", column: int, members: Array, ids: Array, roots: Floats
    ) -> None:
        batch, centring = owner.batch, owner.centring
        objective, self.members = batch.objective, np.append(members, -1)
        self.centre = centring.means[members, column] * (objective.constant == math.inf)
        if batch.data.sparse:  # centring would fill the sparse columns, which need it least
            A = owner.transposed[np.searchsorted(owner.union, members)][:, ids]
            self.centre *= np.diff(A.indptr) > len(ids) / 2
            ones = sp.csr_array(np.ones((1, len(ids))))
            A = sp.vstack([A - sp.csr_array(self.centre[:, None]) @ ones, ones], "csr")
            A.data *= roots[A.indices]
            norms = A.power(2).sum(axis=1)
        else:
            A = np.ones((len(members) + 1, len(ids)))
            np.subtract(batch.data.X[np.ix_(ids, members)].T, self.centre[:, None], out=A[:-1])
            A *= roots
            norms = np.einsum("ij,ij->i", A, A)
        if not objective.coupled and 2 * len(norms) ** 2 < A.size and len(norms) <= MAX_GRAM_SIDE:
            gram = A @ A.T  # its Cholesky factor is a smaller matrix that serves as well
            gram = gram.toarray() if batch.data.sparse else gram
            norms = norms * (1 + 1e-10) + 1e-200
            np.fill_diagonal(gram, norms)
            A = np.linalg.cholesky(gram)
        g, start = owner.G[self.members, column], owner.W[self.members, column]
        g[:-1] -= self.centre * g[-1]
        l1, l2 = np.full(len(g), objective.l1), np.full(len(g), objective.l2)
        l1[-1] = objective.l1 / objective.constant if objective.constant else math.inf
        l2[-1] = batch.intercept_ridge
        # A sample may miss the few rows that have a rare column.
        spread = np.append((centring.spread[members, column] - centring.noise[members, column]), 0)
        l2 += (spread - norms) * (norms < spread / 2) + 1e-10 * norms + owner.least
        self.terms, self.w = np.stack([g, l1, l2, norms, start]), start.copy()
        self.rows, self.roots, self.residual = _core.Rows(A), roots, np.zeros(A.shape[1])

    def descend(self, cycles: int, worker: _core.Worker) -> tuple[float, bool]:
        return _linear_core.descend(
            self.rows, self.terms, self.w, self.residual, SHARE, cycles, worker
        )

    def write(self, D: Floats) -> None:
        change = self.w - self.terms[4]
        change[-1] -= self.centre @ change[:-1]
        D[self.members] = change


class WorkingSets:
    def __init__(self, batch: Batch, team: _core.Team) -> None:
        self.batch, self.team, self.centring = batch, team, Centring(batch, team)
        self.least = 1e-12 * batch.objective.l1  # curvature, so that every step is finite

    def bound(self, W: Floats, G: Floats, z: Floats, u: Floats) -> Floats | float:
        """The duality gap."""
        batch, objective = self.batch, self.batch.objective
        if not self.centring.known or 0 < objective.constant < math.inf:
            return math.inf
        w, fixed = W[:-1], batch.penalty(W) + self.centring.gain(G)
        pull = self.centring.reduce(G) - objective.l2 * w
        if objective.l2:
            excess = np.maximum(np.abs(pull) - objective.l1, 0)
            return fixed + batch.inner(w, pull) + batch.inner(excess, excess) / (2 * objective.l2)
        worst = np.abs(pull).max(axis=None if objective.coupled else 0)
        scale = objective.l1 / np.maximum(worst, objective.l1)  # makes the slopes feasible
        slack = batch.losses.assess(z, scale * u, batch.worker)[1]
        return fixed + scale * batch.inner(w, pull) + slack

    def direction(
        self, W: Floats, G: Floats, h: Floats, live: Array, goal: Floats
    ) -> tuple[Floats, Floats | float]:
        """A step for each live problem, and the doubt in it."""
        batch, own = self.batch, own_curvatures(self.batch, h)
        self.W, self.G = W, G
        self.centring.update(own)
        columns, D = np.flatnonzero(live & batch.used), batch.zeros()
        pull = np.abs(self.centring.reduce(G))
        sets = [self._members(W[:-1, k], pull[:, k], self.centring.spread[:, k]) for k in columns]
        if batch.data.sparse:
            self.union = np.unique(np.concatenate(sets))
            self.transposed = sp.csr_array(batch.data.X[:, self.union].T, dtype=np.float64)
        if batch.objective.coupled:
            return D, DOUBT if self._solve_coupled(columns, sets, h, own, D) else math.inf
        self.centring.prepare(own, min(self._size(len(members)) for members in sets))

        def solve(at: int, worker: _core.Worker) -> bool:
            ids, weights = self._sample(own[:, columns[at]], len(sets[at]))
            problem = Subproblem(self, columns[at], sets[at], ids, np.sqrt(weights))
            done = problem.descend(MAX_CYCLES, worker)[1]
            problem.write(D[:, columns[at]])
            return done

        doubt = np.full(len(live), math.inf)
        doubt[columns] = np.where(self.team.map(solve, len(columns)), DOUBT, math.inf)
        return D, doubt

    def _members(self, w: Floats, pull: Floats, spread: Floats) -> Array:
        held = np.flatnonzero(w)
        keen = np.flatnonzero((pull > self.batch.objective.l1) & (w == 0))
        room = max(NEWCOMERS, len(held))
        if len(keen) > room:
            gains = (pull[keen] - self.batch.objective.l1) ** 2 / (spread[keen] + self.least)
            keen = keen[np.argpartition(-gains, room)[:room]]
        return np.sort(np.concatenate([held, keen]))

    def _size(self, n_members: int) -> int:
        """Rows for a sample, in which a typical column has enough entries."""
        data = self.batch.data
        density = max(data.X.size, 1) / data.n_rows / data.n_columns
        return 1 + int(max(ROWS_PER_COLUMN * n_members / density, SAMPLE_ENTRIES / (n_members + 1)))

    def _sample(self, h: Floats, n_members: int) -> tuple[Array, Floats]:
        ids, weights, _ = self.centring.sample(h, self._size(n_members))
        return (ids, weights) if len(ids) else (np.zeros(1, np.intc), np.zeros(1))

    def _solve_coupled(
        self, columns: Array, sets: list[Array], h: Floats, own: Floats, D: Floats
    ) -> bool:
        """The classes take turns, each seeing how the others have moved the scores."""
        total = np.einsum("ij->i", own)
        self.centring.prepare(total, self._size(sum(map(len, sets))))
        ids, weights = self._sample(total, sum(map(len, sets)))
        factors = weights / np.maximum(total[ids], 1e-300)
        h, own = h[ids].T * factors, own[ids].T * factors
        problems = [
            Subproblem(self, k, members, ids, np.sqrt(own[k]))
            for k, members in zip(columns, sets, strict=True)
        ]
        # Each residual is kept as what the whole Hessian makes of the step, over its roots.
        links = [
            h[k] / np.maximum(problem.roots * np.sqrt(h.sum(axis=0)), 1e-150) * (problem.roots > 0)
            for k, problem in zip(columns, problems, strict=True)
        ]
        shared, seen, gained = np.zeros(len(ids)), np.zeros((len(links), len(ids))), 0.0
        for _ in range(CLASS_ROUNDS):
            gain = 0.0
            for problem, link, known in zip(problems, links, seen, strict=True):
                problem.residual -= link * (shared - known)
                before = problem.residual.copy()
                gain += problem.descend(CLASS_CYCLES, self.batch.worker)[0]
                shared += link * (problem.residual - before)
                known[:] = shared
            gained += gain
            if gain <= 10 * SHARE * gained or self.batch.worker.expired:
                break
        for k, problem in zip(columns, problems, strict=True):
            problem.write(D[:, k])
        self._level(columns, D)
        return gain <= 100 * SHARE * gained

    def _level(self, columns: Array, D: Floats) -> None:
        """Adding the same to a column's weights in every class changes only the penalty."""
        objective, after = self.batch.objective, self.W + D
        touched = np.flatnonzero(
            np.count_nonzero(after[:-1], axis=1) > len(columns) / 2 * (not objective.l2)
        )
        places = np.ix_(touched, columns)
        # The best shift is the median of the weights and the optima of the pieces between them.
        pieces = objective.l1 * np.linspace(-1, 1, len(columns) + 1) / (objective.l2 or 1e-100)
        optima = after[places].mean(axis=1, keepdims=True) * bool(objective.l2) + pieces
        shift = np.median(np.hstack([after[places], optima]), axis=1, keepdims=True)
        D[places] = after[places] - shift - self.W[places]
        if objective.constant == math.inf:
            D[-1, columns] -= after[-1, columns].mean()
