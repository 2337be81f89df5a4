"""Many binary linear classifiers on the same rows, fitted and scored in shared passes."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from fastsvm._core import Team
from fastsvm._input import as_weights, class_weights
from fastsvm._typing import Array, Floats, Labeller, MatrixLike
from fastsvm.linear_model._base import checked_scores
from fastsvm.linear_model._batch import BatchClassifier


class LinearEnsemble:
    """Fitted members, whose weights become views of one table."""

    def __init__(self, members: list[Any], n_jobs: int | None) -> None:
        self.members, self.n_jobs = members, n_jobs
        self._coef = np.empty((len(members), members[0].n_features_in_), order="F")
        self._intercept = np.hstack([member.intercept_ for member in members])
        for index, member in enumerate(members):
            own = slice(index, index + 1)
            self._coef[own] = member.coef_
            member.coef_, member.intercept_ = self._coef[own], self._intercept[own]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.members, self.n_jobs)

    def scores(self, X: MatrixLike) -> Floats:
        return checked_scores(X, self.members[0], self._coef, self._intercept, self.n_jobs)

    def decide(self, X: MatrixLike, choose: Callable[..., Array]) -> Array:
        with Team(1) as team:
            return choose(self.scores(X), None, team.workers[0])

    def probabilities(self, scores: Floats) -> Floats:
        """Each member's probability of its positive class."""
        by_member = zip(self.members, scores.T, strict=True)
        return expit(np.column_stack([member._logits(own) for member, own in by_member]))


def shares_passes(estimator: Any) -> bool:
    """Whether a binary fit of `estimator` is one of our linear problems, with one score."""
    own = isinstance(estimator, BatchClassifier) and type(estimator).fit is BatchClassifier.fit
    return own and getattr(estimator, "multi_class", "ovr") == "ovr"


def fit_linear_ensemble(
    estimator: BatchClassifier,
    X: MatrixLike,
    keys: Array,
    positive: Sequence[Labeller],
    sample_weight: Any,
) -> LinearEnsemble:
    """What `svm._ensemble.fit_ensemble` does, for a linear `estimator` and without pairs."""
    template = clone(estimator)
    data, control = template._open(X)
    weights = as_weights(sample_weight, data.n_rows)

    def signed(index: int) -> Floats:
        codes = positive[index](keys).astype(np.intp)
        totals = np.bincount(codes, weights, 2).astype(float)
        factors = class_weights(template.class_weight, np.arange(2), totals)
        return (factors * [-1, 1])[codes] * weights

    solution = template._train(
        data,
        control,
        template._objective(2),
        len(positive),
        lambda solver, start: template._learn(solver, signed, len(positive), keys, start),
    )
    members = [copy(template) for _ in positive]
    for index, member in enumerate(members):
        member.classes_ = np.arange(2)
        member._adopt(solution.take(slice(index, index + 1)))
    return LinearEnsemble(members, template.n_jobs)
