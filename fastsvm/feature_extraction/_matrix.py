"""The sparse matrices that every vectoriser returns."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator

from fastsvm import _parameters as rules
from fastsvm._blocks import row_blocks
from fastsvm._core import Team
from fastsvm._input import as_matrix
from fastsvm._resources import threads_for
from fastsvm._text import weigh
from fastsvm._typing import Array, Matrix, MatrixLike


def _is_numeric(dtype: Any) -> bool:
    try:
        return np.dtype(dtype).kind in "biufc" and np.dtype(dtype) != np.float16
    except TypeError:
        return False


CYCLES_PER_VALUE = 8  # to weigh it
FEW_ROWS = 16  # up to which an empty matrix of each shape is kept as a pattern
NORMS = (None, "l1", "l2")

DTYPE = rules.Rule("a numeric dtype other than float16", _is_numeric)
NORM = rules.one_of("l1", "l2") | rules.NONE
STRING = rules.Rule("a string", lambda value: isinstance(value, str))


def as_csr(values: Array, columns: Array, starts: Array, n_columns: int) -> Matrix:
    """A CSR matrix on these arrays, or an array if scikit-learn is set to return those."""
    index = np.int32 if max(len(values), len(starts), n_columns) < 2**31 else np.int64
    kind = sp.csr_array if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix
    arrays = values, columns.astype(index, copy=False), starts.astype(index, copy=False)
    shape = len(starts) - 1, n_columns
    if shape[0] > FEW_ROWS:
        return kind(arrays, shape=shape)
    X = kind.__new__(kind)  # SciPy's constructor takes longer than all else for a short document
    vars(X).update(vars(_empty(kind, shape)))
    X.data, X.indices, X.indptr = arrays
    return X


@lru_cache(64)
def _empty(kind: Any, shape: tuple[int, int]) -> Matrix:
    return kind(shape)


def to_sparse(X: Matrix) -> Matrix:
    """CSR, from a matrix of `as_matrix`."""
    if sp.issparse(X):
        return X
    return sp.vstack([sp.csr_array(X[block]) for block in row_blocks(X.shape)], "csr")


def non_zeros(X: MatrixLike, n_columns: int) -> tuple[Matrix, list[slice]]:
    """For `inverse_transform`: X as CSR without stored zeros, and each row's run of entries."""
    X = to_sparse(as_matrix(X, BaseEstimator(), reset=True))
    if X.shape[1] != n_columns:
        raise ValueError(f"X has {X.shape[1]} features, but the vocabulary has {n_columns}.")
    if not X.data.all():
        X = X.copy()
        X.eliminate_zeros()
    return X, [slice(*bounds) for bounds in pairwise(X.indptr.tolist())]


def names_array(names: Sequence[Any]) -> Array:
    return np.fromiter(names, object, len(names))


def float_type(dtype: Any) -> np.dtype[Any]:
    return np.dtype(np.float32 if np.dtype(dtype) == np.float32 else np.float64)


def rescale(X: Matrix, factors: Array | None, norm: str | None, n_jobs: int | None) -> Matrix:
    """Multiply the columns of a CSR matrix of floats in place, then normalise its rows."""
    if factors is not None:
        if factors.shape != X.shape[1:]:
            raise ValueError(f"idf_ has shape {factors.shape}, but there are {X.shape[1]} terms.")
        factors = np.ascontiguousarray(factors, float_type(factors.dtype))
    with Team(threads_for(CYCLES_PER_VALUE * len(X.data), n_jobs)) as team:
        weigh(X, factors, NORMS.index(norm), team.workers[0])
    return X
