"""Cross-validated scores over C and γ, with as little computed twice as possible.

Inner products serve every γ, and kernel rows every C and fold. A fit starts from a neighbour
in its own fold, never from another fold, whose model has seen the held-out rows.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring

from fastsvm import _core
from fastsvm._input import take
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.svm._bench import Bench
from fastsvm.svm._classifier import KernelClassifier
from fastsvm.svm._machine import KernelMachine
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import Plan, make_plan
from fastsvm.svm._problems import Piece, Table, Weighting, stops, tabulate
from fastsvm.svm._training import Space, Training

TABLE_COST = 5.0  # cycles a value, above which looking inner products up beats computing them
MAX_SCORES = 1 << 22  # held-out scores computed at once, which take 32 MB

Point = tuple[float, float | None]
Paths = dict[float | None, list[float]]  # by γ: rising values of C


class Fold(NamedTuple):
    test: Array
    targets: Any
    weighting: Weighting


class ScoresAsGiven(KernelModel):
    """A model whose input is its scores, so that a scorer can run on scores already known."""

    def _open(self, X: Matrix) -> tuple[Any, int, float]:
        return X, len(X), 0

    def _sums(self, rows: Any, ids: Array, worker: _core.Worker) -> Floats:
        return rows[ids]


class CrossValidation:
    """`scores[C, γ]` holds a score for each fold; γ is None for a kernel that has none."""

    def __init__(
        self,
        machine: KernelMachine[Any],
        training: Training,
        y: Array,
        weights: Floats,
        scoring: Any,
    ) -> None:
        self.machine, self.training, self.y, self.weights = machine, training, y, weights
        self.classifies = isinstance(machine, KernelClassifier)
        self.targets = machine._check_targets(y, weights)
        self.problems = machine._problems(training, self.targets, weights)
        self.scores: dict[Point, Floats] = {}
        self.outcomes: list[tuple[int, float]] = []  # each problem's status and gap
        self.folds: list[Fold] = []
        self._scorer: Callable[..., float] | None = None
        if scoring is not None:
            self._scorer = check_scoring(machine, scoring)
        # A scorer of the user's may look at the model or at X, so it gets the real ones.
        self._needs_models = callable(scoring) or callable(machine.kernel)
        self._limits = training.limits
        self._table: tuple[Plan, Array] | None = None
        self._firsts: dict[tuple[int, int], Piece] = {}  # by fold and problem: the smallest C

    def add_fold(self, train: Array, test: Array) -> None:
        """Rows may repeat. A fold with no weight on either side is left out."""
        rows = np.arange(len(self.weights))
        weights = self.weights * np.bincount(rows[train], minlength=len(rows))
        if weights.any() and self.weights[test].any():
            targets = self.machine._reweigh(self.targets, weights)
            weighting = self.machine._weighting(self.problems, targets, weights)
            self.folds.append(Fold(rows[test].astype(np.intc), targets, weighting))

    def share_products(self, gammas: Sequence[float | None]) -> None:
        """Tabulate the inner products, if several γ will use them and that pays and fits."""
        n = self.training.n_rows
        if len(gammas) < 3 or 4 * n * n > self._limits.cache_bytes / 2:
            return
        formula = self._definition(max(gamma or 0 for gamma in gammas))
        plan = make_plan(self.training.X, formula, centred=formula.name == "rbf")
        if plan.cost > TABLE_COST:
            kernel, ids = self.training.kernel(plan, raw=True), np.arange(n, dtype=np.intc)
            table = np.empty((n, n), np.float32)

            def fill(worker: _core.Worker) -> bool:
                with suppress(_core.OutOfTime):
                    _core.fill_block(kernel, ids, ids, table, worker, interruptible=True)
                return not worker.expired

            if not self.training.team.run(fill):
                return
            self._table = plan, table
            left = self._limits.cache_bytes - table.nbytes
            self._limits = self._limits._replace(cache_bytes=left)

    def evaluate(self, points: Iterable[Point], share: float) -> None:
        """Score each pair of C and γ that has no score yet, unless time runs out first.

        This counts for `share` of what is left of the progress bar.
        """
        paths: Paths = {}
        for C, gamma in points:
            if (C, gamma) not in self.scores:
                paths[gamma] = sorted({C, *paths.get(gamma, ())})
        if self.folds:
            self._follow(paths, share)

    def _follow(self, paths: Paths, share: float) -> None:
        for done, (gamma, Cs) in enumerate(paths.items()):
            self.training.control.begin_stage(share / (len(paths) - share * done))
            if self.training.control.time_left > 0:
                self._evaluate(Cs, gamma)

    def _evaluate(self, Cs: list[float], gamma: float | None) -> None:
        space = self._space(gamma)
        machines = [self._variant(C=C) for C in Cs]
        paths = self._solve(space, machines)
        finished = min(len(path) for fold in paths for path in fold)
        if not finished:
            return
        scores = np.empty((finished, len(self.folds)))
        for f, fold in enumerate(self.folds):
            models = [tabulate([path[c] for path in paths[f]]) for c in range(finished)]
            self.outcomes += [stop for model in models for stop in stops(model.records)]
            if self._needs_models:
                scores[:, f] = self._score_models(space, gamma, machines, fold, models)
            else:
                scores[:, f] = self._score_in_place(space, fold, models)
        self.scores.update(zip([(C, gamma) for C in Cs], scores, strict=False))

    def _variant(self, **params: Any) -> Any:
        """The machine with other parameters, for rows that have lost their columns' names."""
        machine = copy(self.machine)
        vars(machine).pop("feature_names_in_", None)
        vars(machine).update(params)
        return machine

    def _definition(self, gamma: float | None) -> Any:
        return self._variant(gamma=gamma)._definition(self.training, self.weights)

    def _space(self, gamma: float | None) -> Space:
        definition = self._definition(gamma)
        if self._table is None:
            return self.training.space(definition, balanced=True)
        plan, table = self._table
        exact = self.training.kernel(replace(plan, formula=definition), resident=False)
        return Space(self.training.X, definition, _core.TabulatedKernel(exact, table))

    def _solve(self, space: Space, machines: list[Any]) -> list[list[list[Piece]]]:
        """By fold, problem and C: the solutions that there was time for."""
        problems, folds = self.problems, range(len(self.folds))

        def follow_path(fold: int, index: int, bench: Bench) -> list[Piece]:
            path: list[Piece] = []
            last, weighting = self._firsts.get((fold, index)), self.folds[fold].weighting
            for machine in machines:
                if bench.worker.expired:
                    break
                start = last.start(bench) if last else None
                last = machine._solve_piece(problems, weighting, index, bench, start)
                if last.solution.outcome.status == _core.Status.TIME_LIMIT:
                    break
                path.append(last)
            if path:
                self._firsts[fold, index] = path[0]
            return path

        arguments = self.training.team, space.kernel, self._limits
        if len(problems.jobs) == 1:  # then the folds are what can run side by side
            by_fold = replace(problems, jobs=[problems.jobs[0] for _ in folds])
            return by_fold.run(*arguments, lambda f, bench: [follow_path(f, 0, bench)], reused=True)
        by_problem = problems.run(
            *arguments, lambda i, bench: [follow_path(f, i, bench) for f in folds], reused=True
        )
        return [[paths[f] for paths in by_problem] for f in folds]

    def _score_in_place(self, space: Space, fold: Fold, models: list[Table]) -> list[float]:
        """Score models for several C together, from the training kernel."""
        n_scores, results = len(self.problems.jobs), []
        batch = max(1, MAX_SCORES // (n_scores * len(fold.test)))
        for first in range(0, len(models), batch):
            some = models[first : first + batch]
            sums = self._held_out_sums(space, fold, some)
            for k, model in enumerate(some):
                machine = self._variant(
                    _model=ScoresAsGiven(None, None, None, model.records["intercept"]),
                    n_features_in_=n_scores,
                )
                machine._interpret(fold.targets, model.records)
                results.append(self._score(machine, sums[:, k * n_scores :][:, :n_scores], fold))
        return results

    def _held_out_sums(self, space: Space, fold: Fold, models: list[Table]) -> Floats:
        table = Table._make(map(np.concatenate, zip(*models, strict=True)))
        expansion = _core.Expansion(self.problems.terms(table, spread=False).matrix())
        exact = bool(table.records["exact"].any())
        return self.training.team.run(
            lambda w: _core.evaluate(expansion, space.kernel, None, fold.test, w, exact=exact)[0]
        )

    def _score_models(
        self,
        space: Space,
        gamma: float | None,
        machines: list[Any],
        fold: Fold,
        models: list[Table],
    ) -> list[float]:
        X, results = take(self.training.X, fold.test), []
        for template, model in zip(machines, models, strict=False):
            machine = self._variant(C=template.C, gamma="scale" if gamma is None else gamma)
            terms = self.problems.terms(model, spread=False)
            machine._adopt(space, fold.targets, terms, model.records)
            results.append(self._score(machine, X, fold))
        return results

    def _score(self, machine: Any, X: Any, fold: Fold) -> float:
        y, weights = self.y[fold.test], self.weights[fold.test]
        options = {} if (weights == weights[0]).all() else {"sample_weight": weights}
        if self._scorer is not None:
            return float(self._scorer(machine, X, y, **options))
        # The default scores are worked out here, since scikit-learn's checks outlast a small fit.
        if self.classifies:
            return float(np.average(machine.predict(X) == y, weights=weights))
        y = fold.targets[fold.test]
        variance = np.average(np.square(y - np.average(y, weights=weights)), weights=weights)
        if len(y) < 2 or not variance > 0:  # R² is then a matter of convention
            return float(machine.score(X, y, **options))
        return float(1 - np.average(np.square(y - machine.predict(X)), weights=weights) / variance)
