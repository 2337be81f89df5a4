"""The problems behind one model, and their solutions gathered into sparse weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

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

    def terms(self, pieces: Sequence[Piece], *, spread: bool) -> Any:
        """COO weights, pieces by training rows. Unless `spread`, duplicates stay merged."""
        scores = np.repeat(np.arange(len(pieces)), [len(piece.positions) for piece in pieces])
        positions = np.concatenate([piece.positions for piece in pieces])
        coef = np.concatenate([piece.solution.coef for piece in pieces])
        rows = self.merger.ids[positions]
        if spread:
            units = np.concatenate([piece.units for piece in pieces])
            index, rows, coef = self.merger.spread(positions, coef, units)
            scores = scores[index]
        return sp.coo_array((coef, (scores, rows)), (len(pieces), self.merger.n_rows))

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
