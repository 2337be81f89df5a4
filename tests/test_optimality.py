"""The mathematics: KKT conditions, duality and agreement with LIBSVM."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

import fastsvm
from bench.quality import dense, recompute
from tests.helpers import MACHINES, assert_optimal, clusters, raw, scores, sparse_clusters

KERNELS = ["linear", "poly", "rbf"]


def libsvm(model):
    twin = getattr(sklearn.svm, type(model).__name__)()
    shared = twin.get_params().keys() - {"cache_size", "probability", "break_ties"}
    return twin.set_params(**{name: getattr(model, name) for name in shared})


def dual_objective(model, X):
    coef, vectors = dense(model.dual_coef_)[0], X[model.support_]
    params = {name: getattr(model, name) for name in ("gamma", "coef0", "degree")}
    K = pairwise_kernels(vectors, metric=model.kernel, filter_params=True, **params)
    return coef @ K @ coef / 2 - np.abs(coef).sum()


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n, d = draw(st.integers(8, 350)), draw(st.sampled_from([1, 2, 5, 17, 70, 200]))
    X, y = clusters(n, d, gap=rng.uniform(0, 4), seed=rng)
    X *= rng.random(X.shape) < draw(st.sampled_from([1, 1, 0.5, 0.1]))
    if draw(st.booleans()):
        X[n // 2 :] = X[rng.integers(n // 2, size=n - n // 2)]  # with either label
    weights = np.exp(rng.normal(size=n)) if draw(st.booleans()) else None
    params = {
        "kernel": draw(st.sampled_from([*KERNELS, "sigmoid"])),
        "gamma": 10 ** rng.uniform(-1.5, 0.5) / d,
        "coef0": draw(st.sampled_from([0.0, 1.0])),
        "degree": draw(st.integers(1, 4)),
        "cache_size": draw(st.sampled_from([None, 1e-6, 0.1, 0.5, 5000])),
        "n_jobs": draw(st.integers(1, 3)),
    }
    return draw(st.sampled_from([np.asarray, sp.csr_matrix]))(X), y, weights, params


@settings(max_examples=150)
@given(problems(), st.integers(-3, 6))
def test_svc_is_optimal_and_no_worse_than_libsvm(problem, log_C):
    X, y, weights, params = problem
    model = fastsvm.SVC(C=10.0**log_C, **params).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    objective = dual_objective(model, X)
    assert model.objective_[0] == pytest.approx(objective, rel=1e-4)
    assert model.kkt_gap_[0] <= model.tol
    if model.kernel != "sigmoid":  # which has several local optima
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peer = libsvm(model).set_params(max_iter=50_000).fit(X, y, weights)
        assert objective <= dual_objective(peer, X) + 1e-4 * abs(objective)


@settings(max_examples=100)
@given(problems(), st.sampled_from(MACHINES[2:]), st.integers(-2, 3), st.floats(0.05, 0.95))
def test_single_machines_are_optimal(problem, machine, log_C, nu):
    X, y, weights, params = problem
    y = y + np.sin(np.arange(len(y)))
    model = machine(**params)
    options = {"C": 10.0**log_C, "nu": nu, "epsilon": nu / 2}
    model.set_params(**{name: options[name] for name in options.keys() & model.get_params()})
    assert_optimal(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_and_attributes_equal_libsvm(machine, kernel, n_classes):
    X, y = clusters(120, k=n_classes, gap=3.5)
    X, weights = X + 1, 1 + np.arange(120) // 7 % 3
    model = raw(machine, kernel=kernel, gamma=0.2, coef0=1, tol=1e-8).fit(X, y, weights)
    peer = libsvm(model).fit(X, y, weights)
    size = max(1, np.abs(scores(peer, X)).max())
    assert_allclose(scores(model, X), scores(peer, X), atol=2e-3 * size)
    assert_allclose(model.intercept_, peer.intercept_, atol=2e-3 * size)
    assert model.shape_fit_ == peer.shape_fit_
    assert np.shape(model.n_iter_) == np.shape(peer.n_iter_)
    if kernel == "rbf":  # where the coefficients are unique
        assert_array_equal(model.support_, peer.support_)
        assert_array_equal(model.n_support_, peer.n_support_)
        assert_array_equal(model.support_vectors_, peer.support_vectors_)
        assert_allclose(model.dual_coef_, peer.dual_coef_, atol=2e-3)
    if kernel == "linear":
        assert_allclose(model.coef_, peer.coef_, atol=2e-3 * size)


@pytest.mark.parametrize("C", [0.1, 10, 1000])
def test_duality_gap_closes(C):
    X, y = clusters(300)
    model = fastsvm.SVC(C=C, gamma=0.5, tol=1e-7).fit(X, y)
    coef = model.dual_coef_[0]
    squared_norm = coef @ rbf_kernel(model.support_vectors_, gamma=0.5) @ coef
    hinge = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X)).sum()
    assert squared_norm / 2 + C * hinge == pytest.approx(-model.objective_[0], rel=1e-5)
    assert model.margin_[0] == pytest.approx(2 / np.sqrt(squared_norm), rel=1e-5)


@pytest.mark.parametrize("cache_size", [1e-9, 1, 8, 30, None])
@pytest.mark.parametrize(("d", "k"), [(6, 2), (150, 2), (150, 3)])
def test_large_problems_reach_one_optimum_with_any_cache(cache_size, d, k):
    """Large enough that rows wait, members take turns in the pool, and the cache fills."""
    X, y = clusters(3000, d, k, gap=2.5)
    model = fastsvm.SVC(C=5, gamma=2 / d, cache_size=cache_size).fit(X, y)
    assert_optimal(model, X, y)
    want = fastsvm.SVC(C=5, gamma=2 / d, tol=1e-4).fit(X, y).objective_
    assert_allclose(model.objective_, want, rtol=1e-5)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_machine_is_optimal_on_wide_sparse_rows(machine, kernel):
    X, y = sparse_clusters(1500)
    X = sp.csr_array(X)
    assert_optimal(machine(kernel=kernel, gamma=0.02, cache_size=3).fit(X, y), X, y)


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-9])
def test_precision_rises_to_meet_the_tolerance(tol):
    X, y = clusters(2000, d=3)
    model = fastsvm.SVC(C=300, gamma=1, tol=tol).fit(X, y)
    assert_optimal(model, X, y)
    assert model.objective_[0] == pytest.approx(dual_objective(model, X), rel=1e-6)


def test_ill_conditioned_problem_needs_few_steps():
    X, y = load_breast_cancer(return_X_y=True)  # columns from 0.001 to 4,000
    model = fastsvm.SVC(kernel="linear", C=1e4).fit(X, y)
    assert_optimal(model, X, y)
    assert model.n_iter_[0] < 1e6  # SMO alone takes 76 million


def test_reported_gap_is_the_true_gap():
    X, y = clusters(400)
    model = fastsvm.SVC(tol=0.1).fit(X, y)
    assert model.kkt_gap_[0] == pytest.approx(recompute(model, X, y).gap, abs=1e-4)


@pytest.mark.parametrize("nu", [0.05, 0.3, 0.8])
def test_nu_bounds_errors_and_support(nu):
    X, y = clusters(400, gap=3)
    model = fastsvm.NuSVC(nu=nu, gamma=1).fit(X, y)
    assert_optimal(model, X, y)
    assert (
        np.mean((2 * y - 1) * model.decision_function(X) < 0.99) <= nu <= len(model.support_) / 400
    )
    model = fastsvm.OneClassSVM(nu=nu).fit(X)
    assert np.mean(model.decision_function(X) < -0.01) <= nu <= len(model.support_) / 400


def test_infeasible_nu_gives_the_feasible_range():
    X, y = clusters(100)
    y[:60] = 0
    with pytest.raises(ValueError, match=r"infeasible.*\(0, 0.4\]"):
        fastsvm.NuSVC(nu=0.41).fit(X, y)
    assert_optimal(fastsvm.NuSVC(nu=0.4).fit(X, y), X, y)


def test_nu_that_leaves_no_margin_warns():
    X, y = clusters(200, gap=0.2)
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        model = fastsvm.NuSVC(nu=0.1, kernel="linear").fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()


def test_hard_margin_of_two_points():
    model = fastsvm.SVC(C=np.inf, kernel="linear").fit(
        [[0, 0], [3, 4], [3, 4], [9, 9]], [0, 1, 1, 1]
    )
    assert model.margin_[0] == pytest.approx(5, rel=1e-3)
    assert_array_equal(model.support_, [0, 1])


def test_hard_margin_separates_what_it_can():
    X, y = clusters(300, k=3)
    model = fastsvm.SVC(C=np.inf, gamma=2).fit(X, y)
    assert model.score(X, y) == 1
    assert_optimal(model, X, y)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_hard_margin_refuses_inseparable_classes(kernel):
    X, y = clusters(1000, d=2, gap=1)
    with pytest.raises(ValueError, match="cannot separate"):
        fastsvm.SVC(C=np.inf, kernel=kernel).fit(X, y)


def test_hard_margin_refuses_one_row_with_two_labels():
    with pytest.raises(ValueError, match="cannot separate"):
        fastsvm.SVC(C=np.inf).fit([[0.0], [1.0], [1.0]], [0, 0, 1])


@pytest.mark.parametrize("machine", MACHINES)
def test_warm_start_resumes_and_reaches_the_same_optimum(machine):
    X, y = clusters(900, k=3)
    warm = raw(machine, gamma=0.5, tol=1e-5, warm_start=True).fit(X[:870], y[:870])
    cold = raw(machine, gamma=0.5, tol=1e-5).fit(X, y)
    assert_allclose(scores(warm.fit(X, y), X), scores(cold, X), atol=2e-3)
    assert np.sum(warm.fit(X, y).n_iter_) < np.sum(cold.n_iter_) / 4
    change = {"C": 3} if hasattr(cold, "C") else {"nu": 0.3}
    for rows in (slice(None), slice(500, None)):  # the second is a misuse, which costs only time
        warm.set_params(**change).fit(X[rows], y[rows])
        cold.set_params(**change).fit(X[rows], y[rows])
        assert_allclose(scores(warm, X), scores(cold, X), atol=2e-3)


def test_warm_start_with_other_classes_starts_afresh():
    model = fastsvm.SVC(warm_start=True).fit(*clusters(k=3))
    assert_optimal(model.fit(*clusters(k=4)), *clusters(k=4))


@pytest.mark.parametrize("seed", range(20))
def test_with_no_free_vector_the_intercept_is_mid_range(seed):
    X, y = clusters(120, seed=seed)
    want = sklearn.svm.SVC(C=0.003, gamma=0.1).fit(X, y).intercept_
    model = fastsvm.SVC(C=7, gamma=0.1, tol=1e-6, warm_start=True).fit(X, y)
    assert_allclose(model.set_params(C=0.003).fit(X, y).intercept_, want, atol=1e-5)


def test_a_textbook_problem_has_its_exact_answer():
    X, y = [[-2, -1], [-1, -1], [-1, -2], [1, 1], [1, 2], [2, 1]], [1, 1, 1, 2, 2, 2]
    model = fastsvm.SVC(kernel="linear").fit(X, y)
    assert_allclose(model.dual_coef_, [[-0.25, 0.25]])
    assert_allclose(model.coef_, [[0.5, 0.5]])


def test_hard_tube():
    X, _ = clusters(100)
    y = np.sin(X[:, 0])
    assert np.abs(fastsvm.SVR(C=np.inf).fit(X, y).predict(X) - y).max() < 0.101
    with pytest.raises(ValueError, match="within epsilon"):
        fastsvm.SVR(C=np.inf, kernel="linear").fit(X, y)


def test_tiny_cache_gives_way_on_a_problem_that_stalls():
    X, y = clusters(260, d=70, gap=0.5)
    model = fastsvm.SVC(kernel="linear", C=1e4, cache_size=1e-6, max_iter=10**6).fit(X, y)
    assert_optimal(model, X, y)


def test_a_sigmoid_is_fitted_to_a_sample_once_time_is_up():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.03
    X = rng.normal(size=(len(y), 3)) + 4 * y[:, None]
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = fastsvm.SVC(probability=True, max_time=1e-6).fit(X, y)
    chances = model.predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), abs=0.01)
    assert chances[y].mean() > 0.7


@pytest.mark.parametrize("sizes", [(1, 15, 16, 190), (17, 33, 130, 200)])
def test_small_pairs_of_wide_rows_are_optimal(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 400)) + 0.1 * y[:, None]
    assert_optimal(fastsvm.SVC(C=3).fit(X, y), X, y)
