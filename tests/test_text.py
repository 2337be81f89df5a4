"""The vectorisers of raw text agree with scikit-learn on ASCII, and keep other words whole."""

import random
import re
import string
import sys
import unicodedata

import numpy as np
import pytest
import sklearn.feature_extraction.text as theirs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.utils import murmurhash3_32

import fastsvm.feature_extraction.text as ours
from bench.workloads import records
from fastsvm.feature_extraction import _spelling
from tests.helpers import assert_identical

pytestmark = pytest.mark.filterwarnings("ignore:The parameter", "ignore:Your stop_words")

VECTORIZERS = ["CountVectorizer", "TfidfVectorizer", "HashingVectorizer"]
PATTERNS = [
    *(r"(?u)\b\w\w+\b", r"(?u)\b\w+\b", r"\w{3,}", r"\w\w{2,}\b", r"\S+", r"[a-z]+", r"[\w']{2,}"),
    *(r"[^,\s]+", r"[^,]+", r"[\]a]+", r"\b[a-z]+\b", r"(a+)b", r"\w+|\S", r"a*", r"[^]a]+"),
    *(r"(?u)\b[a-zA-Z1]{2,}\b", r"\b[A-z]+\b", r"\b[a-z]+", r"\b[a-z-]+\b"),
    *(r"(?u)\b[^\d\W]+\b|é", r"\w+\s?", "(?i)\u017f\\w*|a"),
]
PIECES = [*"aabAB_1'.,]  \t\n\r\x00\x0b\x1c\x7f", "the", "And", "ab ", "a" * 15, "b" * 17]
ascii_documents = st.lists(
    st.lists(st.sampled_from(PIECES) | st.text(string.printable, max_size=3), max_size=25).map(
        "".join
    ),
    min_size=1,
    max_size=5,
)
analyses = st.fixed_dictionaries(
    {"analyzer": st.sampled_from(["word", "word", "char", "char_wb", str.split])},
    optional={
        "binary": st.booleans(),
        "lowercase": st.booleans(),
        "ngram_range": st.sampled_from([(1, 2), (2, 2), (1, 3), (3, 5), (6, 19)]),
        "preprocessor": st.sampled_from([None, None, str.swapcase]),
        "stop_words": st.sampled_from(["english", ["ab", "a", "a" * 17], []]),
        "strip_accents": st.sampled_from(["ascii", "unicode", str.strip]),
        "token_pattern": st.sampled_from(PATTERNS),
        "tokenizer": st.sampled_from([None, None, lambda text: text.split(" ")]),
    },
)
limits = st.fixed_dictionaries(
    {}, optional={"min_df": st.sampled_from([2, 0.4]), "max_df": st.sampled_from([1, 3, 0.7])}
)
floats = st.sampled_from([np.float64, np.float32])
norms = st.sampled_from(["l1", "l2", None])


def assert_agree(name, documents, unseen, reference=(), **params):
    """`reference` holds the parameters that scikit-learn needs besides."""
    model, peer = getattr(ours, name)(**params), getattr(theirs, name)(**params | dict(reference))
    try:
        expected = peer.fit_transform(documents)
    except ValueError as error:
        with pytest.raises(ValueError, match=re.escape(str(error))):
            model.fit(documents)
        return
    X = model.fit_transform(iter(documents))
    if name == "TfidfVectorizer":  # scikit-learn's fit sums each row in another order
        assert abs(X - expected).max() <= (2 + X.getnnz(axis=1).max()) * np.finfo(X.dtype).eps
        expected = peer.transform(documents)
    assert_identical(X, expected)
    assert_identical(model.transform(unseen), peer.transform(unseen))
    assert getattr(model, "vocabulary_", None) == getattr(peer, "vocabulary_", None)
    assert model.build_analyzer()(documents[0]) == peer.build_analyzer()(documents[0])


@settings(max_examples=400)
@given(ascii_documents, ascii_documents, analyses, limits, st.sampled_from(["i8", "i4", "f4", "?"]))
def test_counts_equal_scikit_learns(documents, unseen, analysis, limit, dtype):
    assert_agree("CountVectorizer", documents, unseen, dtype=dtype, **analysis, **limit)


@settings(max_examples=150)
@given(
    ascii_documents, ascii_documents, analyses, floats, norms, st.lists(st.booleans(), min_size=3)
)
def test_tf_idf_equals_scikit_learns(documents, unseen, analysis, dtype, norm, flags):
    flags = dict(zip(["use_idf", "smooth_idf", "sublinear_tf"], flags, strict=False))
    assert_agree("TfidfVectorizer", documents, unseen, dtype=dtype, norm=norm, **analysis, **flags)


@settings(max_examples=250)
@given(
    ascii_documents,
    analyses,
    floats,
    norms,
    st.sampled_from([1, 7, 2**20, 2**31 - 2]),
    st.booleans(),
)
def test_hashed_columns_equal_scikit_learns(documents, analysis, dtype, norm, size, signs):
    params = {"dtype": dtype, "norm": norm, "n_features": size, "alternate_sign": signs}
    assert_agree("HashingVectorizer", documents, documents[::-1], **params, **analysis)


def corpus(letters, n_documents, seed=0):
    """Documents of many lengths, whose words are as unevenly used as real ones."""
    rng = random.Random(seed)
    words = ["".join(rng.choices(letters, k=rng.choice([1, 2, 4, 7, 19]))) for _ in range(9000)]
    return [
        " ".join(words[int(9000 ** rng.random()) - 1] for _ in range(int(3000 ** rng.random()) - 1))
        for _ in range(n_documents)
    ]


@pytest.mark.parametrize("name", VECTORIZERS)
@pytest.mark.parametrize(
    "params",
    [
        {"ngram_range": (1, 2), "n_jobs": 3},
        {"analyzer": "char_wb", "ngram_range": (4, 4), "n_jobs": 2},
        {"tokenizer": str.split, "stop_words": "english", "n_jobs": 5},
    ],
)
def test_threads_change_nothing(name, params):
    documents, params = corpus("abcdefgH", 150), dict(params)
    model = getattr(ours, name)(**params)
    del params["n_jobs"]
    peer = getattr(theirs, name)(**params).fit(documents[:120])
    assert_identical(model.fit_transform(documents[:120]), peer.transform(documents[:120]))
    assert_identical(model.transform(documents), peer.transform(documents))


@given(st.text("aB1_ é中\u0331\u200d-"), st.sampled_from([r"\b[a-z]+\b", r"\b[aB_]{2,}\b"]))
def test_whole_words_of_a_class_are_those_that_re_finds(text, pattern):
    model = ours.CountVectorizer(token_pattern=pattern, lowercase=False)
    text = unicodedata.normalize("NFC", text)
    assert isinstance(model.build_tokenizer(), _spelling.Words)
    assert model.build_tokenizer()(text) == re.findall(pattern, text)
    assert model.build_analyzer()(text) == re.findall(pattern, text)


def test_terms_are_in_the_order_of_pythons_strings():
    rng = random.Random(0)
    stems = ["", "x" * 3, "x" * 16, "x" * 41, "\0\0", "é", "\U0001f600", "\uffff", "\ud800"]
    terms = {
        rng.choice(stems) + "".join(rng.choices("\0ab", k=rng.randrange(12))) for _ in range(50000)
    }
    terms |= {"y" * n for n in range(1500)} | {"z" * 10**6 + end for end in "ba"}
    model = ours.CountVectorizer(analyzer=list).fit([terms])
    assert model.get_feature_names_out().tolist() == sorted(terms)


def test_the_most_negative_hash():
    term = "akqlrggi"
    assert murmurhash3_32(term) == -(2**31)
    assert_agree("HashingVectorizer", [term], [term], n_features=1000)


@pytest.mark.parametrize("binary", [False, True])
def test_max_features_keeps_the_most_frequent_and_then_the_first(binary):
    documents = corpus("abc", 40)
    full = ours.CountVectorizer(binary=binary, min_df=2)
    X = full.fit_transform(documents)
    for limit in (1, 100, X.shape[1] - 1, 10**30):
        kept = np.sort(np.argsort(-X.sum(axis=0).A1, kind="stable")[: min(limit, X.shape[1])])
        model = ours.CountVectorizer(binary=binary, min_df=2, max_features=limit)
        assert_identical(model.fit_transform(documents), X[:, kept])
        assert_array_equal(model.get_feature_names_out(), full.get_feature_names_out()[kept])


@pytest.mark.parametrize(
    "text",
    [
        "किताब पानी है",
        "புத்தகம் தண்ணீர்",
        "หนังสือ น้ำ",
        "كِتَاب می\u200cخواهم",
        "שָׁלוֹם עולם",
        "ශ්\u200dරී ලංකා",
        "한국어 がっこう 中文",
        "résumé việt οδος книга",
        "\U00011013\U00011038\U00011027 ok",
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("pattern", [r"(?u)\b\w\w+\b", r"\w+", r"[\w'-]+"])
def test_words_stay_whole_and_composed(text, form, pattern):
    words = unicodedata.normalize("NFC", text).split()
    document = unicodedata.normalize(form, "«" + "», ❤\ufe0f\u3000".join(words).upper() + "।")
    model = ours.CountVectorizer(token_pattern=pattern).fit([document])
    assert sorted(model.vocabulary_) == sorted(words)
    assert model.build_tokenizer()(model.build_preprocessor()(document)) == words


AWKWARD = [
    *"aEI1 \n\0.=ΣσΑİẞßǅ",
    *"ÅÅéﬁ™…¨中😀\x85\xa0\u2000\u3000\u200d\ufe0f\ud800\u0301\u0323\u0338\u0344\u0345",
    *"\u0915\u093c\u0958\u0bc6\u0bbe\u0e33\u0f73",
    *"\u1100\u1161\u11a8\uac00\u314f\u304b\u3099\uff76\uff9e\ufeff\ufdfa",
]


@settings(max_examples=400)
@given(
    st.lists(
        st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=30), min_size=1, max_size=3
    ),
    st.sampled_from(["word", "char", "char_wb"]),
    st.sampled_from([None, "ascii", "unicode"]),
    st.booleans(),
    st.sampled_from([*PATTERNS, "[a-z ]+", "[^å中]{2,}"]),
)
def test_the_scanner_does_what_the_python_steps_do(documents, unit, accents, lowercase, pattern):
    params = {"analyzer": unit, "strip_accents": accents, "lowercase": lowercase}
    params |= {"token_pattern": pattern, "ngram_range": (1, 2)}
    model = ours.CountVectorizer(**params)
    steps = {"preprocessor": model.build_preprocessor(), "tokenizer": model.build_tokenizer()}
    assert_agree("CountVectorizer", documents, documents[::-1], steps, **params)


@pytest.mark.parametrize("name", VECTORIZERS)
def test_scripts_without_marks_give_scikit_learns_output(name):
    documents = corpus("абвГДéÜñΣω中文字ab", 100)
    assert_agree(name, documents, documents[:9], ngram_range=(1, 2))


def test_every_character_that_can_combine_joins_the_one_before():
    characters = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) != "Cn"]
    parts = [unicodedata.normalize("NFD", c) for c in characters]
    trailing = set("".join(part[1:] for part in parts))
    for character in characters:
        first, kind = unicodedata.normalize("NFKD", character)[0], _spelling.kinds()[ord(character)]
        if first in trailing or unicodedata.category(first)[0] == "M":
            assert kind == _spelling.JOINING_KIND, ascii(character)
        assert (kind == _spelling.SPACE_KIND) == character.isspace()


def test_decomposed_stop_words_and_vocabularies_match():
    model = ours.CountVectorizer(stop_words=["e\u0301te\u0301"], vocabulary=["été", "cafe\u0301"])
    assert model.fit_transform(["Été café cafe\u0301"]).toarray().tolist() == [[0, 2]]
    assert model.get_feature_names_out().tolist() == ["été", "cafe\u0301"]


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("name", VECTORIZERS)
def test_news_stories(name):
    train, test = (
        [r["text"] for r in part if r["text"].isascii()] for part in records("reuters21578_modapte")
    )
    assert_agree(name, train[:2000], test[:500], stop_words="english", ngram_range=(1, 2))
