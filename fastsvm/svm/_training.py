"""What the problems of one fit share: the data, its kernel, the threads and the memory."""

import math
import mmap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._control import RunControl
from fastsvm._input import count, take
from fastsvm._resources import memory_limit
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.svm import _given
from fastsvm.svm._bench import Limits
from fastsvm.svm._districts import Surveyor
from fastsvm.svm._duplicates import Merger
from fastsvm.svm._formula_model import FormulaModel
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import Formula, Plan, make_plan, on_grid

SMALL_COPY = 4 << 20  # bytes; joblib maps whatever it passes to its workers from 1 MB up
GRID_WORK = 1e7  # cycles for the whole kernel matrix; less does not repay the search for a grid


def _is_mapped(X: Matrix) -> bool:
    """Whether the values of X lie in a memory map."""
    owner = X.data if sp.issparse(X) else X
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def is_built_in(kernel: Any) -> bool:
    return isinstance(kernel, str) and kernel != "precomputed"


@dataclass(frozen=True)
class Space:
    """A kernel on the training rows `X`."""

    X: Any
    definition: Any  # a Formula, a callable or "precomputed"
    kernel: _core.Kernel
    shift: Floats | None = None  # that the linear kernel subtracts from every row

    def model(self, support: Array, weights: Any, intercept: Floats) -> KernelModel:
        """The model with sparse `weights` on the training rows `support`."""
        if callable(self.definition):
            vectors = take(self.X, support)
            return _given.CallableModel(self.definition, vectors, weights, intercept)
        if not isinstance(self.definition, Formula):
            return _given.PrecomputedModel(self.definition, support, weights, intercept)
        vectors = self.X[support].astype(np.float64, copy=False)
        if not sp.issparse(vectors):
            vectors = np.ascontiguousarray(vectors)
        model = FormulaModel(self.definition, vectors, weights, intercept)
        if self.shift is not None:
            model.intercept = intercept - model.linear_sums(self.shift)
        return model


class Training:
    """`X` for an estimator's `kernel` parameter, with the threads and limits of one fit."""

    def __init__(
        self, X: Matrix, kernel: Any, team: _core.Team, control: RunControl, limits: Limits
    ) -> None:
        self.X, self.team, self.control, self.limits = X, team, control, limits
        self.built_in = is_built_in(kernel)
        self.n_rows = count(X)

    @cached_property
    def rows(self) -> _core.Rows:
        return _core.Rows(self.X)

    @cached_property
    def _summaries(self) -> Array:
        return self.team.run(lambda worker: _core.summarise(self.rows, worker))

    def merger(self, keys: Array, weights: Floats, groups: Array, n_groups: int) -> Merger:
        """Merge the rows that have the same values and the same 64-bit key."""
        firsts = np.arange(self.n_rows)
        if self.built_in:
            summaries, keys = self._summaries, np.ascontiguousarray(keys).view(np.longlong)
            firsts = self.team.run(
                lambda worker: _core.first_equal_rows(self.rows, summaries, keys, worker)
            )
        return Merger(firsts, weights, groups, n_groups)

    def digests(self, kernel: Any) -> Array:
        """Numbers that stand for each row's values, or for what a callable `kernel` makes of it."""
        if callable(kernel):
            return _given.probe(kernel, self.X)
        return self._summaries["digest"]

    def scale_gamma(self, weights: Floats) -> float:
        """1 / (n_features * X.var()), with each row counted `weights` times."""
        used = weights > 0
        means, scatters = self._summaries["mean"][used], self._summaries["scatter"][used]
        shares = weights[used] / weights.sum()
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            size = abs(means[0])
            means -= means[0]
            means -= (shares * means).sum()
            spread = (shares * (scatters + self.X.shape[1] * means * means)).sum()
            constant = np.sqrt(spread / self.X.shape[1]) <= 1e-15 * size  # but for rounding
            gamma = 1.0 if constant else float(1 / spread)
        if not 0 < gamma < math.inf:
            raise ValueError("The variance of X is out of float64's range; rescale X.")
        return gamma

    def space(self, definition: Any, *, balanced: bool, n_problems: int = 1) -> Space:
        """`balanced` says that coefficients sum to zero, so that a linear model may be centred."""
        if callable(definition):
            return Space(self.X, definition, self._callable_kernel(definition, n_problems))
        if not isinstance(definition, Formula):
            return Space(self.X, definition, _given.matrix_kernel(self.X))
        shifted = definition.name == "linear" and balanced
        plan = make_plan(self.X, definition, centred=shifted or definition.name == "rbf")
        shift = None
        if shifted:
            shift = np.zeros(plan.n_columns)
            shift[plan.dense_columns] = plan.centre
        return Space(self.X, definition, self.kernel(plan, resident=self._may_copy(plan)), shift)

    def _callable_kernel(self, function: Any, n_problems: int) -> _core.Kernel:
        size, budget = 8 * self.n_rows**2, self.limits.cache_bytes
        if size > budget / 2 or not _given.table_pays(self.n_rows, n_problems):
            return _given.callable_kernel(function, self.X)
        self.limits = self.limits._replace(cache_bytes=budget - size)
        return _given.matrix_kernel(_given.tabulate(function, self.X))

    def _may_copy(self, plan: Plan) -> bool:
        """Whether to keep the rows packed in single precision, or pack them at each visit."""
        size = self.n_rows * (20 + 4 * len(plan.centre) + 8 * plan.sparse_size)
        return size <= (SMALL_COPY if _is_mapped(self.X) else memory_limit() / 4)

    def kernel(self, plan: Plan, *, resident: bool = True, raw: bool = False) -> _core.Kernel:
        """`resident` keeps a single-precision copy of the rows; `raw` gives inner products."""
        name = plan.formula.name
        kind = _core.LinearKernel if name == "linear" else _core.FormulaKernel

        def build(plan: Plan) -> _core.Kernel | None:
            packer = _core.Packer(plan, raw)
            kernel = self.team.run(lambda worker: kind(packer, self.rows, 32 * resident, worker))
            return kernel if math.isfinite(kernel.peak * kernel.error) else None

        cheaper = on_grid(plan, self.X) if self.n_rows**2 * plan.cost > GRID_WORK else None
        kernel = (cheaper and build(cheaper)) or build(plan)
        if kernel is None:
            raise ValueError(f"The {name} kernel overflows on X; scale its columns.")
        if name == "rbf" and not raw:
            kernel.surveyor = Surveyor(plan, self.rows)
        return kernel
