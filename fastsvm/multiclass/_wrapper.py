"""What the wrappers share: fitting their members side by side, and reading their scores."""

import time
from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.parallel import Parallel, delayed

from fastsvm import _parameters as rules
from fastsvm._input import as_items, count, require_fitted
from fastsvm._parameters import mirror
from fastsvm._remote import RemoteRows
from fastsvm._resources import resolve_n_jobs
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.linear_model._ensemble import LinearEnsemble
from fastsvm.svm._ensemble import Ensemble

RULES = {"estimator": rules.Rule("an estimator", lambda value: hasattr(value, "fit"))}
PROCESS_SECONDS = 3.0  # of work left; below this, workers' imports take most of what they save


class ConstantMember(BaseEstimator):
    """Stands in for a classifier whose rows all had the same label."""

    def __init__(self, label: int = 0) -> None:
        self.label = label

    def predict(self, X: MatrixLike) -> Array:
        return np.full(count(X), self.label)

    def decision_function(self, X: MatrixLike) -> Floats:
        return 2.0 * self.predict(X) - 1

    def predict_proba(self, X: MatrixLike) -> Floats:
        return np.eye(2)[self.predict(X)]


def members_have(method: str) -> Callable[[Any], bool]:
    return lambda wrapper: hasattr(wrapper._example(), method)


class Call(NamedTuple):
    """Of a member's `fit` or `partial_fit`."""

    member: Any
    method: str
    X: Any
    y: Array
    weights: Floats | None
    options: dict[str, Any]


def fit_member(member: Any, method: str, X: Any, y: Array, weights: Any, options: Any) -> Any:
    """Make a `Call`. Only `fit` needs to see both classes."""
    seen = y if weights is None else y[weights > 0]
    if method == "fit" and (not len(seen) or seen.min() == seen.max()):
        return ConstantMember(int(seen.max(initial=0)))
    if not len(seen):
        return member if hasattr(member, "classes_") else ConstantMember()
    if weights is not None:
        options = options | {"sample_weight": weights}
    getattr(member, method)(X, y, **options)
    return member


def _make_calls(calls: Iterator[Call], total: int, n_jobs: int) -> Iterator[Any]:
    """In turn, and in processes once that pays: threads would scramble a global random state."""
    began = time.monotonic()
    for done, call in enumerate(calls, 1):
        yield fit_member(*call)
        left = total - done
        if min(n_jobs, left) > 1 and (time.monotonic() - began) / done * left > PROCESS_SECONDS:
            rest = (delayed(fit_member)(*call) for call in calls)
            yield from Parallel(min(n_jobs, left), return_as="generator")(rest)


def score_member(member: Any, X: MatrixLike) -> Floats:
    """A score that is positive for class 1."""
    if hasattr(member, "decision_function"):
        return np.ravel(member.decision_function(X))
    if hasattr(member, "predict_proba"):
        return member.predict_proba(X)[:, 1] - 0.5
    return np.ravel(member.predict(X)) - 0.5


class Wrapper(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    estimator: Any
    n_jobs: int | None
    verbose: int
    classes_: Array

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.pairwise, tags.input_tags.sparse = inner.pairwise, inner.sparse
        tags.input_tags.allow_nan = inner.allow_nan
        tags.input_tags.positive_only = inner.positive_only
        return tags

    @property
    def n_classes_(self) -> int:
        """The number of classes or labels."""
        return len(self.classes_)

    def _example(self) -> Any:
        """A fitted member if there is one, else the estimator."""
        members = getattr(self, "estimators_", [])
        return next((m for m in members if not isinstance(m, ConstantMember)), self.estimator)

    @property
    def _wraps_ours(self) -> bool:
        return type(self.estimator).__module__.startswith("fastsvm.")

    def _new_members(self, total: int) -> list[Any]:
        """Our estimators are sure to copy, which takes a quarter of the time of cloning."""
        blank = clone(self.estimator)
        return [deepcopy(blank) if self._wraps_ours else clone(blank) for _ in range(total)]

    def _members_to_update(self, total: int) -> list[Any]:
        """Copies, so that a chunk which fails at a later member changes no earlier one."""
        members = vars(self).get("estimators_") or [ConstantMember()] * total
        return [
            clone(self.estimator) if isinstance(member, ConstantMember) else deepcopy(member)
            for member in members
        ]

    def _fit_together(self, fit_all: Callable[..., Any], *data: Any, **options: Any) -> Self:
        """Our own `n_jobs` and `verbose` rule a shared fit, but the members do not keep them.

        `fit_all` returns an ensemble, or a list of members that must be scored one by one.
        """
        names = [name for name in ("n_jobs", "verbose") if getattr(self, name)]
        estimator = copy(self.estimator)
        vars(estimator).update({name: getattr(self, name) for name in names})
        fitted = fit_all(estimator, *data, **options)
        members: list[Any]
        members, ensemble = (fitted, None) if isinstance(fitted, list) else (fitted.members, fitted)
        for member in members:
            vars(member).update({name: getattr(self.estimator, name) for name in names})
        self._adopt(members, ensemble)
        return self

    def _fit_members(self, X: Any, call_for: Callable[[int, Any], Call], total: int) -> list[Any]:
        """Make the call `call_for(index, X)` for each index, and return the members."""
        if isinstance(X, RemoteRows):
            return X.with_all_rows(lambda index, X: fit_member(*call_for(index, X)), total)
        # fastsvm's estimators thread themselves.
        n_jobs = 1 if self._wraps_ours else resolve_n_jobs(self.n_jobs)
        members = _make_calls((call_for(index, X) for index in range(total)), total, n_jobs)
        if self.verbose:
            from tqdm import tqdm  # even a disabled bar would leave a thread behind

            members = tqdm(members, desc=type(self).__name__, total=total)
        return list(members)

    def _adopt(
        self, members: Sequence[Any], ensemble: Ensemble | LinearEnsemble | None = None
    ) -> None:
        self.estimators_, self._ensemble = list(members), ensemble
        mirror(self, self._example(), "n_features_in_", "feature_names_in_")

    def _scores(self, X: MatrixLike) -> Floats:
        """A column for each member."""
        require_fitted(self, "estimators_")
        if self._ensemble is not None:
            return self._ensemble.scores(X)
        X = as_items(X)
        return np.column_stack(
            [score_member(m, self._input_of(k, X)) for k, m in enumerate(self.estimators_)]
        ).astype(np.float64, order="C")

    def _input_of(self, index: int, X: MatrixLike) -> MatrixLike:
        return X
