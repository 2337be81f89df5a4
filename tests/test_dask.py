"""Fits on partitions, under Dask's local scheduler. `test_cluster.py` has worker processes."""

import logging
import pickle
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm as fs
from fastsvm._engine import pace
from fastsvm.dask import _kernel, _partitions, fit, predict
from fastsvm.linear_model import _lasso
from tests.helpers import (
    MACHINES,
    assert_optimal,
    clusters,
    raw,
    run_python,
    scores,
    sparse_clusters,
)
from tests.test_linear import sample_hessians

UNEVEN = (0, 3, 0, 170, 1, 66, 0)
N = sum(UNEVEN)


@pytest.fixture(autouse=True)
def _partitions_as_given(monkeypatch):
    """Small partitions are not joined, and small scans are not done by the driver."""
    monkeypatch.setattr(_partitions, "JOINED_BYTES", 0)
    monkeypatch.setattr(_kernel, "TRIP_CYCLES", 0)
    monkeypatch.setattr(_kernel, "POOL_SIZE", 100)
    with dask.config.set(scheduler="sync"):
        yield


def split(X, sizes=UNEVEN):
    return da.from_array(X, (sizes, *X.shape[1:]), asarray=False)


def by_class(estimator, k=2, make=clusters):
    """Rows that are sorted by their targets, so that most partitions have a single class."""
    X, y = make(N, k=k)
    y = X[:, 1] + y if is_regressor(estimator) else y
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def weights_with_gaps():
    weights = np.random.default_rng(0).integers(4, size=N).astype(float)
    weights[:3] = 0  # a whole partition
    return weights


def assert_same_model(spread, X, y, tol=1e-6, **options):
    alone = clone(spread).fit(X, y, **options)
    assert vars(spread).keys() == vars(alone).keys()
    assert_allclose(spread.objective_, alone.objective_, rtol=tol)
    assert_allclose(scores(pickle.loads(pickle.dumps(spread)), X), scores(alone, X), atol=tol**0.5)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("sparse", [False, True])
def test_kernel_machines_reach_the_same_optimum(machine, sparse):
    model, weights = raw(machine, tol=1e-6), weights_with_gaps()
    X, y = by_class(model, 3, sparse_clusters if sparse else clusters)
    X = sp.csr_matrix(X) if sparse else X
    assert fit(model, split(X), split(y), split(weights)) is model
    assert_optimal(model, X, y, weights)
    assert_same_model(model, X, y, sample_weight=weights)
    assert (model.support_vectors_ != X[model.support_]).sum() == 0


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "linear"},
        {"kernel": "poly", "coef0": 1.0, "degree": 2},
        {"class_weight": "balanced", "C": 100},
        {"probability": True},
        {"cache_size": 0.001},
        {"C": np.inf, "gamma": 2},
    ],
    ids=str,
)
def test_kernel_parameters_are_honoured(params):
    model = fs.SVC(tol=1e-6, **params)
    X, y = by_class(model)
    assert_same_model(fit(model, split(X), y), X, y)
    assert_allclose(model.probA_, clone(model).fit(X, y).probA_, rtol=0.2)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 60), max_size=5), st.integers(0, 9), st.sampled_from([0, 1e6]))
def test_any_cuts_through_repeated_rows(cuts, seed, offset):
    X, y = clusters(60, 2, seed=seed)
    X, sizes = X.round() + offset, tuple(np.diff([0, *sorted(cuts), 60]).tolist())
    for model in (fs.SVC(tol=1e-7), fs.SVC(kernel="linear", tol=1e-7)):
        fit(model, split(X, sizes), y)
        assert_allclose(model.objective_, clone(model).fit(X, y).objective_, rtol=1e-6)


def test_most_rows_never_leave_their_partitions(monkeypatch, caplog):
    X, y = clusters(20_000, 30, gap=6)
    fetched, select = [], _partitions._select
    monkeypatch.setattr(
        _partitions, "_select", lambda block, *at: fetched.append(len(at[0])) or select(block, *at)
    )
    with caplog.at_level(logging.INFO, "fastsvm.dask"):
        assert_optimal(fit(fs.SVC(), da.from_array(X, (7000, 11)), y), X, y)
    assert 0 < sum(fetched) < len(X) / 10
    assert caplog.records[-1].args["received"] < X.nbytes / 2


def test_warm_starts_and_checkpoints(tmp_path):
    X, y = by_class(fs.SVC())
    model = fit(fs.SVC(warm_start=True), split(X), y, checkpoint=tmp_path / "fit")
    assert fit(model, split(X), y).n_iter_ == 0


LINEAR = [
    (fs.LinearSVC(), 2),
    (fs.LinearSVC(loss="hinge", class_weight="balanced"), 3),
    (fs.LinearSVC(penalty="l1", intercept_scaling=2), 3),
    (fs.LinearSVC(multi_class="crammer_singer", C=0.1), 3),
    (fs.LinearSVR(epsilon=0.1), 2),
    (fs.LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False), 2),
    (fs.LogisticRegression(), 2),
    (fs.LogisticRegression(C=10), 3),
    (fs.LogisticRegression(l1_ratio=0.5), 3),
    (fs.LogisticRegression(l1_ratio=1), 2),
]


@pytest.mark.parametrize(("model", "k"), LINEAR, ids=repr)
@pytest.mark.parametrize("sparse", [False, True])
def test_linear_models_reach_the_same_optimum(model, k, sparse):
    model, weights = clone(model).set_params(tol=1e-6), weights_with_gaps()
    X, y = by_class(model, k, partial(sparse_clusters, d=60) if sparse else clusters)
    X = sp.csr_matrix(X) if sparse else X
    assert_same_model(fit(model, split(X), y, weights), X, y, 1e-5, sample_weight=weights)


@pytest.mark.parametrize(("model", "k"), LINEAR[1:3] + LINEAR[6:9], ids=repr)
@pytest.mark.parametrize("hessian", ["sampled", "diagonal"])
def test_rough_hessians_lead_to_the_same_optimum(model, k, hessian, monkeypatch):
    sample_hessians(monkeypatch, 20)
    monkeypatch.setattr(pace, "MAX_GRAM_SIDE", 99 * (hessian == "sampled"))
    monkeypatch.setattr(_lasso, "SAMPLE_ENTRIES", 0)
    X, y = by_class(model, k)
    assert_same_model(fit(clone(model), split(X, (100, N - 100)), y), X, y, 1e-4)


def test_a_linear_fit_brings_back_nothing_by_row(caplog):
    X, y = clusters(50_000)
    with caplog.at_level(logging.INFO, "fastsvm.dask"):
        assert_same_model(fit(fs.LogisticRegression(), split(X, 20_000), y), X, y, 1e-4)
    assert caplog.records[-1].args["received"] < len(X)


@pytest.mark.parametrize(
    "model",
    [fs.LinearSVC(probability=True), fs.OneVsRestClassifier(fs.LogisticRegression())],
    ids=repr,
)
def test_linear_probabilities(model):
    X, y = by_class(model, 3)
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(fit(model, split(X, 120), y).predict_proba(X), expected, atol=0.02)


@pytest.mark.parametrize(
    "model",
    [
        fs.MultinomialNB(),
        fs.ComplementNB(),
        fs.BernoulliNB(binarize=1),
        fs.GaussianNB(),
        fs.CategoricalNB(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("sizes", [UNEVEN, (3,) * (N // 3)], ids=["uneven", "many"])
def test_naive_bayes_merges_its_statistics(model, sizes):
    (X, y), weights = by_class(model, 3), weights_with_gaps()
    X = sp.csr_array(abs(X).round())
    spread = fit(clone(model), split(X, sizes), y, weights)
    assert_allclose(spread.predict_proba(X), model.fit(X, y, weights).predict_proba(X), atol=1e-12)


def test_categories_that_only_some_partitions_have():
    table = pd.DataFrame({"colour": list("rrrrggggbbbb"), "size": [0, 1, 2] * 4})
    y = pd.Series(list("xxxxxxyyyyyy"))
    frame = dd.from_pandas(table, npartitions=3)
    model = fit(fs.CategoricalNB(), frame, dd.from_pandas(y, npartitions=2))
    expected = fs.CategoricalNB().fit(table, y).predict_proba(table)
    assert_allclose(predict(model, frame, method="predict_proba").compute(), expected)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"average": True},
        {"penalty": "elasticnet"},
        {"early_stopping": True},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_one_partition_is_the_plain_perceptron(params):
    X, y = clusters(N, k=3)
    spread, alone = fit(fs.Perceptron(**params), split(X, N), y), fs.Perceptron(**params).fit(X, y)
    assert vars(spread).keys() == vars(alone).keys()
    assert spread.mistakes_ == alone.mistakes_
    assert_allclose(spread.coef_, alone.coef_, rtol=1e-6)
    for model in (spread, alone):
        model.set_params(early_stopping=False, class_weight=None).partial_fit(X, y)
    assert_allclose(spread.coef_, alone.coef_, rtol=1e-6)


def test_an_epoch_of_mixing_is_the_mean_of_the_partitions_epochs():
    (X, y), model = clusters(N), fs.Perceptron(max_iter=1, tol=None, shuffle=False)
    parts = [clone(model).fit(X[own], y[own]).coef_ for own in (slice(40), slice(40, N))]
    assert_allclose(fit(model, split(X, (40, 0, N - 40)), y).coef_, np.mean(parts, axis=0))


def test_mixing_separates_classes_that_no_partition_has_both_of():
    X, y = clusters(N, gap=9)
    X, y = X[y.argsort()], np.sort(y)
    model = fit(fs.Perceptron(tol=None), split(X, (N // 2, 0, 20, N // 2 - 20)), y)
    assert model.score(X, y) == 1
    assert model.mistakes_[-1] == 0


@pytest.mark.parametrize(
    "search",
    [
        fs.SVCCV(tol=1e-6, cv=3),
        fs.SVRCV(Cs=[1, 9], gammas=[0.1], tol=1e-6, scoring="neg_mean_absolute_error"),
    ],
    ids=["adaptive", "listed"],
)
def test_a_search_finds_the_same_scores(search):
    (X, y), weights, groups = by_class(search), weights_with_gaps(), np.arange(N) % 7
    spread = fit(clone(search), split(X), y, weights, groups=split(groups))
    search.fit(X, y, weights, groups)
    assert spread.best_params_ == search.best_params_
    assert spread.n_features_in_ == spread.best_estimator_.n_features_in_ == X.shape[1]
    for name in ("param_C", "param_gamma", "split0_test_score", "split2_test_score"):
        assert_allclose(spread.cv_results_[name], search.cv_results_[name], atol=1e-4)
    assert_allclose(scores(spread, X), scores(search, X), atol=1e-3)


@pytest.mark.parametrize("wrapper", [fs.OneVsRestClassifier, fs.OneVsOneClassifier])
@pytest.mark.parametrize(
    "member",
    [
        fs.SVC(gamma=0.3, tol=1e-7),
        fs.NuSVC(nu=0.3, tol=1e-7),
        fs.DecisionTreeClassifier(random_state=0),
        make_pipeline(StandardScaler(), sklearn.svm.SVC()),
    ],
    ids=lambda member: type(member).__name__,
)
def test_wrappers_spread_their_members(wrapper, member):
    X, y = by_class(member, 4)
    spread, alone = fit(wrapper(member), split(X), y), wrapper(member).fit(X, y)
    assert_array_equal(spread.predict(X), alone.predict(X))
    assert_allclose(scores(spread, X), scores(alone, X), atol=1e-4)
    assert_allclose(scores(spread.estimators_[-1], X), scores(alone.estimators_[-1], X), atol=1e-4)


def test_several_labels_for_rows_in_this_process():
    X, _ = clusters(N)
    Y, model = sp.csr_matrix(X > 0), fs.OneVsRestClassifier(fs.SVC(tol=1e-7))
    expected = clone(model).fit(X, Y).predict(X).toarray()
    assert_array_equal(predict(fit(model, X.tolist(), Y), split(X)).compute(), expected)


@pytest.mark.parametrize(
    "model", [fs.SVC(), fs.LinearSVR(), fs.GaussianNB(), fs.Perceptron()], ids=repr
)
def test_dataframes_with_partitions_of_unknown_size(model):
    X, y = clusters(N)
    labels = np.array(["no", "yes"])[y] if is_classifier(model) else y
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=labels, row=np.arange(N))
    frame = dd.from_pandas(table, npartitions=4).query("row >= 70")
    fit(model, frame[list("abcd")], frame.y)
    assert model.feature_names_in_.tolist() == list("abcd")
    expected = model.predict(table[list("abcd")][70:])
    assert_array_equal(predict(model, frame[list("abcd")]).compute(), expected)
    assert fit(model, frame[list("abcd")].to_dask_array(), labels[70:]).n_features_in_ == 4


def test_predictions_are_lazy_and_keep_the_model_of_their_time():
    (X, y), seen = clusters(N, k=3), []
    model = fs.SVC(probability=True).fit(X, y)
    rows = split(X).map_blocks(lambda block: seen.append(len(block)) or block, meta=X[:0])
    lazy = {method: predict(model, rows, method=method) for method in ("predict", "predict_proba")}
    expected = {method: getattr(model, method)(X) for method in lazy}
    model.fit(X, y > 0)
    assert not seen
    for method, result in lazy.items():
        assert (result.shape, result.dtype) == (expected[method].shape, expected[method].dtype)
        assert_array_equal(result.compute(), expected[method])


def test_predictions_for_text():
    texts, y = np.array(["good film", "bad film", "good", "bad"], object), [1, 0, 1, 0]
    model = make_pipeline(fs.CountVectorizer(), fs.MultinomialNB()).fit(texts, y)
    assert predict(model, split(texts, 3)).compute().tolist() == y
    assert predict(model, dd.from_pandas(pd.Series(texts), 2)).compute().tolist() == y


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fs.DecisionTreeClassifier(), "fastsvm's DecisionTreeClassifier cannot"),
        (fs.MLPClassifier(), "MLPClassifier cannot"),
        (fs.KernelPerceptron(), "KernelPerceptron cannot"),
        (sklearn.svm.SVC(), "sklearn's SVC cannot"),
        (fs.SVC(kernel="precomputed"), "built-in kernel"),
        (fs.SVCCV(kernel=np.inner), "built-in kernel"),
        (fs.OneVsOneClassifier(fs.SVC(kernel="precomputed")), "built-in kernel"),
        (fs.SVC(C=-1), "'C' parameter"),
    ],
)
def test_refusals(model, message):
    X, y = clusters(N)
    with pytest.raises((TypeError, ValueError), match=message):
        fit(model, split(X), y)


@pytest.mark.parametrize(
    "model", [fs.SVC(), fs.LinearSVC(), fs.GaussianNB(), fs.Perceptron()], ids=repr
)
def test_bad_input_leaves_the_last_model(model):
    X, y = clusters(N)
    before, spoilt = model.fit(X[:, :2], y).predict(X[:, :2]), X.copy()
    spoilt[-1, -1] = np.nan
    ragged = split(X).map_blocks(lambda block: block[:, : 3 + (len(block) < 9)], meta=X[:0])
    for rows, labels, message in [
        (split(spoilt), y, "NaN"),
        (split(X), y[1:], "inconsistent numbers"),
        (split(X), y * 0, "one class"),
        (split(X), None, "requires y"),
        (split(X)[:0], y[:0], "0 rows"),
        (split(X)[:, 0], y, "2D|2-dimensional"),
        (ragged, y, "3 features"),
        (dask.delayed(X), y, "Dask array or DataFrame"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            fit(model, rows, labels)
    assert_array_equal(model.predict(X[:, :2]), before)


def test_bad_predictions_are_refused_at_once():
    X, y = clusters(N)
    with pytest.raises(NotFittedError):
        predict(fs.SVC(), split(X))
    with pytest.raises(ValueError, match="3 features"):
        predict(fs.SVC().fit(X, y), split(X[:, 1:]))
    with pytest.raises(ValueError, match="method must be"):
        predict(fs.SVC().fit(X, y), split(X), method="fit")


@pytest.mark.parametrize("kind", [fs.SVC, fs.SVCCV, fs.LogisticRegression, fs.Perceptron])
def test_max_time_leaves_a_usable_model(kind):
    X, y = clusters(N)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = fit(kind(max_time=1e-9), split(X), y)
    assert model.predict(X).shape == y.shape


@pytest.mark.parametrize(
    "model",
    [fs.SVC(n_jobs=3, cache_size=0.05), fs.Perceptron(), fs.OneVsRestClassifier(fs.SVC())],
    ids=repr,
)
def test_threads_repeat_to_the_bit_and_the_model_can_be_saved(model, tmp_path):
    X, y = clusters(900, k=3)
    with dask.config.set(scheduler="threads"):
        first, second = (fit(clone(model), split(X, 250), y) for _ in range(2))
    fs.save(second, tmp_path / "model")
    assert_array_equal(scores(fs.load(tmp_path / "model"), X), scores(first, X))


def test_blocks_of_mixed_storage():
    class Foreign:
        """As much of the `sparse` package's arrays as is used."""

        def __init__(self, block):
            self.shape, self.to_scipy_sparse = block.shape, partial(sp.coo_matrix, block)

    X, y = clusters(N)
    blocks = [Foreign(X[:80]), sp.csc_array(X[80:160]), X[160:]]
    rows = da.concatenate([da.from_delayed(dask.delayed(b), b.shape, float) for b in blocks])
    for model in (fs.SVC(tol=1e-7), fs.LinearSVC(tol=1e-9), fs.GaussianNB()):
        expected = clone(model).fit(X, y).predict(X)
        assert_array_equal(predict(fit(model, rows, y), rows).compute(), expected)


def test_a_fit_leaves_dask_usable_in_a_fresh_process():
    result = run_python(
        "import dask.array as da, fastsvm.dask; X = da.eye(4, chunks=2)\n"
        "print(fastsvm.dask.predict(fastsvm.dask.fit(fastsvm.SVC(), X, [0, 0, 1, 1]), X).compute())"
    )
    assert (result.stdout, result.stderr) == ("[0 0 1 1]\n", "")
