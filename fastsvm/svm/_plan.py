"""Choose the arithmetic for a kernel from a sample of the rows, whatever their storage.

The choice affects speed and rounding only.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._inspection import evenly
from fastsvm._typing import Array, Floats, Matrix

KERNELS_WITH_GAMMA = ("rbf", "poly", "sigmoid")
SAMPLE_ROWS = 128
CENTRE_ROWS = 15
# Cycles for one kernel value with AVX-512, measured by `bench/test_inner_loops.py`.
VALUE_COST = 0.5
DENSE_COST = 1 / 32  # for each dense column
LEVEL_COST = 1 / 128  # for each dense column on a grid
SPARSE_COST = 1 / 11  # for each sparse entry
# Products lose about this many roundoffs to cancellation before differences take their place.
MAX_CANCELLATION = 8
# How far a value may stray from its level, relative to its size: a few roundoffs of each precision.
DOUBLE_SLACK = 1e-15
SINGLE_SLACK = 2e-7
MAX_GRID_COLUMNS = 16_000  # twice the sum of their products must fit in 32 bits
GRID_SAMPLE = 8192  # values: enough to meet neighbouring levels, and quick to sort
MIN_GRID_SAVING = 0.25  # of the cost of a value; less is lost to the slower packing


@dataclass(frozen=True)
class Formula:
    """A built-in kernel."""

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


class Grid(NamedTuple):
    """256 evenly spaced levels, such as those of pixels, counts or flags."""

    origin: float
    step: float
    slack: float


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
    grid: Grid | None = None  # that the dense columns are expected to lie on
    in_double: "Plan | None" = None  # for double precision, if the grid is too rough for that

    @property
    def cost(self) -> float:
        """Cycles for one value in single precision."""
        column_cost = DENSE_COST if self.grid is None else LEVEL_COST
        return VALUE_COST + column_cost * len(self.centre) + SPARSE_COST * self.sparse_size

    def roughened(self, in_double: "Plan") -> "Plan":
        """This plan, taking in the rows that single precision cannot tell from its grid."""
        grid = self.grid and self.grid._replace(slack=SINGLE_SLACK)
        return replace(self, grid=grid, in_double=in_double)


def _split_columns(sample: Matrix, column_cost: float) -> tuple[Array, Array | None, float]:
    """The columns worth treating as dense, their `position`, and the others' `sparse_size`."""
    n_rows, n_columns = sample.shape
    if sp.issparse(sample):
        columns, counts = np.unique(sample.indices[sample.data != 0], return_counts=True)
    else:
        columns, counts = np.arange(n_columns), (sample != 0).sum(axis=0)
    frequent = counts * SPARSE_COST > n_rows * column_cost
    dense_columns = columns[frequent].astype(np.intp)
    sparse_size = counts[~frequent].sum() / max(n_rows, 1)
    mixed_cost = column_cost * len(dense_columns) + SPARSE_COST * (sparse_size + 2)
    if mixed_cost > 0.7 * column_cost * n_columns:  # a small gain goes on packing
        return np.arange(n_columns), None, 0.0
    position = np.zeros(n_columns, np.intc)
    position[dense_columns] = np.arange(1, len(dense_columns) + 1)
    return dense_columns, position, float(sparse_size)


def _values(sample: Matrix, n_rows: int, columns: Array) -> Floats:
    """Up to `n_rows` rows of `sample` at `columns`, dense."""
    few = sample[evenly(sample.shape[0], n_rows)][:, columns].astype(np.float64)
    return few.toarray() if sp.issparse(few) else few


def make_plan(X: Matrix, formula: Formula, *, centred: bool) -> Plan:
    """`centred` allows rows to be shifted, which RBF never notices."""
    sample = X[evenly(X.shape[0], SAMPLE_ROWS)]
    dense_columns, position, sparse_size = _split_columns(sample, DENSE_COST)
    centre, differences = np.zeros(len(dense_columns)), False
    if centred and X.shape[0] and len(dense_columns):
        few = _values(sample, CENTRE_ROWS, dense_columns)
        centre = np.sort(few, axis=0)[len(few) // 2].copy()  # a median ignores outliers
        with np.errstate(over="ignore"):
            reach = formula.gamma * float(np.square(few - centre).sum(axis=1).max())
        differences = formula.name == "rbf" and reach > MAX_CANCELLATION
    scale = 2.0 ** (math.frexp(formula.gamma)[1] // 2)
    return Plan(
        formula, X.shape[1], dense_columns, position, centre, scale, differences, sparse_size
    )


def _find_grid(values: Floats, *, shifted: bool) -> Grid | None:
    """The grid on which the closest two of `values` are neighbours, if they all lie on it.

    It starts at zero unless it may be `shifted`.
    """
    levels = np.unique(values if shifted else np.append(values, 0))
    if not (2 <= len(levels) <= 256 and np.abs(levels).max() < 1e100):
        return None
    lowest, span, least = levels[0], levels[-1] - levels[0], np.diff(levels).min()
    if not (least > 1e-100 and span < 255.5 * least and (shifted or lowest == 0)):
        return None
    n_steps = round(span / least)
    step = span / n_steps
    origin = lowest - (255 - n_steps) // 2 * step if lowest else 0.0  # room for rarer values
    steps = (levels - origin) / step
    sizes = steps + min(abs(origin / step), 256)
    for slack in (DOUBLE_SLACK, SINGLE_SLACK):
        if (np.abs(steps - steps.round()) <= slack * sizes).all():
            return Grid(float(origin), float(step), slack)
    return None


def on_grid(plan: Plan, X: Matrix) -> Plan | None:
    """A cheaper plan, if a sample of X lies on a grid.

    Rows that turn out to be off the grid get an infinite error.
    """
    goal = (1 - MIN_GRID_SAVING) * plan.cost
    if not _core.BYTE_PRODUCTS or plan.formula.name == "linear" or goal <= VALUE_COST:
        return None
    sample = X[evenly(X.shape[0], SAMPLE_ROWS)]
    columns, position, sparse_size = _split_columns(sample, LEVEL_COST)
    if not 0 < len(columns) <= MAX_GRID_COLUMNS:
        return None
    values = _values(sample, 4 + GRID_SAMPLE // len(columns), columns)
    grid = _find_grid(values, shifted=plan.formula.name == "rbf")
    if grid is None or not 1e-12 < grid.step * plan.scale < 1e12:  # for single precision's range
        return None
    cheaper = replace(
        plan,
        dense_columns=columns,
        position=position,
        centre=np.zeros(len(columns)),
        differences=False,
        sparse_size=sparse_size,
        grid=grid,
        in_double=plan if grid.slack == SINGLE_SLACK else None,
    )
    return cheaper if cheaper.cost < goal else None
