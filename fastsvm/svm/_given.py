"""Kernels that the user supplies: a precomputed matrix, or a function of two sets of rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastsvm import _core
from fastsvm._input import count, take
from fastsvm._inspection import evenly
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.svm._model import KernelModel

BLOCK_SIDE = 1024  # so that a block takes 8 MB, and a kernel's own temporaries stay small
SAMPLE_ROWS = 64  # whose values show the kernel's size and symmetry
PROBE_ROWS = 8  # that are asked about twice, or stand for the kernel in a checkpoint
CALL_VALUES = 20_000  # take as long as the Python around one small problem's calls
MAX_ASYMMETRY = 1e-4  # of the largest value; float32 rounding stays well below it
STRIP_VALUES = 1 << 16  # kernel values and scores that are transposed within the second-level cache
VOTE_CYCLES = 5  # for a score; threads can share only the counting of votes

KernelFunction = Callable[[Any, Any], Any]


def call(function: KernelFunction, A: Any, B: Any) -> Floats:
    """`function(A, B)`, checked."""
    block = function(A, B)
    block = np.asarray(dense(block, "The kernel's result"), dtype=np.float64)
    if block.shape != (count(A), count(B)):
        raise ValueError(
            f"The kernel returned shape {block.shape} for {count(A)} and {count(B)} rows; "
            "it must return a value for each pair of them."
        )
    if not np.isfinite(block).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return block


def _blocks(
    function: KernelFunction, A: Any, down: Array, B: Any, across: Array
) -> Iterator[tuple[int, int, Floats]]:
    """The values for rows `down` of A and `across` of B: each block, after its first corner."""
    for i in range(0, len(down), BLOCK_SIDE):
        some = take(A, down[i : i + BLOCK_SIDE])
        width = min(8 * BLOCK_SIDE, BLOCK_SIDE**2 // count(some))
        for j in range(0, len(across), width):
            yield i, j, call(function, some, take(B, across[j : j + width]))


def _peak(sample: Floats) -> float:
    """The size of a square sample of kernel values, which must be symmetric."""
    peak = float(np.abs(sample).max())
    if np.abs(sample - sample.T).max() > MAX_ASYMMETRY * peak:
        raise ValueError("The kernel is not symmetric: K(a, b) must equal K(b, a).")
    return peak


def _require_pairwise(function: KernelFunction, X: Any, ids: Array, known: Floats) -> None:
    """`known` are the values among the rows `ids`, which must be the same in another block."""
    down = np.arange(len(ids))[::-1] // 2
    again = call(function, take(X, ids[down]), take(X, ids))
    if np.abs(again - known[down]).max() > MAX_ASYMMETRY * np.abs(known).max():
        raise ValueError(
            "The kernel's value for two rows depends on the other rows in the call. It is called "
            "for blocks, so it must not assume that both arguments are the same, or take a scale "
            "from them. Otherwise pass its matrix with kernel='precomputed'."
        )


def callable_kernel(function: KernelFunction, X: Any) -> _core.Kernel:
    ids = evenly(count(X), SAMPLE_ROWS)
    sample = call(function, take(X, ids), take(X, ids))
    _require_pairwise(function, X, ids[:PROBE_ROWS], sample[:PROBE_ROWS, :PROBE_ROWS])
    return _core.CallableKernel(
        lambda down, across: _blocks(function, X, down, X, across), count(X), _peak(sample)
    )


def table_pays(n_rows: int, n_problems: int) -> bool:
    """Whether all of a callable's values cost less than the calls that its problems would make."""
    return n_rows**2 <= BLOCK_SIDE**2 + CALL_VALUES * n_problems


def tabulate(function: KernelFunction, X: Any) -> Floats:
    ids = np.arange(count(X))
    table = np.empty((len(ids), len(ids)))
    for i, j, block in _blocks(function, X, ids, X, ids):
        table[i : i + block.shape[0], j : j + block.shape[1]] = block
    ids = evenly(len(ids), PROBE_ROWS)
    _require_pairwise(function, X, ids, table[np.ix_(ids, ids)])
    return table


def probe(function: KernelFunction, X: Any) -> Array:
    """Every row's kernel values with a few of them, rounded so that they repeat."""
    blocks = _blocks(function, X, evenly(count(X), PROBE_ROWS), X, np.arange(count(X)))
    with np.errstate(over="ignore"):
        return np.hstack([block.astype(np.float32) for _, _, block in blocks])


def matrix_kernel(K: Matrix) -> _core.Kernel:
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, got shape {K.shape}.")
    K = K if K.dtype.kind == "f" else K.astype(np.float64)
    ids = evenly(len(K), SAMPLE_ROWS)
    return _core.MatrixKernel(K, max(_peak(K[np.ix_(ids, ids)]), np.abs(K.diagonal()).max()))


class GivenModel(KernelModel):
    """A model whose kernel values come in blocks, which SciPy weighs."""

    @abstractmethod
    def _values(self, rows: Any, ids: Array) -> Iterator[tuple[int, int, Array]]:
        """Blocks of rows `ids` by support vectors, each after its first corner."""

    @cached_property
    def _by_score(self) -> Any:
        return self.weights.tocsr()

    def _open(self, X: Matrix) -> tuple[Any, int, float]:
        n_rows = count(X)
        return X, n_rows, VOTE_CYCLES * n_rows * len(self.intercept)

    def _sums(self, rows: Any, ids: Array, worker: _core.Worker) -> Floats:
        n_scores, n_vectors = self.weights.shape
        sums = np.zeros((len(ids), n_scores))
        for i, j, block in self._values(rows, ids):
            n_rows, width = block.shape
            weights = self._by_score if width == n_vectors else self._by_score[:, j : j + width]
            if n_rows == 1:  # SciPy takes a vector in half the time
                sums[i] += weights @ block[0]
                continue
            own, height = sums[i : i + n_rows], max(16, STRIP_VALUES // (n_scores + width))
            for k in range(0, n_rows, height):
                own[k : k + height] += (weights @ block[k : k + height].T).T
        return sums


class CallableModel(GivenModel):
    """`kernel` is the user's function, and `vectors` are rows as the user gave them."""

    def _values(self, rows: Any, ids: Array) -> Iterator[tuple[int, int, Array]]:
        return _blocks(self.kernel, rows, ids, self.vectors, np.arange(self.weights.shape[1]))


class PrecomputedModel(GivenModel):
    """`vectors` are the columns of the support vectors in a matrix of kernel values."""

    def _values(self, rows: Any, ids: Array) -> Iterator[tuple[int, int, Array]]:
        # Exact scores are asked for on consecutive rows, so a slice saves a copy.
        height = 1 + 2 * STRIP_VALUES // (len(self.vectors) + 1)
        start, end = int(ids[0]), int(ids[-1]) + 1
        for i in range(start, end, height):
            some = rows[i : min(i + height, end)]
            if some.flags.c_contiguous:
                yield i - start, 0, some.take(self.vectors, axis=1)
            else:  # `take` would first copy every column
                yield i - start, 0, some[:, self.vectors]
