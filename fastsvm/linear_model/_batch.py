"""What the linear estimators that fit all rows at once share: the course of a fit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state

from fastsvm import _parameters as rules
from fastsvm._blas import one_blas_thread
from fastsvm._control import RunControl, all_or_nothing, warn_unconverged
from fastsvm._input import as_classes, as_matrix, as_weights, class_weights
from fastsvm._resources import threads_for
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.linear_model._base import LinearClassifier, LinearModel
from fastsvm.linear_model._problem import Data, Objective
from fastsvm.linear_model._solver import FINEST_AIM, Solution, Solver

RULES = {
    "C": rules.POSITIVE,
    "dual": rules.BOOLEAN | rules.one_of("auto"),
    "fit_intercept": rules.BOOLEAN,
    "intercept_scaling": rules.NONE | rules.POSITIVE,
    "max_iter": rules.integer_from(0),
}
NEVER = -1e6  # the intercept of a class that has no weight

Costs = Callable[[int], Floats]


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

    def _check_X(self, X: MatrixLike) -> Data:
        rules.check_parameters(self, self._rules)
        return Data(as_matrix(X, self, reset=True))

    @contextmanager
    def _solver(self, data: Data, objective: Objective, n_scores: int) -> Iterator[Solver]:
        """Start the clock and the threads."""
        control = RunControl(type(self).__name__, max_time=self.max_time, verbose=self.verbose)
        seed = self.random_state or 0
        if isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31)
        n_threads = threads_for(4 * (data.X.size + 30 * data.n_rows) * n_scores, self.n_jobs)
        # Overflow shows in the objective, which the solvers check.
        with control.team(n_threads) as team, one_blas_thread(), np.errstate(all="ignore"):
            yield Solver(objective, data, team, control, self.tol, self.max_iter, int(seed) % 2**64)

    def _start(self, data: Data, n_scores: int) -> Floats | None:
        """The last model, if it is one to start from."""
        if not self.warm_start or "coef_" not in vars(self):
            return None
        coef = np.atleast_2d(self.coef_.toarray() if sp.issparse(self.coef_) else self.coef_)
        if coef.shape != (n_scores, data.n_columns):
            return None
        return np.vstack([coef.T, np.broadcast_to(self.intercept_, n_scores)])

    def _adopt(self, solution: Solution) -> None:
        self.coef_, self.intercept_ = solution.W[:-1].T, solution.W[-1].copy()
        self.objective_: Any = solution.objective
        self.gap_: Any = solution.gap
        self.n_iter_: Any = int(solution.n_iter.max())

    def _warn_if_early(self, solution: Solution, solver: Solver) -> None:
        late = np.count_nonzero(solution.gap > max(self.tol, FINEST_AIM))
        if late:
            where = f" on {late} of {len(solution.gap)} problems" if len(solution.gap) > 1 else ""
            cause = "it reached max_iter. Raise max_iter or tol, or lower C"
            warn_unconverged(
                f"{type(self).__name__} failed to converge{where}, and may be up to "
                f"{solution.gap.max():.3g} of its objective from the optimum: "
                f"{'max_time ran out' if solver.control.time_left < 0 else cause}."
            )


class BatchClassifier(LinearClassifier, BatchModel):
    class_weight: Any

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Train on rows `X` with labels `y`. A row of weight w counts as w rows."""
        data = self._check_X(X)
        weights = as_weights(sample_weight, data.n_rows)
        classes, codes = as_classes(y, data.n_rows, self)
        totals = np.bincount(codes, weights, len(classes))
        factors = class_weights(self.class_weight, classes, totals)
        present = np.flatnonzero(factors * totals)
        if len(present) < 2:
            raise ValueError("At most one class has a positive weight; at least two are needed.")
        objective = self._objective(len(classes))
        scored = present[1:] if len(classes) == 2 and not objective.coupled else present
        start = None
        if np.array_equal(vars(self).get("classes_", classes), classes):
            start = self._start(data, 1 if len(classes) == 2 else len(classes))
        if start is not None and len(scored) > 1:
            start = start[:, scored] if len(classes) > 2 else start * [-0.5, 0.5]
            start[-1] *= start[-1] > NEVER
        # As in LIBLINEAR, one class against the rest takes its own factor alone.
        rest = weights * (factors[codes] if objective.coupled or len(classes) == 2 else 1)

        def costs(index: int) -> Floats:
            own = codes == scored[index]
            return self._scale * np.where(own, factors[scored[index]] * weights, -rest)

        with self._solver(data, objective, len(scored)) as solver:
            solution = solver.solve(costs, len(scored), start=start)
            self.classes_ = classes
            self._adopt(solution._replace(W=_for_all_classes(solution.W, scored, len(classes))))
            self._calibrate(solver, costs, solution, codes, weights)
        self._warn_if_early(solution, solver)
        return self

    @property
    def _scale(self) -> float:
        """The factor of the losses."""
        return float(self.C)

    def _calibrate(
        self, solver: Solver, costs: Costs, solution: Solution, strata: Array, weights: Floats
    ) -> None:
        """Learn what turns scores into probabilities."""


def _for_all_classes(W: Floats, scored: Array, n_classes: int) -> Floats:
    """One score for two classes, and else one for each, whether or not it has any weight."""
    if n_classes == 2:
        return W if len(scored) == 1 else W[:, 1:] - W[:, :1]
    if len(scored) == n_classes:
        return W
    full = np.zeros((len(W), n_classes))
    full[-1], full[:, scored] = NEVER, W
    return full
