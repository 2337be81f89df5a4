"""Mercer's condition: a kernel is an inner product only if its matrices are semi-definite."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import check_array, check_random_state

from fastsvm._input import as_items, count, take
from fastsvm._typing import MatrixLike
from fastsvm.svm import _given

MAX_SAMPLES = 5000  # the eigenvalues of more take minutes


@dataclass(frozen=True)
class MercerReport:
    """True if the sample met the condition. That is evidence; a failure is proof."""

    holds: bool
    asymmetry: float  # the largest |K(a, b) - K(b, a)|
    min_eigenvalue: float
    max_eigenvalue: float

    def __bool__(self) -> bool:
        return self.holds


def check_mercer(
    kernel: Any,
    X: MatrixLike,
    *,
    n_samples: int = 500,
    tol: float = 1e-6,
    random_state: Any = 0,
    **params: Any,
) -> MercerReport:
    """Test whether `kernel` is symmetric and positive semi-definite on a sample of `X`.

    Parameters
    ----------
    kernel : callable, "precomputed", or the name of a built-in kernel
        As for `SVC`.
    X : the rows, or the square matrix of a precomputed kernel
    n_samples : int, default=500
        The most rows to sample, up to 5,000.
    tol : float, default=1e-6
        Rounding that is forgiven, as a share of the largest value or eigenvalue.
    random_state : int, RandomState or None, default=0
    **params
        For the kernel. A built-in one takes `gamma`, `coef0` and `degree` with `SVC`'s defaults.
    """
    if not 1 <= n_samples <= MAX_SAMPLES:
        raise ValueError(f"n_samples must be from 1 to {MAX_SAMPLES}, got {n_samples}.")
    X = as_items(X)
    ids = np.sort(check_random_state(random_state).permutation(count(X))[:n_samples])
    sample = take(X, ids)
    if callable(kernel):
        K = _given.call(lambda A, B: kernel(A, B, **params), sample, sample)
    elif kernel == "precomputed":
        K = check_array(sample, dtype=np.float64)
        if K.shape[1] != count(X):
            raise ValueError(f"A precomputed kernel must be square, got shape {np.shape(X)}.")
        K = K[:, ids]
    else:
        K = _built_in(kernel, check_array(sample, accept_sparse="csr", dtype=np.float64), **params)
    asymmetry = float(np.abs(K - K.T).max())
    least, greatest = np.linalg.eigvalsh((K + K.T) / 2)[[0, -1]].tolist()
    holds = asymmetry <= tol * np.abs(K).max() and least >= -tol * abs(greatest)
    return MercerReport(bool(holds), asymmetry, least, greatest)


def _built_in(name: str, X: Any, gamma: Any = "scale", coef0: float = 0.0, degree: int = 3) -> Any:
    if gamma == "scale":
        squares = X.power(2).mean() - X.mean() ** 2 if hasattr(X, "power") else X.var()
        gamma = 1 / (X.shape[1] * squares) if squares > 0 else 1.0
    elif gamma == "auto":
        gamma = 1 / X.shape[1]
    return pairwise_kernels(
        X, metric=name, filter_params=True, gamma=gamma, coef0=coef0, degree=degree
    )
