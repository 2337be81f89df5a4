"""The two-class problems of a classifier, which `_engine/margins.pyx` solves and calibrates."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsvm import _core
from fastsvm._resources import threads_for
from fastsvm._typing import Array, Floats
from fastsvm._voting import pairs
from fastsvm.svm import _calibration
from fastsvm.svm._bench import Bench, Limits, refuse_overflow
from fastsvm.svm._dual import Solution, Start, hard_floor, require_margin, rescaled
from fastsvm.svm._problems import Problems, Table, Weighting
from fastsvm.svm._training import Training

# Up to these sizes a pair gains less from sharing kernel values than its Python would cost.
SMALL_PAIR = 200  # rows
SMALL_BLOCK = 2e5  # cycles
PAIR_CYCLES = 1e4  # besides those of its kernel values
PAIRS_PER_JOB = 1024  # so that the Python around a job is lost in it, and the bar still moves


class Margin(NamedTuple):
    """What C-SVC or, given `nu`, ν-SVC asks of each pair."""

    C: float = 1.0
    nu: float = 0.0

    def solve(
        self, bench: Bench, signs: Floats, weighting: Weighting, start: Start | None
    ) -> Solution:
        """The solution, with its sigmoid if the weights are split into folds."""
        weights, folds, smoothing = weighting
        beta = np.zeros(len(signs))
        if start is not None:
            beta[:] = start.coef / start.limit if self.nu else rescaled(start, weights, self.C)
        terms = self._terms(bench.limits, bench.kernel, len(signs), smoothing)
        outcome, limit, squared_norm, sigmoid = bench.solver.classify(
            signs, weights, folds, beta, terms, bench.worker, observer=bench.observer
        )
        self._check(outcome.status, bench.kernel)
        odds = None if folds is None else sigmoid
        return Solution(beta, limit, outcome.levels[0], squared_norm, outcome, odds)

    def solve_small_pairs(
        self,
        training: Training,
        kernel: _core.Kernel,
        problems: Problems,
        weighting: Weighting,
        n_jobs: int | None,
    ) -> Table | None:
        """Solve every pair of classes from a cold start, unless some are too large for this."""
        merger, groups, limits = problems.merger, problems.groups, training.limits
        size = sum(sorted(map(len, groups))[-2:])
        if len(groups) < 3 or size > SMALL_PAIR or size * size * kernel.cost > SMALL_BLOCK:
            return None
        folds = np.empty((0, len(merger.ids))) if weighting.folds is None else weighting.folds
        parts = [_core.Part(merger.ids[group]) for group in groups]
        terms = self._terms(limits, kernel, size, weighting.smoothing)
        solver = _core.SmallPairs(kernel, parts, weighting.total, folds, terms)
        every = np.column_stack(pairs(len(groups)))
        cycles = len(every) * (PAIR_CYCLES + size * size * kernel.cost) * (1 + len(folds))
        n_threads = threads_for(cycles, n_jobs)
        count = min(len(every), n_threads * math.ceil(len(every) / PAIRS_PER_JOB))

        def solve_share(index: int, worker: _core.Worker) -> tuple[Array, Array, Floats]:
            share = every[len(every) * index // count : len(every) * (index + 1) // count]
            return solver.solve(share, limits.cache_bytes // n_threads, worker)

        with _core.Team(n_threads, training.control) as team:
            solved = team.map(solve_share, count)
        numbers, positions, coef = map(np.concatenate, zip(*solved, strict=True))
        records = numbers.view(_core.RECORD)
        self._check(records["status"].max(), kernel)
        units = records["limit"].repeat(records["size"])
        return Table(
            records, positions, units * (weighting.total / merger.weights)[positions], coef
        )

    def _terms(
        self, limits: Limits, kernel: _core.Kernel, n_rows: int, smoothing: float
    ) -> dict[str, Any]:
        return {
            "C": self.C,
            "nu": self.nu,
            "tol": limits.tol,
            "floor": hard_floor(kernel, 1.0) if math.isinf(self.C) else -math.inf,
            "max_steps": limits.max_steps(n_rows),
            "min_class_rows": _calibration.MIN_CLASS_ROWS,
            "fold_tol": _calibration.FOLD_TOL,
            "near_margin": _calibration.NEAR_MARGIN,
            "certain": _calibration.CERTAIN,
            "smoothing": smoothing,
        }

    def _check(self, status: int, kernel: _core.Kernel) -> None:
        refuse_overflow(status)
        if math.isinf(self.C):
            require_margin(status, kernel, "separate the classes")
