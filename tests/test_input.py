"""The short cuts of the input layer give what the long way does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

from fastsvm._input import as_classes, as_matrix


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


def test_a_frames_names_and_values_are_checked():
    estimator, X = BaseEstimator(), pd.DataFrame({"a": [1, 2], "b": np.float32([0.5, 3])})
    assert_array_equal(as_matrix(X, estimator, reset=True), [[1, 0.5], [2, 3]])
    assert estimator.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        as_matrix(X[["b", "a"]], estimator, reset=False)
    with pytest.raises(ValueError, match="NaN"):
        as_matrix(X.assign(b=np.nan), estimator, reset=False)
    assert np.isnan(as_matrix(X.assign(b=np.nan), estimator, reset=False, finite=False)[0, 1])
