"""Many binary linear classifiers on the same rows, fitted and scored in shared passes."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from fastsvm._input import as_matrix, as_weights, class_weights
from fastsvm._scores import linear_scores
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.linear_model._batch import BatchClassifier

BINARY = np.array([0, 1])


class LinearEnsemble:
    """Fitted members, whose weights become views of one table."""

    def __init__(self, members: list[Any], n_jobs: int | None) -> None:
        self.members, self.n_jobs = members, n_jobs
        self._coef = np.empty((len(members), members[0].n_features_in_), order="F")
        for index, member in enumerate(members):
            self._coef[index], member.coef_ = member.coef_, self._coef[index : index + 1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.members, self.n_jobs)

    def scores(self, X: MatrixLike) -> Floats:
        intercept = np.concatenate([member.intercept_ for member in self.members])
        X = as_matrix(X, self.members[0], reset=False)
        return linear_scores(X, self._coef, intercept, self.n_jobs)

    def decide(self, X: MatrixLike, choose: Callable[..., Array]) -> Array:
        return choose(self.scores(X), None)

    def probabilities(self, scores: Floats) -> Floats:
        """Each member's probability of its positive class."""
        return expit(
            np.column_stack([m._logits(s) for m, s in zip(self.members, scores.T, strict=True)])
        )


def shares_passes(estimator: Any) -> bool:
    own = isinstance(estimator, BatchClassifier) and type(estimator).fit is BatchClassifier.fit
    return own and getattr(estimator, "multi_class", "ovr") == "ovr"


def fit_linear_ensemble(
    estimator: BatchClassifier,
    X: MatrixLike,
    keys: Array,
    positive: Sequence[Callable[[Array], Array]],
    sample_weight: Any,
    **settings: Any,
) -> LinearEnsemble:
    """Fit a clone of `estimator` for each function in `positive`, which labels rows by key.

    Rows with one key have the same labels throughout. `settings` override parameters.
    """
    template = clone(estimator).set_params(**settings)
    data, control = template._open(X)
    weights = as_weights(sample_weight, data.n_rows)

    def signed(index: int) -> Floats:
        codes = positive[index](keys).astype(np.intp)
        totals = np.bincount(codes, weights, 2).astype(float)
        factors = class_weights(template.class_weight, BINARY, totals)
        return (factors * [-1, 1])[codes] * weights

    solution = template._train(
        data,
        control,
        template._objective(2),
        len(positive),
        lambda solver, start: template._learn(solver, signed, len(positive), keys, start),
    )
    n_jobs, template.classes_ = template.n_jobs, BINARY.copy()
    vars(template).update({name: getattr(estimator, name) for name in settings})
    members = [copy(template) for _ in positive]
    for index, member in enumerate(members):
        member._adopt(solution.take(slice(index, index + 1)))
    return LinearEnsemble(members, n_jobs)
