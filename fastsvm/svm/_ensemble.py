"""Many binary kernel classifiers on the same rows, fitted and scored with shared kernel values."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from fastsvm._input import as_weights, class_weights
from fastsvm._typing import Array, Floats, Labeller, MatrixLike
from fastsvm.svm._bench import Bench
from fastsvm.svm._classifier import KernelClassifier, Labels
from fastsvm.svm._estimators import SVC, NuSVC
from fastsvm.svm._machine import warn_of_early_stops
from fastsvm.svm._model import Choose, KernelModel
from fastsvm.svm._plan import KERNELS_WITH_GAMMA
from fastsvm.svm._problems import Piece, Problems, Weighting, stops, tabulate

Pairs = Sequence[tuple[int, int]]


class Ensemble(NamedTuple):
    """Fitted members, and one model with a score for each."""

    members: list[Any]
    model: KernelModel
    n_jobs: int | None

    def scores(self, X: MatrixLike) -> Floats:
        return self.model.scores(self.members[0]._check_X(X, reset=False), self.n_jobs)

    def decide(self, X: MatrixLike, choose: Choose) -> Array:
        return self.model.decide(self.members[0]._check_X(X, reset=False), self.n_jobs, choose)

    def probabilities(self, scores: Floats) -> Floats:
        """Each member's probability of its positive class."""
        A, B = np.array([(member.probA_[0], member.probB_[0]) for member in self.members]).T
        return expit(B - A * scores)


def can_share(estimator: Any, *, by_pairs: bool) -> bool:
    """Whether clones of `estimator` would all have the same kernel on the same rows."""
    if type(estimator) not in (SVC, NuSVC):
        return False
    return not (by_pairs and (scales_gamma(estimator) or estimator.kernel == "precomputed"))


def scales_gamma(estimator: Any) -> bool:
    """Whether `estimator` is a kernel classifier whose γ depends on its rows."""
    ours = type(estimator) in (SVC, NuSVC)
    return ours and estimator.gamma == "scale" and estimator.kernel in KERNELS_WITH_GAMMA


def fit_ensemble(
    estimator: KernelClassifier,
    X: MatrixLike,
    keys: Array,
    positive: Sequence[Labeller],
    sample_weight: Any,
    *,
    pairs: Pairs | None = None,
) -> Ensemble:
    """Fit a clone of `estimator` for each function in `positive`, which labels rows by key.

    Rows with one key have the same labels throughout. Given `pairs`, each member sees only the
    rows with its two keys.
    """
    template = clone(estimator)
    with template._training(X, n_fits=len(positive)) as training:
        weights = as_weights(sample_weight, training.n_rows)
        groups = keys if pairs else np.zeros_like(keys)
        merger = training.merger(keys, weights, groups, groups.max() + 1)
        merged_keys = keys[merger.ids]
        problems = Problems(
            merger,
            merger.groups,
            pairs or [(0,)] * len(positive),
            lambda index, at: 2.0 * positive[index](merged_keys[at]) - 1,
        )
        weighting = Weighting(merger.weights, template._folds(merger, keys, weights))
        space = training.space(template._definition(training, weights), balanced=True)
        solve = partial(_solve_member, template, problems, weighting)
        solved = problems.run(
            training.team, space.kernel, training.limits, solve, reused=weighting.folds is not None
        )
    table = tabulate([piece for piece, _ in solved])
    warn_of_early_stops(type(template).__name__, stops(table.records))
    terms, members = problems.terms(table, spread=True), [copy(template) for _ in positive]
    for index, (own_terms, (_, factors)) in enumerate(zip(terms.by_score(), solved, strict=True)):
        labels = Labels(np.arange(2), positive[index](keys).astype(np.int8), factors)
        members[index]._adopt(space, labels, own_terms, table.records[index : index + 1])
        if pairs:
            _renumber(members[index], keys, pairs[index])
    support = terms.used_rows()
    model = space.model(support, terms.matrix(support), table.records["intercept"].copy())
    return Ensemble(members, model, template.n_jobs)


def _solve_member(
    template: KernelClassifier, problems: Problems, weighting: Weighting, index: int, bench: Bench
) -> tuple[Piece, Floats]:
    """The solution, and the factors of the member's two classes, which depend on its own rows."""
    signs, weighting = problems.targets(index, bench.positions), weighting.at(bench.positions)
    codes, factors = (signs > 0).astype(np.intp), np.ones(2)
    if (totals := np.bincount(codes, weighting.total, 2).astype(float)).any():
        factors = class_weights(template.class_weight, np.arange(2), totals)
        template._check_totals(np.arange(2), factors * totals)
    weighting = weighting.scaled(factors[codes])
    solution = template._solve(bench, signs, weighting, None)
    return problems.piece(bench, weighting.total, solution), factors


def _renumber(member: KernelClassifier, keys: Array, pair: tuple[int, int]) -> None:
    """Number a member's rows as if it had been given only those of its pair."""
    rows = np.flatnonzero((keys == pair[0]) | (keys == pair[1]))
    member.support_ = np.searchsorted(rows, member.support_).astype(np.int32)
    member.shape_fit_ = (len(rows), *member.shape_fit_[1:])
