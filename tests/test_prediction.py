"""Scores, votes and probabilities of a fitted classifier."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

import fastsvm
from bench.quality import kernel_sums
from fastsvm.svm import _model
from tests.helpers import clusters, sparse_clusters

KERNELS = ["linear", "poly", "rbf", "sigmoid"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_scores_have_double_precision(kernel, storage):
    X, y = sparse_clusters()
    model = fastsvm.SVC(kernel=kernel, gamma=0.002).fit(storage(X), y)
    params = {"metric": kernel, "gamma": 0.002, "coef0": 0, "degree": 3}
    want = kernel_sums(X, X[model.support_], sp.csr_array(model.dual_coef_).toarray(), params)
    assert_allclose(model.decision_function(X), want[:, 0] + model.intercept_, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [1, 1e4])
@pytest.mark.parametrize("probability", [False, True])
def test_labels_follow_exact_scores_on_the_boundary(kernel, C, probability):
    X, y = clusters(200)
    model = fastsvm.SVC(kernel=kernel, C=C, probability=probability).fit(X, y)
    side = model.predict(X)
    inside, outside = X[side == 1][:40], X[side == 0][:40]
    for _ in range(30):  # bisect to far below single precision
        middle = (inside + outside) / 2
        exact = (
            np.diff(model.predict_proba(middle)) if probability else model.decision_function(middle)
        )
        positive = exact.reshape(-1, 1) > 0
        inside, outside = np.where(positive, middle, inside), np.where(positive, outside, middle)
    assert_array_equal(model.predict(np.r_[inside, outside]), [1] * 40 + [0] * 40)


def test_a_row_does_not_depend_on_its_company(monkeypatch):
    X, y = sparse_clusters(k=5)
    model = fastsvm.SVC(decision_function_shape="ovo").fit(X, y)
    together, labels = model.decision_function(X), model.predict(X)
    assert_array_equal(np.vstack([model.decision_function(row[None]) for row in X]), together)
    assert_array_equal(np.hstack([model.predict(row[None]) for row in X]), labels)
    monkeypatch.setattr(_model, "BATCH_SCORES", 1)
    assert_array_equal(model.decision_function(X), together)
    assert_array_equal(model.predict(X), labels)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_standings_equal_scikit_learn(break_ties):
    (X, y), (Z, _) = clusters(150, 5, 6, gap=0.5), clusters(1500, 5, 6, gap=0.5, seed=1)
    params = {"kernel": "linear", "tol": 1e-7, "break_ties": break_ties}
    model, peer = fastsvm.SVC(**params).fit(X, y), sklearn.svm.SVC(**params).fit(X, y)
    assert np.sum(model.predict(Z) != peer.predict(Z)) <= 1
    assert np.mean(np.abs(model.decision_function(Z) - peer.decision_function(Z)) > 1e-3) < 1e-3


def test_ties_go_by_score_whatever_the_classes_are_called():
    (X, y), (Z, _) = clusters(150, 5, 6, gap=0.5), clusters(1500, 5, 6, gap=0.5, seed=1)
    names = np.array(list("dafbec"))
    model = fastsvm.SVC(tol=1e-8).fit(X, y)
    labels = model.predict(Z)
    assert_array_equal(labels, model.decision_function(Z).argmax(axis=1))
    assert_array_equal(fastsvm.SVC(tol=1e-8).fit(X, names[y]).predict(Z), names[labels])
    assert (model.set_params(break_ties=False).predict(Z) != labels).any()


def test_a_score_of_zero():
    model = fastsvm.SVC(kernel="linear").fit([[0.0], [0.0]], ["a", "b"])
    assert model.decision_function([[5]]) == 0
    assert model.predict([[5]]) == "a"
    assert model.set_params(break_ties=False).predict([[5]]) == "b"


@pytest.mark.parametrize("machine", [fastsvm.SVC, fastsvm.NuSVC])
@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_are_as_good_as_libsvms(machine, k):
    (X, y), (Z, truth) = clusters(600, 6, k, gap=2), clusters(4000, 6, k, gap=2, seed=1)
    model = machine(probability=True).fit(X, y)
    peer = getattr(sklearn.svm, machine.__name__)(probability=True, random_state=0).fit(X, y)
    chances = model.predict_proba(Z)
    assert log_loss(truth, chances) < 1.02 * log_loss(truth, peer.predict_proba(Z))
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(model.predict(Z), chances.argmax(axis=1))
    assert_allclose(model.predict_log_proba(Z), np.log(chances))
    assert_allclose(model.probA_, peer.probA_, rtol=0.5)
    assert_allclose(model.intercept_, machine().fit(X, y).intercept_, atol=0.01)


@pytest.mark.parametrize("log_odds", [-1e-20, 0, 1e-20])
def test_probabilities_that_round_to_a_tie_agree_with_the_label(log_odds):
    X, y = clusters()
    model = fastsvm.SVC(probability=True).fit(X, y)
    model.probA_[:], model.probB_[:] = 0, log_odds
    assert_array_equal(model.predict(X), int(log_odds > 0))
    assert_array_equal(model.predict_proba(X).argmax(axis=1), int(log_odds > 0))


def test_calibration_holds_rows_out():
    X, y = clusters(400, 20, gap=1e-9)  # memorised, and worthless
    model = fastsvm.SVC(C=100, gamma=0.2, probability=True).fit(X, y)
    assert np.abs(model.predict_proba(X) - 0.5).mean() < 0.3


def test_probabilities_of_tiny_classes_point_the_right_way():
    X, y = [[0.0], [1], [2], [2.1]], ["a", "b", "c", "c"]
    assert_array_equal(fastsvm.SVC(C=100, gamma=1, probability=True).fit(X, y).predict(X), y)


def test_class_weight_survives_calibration():
    X, y = clusters(600)
    shares = [
        fastsvm.SVC(probability=True, class_weight={1: weight}).fit(X, y).predict(X).mean()
        for weight in (0.2, 1, 5)
    ]
    assert shares[0] + 0.1 < shares[1] < shares[2] - 0.1


def test_probabilities_need_a_calibrated_fit():
    model = fastsvm.SVC().fit(*clusters())
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError):
        model.set_params(probability=True).predict_proba(clusters()[0])


@pytest.mark.parametrize("k", [2, 3])
def test_worst_violators_are_the_mislabelled_rows(k):
    X, y = clusters(300, 8, k, gap=8)
    y[[6, 42, 150]] = 1  # from class 0
    model = fastsvm.SVC(C=0.3).fit(X, y)
    rows, slack = model.worst_violators(3)
    assert sorted(rows) == [6, 42, 150]
    assert (np.diff(slack) <= 0).all()
    assert slack.min() > 1.5
    assert sorted(model.worst_violators(3, pair=(1, 0)).rows) == [6, 42, 150]
    with pytest.raises(ValueError, match="two of the classes"):
        model.worst_violators(pair=(0, 9))


def test_slack_is_the_hinge_loss():
    X, y = clusters()
    for kernel, matrix in (("linear", X), ("precomputed", X @ X.T)):
        model = fastsvm.SVC(kernel=kernel).fit(matrix, y)
        rows, slack = model.worst_violators(None, X=matrix)
        hinge = 1 - (2 * y - 1) * model.decision_function(matrix)
        assert_array_equal(np.sort(rows), np.flatnonzero(hinge > 3e-3))
        assert_allclose(slack, hinge[rows])
