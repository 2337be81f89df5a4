"""Precomputed and callable kernels, and Mercer's condition."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.model_selection import cross_val_score

import fastsvm
from fastsvm.svm import _given, _model
from tests.helpers import MACHINES, clusters, raw, scores

rbf = partial(rbf_kernel, gamma=0.3)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32])
def test_given_kernels_equal_the_built_in_one(machine, layout):
    (X, y), (Z, _) = clusters(200, k=3), clusters(50, seed=1)
    weights = np.arange(200) % 4
    want = scores(raw(machine, gamma=0.3, tol=1e-7).fit(X, y, weights), Z)
    given = raw(machine, kernel="precomputed", tol=1e-7).fit(layout(rbf(X)), y, weights)
    assert_allclose(scores(given, layout(rbf(Z, X))), want, atol=1e-3)
    called = raw(machine, kernel=rbf, tol=1e-7).fit(sp.csc_array(X), y, weights)
    assert_allclose(scores(called, Z), want, atol=1e-4)
    called.set_params(cache_size=0.3).fit(X, y, weights)  # with no room for a table of all values
    assert_allclose(scores(called, Z), want, atol=1e-4)


def test_a_callable_is_asked_for_blocks_and_not_the_whole_matrix():
    X, y = clusters(6000, gap=6)
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return rbf(A, B)

    assert fastsvm.SVC(kernel=kernel).fit(X, y).score(X, y) > 0.99
    assert max(sizes) <= 1 << 20
    assert sum(sizes) < len(X) ** 2 / 4


def test_a_callable_is_not_asked_for_each_small_pair():
    (X, y), sizes = clusters(1500, k=50), []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return rbf(A, B)

    want = fastsvm.SVC(gamma=0.3).fit(X, y).objective_
    assert_allclose(fastsvm.SVC(kernel=kernel).fit(X, y).objective_, want, rtol=1e-4)
    assert len(sizes) < 5
    assert sum(sizes) < 1.001 * len(X) ** 2


def test_a_callable_takes_rows_of_any_kind():
    def shared_letters(A, B):
        return [[sum((Counter(a) & Counter(b)).values()) for b in B] for a in A]

    model = fastsvm.SVC(kernel=shared_letters, C=10)
    model.fit(["aab", "aaa", "aba", "zzy", "yzz", "zyy"], list("AAAZZZ"))
    assert_array_equal(model.predict(["baa", "yyz"]), ["A", "Z"])


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        (lambda A, B: A[:, :1], ValueError, "returned shape"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), ValueError, "NaN"),
        (lambda A, B: A[:, :1] - B[:, 0], ValueError, "not symmetric"),
        (lambda A, B: np.triu(A @ B.T) + np.triu(A @ B.T, 1).T, ValueError, "other rows"),
        (lambda A, B: A @ B.T / A.var(), ValueError, "other rows"),
        (lambda A, B: rbf(A, B) if len(A) <= 64 else {}["late"], KeyError, "late"),
        ("precomputed", ValueError, "square"),
    ],
)
@pytest.mark.parametrize("cache_size", [None, 0.5], ids=["a table", "blocks"])
def test_faulty_kernels(kernel, error, message, cache_size):
    with pytest.raises(error, match=message):
        fastsvm.SVC(kernel=kernel, cache_size=cache_size).fit(*clusters(300))


def test_precomputed_kernels_cross_validate():
    X, y = clusters()
    want = cross_val_score(fastsvm.SVC(gamma=0.3), X, y)
    assert_array_equal(cross_val_score(fastsvm.SVC(kernel="precomputed"), rbf(X), y), want)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_mercers_condition_sees_the_kernel_of_svc(kernel, storage):
    X, _ = clusters(60)
    params = {"gamma": 1 / (X.shape[1] * X.var()), "coef0": 0, "degree": 3}
    want = np.linalg.eigvalsh(pairwise_kernels(X, metric=kernel, filter_params=True, **params))
    report = fastsvm.check_mercer(kernel, storage(X))
    assert_allclose([report.min_eigenvalue, report.max_eigenvalue], want[[0, -1]], atol=1e-9)
    with pytest.raises(ValueError, match="'gamma' parameter"):
        fastsvm.check_mercer(kernel, X, gamma=-1)


@pytest.mark.parametrize("kernel", [rbf, "precomputed"])
def test_given_kernels_are_scored_alike_in_any_blocks(kernel, monkeypatch):
    X, y = clusters(150, k=5)
    rows = rbf(X) if kernel == "precomputed" else X
    model = raw(fastsvm.SVC, kernel=kernel).fit(rows, y)
    want = scores(model, rows)
    assert_allclose(scores(model, rows[7:8]), want[7:8], atol=1e-12)
    monkeypatch.setattr(_given, "BLOCK_SIDE", 37)
    monkeypatch.setattr(_given, "STRIP_VALUES", 1500)
    monkeypatch.setattr(_model, "BATCH_SCORES", 1)
    assert_allclose(scores(model, rows), want, atol=1e-12)


def test_mercers_condition():
    X, _ = clusters(700)
    assert fastsvm.check_mercer(rbf_kernel, X, gamma=2)
    assert fastsvm.check_mercer("poly", sp.csr_array(X), degree=2, coef0=1)
    assert fastsvm.check_mercer("precomputed", rbf(X))
    assert not fastsvm.check_mercer("sigmoid", X)
    assert not fastsvm.check_mercer(lambda A, B: A @ np.triu(np.ones((4, 4))) @ B.T, X)
    report = fastsvm.check_mercer("precomputed", [[1, 2], [2, 1]])
    assert not report.holds
    assert (report.min_eigenvalue, report.max_eigenvalue) == pytest.approx((-1, 3))
