"""The compiled primitives against plain NumPy, under every instruction set."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit

from fastsvm import _core
from fastsvm.svm._formula_model import FormulaModel
from fastsvm.svm._plan import Formula, make_plan
from tests.helpers import sparse_clusters

FORMULAS = [
    Formula("rbf", 0.01),
    Formula("rbf", 3.0),
    Formula("linear"),
    *(Formula("poly", 0.01, -0.5, degree) for degree in (0, 2, 3, 7)),
    Formula("sigmoid", 0.004, -1.0),
]


@pytest.fixture
def worker():
    with _core.Team(2) as team:
        yield team.workers[0]


def oracle(formula, A, B):
    if formula.name == "rbf":
        return np.exp(-formula.gamma * cdist(A, B, "sqeuclidean"))
    inner = formula.gamma * A @ B.T + formula.coef0
    return np.tanh(inner) if formula.name == "sigmoid" else inner**formula.degree


def kernel_of(X, formula, worker):
    plan = make_plan(X, formula, centred=formula.name == "rbf")
    return _core.FormulaKernel(_core.Packer(plan), _core.Rows(X), 32, worker)


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
@pytest.mark.parametrize(("n", "d"), [(1, 4), (7, 17), (49, 33), (131, 64), (70, 400)])
@pytest.mark.parametrize("exact", [False, True])
def test_kernel_values_are_within_their_stated_error(formula, n, d, exact, worker):
    X, _ = sparse_clusters(2 * n, d)
    A, B, ids = X[:n], X[n:], np.arange(n, dtype=np.intc)
    identity = _core.Expansion(sp.eye_array(n))
    kernel, rows = kernel_of(A, formula, worker), _core.Rows(sp.csr_array(B))
    values, errors = _core.evaluate(identity, kernel, rows, ids, worker, exact=exact)
    assert (np.abs(values - oracle(formula, B, A)) <= (3 if exact else 1) * errors[:, None]).all()
    assert errors.max() < (1e-10 if exact else 1e-2) * kernel.peak


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
def test_a_kernel_value_has_the_same_bits_everywhere(formula, worker):
    X, _ = sparse_clusters(150)
    ids, blocks = np.arange(150, dtype=np.intc), np.empty((2, 150, 150), np.float32)
    _core.fill_block(kernel_of(X, formula, worker), ids, ids, blocks[0], worker)
    backwards = ids[::-1].copy()
    _core.fill_block(kernel_of(sp.csr_array(X), formula, worker), backwards, ids, blocks[1], worker)
    assert_array_equal(blocks[0], blocks[0].T)
    assert_array_equal(blocks[0], blocks[1, ::-1])


def test_exponential_is_accurate_over_its_whole_range(worker):
    X, ids = np.sqrt(np.linspace(0, 600, 5000))[:, None], np.arange(5000, dtype=np.intc)
    kernel, one = kernel_of(X[:1], Formula("rbf"), worker), _core.Expansion(sp.eye_array(1))
    values, _ = _core.evaluate(one, kernel, _core.Rows(X), ids, worker, exact=True)
    assert_allclose(values, np.exp(-(X**2)), rtol=3e-13)


def test_summaries_and_duplicates(worker):
    rng = np.random.default_rng(0)
    X, keys = rng.integers(2, size=(700, 9)) * -1.0, rng.integers(2, size=700).astype(np.longlong)
    _, first, inverse = np.unique(np.c_[X, keys], axis=0, return_index=True, return_inverse=True)
    for matrix in (X, sp.csr_array(X)):
        rows = _core.Rows(matrix)
        summaries = _core.summarise(rows, worker)
        assert_allclose(summaries["mean"], X.mean(axis=1))
        assert_allclose(summaries["scatter"], 9 * X.var(axis=1), atol=1e-12)
        assert_array_equal(_core.first_equal_rows(rows, summaries, keys, worker), first[inverse])


@pytest.mark.parametrize("seed", range(20))
def test_feasible_points(seed):
    rng = np.random.default_rng(seed)
    bound = rng.normal(size=rng.integers(1, 60))
    low, high = np.minimum(bound, 0), np.maximum(bound, 0)
    total = rng.choice([low.sum(), high.sum(), 0, rng.uniform(low.sum(), high.sum())])
    beta = _core.feasible(bound * rng.choice([0, 0.5, 1, 3], len(bound)), low, high, total)
    assert ((low <= beta) & (beta <= high)).all()
    assert beta.sum() == pytest.approx(total, abs=1e-11)


def test_sigmoid_minimises_platts_loss():
    rng = np.random.default_rng(0)
    signs, weights = rng.choice([-1, 1], 3000, p=[0.8, 0.2]), rng.integers(1, 3, 3000)
    scores = 40 * (signs + rng.normal(size=3000))
    positives, negatives = weights[signs > 0].sum(), weights[signs < 0].sum()
    targets = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))

    def loss(sigmoid):
        z = sigmoid[0] * scores + sigmoid[1]
        return weights @ (np.logaddexp(0, z) - targets * z)

    want = minimize(loss, [0, 0], method="Nelder-Mead", tol=1e-9).x
    assert_allclose(_core.fit_sigmoid(scores, 1.0 * signs * weights, 1), want, rtol=1e-3)


@pytest.mark.parametrize("k", [2, 3, 26])
def test_coupling_solves_its_linear_system(k, worker):
    logits = np.random.default_rng(0).normal(scale=4, size=(5, k * (k - 1) // 2))
    for row, got in zip(logits, _core.couple_pairs(logits, k, worker), strict=True):
        r = np.zeros((k, k))
        r[np.triu_indices(k, 1)], r.T[np.triu_indices(k, 1)] = expit(row), expit(-row)
        x = np.linalg.solve(np.diag((r**2).sum(axis=0)) - r * r.T + 1, np.ones(k))
        assert_allclose(got, x / x.sum(), atol=1e-6)


def test_a_certain_vote_survives_any_error_within_the_bound(worker):
    rng = np.random.default_rng(0)
    scores, errors = rng.normal(size=(2000, 10)), np.full(2000, 0.1)
    screened = _core.vote(scores, 5, worker, break_ties=True, errors=errors)
    certain = screened != _core.UNDECIDED
    assert 0.3 < certain.mean() < 0.9
    for _ in range(10):
        moved = scores + rng.choice([-0.0999, 0.0999], scores.shape)
        assert_array_equal(
            _core.vote(moved, 5, worker, break_ties=True)[certain], screened[certain]
        )


def test_the_door_refuses_rows_out_of_range(worker):
    kernel, ids = kernel_of(np.eye(3), Formula("rbf"), worker), np.array([0, 3], np.intc)
    with pytest.raises(ValueError, match="out of range"):
        _core.fill_block(kernel, ids, ids, np.empty((2, 2), np.float32), worker)
    with pytest.raises(ValueError, match="lacks"):
        _core.KernelSolver(1 << 20).bind(kernel, (_core.Part(ids),), keep_rows=False)


def test_screening_bounds_its_error_though_a_few_vectors_are_long(worker):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 200)) * np.where(np.arange(900) % 97 == 5, 12, 1)[:, None]
    vectors, rows = X[:600], _core.Rows(np.r_[X[600:], X[5:600:97] + 0.01])
    weights, ids = sp.coo_array(rng.normal(size=(1, 600))), np.arange(rows.n_rows, dtype=np.intc)

    def screened(vectors):
        model = FormulaModel(Formula("rbf", 0.002), vectors, weights, np.zeros(1))
        rough, errors = model._rough(rows, ids, worker)
        assert (np.abs(rough - model._sums(rows, ids, worker))[:, 0] <= errors).all()
        return np.median(errors)

    assert screened(vectors) < 2 * screened(np.clip(vectors, -1.5, 1.5))
