"""The problems behind one model, and their solutions gathered into sparse weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._typing import Array, Floats
from fastsvm.svm._bench import Bench, Limits, run_jobs
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._duplicates import Merger

T = TypeVar("T")


class Weighting(NamedTuple):
    """Weights by merged row: in all, and split into calibration folds if those are needed."""

    total: Floats
    folds: Floats | None = None
    factors: Floats | None = None  # for the negative and the positive rows of a problem


class Piece(NamedTuple):
    """A solved problem, reduced to its support vectors."""

    positions: Array  # among the merged rows
    units: Floats  # each coefficient's bound, for each unit of its row's sample weight
    solution: Solution
    sigmoid: tuple[float, float] | None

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
        for size, status, steps, exact, gap, objective, *numbers, A, B in self.records.tolist():
            own, end = slice(end, end + size), end + size
            outcome = _core.Outcome(_core.Status(status), (0, 0), gap, objective, steps, exact != 0)
            solution = Solution._make((self.coef[own], *numbers, outcome))
            sigmoid = None if math.isnan(A) else (A, B)
            yield Piece(self.positions[own], self.units[own], solution, sigmoid)


Pieces: TypeAlias = list[Piece] | Table


def tabulate(pieces: Pieces) -> Table:
    if isinstance(pieces, Table):
        return pieces
    records, arrays = [], [(np.empty(0, np.intp), np.empty(0), np.empty(0))]
    for positions, units, (coef, *numbers, outcome), sigmoid in pieces:
        status, _, gap, objective, steps, exact = outcome
        odds = sigmoid or (math.nan, math.nan)
        records.append((len(coef), status, steps, exact, gap, objective, *numbers, *odds))
        arrays.append((positions, units, coef))
    return Table(np.array(records, _core.RECORD), *map(np.concatenate, zip(*arrays, strict=True)))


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

    def piece(
        self, bench: Bench, weights: Floats, solution: Solution, sigmoid: tuple[float, float] | None
    ) -> Piece:
        """`weights` are those that `solution` was found with."""
        used = (solution.coef != 0).nonzero()[0]
        positions = bench.positions[used]
        units = solution.limit * (weights[used] / self.merger.weights[positions])
        return Piece(positions, units, Solution(solution.coef[used], *solution[1:]), sigmoid)

    def terms(self, pieces: Pieces, *, spread: bool) -> Any:
        """COO weights, pieces by training rows. Unless `spread`, duplicates stay merged."""
        records, positions, units, coef = tabulate(pieces)
        scores = np.repeat(np.arange(len(records)), records["size"])
        rows = self.merger.ids[positions]
        if spread:
            index, rows, coef = self.merger.spread(positions, coef, units)
            scores = scores[index]
        return sp.coo_array((coef, (scores, rows)), (len(records), self.merger.n_rows))

    def starts(self, terms: Any, limits: Floats) -> Callable[[int, Bench], Start]:
        """Starts from an earlier model's weights, whose rows are taken to be today's first."""
        known = terms.col < self.merger.n_rows
        positions = self.merger.positions[terms.col[known]]
        entries = terms.data[known], (terms.row[known], positions + 1)
        merged = sp.csr_array(entries, (len(limits), len(self.merger.ids) + 1))[:, 1:]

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
