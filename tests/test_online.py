"""The theory of the online linear learners, and their agreement with scikit-learn."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastsvm import Adaline, MLPClassifier, Perceptron, SGDClassifier, Winnow
from tests.helpers import clusters, needs_current_peer

LOSSES = "log_loss modified_huber squared_hinge perceptron squared_error huber epsilon_insensitive"
FIVE = {"max_iter": 5, "tol": None}
SETTINGS = [
    *({"loss": loss, "learning_rate": "invscaling"} for loss in LOSSES.split()),
    {"loss": "squared_epsilon_insensitive", "learning_rate": "invscaling", "power_t": 0.3},
    *({"learning_rate": rate} for rate in ("optimal", "constant", "adaptive", "pa1", "pa2")),
    {"penalty": "l1", "alpha": 0.01, **FIVE},
    {"penalty": "elasticnet", "alpha": 0.01, **FIVE},
    {"average": True},
    {"average": 500},
    {"average": 10**6},
    {"alpha": 3.0},  # whose first step wipes the weights
    {"alpha": 30.0, "learning_rate": "constant", "average": True},
    {"early_stopping": True, "penalty": None, "validation_fraction": 0.2},
    {"class_weight": {0: 2.0}, "fit_intercept": False},
]


def least_squares(X, y, weights=None):
    """Scores, and their mean loss."""
    targets = np.where(y[:, None] == np.unique(y), 1.0, -1)[:, len(set(y)) == 2 :]
    A, roots = np.c_[X, np.ones(len(X))], np.sqrt(np.ones(len(X)) if weights is None else weights)
    scores = A @ np.linalg.lstsq(A * roots[:, None], targets * roots[:, None], rcond=None)[0]
    return scores.squeeze(), np.square(scores - targets).mean(axis=0).sum() / 2


@pytest.mark.parametrize("params", SETTINGS, ids=str)
@pytest.mark.parametrize(("k", "d"), [(2, 13), (3, 40), (11, 5)])
@needs_current_peer
def test_sgd_takes_scikit_learns_steps(params, k, d):
    X, y = clusters(200, d, k)
    weights = 1 + np.arange(200) % 3 / 2
    params = params | {"shuffle": k == 2, "random_state": 1}
    ours = SGDClassifier(**params).fit(X, y, sample_weight=weights)
    theirs = sklearn.linear_model.SGDClassifier(**params).fit(X, y, sample_weight=weights)
    assert ours.n_iter_ == theirs.n_iter_
    for name in ("decision_function", "predict_proba"):
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(ours, name):
            assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), 1e-6, 1e-7)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_scores_that_tie_but_for_rounding_fall_as_in_scikit_learn(storage):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-2, 3, (3000, 20)) / 10, rng.integers(2, size=3000)
    params = {"fit_intercept": False, **FIVE}
    theirs = sklearn.linear_model.Perceptron(**params).fit(X, y)
    assert_array_equal(Perceptron(**params).fit(storage(X), y).coef_, theirs.coef_)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_sgd_on_rare_columns_is_scikit_learns_sparse_model_in_any_storage(penalty):
    X = sp.random(200, 2000, 0.005, "csr", random_state=0)
    y, params = np.arange(200) % 3 > 0, {"penalty": penalty, "random_state": 0, **FIVE}
    want = sklearn.linear_model.SGDClassifier(**params).fit(X, y).decision_function(X)
    for Z in (X, X.toarray()):
        assert_allclose(SGDClassifier(**params).fit(Z, y).decision_function(X), want, atol=1e-9)


def test_the_perceptrons_worked_example():
    model = Perceptron(eta0=1 / 3, fit_intercept=False, shuffle=False, max_iter=1, tol=None)
    model.fit([[-1, 0.5], [0, 1]], [0, 1], coef_init=[0, 1])
    assert_allclose(model.coef_, [[1 / 3, 5 / 6]])
    assert_allclose(model.partial_fit([[-1, 0.5]], [0]).coef_, [[2 / 3, 2 / 3]])
    assert model.mistakes_ == [1, 1]
    assert model.predict([[0, 0]]) == [0]


@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from([0, 1.0]))
@settings(max_examples=25)
def test_novikoffs_bound(seed, d, margin):
    X = np.random.default_rng(seed).normal(size=(200, d))
    X = X[abs(X.sum(axis=1)) > 0.2 * np.sqrt(d)]
    y, gap = X.sum(axis=1) > 0, abs(X.sum(axis=1)).min() / np.sqrt(d)
    model = Perceptron(fit_intercept=False, margin=margin, tol=None, max_iter=10**4).fit(X, y)
    assert sum(model.mistakes_) <= (np.square(X).sum(axis=1).max() + 2 * margin) / gap**2
    assert (model.decision_function(X) * (2 * y - 1)).min() > margin
    assert model.mistakes_[-1] == 0
    assert margin or all(model.mistakes_[:-1])


def test_xor_defeats_the_perceptron():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    with pytest.warns(ConvergenceWarning, match="max_iter=200"):
        model = Perceptron(max_iter=200, n_iter_no_change=1000).fit(X, y)
    assert min(model.mistakes_) > 0
    assert model.score(X, y) <= 0.75


def test_hebbs_rule_sums_the_signed_rows():
    X, y = clusters(k=3)
    model, signs = Perceptron(rule="hebb").fit(X, y), np.where(y == np.c_[:3], 1, -1)
    assert_allclose(model.coef_, signs @ X)
    assert (model.n_iter_, model.intercept_.tolist()) == (1, [-30] * 3)


@pytest.mark.parametrize("penalty", [None, "elasticnet"])
def test_the_average_is_that_of_the_weights_after_each_row(penalty):
    X, y = clusters(40, k=3)
    model, history = Perceptron(penalty=penalty, alpha=0.01), []
    for i in range(40):
        history.append(model.partial_fit(X[[i]], y[[i]], [0, 1, 2]).coef_.copy())
    model.set_params(average=True, shuffle=False, max_iter=1, tol=None).fit(X, y)
    # A row's L1 penalty is paid after its weights are counted.
    assert_allclose(model.coef_, np.mean(history, axis=0), atol=5e-3 if penalty else 1e-12)


@pytest.mark.parametrize("d", [64, 4096])
def test_winnows_mistakes_on_a_disjunction_are_logarithmic(d):
    X = (np.random.default_rng(0).random((1000, d)) < 0.2).astype(np.uint8)
    y, bound = X[:, :3].any(axis=1), 2 + 3 * 3 * (1 + np.log2(d))
    for model in (Winnow(balanced=False, fit_intercept=False), Winnow()):
        assert sum(model.fit(X, y).mistakes_) <= bound
        assert model.score(X, y) == 1
    assert d < 100 or sum(Perceptron().fit(X, y).mistakes_) > 3 * bound


@pytest.mark.parametrize("balanced", [False, True])
def test_winnow_against_its_definition(balanced):
    X, y = clusters(100, 11)
    exponents, start = np.zeros(12), np.append(np.ones(11), -3)

    def weights():
        return 1.5**exponents - 1.5**-exponents if balanced else start * 1.5**exponents

    for x, sign in zip(np.c_[X, np.ones(100)], 2 * y - 1, strict=True):
        if sign * (weights() @ x) <= 0:
            exponents += sign * x / abs(x).max() * (1 if balanced else np.sign(start))
    model = Winnow(1.5, balanced=balanced, threshold=0 if balanced else 3, shuffle=False)
    model.partial_fit(X, y, [0, 1])
    assert_allclose(np.append(model.coef_, model.intercept_), weights(), atol=1e-12)


@pytest.mark.parametrize("balanced", [False, True])
def test_winnow_neither_overflows_nor_forgets_how_to_learn(balanced):
    model = Winnow(balanced=balanced, fit_intercept=False, margin=1e300, shuffle=False)
    for label in (0, 1):
        model.partial_fit(np.full((5000, 2), 1e9), np.full(5000, label), [0, 1])
        assert 0 < abs(model.coef_).min() <= abs(model.coef_).max() <= 2.0**400
    assert_array_equal(model.coef_, 2.0**400)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("eta0", [0.3, "auto"])
def test_the_batch_delta_rule_reaches_least_squares(k, eta0):
    X, y = clusters(k=k)
    weights = np.arange(90) % 4.0
    model = Adaline(eta0, batch=True, tol=1e-10).fit(X, y, sample_weight=weights)
    assert_allclose(model.decision_function(X), least_squares(X, y, weights)[0], atol=1e-8)
    assert (np.diff(model.loss_curve_) < 1e-12).all()


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
@pytest.mark.parametrize("batch", [False, True])
def test_adalines_own_step_converges_whatever_the_units(load, batch):
    X, y = load(return_X_y=True)
    best, X = least_squares(X, y)[1], (X + 2000) * np.geomspace(1e-6, 1e6, X.shape[1])
    scores = Adaline(batch=batch).fit(X, y).decision_function(X).reshape(len(X), -1)
    targets = np.where(y[:, None] == np.unique(y), 1, -1)[:, -scores.shape[1] :]
    assert np.square(scores - targets).mean(axis=0).sum() / 2 < best * (1.001 if batch else 1.04)


@pytest.mark.parametrize("d", [4, 400])
def test_adalines_own_step_suits_a_stream_of_single_rows(d):
    X, y = clusters(600, gap=3)
    X[0, 0] = 1e-9
    X = np.c_[X * ([1, 1e3, 1e-3, 1] if d == 4 else 1e4), np.zeros((600, d - 4))]
    model = Adaline()
    for i in range(600):
        model.partial_fit(X[[i]], y[[i]], [0, 1])
    assert np.mean((model.decision_function(X) + 1 - 2 * y) ** 2) / 2 < 1.2 * least_squares(X, y)[1]


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.parametrize("k", [2, 5])
def test_predict_is_the_most_probable_class_even_where_estimates_saturate(loss, k):
    X, y = clusters(k=k)
    model, Z = SGDClassifier(loss, fit_intercept=False).fit(X, y), np.r_[X, 1e3 * X, 1e-30 * X]
    assert_array_equal(model.predict_proba(Z).argmax(axis=1), model.predict(Z))
    assert_allclose(model.predict_proba(Z).sum(axis=1), 1)


def test_the_online_delta_rule_is_sgd_on_squared_error():
    X, y = clusters()
    params = {"eta0": 0.02, "random_state": 0, **FIVE}
    theirs = sklearn.linear_model.SGDClassifier(
        "squared_error", penalty=None, learning_rate="constant", **params
    )
    assert_allclose(Adaline(**params).fit(X, y).coef_, theirs.fit(X, y).coef_)


@pytest.mark.parametrize(
    ("model", "unit"),
    [
        (Adaline(0.01), 1e3),
        (Adaline(0.6), 1),
        (Adaline(0.01, batch=True), 1e3),
        (Adaline(1.4, batch=True), 1),
        (SGDClassifier("squared_error"), 1e300),
    ],
)
def test_divergence_is_an_error_that_leaves_no_model(model, unit):
    X, y = clusters()
    with pytest.raises(ValueError, match=r"diverged.*learning rate"):
        model.fit(X * unit, y)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    "model",
    [
        Perceptron(),
        Perceptron(average=30, margin=1),
        Winnow(),
        Winnow(balanced=False),
        Adaline(0.001),
        SGDClassifier("log_loss", alpha=0.1),
        SGDClassifier(penalty="elasticnet", alpha=0.01, average=True),
        SGDClassifier(penalty="elasticnet", alpha=2.0),
    ],
    ids=str,
)
@given(st.integers(1, 50), st.sampled_from([2, 3, 9, 35]), st.sampled_from([1, 7, 900, 8200]))
@settings(max_examples=12)
def test_sparse_chunks_equal_one_dense_pass(model, size, k, d):
    X, y = clusters(70, d, k)
    X *= np.random.default_rng(0).random(X.shape) < (0.002 if d > 100 else 0.7)
    X[:, 0] = 1 + y
    whole = sklearn.clone(model).set_params(shuffle=False, max_iter=1, tol=None)
    chunked = sklearn.clone(whole)
    for i in range(0, 70, size):
        chunked.partial_fit(sp.csr_array(X[i : i + size]), y[i : i + size], np.arange(k))
    whole.fit(X, y)
    assert_allclose(chunked.coef_, whole.coef_, 1e-7, 1e-9)
    assert_allclose(chunked.intercept_, whole.intercept_, 1e-7, 1e-9)
    assert chunked.t_ == whole.t_ == 71


@pytest.mark.parametrize("model", [SGDClassifier(penalty="l1", average=True), Winnow()], ids=str)
@pytest.mark.parametrize("store", [sp.csr_array, np.asfortranarray])
def test_long_rows_give_the_same_weights_in_any_storage(model, store):
    X, y = clusters(700, 500)
    X *= np.random.default_rng(0).random(X.shape) < 0.1
    model = sklearn.clone(model).set_params(**FIVE)
    assert_array_equal(sklearn.clone(model).fit(store(X), y).coef_, model.fit(X, y).coef_)


def test_an_empty_first_row_does_not_pass_for_rare_columns():
    model = SGDClassifier(learning_rate="constant").partial_fit([[0, 0]], [1], [0, 1])
    assert model.intercept_ == model.eta0


def test_a_chunk_that_fails_loses_nothing():
    X, y = sp.random(20, 5000, 0.001, "csr", random_state=0), np.arange(20) % 3
    model = SGDClassifier(penalty="elasticnet").partial_fit(X, y, [0, 1, 2])
    want = SGDClassifier(penalty="elasticnet").partial_fit(X, y, [0, 1, 2]).partial_fit(X, y)
    bad = X.copy()
    bad.data[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(bad, y)
    assert_array_equal(model.partial_fit(X, y).coef_, want.coef_)
    assert model.mistakes_ == want.mistakes_


@pytest.mark.parametrize("k", [2, 16])
def test_a_fit_holds_one_table_of_weights(k):
    X = sp.random(64, 200_000, 0.001, "csr", random_state=np.random.default_rng(0))
    tracemalloc.start()
    try:
        model = SGDClassifier(**FIVE).fit(X, np.arange(64) % k)
        assert tracemalloc.get_traced_memory()[1] < 1.2 * model.coef_.nbytes
    finally:
        tracemalloc.stop()


def test_warm_start_goes_on_from_sparsified_weights():
    X, y = clusters(k=3)
    model = Perceptron(shuffle=False, warm_start=True, **FIVE).fit(X, y).sparsify().fit(X, y)
    assert_array_equal(
        model.coef_, Perceptron(shuffle=False, max_iter=10, tol=None).fit(X, y).coef_
    )


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SGDClassifier(alpha=0), "alpha"),
        (SGDClassifier("log_loss", learning_rate="pa1"), "hinge"),
        (SGDClassifier(penalty="elasticnet", l1_ratio=None), "l1_ratio"),
        (Perceptron(class_weight={0: 0, 1: 0}), "class_weight"),
        (Winnow(1), "promotion"),
        (MLPClassifier((3, 0)), "hidden_layer_sizes"),
        (MLPClassifier((10**6, 10**9)), "memory"),
        (MLPClassifier(solver="lbfgs", dropout=0.5), "dropout"),
        (MLPClassifier(solver="sgd", learning_rate_init=1e200), "non-finite"),
    ],
)
def test_bad_parameters_are_named(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(*clusters())
