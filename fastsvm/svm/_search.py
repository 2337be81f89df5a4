"""Estimators that choose C and γ by cross-validation."""

import time
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing, warn_unconverged
from fastsvm._input import as_column, as_weights, require_fitted
from fastsvm._parameters import mirror, store_parameters
from fastsvm._remote import suited_to
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm._cross_validation import CrossValidation
from fastsvm.svm._estimators import SVC, SVR, offers_probabilities
from fastsvm.svm._grid import explore, make_axes
from fastsvm.svm._machine import RULES, warn_of_early_stops

SEARCH_SHARE = 0.8  # of `max_time`; the rest is for the refit
MAX_VALUES = 1000  # of one parameter, far above any real grid
TYPICAL_FITS = 30  # of a search, in full fits' worth of work, for choosing the number of threads


def _is_grid(values: Any) -> bool:
    if values is None or isinstance(values, Integral):
        return values is None or 1 <= int(values) <= MAX_VALUES
    values = np.ravel(np.array(values, dtype=object)).tolist()
    return 1 <= len(values) <= MAX_VALUES and all(map(rules.POSITIVE.allows, values))


GRID = rules.Rule(f"None, a count, or from 1 to {MAX_VALUES} positive, finite numbers", _is_grid)
SEARCH_RULES = RULES | {
    "Cs": GRID,
    "gammas": GRID,
    "refit": rules.BOOLEAN,
    "scoring": rules.NONE | rules.CALLABLE | rules.Rule("a name", lambda v: isinstance(v, str)),
}


def _refits(search: Any) -> bool:
    if not search.refit:
        raise AttributeError("Predictions are available only with refit=True")
    return True


def _refits_with_probabilities(search: Any) -> bool:
    return _refits(search) and offers_probabilities(search)


class KernelSearch(BaseEstimator, ABC):
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: bool
    kernel: Any
    max_time: float | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._machine().__sklearn_tags__().input_tags
        return tags

    @abstractmethod
    def _blank_machine(self) -> Any: ...

    def _machine(self, **changes: Any) -> Any:
        machine = self._blank_machine()
        shared = {name: value for name, value in vars(self).items() if name in vars(machine)}
        vars(machine).update(shared | changes)
        return machine

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then refit on all rows. Weights count in fits and in held-out scores.

        Rows with equal `groups` stay on one side of each split.
        """
        began = time.monotonic()
        rules.check_parameters(self, SEARCH_RULES)
        machine = self._machine(max_time=self.max_time and SEARCH_SHARE * self.max_time)
        with machine._training(X, n_fits=TYPICAL_FITS, name=type(self).__name__) as training:
            weights = as_weights(sample_weight, training.n_rows)
            y = as_column(y, training.n_rows, self)
            search = suited_to(X, CrossValidation)(machine, training, y, weights, self.scoring)
            for train, test in self._splits(training.X, y, groups):
                search.add_fold(train, test)
            points = explore(search, *make_axes(search, self.Cs, self.gammas))
        warn_of_early_stops(type(self).__name__, search.outcomes)
        if search.folds and training.control.time_left < 0:
            warn_unconverged(
                f"{type(self).__name__} scored only {len(search.scores)} settings of C and gamma "
                "before max_time ran out."
            )
        self._report(search, points)
        del search, training  # and the inner products, which count against the refit's cache
        mirror(self, machine, "n_features_in_", "feature_names_in_", "best_estimator_", "n_iter_")
        if self.refit:
            left = self.max_time and max(1e-3, self.max_time + began - time.monotonic())
            best = clone(self._machine(max_time=left, **self.best_params_))
            self.best_estimator_ = best.fit(X, y, sample_weight).set_params(max_time=self.max_time)
            self.n_iter_ = best.n_iter_
        return self

    def _splits(self, X: Any, y: Array, groups: Any) -> Any:
        classifier, cv = is_classifier(self), self.cv
        if cv is None:  # five folds, or as many as a handful of rows allows
            most = np.unique(y, return_counts=True)[1].max() if classifier else len(y) // 2
            cv = int(min(5, most, most if groups is None else len(np.unique(groups))))
            if cv < 2:
                return []
        if groups is not None and isinstance(cv, Integral):
            cv = StratifiedGroupKFold(cv) if classifier else GroupKFold(cv)
        return check_cv(cv, y, classifier=classifier).split(X, y, groups)

    def _report(self, search: CrossValidation, points: list[tuple[float, Any]]) -> None:
        """Set the attributes that `GridSearchCV` has. With no scores, the middle point is best."""
        self.n_splits_ = len(search.folds)
        missing = np.full(max(self.n_splits_, 1), np.nan)
        table = np.array([search.scores.get(point, missing) for point in points])
        means = table.mean(axis=1)
        params = [{"C": C} | ({} if gamma is None else {"gamma": gamma}) for C, gamma in points]
        ranks = rankdata(-np.nan_to_num(means, nan=-np.inf), "min").astype(np.int32)
        self.cv_results_ = {
            **{f"param_{name}": np.array([p[name] for p in params]) for name in params[0]},
            "params": params,
            **{f"split{k}_test_score": table[:, k] for k in range(self.n_splits_)},
            "mean_test_score": means,
            "std_test_score": table.std(axis=1),
            "rank_test_score": ranks,
        }
        self.best_index_ = len(points) // 2 if np.isnan(means).all() else int(ranks.argmin())
        self.best_params_, self.best_score_ = params[self.best_index_], means[self.best_index_]

    def _best(self) -> Any:
        require_fitted(self, "best_estimator_")
        return self.best_estimator_

    @available_if(_refits)
    def predict(self, X: MatrixLike) -> Array:
        """The best model's predictions."""
        return self._best().predict(X)

    def score(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> float:
        """The best model's score, by `scoring`."""
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return check_scoring(self._best(), self.scoring)(self._best(), X, y, **options)


class SVCCV(ClassifierMixin, KernelSearch):
    """`SVC` with C and γ chosen by cross-validation.

    Parameters
    ----------
    Cs, gammas : sequence of floats, int or None, default=None
        The values to try. None searches a grid that is chosen from the data and grows towards
        its best point; an integer spreads that many values over the first such grid. `gammas`
        applies to the RBF, polynomial and sigmoid kernels.
    cv : int, splitter, iterable of splits or None, default=None
        As for `GridSearchCV`. None is five stratified folds. Given `groups`, a number of folds
        keeps each group together.
    scoring : str, callable or None, default=None
        As for `GridSearchCV`; None is accuracy.
    refit : bool, default=True
        Fit `best_estimator_` on all rows.
    max_time : float or None, default=None
        Seconds for everything. The search gets four fifths of them.

    The other parameters are those of `SVC`.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, n_splits_, classes_
        As for `GridSearchCV`, without timings. A setting that there was no time for scores NaN.
    """

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        store_parameters(locals())

    score = KernelSearch.score

    def _blank_machine(self) -> SVC:
        return SVC()

    @property
    def classes_(self) -> Array:
        return self._best().classes_

    @available_if(_refits)
    def decision_function(self, X: MatrixLike) -> Floats:
        """The best model's scores."""
        return self._best().decision_function(X)

    @available_if(_refits_with_probabilities)
    def predict_proba(self, X: MatrixLike) -> Floats:
        """The best model's probabilities."""
        return self._best().predict_proba(X)

    @available_if(_refits_with_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithm of `predict_proba`."""
        return self._best().predict_log_proba(X)


class SVRCV(RegressorMixin, KernelSearch):
    """`SVR` with C and γ chosen by cross-validation; the default score is R².

    The parameters and attributes are those of `SVCCV` and `SVR`.
    """

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        epsilon: float = 0.1,
        cache_size: float | None = None,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        store_parameters(locals())

    score = KernelSearch.score

    def _blank_machine(self) -> SVR:
        return SVR()
