"""The batch linear models' warm starts, probabilities and shared passes."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import log_loss

from fastsvm import LinearSVC, LinearSVR, LogisticRegression, OneVsRestClassifier
from tests.helpers import (
    clusters,
)

MODELS = [
    LinearSVC(),
    LinearSVC(loss="hinge"),
    LinearSVC(penalty="l1"),
    LinearSVC(multi_class="crammer_singer"),
    LinearSVR(),
    LogisticRegression(),
    LogisticRegression(l1_ratio=0.5),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def fitted(model, X, y, weights=None, **params):
    return clone(model).set_params(**params).fit(X, y, weights)


@pytest.mark.parametrize("model", [m for m in MODELS if is_classifier(m)], ids=repr)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_a_class_without_weight_keeps_its_place_and_never_wins(model, fit_intercept):
    X, y = clusters(120, 4, 4)
    params = {"fit_intercept": fit_intercept, "warm_start": True}
    got, want = (
        fitted(model, X, y, 1.0 * (y > 0), **params),
        fitted(model, X[y > 0], y[y > 0], **params),
    )
    assert_array_equal(got.classes_, [0, 1, 2, 3])
    assert got.coef_[1:] == pytest.approx(want.coef_, abs=3e-3)
    assert 0 not in got.predict(10 * X)
    assert got.fit(X, y).coef_ == pytest.approx(fitted(model, X, y, **params).coef_, abs=3e-3)


@each_model
def test_constant_columns_get_no_weight_and_single_rows_are_learnt(model):
    constant = fitted(model, np.full((7, 2), 3.0), np.arange(7) % 2)
    assert constant.coef_ == pytest.approx(0, abs=1e-3)
    assert fitted(model, 10 * np.eye(3), [0, 1, 2]).score(10 * np.eye(3), [0, 1, 2]) > 0.99


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(penalty="l1", loss="hinge"), "not supported"),
        (LinearSVC(penalty="l1", multi_class="crammer_singer"), "not supported"),
        (LogisticRegression(penalty="l2", l1_ratio=0.5), "contradicts"),
        (LogisticRegression(penalty="elasticnet", l1_ratio=None), "l1_ratio must be"),
        (LogisticRegression(l1_ratio=2), "l1_ratio"),
        (LinearSVR(C=np.inf), "'C' parameter"),
    ],
)
def test_impossible_parameters_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*clusters())


@each_model
def test_warm_starts_add_up_and_end_at_the_same_optimum(model):
    X, y = clusters(400, 5, 3)
    cold = fitted(model, 30 * X, y)
    warm = clone(model).set_params(warm_start=True, max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        first, second = (np.sum(warm.fit(30 * X, y).objective_) for _ in range(2))
    assert second < first
    assert warm.set_params(max_iter=500).fit(30 * X, y).objective_ == pytest.approx(
        cold.objective_, rel=1e-4
    )
    assert warm.fit(X[:, :2], y).coef_.shape[-1] == 2


def test_progress_bar_shows_the_gap(capsys):
    LogisticRegression(verbose=1).fit(*clusters())
    assert "gap" in capsys.readouterr().err


def test_feature_selection():
    X, y = clusters(300, 3, gap=3)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(300, 20))])
    best = np.abs(X[y == 0].mean(axis=0) - X[y == 1].mean(axis=0)).argmax()
    assert RFE(LinearSVC(), n_features_to_select=3).fit(X, y).support_[best]
    chosen = SelectFromModel(LinearSVC(penalty="l1", C=0.02)).fit(X, y).get_support()
    assert chosen[best]
    assert chosen.sum() < 6


@pytest.mark.parametrize("shape", [(600, 5, 2), (600, 5, 4), (120, 400, 2), (120, 400, 3)])
@pytest.mark.parametrize("params", [{}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}])
def test_calibrated_probabilities_match_cross_validated_ones(shape, params):
    (X, y), (Z, truth) = clusters(*shape, gap=3), clusters(2000, *shape[1:], gap=3, seed=1)
    model = LinearSVC(probability=True, **params).fit(X, y)
    other = CalibratedClassifierCV(LinearSVC(**params), ensemble=False).fit(X, y)
    chances = model.predict_proba(Z)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert_array_equal(model.predict(Z), chances.argmax(axis=1))
    assert log_loss(truth, chances) < 1.1 * log_loss(truth, other.predict_proba(Z)) + 0.01
    assert_array_equal(model.coef_, LinearSVC(**params).fit(X, y).coef_)


def test_probabilities_need_a_calibrated_fit_and_survive_tiny_classes():
    X, y = clusters(9, 3, 3, gap=9)
    assert not hasattr(LinearSVC(), "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        LinearSVC().fit(X, y).set_params(probability=True).predict_proba(X)
    chances = LinearSVC(probability=True).fit(X, y, 1.0 * (y > 0)).predict_proba(X)
    assert_array_equal(chances[:, 0], 0)
    assert_array_equal(chances.argmax(axis=1)[y > 0], y[y > 0])


@pytest.mark.parametrize(
    "member",
    [
        LinearSVC(class_weight="balanced"),
        LogisticRegression(fit_intercept=False),
        LinearSVC(penalty="l1"),
    ],
    ids=repr,
)
def test_labels_in_shared_passes_equal_separate_fits(member):
    X, _ = clusters(200, 6)
    Y = (X @ np.random.default_rng(0).normal(size=(6, 12)) + X[::-1, :1] > 0.5) * 1
    Y[:, 3], Y[:, 7] = 0, 1
    model = pickle.loads(pickle.dumps(OneVsRestClassifier(member).fit(X, Y)))
    assert_array_equal(model.predict(9 * X)[:, [3, 7]], Y[:, [3, 7]])
    for label in (0, 5, 11):
        alone = fitted(member, X, Y[:, label]).decision_function(X)
        assert model.decision_function(X)[:, label] == pytest.approx(alone, abs=1e-2)
        assert model.estimators_[label].decision_function(X) == pytest.approx(alone, abs=1e-2)


def test_calibrated_members_give_probabilities():
    X, y = clusters(300, 4, 3)
    wrapped = OneVsRestClassifier(LinearSVC(probability=True)).fit(X, y).predict_proba(X)
    assert wrapped == pytest.approx(LinearSVC(probability=True).fit(X, y).predict_proba(X))


def test_sparsified_weights_predict_the_same():
    X, y = clusters(90, 20, 3)
    model = LogisticRegression(l1_ratio=1, C=0.1).fit(X, y)
    before = model.predict_proba(X)
    assert_array_equal(model.sparsify().predict_proba(X), before)
    assert_array_equal(model.densify().predict_proba(X), before)


@pytest.mark.parametrize("model", [MODELS[1], MODELS[3], LogisticRegression(l1_ratio=1)], ids=repr)
def test_a_fit_that_runs_out_of_time_has_learnt_something(model):
    X, y = clusters(6000, 300, 12, gap=3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert fitted(model, X, y, C=100, tol=1e-12, max_time=0.05).score(X, y) > 0.3


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LogisticRegression()], ids=repr)
def test_memory_mapped_input_is_not_copied(model, tmp_path):
    X, y = clusters(40_000, 200)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    fitted(model, X, y, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
