"""Mercer's condition: a kernel is an inner product only if its matrices are semi-definite."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, check_random_state

from fastsvm._input import as_items, count, take
from fastsvm._typing import Floats, MatrixLike
from fastsvm.svm import _bare, _given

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
        K = _built_in(kernel, sample, **params)
    asymmetry = float(np.abs(K - K.T).max())
    least, greatest = np.linalg.eigvalsh((K + K.T) / 2)[[0, -1]].tolist()
    holds = asymmetry <= tol * np.abs(K).max() and least >= -tol * abs(greatest)
    return MercerReport(bool(holds), asymmetry, least, greatest)


def _built_in(
    name: str, X: MatrixLike, gamma: Any = "scale", coef0: float = 0.0, degree: int = 3
) -> Floats:
    """The kernel that `SVC` would use on X, as a model with one score for each row."""
    machine = _bare.SVC(kernel=name, gamma=gamma, coef0=coef0, degree=degree)
    with machine._training(X) as training:
        n_rows = training.n_rows
        space = training.space(machine._definition(training, np.ones(n_rows)), balanced=False)
    model = space.model(np.arange(n_rows), sp.eye_array(n_rows, format="coo"), np.zeros(n_rows))
    return model.scores(training.X, None)
