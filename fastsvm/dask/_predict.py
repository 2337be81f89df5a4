"""Lazy predictions."""

import warnings
from contextlib import suppress
from copy import deepcopy
from typing import Any

import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from fastsvm._input import count
from fastsvm._typing import Array
from fastsvm.dask._partitions import blocks_of, readable, summarise
from fastsvm.dask._tasks import constant, run, task

METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba", "score_samples")


def _apply(model: Any, method: str, block: Any) -> Array:
    result = getattr(model, method)(readable(block))
    return np.asarray(result.toarray() if sp.issparse(result) else result)


def _predict(model: Any, method: str, block: Any, nothing: Array) -> Array:
    return _apply(model, method, block) if count(block) else nothing


def _no_predictions(model: Any, method: str, X: Any, blocks: list[Any]) -> Array:
    """An empty result, for its shape and dtype: from a made-up row, or else from a real one."""
    with suppress(TypeError, ValueError, AttributeError), warnings.catch_warnings(action="ignore"):
        row = np.zeros((1, *X.shape[1:])) if isinstance(X, da.Array) else X._meta_nonempty[:1]
        return _apply(model, method, row)[:0]
    rows = (run([task(summarise, block)])[0].first for block in blocks)
    row = next((row for row in rows if row is not None), None)
    return np.empty(0) if row is None else _apply(model, method, row)[:0]


def predict(estimator: Any, X: Any, *, method: str = "predict") -> da.Array:
    """A Dask array with a block of predictions for each partition of X, yet to be computed.

    Parameters
    ----------
    estimator : any fitted estimator or pipeline
        It is copied as it is now, and sent to each worker once.
    X : Dask array or DataFrame
    method : str, default="predict"
        Or "decision_function", "predict_proba", "predict_log_proba" or "score_samples".
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}.")
    check_is_fitted(estimator)
    blocks = blocks_of(X)
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(blocks)
    nothing = _no_predictions(estimator, method, X, blocks)
    model = constant(deepcopy(estimator))
    return da.concatenate(
        [
            da.from_delayed(
                task(_predict, model, method, block, nothing),
                (size, *nothing.shape[1:]),
                meta=nothing,
            )
            for block, size in zip(blocks, sizes, strict=True)
        ]
    )
