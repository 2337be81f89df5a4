"""The text classes' parameters, methods, input and failures."""

import codecs
import copy
import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
import sklearn.feature_extraction.text as theirs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from fastsvm.feature_extraction.text import strip_accents_ascii, strip_accents_unicode, strip_tags
from tests.helpers import assert_identical, interrupted
from tests.test_text import VECTORIZERS, assert_agree

DOCUMENTS = ["The cat sat on the mat.", "", "A dog, a café; the end", "cat cat dog"]
COUNTS = np.array([[3, 0, 1, 0], [2, 0, 0, 0], [0, 0, 0, 0], [4, 1, 2, 0]])

every_vectorizer = pytest.mark.parametrize("kind", [getattr(fastsvm, n) for n in VECTORIZERS])


@every_vectorizer
@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("utf-8", b""), ("utf-8", codecs.BOM_UTF8), ("utf-16", b""), ("cp1252", b"")],
)
def test_files(kind, encoding, mark, tmp_path):
    expected = kind(analyzer="char").fit_transform(DOCUMENTS)
    paths = [tmp_path / str(k) for k in range(len(DOCUMENTS))]
    for path, document in zip(paths, DOCUMENTS, strict=True):
        path.write_bytes(mark + document.encode(encoding))
    model = kind(analyzer="char", encoding=encoding, input="filename")
    assert_identical(model.fit_transform(map(str, paths)), expected)
    files = [io.BytesIO(path.read_bytes()) for path in paths]
    assert_identical(model.set_params(input="file").transform(files), expected)


def test_undecodable_bytes():
    with pytest.raises(UnicodeDecodeError):
        CountVectorizer().fit([b"caf\xe9s"])
    assert CountVectorizer(decode_error="ignore").fit([b"caf\xe9s"]).vocabulary_ == {"cafs": 0}


def test_a_stream_is_never_held_whole():
    tracemalloc.start()
    X = CountVectorizer().fit_transform(f"w{k % 3} ok".ljust(100_000) for k in range(600))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # two batches, of 60 MB in all
    assert_array_equal(X.toarray(), np.c_[np.ones(600), np.tile(np.eye(3), (200, 1))])


def test_one_long_document():
    model = CountVectorizer()
    X = model.fit_transform([" ".join(f"w{k % 30_000}" for k in range(210_000))])
    assert_array_equal(X.toarray(), np.full((1, 30_000), 7))
    marks = "a" + "\u0301\u0323" * 10**6  # which Python would take hours to normalise
    assert model.transform([f"w1 {marks} w2"]).sum() == 2


@pytest.mark.parametrize(
    "step", ["build_analyzer", "build_tokenizer", "build_preprocessor", "decode"]
)
def test_a_subclass_may_override_any_step(step):
    def subclass(base):
        def reversing(self, *document):
            inner = getattr(base, step)
            if document:
                return inner(self, *document)[::-1]
            built = inner(self)
            return lambda text: built(text[::-1])

        return type("Reversing", (base,), {step: reversing})(ngram_range=(1, 2)).fit(DOCUMENTS)

    vocabulary = subclass(CountVectorizer).vocabulary_
    assert "tac" in vocabulary
    assert vocabulary == subclass(theirs.CountVectorizer).vocabulary_


@pytest.mark.parametrize("terms", [[10, 2, -1], [("a", 1), ("a", 0), ("b",)], [b"\xff", b"b", b""]])
def test_terms_need_not_be_strings(terms):
    documents = [terms[:2] * 2, terms[1:2], []]
    assert_agree("CountVectorizer", documents, [terms], analyzer=list)
    assert_agree("CountVectorizer", documents, [terms], analyzer=list, min_df=2)
    assert_agree(
        "CountVectorizer", documents, [terms], analyzer=list, vocabulary=terms[1:], lowercase=False
    )


def test_hashing_takes_strings_and_bytes_only():
    assert_agree("HashingVectorizer", [[b"\xff\xfe", "é"]], [[b""]], analyzer=list)
    with pytest.raises(TypeError, match="must be strings"):
        HashingVectorizer(analyzer=list).transform([[1]])


@pytest.mark.parametrize(
    "form", [list, set, np.array, lambda t: {w: 2 - k for k, w in enumerate(t)}]
)
def test_a_fixed_vocabulary(form):
    vocabulary = form(["the cat", "dog", "cat"])
    assert_agree("TfidfVectorizer", DOCUMENTS, ["dog"], vocabulary=vocabulary, ngram_range=(1, 2))
    unfitted = CountVectorizer(vocabulary=vocabulary)
    assert unfitted.transform(DOCUMENTS).sum() == 5
    assert unfitted.fixed_vocabulary_


def test_the_vocabulary_may_be_assigned_or_edited():
    model = CountVectorizer().fit(["aa bb"])
    assert model.transform(["aa cc cc"]).toarray().tolist() == [[1, 0]]
    model.vocabulary_["cc"] = model.vocabulary_.pop("bb")
    for same in (model, copy.deepcopy(model)):
        assert same.transform(["aa cc cc"]).toarray().tolist() == [[1, 2]]
    model.vocabulary_["dd"] = 7
    with pytest.raises(ValueError, match="doesn't contain index 2"):
        model.transform(["dd"])
    fitted, restored = TfidfVectorizer().fit(DOCUMENTS), TfidfVectorizer()
    restored.vocabulary_, restored.idf_ = fitted.vocabulary_, fitted.idf_.tolist()
    assert_identical(restored.transform(DOCUMENTS), fitted.transform(DOCUMENTS))
    with pytest.raises(ValueError, match="idf length"):
        restored.idf_ = [1.0]


@pytest.mark.parametrize("bounds", [[0, 2, 9], [1, 2, 4], [0, 5, 4], [0, -1, 4], [0, 2, 4], [0]])
def test_a_damaged_vocabulary_is_refused(bounds):
    model = CountVectorizer()
    model.__setstate__(
        model.__getstate__() | {"_terms": (np.full(4, 97, np.uint8), np.array(bounds, np.longlong))}
    )
    with pytest.raises(ValueError, match=r"ocabulary"):
        model.transform(["aa"])


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix, sp.csc_array])
@pytest.mark.parametrize("vocabulary", [None, {"dd": 3, "aa": 0, "cc": 2, "bb": np.int64(1)}])
def test_inverse_transform(form, vocabulary):
    model = CountVectorizer(vocabulary=vocabulary).fit(["aa bb cc dd"])
    rows = [terms.tolist() for terms in model.inverse_transform(form(COUNTS))]
    assert rows == [["aa", "cc"], ["aa"], [], ["aa", "bb", "cc"]]
    with pytest.raises(ValueError, match="3 features"):
        model.inverse_transform(form(COUNTS[:, :3]))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"analyzer": "words"}, "analyzer"),
        ({"dtype": str}, "dtype"),
        ({"max_df": 1.5}, "max_df"),
        ({"max_df": 1, "min_df": 2}, "max_df corresponds"),
        ({"min_df": 4}, "no terms remain"),
        ({"ngram_range": (0, 1)}, "ngram_range"),
        ({"ngram_range": (2, 1)}, "ngram_range"),
        ({"ngram_range": (10**30, 10**30)}, "empty vocabulary"),
        ({"preprocessor": len}, "preprocessor returns"),
        ({"stop_words": "french"}, "stop_words"),
        ({"token_pattern": None}, "token_pattern"),
        ({"token_pattern": "(a)(b)"}, "capturing group"),
        ({"vocabulary": ["a", "a"]}, "Duplicate term"),
        ({"vocabulary": {"a": 0, "b": 0}}, "repeated indices"),
        ({"vocabulary": {"a": 1}}, "contain index 0"),
        ({"vocabulary": {"a": 0, "b": "1"}}, "contain index 1"),
        ({"vocabulary": []}, "empty vocabulary"),
    ],
)
def test_a_failed_fit_names_its_cause_and_loses_nothing(params, message):
    model = TfidfVectorizer().fit(["aa bb", "aa"])
    defaults, before = model.get_params(), model.transform(["aa bb"])
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(DOCUMENTS)
    assert_identical(model.set_params(**defaults).transform(["aa bb"]), before)


@every_vectorizer
@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ("one text", "string object"),
        (pd.DataFrame({"text": DOCUMENTS}), "one column"),
        (["ok", np.nan], "np.nan is an invalid"),
        (["ok", None], "not NoneType"),
        ([["ok"]], "not list"),
    ],
)
def test_what_is_not_documents(kind, documents, message):
    with pytest.raises(ValueError, match=message):
        kind().fit_transform(documents)


def test_counts_never_wrap_around():
    with pytest.raises(ValueError, match="cannot hold counts from 300"):
        CountVectorizer(dtype=np.uint8).fit_transform(["aa " * 300])


@pytest.mark.parametrize("model", [CountVectorizer(), TfidfVectorizer(), TfidfTransformer()])
def test_not_fitted(model):
    assert not hasattr(model, "vocabulary_")
    assert not hasattr(model, "idf_")
    with pytest.raises(NotFittedError):
        model.transform(DOCUMENTS)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"analyzer": "char", "stop_words": "english"}, "'stop_words' will not be used"),
        ({"analyzer": str.split, "ngram_range": (1, 2)}, "'ngram_range' will not be used"),
        ({"tokenizer": str.split}, "'token_pattern' will not be used"),
        ({"stop_words": ["you've"]}, r"\['ve', 'you'\]"),
        ({"vocabulary": ["Cat"]}, "Upper case"),
        ({"dtype": int}, "float64"),
    ],
)
def test_warnings(params, message):
    for method in (TfidfVectorizer.fit, TfidfVectorizer.fit_transform):
        with pytest.warns(UserWarning, match=message) as seen:
            method(TfidfVectorizer(**params), DOCUMENTS)
        assert seen[0].filename == __file__


def test_in_a_search():
    pipeline = make_pipeline(CountVectorizer(), TfidfTransformer(), fastsvm.SVC(kernel="linear"))
    search = GridSearchCV(pipeline, {"countvectorizer__ngram_range": [(1, 1), (1, 2)]}, cv=2)
    search.fit(["is not", "not is"] * 4, [0, 1] * 4)
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]
    assert search.best_estimator_[:-1].get_feature_names_out()[1] == "is not"


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
@every_vectorizer
def test_sparse_arrays_on_request(kind):
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(kind().fit_transform(DOCUMENTS)) is sp.csr_array


def test_weights_overwrite_counts_only_on_request():
    X = sp.csr_matrix(COUNTS, dtype=float)
    model = TfidfTransformer().fit(X)
    expected = model.transform(X)
    assert_identical(model.transform(X, copy=False), expected)
    assert_identical(X, expected)


def test_dense_counts_are_converted_in_blocks_that_leave_no_seam():
    X = np.random.default_rng(0).poisson(0.1, (700, 1000))
    expected = TfidfTransformer().fit_transform(sp.csr_matrix(X))
    assert_identical(TfidfTransformer().fit_transform(X), expected)


def test_degenerate_weights():
    assert_allclose(
        TfidfTransformer(smooth_idf=False).fit(COUNTS).idf_, 1 + np.log([4 / 3, 4, 2, 4])
    )
    assert TfidfTransformer().fit_transform(0 * COUNTS).nnz == 0
    with pytest.raises(ValueError, match="sublinear_tf"):
        TfidfTransformer(sublinear_tf=True).fit_transform(-COUNTS)


def test_the_helper_functions():
    text = "<b>Ñandú</b> ﬁn ά <> 1 < 2 <i\n>3 <"
    for function in (strip_accents_ascii, strip_accents_unicode, strip_tags):
        assert function(text) == getattr(theirs, function.__name__)(text)


@every_vectorizer
def test_an_analyzer_can_be_pickled(kind):
    analyzer = pickle.loads(pickle.dumps(kind(stop_words="english").build_analyzer()))
    assert analyzer(DOCUMENTS[0]) == ["cat", "sat", "mat"]


def test_ctrl_c_stops_a_single_slow_document():
    with interrupted():  # left alone, this takes hours
        HashingVectorizer(analyzer="char", ngram_range=(1, 50_000)).transform(["ab" * 25_000])
