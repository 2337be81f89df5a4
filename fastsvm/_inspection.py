"""Quick looks at large arrays."""

import math

import numpy as np

from fastsvm import _linear_core
from fastsvm._blocks import row_blocks
from fastsvm._typing import Array

NATIVE_FLOATS = frozenset({np.dtype(np.float32), np.dtype(np.float64)})


def all_finite(values: Array) -> bool:
    """True if a numeric array is sure to hold no NaN or infinity."""
    if values.dtype.kind != "f":
        return True
    if values.dtype in NATIVE_FLOATS and (flags := values.flags).forc and flags.aligned:
        return not _linear_core.any_exponent_full(values)
    values = np.atleast_1d(values)
    with np.errstate(over="ignore", invalid="ignore"):
        return all(math.isfinite(values[rows].sum()) for rows in row_blocks(values.shape))


def evenly(n_rows: int, count: int) -> Array:
    """Row numbers all over the range, at irregular steps that no period in the data can match."""
    if n_rows <= count:
        return np.arange(n_rows)
    return np.sort(np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(np.intp)
