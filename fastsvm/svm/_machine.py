"""What every kernel machine shares: its parameters, the course of a fit, and its attributes.

Nothing here imports scikit-learn; see `_bare.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from fastsvm import _parameters as rules
from fastsvm._control import RunControl, all_or_nothing, warn_unconverged
from fastsvm._core import Status
from fastsvm._input import as_items, as_matrix, as_weights, require_fitted
from fastsvm._remote import suited_to
from fastsvm._resources import cache_bytes, threads_for
from fastsvm._typing import Array, Floats, Matrix, MatrixLike
from fastsvm.svm import _given
from fastsvm.svm._bench import Bench, Limits
from fastsvm.svm._checkpoint import Checkpoint, Location, Solve, digest
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._formula_model import FormulaModel
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import KERNELS_WITH_GAMMA, Formula
from fastsvm.svm._problems import Piece, Problems, Starts, Table, Terms, Weighting, stops, tabulate
from fastsvm.svm._training import Space, Training, is_built_in

Targets = TypeVar("Targets")

RULES = {
    "C": rules.POSITIVE,
    "break_ties": rules.BOOLEAN,
    "cache_size": rules.NONE | rules.POSITIVE_OR_INFINITE,
    "coef0": rules.FINITE,
    "decision_function_shape": rules.one_of("ovr", "ovo"),
    "degree": rules.integer_from(0, most=2**31 - 1),
    "epsilon": rules.NON_NEGATIVE,
    "gamma": rules.one_of("scale", "auto") | rules.NON_NEGATIVE,
    "kernel": rules.one_of("linear", "poly", "rbf", "sigmoid", "precomputed") | rules.CALLABLE,
    "max_iter": rules.integer_from(-1),
    "nu": rules.number("a number in (0, 1]", lambda value: 0 < value <= 1),
    "probability": rules.BOOLEAN | rules.one_of("deprecated"),  # scikit-learn's word for False
    "shrinking": rules.BOOLEAN,
}
# The parameters that a checkpoint must have been written with.
DECISIVE = ("kernel", "gamma", "degree", "coef0", "C", "nu", "epsilon", "tol")
CAUSES = {
    Status.STEP_LIMIT: "it reached its limit of steps. Scale the columns of X, lower C, or raise "
    "max_iter",
    Status.TIME_LIMIT: "max_time ran out",
    Status.IMPRECISE: "rounding errors in the kernel exceed tol. Scale the columns of X, lower C "
    "or raise tol",
    Status.UNBOUNDED: "the classes overlap too much for this nu to leave any margin. Raise nu",
}


def warn_of_early_stops(name: str, outcomes: Sequence[tuple[int, float]]) -> None:
    """`outcomes` has the status and the gap of each problem."""
    for status, cause in CAUSES.items():
        gaps = [gap for own, gap in outcomes if own == status]
        if gaps:
            where = f" on {len(gaps)} of {len(outcomes)} problems" if len(outcomes) > 1 else ""
            warn_unconverged(
                f"{name} stopped early{where}, with a KKT gap of {max(gaps):.3g}: {cause}."
            )


def fit_cycles(X: Matrix, n_rows: int) -> float:
    """Roughly the least that a fit to `n_rows` of X costs: its rows, and each kernel value once."""
    return n_rows * (1000 + n_rows * (4 + X.size / X.shape[0] / 32))


class KernelLearner:
    """The kernel's parameters, the setting for a fit, and the fitted model."""

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    cache_size: float | None
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    verbose: int
    warm_start: bool

    _rules = RULES
    _measure = "gap"  # of progress
    _model: KernelModel

    @contextmanager
    def _training(
        self, X: MatrixLike, *, n_fits: int = 1, name: str = "", reset: bool = True
    ) -> Iterator[Training]:
        """Check the parameters and X, and start the clock and the threads."""
        rules.check_parameters(self, self._rules)
        name = name or type(self).__name__
        control = RunControl(
            name, max_time=self.max_time, verbose=self.verbose, measure=self._measure
        )
        X = self._check_X(X, reset=reset)
        budget = cache_bytes(self.cache_size, self.n_jobs)
        limits = Limits(getattr(self, "tol", 0.0), self.max_iter, budget)
        # A callable need not be safe to run in threads.
        cycles = 0 if callable(self.kernel) else fit_cycles(X, X.shape[0])
        n_threads = threads_for(n_fits * cycles, self.n_jobs)
        with control.team(n_threads) as team:
            yield suited_to(X, Training)(X, self.kernel, team, control, limits)

    def _check_X(self, X: MatrixLike, *, reset: bool) -> Matrix:
        if not reset:
            require_fitted(self, "_model")
        if callable(self.kernel):
            return as_items(X)
        if self.kernel == "precomputed" and sp.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray().")
        return as_matrix(X, self, reset=reset)

    def _definition(self, training: Training, weights: Floats) -> Any:
        """The kernel: a `Formula`, a callable or "precomputed"."""
        if not is_built_in(self.kernel):
            return self.kernel
        if self.kernel not in KERNELS_WITH_GAMMA:
            return Formula(self.kernel)
        if self.gamma == "scale":
            gamma = training.scale_gamma(weights)
        else:
            gamma = 1 / training.X.shape[1] if self.gamma == "auto" else float(self.gamma)
        return Formula(self.kernel, gamma, float(self.coef0), int(self.degree))

    def _keep(self, model: KernelModel) -> None:
        self._model, self.intercept_ = model, model.intercept
        precomputed = isinstance(model, _given.PrecomputedModel)
        self.support_vectors_ = np.empty((0, 0)) if precomputed else model.vectors
        self.gamma_ = model.kernel.gamma if self.kernel in KERNELS_WITH_GAMMA else None

    @property
    def coef_(self) -> Matrix:
        """The weight of each column in each problem; for the linear kernel only."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        require_fitted(self, "_model")
        if not isinstance(self._model, FormulaModel) or self._model.kernel.name != "linear":
            raise AttributeError("coef_ is only available after a fit with a linear kernel")
        coef = self._model.linear_weights()
        if sp.issparse(coef):
            coef = type(self._model.vectors)(coef)
        (coef.data if sp.issparse(coef) else coef).flags.writeable = False
        return coef


class KernelMachine(KernelLearner, ABC, Generic[Targets]):
    """A subclass says what its targets are, which problems they make, and how one is solved."""

    tol: float

    _balanced = True  # whether the coefficients of a problem sum to zero
    _limits: Floats  # by score: the bound on a coefficient, for each unit of weight

    @all_or_nothing
    def _fit(self, X: MatrixLike, y: Any, sample_weight: Any, path: Location, every: float) -> Self:
        checkpoint = None if path is None else Checkpoint(path, every)
        with self._training(X) as training:
            space, targets, terms, records = self._learn(training, y, sample_weight, checkpoint)
        self._adopt(space, targets, terms, records)
        if self.fit_status_:
            warn_of_early_stops(type(self).__name__, stops(records))
        return self

    def _learn(
        self, training: Training, y: Any, sample_weight: Any, checkpoint: Checkpoint | None = None
    ) -> tuple[Space, Targets, Terms, Array]:
        """Pose the problems and solve them. The results are those that `_adopt` takes."""
        weights = as_weights(sample_weight, training.n_rows)
        targets = self._check_targets(y, weights)
        problems = self._problems(training, targets, weights)
        weighting = self._weighting(problems, targets, weights)
        definition, n_problems = self._definition(training, weights), len(problems.jobs)
        space = training.space(definition, balanced=self._balanced, n_problems=n_problems)
        starts = self._starts(problems) if self._resumes(targets) else None
        table = None
        if checkpoint is None and starts is None:
            table = self._solve_at_once(training, space, problems, weighting)
        if table is None:
            table = self._solve_each(training, space, problems, weighting, starts, checkpoint)
        training.control.show_gap(table.records["gap"].max())
        return space, targets, problems.terms(table, spread=True), table.records

    def _starts(self, problems: Problems) -> Starts:
        """Where the last model lies in each of these problems."""
        weights, shape = self._model.weights, (len(self._limits), self.shape_fit_[0])
        terms = Terms(weights.row, self.support_[weights.col], weights.data, shape)
        return problems.starts(terms, self._limits)

    def _solve_each(
        self,
        training: Training,
        space: Space,
        problems: Problems,
        weighting: Weighting,
        starts: Starts | None,
        checkpoint: Checkpoint | None,
    ) -> Table:
        solve = partial(self._solve_piece, problems, weighting)
        keeping: AbstractContextManager[Solve] = nullcontext(solve)
        if checkpoint is not None:
            identity = self._identity(training, problems, weighting)
            limit = getattr(self, "C", 1.0)  # machines without one bound a row by its weight
            keeping = checkpoint.keeping(identity, problems, limit, solve)
        with keeping as resume:
            pieces = problems.run(
                training.team,
                space.kernel,
                training.limits,
                lambda index, bench: resume(index, bench, starts(index, bench) if starts else None),
                reused=weighting.folds is not None,
            )
        return tabulate(pieces)

    def _solve_piece(
        self,
        problems: Problems,
        weighting: Weighting,
        index: int,
        bench: Bench,
        start: Start | None,
    ) -> Piece:
        own, y = weighting.at(bench.positions), problems.targets(index, bench.positions)
        return problems.piece(bench, own.total, self._solve(bench, y, own, start))

    def _identity(
        self, training: Training, problems: Problems, weighting: Weighting
    ) -> dict[str, Any]:
        """All that decides the optimum, whatever the storage, the threads and the cache."""
        identity: dict[str, Any] = {"estimator": type(self).__name__}
        for name in DECISIVE:
            if (value := getattr(self, name, None)) is not None:
                value = "callable" if callable(value) else value
                identity[name] = value if isinstance(value, str) else float(value)
        identity["probability"] = weighting.folds is not None
        merger = problems.merger
        rows = training.digests(self.kernel), merger.ids, merger.weights
        labels = np.array([len(group) for group in problems.groups])
        targets = problems.targets(0, np.arange(len(merger.ids)))
        return identity | {"data": digest(*rows, labels, targets, weighting.total, weighting.folds)}

    def _solve_at_once(
        self, training: Training, space: Space, problems: Problems, weighting: Weighting
    ) -> Table | None:
        """Solve all the problems from a cold start, if there is a faster way than one by one."""
        return None

    def _resumes(self, targets: Targets) -> bool:
        """Whether the last model is one to start from."""
        return bool(self.warm_start) and "_model" in vars(self)

    def _reweigh(self, targets: Targets, weights: Floats) -> Targets:
        """The same targets under other sample weights."""
        return targets

    def _weighting(self, problems: Problems, targets: Targets, weights: Floats) -> Weighting:
        return Weighting(problems.merger.merge(weights))

    def _adopt(self, space: Space, targets: Targets, terms: Terms, records: Array) -> None:
        """Set the fitted attributes from the problems' coefficients and records."""
        support = self._arrange_support(terms.used_rows(), targets)
        self._keep(space.model(support, terms.matrix(support), records["intercept"].copy()))
        self._limits = records["limit"].copy()
        self.support_ = support.astype(np.int32)
        self.shape_fit_ = getattr(space.X, "shape", (terms.shape[1],))
        self.fit_status_ = int(records["status"].any())
        self.n_iter_: Any = records["steps"].copy()
        self.kkt_gap_: Any = records["gap"].copy()
        self.objective_: Any = records["objective"].copy()
        self._interpret(targets, records)

    def _interpret(self, targets: Targets, records: Array) -> None:
        """Set the attributes that turn scores into predictions."""

    def _arrange_support(self, rows: Array, targets: Targets) -> Array:
        return rows

    def _like_vectors(self, dense: Floats) -> Any:
        """scikit-learn's coefficients are sparse after a fit on sparse input."""
        vectors = self._model.vectors
        return type(vectors)(dense) if sp.issparse(vectors) and not callable(self.kernel) else dense

    @abstractmethod
    def _check_targets(self, y: Any, weights: Floats) -> Targets: ...

    @abstractmethod
    def _problems(self, training: Training, targets: Targets, weights: Floats) -> Problems: ...

    @abstractmethod
    def _solve(
        self, bench: Bench, y: Floats, weighting: Weighting, start: Start | None
    ) -> Solution:
        """Solve one problem. `y`, `weighting` and `start` are for the bench's rows."""
