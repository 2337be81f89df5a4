"""What the kernel classifiers share: one problem for each pair of classes, votes and odds."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm import _core, _sklearn
from fastsvm._chances import softmax
from fastsvm._input import as_classes, class_weights, require_fitted
from fastsvm._scores import put_ahead
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm._voting import pair_list, pairs, standings
from fastsvm.svm import _given
from fastsvm.svm._bench import Bench
from fastsvm.svm._calibration import fold_weights
from fastsvm.svm._checkpoint import EVERY, Location
from fastsvm.svm._dual import Solution, Start
from fastsvm.svm._duplicates import Merger
from fastsvm.svm._machine import KernelMachine
from fastsvm.svm._margins import Margin
from fastsvm.svm._model import is_positive
from fastsvm.svm._problems import Problems, Table, Terms, Weighting
from fastsvm.svm._training import Space, Training


class Labels(NamedTuple):
    classes: Array
    codes: Array  # each row's place in `classes`
    factors: Floats  # each class's weight


class Violators(NamedTuple):
    """Training rows on the wrong side of a margin, worst first."""

    rows: Array
    slack: Floats  # 1 - y f(x): above 1, the row is misclassified


def is_calibrated(estimator: Any) -> bool:
    return estimator.probability not in (False, "deprecated")


class KernelClassifier(KernelMachine[Labels]):
    """With two classes a positive score means the second; with more, the first of its pair."""

    class_weight: Any
    probability: bool
    break_ties: bool
    decision_function_shape: str
    random_state: Any

    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: Any = None,
        *,
        checkpoint: Location = None,
        checkpoint_every: float = EVERY,
    ) -> Self:
        """Train on rows `X` with labels `y`. A row of weight w counts as w rows.

        `checkpoint` is the path of a file that records the fit's progress every
        `checkpoint_every` seconds. If the file exists, the fit goes on from there.
        """
        return self._fit(X, y, sample_weight, checkpoint, checkpoint_every)

    def predict(self, X: MatrixLike) -> Array:
        """The class with the most votes or, under `probability=True`, the most probable."""
        X = self._check_X(X, reset=False)
        if not len(self.probA_):
            winners = self._model.decide(X, self.n_jobs, self._vote)
        elif len(self.classes_) == 2:
            winners = self._model.decide(X, self.n_jobs, self._likelier)
        else:
            winners = self._model.map_scores(
                X, self.n_jobs, lambda scores, worker: self._couple(scores, worker).argmax(axis=1)
            )
        return self.classes_[winners]

    def decision_function(self, X: MatrixLike) -> Floats:
        """Signed margins for two classes. For more, a column for each class or each pair."""
        X = self._check_X(X, reset=False)
        return self._model.map_scores(X, self.n_jobs, self._shape_scores)

    def _probabilities(self, X: MatrixLike) -> Floats:
        X = self._check_X(X, reset=False)
        if not len(self.probA_):
            raise _sklearn.NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._model.map_scores(X, self.n_jobs, self._couple)

    def worst_violators(
        self, n: int | None = 10, *, pair: Sequence[Any] | None = None, X: MatrixLike = None
    ) -> Violators:
        """The `n` training rows that violate the margin most, which are often mislabelled.

        With more than two classes, `pair` names the two whose model is meant; by default each
        row is judged by its worst pair. A precomputed kernel needs its training matrix as `X`.
        """
        require_fitted(self, "_model")
        if n is not None and n < 0:
            raise ValueError(f"n must be at least 0, or None for all; got {n}.")
        if not len(self.support_):
            return Violators(self.support_, np.empty(0))
        vectors = self.support_vectors_
        if isinstance(self._model, _given.PrecomputedModel):
            if X is None or np.shape(X) != self.shape_fit_:
                raise ValueError("With a precomputed kernel, pass the training matrix as X.")
            vectors = self._check_X(X, reset=False)[self.support_]
        terms, slack = self._model.weights, np.zeros(len(self.support_))
        wanted = np.ones(terms.nnz, bool) if pair is None else terms.row == self._pair_index(pair)
        scores = self._model.scores(vectors, self.n_jobs)[terms.col, terms.row]
        np.maximum.at(slack, terms.col[wanted], (1 - np.sign(terms.data) * scores)[wanted])
        n_violators = np.count_nonzero(slack > 3 * self.tol)  # less may be the solver's own error
        worst = np.argsort(-slack, kind="stable")[:n_violators][:n]
        return Violators(self.support_[worst], slack[worst])

    def _pair_index(self, pair: Sequence[Any]) -> int:
        codes = np.flatnonzero(np.isin(self.classes_, list(pair)))
        if len(pair) != 2 or len(codes) != 2:
            raise ValueError(f"pair must name two of the classes {self.classes_}, got {pair!r}.")
        return pair_list(len(self.classes_)).index((int(codes[0]), int(codes[1])))

    def _vote(self, scores: Floats, errors: Floats | None, worker: _core.Worker) -> Array:
        n_classes = len(self.classes_)
        if n_classes == 2 and self.break_ties:
            return is_positive(scores, errors)[:, 0]
        scores = -scores if n_classes == 2 else scores
        return _core.vote(scores, n_classes, worker, break_ties=self.break_ties, errors=errors)

    def _log_odds(self, scores: Floats) -> Floats:
        """Of the second of two classes."""
        return self.probB_ - self.probA_ * scores

    def _likelier(self, scores: Floats, errors: Floats | None, _: _core.Worker) -> Array:
        if errors is None:
            return is_positive(self._log_odds(scores), None)[:, 0]
        with np.errstate(over="ignore", invalid="ignore"):  # such rows are left undecided
            return is_positive(self._log_odds(scores), abs(self.probA_) * errors)[:, 0]

    def _shape_scores(self, scores: Floats, worker: _core.Worker) -> Floats:
        if len(self.classes_) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return scores
        return standings(scores, len(self.classes_), worker)

    def _couple(self, scores: Floats, worker: _core.Worker) -> Floats:
        if len(self.classes_) == 2:
            log_odds = self._log_odds(scores)
            return put_ahead(softmax(log_odds), is_positive(log_odds, None)[:, 0])
        scores *= -self.probA_
        scores -= self.probB_
        return _core.couple_pairs(scores, len(self.classes_), worker)

    def _check_targets(self, y: Any, weights: Floats) -> Labels:
        classes, codes = as_classes(y, len(weights), self)
        labels = self._reweigh(Labels(classes, codes, np.ones(len(classes))), weights)
        totals = labels.factors * np.bincount(codes, weights, len(classes))
        if np.count_nonzero(totals) < 2:
            raise ValueError("At most one class has a positive weight; at least two are needed.")
        self._check_totals(classes, totals)
        return labels

    def _reweigh(self, targets: Labels, weights: Floats) -> Labels:
        totals = np.bincount(targets.codes, weights, len(targets.classes)).astype(float)
        return targets._replace(factors=class_weights(self.class_weight, targets.classes, totals))

    def _check_totals(self, classes: Array, totals: Floats) -> None:
        """Refuse class weights that the parameters cannot go with."""

    def _problems(self, training: Training, targets: Labels, weights: Floats) -> Problems:
        n_classes = len(targets.classes)
        merger = training.merger(targets.codes, weights, targets.codes, n_classes)
        codes = targets.codes[merger.ids]
        if n_classes == 2:
            return Problems(merger, [np.arange(len(codes))], [(0,)], lambda *_: 2.0 * codes - 1)
        jobs = pair_list(n_classes)
        return Problems(
            merger,
            merger.groups,
            jobs,
            lambda job, at: np.where(codes[at] == jobs[job][0], 1.0, -1.0),
        )

    def _weighting(self, problems: Problems, targets: Labels, weights: Floats) -> Weighting:
        merger = problems.merger
        folds = self._folds(merger, targets.codes, weights)
        factors = targets.factors[targets.codes[merger.ids]]
        # A class's pairs share Platt's smoothing, since their doubts add up when coupled.
        smoothing = (len(targets.classes) - 1) ** -0.75
        return Weighting(merger.merge(weights), folds, smoothing).scaled(factors)

    def _folds(self, merger: Merger, strata: Array, weights: Floats) -> Floats | None:
        """The weight of each merged row in each calibration fold, if any are needed."""
        if not is_calibrated(self):
            return None
        return fold_weights(merger.positions, strata, weights, self.random_state)

    def _resumes(self, targets: Labels) -> bool:
        return super()._resumes(targets) and np.array_equal(self.classes_, targets.classes)

    def _solve(
        self, bench: Bench, y: Floats, weighting: Weighting, start: Start | None
    ) -> Solution:
        return self._margin().solve(bench, y, weighting, start)

    def _solve_at_once(
        self, training: Training, space: Space, problems: Problems, weighting: Weighting
    ) -> Table | None:
        if isinstance(space.kernel, _core.CallableKernel):  # it need not be safe in threads
            return None
        margin = self._margin()
        return margin.solve_small_pairs(training, space.kernel, problems, weighting, self.n_jobs)

    @abstractmethod
    def _margin(self) -> Margin: ...

    def _arrange_support(self, rows: Array, targets: Labels) -> Array:
        return rows[targets.codes[rows].argsort(kind="stable")]

    def _adopt(self, space: Space, targets: Labels, terms: Terms, records: Array) -> None:
        super()._adopt(space, targets, terms, records)
        n_classes, codes = len(targets.classes), targets.codes[self.support_]
        self.class_weight_ = targets.factors
        self.n_support_ = np.bincount(codes, minlength=n_classes).astype(np.int32)
        # LIBSVM's layout: a vector's coefficients against each other class, in their order.
        weights, (first, second) = self._model.weights, pairs(n_classes)
        own = codes[weights.col]
        other = (first + second)[weights.row] - own
        dual_coef = np.zeros((n_classes - 1, len(codes)))
        dual_coef[other - (other > own), weights.col] = weights.data
        self.dual_coef_ = self._like_vectors(dual_coef)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.margin_ = 2 / np.sqrt(records["squared_norm"])

    def _interpret(self, targets: Labels, records: Array) -> None:
        self.classes_ = targets.classes
        # LIBSVM's form: the first class has probability 1 / (1 + exp(A f + B)).
        calibrated = ~np.isnan(records["slope"])
        slopes, shifts = records["slope"][calibrated], records["shift"][calibrated]
        self.probA_, self.probB_ = -slopes, shifts if len(self.classes_) == 2 else -shifts
