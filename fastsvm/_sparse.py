"""Check the structure of a sparse matrix before any unchecked loop, ours or SciPy's, reads it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _linear_core

PLAIN_ARRAYS = frozenset({np.ndarray, np.memmap})
INDEX_DTYPES = frozenset({np.dtype(np.int32), np.dtype(np.int64)})


def is_canonical(X: Any) -> bool:
    """True if a 2-D CSR matrix is sound, with ordered rows and plain index arrays."""
    starts, columns, values = X.indptr, X.indices, X.data
    n_rows, n_columns = X.shape
    return (
        PLAIN_ARRAYS.issuperset((type(starts), type(columns), type(values)))
        and starts.shape == (n_rows + 1,)
        and columns.shape == values.shape == (values.size,)
        and starts.dtype == columns.dtype
        and starts.dtype in INDEX_DTYPES
        and starts.flags.c_contiguous
        and columns.flags.c_contiguous
        and _linear_core.rows_are_ordered(starts, columns, n_columns)
    )


def canonical_csr(X: Any, name: str = "X") -> Any:
    """A 2-D sparse matrix of any format as CSR, with ordered rows and no repeated entry."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got a sparse array of shape {X.shape}.")
    X = _checked(X, name).tocsr()
    X.indices, X.indptr = np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def dense(X: Any, name: str) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    if not sp.issparse(X):
        return X
    sound = X.format == "csr" and X.ndim == 2 and is_canonical(X)
    return (X if sound else _checked(X, name)).toarray()


def _checked(X: Any, name: str) -> Any:
    """A new object on the same arrays: checking may rebind them, and cached flags may be stale."""
    try:
        if X.format == "coo":
            coordinates = X.coords if hasattr(X, "coords") else (X.row, X.col)  # SciPy < 1.13
            return type(X)((X.data, coordinates), shape=X.shape)
        if X.format == "dia":
            return type(X)((X.data, X.offsets), shape=X.shape)
        if X.format == "lil":
            lengths = list(map(len, X.rows))
            if len(lengths) != X.shape[0] or lengths != list(map(len, X.data)):
                raise ValueError("rows and data must have a list of the same length for each row")
        X = X if X.format in ("csr", "csc", "bsr") else X.tocsr()
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
        if (X.indptr[1:] < X.indptr[:-1]).any():  # SciPy skips this when there are no entries
            raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}.") from error
    return X
