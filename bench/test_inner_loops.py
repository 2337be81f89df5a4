"""Timings of the inner loops on one thread: `make bench-loops`."""

import numpy as np
import pytest
import scipy.sparse as sp

from bench.workloads import generated, generated_text
from fastsvm import _core
from fastsvm.svm._plan import Formula, make_plan

SIDE = 2000
IDS = np.arange(SIDE, dtype=np.intc)


@pytest.fixture
def worker():
    with _core.Team(1) as team:
        yield team.workers[0]


def rbf_on(X, worker):
    plan = make_plan(X, Formula("rbf", 1 / X.shape[1]), centred=True)
    return _core.FormulaKernel(_core.Packer(plan), _core.Rows(X), 32, worker)


def rows(width):
    data = generated_text(3000) if width == "text" else generated(3000, width, 2)
    return data.X[:SIDE], 2.0 * data.y[:SIDE] - 1


@pytest.mark.parametrize("exact", [False, True], ids=["single", "double"])
@pytest.mark.parametrize("width", [8, 64, 784, "text"])
def test_scan_of_four_million_kernel_values(benchmark, worker, width, exact):
    kernel, total = (
        rbf_on(rows(width)[0], worker),
        _core.Expansion(sp.csr_array(np.ones((1, SIDE)))),
    )
    sums, _ = benchmark(_core.evaluate, total, kernel, None, IDS, worker, exact=exact)
    assert sums.min() > 0.99


@pytest.mark.parametrize("width", [8, 784, "text"])
def test_block_of_four_million_kernel_values(benchmark, worker, width):
    block = np.empty((SIDE, SIDE), np.float32)
    benchmark(_core.fill_block, rbf_on(rows(width)[0], worker), IDS, IDS, block, worker)
    assert np.allclose(block.diagonal(), 1)


def test_sum_of_four_million_cached_values(benchmark, worker):
    solver = _core.KernelSolver(1 << 26)
    solver.bind(rbf_on(rows(64)[0], worker), (_core.Part(IDS),), keep_rows=True)
    ones = np.ones(SIDE)  # a start with no room to move, so that only its gradient is computed
    outcome = benchmark(solver.solve, ones, 0 * ones, ones, ones, worker, tol=1e3, max_steps=0)
    assert outcome.objective > 0


@pytest.mark.parametrize("size", [200, SIDE])
def test_smo(benchmark, worker, size):
    (X, signs), solver = rows(8), _core.KernelSolver(1 << 26)
    solver.bind(rbf_on(X, worker), (_core.Part(IDS[:size]),), keep_rows=True)
    p = signs[:size]
    low, high = np.minimum(100 * p, 0), np.maximum(100 * p, 0)
    outcome = benchmark(
        lambda: solver.solve(p, low, high, np.zeros(size), worker, tol=1e-3, max_steps=10**8)
    )
    benchmark.extra_info["steps"] = outcome.steps
    assert outcome.status == _core.Status.OPTIMAL


def test_votes_of_26_classes(benchmark, worker):
    scores = np.random.default_rng(0).normal(size=(SIDE, 325))
    assert benchmark(_core.vote, scores, 26, worker, break_ties=True).max() == 25
