"""Naive Bayes: agreement with scikit-learn and closed forms, merging, and degenerate input."""

import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.naive_bayes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastsvm import naive_bayes
from fastsvm.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from tests.helpers import clusters

KINDS = [getattr(naive_bayes, name) for name in naive_bayes.__all__]
every_kind = pytest.mark.parametrize("kind", KINDS)


def counts(n=120, d=7, k=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    return rng.poisson(rng.uniform(0.3, 2, (k, d))[y]).astype(float), y


def weather():
    X = pd.DataFrame(
        {"sky": ["sun", "sun", "rain", "rain", "fog", "sun"], "wind": [0, 1, 1, 1, 0, 0]}
    )
    return X, np.array(["go", "go", "stay", "stay", "stay", "go"])


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        *((kind, {}) for kind in KINDS if kind is not GaussianNB),
        (GaussianNB, {"var_smoothing": 0}),
        (GaussianNB, {"var_smoothing": 0, "priors": [0.2, 0.1, 0.7]}),
        (MultinomialNB, {"alpha": np.arange(1, 8) / 4, "fit_prior": False}),
        (MultinomialNB, {"alpha": 0.1, "class_prior": [0.2, 0.1, 0.7]}),
        (ComplementNB, {"norm": True, "alpha": 0.3}),
        (BernoulliNB, {"binarize": 1.5, "alpha": 2}),
        (CategoricalNB, {"min_categories": 12, "alpha": 0.5}),
        (CategoricalNB, {"min_categories": np.arange(7) * 3}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_agreement_with_scikit_learn(kind, params, weighted):
    X, y = counts()
    weights = np.random.default_rng(1).uniform(0.1, 3, len(y)) if weighted else None
    ours = kind(**params).fit(X, y, weights)
    theirs = getattr(sklearn.naive_bayes, kind.__name__)(**params).fit(X, y, weights)
    for method in ("predict", "predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 1e-10, 1e-12)
    for name, value in vars(theirs).items():
        if name.endswith("_"):
            ours_and_theirs = getattr(ours, name), value
            if isinstance(value, list):
                ours_and_theirs = map(np.hstack, ours_and_theirs)
            assert_allclose(*ours_and_theirs, 1e-10, err_msg=name)


@every_kind
@pytest.mark.parametrize("shape", [(60_000, 9, 3), (300, 9_000, 20)])
def test_large_input_gives_the_same_bits_on_any_threads(kind, shape):
    X, y = counts(*shape)
    params = {"var_smoothing": 0} if kind is GaussianNB else {}
    X += np.arange(len(y))[:, None] // shape[2] % 2  # so that no class is constant in a column
    one, many = (kind(n_jobs=n, **params).fit(X, y).predict_joint_log_proba(X[:99]) for n in (1, 3))
    assert_array_equal(one, many)
    if kind is not CategoricalNB or shape[1] < 100:  # scikit-learn's would take long
        theirs = getattr(sklearn.naive_bayes, kind.__name__)(**params).fit(X, y)
        assert_allclose(one, theirs.predict_joint_log_proba(X[:99]), 1e-10)


@every_kind
@settings(max_examples=15)
@given(seed=st.integers(0, 999), cuts=st.sets(st.integers(1, 59), max_size=5))
def test_chunks_partitions_and_repeated_rows_give_one_model(kind, seed, cuts):
    X, y = counts(60, seed=seed)
    X, y = X[np.argsort(y)], np.sort(y)  # so that chunks lack classes
    weights = np.random.default_rng(seed).integers(0, 4, 60)
    weights[[0, *cuts]] = 1
    want = kind().fit(X.repeat(weights, 0), y.repeat(weights)).predict_joint_log_proba(X)
    chunks = [
        (X[ids], y[ids], [0, 1, 2], weights[ids]) for ids in np.split(range(60), sorted(cuts))
    ]
    for model in (
        kind().fit(X, y, weights),
        reduce(lambda model, chunk: model.partial_fit(*chunk), chunks, kind()),
        reduce(kind.merge, [kind().partial_fit(*chunk) for chunk in chunks[::-1]]),
    ):
        got = pickle.loads(pickle.dumps(model)).predict_joint_log_proba(X)
        assert_allclose(got, want, 1e-9 if kind is GaussianNB else 0)


def test_only_like_models_merge():
    X, y = counts()
    model = BernoulliNB().fit(X, y)
    for other, cause in [
        (MultinomialNB().fit(X, y), "MultinomialNB"),
        (BernoulliNB().fit(X, y + 1), "classes_"),
        (BernoulliNB().fit(X[:, 1:], y), "n_features_in_"),
        (BernoulliNB(binarize=1).fit(X, y), "binarize"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.merge(other)


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (MultinomialNB(), sp.csr_array([[1.0], [-1.0]]), "Negative"),
        (MultinomialNB(), [[1e308, 1e308], [1, 1]], "too large"),
        (MultinomialNB(alpha=[1, 2]), [[1], [2]], "alpha"),
        (MultinomialNB(alpha=1e308), [[1], [2]], "alpha"),
        (MultinomialNB(alpha=[-1]), [[1], [2]], "alpha"),
        (MultinomialNB(class_prior=[1]), [[1], [2]], "Number of priors"),
        (MultinomialNB(class_prior=[2, -1]), [[1], [2]], "non-negative"),
        (BernoulliNB(binarize=None), [[1], [2]], "between 0 and 1"),
        (GaussianNB(priors=[0.5, 0.6]), [[1], [2]], "sum of the priors"),
        (GaussianNB(), [[1e200], [-1e200]], "too large"),
        (CategoricalNB(), [[0], [10**12]], "without gaps"),
        (CategoricalNB(min_categories=10**12), [[0], [1]], "without gaps"),
        (CategoricalNB(min_categories=[1.5]), [[0], [1]], "integral"),
        (CategoricalNB(), [["a"], [None]], "NaN"),
    ],
)
def test_bad_input_names_its_cause(model, X, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, [0, 1])


def test_weights_that_overflow_are_refused():
    with pytest.raises(ValueError, match="too large"):
        MultinomialNB().fit([[0], [0]], [0, 1], [1e308, 1e308])


def test_negative_zero_is_not_negative():
    assert_array_equal(MultinomialNB().fit([[-0.0, 1], [1, 0]], [0, 1]).predict([[0, 1]]), [0])


def test_no_smoothing_matches_the_closed_form():
    X, y, Q = [[2, 0, 0], [1, 1, 0]], [0, 1], [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    prior = [0.5, 0.5]  # for a row that every class rules out
    assert_allclose(
        MultinomialNB(alpha=0).fit(X, y).predict_proba(Q), [[2 / 3, 1 / 3], [0, 1], prior]
    )
    assert_allclose(BernoulliNB(alpha=0).fit(X, y).predict_proba(Q), [[1, 0], [0, 1], prior])
    assert_allclose(CategoricalNB(alpha=0).fit(X, y).predict_proba(Q), [prior, [0, 1], [0, 1]])
    assert_array_equal(ComplementNB(alpha=0).fit(X, y).predict(Q), [0, 1, 1])
    assert_allclose(GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X), np.eye(2))
    with pytest.warns(UserWarning, match="alpha too small") as seen:
        assert np.isfinite(
            MultinomialNB(alpha=0, force_alpha=False).fit(X, y).feature_log_prob_
        ).all()
    assert seen[0].filename == __file__


@every_kind
@pytest.mark.parametrize("smoothing", [0, 1])
def test_a_class_without_weight_is_never_predicted(kind, smoothing):
    X, y = counts()
    model = kind(var_smoothing=smoothing) if kind is GaussianNB else kind(alpha=smoothing)
    got = clone(model).fit(X, y, y != 1).predict_proba(X)
    assert not got[:, 1].any()
    assert_allclose(got[:, ::2], model.fit(X[y != 1], y[y != 1]).predict_proba(X), 1e-9)


def test_gaussian_ignores_units_offsets_and_constant_columns():
    X, y = clusters(200, k=3)
    X = np.round(X * 64) / 64
    want = GaussianNB(var_smoothing=0.01).fit(X, y).predict_proba(X)
    Z = np.c_[X * [1, 1e9, 1e-9, 1] + [0, 0, 0, 1e9], np.full(200, 0.1)]
    model = GaussianNB(var_smoothing=0.01).fit(Z, y, np.full(200, 0.3))
    Z[:, -1] = 7
    assert_allclose(model.predict_proba(Z), want, atol=1e-5)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_gaussian_skips_the_zeros_of_sparse_rows_to_the_same_effect(offset):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = rng.normal(size=(300, 200)) * (rng.random((300, 200)) < 0.05)
    X[:, 0], X[:, 1], X[:, 2], X[7] = offset + rng.normal(size=300), 0.1, 0, 1
    weights = rng.uniform(0.1, 2, 300) * (np.arange(300) % 7 > 0)
    ours, want = (GaussianNB().fit(Z, y, weights) for Z in (sp.csr_array(X), X))
    assert_allclose(ours.theta_, want.theta_, 1e-12, 1e-15)
    assert_allclose(ours.var_, want.var_, 1e-9)
    assert_allclose(
        want.predict_joint_log_proba(sp.csr_array(X)), want.predict_joint_log_proba(X), 1e-11
    )


def test_strings_are_categories_and_unseen_ones_carry_no_evidence():
    X, y = weather()
    codes = X.assign(sky=X.sky.map({"fog": 0, "rain": 1, "sun": 2})).to_numpy()
    want = sklearn.naive_bayes.CategoricalNB().fit(codes, y).predict_proba(codes)
    for table in (X, X.astype("category"), X.astype(object), X.to_numpy(), X.to_numpy().tolist()):
        model = CategoricalNB().fit(table, y)
        assert model.categories_ == {0: ["fog", "rain", "sun"]}
        assert_allclose(model.predict_proba(table), want)
    assert_allclose(model.predict_proba([["snow", 0], ["snow", 9]]), [[0.6, 0.4], [0.5, 0.5]])


def test_string_categories_grow_with_the_chunks():
    X, y = weather()
    chunked = CategoricalNB(min_categories=2)
    for row in range(6):
        chunked.partial_fit(X[row : row + 1], y[row : row + 1], ["go", "stay"])
    assert_array_equal(chunked.predict_proba(X), CategoricalNB().fit(X, y).predict_proba(X))
    assert CategoricalNB().fit(X, y, X.sky != "fog").categories_[0] == ["rain", "sun"]
    with pytest.raises(ValueError, match="text in some chunks"):
        chunked.partial_fit(X.assign(sky=1), y)


def test_most_informative_features():
    best, second = CategoricalNB().fit(*weather()).most_informative_features(2)
    assert best == ("sky = sun", "go", "stay", pytest.approx(np.log(4)))
    assert second == ("sky = rain", "stay", "go", pytest.approx(np.log(3)))
    X, y = counts()
    X[:, 4] = (y == 2) * 9 + (np.arange(len(y)) == 0)
    for kind in (MultinomialNB, ComplementNB, BernoulliNB, GaussianNB):
        model = kind().fit(X, y)
        assert model.most_informative_features(1, list("abcdefg"))[0][:2] == ("e", 2)
        assert model.most_informative_features(label=2)[0].feature == "x4"
        assert {found.favours for found in model.most_informative_features(label=0)} == {0}
