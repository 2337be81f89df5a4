"""Storage, weights and offsets never change the model, and its answers agree with each other."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone, is_classifier

import fastsvm
from tests import estimators as table
from tests.estimators import (
    answers,
    assert_same,
    changed,
    counts,
    each,
    exact,
    family,
    has,
    member,
    takes,
)
from tests.helpers import STORAGES, assert_same_tree, clusters, contents

pytestmark = pytest.mark.filterwarnings("ignore:.*reached max_iter=")

dense_and_sparse = pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
SINGLE = ("f2", "f4", "i1", "u2", "sparse f4")  # storages on which a network works in float32


def untied(model, *shape, **options):
    """Counts, with fractions added unless the model may take them for categories."""
    X, y = counts(*shape, **options)
    return X + np.random.default_rng(0).random(X.shape) * (family(model) is not table.BAYES), y


def test_the_table_holds_every_public_estimator():
    public = [getattr(fastsvm, name) for name in fastsvm.__all__]
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)}
    assert kinds == set(map(type, table.models_of(*table.EVERYTHING)))


@each()
@pytest.mark.parametrize("shape", [(60, 9, 2), (72, 20, 6)], ids=str)
def test_storage_never_changes_the_model(model, shape):
    X, y = counts(*shape)
    model = changed(model, gamma=0.02, decision_function_shape="ovo")
    model = changed(model, C=0.03) if family(model) is table.LINEAR else model
    rounding = 1e-12 * (getattr(model, "kernel", "") == "linear")
    plain = clone(model).fit(X, y)
    want = answers(plain, X)
    for name, store in STORAGES.items():
        stored = store(X)
        before = contents(stored)
        single = isinstance(model, fastsvm.MLPClassifier) and name in SINGLE
        tolerance = 1e-5 if single else family(model).storage + rounding
        assert_same(answers(model.fit(stored, y), stored), want, tolerance, name)
        assert_allclose(plain.predict(stored), want["predict"], 0, 1e-12, err_msg=name)
        assert_array_equal(getattr(model, "support_", 0), getattr(plain, "support_", 0), name)
        if hasattr(model, "tree_"):
            assert_same_tree(model, plain)
        assert contents(stored) == before, name


@each(where=has("partial_fit"))
def test_each_chunk_may_have_its_own_storage(model):
    model = changed(model, gamma=0.02, eta0=0.01)
    plain = clone(model)
    for seed, (name, store) in enumerate(STORAGES.items()):
        X, y = counts(12, seed=seed)
        before = contents(stored := store(X))
        model.partial_fit(stored, y, classes=[0, 1, 2])
        plain.partial_fit(X, y, classes=[0, 1, 2])
        assert contents(stored) == before, name
    assert_same(answers(model, X), answers(plain, X), 1e-9)


@each()
def test_booleans_are_numbers_and_labels_and_weights_take_any_form(model):
    X, y = counts()
    X, weights = X > 1, 1.0 + np.arange(60) % 2
    model = changed(model, nu=0.9)
    want = answers(clone(model).fit(1.0 * X, y, sample_weight=weights), 1.0 * X)
    for store in (np.array, np.float32, np.uint8, list, lambda v: pd.Series(v, v[::-1])):
        labels, given = store(y), store(weights)
        got = answers(model.fit(X, labels, sample_weight=given), X)
        assert_same(got, want, max(family(model).storage, 1e-5))
        assert_array_equal([labels, given], [y, weights])


@each()
def test_the_model_owns_its_data(model):
    X, y = counts()
    kept, weights = X.copy(), np.ones(60)
    want = answers(clone(model).fit(kept, y, sample_weight=weights), kept)
    model.fit(X, y, sample_weight=weights)
    X[:], y[:], weights[:] = 0, 0, 0
    assert_same(answers(model, kept), want)


def works_row_by_row(model):
    return not isinstance(model, fastsvm.KernelPerceptron | fastsvm.CategoricalNB)


@each(table.ONLINE, table.BAYES, where=works_row_by_row)
@pytest.mark.parametrize("order", "CF")
def test_a_mapped_file_is_not_copied(model, order):
    X, y = counts(20_000, 100, 2)
    X, model = STORAGES["mapped"](np.asarray(X, order=order)), changed(model, max_iter=1)
    tracemalloc.start()
    try:
        model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 4
    finally:
        tracemalloc.stop()


@each(where=lambda model: family(model).optimum)
@pytest.mark.parametrize(("k", "store"), [(2, np.asarray), (3, np.asarray), (3, sp.csr_array)])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_mean_repetition(model, k, store, class_weight):
    X, y = untied(model, k=k)
    weights = np.random.default_rng(0).integers(0, 4, 60) * (1 + y % 2)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(60), weights))
    model = exact(model, class_weight=class_weight)
    want = answers(clone(model).fit(X[rows], y[rows]), X)
    assert_same(answers(model.fit(store(X), y, weights), X), want, family(model).optimum)
    if hasattr(model, "support_"):
        assert not (model.support_vectors_ != store(X)[model.support_]).sum()
        assert weights[model.support_].all()


@each()
@dense_and_sparse
def test_rows_of_zero_weight_are_as_if_absent(model, store):
    X, y = untied(model, 90)
    model, used = exact(model), np.arange(90) % 4 > 0
    want = answers(clone(model).fit(X[used], y[used]), X[used])
    X[~used] *= 1e3
    got = answers(model.fit(store(X), y, sample_weight=used), X[used])
    assert_same(got, want, family(model).optimum or 1e-9)


@each(where=lambda model: hasattr(model, "class_weight"))
def test_class_weight_is_sample_weight(model):
    X, y = counts(k=2)
    model = exact(model, gamma=0.05, eta0=0.01)
    want = answers(clone(model).fit(X, y, sample_weight=np.array([2, 0.5])[y]), X)
    got = answers(model.set_params(class_weight={0: 2, 1: 0.5}).fit(X, y), X)
    assert_same(got, want, family(model).optimum or 1e-9)


@each(where=lambda model: is_classifier(model) and family(model).optimum)
def test_a_class_without_weight_keeps_its_place_and_never_wins(model):
    X, y = counts(120, k=4)
    model.fit(X, y, y % 2)
    assert_array_equal(model.classes_, [0, 1, 2, 3])
    assert set(model.predict(np.r_[X, 10 * X, 0 * X])) == {1, 3}


def ignores_a_shift(model):
    counting = family(model) is table.BAYES and not isinstance(member(model), fastsvm.GaussianNB)
    return family(model).optimum and not counting


@each(where=ignores_a_shift)
@pytest.mark.parametrize(
    ("dtype", "offset"), [("f4", [2000, 0, -1e4, 0]), ("f8", [0, 1e7, 5, -1e6])]
)
@dense_and_sparse
def test_offsets_change_nothing(model, dtype, offset, store):
    X, y = clusters(k=3)
    X, model = np.round(X * 64) / 64, exact(model, gamma=0.3, tol=1e-7)
    moved = store((X + offset).astype(dtype))
    want, got = answers(clone(model).fit(X, y), X), answers(model.fit(moved, y), moved)
    if getattr(model, "l1_ratio", 0):  # all classes' scores may then move together
        del want["decision_function"], got["decision_function"]
    assert_same(got, want, 3e-3 if family(model) is table.LINEAR else 1e-3)


@each(where=ignores_a_shift)
@dense_and_sparse
def test_constant_columns_carry_no_evidence(model, store):
    X, y = clusters(k=3)
    model = exact(model, gamma=0.3, tol=1e-7, max_features=None)
    wider = store(np.c_[X, np.tile([0, 0.1, -300], (len(X), 1))])
    want, got = answers(clone(model).fit(X, y), X), answers(model.fit(wider, y), wider)
    assert_same(got, want, 1e-3)


@each(table.TREES, table.BAYES, where=ignores_a_shift)
def test_each_column_may_have_its_own_unit(model):
    X, y = clusters(k=3)
    Z, units = clusters(k=3, seed=1)[0], [1, 1e-30, 1e9, 1e100]
    want = answers(clone(model).fit(X, y), Z)
    assert_same(answers(model.fit(X * units, y), Z * units), want, 1e-9)


@each(where=is_classifier)
@pytest.mark.parametrize("k", [2, 5])
def test_predict_is_the_most_probable_class_or_the_highest_score(model, k):
    model.fit(*counts(100, k=k))
    Z = counts(300, k=k, seed=1)[0]
    Z = np.r_[Z, 30 * Z, 0 * Z[:1]]
    said = answers(model, Z)
    if (ranked := said.get("predict_proba")) is None:
        ranked = said["decision_function"]
    else:
        assert ranked.min() >= 0
        assert_allclose(ranked.sum(axis=1), 1)
    if hasattr(model, "predict_log_proba"):
        assert_allclose(np.exp(model.predict_log_proba(Z)), ranked, atol=1e-12)
    assert_array_equal(said["predict"], ranked.argmax(axis=1) if ranked.ndim > 1 else ranked > 0)


@each()
@dense_and_sparse
def test_a_rows_answer_does_not_depend_on_its_company(model, store):
    X, y = counts()
    X = store(X)
    together = answers(model.fit(X, y), X)
    for row in (0, 31, 59):
        want = {name: values[[row]] for name, values in together.items()}
        assert_same(answers(model, X[[row]]), want, 1e-12)


@each(table.KERNEL, table.SEARCHES, table.LINEAR, table.WRAPPERS, where=is_classifier)
def test_the_names_of_classes_decide_no_tie(model):
    (X, y), (Z, _) = clusters(100, 5, 5, gap=5), clusters(500, 5, 5, seed=1)
    names = np.array(list("dabec"))
    model = exact(model, decision_function_shape="ovr")
    want = names[clone(model).fit(X, y).predict(Z)]
    assert_array_equal(model.fit(X, names[y]).predict(Z), want)


@each(where=has("partial_fit"))
@pytest.mark.parametrize("k", [2, 3])
def test_chunks_equal_one_pass(model, k):
    X, y = counts(k=k)
    model = changed(exact(model), max_iter=1, gamma=0.05, eta0=0.01, batch=False, batch_size=10)
    want = answers(clone(model).fit(X, y), X)
    for rows in np.split(np.arange(60), [10, 40]):
        model.partial_fit(X[rows], y[rows], classes=np.arange(k))
    assert_same(answers(model, X), want, 1e-9)


@each(where=has("partial_fit"))
def test_a_stream_survives_pickling_and_chunks_of_one_class(model):
    X, y = counts()
    with pytest.raises(ValueError, match="first call"):
        model.partial_fit(X, y)
    model.partial_fit(X[y == 0], y[y == 0], classes=[0, 1, 2])
    table.assert_usable(model, X)
    copy = pickle.loads(pickle.dumps(model))
    assert_same(answers(copy.partial_fit(X, y), X), answers(model.partial_fit(X, y), X))
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X, y + 1)
    if family(model) is table.ONLINE:
        assert len(getattr(model, "loss_curve_", None) or model.mistakes_) == 2
    if takes("class_weight")(model):
        with pytest.raises(ValueError, match="balanced"):
            model.set_params(class_weight="balanced").partial_fit(X, y)
