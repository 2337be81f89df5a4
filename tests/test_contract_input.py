"""Degenerate input has an answer. Bad input gets a ValueError that says why, and loses nothing.

test_malformed_sparse.py does the same for damaged sparse matrices.
"""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_classifier, is_outlier_detector
from sklearn.exceptions import NotFittedError

import fastsvm
from tests import estimators as table
from tests.estimators import answers, assert_same, assert_usable, counts, each, family, has

pytestmark = pytest.mark.filterwarnings("ignore:.*reached max_iter=")

X, y = counts(24, 4, 2)


def with_value(array, value):
    array = array.astype(object if value is None else float)
    array.flat[-1] = value
    return array


def bad_rows(model):
    """What neither a fit nor a prediction can use, with words that name the cause."""
    for value, cause in [(np.inf, "infinity"), (-np.inf, "infinity"), (np.nan, "NaN")]:
        if cause != "NaN" or family(model) is not table.TREES:
            yield with_value(X, value), cause
            yield sp.csr_array(with_value(X, value)), cause
    if family(model) is not table.TREES:
        yield with_value(X, None), "NaN"
        if not isinstance(model, fastsvm.CategoricalNB):
            yield np.full(X.shape, "a"), "strings"
    yield X + 1j, "Complex"
    yield X[:, 0], "2D|1-dim"
    yield X[:0], "0 sample|at least one row"
    yield X[:, :0], "0 feature"
    yield sp.csr_array((24, 2**28 + 1)), "limits"


def bad_fits(model):
    """(X, y, sample_weight, cause)"""
    for rows, cause in bad_rows(model):
        yield rows, y[: rows.shape[0]], None, cause
        if cause in ("NaN", "infinity"):
            yield sp.hstack([rows.astype(float), sp.csr_array((24, 500))]), y, None, cause
            if family(model) is not table.TREES:  # which never reads a row without weight
                yield rows, y, with_value(np.ones(24), 0), cause
    yield X, y, np.ones(23), "sample_weight has shape"
    yield X, y, with_value(y, -1), r"sample_weight\[23\] is negative"
    yield X, y, with_value(y, np.nan), "sample_weight contains NaN"
    yield X, y, 0 * y, "non-zero"
    if not is_outlier_detector(model):
        yield X, None, None, "requires y"
        yield X, y[1:], None, "inconsistent"
        yield X, with_value(y, np.nan), None, "NaN"
    if is_classifier(model):
        yield X, y + 0.5, None, "continuous"
        yield X, with_value(y, None), None, "missing labels"


def assert_refused(cause, method, *args, **kwargs):
    with pytest.raises(ValueError, match=cause):
        method(*args, **kwargs)


@each()
def test_a_failed_fit_names_the_cause_and_keeps_the_last_model(model):
    Z, labels = counts(30, 7, 3)
    want = answers(model.fit(Z, labels), Z)
    for rows, target, weights, cause in bad_fits(model):
        assert_refused(cause, model.fit, rows, target, sample_weight=weights)
    if is_classifier(model):
        assert_refused("one class", model.fit, X, 0 * y)
    if family(model) in (table.KERNEL, table.LINEAR) and model is table.member(model):
        assert_refused("rescale X|overflows", model.fit, X * 1e200, y)
        if is_classifier(model):
            assert_refused("one class has a positive weight", model.fit, X, y, y)
    assert_same(answers(model, Z), want)


@each(where=has("partial_fit"))
def test_a_failed_chunk_names_the_cause_and_loses_nothing(model):
    labels = np.arange(24) % 3  # the bad value is in the last class, and so not in every pair
    twin = clone(model).partial_fit(X, labels, classes=[0, 1, 2])
    model.partial_fit(X, labels, classes=[0, 1, 2])
    for rows, cause in bad_rows(model):
        for weights in (None, with_value(np.ones(24), 0)):
            chunk = rows, labels[: rows.shape[0]]
            assert_refused(cause, model.partial_fit, *chunk, sample_weight=weights)
    assert_refused("3 features", model.partial_fit, X[:, 1:], labels)
    assert_same(*(answers(m.partial_fit(X, labels), X) for m in (model, twin)))


@each()
def test_predictions_check_their_rows(model):
    methods = [
        name for name in ("predict", "decision_function", "predict_proba") if has(name)(model)
    ]
    for name in methods:
        with pytest.raises(NotFittedError):
            getattr(model, name)(X)
    model.fit(X, y)
    for name in methods:
        for rows, cause in [*bad_rows(model), (X[:, 1:], "3 features")]:
            assert_refused(cause, getattr(model, name), rows)


@each(*table.LEARNERS, table.WEIGHTING)
def test_column_names_are_checked(model):
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert model.fit(frame, y).feature_names_in_.tolist() == list("abcd")
    assert_refused("same order", answers, model, frame[list("dcba")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@each()
def test_every_parameter_is_checked_by_name(model):
    for name in model.get_params(deep=False):
        assert_refused(name, clone(model).set_params(**{name: object()}).fit, X, y)


@each()
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_extreme_numbers_end_in_a_usable_model_or_an_error(model):
    model = table.changed(model, max_time=0.02)
    numbers = [n for n, v in model.get_params().items() if v is None or type(v) in (int, float)]
    trials = [
        ({name: value}, X, None)
        for name in set(numbers) - {"max_time", "estimator__max_time", "verbose"}
        for value in (-1, 0, 1e-300, 1e300, np.inf, np.nan, 2**31, 10**30)
    ]
    trials += [({}, X * unit, None) for unit in (1e-320, 1e-160, 1e150, 1e307)]
    trials += [({}, X, np.full(24, unit)) for unit in (1e-320, 1e-160, 1e160, 1e308)]
    faults = []
    for params, rows, weights in trials:
        try:
            fitted = clone(model).set_params(**params).fit(rows, y, sample_weight=weights)
            assert_usable(fitted, rows)
        except ValueError:
            continue
        except Exception as error:
            faults.append((params, rows.max(), np.max(weights), error))
    assert not faults


@each()
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (np.zeros((12, 3)), np.arange(12) % 3),
        (np.full((7, 3), 3.0), np.arange(7) % 2),
        (10 * np.eye(3), np.arange(3)),
        (np.eye(3).repeat([1, 4, 4], axis=0), np.repeat([0, 1, 2], [1, 4, 4])),
    ],
    ids=["empty rows", "constant columns", "a row for each class", "a class of one row"],
)
@pytest.mark.filterwarnings("ignore:NuSVC stopped early", "ignore:The least populated class")
def test_degenerate_input_has_an_answer(model, rows, labels):
    for stored in (rows, sp.csr_array(rows)):
        model = table.changed(model, cv=None).fit(stored, labels)
        for Z in (stored, np.eye(3), sp.csr_array((20, 3))):
            assert_usable(model, Z)
