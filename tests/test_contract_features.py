"""The contract as it applies to the classes that make features. Words stay whole in all."""

import pickle
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastsvm
from tests.estimators import EXTRACTORS, VECTORIZERS, WEIGHTING, changed, counts, each
from tests.helpers import STORAGES, assert_identical, contents, interrupted

DOCUMENTS = ["The cat sat on the mat.", "", "A dog, a café; the end", "cat cat dog"]
each_model = each(VECTORIZERS, EXTRACTORS)


def read_by(model, documents):
    """The documents, in the form that the model takes."""
    if isinstance(model, fastsvm.TokenFeatures):
        return [document.split() for document in documents]
    if isinstance(model, fastsvm.DictVectorizer):
        return [{"word": document.split(), "length": len(document)} for document in documents]
    return documents


@each_model
def test_the_container_never_changes_the_features(model):
    items = read_by(model, DOCUMENTS)
    before, want = pickle.dumps(items), clone(model).fit_transform(items)
    for store in (list, tuple, iter, pd.Series, lambda items: np.fromiter(items, object)):
        assert_identical(clone(model).fit_transform(store(items)), want)
        assert_identical(model.fit(store(items)).transform(store(items)), want)
    assert pickle.dumps(items) == before


@each(VECTORIZERS)
def test_arrays_of_strings_bytes_and_no_documents(model):
    want = model.fit_transform(DOCUMENTS)
    for stored in (np.array(DOCUMENTS), [document.encode() for document in DOCUMENTS]):
        assert_identical(model.fit_transform(stored), want)
    assert model.transform([]).shape == (0, want.shape[1])


@each(WEIGHTING)
def test_storage_never_changes_the_weights(model):
    X = counts()[0]
    want = model.set_params(sublinear_tf=True).fit_transform(X).toarray()
    for name, store in STORAGES.items():
        stored = store(X)
        before = contents(stored)
        for got in (clone(model).fit_transform(stored), model.fit(stored).transform(stored)):
            assert_allclose(got.toarray(), want, 4 * np.finfo(got.dtype).eps, err_msg=name)
        assert contents(stored) == before, name


@each_model
def test_runs_repeat_from_several_threads_at_once(model):
    words = np.random.default_rng(0).choice(list("abcгдé "), (60, 4000))
    items = read_by(model, ["".join(letters) for letters in words])
    model = changed(model, ngram_range=(1, 2), stop_words="english", n_jobs=2)
    want = model.fit_transform(items)
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(lambda n: changed(model, n_jobs=n).fit_transform(items), [1, 3])
        for got in [*pool.map(model.transform, [items] * 4), *fits]:
            assert_identical(got, want)


@each_model
def test_pickles_are_plain(model):
    items = read_by(model, DOCUMENTS)
    model = changed(model, stop_words="english").fit(items)
    want, _ = model.transform(items), getattr(model, "vocabulary_", None)
    pickled = pickle.dumps(model)
    assert pickled.count(b"fastsvm") == 1
    assert_identical(pickle.loads(pickled).transform(items), want)


@each_model
def test_a_failed_or_interrupted_fit_keeps_the_last_model(model):
    items = read_by(model, DOCUMENTS)
    want = model.fit_transform(items)
    with pytest.raises((ValueError, TypeError), match="None"):
        model.fit_transform([*read_by(model, ["other words"]), None])
    with interrupted():
        model.fit_transform(read_by(model, ["other words " * 50_000]) * 5000)
    assert_identical(model.transform(items), want)


@each_model
def test_unseen_and_empty_input_has_an_answer(model):
    width = model.fit_transform(read_by(model, DOCUMENTS)).shape[1]
    got = model.transform(read_by(model, ["", "zebra"]))
    assert sp.issparse(got)
    assert got.shape[1] == width
    assert np.isfinite(got.data).all()


@each(VECTORIZERS, EXTRACTORS, where=lambda model: not hasattr(model, "separator"))
def test_words_stay_whole_and_accents_have_one_spelling(model):
    words = ["किताब", "புத்தகம்", "หนังสือ", "résumé", "한국어", "việt"]
    composed, decomposed = (
        read_by(model, [unicodedata.normalize(form, word) for word in words])
        for form in ("NFC", "NFD")
    )
    want = model.fit_transform(composed)
    assert_identical(model.transform(decomposed), want)
    assert_identical(model.fit_transform(decomposed), want)
    if hasattr(model, "analyzer"):
        assert_array_equal(np.diff(want.indptr), 1)
        assert model.build_analyzer()(" ".join(decomposed)) == words


@each(VECTORIZERS, where=lambda model: hasattr(model, "max_features"))
def test_frequency_ties_are_cut_alphabetically(model):
    words = [f"w{k:03}" for k in range(300)]
    model.set_params(max_features=100).fit([" ".join(words[::-1]), " ".join(words[250:])])
    assert model.get_feature_names_out().tolist() == words[:50] + words[250:]
