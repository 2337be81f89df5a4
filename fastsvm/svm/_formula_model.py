"""A fitted model with a built-in kernel, scored by the compiled core."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import make_plan

MAX_EXACT_ROWS = 8  # this few fit in one vector of doubles, so screening would gain nothing
MIN_SCREENED = 16  # vectors; with fewer, the time goes on packing the rows
DEAR_ROW = 2e4  # cycles in a full panel; even one such row takes longer than screening's Python
SCORE_COST = 10  # cycles to store a score and count its vote, which screening does twice
MAX_OFFSET = 1e3  # over the spread of the rows; products of rows lose its square in precision


class Compiled(NamedTuple):
    expansion: _core.Expansion  # the scores, then a sum that sizes screening's error under RBF
    packer: _core.Packer
    vectors: _core.Rows
    kernels: dict[int, _core.Kernel]  # by bits of precision
    lineups: dict[int, _core.Lineup] | None  # the same for a lone row, if the vectors are dense
    least_screened: float  # rows, from which single precision saves more than it costs
    cycles: float  # for one row
    heaviest: float  # the largest Σ|weight| of any score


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
        return self._evaluate(64, rows, ids, worker)[0][:, : len(self.intercept)]

    def _rough(self, rows: Any, ids: Array, worker: _core.Worker) -> tuple[Floats, Floats] | None:
        if len(ids) < self._compiled.least_screened:
            return None
        sums, errors = self._evaluate(32, rows, ids, worker)
        heaviest = self._compiled.heaviest
        with np.errstate(over="ignore", invalid="ignore"):
            if self.kernel.name == "rbf":  # a small error is relative to each value
                errors = np.where(errors < 0.1, errors * sums[:, -1], np.inf)
            else:
                errors *= heaviest
            underflow = 1e-20 * heaviest + 1e-30
            return sums[:, : len(self.intercept)] + self.intercept, errors + underflow

    def _evaluate(
        self, bits: int, rows: _core.Rows, ids: Array, worker: _core.Worker
    ) -> tuple[Floats, Floats]:
        expansion, packer, vectors, kernels, lineups = self._compiled[:5]
        if rows.n_rows == 1 and lineups is not None:
            if bits not in lineups:
                lineups[bits] = _core.Lineup(expansion, packer, vectors, bits, worker)
            return lineups[bits].evaluate(rows, worker)
        if bits not in kernels:
            kernels[bits] = _core.FormulaKernel(packer, vectors, bits, worker)
        return _core.evaluate(expansion, kernels[bits], rows, ids, worker, exact=bits == 64)

    @cached_property
    def _compiled(self) -> Compiled:
        vectors, weights = self._fewest_vectors()
        (n_scores, n_vectors), rbf = weights.shape, self.kernel.name == "rbf"
        plan = make_plan(vectors, self.kernel, centred=rbf)
        products = plan.cost * (n_vectors + 50)
        screens = n_vectors >= MIN_SCREENED and SCORE_COST * n_scores < products
        # `at` is ten times slower on the dtype of an unpickled array.
        sizes = np.abs(weights.data.astype(np.float64))
        heaviest = float(np.bincount(weights.row, sizes, 1).max()) if screens else np.inf
        if rbf and screens:
            np.maximum.at(ceiling := np.zeros(n_vectors), weights.col, sizes)
            used = np.flatnonzero(ceiling)
            outputs = np.append(weights.row, np.full(len(used), n_scores))
            terms = np.append(weights.data, ceiling[used]), (outputs, np.append(weights.col, used))
            weights = sp.coo_array(terms, (n_scores + 1, n_vectors))
        return Compiled(
            _core.Expansion(weights),
            _core.Packer(plan),
            _core.Rows(vectors),
            kernels={},
            lineups={} if plan.position is None else None,
            least_screened=(1 if products > DEAR_ROW else MAX_EXACT_ROWS + 1)
            if screens
            else np.inf,
            cycles=products + 0.1 * len(sizes) + SCORE_COST * n_scores,
            heaviest=heaviest,
        )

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
