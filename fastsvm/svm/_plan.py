"""Choose the arithmetic for a kernel from a sample of the rows, whatever their storage.

The choice affects speed and rounding only.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fastsvm._typing import Array, Floats, Matrix

KERNELS_WITH_GAMMA = ("rbf", "poly", "sigmoid")
SAMPLE_ROWS = 128
CENTRE_ROWS = 15
# Cycles for one kernel value with AVX-512, measured by `bench/test_inner_loops.py`.
VALUE_COST = 0.5
DENSE_COST = 1 / 32  # for each dense column
SPARSE_COST = 1 / 11  # for each sparse entry
# Products lose about this many roundoffs to cancellation before differences take their place.
MAX_CANCELLATION = 8


@dataclass(frozen=True)
class Formula:
    """A built-in kernel."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


@dataclass(frozen=True)
class Plan:
    """How to pack rows for `formula`; the fields are those of `Formula` in `_engine/simd.pxd`."""

    formula: Formula
    n_columns: int
    dense_columns: Array
    position: Array | None
    centre: Floats
    scale: float
    differences: bool
    sparse_size: float  # mean entries outside the dense columns

    @property
    def cost(self) -> float:
        return VALUE_COST + DENSE_COST * len(self.centre) + SPARSE_COST * self.sparse_size


def evenly(n_rows: int, count: int) -> Array:
    """Row numbers all over the range, at irregular steps that no period in the data can match."""
    if n_rows <= count:
        return np.arange(n_rows)
    return np.sort(np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(np.intp)


def _split_columns(sample: Matrix) -> tuple[Array, float]:
    """The columns worth treating as dense, and the mean number of entries in the others."""
    n_rows, n_columns = sample.shape
    if sp.issparse(sample):
        columns, counts = np.unique(sample.indices[sample.data != 0], return_counts=True)
    else:
        columns, counts = np.arange(n_columns), (sample != 0).sum(axis=0)
    frequent = counts * SPARSE_COST > n_rows * DENSE_COST
    sparse_size = counts[~frequent].sum() / max(n_rows, 1)
    mixed_cost = DENSE_COST * np.count_nonzero(frequent) + SPARSE_COST * (sparse_size + 2)
    if mixed_cost > 0.7 * DENSE_COST * n_columns:  # a small gain goes on packing
        return np.arange(n_columns), 0.0
    return columns[frequent], float(sparse_size)


def make_plan(X: Matrix, formula: Formula, *, centred: bool) -> Plan:
    """`centred` allows rows to be shifted, which RBF never notices."""
    sample = X[evenly(X.shape[0], SAMPLE_ROWS)]
    dense_columns, sparse_size = _split_columns(sample)
    position = None
    if len(dense_columns) < X.shape[1]:
        position = np.zeros(X.shape[1], np.intc)
        position[dense_columns] = np.arange(1, len(dense_columns) + 1)
    centre, differences = np.zeros(len(dense_columns)), False
    if centred and X.shape[0] and len(dense_columns):
        few = sample[evenly(sample.shape[0], CENTRE_ROWS)]
        few = few[:, dense_columns].astype(np.float64)
        few = few.toarray() if sp.issparse(few) else few
        centre = np.sort(few, axis=0)[len(few) // 2].copy()  # a median ignores outliers
        with np.errstate(over="ignore"):
            reach = formula.gamma * float(np.square(few - centre).sum(axis=1).max())
        differences = formula.name == "rbf" and reach > MAX_CANCELLATION
    scale = 2.0 ** (math.frexp(formula.gamma)[1] // 2)
    return Plan(
        formula, X.shape[1], dense_columns, position, centre, scale, differences, sparse_size
    )
