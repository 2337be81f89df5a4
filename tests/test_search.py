"""SVCCV and SVRCV against GridSearchCV."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedGroupKFold,
    TimeSeriesSplit,
)

import fastsvm
from tests.helpers import clusters, needs_current_peer, sparse_clusters

GRID = {"C": [10, 0.5, 2], "gamma": [0.003, 0.03, 0.1]}


def assert_like_grid_search(X, y, *, regress=False, cv=3, scoring=None, fit=None, **params):
    search, machine = (fastsvm.SVRCV, fastsvm.SVR) if regress else (fastsvm.SVCCV, fastsvm.SVC)
    params["tol"], fit = 1e-6, fit or {}
    grid = GRID if params.get("kernel", "rbf") in ("rbf", "poly") else {"C": GRID["C"]}
    got = search(Cs=GRID["C"], gammas=GRID["gamma"], cv=cv, scoring=scoring, **params)
    want = GridSearchCV(machine(**params), grid, cv=cv, scoring=scoring).fit(X, y, **fit)
    got.fit(X, y, **fit)
    assert got.cv_results_["params"] == want.cv_results_["params"]
    for name, values in got.cv_results_.items():
        if name.endswith("score") and not name.startswith("rank"):
            assert_allclose(values, want.cv_results_[name], atol=2e-4, err_msg=name)
    assert got.best_params_ == want.best_params_
    assert got.score(X, y) == pytest.approx(want.score(X, y))


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("wide", [False, True], ids=["narrow", "tabulated"])
def test_scores_equal_grid_search(k, kernel, wide):
    X, y = clusters(180, 200 if wide else 5, k, gap=3)
    assert_like_grid_search(X / 2, y, kernel=kernel)


def test_sparse_rows_and_a_tiny_cache():
    X, y = sparse_clusters(k=3)
    assert_like_grid_search(sp.csr_array(X), y, cache_size=0.05)


def test_given_kernels():
    X, y = clusters(120, k=3)
    assert_like_grid_search(rbf_kernel(X), y, kernel="precomputed")
    assert_like_grid_search(X, y, kernel=rbf_kernel)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_regression(scoring):
    X, _ = clusters(150)
    assert_like_grid_search(X, np.sin(X[:, 0]) + X[:, 1], regress=True, scoring=scoring)


@pytest.mark.parametrize(
    "scoring",
    ["roc_auc", make_scorer(f1_score), lambda model, X, y: -len(model.support_) - X[0, 0]],
)
def test_scorers(scoring):
    assert_like_grid_search(*clusters(150), scoring=scoring)


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
        LeaveOneOut(),
        [(np.arange(60) % 25, np.arange(25, 40))],
    ],
)
def test_splitters(cv):
    assert_like_grid_search(*clusters(40, k=3), cv=cv)


def test_a_class_missing_from_a_fold():
    X, y = clusters(90, k=3)
    order = np.argsort(y)
    assert_like_grid_search(X[order], y[order], cv=KFold(4))


@needs_current_peer  # 1.6 does not weigh the scores
def test_weights_duplicates_and_class_weights_are_counted_within_each_fold():
    X, y = clusters(60, k=3)
    rng = np.random.default_rng(0)
    rows = rng.integers(60, size=150)
    fit = {"sample_weight": rng.integers(4, size=150)}
    assert_like_grid_search(X[rows], y[rows], fit=fit, class_weight="balanced")


def test_groups_stay_together():
    X, y = clusters(120)
    groups = np.arange(120) // 7
    assert_like_grid_search(X, y, cv=GroupKFold(3), fit={"groups": groups})
    by_count, by_splitter = (
        fastsvm.SVCCV(Cs=2, gammas=2, cv=cv).fit(X, y, groups=groups).cv_results_["std_test_score"]
        for cv in (3, StratifiedGroupKFold(3))
    )
    assert_array_equal(by_count, by_splitter)


@pytest.mark.parametrize("probability", [False, True])
def test_held_out_labels_never_reach_their_folds_model(probability):
    """At a loose tolerance a start from another fold's solution would show."""
    X, y = clusters(240, k=3, gap=1)
    folds, seen = list(KFold(3).split(X)), []

    def record(model, X_test, _):
        if np.array_equal(X_test, X[160:]):
            seen.append(model.decision_function(X_test))
        return 0

    for labels in (y, np.r_[y[:160], np.roll(y[160:], 1)]):
        params = {"tol": 0.5, "class_weight": "balanced", "probability": probability}
        fastsvm.SVCCV(Cs=[1, 9], gammas=[0.5, 2], cv=folds, scoring=record, **params).fit(X, labels)
    assert_allclose(seen[:4], seen[4:], atol=1e-4)


def test_probabilities_can_be_scored():
    X, y = clusters(300, k=3, gap=3)
    search = fastsvm.SVCCV(Cs=2, gammas=2, scoring="neg_log_loss", probability=True).fit(X, y)
    assert search.best_score_ == pytest.approx(
        search.score(*clusters(900, k=3, gap=3, seed=1)), abs=0.1
    )
    assert_array_equal(search.predict_proba(X).argmax(axis=1), search.predict(X))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_automatic_grid_finds_fine_structure_in_any_unit(unit):
    X = np.random.default_rng(0).uniform(0, 6, (1200, 2))
    y = X.astype(int).sum(axis=1) % 2  # a chequerboard
    assert fastsvm.SVC().fit(X, y).score(X, y) < 0.7
    assert fastsvm.SVCCV().fit(X * unit, y).best_score_ > 0.88


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_automatic_grid_for_large_targets(kernel):
    X, _ = clusters(200)
    search = fastsvm.SVRCV(kernel=kernel, coef0=1).fit(X, 1e5 * (X[:, 0] - X[:, 1]))
    assert search.best_score_ > 0.99


def test_results_make_a_table_and_refit_is_optional():
    X, y = clusters()
    frame = pd.DataFrame(X, columns=list("abcd"))
    search = fastsvm.SVCCV(Cs=3, gammas=0.5, scoring="f1", refit=False).fit(frame, y)
    assert pd.DataFrame(search.cv_results_).shape == (3, 11)
    assert not hasattr(search, "predict")
    assert search.set_params(refit=True).fit(frame, y).predict(frame).shape == (90,)


def test_max_time_ends_the_search_with_a_model(capsys):
    X, y = clusters(6000, 10, gap=1)
    search = fastsvm.SVCCV(Cs=[0.1, 1e6], gammas=[0.02, 0.05], max_time=1, verbose=True)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search.fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"][2:]).all()
    assert search.predict(X).shape == y.shape
    assert "SVCCV:" in capsys.readouterr().err


@pytest.mark.parametrize("params", [{"Cs": []}, {"Cs": [1, -1]}, {"gammas": ["scale"]}, {"Cs": 0}])
def test_bad_grids(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fastsvm.SVCCV(**params).fit(*clusters())
