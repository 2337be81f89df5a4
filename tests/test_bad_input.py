"""Bad input gets a ValueError that names the cause, and loses nothing."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import fastsvm
from tests.helpers import MACHINES, clusters

X, y = clusters(20)


def with_value(array, value):
    array = array.astype(object if value is None else float)
    array.flat[3] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((with_value(X, np.nan), y), "NaN"),
        ((with_value(X, np.inf), y), "infinity"),
        ((sp.csr_array(with_value(X, np.nan)), y), "NaN"),
        ((with_value(X, None), y), "NaN"),
        ((X * 1e200, y), "rescale X"),
        ((X + 1j, y), "Complex"),
        ((np.full(X.shape, "a"), y), "strings"),
        ((X[:, 0], y), "2D"),
        ((X[:0], y[:0]), "0 sample"),
        ((sp.csr_array((20, 2**28 + 1)), y), "limits"),
        ((X, None), "requires y"),
        ((X, y[1:]), "inconsistent"),
        ((X, 0 * y), "one class"),
        ((X, y + 0.5), "continuous"),
        ((X, with_value(y, np.nan)), "NaN"),
        ((X, with_value(y, None)), "missing labels"),
        ((X, y, np.ones(19)), "sample_weight has shape"),
        ((X, y, with_value(y, -1)), r"sample_weight\[3\] is negative"),
        ((X, y, with_value(y, np.nan)), "sample_weight contains NaN"),
        ((X, y, 0 * y), "non-zero"),
        ((X, y, y), "one class has a positive weight"),
    ],
)
def test_a_failed_fit_names_the_cause_and_keeps_the_last_model(arguments, message):
    Z, labels = clusters(30, d=7, k=3)
    model = fastsvm.SVC().fit(Z, labels)
    want = model.decision_function(Z)
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert_array_equal(model.decision_function(Z), want)


@pytest.mark.parametrize(
    "params",
    [
        {"C": 0},
        {"C": np.nan},
        {"C": "1"},
        {"gamma": -1},
        {"gamma": "large"},
        {"kernel": "gauss"},
        {"degree": 2.5},
        {"coef0": np.inf},
        {"tol": 0},
        {"cache_size": -1},
        {"max_iter": -2},
        {"max_time": 0},
        {"n_jobs": 0},
        {"probability": "yes"},
        {"decision_function_shape": None},
        {"class_weight": "even"},
        {"class_weight": {0: -1}},
        {"class_weight": {"0": 2}},
    ],
    ids=str,
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        fastsvm.SVC(**params).fit(X, y)


@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array, sp.coo_array, sp.bsr_array])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_malformed_sparse_structure(storage, index):
    broken = storage(X)
    (broken.col if broken.format == "coo" else broken.indices)[0] = index
    for action in (
        lambda: fastsvm.SVC().fit(broken, y),
        lambda: fastsvm.SVC().fit(X, y).predict(broken),
    ):
        with pytest.raises(ValueError, match="malformed"):
            action()


def test_malformed_list_of_lists():
    broken = sp.lil_array(X)
    broken.rows[0][-1] = 10**6
    with pytest.raises(ValueError, match="malformed"):
        fastsvm.SVC().fit(broken, y)


def test_falling_row_pointers():
    broken = sp.csr_array(X)
    broken.indptr[5] = 10**6
    with pytest.raises(ValueError, match="malformed"):
        fastsvm.SVC().fit(broken, y)


@pytest.mark.parametrize("machine", MACHINES)
def test_overflow_is_an_error(machine):
    with pytest.raises(ValueError, match="overflows"):
        machine(kernel="poly", gamma=1, degree=200).fit(X * 100, y)
    with pytest.raises(ValueError, match="overflows on row 2"):
        machine(kernel="poly").fit(X, y).predict(
            X * np.where(np.arange(20) == 2, 1e200, 1)[:, None]
        )


@pytest.mark.parametrize("C", [1e-300, 1e30, 1e300])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extreme_costs_end_in_a_finite_model_or_an_error(C, kernel):
    try:
        outcome = np.isfinite(
            fastsvm.SVC(C=C, kernel=kernel).fit(*clusters(60)).decision_function(X)
        )
    except ValueError as error:
        outcome = "overflows" in str(error)
    assert np.all(outcome)
