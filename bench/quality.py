"""How exact a fitted kernel machine is, recomputed in float64 by code outside any solver.

It reads only scikit-learn's fitted attributes, so it judges every library alike.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels

BLOCK_VALUES = 1 << 24
BOUND_SLACK = 1e-6  # a float32 solver's coefficient this close to its bound is on it


class Quality(NamedTuple):
    gap: float  # of the largest violating pair, over all problems
    infeasibility: float  # the worst breach of a bound or an equality, as a share of its scale


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def resolve_gamma(gamma: Any, X: Any, weights: Any = None) -> float:
    if not isinstance(gamma, str):
        return gamma
    if gamma == "auto":
        return 1 / X.shape[1]
    squares = X.multiply(X) if sp.issparse(X) else X * X
    mean, square = (np.average(np.ravel(M.mean(axis=1)), weights=weights) for M in (X, squares))
    return 1 / (X.shape[1] * (square - mean**2))


def kernel_sums(X: Any, vectors: Any, coef: Any, params: dict[str, Any]) -> Any:
    """`K(X, vectors) @ coef.T`, a block at a time."""
    sums = np.zeros((X.shape[0], len(coef)))
    if vectors.shape[0]:
        height = max(1, BLOCK_VALUES // vectors.shape[0])
        for i in range(0, X.shape[0], height):
            K = pairwise_kernels(X[i : i + height], vectors, filter_params=True, **params)
            sums[i : i + height] = K @ coef.T
    return sums


def judge(g: Any, beta: Any, low: Any, high: Any, sides: Any = None, total: float = 0) -> Quality:
    """For minimising ½βᵀKβ - pᵀβ with g = p - Kβ, given Σβ on all sides together."""
    scale = np.where(np.isfinite(high - low), high - low, np.abs(beta).max())
    rises = beta < high - BOUND_SLACK * scale * (high != 0)
    falls = beta > low + BOUND_SLACK * scale * (low != 0)
    gap = max(
        g[rises & side].max(initial=-np.inf) - g[falls & side].min(initial=np.inf)
        for side in ([True] if sides is None else [sides, ~sides])
    )
    breach = max((low - beta).max(), (beta - high).max(), abs(beta.sum() - total))
    return Quality(max(gap, 0.0), breach / max(np.abs(beta).sum(), 1e-300))


def recompute(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Quality:
    """The worst gap and breach of a fitted SVC, NuSVC, SVR, NuSVR or OneClassSVM."""
    X = X.astype(np.float64)
    weights = np.ones(X.shape[0]) if sample_weight is None else np.asarray(sample_weight, float)
    params = {
        "metric": model.kernel,
        "gamma": resolve_gamma(model.gamma, X, weights),
        "coef0": model.coef0,
        "degree": model.degree,
    }
    if sp.issparse(X) and X.shape[1] <= 1000:
        X = X.toarray()
    coef, support = dense(model.dual_coef_).astype(np.float64), np.ravel(model.support_).astype(int)
    if hasattr(model, "classes_"):
        return _classifier(model, X, np.asarray(y), weights, coef, support, params)
    beta, zeros = np.zeros(len(weights)), np.zeros(len(weights))
    beta[support] = coef[0]
    f = kernel_sums(X, X[support], coef, params)[:, 0]
    if type(model).__name__ == "OneClassSVM":
        return judge(-f, beta, zeros, weights, total=model.nu * weights.sum())
    nu, bound = type(model).__name__ == "NuSVR", model.C * weights
    epsilon = 0 if nu else model.epsilon
    return judge(
        np.r_[y - f - epsilon, y - f + epsilon],
        np.r_[np.maximum(beta, 0), np.minimum(beta, 0)],
        np.r_[zeros, -bound],
        np.r_[bound, zeros],
        np.arange(2 * len(beta)) < len(beta) if nu else None,
    )


def _classifier(
    model: Any, X: Any, y: Any, weights: Any, coef: Any, support: Any, params: dict[str, Any]
) -> Quality:
    codes, n_classes = np.searchsorted(model.classes_, y), len(model.classes_)
    weights = weights * np.ravel(model.class_weight_)[codes]
    coef = -coef if n_classes == 2 else coef  # so that the first class of a pair is positive
    betas = np.zeros((n_classes - 1, len(y)))
    betas[:, support] = coef
    own = [codes[support] == c for c in range(n_classes)]
    sums = [kernel_sums(X, X[support[mine]], coef[:, mine], params) for mine in own]
    results = []
    for a, b in combinations(range(n_classes), 2):
        rows = np.flatnonzero((codes == a) | (codes == b))
        first = codes[rows] == a
        beta = np.where(first, betas[b - 1, rows], betas[a, rows])
        signs, f = np.where(first, 1.0, -1.0), sums[a][rows, b - 1] + sums[b][rows, a]
        nu = type(model).__name__ == "NuSVC"  # which is C-SVC at the C that ν implies
        C = np.abs(beta).sum() / (model.nu * weights[rows].sum()) if nu else model.C
        bound = signs * np.where(weights[rows] > 0, C, 0) * weights[rows]
        low, high = np.minimum(bound, 0), np.maximum(bound, 0)
        results.append(judge(signs - f, beta, low, high, first if nu else None))
    return Quality(*np.max(results, axis=0).tolist())
