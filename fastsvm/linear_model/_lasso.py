"""Proximal Newton directions under an L1 penalty, by coordinate descent on working sets.

A working set holds a problem's non-zero weights and the columns that most want to join them.
Its Hessian comes from a sample of the rows, which is copied column by column.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import scipy.sparse as sp

from fastsvm import _core, _linear_core
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.linear_model._metric import MAX_GRAM_SIDE, Centring
from fastsvm.linear_model._problem import Batch, share_out

NEWCOMERS = 100  # columns that may join a working set at once, or as many as it has
ROWS_PER_COLUMN = 16
SAMPLE_ENTRIES = 200_000  # a sample this small costs less than the Python around it
SHARE = 1e-4  # of the gain so far, below which a cycle is the last
DOUBT = 1e3  # the distance to the optimum is taken to be at most this many decrements
TRIFLE = 1e-12  # of the goal; at the optimum, rounding yields such gains for ever
MAX_ROUNDS, CYCLES = 10, 100  # each round of cycles that falls short ends in a leap
MAX_LEAPS, MAX_LEAP_SIDE = 4, 1000
CLASS_TURNS, CLASS_CYCLES, LEAP_TURNS = 30, 10, 10  # coupled classes take turns


def _gram(A: Matrix) -> Floats:
    return (A @ A.T).toarray() if sp.issparse(A) else A @ A.T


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
            A = A - sp.csr_array(self.centre[:, None]) @ ones if self.centre.any() else A
            A = sp.vstack([A, ones], "csr")
            A.data *= roots[A.indices]
            norms = sp.csr_array((A.data**2, A.indices, A.indptr), A.shape).sum(axis=1)
        else:
            A = np.ones((len(members) + 1, len(ids)))
            np.subtract(batch.data.X[np.ix_(ids, members)].T, self.centre[:, None], out=A[:-1])
            A *= roots
            norms = np.einsum("ij,ij->i", A, A)
        if not objective.coupled and 2 * len(norms) ** 2 < A.size and len(norms) <= MAX_GRAM_SIDE:
            gram = _gram(A)  # its Cholesky factor is a smaller matrix that serves as well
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
        self.A, self.rows, self.roots = A, _core.Rows(A), roots
        self.residual = np.zeros(A.shape[1])

    def descend(self, cycles: int, worker: _core.Worker) -> tuple[float, bool]:
        """The gain of some cycles, and whether more are of no use."""
        return _linear_core.descend(
            self.rows, self.terms, self.w, self.residual, SHARE, cycles, worker
        )

    def solve(self, trifle: float, worker: _core.Worker) -> bool:
        for _ in range(MAX_ROUNDS):
            gain, done = self.descend(CYCLES, worker)
            done |= gain <= trifle
            if done or worker.expired:
                break
            leap([self])
        return done

    def write(self, D: Floats) -> None:
        change = self.w - self.terms[4]
        change[-1] -= self.centre @ change[:-1]
        D[self.members] = change


def leap(problems: Sequence[Subproblem], links: Sequence[Floats] = ()) -> None:
    """Newton steps on the non-zero weights, each up to the first that reaches zero.

    Coordinate descent only crawls along columns that nearly cancel, as one-hot columns do, and
    between classes that compete for the same rows. `links` couple those.
    """
    free = [np.flatnonzero((problem.w != 0) | (problem.terms[1] == 0)) for problem in problems]
    ends = np.cumsum([len(own) for own in free])
    if not 0 < ends[-1] <= MAX_LEAP_SIDE:
        return
    blocks = [problem.A[own] for problem, own in zip(problems, free, strict=True)]
    hessian, parts = np.zeros((ends[-1], ends[-1])), []
    if links:
        linked = [A * link for A, link in zip(blocks, links, strict=True)]
        hessian -= _gram(sp.vstack(linked, "csr") if sp.issparse(linked[0]) else np.vstack(linked))
    for problem, own, A, end in zip(problems, free, blocks, ends, strict=True):
        (g, l1, l2, _, start), w = problem.terms[:, own], problem.w[own]
        hessian[end - len(own) : end, end - len(own) : end] = _gram(A) + np.diag(l2)
        parts.append([w, l1, g + A @ problem.residual + l2 * (w - start) + l1 * np.sign(w)])
    w, l1, slope = np.hstack(parts)
    for _ in range(MAX_LEAPS):
        moving, step = (w != 0) | (l1 == 0), np.zeros(len(w))
        step[moving] = -np.linalg.solve(hessian[np.ix_(moving, moving)], slope[moving])
        if not step @ slope < 0:  # rounding has spoilt the Hessian
            break
        room = np.where((w * step < 0) & (l1 > 0), -w / step, np.inf)
        share = min(room.min(), 1)
        w, slope = np.where(room > share, w + share * step, 0), slope + share * hessian @ step
        if share == 1:
            break
    for problem, own, A, new in zip(problems, free, blocks, np.split(w, ends[:-1]), strict=True):
        problem.residual += (new - problem.w[own]) @ A
        problem.w[own] = new


class WorkingSets:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.centring = batch, Centring(batch)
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
        slack = batch.assess(z, u, scale)[1]
        return fixed + scale * batch.inner(w, pull) + slack

    def direction(
        self, W: Floats, G: Floats, h: Floats, live: Array, goal: Floats
    ) -> tuple[Floats, Floats | float]:
        """A step for each live problem, and the doubt in it."""
        batch, own = self.batch, self.batch.own_curvatures(h)
        self.W, self.G = W, G
        self.centring.update(own)
        h, own = np.asarray(h), np.asarray(own)  # samples are drawn here, wherever the rows lie
        columns, D = np.flatnonzero(live & batch.used), batch.zeros()
        free = batch.objective.constant == math.inf
        pull = np.abs(self.centring.reduce(G) if free else G[:-1])
        sets = [self._members(W[:-1, k], pull[:, k], self.centring.spread[:, k]) for k in columns]
        if batch.data.sparse:
            self.union = np.unique(np.concatenate(sets))
            self.transposed = sp.csr_array(batch.data.X[:, self.union].T, dtype=np.float64)
        if batch.objective.coupled:
            done = self._solve_coupled(columns, sets, h, own, D, TRIFLE * goal[0])
            return D, DOUBT if done else math.inf
        sizes = [self._size(len(members)) for members in sets]
        self.centring.leverages_for(batch.data.n_rows, min(sizes))  # while the team is free

        def solve(at: int, worker: _core.Worker) -> bool:
            ids, weights = self._sample(own[:, columns[at]], sizes[at])
            problem = Subproblem(self, columns[at], sets[at], ids, np.sqrt(weights))
            done = problem.solve(TRIFLE * goal[columns[at]], worker)
            problem.write(D[:, columns[at]])
            return done

        doubt = np.full(len(live), math.inf)
        doubt[columns] = np.where(share_out(self.batch.team, solve, len(columns)), DOUBT, math.inf)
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

    def _sample(self, h: Floats, size: int) -> tuple[Array, Floats]:
        """About `size` rows whose weighted Gram matrix stands for all."""
        leverages = self.centring.leverages_for(int(np.count_nonzero(h > 0)), size)
        ids, weights = _linear_core.draw(
            h, None if leverages is None else np.asarray(leverages), size
        )
        return (ids, weights) if len(ids) else (np.zeros(1, np.intc), np.zeros(1))

    def _solve_coupled(
        self, columns: Array, sets: list[Array], h: Floats, own: Floats, D: Floats, trifle: float
    ) -> bool:
        """The classes take turns, each seeing how the others have moved the scores."""
        total = np.einsum("ij->i", own)
        # All classes' copies of the sample together take no more than a float32 copy of X would.
        n_members = sum(map(len, sets))
        affordable = max(self.batch.data.X.size, 100 * SAMPLE_ENTRIES) // (2 * n_members + 1)
        size = self._size(n_members)
        if not self.batch.data.sparse:
            size = min(size, max(affordable, self._size(max(map(len, sets)))))
        ids, weights = self._sample(total, size)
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

        @contextmanager
        def turn_of(*classes: int) -> Iterator[None]:
            for k in classes:
                problems[k].residual -= links[k] * (shared - seen[k])
                seen[k] = shared
            before = [problems[k].residual.copy() for k in classes]
            yield
            for k, old in zip(classes, before, strict=True):
                move = links[k] * (problems[k].residual - old)
                shared[:], seen[k] = shared + move, seen[k] + move

        together = sum(np.count_nonzero(problem.w) + 1 for problem in problems) < MAX_LEAP_SIDE / 2
        for turn in range(CLASS_TURNS):
            gain, leaping = 0.0, turn % LEAP_TURNS == 1
            for k, problem in enumerate(problems):
                with turn_of(k):
                    own_gain, done = problem.descend(CLASS_CYCLES, self.batch.worker)
                    if leaping and not (done or together):
                        leap([problem])
                gain += own_gain
            if leaping and together:
                with turn_of(*range(len(problems))):
                    leap(problems, links)
            gained += gain
            if gain <= 10 * SHARE * gained or self.batch.worker.expired:
                break
        for k, problem in zip(columns, problems, strict=True):
            problem.write(D[:, k])
        self._level(columns, D)
        return gain <= max(100 * SHARE * gained, trifle)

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
