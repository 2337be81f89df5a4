"""What the kernel machines owe beyond the contract: units, duplicates and odd kernels."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from tests.helpers import MACHINES, assert_optimal, clusters, raw, scores

X, y = clusters(20)
each_machine = pytest.mark.parametrize("machine", MACHINES)


def counts(n=90, d=40, k=3):
    X, y = clusters(n, d, k, gap=4)
    return np.round(np.maximum(3 * X - np.linspace(-4, 8, d), 0)), y


def test_sparse_fit_gives_sparse_attributes():
    X, y = counts()
    model = fastsvm.SVC(kernel="linear").fit(sp.csr_matrix(X), y)
    assert all(map(sp.isspmatrix_csr, [model.support_vectors_, model.dual_coef_, model.coef_]))
    assert_allclose(model.coef_.toarray(), fastsvm.SVC(kernel="linear").fit(X, y).coef_, atol=1e-12)


def test_a_hundred_million_columns_cost_nothing_extra():
    X, y = counts()
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices * 2_500_000, narrow.indptr), (len(X), 10**8))
    for kernel in ("rbf", "poly"):
        model = raw(fastsvm.SVC, kernel=kernel, gamma=0.01, tol=1e-7)
        want = scores(model.fit(X, y), X)
        assert_allclose(scores(model.fit(wide, y), wide), want, atol=1e-5)


@each_machine
def test_duplicates_share_their_coefficient_within_their_own_bounds(machine):
    X, y = clusters(40)
    rng = np.random.default_rng(0)
    rows, weights = rng.integers(40, size=400), rng.choice([0, 0.1, 1, 7], 400)
    model = machine(gamma=0.5).fit(X[rows], y[rows], weights)
    assert_optimal(model, X[rows], y[rows], weights)


def test_class_weight_is_sample_weight():
    X, y = clusters(k=3)
    model = raw(fastsvm.SVC, gamma=0.3, class_weight={0: 3, 2: 0.5}).fit(X, y)
    want = raw(fastsvm.SVC, gamma=0.3).fit(X, y, np.array([3, 1, 0.5])[y])
    assert_array_equal(model.class_weight_, [3, 1, 0.5])
    assert_array_equal(scores(model, X), scores(want, X))


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("machine", MACHINES[:2])
def test_classes_without_weight_keep_their_place_and_never_win(machine, probability):
    X, y = clusters(200, k=4, gap=3)
    kept = y % 2 == 1
    model = machine(probability=probability, tol=1e-6).fit(X, y, kept)
    want = machine(probability=probability, tol=1e-6).fit(X[kept], y[kept])
    assert_array_equal(model.classes_, [0, 1, 2, 3])
    assert_array_equal(model.n_support_[[0, 2]], 0)
    assert set(model.predict(X)) == {1, 3}
    assert np.mean(model.predict(X) == want.predict(X)) > (0.95 if probability else 0.999)


@each_machine
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1e12)])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_rbf_ignores_a_shift(machine, dtype, offset, storage):
    X, y = clusters()
    X = np.round(X * 64) / 64
    moved = storage((X + offset).astype(dtype))
    want = scores(machine(tol=1e-6).fit(X, y), X)
    assert_allclose(scores(machine(tol=1e-6).fit(moved, y), moved), want, atol=1e-3)


@pytest.mark.parametrize("machine", MACHINES[:4])
def test_linear_kernel_ignores_a_shift(machine):
    X, y = clusters(gap=3)
    want = scores(machine(kernel="linear", tol=1e-6).fit(X, y), X)
    model = machine(kernel="linear", tol=1e-6).fit(X + 1e8, y)
    assert_allclose(scores(model, X + 1e8), want, atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("unit", [1e-100, 1e-25, 1e25, 1e100])
def test_default_gamma_ignores_the_unit(kernel, unit):
    X, y = clusters()
    want, model = (fastsvm.SVC(kernel=kernel, tol=1e-6).fit(X * u, y) for u in (1, unit))
    assert_allclose(model.decision_function(X * unit), want.decision_function(X), atol=1e-3)
    assert_array_equal(model.predict(X * unit), want.predict(X))


@pytest.mark.parametrize("unit", [1e-30, 1e-10, 1e10, 1e30])
def test_linear_kernel_in_any_unit(unit):
    X, y = clusters()
    want = fastsvm.SVC(kernel="linear", tol=1e-6).fit(X, y).decision_function(X)
    model = fastsvm.SVC(kernel="linear", tol=1e-6, C=unit**-2).fit(X * unit, y)
    assert_allclose(model.decision_function(X * unit), want, atol=1e-3)


def test_regression_in_small_units_and_far_from_zero():
    X, _ = clusters()
    y = np.sin(X[:, 0])
    want = fastsvm.SVR(tol=1e-6).fit(X, y).predict(X)
    small = fastsvm.SVR(C=1e-6, epsilon=1e-7).fit(X, y * 1e-6)
    assert_allclose(small.predict(X) * 1e6, want, atol=5e-3)
    assert_allclose(fastsvm.SVR().fit(X, y + 1e9).predict(X) - 1e9, want, atol=5e-3)


@pytest.mark.parametrize("machine", [fastsvm.NuSVC, fastsvm.OneClassSVM])
def test_nu_ignores_the_unit_of_weights(machine):
    X, y = clusters(200)
    want = machine(tol=1e-6).fit(X, y).decision_function(X)
    got = machine().fit(X, y, np.full(200, 1e-6)).decision_function(X)
    assert_allclose(got / np.abs(got).max(), want / np.abs(want).max(), atol=5e-3)


def test_one_wild_row_spoils_no_other():
    X, y = clusters(200)
    models = [fastsvm.SVC(gamma=0.5).fit(np.r_[[[far] * 4], X], np.r_[0, y]) for far in (1e2, 1e9)]
    assert_allclose(*(model.decision_function(X) for model in models), atol=5e-3)


def test_hopelessly_scaled_polynomial_ends_with_a_warning():
    X, y = clusters(80, d=2, gap=0.1)
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        model = fastsvm.SVC(kernel="poly", gamma=1, degree=4).fit(X + 100, y)
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X + 100)).all()


@each_machine
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("X", [np.full((6, 3), 0.1), sp.csr_array((6, 3)), np.eye(2)])
@pytest.mark.filterwarnings("ignore:NuSVC stopped early")
def test_degenerate_rows_have_an_answer(machine, kernel, X):
    model = machine(kernel=kernel).fit(X, np.arange(X.shape[0]) % 2)
    assert np.isfinite(scores(model, X)).all()
    assert model.predict(sp.csr_array((20, X.shape[1]))).shape == (20,)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed", lambda A, B: A @ B.T])
def test_no_support_vectors(kernel):
    X = np.eye(30)
    model = fastsvm.SVR(kernel=kernel, epsilon=5).fit(X, np.linspace(1, 3, 30))
    assert model.dual_coef_.shape == (1, 0)
    assert_allclose(model.predict(X), 2)


def test_one_row_for_each_class():
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert_array_equal(fastsvm.SVC().fit(X, np.arange(40)).predict(X), np.arange(40))


@pytest.mark.parametrize("offset", [0, 100, 1e8])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_linear_kernel_with_more_pairs_than_vectors(offset, storage):
    X, y = clusters(40, 9, k=20, gap=4)
    want = raw(fastsvm.SVC, kernel="linear", tol=1e-7).fit(X, y)
    model = clone(want).fit(storage(X + offset), y)
    assert_allclose(
        scores(model, storage(X + offset)), X @ want.coef_.T + want.intercept_, atol=1e-4
    )
    assert_array_equal(model.predict(X + offset), want.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"C": 0},
        {"C": np.nan},
        {"C": "1"},
        {"gamma": -1},
        {"gamma": "large"},
        {"kernel": "gauss"},
        {"degree": 2.5},
        {"coef0": np.inf},
        {"tol": 0},
        {"cache_size": -1},
        {"max_iter": -2},
        {"max_time": 0},
        {"n_jobs": 0},
        {"probability": "yes"},
        {"decision_function_shape": None},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": {"0": 2}},
    ],
    ids=str,
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fastsvm.SVC(**params).fit(X, y)


@pytest.mark.parametrize("machine", MACHINES)
def test_overflow_is_an_error(machine):
    with pytest.raises(ValueError, match="overflows"):
        machine(kernel="poly", gamma=1, degree=200).fit(X * 100, y)
    with pytest.raises(ValueError, match="overflows on row 2"):
        machine(kernel="poly").fit(X, y).predict(
            X * np.where(np.arange(20) == 2, 1e200, 1)[:, None]
        )


@pytest.mark.parametrize("C", [1e-300, 1e30, 1e300])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extreme_costs_end_in_a_finite_model_or_an_error(C, kernel):
    try:
        outcome = np.isfinite(
            fastsvm.SVC(C=C, kernel=kernel).fit(*clusters(60)).decision_function(X)
        )
    except ValueError as error:
        outcome = "overflows" in str(error)
    assert np.all(outcome)


@pytest.mark.parametrize("machine", MACHINES)
def test_parameters_can_be_copied_from_scikit_learn(machine):
    X, y = clusters()
    theirs = getattr(sklearn.svm, machine.__name__)().fit(X, y)
    ours = machine(**theirs.get_params()).fit(X, y)
    assert scores(ours, X) == pytest.approx(scores(theirs, X), abs=0.03)
    assert not hasattr(ours, "predict_proba")
