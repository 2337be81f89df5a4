"""What the linear estimators that fit all rows at once share: the course of a fit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np

from fastsvm import _parameters as rules
from fastsvm._blas import one_blas_thread
from fastsvm._control import RunControl, all_or_nothing, warn_unconverged
from fastsvm._input import as_classes, as_matrix, as_weights, class_weights
from fastsvm._remote import suited_to
from fastsvm._resources import threads_for
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.linear_model._base import LinearClassifier, LinearModel
from fastsvm.linear_model._problem import Data, Objective
from fastsvm.linear_model._row_space import row_space, row_space_pays
from fastsvm.linear_model._solver import FINEST_AIM, Costs, Solution, Solver

RULES = {
    "C": rules.POSITIVE,
    "dual": rules.BOOLEAN | rules.one_of("auto"),
    "fit_intercept": rules.BOOLEAN,
    "intercept_scaling": rules.NONE | rules.POSITIVE,
    "max_iter": rules.integer_from(0),
}
CERTAIN = 1e6  # the size of a score that never had rows on its other side


class BatchModel(LinearModel, ABC):
    C: float
    fit_intercept: bool
    intercept_scaling: float | None
    max_iter: int
    max_time: float | None
    random_state: Any
    tol: float
    verbose: int
    warm_start: bool

    _rules = RULES

    @abstractmethod
    def _objective(self, n_classes: int) -> Objective: ...

    @property
    def _constant(self) -> float:
        return float(self.intercept_scaling or math.inf) if self.fit_intercept else 0.0

    def _open(self, X: MatrixLike) -> tuple[Data, RunControl]:
        """Check the parameters and X, and start the clock."""
        rules.check_parameters(self, self._rules)
        control = RunControl(type(self).__name__, max_time=self.max_time, verbose=self.verbose)
        X = as_matrix(X, self, reset=True)
        return suited_to(X, Data)(X), control

    def _train(
        self,
        data: Data,
        control: RunControl,
        objective: Objective,
        n_scores: int,
        solve: Callable[[Solver, Floats | None], Solution],
        *,
        resume: bool = True,
    ) -> Solution:
        """`solve(solver, start)` with threads, and warn if it stops short."""
        seed, start = self.random_state or 0, self._start(data, n_scores) if resume else None
        seed = int(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
        n_threads = threads_for(4 * (data.n_entries + 30 * data.n_rows) * n_scores, self.n_jobs)
        wide = row_space_pays(data, objective, n_scores)
        blas = one_blas_thread() if wide else nullcontext()  # no other fit uses it
        # Overflow shows in the objective, which the solvers check.
        with control.team(n_threads) as team, blas, np.errstate(all="ignore"):
            if space := wide and row_space(data, objective, team):
                data = space.reduced
                start = None if start is None else space.project(start, team.workers[0])
            solver = Solver(objective, data, team, control, self.tol, self.max_iter, seed % 2**64)
            solution = solve(solver, start)
            if space:
                solution = solution._replace(W=space.lift(solution.W, team.workers[0]))
        late = np.count_nonzero(solution.gap > max(self.tol, FINEST_AIM[True]))
        if late:
            where = f" on {late} of {len(solution.gap)} problems" if len(solution.gap) > 1 else ""
            cause = "it reached max_iter. Scale the columns, lower C, or raise max_iter or tol"
            warn_unconverged(
                f"{type(self).__name__} failed to converge{where}, and may be up to "
                f"{solution.gap.max():.3g} of its objective from the optimum: "
                f"{'max_time ran out' if control.time_left < 0 else cause}."
            )
        return solution

    def _start(self, data: Data, n_scores: int) -> Floats | None:
        """The last model, if it is one to start from."""
        if not self.warm_start or "coef_" not in vars(self):
            return None
        coef = np.atleast_2d(dense(self.coef_, "coef_"))
        if coef.shape != (n_scores, data.n_columns):
            return None
        intercept = np.broadcast_to(self.intercept_, n_scores)
        return np.vstack([coef.T, intercept * ((abs(intercept) < CERTAIN) | coef.any(axis=1))])

    def _adopt(self, solution: Solution) -> None:
        self.coef_, self.intercept_ = solution.W[:-1].T, solution.W[-1].copy()
        self.objective_: Any = solution.objective
        self.gap_: Any = solution.gap
        self.n_iter_: Any = int(solution.n_iter.max())


class BatchClassifier(LinearClassifier, BatchModel):
    class_weight: Any

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Train on rows `X` with labels `y`. A row of weight w counts as w rows."""
        data, control = self._open(X)
        weights = as_weights(sample_weight, data.n_rows)
        classes, codes = as_classes(y, data.n_rows, self)
        totals = np.bincount(codes, weights, len(classes)).astype(float)
        factors = class_weights(self.class_weight, classes, totals)
        if np.count_nonzero(factors * totals) < 2:
            raise ValueError("At most one class has a positive weight; at least two are needed.")
        objective, binary = self._objective(len(classes)), len(classes) == 2
        # As in LIBLINEAR, one class against the rest takes its own factor alone.
        rest = factors if objective.coupled or binary else 1

        def signed(score: int) -> Floats:
            own = np.arange(len(classes)) == score + binary
            return np.where(own, factors, -rest).take(codes) * weights

        n_scores = 1 if binary else len(classes)
        solution = self._train(
            data,
            control,
            objective,
            n_scores,
            lambda solver, start: self._learn(solver, signed, n_scores, codes, start),
            resume=np.array_equal(vars(self).get("classes_", classes), classes),
        )
        self.classes_ = classes
        self._adopt(solution)
        return self

    def _learn(
        self, solver: Solver, signed: Costs, n_scores: int, strata: Array, start: Floats | None
    ) -> Solution:
        """`signed(k)` holds each row's weight for score k, negated if it should be negative.

        Rows of one stratum have the same labels.
        """
        scale = float(self.C) if solver.objective.l1 or solver.objective.l2 else 1.0
        if solver.objective.coupled and n_scores == 1:  # two opposite scores, kept as one
            start = None if start is None else start * [-0.5, 0.5]
            both = solver.solve(lambda k: (2 * k - 1) * scale * signed(0), 2, start=start)
            return both._replace(W=both.W[:, 1:] - both.W[:, :1])
        sides = np.array([(s.min() < 0, s.max() > 0) for s in map(signed, range(n_scores))])
        mixed = np.flatnonzero(sides.all(axis=1))
        if len(mixed) == n_scores:
            return solver.solve(lambda k: scale * signed(k), n_scores, start=start)
        whole = Solution.blank(solver, n_scores)
        whole.W[-1] = np.where(sides[:, 1], CERTAIN, -CERTAIN)
        if len(mixed):
            start = None if start is None else start[:, mixed]
            whole.fill(
                mixed, solver.solve(lambda k: scale * signed(mixed[k]), len(mixed), start=start)
            )
        return whole

    def _logits(self, scores: Floats) -> Floats:
        """The log odds that the scores stand for."""
        return scores
