"""Data on a grid of 256 levels is multiplied as bytes, which must not show in any answer."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal

from bench.quality import recompute
from fastsvm import SVC, _core
from fastsvm.svm._plan import Formula, make_plan, on_grid
from tests import test_loops

oracle, worker = test_loops.oracle, test_loops.worker
needs_bytes = pytest.mark.skipif(not _core.BYTE_PRODUCTS, reason="the processor has no VNNI")
SCALINGS = {
    "whole": lambda X: X,
    "unit": lambda X: X / 255,
    "single": lambda X: X.astype(np.float32) / 255,
    "signed": lambda X: X / 127.5 - 1,
    "offset": lambda X: X + 1e9,
}


def pixels(n, d, rare=0):
    """Two classes of levels from 0 to 255, with `rare` columns that are mostly zero."""
    rng = np.random.default_rng(n + d)
    y = np.arange(n) % 2
    X = np.clip(rng.normal(110 + 15 * y[:, None], 90, (n, d + rare)).round(), 0, 255)
    X[:, d:] *= rng.random((n, rare)) < 0.01
    return X, y


def grid_kernel(X, formula, worker):
    plan = on_grid(make_plan(X, formula, centred=formula.name == "rbf"), X)
    assert plan is not None
    return _core.FormulaKernel(_core.Packer(plan), _core.Rows(X), 32, worker)


@needs_bytes
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("d", "rare"), [(33, 0), (130, 0), (47, 400)])
@pytest.mark.parametrize(
    ("name", "scaling"),
    [*(("rbf", scaling) for scaling in SCALINGS), ("poly", "unit"), ("sigmoid", "single")],
)
def test_values_are_within_their_stated_error(name, scaling, d, rare, exact, worker):
    X = SCALINGS[scaling](pixels(140, d, rare)[0])
    formula = Formula(name, 1 / float(X.var(axis=0, dtype=float).sum()), -0.5, 3)
    A, B, ids = X[:70], X[70:], np.arange(70, dtype=np.intc)
    kernel, identity = grid_kernel(A, formula, worker), _core.Expansion(sp.eye_array(70))
    values, errors = _core.evaluate(identity, kernel, _core.Rows(B), ids, worker, exact=exact)
    want = oracle(formula, B.astype(float), A.astype(float))
    assert (np.abs(values - want) <= (3 if exact else 1) * errors[:, None]).all()
    assert errors.max() < (1e-12 if exact else 1e-4) * kernel.peak
    sparse = _core.Rows(sp.csr_array(B))
    assert_array_equal(
        values, _core.evaluate(identity, kernel, sparse, ids, worker, exact=exact)[0]
    )


@needs_bytes
@pytest.mark.parametrize("name", ["rbf", "poly"])
@pytest.mark.parametrize("exact", [False, True])
def test_the_widest_rows_do_not_overflow(name, exact, worker):
    X = np.zeros((4, 16_000))
    X[:2], X[3, 0] = 255, 1
    formula, ids = Formula(name, 1e-9), np.arange(4, dtype=np.intc)
    kernel, identity = grid_kernel(X, formula, worker), _core.Expansion(sp.eye_array(4))
    values, _ = _core.evaluate(identity, kernel, None, ids, worker, exact=exact)
    assert_allclose(values, oracle(formula, X, X), rtol=1e-13 if exact else 1e-6)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("stray", [0, 1e-6, 0.5, 300, -300])
def test_a_fit_is_optimal_whether_or_not_one_value_is_off_the_grid(scaling, stray):
    X, y = pixels(1600, 130)
    X[451, 61] += stray
    X = SCALINGS[scaling](X)
    gamma = 1 / float(X.var(axis=0, dtype=float).sum())
    model = SVC(C=10, gamma=gamma, tol=1e-9).fit(X, y)
    assert recompute(model, X.astype(float) - X.min(), y).gap < 3e-9
    again = SVC(C=10, gamma=gamma, tol=1e-9).fit(sp.csr_array(X), y)
    assert_array_equal(again.dual_coef_.toarray(), model.dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("rare", [0, 400])
def test_rows_on_and_off_the_grid_score_alike_in_any_batch(kernel, rare):
    X, y = pixels(700, 130, rare)
    X, T = X[:600] / 255, X[600:] / 255
    T[1::5] = T[1::5].astype(np.float32)
    T[2::5, 7] += 0.001
    T[3::5, 8] = -3
    model = SVC(kernel=kernel, tol=1e-10).fit(X, y[:600])
    peer = sklearn.svm.SVC(kernel=kernel, tol=1e-10).fit(X, y[:600])
    scores = model.decision_function(T)
    assert_allclose(scores, peer.decision_function(T), atol=1e-5)
    formula = Formula(kernel, model.gamma_, 0, 3)
    want = oracle(formula, T, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(scores, want, atol=1e-11)
    assert_array_equal(model.predict(T), scores > 0)
    assert_array_equal(scores, [model.decision_function(row[None])[0] for row in T])


@pytest.mark.parametrize("value", [1e300, -1e300, 2.0**52, 256, 1e-300])
def test_a_wild_value_is_not_taken_for_a_level(value):
    X, y = pixels(400, 130)
    model, T = SVC().fit(X, y), X[:20].copy()
    T[::2, 5] = value
    with np.errstate(over="ignore"):
        K = oracle(Formula("rbf", model.gamma_), T, model.support_vectors_)
    want = K @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(T), want, atol=1e-11)
    assert_array_equal(model.predict(T), want > 0)
