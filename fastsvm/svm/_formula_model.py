"""A fitted model with a built-in kernel, scored by the compiled core."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import Plan, make_plan, on_grid

MAX_EXACT_ROWS = 8  # this few fit in one vector of doubles, so screening would gain nothing
MIN_SCREENED = 16  # vectors; with fewer, the time goes on packing the rows
DEAR_ROW = 2e4  # cycles in a full panel; even one such row takes longer than screening's Python
GRID_ROW = 1e3  # cycles; a cheaper row gains less from a grid than it loses in packing
SCORE_COST = 10  # cycles to store a score and count its vote, which screening does twice
MAX_OFFSET = 1e3  # over the spread of the rows; products of rows lose its square in precision
MAX_RELATIVE_ERROR = 0.1  # of an RBF value, up to which errors grow in proportion to their cause
MAX_OUTLIER = 100  # a vector's error over the usual one


@dataclass
class Scorer:
    """A model's sums by one plan, in one precision. Its kernels are built on first use."""

    expansion: _core.Expansion
    vectors: _core.Rows
    plan: Plan
    bits: int
    usual_length: float = math.inf  # squared; the expansion sizes the errors of longer vectors
    fallback: "Scorer | None" = None  # for rows that are off the plan's grid
    _kernels: dict[bool, Any] = field(default_factory=dict)

    def evaluate(self, rows: _core.Rows, ids: Array, worker: _core.Worker) -> tuple[Floats, Floats]:
        """As `_core.evaluate`. A row's own values decide which plan it gets."""
        lone = rows.n_rows == 1 and self.plan.position is None
        kernel = self._kernels.get(lone) or self._build(lone, worker)
        if self.fallback and kernel.error == math.inf:
            return self.fallback.evaluate(rows, ids, worker)
        if lone:
            sums, errors = kernel.evaluate(rows, worker)
        else:
            exact = self.bits == 64
            sums, errors = _core.evaluate(self.expansion, kernel, rows, ids, worker, exact=exact)
        if self.fallback and (astray := np.isinf(errors)).any():
            sums[astray], errors[astray] = self.fallback.evaluate(rows, ids[astray], worker)
        return sums, errors

    def _build(self, lone: bool, worker: _core.Worker) -> Any:
        arguments = _core.Packer(self.plan), self.vectors, self.bits, worker
        kernel = (
            _core.Lineup(self.expansion, *arguments) if lone else _core.FormulaKernel(*arguments)
        )
        kernel.overlook(self.usual_length)
        self._kernels[lone] = kernel
        return kernel

    def preferring(self, plan: Plan | None) -> "Scorer":
        """A scorer that tries a `plan` with a grid first, if that is fine enough."""
        if plan is None or (self.bits == 64 and plan.in_double):
            return self
        return Scorer(self.expansion, self.vectors, plan, self.bits, fallback=self)


class Compiled(NamedTuple):
    # Their sums are the scores, then one that sizes screening's error under RBF.
    exact: Scorer
    rough: Scorer
    least_screened: float  # rows, from which single precision saves more than it costs
    cycles: float  # for one row
    heaviest: float  # the largest Σ|weight| of any score


def _with_error_sum(weights: Any, factors: Floats) -> Any:
    """COO `weights` and one more output: each vector's largest |weight|, times its factor."""
    n_scores, n_vectors = weights.shape
    ceiling = np.zeros(n_vectors)
    # `at` is ten times slower on the dtype of an unpickled array.
    np.maximum.at(ceiling, weights.col, np.abs(weights.data.astype(np.float64)))
    used = np.flatnonzero(ceiling)
    values = np.append(weights.data, ceiling[used] * factors[used])
    outputs = np.append(weights.row, np.full(len(used), n_scores))
    return sp.coo_array(
        (values, (outputs, np.append(weights.col, used))), (n_scores + 1, n_vectors)
    )


def _outliers(plan: Plan, rows: _core.Rows) -> tuple[float, Floats]:
    """A usual squared length, and how many times that each longer row is.

    The error of an RBF value grows with the length of its rows, so a few long vectors would
    otherwise make close calls of most rows.
    """
    with _core.Team(1) as team:
        lengths = _core.Packer(plan).squared_lengths(rows, team.workers[0])
    usual = max(float(lengths.mean()), float(lengths.max()) / MAX_OUTLIER)
    if not 1e-30 < usual < 1e30:
        return math.inf, np.ones(len(lengths))
    return usual, np.maximum(lengths / usual, 1)


class FormulaModel(KernelModel):
    """`kernel` is a `Formula`, and `vectors` a matrix."""

    def linear_weights(self) -> Matrix:
        """A weight for each score and column, under the linear kernel."""
        return self.weights @ self.vectors

    def linear_sums(self, x: Floats) -> Floats:
        """The linear kernel's sums at one point, rounded as prediction will round them."""
        if self._collapses():
            return self.linear_weights() @ x
        return self.weights @ (self.vectors @ x)

    def _collapses(self) -> bool:
        """Whether to predict from weight vectors: they are less work, or an offset demands it."""
        n_scores, (n_vectors, n_columns) = len(self.intercept), self.vectors.shape
        if self.kernel.name != "linear" or n_vectors == 0:
            return False
        if n_scores == 1 or n_scores * n_columns <= self.vectors.size:
            return True
        ends = self.vectors[[0, n_vectors - 1]]
        return bool(abs(ends).max() > MAX_OFFSET * abs(ends[[0]] - ends[[1]]).max())

    def _open(self, X: Matrix) -> tuple[Any, int, float]:
        return _core.Rows(X), X.shape[0], X.shape[0] * self._compiled.cycles

    def _sums(self, rows: Any, ids: Array, worker: _core.Worker) -> Floats:
        return self._compiled.exact.evaluate(rows, ids, worker)[0][:, : len(self.intercept)]

    def _rough(self, rows: Any, ids: Array, worker: _core.Worker) -> tuple[Floats, Floats] | None:
        if len(ids) < self._compiled.least_screened:
            return None
        sums, errors = self._compiled.rough.evaluate(rows, ids, worker)
        heaviest = self._compiled.heaviest
        with np.errstate(over="ignore", invalid="ignore"):
            if self.kernel.name == "rbf":
                relative = errors < MAX_RELATIVE_ERROR / MAX_OUTLIER
                errors = np.where(relative, errors * sums[:, -1], np.inf)
            else:
                errors *= heaviest
            underflow = 1e-20 * heaviest + 1e-30
            return sums[:, : len(self.intercept)] + self.intercept, errors + underflow

    @cached_property
    def _compiled(self) -> Compiled:
        vectors, weights = self._fewest_vectors()
        (n_scores, n_vectors), rbf = weights.shape, self.kernel.name == "rbf"
        plan, rows = make_plan(vectors, self.kernel, centred=rbf), _core.Rows(vectors)
        cheaper = on_grid(plan, vectors) if plan.cost * n_vectors > GRID_ROW else None
        products = (cheaper or plan).cost * (n_vectors + 50)
        cycles = products + 0.1 * weights.nnz + SCORE_COST * n_scores
        least_screened = heaviest = usual_length = math.inf
        if n_vectors >= MIN_SCREENED and SCORE_COST * n_scores < products:
            least_screened = 1 if products > DEAR_ROW else MAX_EXACT_ROWS + 1
            heaviest = float(np.bincount(weights.row, np.abs(weights.data), 1).max())
            if rbf:
                usual_length, factors = _outliers(plan, rows)
                weights = _with_error_sum(weights, factors)
        expansion = _core.Expansion(weights)
        exact = Scorer(expansion, rows, plan, 64).preferring(cheaper)
        rough = Scorer(expansion, rows, plan, 32, usual_length)
        rough = rough.preferring(cheaper and cheaper.roughened(plan))
        return Compiled(exact, rough, least_screened, cycles, heaviest)

    def _fewest_vectors(self) -> tuple[Matrix, Any]:
        """Vectors and COO weights that give the same scores with the least work."""
        vectors, weights = self.vectors, self.weights.tocoo()
        n_scores, n_vectors = weights.shape
        if n_vectors == 0:
            return vectors, weights
        if self._collapses():
            collapsed = self.linear_weights()
            if sp.issparse(collapsed):
                collapsed = sp.csr_array(collapsed).sorted_indices()
            return collapsed, sp.eye_array(n_scores, format="coo")
        rows, keys = _core.Rows(vectors), np.zeros(n_vectors, np.longlong)
        with _core.Team(1) as team:
            worker = team.workers[0]
            firsts = _core.first_equal_rows(rows, _core.summarise(rows, worker), keys, worker)
        if np.count_nonzero(firsts != np.arange(n_vectors)) > 0.05 * n_vectors:
            terms = weights.data, (weights.row, firsts[weights.col])
            weights = sp.csr_array(terms, weights.shape).tocoo()
        return vectors, weights
