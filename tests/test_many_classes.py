"""Hundreds of small pairs, and rows that are scored one at a time."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from fastsvm.svm import _formula_model, _margins
from tests.helpers import MACHINES, assert_optimal, clusters, raw, run_python, scores


@pytest.mark.parametrize("machine", [fastsvm.SVC, fastsvm.NuSVC])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("probability", [False, True])
def test_small_pairs_are_solved_as_large_ones_are(machine, kernel, probability, monkeypatch):
    X, y = clusters(420, 20, 30, gap=4)
    X[390:], weights = X[:30], (1 + np.arange(420) % 4) * (y > 1)  # two classes have no weight
    model = raw(machine, kernel=kernel, probability=probability, class_weight={5: 1.5}, tol=1e-7)
    together = clone(model).fit(X, y, weights)
    monkeypatch.setattr(_margins, "SMALL_PAIR", 0)
    model.fit(X, y, weights)
    assert_allclose(scores(together, X), scores(model, X), atol=1e-5)
    for name in ("objective_", "margin_", "probA_", "probB_"):
        assert_allclose(getattr(together, name), getattr(model, name), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_many_classes_agree_with_scikit_learn(name):
    X, y = clusters(600, 10, 60, gap=4)
    model = raw(getattr(fastsvm, name), tol=1e-6).fit(X, y)
    assert_optimal(model, X, y)
    peer = raw(getattr(sklearn.svm, name), tol=1e-8).fit(X, y)
    assert_allclose(scores(model, X), scores(peer, X), atol=1e-4)
    for n_jobs in (1, 3):
        assert_array_equal(
            clone(model).set_params(n_jobs=n_jobs).fit(X, y).dual_coef_, model.dual_coef_
        )


def test_limits_and_errors_of_small_pairs():
    X, y = clusters(2000, 3, 50)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert np.isfinite(scores(fastsvm.SVC(C=1e4, max_time=1e-9).fit(X, y), X[:5])).all()
    with pytest.warns(ConvergenceWarning, match="1225 of 1225 problems"):
        assert (fastsvm.NuSVC(max_iter=2).fit(X, y).n_iter_ == 2).all()
    with pytest.raises(ValueError, match="hard margin"):
        fastsvm.SVC(kernel="linear", C=np.inf).fit(X[y < 3], y[y < 3])


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("params", [{}, {"gamma": 2}, {"kernel": "poly"}, {"kernel": "sigmoid"}])
@pytest.mark.parametrize(("n", "d"), [(6, 1), (70, 9), (400, 33)])
def test_a_lone_row_gets_the_bits_of_a_batch(machine, params, n, d, monkeypatch):
    monkeypatch.setattr(_formula_model, "DEAR_ROW", 0)  # so that labels are screened
    X, y = clusters(n, d, k=3)
    model = raw(machine, **params).fit(X, y)
    rows = np.split(X[:60], min(n, 60))
    assert_array_equal(np.concatenate([scores(model, row) for row in rows]), scores(model, X[:60]))
    assert_array_equal(np.concatenate([model.predict(row) for row in rows]), model.predict(X[:60]))


@pytest.mark.parametrize("instructions", fastsvm._core.INSTRUCTION_SETS)
def test_a_lone_row_on_every_instruction_set(instructions):
    code = """
import fastsvm
from tests.helpers import clusters
X, y = clusters(300, 11, k=4)
model = fastsvm.SVC(decision_function_shape="ovo").fit(X, y)
score = model.decision_function
print(all((score(x[None]) == want).all() for x, want in zip(X, score(X))))
"""
    assert run_python(code, FASTSVM_SIMD=instructions).stdout.strip() == "True"
