"""The kernel perceptron against its definition."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from fastsvm import KernelPerceptron, Perceptron
from tests.helpers import clusters

pytestmark = pytest.mark.filterwarnings("ignore:.*max_iter")


@pytest.mark.parametrize("params", [{}, {"kernel": "poly", "degree": 2, "coef0": 1}])
def test_xor_is_solved(params):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = KernelPerceptron(**params).fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.mistakes_[-1] == 0 < min(model.mistakes_[:-1])


@pytest.mark.parametrize("k", [2, 3])
def test_the_linear_kernel_gives_the_perceptron(k):
    X, y = clusters(600, k=k)
    params = {"max_iter": 4, "random_state": 3, "margin": 0.5, "class_weight": {0: 2.5}}
    dual = KernelPerceptron(kernel="linear", **params).fit(X, y)
    primal = Perceptron(tol=None, **params).fit(X, y)
    assert_allclose(dual.coef_, primal.coef_)
    assert_allclose(dual.decision_function(X), primal.decision_function(X))
    assert dual.mistakes_ == primal.mistakes_


@pytest.mark.parametrize("kernel", ["rbf", "precomputed", lambda A, B: rbf_kernel(A, B, 0.01)])
@pytest.mark.parametrize("cache_size", [None, 0.5, 0.01])
def test_against_a_plain_loop(kernel, cache_size):
    X, y = clusters(700, 120)
    K, coef = rbf_kernel(X, X, 0.01), np.zeros(700)
    for i in np.tile(np.arange(700), 4):
        coef[i] += (2 * y[i] - 1) * ((2 * y[i] - 1) * ((K[i] + 1) @ coef) <= 0)
    model = KernelPerceptron(kernel=kernel, gamma=0.01, shuffle=False, cache_size=cache_size)
    data = K if kernel == "precomputed" else X
    model.set_params(max_iter=4).fit(data, y)
    assert_array_equal(model.support_, np.flatnonzero(coef))
    assert_array_equal(model.dual_coef_[0], coef[model.support_])
    assert_allclose(model.decision_function(data), (K + 1) @ coef, atol=1e-10)


def test_no_mistakes_holds_where_single_precision_underflows():
    X, y = np.arange(8.0)[:, None] ** 1.1, np.array([1, 1, 0, 1, 0, 1, 1, 1])
    model = KernelPerceptron(gamma=60, fit_intercept=False, shuffle=False).fit(X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("kernel", ["rbf", lambda A, B: rbf_kernel(A, B, 0.3)])
def test_chunks_equal_one_pass(storage, kernel):
    X, y = clusters(300, k=3)
    params = {"kernel": kernel, "gamma": 0.3, "shuffle": False, "max_iter": 1}
    whole, model = KernelPerceptron(**params).fit(X, y), KernelPerceptron(**params)
    for part in np.split(np.arange(300), [1, 2, 200]):
        model.partial_fit(storage(X[part]), y[part], [0, 1, 2])
    assert_array_equal(model.support_, whole.support_)
    assert_allclose(model.decision_function(X), whole.decision_function(X), atol=1e-10)


def test_a_fit_goes_on_from_given_or_earlier_coefficients():
    X, y = clusters(200, k=3)
    model = KernelPerceptron(shuffle=False, max_iter=2, warm_start=True).fit(X, y)
    coef = np.zeros((3, 200))
    coef[:, model.support_] = model.dual_coef_
    given = KernelPerceptron(shuffle=False, max_iter=2)
    given.fit(X, y, dual_coef_init=coef, intercept_init=model.intercept_)
    want = KernelPerceptron(shuffle=False, max_iter=4).fit(X, y).dual_coef_
    assert_array_equal(given.dual_coef_, want)
    assert_array_equal(model.fit(X, y).dual_coef_, want)
