"""The problems behind one model, and their solutions gathered into sparse weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._typing import Array, Floats
from fastsvm.svm._bench import Bench, Limits, run_jobs
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._duplicates import Merger

T = TypeVar("T")
Starts = Callable[[int, Bench], Start]  # by problem


class Weighting(NamedTuple):
    """Weights by merged row: in all, and split into calibration folds if those are needed."""

    total: Floats
    folds: Floats | None = None
    smoothing: float = 1.0  # the share of Platt's smoothing that a calibration gets

    def at(self, positions: Array) -> "Weighting":
        folds = None if self.folds is None else self.folds[:, positions]
        return Weighting(self.total[positions], folds, self.smoothing)

    def scaled(self, factors: Floats) -> "Weighting":
        """With each row's weights multiplied by its factor, such as that of its class."""
        folds = None if self.folds is None else factors * self.folds
        return Weighting(factors * self.total, folds, self.smoothing)


class Piece(NamedTuple):
    """A solved problem, reduced to its support vectors."""

    positions: Array  # among the merged rows
    units: Floats  # each coefficient's bound, for each unit of its row's sample weight
    solution: Solution

    def start(self, bench: Bench) -> Start:
        return Start(scatter(bench, self.positions, self.solution.coef), self.solution.limit)


class Table(NamedTuple):
    """Pieces without an object for each: a `_core.RECORD` each, and their arrays end to end."""

    records: Array
    positions: Array
    units: Floats
    coef: Floats

    def pieces(self) -> Iterator[Piece]:
        end = 0
        for record in self.records.tolist():
            size, status, steps, exact, gap, objective, limit, intercept, norm, *sigmoid = record
            own, end = slice(end, end + size), end + size
            outcome = _core.Outcome(_core.Status(status), (0, 0), gap, objective, steps, exact != 0)
            odds = None if math.isnan(sigmoid[0]) else tuple(sigmoid)
            solution = Solution(self.coef[own], limit, intercept, norm, outcome, odds)
            yield Piece(self.positions[own], self.units[own], solution)


def stops(records: Array) -> list[tuple[int, float]]:
    """The status and the gap with which each problem stopped."""
    return records[["status", "gap"]].tolist()


def tabulate(pieces: Sequence[Piece]) -> Table:
    records, arrays = [], [(np.empty(0, np.intp), np.empty(0), np.empty(0))]
    for positions, units, (coef, limit, intercept, norm, outcome, sigmoid) in pieces:
        counts = len(coef), outcome.status, outcome.steps, outcome.exact
        measures = outcome.gap, outcome.objective, limit, intercept, norm
        records.append((*counts, *measures, *(sigmoid or (math.nan, math.nan))))
        arrays.append((positions, units, coef))
    return Table(np.array(records, _core.RECORD), *map(np.concatenate, zip(*arrays, strict=True)))


class Terms(NamedTuple):
    """The entries of a matrix of scores by training rows, which SciPy is slow to construct."""

    scores: Array
    rows: Array
    coef: Floats
    shape: tuple[int, int]

    def used_rows(self) -> Array:
        used = np.zeros(self.shape[1], bool)
        used[self.rows] = True
        return used.nonzero()[0]

    def matrix(self, support: Array | None = None) -> Any:
        """COO weights, with a column for each of the rows `support`, or else for every row."""
        if support is None:
            return sp.coo_array((self.coef, (self.scores, self.rows)), self.shape)
        columns = np.empty(self.shape[1], np.intp)
        columns[support] = np.arange(len(support))
        entries = self.coef, (self.scores, columns[self.rows])
        return sp.coo_array(entries, (self.shape[0], len(support)))

    def by_score(self) -> Iterator["Terms"]:
        """Each score's terms alone, given that they are in the order of their scores."""
        bounds = self.scores.searchsorted(np.arange(self.shape[0] + 1)).tolist()
        for start, end in pairwise(bounds):
            scores = np.zeros(end - start, np.intp)
            yield Terms(scores, self.rows[start:end], self.coef[start:end], (1, self.shape[1]))


@dataclass(frozen=True)
class Problems:
    """One problem for each job, on the merged rows of the job's one or two groups."""

    merger: Merger
    groups: Sequence[Array]
    jobs: Sequence[tuple[int, ...]]
    targets: Callable[[int, Array], Floats]  # signs or values, by job and positions

    def run(
        self,
        team: _core.Team,
        kernel: _core.Kernel,
        limits: Limits,
        solve: Callable[[int, Bench], T],
        *,
        reused: bool,
    ) -> list[T]:
        ids, groups, jobs = self.merger.ids, self.groups, self.jobs
        return run_jobs(team, kernel, limits, ids, groups, jobs, solve, reused=reused)

    def piece(self, bench: Bench, weights: Floats, solution: Solution) -> Piece:
        """`weights` are those that `solution` was found with."""
        used = (solution.coef != 0).nonzero()[0]
        positions = bench.positions[used]
        units = solution.limit * (weights[used] / self.merger.weights[positions])
        return Piece(positions, units, Solution(solution.coef[used], *solution[1:]))

    def terms(self, table: Table, *, spread: bool) -> Terms:
        """A score for each of the table's pieces. Unless `spread`, duplicates stay merged."""
        records, positions, units, coef = table
        scores = np.arange(len(records)).repeat(records["size"])
        if spread:
            index, rows, coef = self.merger.spread(positions, coef, units)
            scores = scores[index]
        else:
            rows = self.merger.ids[positions]
        return Terms(scores, rows, coef, (len(records), self.merger.n_rows))

    def starts(self, terms: Terms, limits: Floats) -> Starts:
        """Starts from an earlier model's terms, whose rows are taken to be today's first."""
        known = np.flatnonzero(terms.rows < self.merger.n_rows)
        positions = self.merger.positions[terms.rows[known]]
        known, positions = known[positions >= 0], positions[positions >= 0]
        entries = terms.coef[known], (terms.scores[known], positions)
        merged = sp.csr_array(entries, (len(limits), len(self.merger.ids)))

        def start(index: int, bench: Bench) -> Start:
            entries = slice(*merged.indptr[index : index + 2])
            return Start(
                scatter(bench, merged.indices[entries], merged.data[entries]), limits[index]
            )

        return start


def scatter(bench: Bench, positions: Array, coef: Floats) -> Floats:
    """Coefficients by row of the bench's job; those of other rows are dropped."""
    dense = np.zeros(len(bench.positions))
    if len(dense):
        places = np.minimum(np.searchsorted(bench.positions, positions), len(dense) - 1)
        found = bench.positions[places] == positions
        dense[places[found]] = coef[found]
    return dense
