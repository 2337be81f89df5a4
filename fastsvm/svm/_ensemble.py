"""Many binary kernel classifiers on the same rows, fitted and scored with shared kernel values."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from fastsvm._input import as_weights
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm._bench import Bench
from fastsvm.svm._calibration import fold_weights
from fastsvm.svm._classifier import KernelClassifier, Labels
from fastsvm.svm._classifiers import SVC, NuSVC
from fastsvm.svm._machine import warn_of_early_stops
from fastsvm.svm._model import Choose, KernelModel
from fastsvm.svm._plan import KERNELS_WITH_GAMMA
from fastsvm.svm._problems import Piece, Problems, Weighting

BINARY = np.array([0, 1])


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
    own_gamma = estimator.gamma == "scale" and estimator.kernel in KERNELS_WITH_GAMMA
    return not (by_pairs and (own_gamma or estimator.kernel == "precomputed"))


def fit_ensemble(
    estimator: KernelClassifier,
    X: MatrixLike,
    keys: Array,
    positive: Sequence[Callable[[Array], Array]],
    sample_weight: Any,
    *,
    pairs: Sequence[tuple[int, int]] | None = None,
    **settings: Any,
) -> Ensemble:
    """Fit a clone of `estimator` for each function in `positive`, which labels rows by key.

    Rows with one key have the same labels throughout. Given `pairs`, each member sees only the
    rows with its two keys. `settings` override parameters for this call.
    """
    template = clone(estimator).set_params(**settings)
    with template._training(X, n_fits=len(positive)) as training:
        if training.n_rows != len(keys):
            raise ValueError(f"X has {training.n_rows} rows and y has {len(keys)}.")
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
        folds = None
        if template._calibrated:
            folds = fold_weights(merger.positions, keys, weights, template.random_state)
        space = training.space(template._definition(training, weights), balanced=True)

        def solve(index: int, bench: Bench) -> tuple[Piece, Floats]:
            codes = positive[index](merged_keys[bench.positions]).astype(np.intp)
            own = merger.weights[bench.positions]
            factors = np.ones(2)
            if own.any():
                factors = template._reweigh(Labels(BINARY, codes, factors), own).factors
                template._check_totals(BINARY, factors * np.bincount(codes, own, 2))
            weighting = Weighting(merger.weights, folds, factors)
            return template._solve_piece(problems, index, bench, weighting, None), factors

        solved = problems.run(
            training.team, space.kernel, training.limits, solve, reused=folds is not None
        )
    pieces = [piece for piece, _ in solved]
    warn_of_early_stops(type(template).__name__, [piece.solution.outcome for piece in pieces])
    n_jobs = template.n_jobs
    vars(template).update({name: getattr(estimator, name) for name in settings})
    terms = problems.terms(pieces, spread=True).tocsr()
    members = []
    for index, (piece, factors) in enumerate(solved):
        member = copy(template)
        labels = Labels(BINARY, positive[index](keys).astype(np.int8), factors)
        member._adopt(space, labels, terms[[index]].tocoo(), [piece])
        if pairs:  # number its rows as if it had been given only those
            rows = np.flatnonzero((keys == pairs[index][0]) | (keys == pairs[index][1]))
            member.support_ = np.searchsorted(rows, member.support_).astype(np.int32)
            member.shape_fit_ = (len(rows), *member.shape_fit_[1:])
        members.append(member)
    support = np.unique(terms.indices)
    intercept = np.array([piece.solution.intercept for piece in pieces])
    return Ensemble(members, space.model(support, terms[:, support].tocoo(), intercept), n_jobs)
