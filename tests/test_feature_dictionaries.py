"""DictVectorizer and TokenFeatures."""

import pickle
from collections import Counter, OrderedDict
from fractions import Fraction

import numpy as np
import pytest
import sklearn.feature_extraction
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from fastsvm import DictVectorizer, TokenFeatures

strings = st.text("ab=é", max_size=2)
values = (
    strings
    | st.lists(strings, max_size=3)
    | st.sampled_from([True, False, None, 0, -3, 2.5, np.float32(4), np.str_("a"), Fraction(1, 2)])
)
rows = st.lists(st.dictionaries(strings, values, max_size=4), min_size=1, max_size=5)


@given(rows, rows, st.booleans(), st.sampled_from(["=", ""]), st.sampled_from([np.float32, float]))
def test_dictionaries_give_scikit_learns_matrix(X, unseen, sort, separator, dtype):
    params = {"sort": sort, "separator": separator, "dtype": np.dtype(dtype).type}
    peer = sklearn.feature_extraction.DictVectorizer(sparse=False, **params)
    model = DictVectorizer(**params)
    matrix = model.fit_transform(iter(X))
    assert matrix.has_canonical_format
    assert_array_equal(matrix.toarray(), peer.fit_transform(X), strict=True)
    assert (model.vocabulary_, model.feature_names_) == (peer.vocabulary_, peer.feature_names_)
    dense = DictVectorizer(sparse=False, **params).fit(X)
    assert_array_equal(dense.transform(unseen), peer.transform(unseen), strict=True)


def test_dictionaries_as_nltk_users_write_them():
    X = [{("has", "a"): True, 7: np.False_, "tag": "NN"}, Counter("aab"), OrderedDict({1: "x"})]
    with pytest.raises(TypeError, match="sort=False"):
        DictVectorizer().fit(X)
    model = DictVectorizer(sort=False, dtype=int)
    assert model.inverse_transform(model.fit_transform(X)) == [
        {("has", "a"): 1, "tag=NN": 1},
        {"a": 2, "b": 1},
        {"1=x": 1},
    ]
    assert model.get_feature_names_out()[:3].tolist() == ["('has', 'a')", "7", "tag=NN"]
    assert model.transform({"a": 2**60 + 1, True: "x"}).data.tolist() == [2**60 + 1]


def test_a_growing_dictionary_keeps_its_columns():
    model = DictVectorizer().partial_fit([{"m": 1, "k": "x"}])
    model = pickle.loads(pickle.dumps(model)).partial_fit([{"z": 1, "m": 2}, {"a": 3}])
    with pytest.raises(TypeError):
        model.partial_fit([{"new": 1}, {"bad": object()}])
    assert model.feature_names_ == list(model.vocabulary_) == ["k=x", "m", "a", "z"]
    assert model.transform({"a": 5, "k": "x"}).toarray().tolist() == [[1, 0, 5, 0]]
    assert model.fit([{"a": 1}]).feature_names_ == ["a"]


@pytest.mark.parametrize(("support", "indices"), [([True, False, True], False), ([0, 2], True)])
def test_restrict(support, indices):
    row = {"a": 1, "b": 2, "c": 3}
    model = DictVectorizer(sparse=False).fit(row).restrict(support, indices)
    assert model.transform(row).tolist() == [[1, 3]]
    assert model.set_output(transform="pandas").transform([row]).columns.tolist() == ["a", "c"]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([], ValueError, "empty"),
        ([{}, "text"], TypeError, "Row 1 of X is a str"),
        ([{"a": {"b": 1}}], TypeError, "Unsupported value type"),
        ([{"a": ["b", 1]}], TypeError, "Only iterables of string"),
    ],
)
def test_bad_dictionaries(X, error, message):
    model = DictVectorizer()
    with pytest.raises(error, match=message):
        model.fit_transform(X)
    with pytest.raises(NotFittedError):
        model.transform([{}])


@pytest.mark.parametrize("column", [1, 2**31, "a"])
def test_a_damaged_dictionary_is_refused(column):
    model = DictVectorizer().fit([{"a": 1}])
    model.vocabulary_["a"] = column
    with pytest.raises((ValueError, OverflowError, TypeError)):
        model.transform([{"a": 1}])


def named(model, X):
    names = model.get_feature_names_out()
    return [set(names[row != 0]) for row in X.toarray()]


@pytest.mark.parametrize(
    ("word", "features"),
    [
        ("Paris", "word=paris capitalised shape=Xx prefix=pa suffix=s suffix=ris"),
        ("B-52", "word=b-52 capitalised all_upper shape=X-d prefix=b- suffix=2 suffix=-52"),
        ("42", "word=42 all_digits shape=d prefix=42 suffix=2"),
        ("E\u0301te\u0301", "word=été capitalised shape=Xx prefix=ét suffix=é suffix=été"),
        ("पानी", "word=पानी shape=x prefix=पा suffix=ी suffix=ानी"),
        ("", "word= shape="),
    ],
)
def test_the_features_of_a_word(word, features):
    model = TokenFeatures(prefixes=(2,), suffixes=(1, 3))
    assert named(model, model.fit_transform([word])) == [set(features.split())]


sentences = st.lists(st.lists(st.text("aB1-", max_size=3), max_size=4), max_size=4)


@given(sentences, sentences, st.integers(0, 3))
def test_a_window_holds_the_features_of_each_neighbour(X, unseen, window):
    X = [*X, ["a"]]
    alone, model = TokenFeatures().fit(X), TokenFeatures(window=window).fit(map(iter, X))
    expected = []
    for sentence in unseen:
        own = dict(enumerate(named(alone, alone.transform(sentence))))
        for k in own:
            places = {step: f"{step:+}:" if step else "" for step in range(-window, window + 1)}
            expected.append({places[s] + f for s in places for f in own.get(k + s, ["edge"])})
    matrix = model.transform(unseen)
    assert matrix.has_canonical_format
    assert set(matrix.data) <= {1}
    assert named(model, matrix) == expected


def test_rare_features_are_dropped():
    model = TokenFeatures(flags=False, shape=False, prefixes=(), suffixes=(1,), min_count=2)
    assert list(model.fit(["cat", "Cat", "dog", "pig"]).vocabulary_) == [
        "word=cat",
        "suffix=g",
        "suffix=t",
    ]


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, "one text", "string object"),
        ({}, ["a", None], "has None"),
        ({}, [["a", np.nan]], "has nan"),
        ({}, [[("The", "DT")]], "has \\('The'"),
        ({}, [[["The"]]], "lists of words"),
        ({}, [], "no words"),
        ({"window": 10**9}, ["a"], "window"),
        ({"suffixes": 3}, ["a"], "suffixes"),
    ],
)
def test_bad_tokens(params, X, message):
    with pytest.raises(ValueError, match=message):
        TokenFeatures(**params).fit(X)
