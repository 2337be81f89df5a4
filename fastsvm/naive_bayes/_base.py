"""What the Naive Bayes classifiers share: the course of a fit, and predictions from scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._bayes import find_winners
from fastsvm._categories import column_names
from fastsvm._chances import log_softmax, softmax
from fastsvm._control import all_or_nothing
from fastsvm._input import as_classes, as_matrix, as_weights, chunk_classes, require_fitted
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.naive_bayes._statistics import merge

RULES = {
    "alpha": rules.NON_NEGATIVE | rules.ARRAY,
    "binarize": rules.NONE | rules.NON_NEGATIVE,
    "class_prior": rules.NONE | rules.ARRAY,
    "fit_prior": rules.BOOLEAN,
    "force_alpha": rules.BOOLEAN,
    "min_categories": rules.NONE | rules.integer_from(1) | rules.ARRAY,
    "norm": rules.BOOLEAN,
    "priors": rules.NONE | rules.ARRAY,
    "var_smoothing": rules.NON_NEGATIVE,
}


class Evidence(NamedTuple):
    """A feature that tells two classes apart."""

    feature: str
    favours: Any
    against: Any
    strength: float


def as_priors(priors: Any, n_classes: int) -> Floats:
    shares = np.array(priors, np.float64)
    if shares.shape != (n_classes,):
        raise ValueError("Number of priors must match number of classes.")
    if not (np.isfinite(shares) & (shares >= 0)).all() or not shares.any():
        raise ValueError(f"Priors must be non-negative and finite, and not all 0. Got {priors}.")
    return shares


class NaiveBayes(ClassifierMixin, BaseEstimator, ABC):
    """A subclass summarises rows, turns statistics into a model, and scores rows with it."""

    n_jobs: int | None
    classes_: Array
    class_count_: Floats
    n_features_in_: int
    _rules = RULES

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        rules.check_parameters(self, self._rules)
        n_rows, data = self._read(X, reset=True)
        self.classes_, labels = as_classes(y, n_rows, self)
        self._adopt(self._summarise(data, labels, as_weights(sample_weight, n_rows)))
        return self

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add these rows to those seen so far. The first call lists all the `classes`."""
        rules.check_parameters(self, self._rules)
        first = "classes_" not in vars(self)
        n_rows, data = self._read(X, reset=first)
        self.classes_, labels = chunk_classes(y, n_rows, classes, self)
        chunk = self._summarise(data, labels, as_weights(sample_weight, n_rows))
        self._adopt(chunk if first else merge(self._statistics(), chunk))
        return self

    @all_or_nothing
    def merge(self, other: Self) -> Self:
        """Add the rows that `other` has seen, as `partial_fit` on them would."""
        rules.check_parameters(self, self._rules)
        if type(other) is not type(self):
            raise ValueError(f"Cannot merge a {type(other).__name__} into {type(self).__name__}.")
        require_fitted(self, "classes_")
        require_fitted(other, "classes_")
        for name in ("classes_", "n_features_in_", "feature_names_in_", "binarize"):
            if not np.array_equal(vars(self).get(name, ()), vars(other).get(name, ())):
                raise ValueError(f"Cannot merge models that differ in {name}.")
        self._adopt(merge(self._statistics(), other._statistics()))
        return self

    def predict_joint_log_proba(self, X: MatrixLike) -> Floats:
        """log P(x, y) for each row and class."""
        require_fitted(self, "classes_")
        # A class without weight is never predicted.
        return self._scores(X, np.where(self.class_count_, self._log_priors(), -np.inf))

    def predict(self, X: MatrixLike) -> Array:
        """The most probable class."""
        winners = self._compare(X)[0]
        return self.classes_.take(winners)

    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """log P(y | x) for each row and class."""
        return log_softmax(self._compare(X)[1])

    def predict_proba(self, X: MatrixLike) -> Floats:
        """P(y | x) for each row and class."""
        return softmax(self._compare(X)[1])

    def most_informative_features(
        self, n: int = 10, feature_names: Sequence[str] | None = None, *, label: Any = None
    ) -> list[Evidence]:
        """The `n` features that best tell two classes apart, the strongest first.

        With `label`, those that most favour that class over its closest rival. The strength is
        the log of a likelihood ratio; for `GaussianNB`, a gap in standard deviations.
        """
        require_fitted(self, "classes_")
        seen = np.flatnonzero(self.class_count_)
        classes = self.classes_[seen].tolist()
        if n < 0 or len(classes) < 2 or (label is not None and label not in classes):
            raise ValueError(f"Expected n >= 0 and a label among two or more classes: {classes}.")
        names, table = self._evidence(column_names(self, feature_names, "x{}"))
        table, every = table[seen], np.arange(len(names))
        if label is None:
            favoured, rival = table.argmax(axis=0), table.argmin(axis=0)
        else:
            favoured = np.full(len(names), classes.index(label))
            others = np.delete(np.arange(len(classes)), favoured[0])
            rival = others[table[others].argmax(axis=0)]
        with np.errstate(invalid="ignore"):  # without smoothing, a feature may occur in no class
            strength = table[favoured, every] - table[rival, every]
        return [
            Evidence(names[k], classes[favoured[k]], classes[rival[k]], float(strength[k]))
            for k in np.argsort(-strength, kind="stable")[:n]
            if strength[k] > 0
        ]

    def _compare(self, X: MatrixLike) -> tuple[Array, Floats]:
        """The winners and the scores. A row that every class rules out is left to the priors."""
        scores = self.predict_joint_log_proba(X)
        return find_winners(scores, self._log_priors(), self.class_count_), scores

    def _read(self, X: MatrixLike, *, reset: bool) -> tuple[int, Any]:
        """The number of rows, and what `_summarise` takes."""
        X = as_matrix(X, self, reset=reset, finite=False)
        return X.shape[0], X

    @abstractmethod
    def _summarise(self, data: Any, labels: Array, weights: Floats) -> Any: ...

    @abstractmethod
    def _statistics(self) -> Any: ...

    @abstractmethod
    def _adopt(self, statistics: Any) -> None: ...

    @abstractmethod
    def _log_priors(self) -> Floats: ...

    @abstractmethod
    def _scores(self, X: MatrixLike, offsets: Floats) -> Floats: ...

    @abstractmethod
    def _evidence(self, names: Sequence[str]) -> tuple[Sequence[str], Floats]:
        """Named features, and how strongly each speaks for each class."""
