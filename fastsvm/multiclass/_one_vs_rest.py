"""One classifier for each class or label."""

from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastsvm._control import all_or_nothing
from fastsvm._input import (
    as_classes,
    as_indicator,
    as_items,
    as_weights,
    chunk_classes,
    count,
    require_fitted,
)
from fastsvm._parameters import check_parameters, store_parameters
from fastsvm._remote import suited_to
from fastsvm._scores import put_ahead
from fastsvm._typing import Array, Floats, Labeller, MatrixLike
from fastsvm.linear_model._ensemble import fit_linear_ensemble, shares_passes
from fastsvm.multiclass._wrapper import RULES, Call, Wrapper, members_have
from fastsvm.svm._ensemble import can_share, fit_ensemble
from fastsvm.svm._model import highest, is_positive


def _label_sets(Y: Any) -> tuple[Array, list[Labeller]]:
    """A key for each distinct set of labels in a CSR indicator matrix, and each label's keys."""
    known: dict[bytes, int] = {}
    sets = (labels.tobytes() for labels in np.split(Y.indices, Y.indptr[1:-1]))
    keys = np.array([known.setdefault(labels, len(known)) for labels in sets])
    by_label = Y[np.unique(keys, return_index=True)[1]].tocsc()
    return keys, [
        partial(np.isin, test_elements=holders, kind="table")
        for holders in np.split(by_label.indices, by_label.indptr[1:-1])
    ]


class OneVsRestClassifier(Wrapper):
    """A clone of `estimator` for each class, or for each column of a label indicator matrix.

    Over `SVC` and `NuSVC` the members share kernel values, in training and in prediction.
    Over `LinearSVC` and `LogisticRegression` they share passes over the data.

    Parameters
    ----------
    estimator : a binary classifier, or a pipeline that ends in one
    n_jobs : int or None, default=None
        None is every core that the process may use.
    verbose : bool or int, default=0
        Show a progress bar.

    Attributes
    ----------
    estimators_, classes_, n_classes_, multilabel_, label_binarizer_, n_features_in_, \
    feature_names_in_
        As in scikit-learn.
    """

    def __init__(self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0) -> None:
        store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """`y` holds a class for each row, or a column of zeros and ones for each label."""
        check_parameters(self, RULES)
        X = as_items(X)
        Y = as_indicator(y, count(X))
        self.multilabel_, self._sparse_labels = Y is not None, sp.issparse(y)
        if Y is None:
            self.classes_, keys = as_classes(y, count(X), self)
            positive = self._labellers()
        else:
            self.classes_, (keys, positive) = np.arange(Y.shape[1]), _label_sets(Y)
        self.label_binarizer_ = LabelBinarizer(sparse_output=True)
        self.label_binarizer_.fit(self.classes_ if Y is None else y)
        data = X, keys, positive, sample_weight
        if shares_passes(self.estimator):
            return self._fit_together(fit_linear_ensemble, *data)
        if can_share(self.estimator, by_pairs=False):
            return self._fit_together(suited_to(X, fit_ensemble), *data)
        return self._train(self._new_members(len(positive)), "fit", *data)

    @available_if(members_have("partial_fit"))
    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from one chunk, with a class for each row. The first call lists all `classes`."""
        check_parameters(self, RULES)
        X = as_items(X)
        self.classes_, keys = chunk_classes(y, count(X), classes, self)
        self.multilabel_, positive = False, self._labellers()
        self.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(self.classes_)
        members = self._members_to_update(len(positive))
        return self._train(members, "partial_fit", X, keys, positive, sample_weight, classes=[0, 1])

    def _labellers(self) -> list[Labeller]:
        codes = range(self.n_classes_) if self.n_classes_ > 2 else [1]
        return [partial(np.equal, code) for code in codes]

    def _train(
        self,
        members: list[Any],
        method: str,
        X: Any,
        keys: Array,
        positive: list[Labeller],
        sample_weight: Any,
        **options: Any,
    ) -> Self:
        weights = None if sample_weight is None else as_weights(sample_weight, len(keys))

        def call_for(index: int, X: Any) -> Call:
            y = positive[index](keys).astype(int)
            return Call(members[index], method, X, y, weights, options)

        self._adopt(self._fit_members(X, call_for, len(members)))
        return self

    def predict(self, X: MatrixLike) -> Any:
        """The class with the highest score, or every label with a positive one.

        Where the members give probabilities, those decide.
        """
        require_fitted(self, "estimators_")
        by_sign = self.multilabel_ or self.n_classes_ == 2
        choose = is_positive if by_sign else highest
        if hasattr(self, "predict_proba"):
            chances = self._chances(X)
            choices = choose(chances - 0.5 if by_sign else self._untied(X, chances), None)
        elif self._ensemble is not None:
            choices = self._ensemble.decide(X, choose)
        else:
            choices = choose(self._scores(X), None)
        if not self.multilabel_:
            return self.classes_[choices.ravel()]
        return sp.csr_matrix(choices, dtype=int) if self._sparse_labels else choices.astype(int)

    @available_if(members_have("decision_function"))
    def decision_function(self, X: MatrixLike) -> Floats:
        """Each member's score: a column for each class or label, or just one for two classes."""
        scores = self._scores(X)
        return scores if scores.shape[1] > 1 else scores[:, 0]

    @available_if(members_have("predict_proba"))
    def predict_proba(self, X: MatrixLike) -> Floats:
        """Each label's probability, or the classes' probabilities scaled to sum to one."""
        require_fitted(self, "estimators_")
        chances = self._chances(X)
        if self.multilabel_:
            return chances
        if self.n_classes_ == 2:
            return np.column_stack([1 - chances, chances])
        winners = self._untied(X, chances).argmax(axis=1)
        chances[~chances.any(axis=1)] = 1
        return put_ahead(chances / chances.sum(axis=1, keepdims=True), winners)

    def _chances(self, X: MatrixLike) -> Floats:
        if self._ensemble is not None:
            return self._ensemble.probabilities(self._ensemble.scores(X))
        X = as_items(X)
        return np.column_stack([member.predict_proba(X)[:, 1] for member in self.estimators_])

    def _untied(self, X: MatrixLike, chances: Floats) -> Floats:
        """Values that rank as `chances` do, but by score where those have saturated and tie."""
        best = chances == chances.max(axis=1, keepdims=True)
        if best.sum() == len(best) or not hasattr(self, "decision_function"):
            return chances
        return np.where(best, self._scores(X), -np.inf)
