"""The wrappers against scikit-learn's, with and without shared kernel values."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.multiclass
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm.multiclass import _wrapper
from tests.helpers import clusters, run_python, sparse_clusters

WRAPPERS = [fastsvm.OneVsOneClassifier, fastsvm.OneVsRestClassifier]
each_wrapper = pytest.mark.parametrize("wrapper", WRAPPERS)


def theirs(wrapper, estimator):
    return getattr(sklearn.multiclass, wrapper.__name__)(estimator)


def labelled(n=200):
    X, _ = sparse_clusters(n)
    return sp.csr_array(X), np.c_[X[:, 1:3] > 0.5, X[:, 3:6] != 0, np.zeros(n), np.ones(n)].astype(
        int
    )


@each_wrapper
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [
        fastsvm.SVC(tol=1e-7),
        fastsvm.SVC(tol=1e-7, gamma=0.1, class_weight="balanced", cache_size=0.05),
        fastsvm.SVC(tol=1e-7, kernel="linear", class_weight={1: 3}),
        fastsvm.SVC(tol=1e-7, kernel=rbf_kernel),
        fastsvm.SVC(tol=1e-7, kernel="precomputed"),
        fastsvm.NuSVC(tol=1e-7, nu=0.2, gamma=0.3),
        fastsvm.LinearSVC(tol=1e-10),
        LogisticRegression(),
    ],
)
def test_equal_to_scikit_learns_wrappers(wrapper, k, estimator):
    X, y = clusters(170, k=k, gap=2)
    X, y = X[np.r_[:150, :20]], np.array(list("dbca"))[y[np.r_[:150, :20]]]
    X = rbf_kernel(X) if getattr(estimator, "kernel", "") == "precomputed" else X
    got, want = wrapper(estimator).fit(X, y), theirs(wrapper, estimator).fit(X, y)
    assert_allclose(got.decision_function(X), want.decision_function(X), atol=1e-4)
    assert np.sum(got.predict(X) != want.predict(X)) <= 1  # a row on two margins is a tie
    for member, twin in zip(got.estimators_, want.estimators_, strict=True):
        assert member.get_params() == twin.get_params()
        assert_allclose(member.intercept_, twin.intercept_, atol=1e-4)
        if getattr(member, "gamma_", None):
            assert_array_equal(member.support_, twin.support_)


@each_wrapper
@pytest.mark.parametrize(
    "estimator", [fastsvm.SVC(gamma=0.3), fastsvm.SVC(), fastsvm.LinearSVC()], ids=str
)
def test_members_keep_their_own_settings(wrapper, estimator, capsys):
    model = wrapper(estimator, n_jobs=1, verbose=True).fit(*clusters(k=3))
    assert "100%" in capsys.readouterr().err
    assert all(member.get_params() == estimator.get_params() for member in model.estimators_)
    assert (estimator.n_jobs, estimator.verbose) == (None, False)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, pd.DataFrame])
def test_pairs_side_by_side_are_the_pairs_fitted_alone(storage):
    X, y = clusters(1600, 8, k=4)
    weights = np.arange(len(y)) % 3
    estimator = fastsvm.SVC(probability=True, random_state=np.random.RandomState(3))
    model = fastsvm.OneVsOneClassifier(estimator, n_jobs=3).fit(storage(X), y, weights)
    for member, pair in zip(model.estimators_, combinations(range(4), 2), strict=True):
        rows = np.isin(y, pair)
        alone = clone(estimator).fit(storage(X[rows]), y[rows] == pair[1], weights[rows])
        assert vars(member).keys() == vars(alone).keys()
        assert member.gamma_ == alone.gamma_
        assert_array_equal(member.predict_proba(X), alone.predict_proba(X))


def test_pairs_side_by_side_share_a_clock_and_a_warning():
    X, y = clusters(4000, 12, k=4, gap=0.01)
    with pytest.warns(ConvergenceWarning, match="6 of 6 problems.*max_time") as seen:
        model = fastsvm.OneVsOneClassifier(fastsvm.SVC(C=1e4, max_time=1e-9)).fit(X, y)
    assert len(seen) == 1
    assert np.isfinite(model.decision_function(X[:9])).all()


@each_wrapper
def test_members_share_kernel_values(wrapper):
    X, y = clusters(600, k=6)
    asked = []

    def kernel(A, B):
        asked.append(len(A) * len(B))
        return rbf_kernel(A, B)

    def cost(model):
        asked.clear()
        model.fit(X, y)
        fitting = sum(asked)
        model.predict(X)
        return np.array([fitting, sum(asked) - fitting])

    estimator = fastsvm.SVC(kernel=kernel)
    assert (cost(wrapper(estimator)) < 0.7 * cost(theirs(wrapper, estimator))).all()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix, lambda Y: 2 * Y - 1])
@pytest.mark.parametrize("estimator", [fastsvm.SVC(C=5, tol=1e-7), RidgeClassifier()], ids=str)
@pytest.mark.filterwarnings("ignore:Label .* is present in all")
def test_multi_label_with_constant_columns(storage, estimator):
    X, Y = labelled()
    model = fastsvm.OneVsRestClassifier(estimator).fit(X, storage(Y))
    want = sklearn.multiclass.OneVsRestClassifier(estimator).fit(X, Y)
    predicted = model.predict(X)
    assert model.multilabel_
    assert sp.issparse(predicted) == (storage is sp.csr_matrix)
    assert_array_equal(sp.csr_array(predicted).toarray(), want.predict(X))
    assert_allclose(
        model.decision_function(X)[:, :-2], want.decision_function(X)[:, :-2], atol=1e-4
    )


def test_labels_too_many_for_the_cache_take_turns_with_it():
    X, y = clusters(900, 150, k=4, gap=3)
    small, large = (
        fastsvm.OneVsRestClassifier(fastsvm.SVC(cache_size=size, tol=1e-5)).fit(X, y)
        for size in (2.5, None)
    )
    assert_allclose(small.decision_function(X), large.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("estimator", [fastsvm.SVC(probability=True), GaussianNB()], ids=str)
def test_predictions_follow_probabilities(estimator):
    X, y = clusters(300, k=4)
    model = fastsvm.OneVsRestClassifier(estimator).fit(X, y)
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(model.predict(X), chances.argmax(axis=1))
    each = np.column_stack([member.predict_proba(X)[:, 1] for member in model.estimators_])
    assert_allclose(chances, each / each.sum(axis=1, keepdims=True))
    X, Y = labelled()
    model.fit(X.toarray(), Y)
    assert_array_equal(model.predict(X.toarray()), model.predict_proba(X.toarray()) > 0.5)
    assert_array_equal(model.predict(X.toarray())[:, -2:], Y[:, -2:])


@each_wrapper
@pytest.mark.parametrize(
    "estimator", [fastsvm.SVC(gamma=0.3, tol=1e-8), fastsvm.SVC(tol=1e-8), GaussianNB()], ids=str
)
def test_a_class_without_weight_is_as_if_absent(wrapper, estimator):
    X, y = clusters(120, k=4)
    weights = np.arange(120) % 3 * (y != 2)
    want = wrapper(estimator).fit(X.repeat(weights, 0), y.repeat(weights)).predict(X)
    assert_array_equal(wrapper(estimator).fit(X, y, weights).predict(X), want)


@each_wrapper
def test_members_may_be_text_pipelines_or_regressors(wrapper):
    texts, topics = ["red rose", "red wine", "blue sky", "blue sea", "green tea"], list("rrbbg")
    for last in (MultinomialNB(alpha=0.1), LinearRegression()):
        model = wrapper(make_pipeline(CountVectorizer(), last)).fit(texts, topics)
        assert_array_equal(model.predict(texts), topics)


@each_wrapper
def test_processes_give_the_same_members(wrapper, monkeypatch):
    X, y = clusters(k=4)
    want = wrapper(SGDClassifier(random_state=0), n_jobs=1).fit(X, y).decision_function(X)
    monkeypatch.setattr(_wrapper, "PROCESS_SECONDS", 0)
    got = wrapper(SGDClassifier(random_state=0), n_jobs=2).fit(X, y).decision_function(X)
    assert_array_equal(got, want)


@each_wrapper
def test_partial_fit_in_chunks_of_one_class(wrapper):
    X, y = clusters(k=3)
    X, model = np.abs(X), wrapper(MultinomialNB())
    with pytest.raises(ValueError, match="first call"):
        model.partial_fit(X, y)
    for label in range(3):
        model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    assert_array_equal(model.predict(X), wrapper(MultinomialNB()).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X, y + 1)


def test_a_silent_fit_leaves_no_thread():
    code = """
import threading, fastsvm
fastsvm.OneVsRestClassifier(fastsvm.GaussianNB()).fit([[0], [1], [2]], [0, 1, 2])
print(threading.active_count())
"""
    assert run_python(code).stdout.strip() == "1"


def test_several_columns_of_classes_are_refused():
    X, y = clusters(k=3)
    with pytest.raises(ValueError, match="only 0 and 1"):
        fastsvm.OneVsRestClassifier(fastsvm.SVC()).fit(X, np.c_[y, y])
