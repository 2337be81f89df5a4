"""The batch linear models reach the optimum, by either method, and say how near they are."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.linear_model
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning

from bench.linear_data import LINEAR_DATA
from bench.objectives import objective
from fastsvm import LinearSVC, LinearSVR, LogisticRegression
from fastsvm._core import Rows, Team
from fastsvm._linear_solvers import Factor, gram
from fastsvm.linear_model import _descent, _problem, _solver
from tests.helpers import clusters, sparse_clusters

MODELS = {
    "squared_hinge": lambda **p: LinearSVC(**p),
    "hinge": lambda **p: LinearSVC(loss="hinge", **p),
    "crammer_singer": lambda **p: LinearSVC(multi_class="crammer_singer", **p),
    "logistic": lambda **p: LogisticRegression(**p),
    "epsilon_insensitive": lambda **p: LinearSVR(epsilon=0.1, **p),
    "squared_epsilon_insensitive": lambda **p: LinearSVR(
        epsilon=0.1, loss="squared_epsilon_insensitive", **p
    ),
}
SPARSE_MODELS = {
    "squared_hinge": lambda **p: LinearSVC(penalty="l1", **p),
    "logistic": lambda **p: LogisticRegression(l1_ratio=1, **p),
    "elastic": lambda **p: LogisticRegression(l1_ratio=0.4, **p),
}


def value(model, X, y, weights=1.0, coef=None, intercept=None):
    """The objective of `model`, at its own weights or at others."""
    coef = model.coef_ if coef is None else coef
    intercept = model.intercept_ if intercept is None else intercept
    loss, params = getattr(model, "loss", "logistic"), model.get_params()
    if params.get("multi_class") == "crammer_singer":
        loss = "crammer_singer"
        if len(coef) == 1:
            coef, intercept = np.vstack([-coef, coef]) / 2, np.r_[-intercept, intercept] / 2
    elif loss == "logistic" and len(coef) > 1:
        loss = "multinomial"
    l1_ratio = 1.0 if params.get("penalty") == "l1" else params.get("l1_ratio", 0.0)
    options = {"costs": model.C * weights, "epsilon": params.get("epsilon", 0)}
    return objective(loss, X, y, coef, intercept, l1_ratio=l1_ratio, **options)


@pytest.fixture(params=["newton", "ascent"])
def method(request, monkeypatch):
    budget = 1e5 * (request.param == "ascent")
    monkeypatch.setattr(_solver, "epochs_worth_trying", lambda batch: budget)
    if budget:
        monkeypatch.setattr(_solver, "descend", None)


def sample_hessians(monkeypatch, n_rows):
    class Frugal(_problem.Pace):
        def sample_size(self, count):
            return n_rows

    monkeypatch.setattr(_problem, "Pace", Frugal)


def peer(model):
    """scikit-learn's model of the same problem, solved tightly."""
    module = sklearn.linear_model if isinstance(model, LogisticRegression) else sklearn.svm
    other = getattr(module, type(model).__name__)()
    params = {k: v for k, v in model.get_params().items() if k in other.get_params()}
    params |= {"tol": 1e-9, "max_iter": 200_000, "random_state": 0}
    params["intercept_scaling"] = model.intercept_scaling or 1
    if isinstance(model, LogisticRegression):
        params["solver"] = "liblinear" if model.intercept_scaling else "newton-cg"
        params["solver"] = (
            "saga" if model.l1_ratio and not model.intercept_scaling else params["solver"]
        )
        if other.penalty == "l2":  # scikit-learn before 1.8 goes by this, not by l1_ratio
            ratio = params["l1_ratio"]
            params["penalty"] = {0: "l2", 1: "l1"}.get(ratio, "elasticnet")
            params["l1_ratio"] = ratio if 0 < ratio < 1 else None
    return other.set_params(**params)


@pytest.mark.parametrize("n_classes", [2, 3, 11])
@pytest.mark.parametrize("loss", MODELS)
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")  # in scikit-learn 1.6
def test_agrees_with_scikit_learn_and_bounds_its_own_error(loss, n_classes, method):
    X, y = clusters(150, 6, n_classes)
    model = MODELS[loss](C=0.5, fit_intercept=loss == "logistic", max_iter=50_000).fit(X, y)
    other = peer(model).fit(X, y)
    ours, best = value(model, X, y), value(model, X, y, 1.0, other.coef_, other.intercept_)
    assert model.objective_ == pytest.approx(ours, rel=1e-9)
    assert np.all(ours - best <= (model.gap_ + 1e-9) * ours)
    assert np.max(model.gap_) <= model.tol
    assert model.coef_ == pytest.approx(other.coef_, abs=5e-3)


@pytest.mark.parametrize("loss", ["hinge", "epsilon_insensitive"])
def test_free_intercept_is_libsvms(loss, method):
    X, y = clusters(200, 5)
    X += 1
    y = y if loss == "hinge" else y + X[:, 0] + 30
    other = (sklearn.svm.SVC if loss == "hinge" else sklearn.svm.SVR)(kernel="linear", tol=1e-8)
    model, other = MODELS[loss](max_iter=50_000).fit(X, y), other.fit(X, y)
    assert model.coef_.ravel() == pytest.approx(other.coef_.ravel(), abs=3e-3)
    assert model.intercept_ == pytest.approx(other.intercept_, abs=1e-2)


@pytest.mark.parametrize("loss", [name for name in MODELS if name != "crammer_singer"])
def test_intercept_scaling_gives_liblinears_form(loss, method):
    X, y = clusters(120, 4)
    model = MODELS[loss](intercept_scaling=0.3, max_iter=50_000).fit(X + 1, y)
    other = peer(model).fit(X + 1, y)
    assert model.intercept_ == pytest.approx(other.intercept_, abs=3e-3)
    assert model.coef_ == pytest.approx(other.coef_, abs=3e-3)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4, 5])
@pytest.mark.parametrize("name", SPARSE_MODELS)
@pytest.mark.parametrize("screened", [False, True])
def test_l1_solutions_meet_the_optimality_conditions(
    name, n_classes, storage, screened, monkeypatch
):
    X, y = sparse_clusters(200, 60, n_classes)
    if screened:
        monkeypatch.setattr(_descent, "FEWEST_COLUMNS", 3)
        X = np.hstack([X, np.random.default_rng(0).normal(size=(200, 600)) / 8])
    model = SPARSE_MODELS[name](C=0.3, tol=1e-7).fit(storage(X), y)
    scores = X @ model.coef_.T + model.intercept_
    own = y[:, None] == model.classes_[-scores.shape[1] :]
    if name == "squared_hinge":
        slopes = -2 * (2 * own - 1) * np.maximum(0, 1 - (2 * own - 1) * scores)
    else:
        slopes = model.predict_proba(X)[:, -scores.shape[1] :] - own
    l1 = getattr(model, "l1_ratio", 1)
    gradient, zero = 0.3 * slopes.T @ X + (1 - l1) * model.coef_, model.coef_ == 0
    assert zero.any()
    assert np.abs(gradient[zero]).max() <= l1 + 1e-3
    assert gradient[~zero] == pytest.approx(-l1 * np.sign(model.coef_[~zero]), abs=1e-3)
    assert slopes.sum(axis=0) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("name", ["squared_hinge", "logistic"])
@pytest.mark.parametrize("params", [{"fit_intercept": False}, {"intercept_scaling": 2.0}])
def test_l1_agrees_with_liblinear(name, params):
    X, y = clusters(150, 12)
    model = SPARSE_MODELS[name](C=0.1, **params).fit(X + 0.5, y)
    other = peer(model).fit(X + 0.5, y)
    assert np.array_equal(model.coef_ != 0, other.coef_ != 0)
    assert model.coef_ == pytest.approx(other.coef_, abs=2e-3)
    assert model.intercept_ == pytest.approx(other.intercept_, abs=2e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_converges_on_one_hot_columns(n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 12, (4000, 2))
    X = np.hstack([np.eye(12)[column] for column in codes.T])
    y = (X @ rng.normal(size=(24, n_classes)) + rng.gumbel(size=(4000, n_classes))).argmax(axis=1)
    assert LogisticRegression(l1_ratio=1, C=30).fit(X, y).n_iter_ < 40


@pytest.mark.usefixtures("real_data")
def test_samples_find_rare_levels_whose_rows_lose_their_curvature():
    """Standardised, such a level's column is a constant on all other rows."""
    data = LINEAR_DATA["covtype"]()
    model = LogisticRegression(l1_ratio=1, fit_intercept=False).fit(data.X, data.y)
    assert model.n_iter_ < 20
    assert model.objective_ == pytest.approx(224159, rel=1e-4)


@pytest.mark.parametrize("params", [{"fit_intercept": False}, {"intercept_scaling": 1}])
def test_l1_converges_on_offset_columns_that_no_intercept_centres(params):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(70, 70)) * (rng.random((70, 70)) < 0.05) + 20, rng.integers(2, size=70)
    assert LinearSVC(penalty="l1", C=10, **params).fit(X, y).n_iter_ < 30


@pytest.mark.parametrize("make", [*MODELS.values(), *SPARSE_MODELS.values()])
def test_offsets_change_nothing(make):
    X, y = clusters(200, 4, 3)
    shift = np.array([2000, -1e6, 0, 1.7e9])
    a, b = make().fit(X, y), make().fit(X + shift, y)
    assert b.coef_ == pytest.approx(a.coef_, abs=3e-3)
    assert b.objective_ == pytest.approx(a.objective_, rel=1e-4)


@pytest.mark.parametrize("make", [*MODELS.values(), *SPARSE_MODELS.values()])
@pytest.mark.parametrize("unit", [1, 1e4])
def test_unscaled_columns_converge(make, unit):
    X, y = load_breast_cancer(return_X_y=True)
    X = X * np.where(np.arange(30) % 7 == 3, unit, 1)
    model = make().fit(X, y)
    tight = make(tol=1e-7, max_iter=5000).fit(X, y)
    assert value(model, X, y) <= 1.0001 * value(tight, X, y)


def test_no_penalty_matches_a_general_optimiser_and_ends_on_separable_data():
    X, y = clusters(300, 3)
    model = LogisticRegression(C=np.inf).fit(np.c_[X, X[:, 0], np.full(300, 5)], y)
    best = minimize(lambda w: np.logaddexp(0, (1 - 2 * y) * (X @ w[:3] + w[3])).sum(), np.zeros(4))
    assert model.objective_ == pytest.approx(best.fun, rel=1e-7)
    X, y = load_digits(return_X_y=True)
    model = LogisticRegression(penalty=None).fit(X, y)
    assert model.objective_ < 0.2
    assert model.score(X, y) == 1


@pytest.mark.parametrize("loss", MODELS)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_few_wide_rows_give_the_same_model_in_their_own_space(loss, fit_intercept):
    X, y = clusters(30, 200, 3)
    X, y = np.vstack([X, X[:2]]) / 10 + 0.2, np.r_[y, y[:2]]
    reduced = MODELS[loss](fit_intercept=fit_intercept, warm_start=True).fit(X, y)
    plain = MODELS[loss](fit_intercept=fit_intercept).fit(sp.csr_array(X), y)
    assert reduced.objective_ == pytest.approx(value(reduced, X, y), rel=1e-8)
    assert reduced.coef_ == pytest.approx(plain.coef_, abs=2e-3)
    assert reduced.fit(X, y).coef_ == pytest.approx(plain.coef_, abs=2e-3)


@pytest.mark.parametrize(("loss", "unit"), [("hinge", 1e3), ("crammer_singer", 3)])
def test_a_hard_margin_in_large_units(loss, unit):
    X, y = clusters(60, 300, 4)
    model, plain = MODELS[loss](C=1e3).fit(unit * X, y), MODELS[loss]().fit(X, y)
    assert model.objective_ == pytest.approx(value(model, unit * X, y), rel=1e-4)
    assert model.objective_ == pytest.approx(plain.objective_ / unit**2, rel=2e-4)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "crammer_singer"])
@pytest.mark.parametrize("method", ["newton"], indirect=True)
def test_separable_rows_in_large_units_take_few_steps(loss, method):
    X, y = load_digits(return_X_y=True)
    X, y = X[:600], y[:600]
    model, plain = MODELS[loss]().fit(255 * X, y), MODELS["hinge"](C=10)
    plain.set_params(multi_class=model.multi_class).fit(X, y)
    assert model.n_iter_ < 80
    assert model.objective_ == pytest.approx(plain.objective_ / 255**2, rel=2e-4)


def test_a_margin_pinned_by_rounding_is_not_taken_for_the_optimum():
    rng = np.random.default_rng(1)
    X, y = rng.standard_cauchy((150, 120)) * 10 ** rng.uniform(0, 6, 120), np.arange(150) % 2
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        models = [LinearSVC(loss="hinge", C=C).fit(sp.csr_array(X), y) for C in (1e-3, 1e3)]
    best = min(value(models[1], X, y, 1.0, m.coef_, m.intercept_) for m in models)
    assert models[1].objective_ * (1 - models[1].gap_) <= best * (1 + 1e-9)


def test_coupled_newton_steps_survive_a_gradient_of_rounding_errors():
    for seed in range(12):
        X, y = clusters(15, 6, seed=seed)
        model = MODELS["crammer_singer"](C=0.05, tol=1e-11).fit(
            X / 30 + 3, y % 2 * (y.cumsum() < 6)
        )
        assert model.gap_ <= 1e-11


def test_multinomial_l1_converges_where_two_classes_compete():
    X, y = clusters(200, 6, 5, gap=6)
    X = X @ (0.03 * np.eye(6) + 1) * 100
    assert LogisticRegression(l1_ratio=1, C=10).fit(X, y).n_iter_ < 40


def test_one_huge_column_does_not_drown_the_others_in_wide_data():
    X, y = clusters(30, 200)
    X[:, 0] *= 1e9
    model = LogisticRegression().fit(X, y)
    assert model.objective_ <= LogisticRegression().fit(X[:, 1:], y).objective_


@pytest.mark.parametrize("loss", MODELS)
def test_sampled_hessians_reach_the_same_optimum(loss, monkeypatch):
    X, y = clusters(6000, 12, 3)
    X[:, :4] *= np.random.default_rng(0).random((6000, 4)) < 0.002  # rare columns
    X *= 10.0 ** np.arange(-3, 9)
    exact = MODELS[loss]().fit(X, y)
    sample_hessians(monkeypatch, 100)
    assert MODELS[loss]().fit(X, y).objective_ == pytest.approx(exact.objective_, rel=1e-4)


@pytest.mark.parametrize("max_iter", [0, 1, 2, 3])
def test_a_gap_on_some_columns_is_never_passed_off_as_that_of_all(max_iter, monkeypatch):
    X, y = sparse_clusters(200, 600)
    best = LogisticRegression(l1_ratio=1).fit(X, y).objective_
    monkeypatch.setattr(_descent, "FEWEST_COLUMNS", 3)
    with pytest.warns(ConvergenceWarning):
        model = LogisticRegression(l1_ratio=1, max_iter=max_iter).fit(X, y)
    assert model.n_iter_ == max_iter
    assert model.objective_ * (1 - model.gap_) <= best


@pytest.mark.parametrize("make", [*MODELS.values(), *SPARSE_MODELS.values()])
@pytest.mark.parametrize("rare", [3, 3000])
def test_very_tall_data_has_the_optimum_of_its_merged_rows(make, rare):
    X, y = clusters(300, 4, 3)
    counts = np.where(y == 0, np.diff(np.linspace(0, 3 * rare, 301).astype(int)), 100)
    counts[np.argmin(y)] += 1
    tall, merged = make().fit(X.repeat(counts, 0), y.repeat(counts)), make().fit(X, y, counts)
    assert tall.objective_ == pytest.approx(merged.objective_, rel=1e-4)


@pytest.mark.parametrize("side", [1, 7, 24, 25, 64, 131])
@pytest.mark.parametrize("density", [0.03, 1])
def test_gram_matrices_and_their_factors_are_numpys(side, density):
    rng = np.random.default_rng(side)
    X = rng.normal(size=(300, side)) * (rng.random((300, side)) < density)
    X[0], b = 1, rng.normal(size=side)
    with Team(1) as team:
        found = gram(Rows(X if density == 1 else sp.csr_array(X)), team.workers[0])
        assert found == pytest.approx(X.T @ X, abs=1e-11)
        solved = Factor(found + np.eye(side), team.workers[0]).solve(b)
        assert solved == pytest.approx(np.linalg.solve(found + np.eye(side), b), abs=1e-12)
        found[-1, -1] = 0
        with pytest.raises(np.linalg.LinAlgError):
            Factor(found, team.workers[0])


@pytest.mark.parametrize("make", [*MODELS.values(), *SPARSE_MODELS.values()])
@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("method", ["newton"], indirect=True)
def test_short_sparse_rows_give_the_dense_optimum_despite_an_offset(make, offset, method):
    X, y = clusters(400, 120, 3)
    X[:, 1:] *= np.random.default_rng(0).random((400, 119)) < 0.03
    expected = make().fit(X, y).objective_
    X[:, 0] += offset
    assert make().fit(sp.csr_array(X), y).objective_ == pytest.approx(expected, rel=1e-4)


@settings(max_examples=120)
@given(
    st.sampled_from([*MODELS.values(), *SPARSE_MODELS.values()]),
    st.integers(0, 10**6),
    st.sampled_from([0.01, 1, 100]),
    st.booleans(),
)
def test_no_nearby_point_is_better(make, seed, C, fit_intercept):
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(6, 80), rng.integers(1, 40), rng.integers(2, 5)
    X, y = clusters(n, d, k, seed=seed)
    X *= (rng.random((n, d)) < rng.uniform(0.1, 1.5)) * 10 ** rng.uniform(-2, 2, d)
    weights = rng.integers(1, 4, n) * 1.0
    model = make(C=C, fit_intercept=fit_intercept)
    model.fit(sp.csr_array(X) if seed % 2 else X, y, weights)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tight = make(C=C, fit_intercept=fit_intercept, tol=1e-10).fit(X, y, weights)
    found, best = value(model, X, y, weights), value(tight, X, y, weights)
    assert np.all(found <= best * (1 + 1e-4) + 1e-12)
    for size in (1e-1, 1e-3):
        coef = tight.coef_ + size * rng.normal(size=tight.coef_.shape)
        intercept = tight.intercept_ + fit_intercept * size * rng.normal()
        assert np.all(value(tight, X, y, weights, coef, intercept) >= best * (1 - 1e-8))


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("C", [1e-3, 0.03, 1])
@pytest.mark.parametrize("shape", [(90, 4, 3, 1.5), (90, 4, 10, 5), (3000, 5, 10, 5)], ids=str)
@pytest.mark.parametrize("method", ["newton"], indirect=True)
def test_a_rare_class_does_not_end_the_fit_early(loss, C, shape, method):
    """The intercept moves far then, and its curvature changes from step to step."""
    X, y = clusters(*shape)
    model = MODELS[loss](C=C).fit(X, y == 0)
    start = np.append(model.coef_, model.intercept_)
    best = minimize(lambda w: value(model, X, y == 0, coef=w[None, :-1], intercept=w[-1:]), start)
    assert value(model, X, y == 0) <= best.fun * (1 + model.gap_[0] + 1e-6)
