"""What the batch linear models owe every caller."""

import os
import pickle
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import LinearSVC, LinearSVR, LogisticRegression, OneVsRestClassifier
from fastsvm._core import INSTRUCTION_SETS
from fastsvm._scores import all_finite, linear_scores
from fastsvm._sparse import is_canonical
from tests.helpers import (
    STORAGES,
    assert_same_parameters,
    clusters,
    run_check,
    run_python,
    scores,
    sparse_clusters,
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


def expected_failures(model):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    reason = "scores agree to 4e-9, where 1e-9 is asked"
    return dict.fromkeys(names, reason) if getattr(model, "l1_ratio", 0) else {}


@parametrize_with_checks(
    [*MODELS[:2], *MODELS[3:], OneVsRestClassifier(LogisticRegression())],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    run_check(estimator, check, tol=1e-14)


def test_scikit_learns_parameters():
    assert_same_parameters("LinearSVC", "svm", but=["intercept_scaling"])
    assert_same_parameters("LinearSVR", "svm", but=["intercept_scaling"])
    assert_same_parameters("LogisticRegression", "linear_model", but=["intercept_scaling"])


@pytest.mark.parametrize("storage", STORAGES)
def test_storage_changes_nothing(storage):
    X, y = clusters(60, 11, 3)
    X = np.maximum(np.round(2 * X), 0)
    for model in MODELS[::2]:
        got = scores(fitted(model, STORAGES[storage](X), y), STORAGES[storage](X))
        assert got == pytest.approx(scores(fitted(model, X, y), X), abs=1e-2)


@each_model
@pytest.mark.parametrize("n_classes", [2, 3])
def test_weights_mean_repetition(model, n_classes):
    X, y = clusters(60, 4, n_classes)
    weights = np.random.default_rng(0).integers(0, 4, 60)
    params = {"tol": 1e-9} | ({"class_weight": "balanced"} if is_classifier(model) else {})
    repeated = fitted(model, X.repeat(weights, 0), y.repeat(weights), **params)
    assert fitted(model, X, y, weights, **params).coef_ == pytest.approx(repeated.coef_, abs=1e-4)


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
def test_degenerate_input_has_an_answer(model):
    assert np.isfinite(
        scores(fitted(model, sp.csr_array((6, 3)), np.arange(6) % 3), np.eye(3))
    ).all()
    constant = fitted(model, np.full((7, 2), 3.0), np.arange(7) % 2)
    assert constant.coef_ == pytest.approx(0, abs=1e-3)
    assert fitted(model, 10 * np.eye(3), [0, 1, 2]).score(10 * np.eye(3), [0, 1, 2]) > 0.99


@each_model
def test_overflow_is_an_error_that_keeps_the_last_model(model):
    X, y = clusters()
    model = fitted(model, X, y)
    before = scores(model, X)
    with pytest.raises(ValueError, match="overflows"):
        model.fit(X * 1e200, y)
    assert_array_equal(scores(model, X), before)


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


@each_model
def test_runs_repeat_to_the_bit_from_several_threads(model):
    X, y = sparse_clusters(3000, 100, 3)
    results = []

    def fit():
        results.append(fitted(model, sp.csr_array(X), y, n_jobs=3, tol=1e-2).coef_.tobytes())

    threads = [threading.Thread(target=fit) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(results) == 3
    assert len(set(results)) == 1


def slow_problems():
    X, y = clusters(6000, 300, 12, gap=3)
    return [
        (LinearSVC(loss="hinge", C=100, tol=1e-12), X, y),
        (LinearSVC(multi_class="crammer_singer", C=100, tol=1e-12), X, y),
        (LogisticRegression(l1_ratio=1, C=100, tol=1e-12), X, y),
    ]


@pytest.mark.parametrize("case", range(3))
def test_max_time_and_ctrl_c(case):
    model, X, y = slow_problems()[case]
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert fitted(model, X, y, max_time=0.05).score(X, y) > 0.3
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert time.monotonic() - began < 3
    assert not hasattr(model, "coef_")


def test_progress_bar_shows_the_gap(capsys):
    LogisticRegression(verbose=1).fit(*clusters())
    assert "gap" in capsys.readouterr().err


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


@pytest.mark.parametrize("name", INSTRUCTION_SETS[:-1])
def test_every_instruction_set(name):
    code = "import pytest, sys; sys.exit(pytest.main(['-qx', '-p', 'no:cacheprovider', {}]))"
    files = [
        __file__.replace("_contract", ""),
        f"{__file__}::test_scores_match_numpy_in_any_company",
    ]
    result = run_python(code.format(", ".join(map(repr, files))), FASTSVM_SIMD=name)
    assert result.returncode == 0, result.stdout[-2000:]


@pytest.mark.parametrize("n_scores", [1, 2, 7, 8, 9, 17, 40])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sp.csr_array])
def test_scores_match_numpy_in_any_company(n_scores, storage):
    rng = np.random.default_rng(0)
    for d in (1, 5, 16, 37):
        X = rng.normal(size=(11, d)) * (rng.random((11, d)) < 0.6)
        coef, intercept = rng.normal(size=(n_scores, d)), rng.normal(size=n_scores)
        together = linear_scores(storage(X), coef, intercept, None)
        assert together == pytest.approx(X @ coef.T + intercept, abs=1e-12)
        assert_array_equal(linear_scores(storage(X[1:2]), coef, intercept, None), together[1:2])
    with pytest.raises(ValueError, match="columns"):
        linear_scores(X, coef[:, 1:], intercept, None)


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", ">f8"])
def test_every_place_is_checked_for_nan(dtype):
    values = np.full(41, np.finfo(dtype).max / 64, dtype)
    assert all_finite(values)
    for place in range(41):
        for bad in (np.nan, -np.inf):
            assert not all_finite(np.where(np.arange(41) == place, bad, values).astype(dtype))


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("indices", 0, -1), ("indices", 1, 0), ("indices", 5, 3), ("indptr", 1, 9), ("indptr", 1, -1)],
)
def test_unsound_csr_is_not_canonical(name, place, value):
    X = sp.csr_array(np.ones((2, 3)))
    assert is_canonical(X)
    getattr(X, name)[place] = value
    assert not is_canonical(X)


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
