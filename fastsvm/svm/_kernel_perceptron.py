"""The perceptron in a kernel's feature space."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin

from fastsvm import _epochs
from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing
from fastsvm._input import as_classes, as_weights, chunk_classes
from fastsvm._inspection import all_finite
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm._bench import Bench, run_jobs
from fastsvm.svm._estimators import KernelEstimator
from fastsvm.svm._machine import RULES
from fastsvm.svm._model import highest, is_positive
from fastsvm.svm._training import Space, Training

MAX_ERROR = 1e3  # roundoffs, beside the intercept's step; a kernel with more needs float64
LEAST_PEAK = 1e-15  # a kernel whose values are all smaller needs it too, lest they underflow
DOUBT = 8 * 2.0**-24  # a float32 sum errs by less than this share of its terms' summed errors


class State(NamedTuple):
    """For each score: the coefficients of the rows, their sums from earlier rows, the intercept."""

    coef: Floats
    sums: Floats
    intercept: Floats

    def of_score(self, index: int) -> "State":
        """Views of one score's numbers."""
        return State(self.coef[index], self.sums[index], self.intercept[index : index + 1])


def _joined(first: Any, second: Any) -> Any:
    """Two sets of rows as one."""
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([sp.csr_array(first), sp.csr_array(second)], format="csr")
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second])
    return np.concatenate([first, second]) if hasattr(first, "shape") else [*first, *second]


class KernelPerceptron(ClassifierMixin, KernelEstimator):
    """The perceptron with a kernel, one class against the rest.

    f(x) = Σ coef[i] K(x_i, x) + b, and a row with y f(x) <= margin adds y to its coefficient and
    to b. A class stops when an epoch leaves it unchanged.

    Parameters
    ----------
    kernel, degree, gamma, coef0, cache_size, max_time, n_jobs, verbose
        As in `SVC`. Under `partial_fit`, gamma="scale" goes by the first chunk.
    margin : float, default=0.0
        Also update on rows that are right by no more than this.
    fit_intercept : bool, default=True
    max_iter : int, default=100
        The most epochs.
    shuffle, random_state, class_weight
        As in `SGDClassifier`.
    warm_start : bool, default=False
        Let `fit` start from the last coefficients, matching rows by number.

    Attributes
    ----------
    classes_, intercept_, n_features_in_, feature_names_in_, support_vectors_
    support_ : array
        The numbers of the rows with a coefficient. Chunks are numbered on from one another.
    dual_coef_ : array of shape (n_scores, n_support)
    n_iter_ : int
        The epochs of the last call.
    mistakes_ : list
        For each epoch or chunk, the rows with y f(x) <= 0, summed over the classes' scores.
    """

    _rules = RULES | _epochs.RULES | {"margin": rules.NON_NEGATIVE}
    _measure = "mistakes"
    margin: float
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    warm_start: bool
    classes_: Array
    support_: Array
    dual_coef_: Floats
    mistakes_: list[int]
    _n_seen: int

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        margin: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 100,
        shuffle: bool = True,
        random_state: Any = None,
        class_weight: Any = None,
        warm_start: bool = False,
        cache_size: float | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        rules.store_parameters(locals())

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: Any = None,
        *,
        dual_coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Learn in epochs, from a coefficient for each score and row on. Weights scale steps."""
        with self._training(X) as training:
            classes, codes = as_classes(y, training.n_rows, self)
            state = self._start(classes, training.n_rows, dual_coef_init, intercept_init)
            self.classes_, self.mistakes_ = classes, []
            weights = as_weights(sample_weight, training.n_rows)
            space = training.space(self._definition(training, weights), balanced=False)
            converged = self._learn(training, space, codes, weights, state, chunk=False)
        self._adopt(space, state, 0)
        if not converged:
            advice = "The kernel may not separate the classes; try SVC, or raise gamma or max_iter"
            _epochs.warn_of_limit(self, training.control.time_left < 0, advice)
        return self

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Go on learning, for one epoch of `X`. The first call lists all the `classes`."""
        if self.kernel == "precomputed":
            raise ValueError("partial_fit does not support kernel='precomputed'.")
        old = vars(self).get("_model")
        with self._training(X, reset=old is None) as training:
            self.classes_, codes = chunk_classes(y, training.n_rows, classes, self)
            weights = as_weights(sample_weight, training.n_rows)
            state = self._blank(self.classes_, training.n_rows)
            if old is None:
                definition, self.mistakes_ = self._definition(training, weights), []
            else:
                definition, state.intercept[:] = old.kernel, old.intercept
                state.sums[:] = (old.scores(training.X, self.n_jobs) - old.intercept).T
            space = training.space(definition, balanced=False)
            self._learn(training, space, codes, weights, state, chunk=True)
        self._adopt(space, state, 0 if old is None else self._n_seen)
        if training.control.time_left < 0:
            _epochs.warn_of_limit(self, True)
        return self

    def decision_function(self, X: MatrixLike) -> Floats:
        """One score for each row, or for each row and class when there are more than two."""
        X = self._check_X(X, reset=False)
        scores = self._model.scores(X, self.n_jobs)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score. A binary score of zero means the first class."""
        X = self._check_X(X, reset=False)
        choose = is_positive if len(self.classes_) == 2 else highest
        return self.classes_.take(self._model.decide(X, self.n_jobs, choose).ravel())

    @staticmethod
    def _blank(classes: Array, n_rows: int) -> State:
        shape = 1 if len(classes) == 2 else len(classes), n_rows
        return State(np.zeros(shape), np.zeros(shape), np.zeros(shape[0]))

    def _start(self, classes: Array, n_rows: int, coef: Any, intercept: Any) -> State:
        """From the given values, or else the last model's under `warm_start`, or else zeros."""
        state = self._blank(classes, n_rows)
        if self.warm_start and np.array_equal(vars(self).get("classes_", ()), classes):
            kept = self.support_ < n_rows
            state.coef[:, self.support_[kept]] = self.dual_coef_[:, kept]
            state.intercept[:] = self.intercept_
        if coef is not None:
            state.coef[:] = _epochs.starting_values("dual_coef_init", coef, state.coef.shape)
        if intercept is not None:
            shape = state.intercept.shape
            state.intercept[:] = _epochs.starting_values("intercept_init", intercept, shape)
        return state

    def _learn(
        self,
        training: Training,
        space: Space,
        codes: Array,
        weights: Floats,
        state: State,
        *,
        chunk: bool,
    ) -> bool:
        """Advance `state` in place, and record the mistakes; return whether all is learnt."""
        factors = _epochs.class_factors(self, self.classes_, codes, weights, chunk=chunk)
        seed = _epochs.order_seed(self.random_state) if self.shuffle else None
        every, binary = np.arange(len(codes), dtype=np.intc), len(factors) == 2

        def learn(index: int, bench: Bench) -> tuple[list[int], bool]:
            own, other = (1, factors[0]) if binary else (index, 1)
            steps = weights * np.where(codes == own, factors[own], -other)
            return self._learn_class(bench, steps, state.of_score(index), seed, chunk=chunk)

        jobs = [(0,)] * len(state.coef)
        results = run_jobs(
            training.team, space.kernel, training.limits, every, [every], jobs, learn, reused=True
        )
        self.n_iter_ = max([len(mistakes) for mistakes, _ in results])
        by_epoch = np.zeros(self.n_iter_, int)
        for mistakes, _ in results:
            by_epoch[: len(mistakes)] += mistakes
        self.mistakes_ = self.mistakes_ + by_epoch.tolist()
        return all(done for _, done in results)

    def _learn_class(
        self, bench: Bench, steps: Floats, state: State, seed: Any, *, chunk: bool
    ) -> tuple[list[int], bool]:
        """The mistakes of each epoch, and whether the last one had nothing to learn."""
        coef, mistakes, orders = state.coef, [], _epochs.orders(steps != 0, seed)
        exact = not (bench.kernel.peak > LEAST_PEAK and bench.kernel.error < MAX_ERROR)
        sums = state.sums + bench.multiply(coef, bench.positions)
        for epoch in range(1, self.max_iter + 1):
            state.intercept[0], wrong, updates = bench.solver.perceive(
                next(orders),
                steps,
                sums,
                coef,
                state.intercept[0],
                bench.worker,
                margin=self.margin,
                intercept_rate=self.fit_intercept,
                exact=exact,
                share=epoch / self.max_iter,
            )
            mistakes.append(wrong)
            if not all_finite(sums):
                raise ValueError("The scores overflow; lower the weights, or scale X.")
            if chunk or bench.worker.expired:
                break
            if not updates:
                if self._clears_margin(bench, steps, state._replace(sums=sums)):
                    return mistakes, True
                exact = True
        return mistakes, False

    def _clears_margin(self, bench: Bench, steps: Floats, state: State) -> bool:
        """Whether rounding hid no update. The sums of close calls are made exact, in place."""
        coef, sums, signs = state.coef, state.sums, np.sign(steps)
        bar = self.margin - signs * state.intercept
        doubt = DOUBT * bench.kernel.error * np.sqrt(np.square(coef).sum())
        close = np.flatnonzero((signs * sums <= bar + doubt) & (steps != 0))
        sums[close] = bench.multiply(coef, close)
        return bool((signs * sums > bar)[close].all())

    def _adopt(self, space: Space, state: State, n_earlier: int) -> None:
        """Set the model from `state`, whose rows follow `n_earlier` that the model has seen."""
        support = np.flatnonzero(state.coef.any(axis=0))
        coef = state.coef[:, support]
        model = space.model(support, sp.coo_array(coef), state.intercept)
        if n_earlier:
            coef = np.hstack([self.dual_coef_, coef])
            support = np.append(self.support_, n_earlier + support)
            vectors = _joined(self._model.vectors, model.vectors)
            model = type(model)(model.kernel, vectors, sp.coo_array(coef), state.intercept)
        self._keep(model)
        self.support_, self.dual_coef_ = support, coef
        self._n_seen = n_earlier + state.coef.shape[1]
