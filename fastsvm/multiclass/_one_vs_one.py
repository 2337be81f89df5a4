"""One classifier for each pair of classes, and a vote."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from fastsvm import _core
from fastsvm._control import all_or_nothing
from fastsvm._input import (
    as_classes,
    as_items,
    as_weights,
    chunk_classes,
    count,
    require_fitted,
    take,
)
from fastsvm._parameters import check_parameters, store_parameters
from fastsvm._remote import RemoteRows, suited_to
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm._voting import pair_list, standings
from fastsvm.linear_model._ensemble import LinearEnsemble, shares_passes
from fastsvm.multiclass._wrapper import RULES, Call, Wrapper, members_have
from fastsvm.svm._ensemble import can_share, fit_ensemble, scales_gamma
from fastsvm.svm._side_by_side import fit_pairs


class OneVsOneClassifier(Wrapper):
    """A clone of `estimator` for each pair of classes. Tied votes go by score.

    Over `SVC` and `NuSVC` the pairs share kernel values, unless `gamma="scale"` gives each pair
    a kernel of its own. Over `LinearSVC` and `LogisticRegression` they predict in one pass.

    Parameters
    ----------
    estimator : a binary classifier, or a pipeline that ends in one
    n_jobs : int or None, default=None
        None is every core that the process may use.
    verbose : bool or int, default=0
        Show a progress bar.

    Attributes
    ----------
    estimators_, classes_, n_classes_, pairwise_indices_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0) -> None:
        store_parameters(locals())

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Fit each pair's classifier on the rows of its two classes."""
        check_parameters(self, RULES)
        X = as_items(X)
        self.classes_, codes = as_classes(y, count(X), self)
        self.pairwise_indices_: list[Array] | None = None
        pairs = pair_list(self.n_classes_)
        if can_share(self.estimator, by_pairs=True):
            positive = [partial(np.equal, second) for _, second in pairs]
            fit_all = suited_to(X, fit_ensemble)
            return self._fit_together(fit_all, X, codes, positive, sample_weight, pairs=pairs)
        if scales_gamma(self.estimator) and not isinstance(X, RemoteRows):
            weights = as_weights(sample_weight, len(codes))
            if np.bincount(codes, weights).all():  # so that no member is a constant
                return self._fit_together(fit_pairs, X, codes, weights)
        self._train(self._new_members(len(pairs)), "fit", X, codes, sample_weight)
        if all(map(shares_passes, self.estimators_)):
            self._ensemble = LinearEnsemble(self.estimators_, self.n_jobs or self.estimator.n_jobs)
        return self

    @available_if(members_have("partial_fit"))
    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from one chunk. The first call must list all `classes`."""
        check_parameters(self, RULES)
        X = as_items(X)
        self.classes_, codes = chunk_classes(y, count(X), classes, self)
        self.pairwise_indices_ = None
        members = self._members_to_update(len(pair_list(self.n_classes_)))
        return self._train(members, "partial_fit", X, codes, sample_weight, classes=[0, 1])

    def _train(
        self,
        members: list[Any],
        method: str,
        X: Any,
        codes: Array,
        sample_weight: Any,
        **options: Any,
    ) -> Self:
        weights = None if sample_weight is None else as_weights(sample_weight, len(codes))
        pairs, pairwise = pair_list(self.n_classes_), get_tags(self).input_tags.pairwise

        def rows_of(index: int) -> Array:
            first, second = pairs[index]
            return np.flatnonzero((codes == first) | (codes == second))

        def call_for(index: int, X: Any) -> Call:
            rows = rows_of(index)
            y = (codes[rows] == pairs[index][1]).astype(int)
            own = None if weights is None else weights[rows]
            return Call(
                members[index], method, self._input_of(index, take(X, rows)), y, own, options
            )

        if pairwise:
            X = check_array(X, accept_sparse="csr")
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"A precomputed kernel must be square, got shape {X.shape}.")
            self.pairwise_indices_ = [rows_of(index) for index in range(len(members))]
        self._adopt(self._fit_members(X, call_for, len(members)))
        if pairwise:
            self.n_features_in_ = len(codes)
        return self

    def _input_of(self, index: int, X: MatrixLike) -> MatrixLike:
        return X if self.pairwise_indices_ is None else X[:, self.pairwise_indices_[index]]

    def _scores(self, X: MatrixLike) -> Floats:
        if getattr(self, "pairwise_indices_", None) is not None:
            X = validate_data(self, X, reset=False, accept_sparse="csr")
        return super()._scores(X)

    def predict(self, X: MatrixLike) -> Array:
        """The class with the most votes."""
        require_fitted(self, "estimators_")

        def vote(scores: Floats, errors: Floats | None, worker: _core.Worker) -> Array:
            return _core.vote(-scores, self.n_classes_, worker, break_ties=True, errors=errors)

        if self._ensemble is not None:
            return self.classes_[self._ensemble.decide(X, vote)]
        with _core.Team(1) as team:
            return self.classes_[vote(self._scores(X), None, team.workers[0])]

    def decision_function(self, X: MatrixLike) -> Floats:
        """Each class's votes, with its scores as a fraction; for two classes, the second's."""
        scores = self._scores(X)
        with _core.Team(1) as team:
            table = standings(-scores, self.n_classes_, team.workers[0])
        return table[:, 1] if self.n_classes_ == 2 else table
