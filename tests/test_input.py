"""The short cuts of the input layer give what the long way does."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

import fastsvm
from fastsvm._input import as_classes, as_matrix
from fastsvm._inspection import all_finite
from fastsvm._scores import linear_scores
from fastsvm._sparse import is_canonical


@pytest.mark.parametrize(
    "convert",
    [
        np.uint8,
        lambda y: y - 3,
        lambda y: y * 10**9,
        lambda y: y > 4,
        np.float32,
        lambda y: y.astype(str),
        lambda y: y.astype(str).astype(object)[::-1],
        lambda y: pd.Series(y.astype(str)),
        pd.Series,
    ],
)
def test_labels_are_numbered_in_sorted_order(convert):
    y = convert(np.random.default_rng(0).choice([2, 3, 11, 40], 3000))
    classes, places = as_classes(y, len(y), BaseEstimator())
    want = np.unique(np.asarray(y), return_inverse=True)
    assert classes.dtype == want[0].dtype
    assert_array_equal(classes, want[0])
    assert_array_equal(places, want[1])


@pytest.mark.parametrize("labels", [["a", None], ["a", np.nan], ["a", 1], ["a", pd.NA], [[], {}]])
def test_missing_and_mixed_labels_are_refused(labels):
    with pytest.raises(ValueError, match="missing labels"):
        as_classes(np.fromiter(labels, object), 2, BaseEstimator())


@pytest.mark.parametrize(
    "model",
    [
        fastsvm.SVC(),
        fastsvm.LogisticRegression(),
        fastsvm.Perceptron(),
        fastsvm.MLPClassifier(),
        fastsvm.GaussianNB(),
        fastsvm.DecisionTreeClassifier(),
        fastsvm.OneVsRestClassifier(fastsvm.SVC()),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("convert", [list, tuple, pd.Series])
def test_a_gap_among_string_labels_is_not_a_class(model, convert):
    X, y = np.eye(3), convert(["a", np.nan, "b"])
    with pytest.raises(ValueError, match="missing labels"):
        model.fit(X, y)
    if hasattr(model, "partial_fit"):
        with pytest.raises(ValueError, match="missing labels"):
            model.partial_fit(X, y, classes=["a", "b"])


def test_a_label_may_be_the_word_nan():
    assert as_classes(["nan", "a"], 2, BaseEstimator())[0].tolist() == ["a", "nan"]


def test_a_frames_names_and_values_are_checked():
    estimator, X = BaseEstimator(), pd.DataFrame({"a": [1, 2], "b": np.float32([0.5, 3])})
    assert_array_equal(as_matrix(X, estimator, reset=True), [[1, 0.5], [2, 3]])
    assert estimator.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        as_matrix(X[["b", "a"]], estimator, reset=False)
    with pytest.raises(ValueError, match="NaN"):
        as_matrix(X.assign(b=np.nan), estimator, reset=False)
    assert np.isnan(as_matrix(X.assign(b=np.nan), estimator, reset=False, finite=False)[0, 1])


NUMBERS = np.arange(6.0).reshape(3, 2)
FORMS = [
    NUMBERS,
    NUMBERS[:, :1],
    NUMBERS[0],
    NUMBERS[:0],
    NUMBERS > 2,
    NUMBERS.tolist(),
    [["1", "x"]],
    sp.csr_array(NUMBERS),
    sp.csc_matrix(NUMBERS > 2),
    pd.DataFrame(NUMBERS, columns=["a", "b"]).astype(pd.SparseDtype(float, 0)),
    pd.DataFrame({"a": [0.5, 2], "b": [True, False]}).convert_dtypes(),
    pd.DataFrame(NUMBERS),
    pd.DataFrame(NUMBERS, columns=[3, 4]),
    pd.DataFrame(NUMBERS, columns=["a", "b"]),
    pd.DataFrame(NUMBERS, columns=["b", "a"]),
    pd.DataFrame(NUMBERS, columns=["a", "a"]),
    pd.DataFrame(NUMBERS, columns=["a", 0]),
    pd.DataFrame({"a": [0.5, 2], "b": [True, False]}),
    pd.DataFrame({"a": pd.array([1, 2], "Int64"), "b": pd.Categorical([7, 3])}),
    pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [1, 2]}),
    pd.DataFrame({"a": np.arange(3000) / 3, "b": np.arange(3000) > 9}),
]


def outcome(check, first, second):
    """What a fit on `first` records and a prediction on `second` sees, or the kind of complaint."""
    estimator = BaseEstimator()
    estimator.feature_names_in_ = np.array(["stale"], object)
    try:
        with warnings.catch_warnings(action="error"):
            check(first, estimator, reset=True)
            values = sp.csr_array(check(second, estimator, reset=False).astype(float))
    except (ValueError, TypeError, UserWarning) as error:
        return type(error)
    return repr(sorted(vars(estimator).items())), values.toarray().tolist()


def test_any_two_forms_of_input_fare_as_in_scikit_learn():
    def theirs(X, estimator, reset):
        return validate_data(estimator, X, reset=reset, accept_sparse="csr")

    for first, second in product(FORMS, repeat=2):
        assert outcome(as_matrix, first, second) == outcome(theirs, first, second), (first, second)


@pytest.mark.parametrize("n_rows", [2, 5000])
@pytest.mark.parametrize("dtype", ["category", "Int64", "Float32", "boolean"])
def test_a_missing_value_beside_integers_stays_missing(n_rows, dtype):
    X = pd.DataFrame({"a": range(n_rows), "b": pd.Series([1] * n_rows, dtype=dtype)})
    X.loc[1, "b"] = None
    assert_array_equal(as_matrix(X, BaseEstimator(), reset=True, finite=False)[:2, 1], [1, np.nan])
    with pytest.raises(ValueError, match="NaN"):
        as_matrix(X, BaseEstimator(), reset=True)


@pytest.mark.parametrize("labels", [[0.5, 1.0], [np.nan, 1.0], [np.inf, 1.0], [1e300, 1.0]])
def test_labels_that_are_not_whole_are_refused(labels):
    with pytest.raises(ValueError, match=r"NaN|infinity|continuous"), np.errstate(invalid="ignore"):
        as_classes(labels, 2, BaseEstimator())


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
