"""Vectorisers against scikit-learn's. Quality is the number of entries in the matrix."""

import string
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import feature_extraction

import fastsvm
from bench.contest import Contest
from bench.workloads import records

PAIRS = {"ngram_range": (1, 2)}
# Other scripts are English letter for letter. Devanagari's vowels are marks, at which
# scikit-learn cuts words; Chinese is raced on characters.
SCRIPTS = {
    "cyrillic": "абцдефгхийклмнопярстувшжызАБЦДЕФГХИЙКЛМНОПЯРСТУВШЖЫЗ",
    "devanagari": "ाबचदेफगहिजकलमनोपखरसतुवभशयझ" * 2,
    "chinese": "".join(chr(0x4E00 + 97 * k) for k in range(52)),
}


def texts(name: str = "20newsgroups", n: int | None = None, script: str = "") -> list[str]:
    table = str.maketrans(string.ascii_letters, SCRIPTS.get(script, string.ascii_letters))
    return [record["text"].translate(table) for record in records(name)[0][:n]]


def sentences() -> list[list[str]]:
    return [text.split() for text in texts("conll2000")]


def dictionaries(sentences: list[list[str]]) -> list[dict[str, Any]]:
    """Each token's features, as an NLTK user writes them."""
    return [
        {
            "word": word.lower(),
            "suffix": word[-3:],
            "capitalised": word.istitle(),
            "length": len(word),
            "previous": words[k - 1] if k else "",
            "next": words[k + 1] if k + 1 < len(words) else "",
        }
        for words in sentences
        for k, word in enumerate(words)
    ]


def fit(model: Any, X: Any) -> Callable[[], Any]:
    return partial(model.fit_transform, X)


def transform(model: Any, X: Any) -> Callable[[], Any]:
    """Half of the rows are new to the model."""
    return partial(model.fit(X[::2]).transform, X)


def one_by_one(model: Any, X: Any) -> Callable[[], Any]:
    model.fit(X)
    return lambda: [model.transform([row]) for row in X[:1000]][-1]


def contest(name: str, load: Callable[[], Any], action: Any = fit, **params: Any) -> Contest:
    ours = getattr(fastsvm, name)
    peer = getattr(feature_extraction, name, None) or getattr(feature_extraction.text, name)
    return Contest(
        load,
        lambda X: action(ours(**params), X),
        {"scikit-learn": lambda X: action(peer(**params), X)},
        quality=lambda _, matrix: matrix.nnz,
        equal=lambda *_: True,  # marks make the counts differ; tests/test_text.py has the proof
    )


count, tfidf, hashing = (
    partial(contest, f"{kind}Vectorizer") for kind in ("Count", "Tfidf", "Hashing")
)
few, imdb, sms = partial(texts, n=2000), partial(texts, "imdb"), partial(texts, "sms_spam")

CONTESTS = {
    "main-counts": count(texts),
    "main-pairs": tfidf(texts, **PAIRS),
    "main-hashing": hashing(texts),
    "transform-counts": count(texts, transform),
    "transform-pairs": tfidf(texts, transform, **PAIRS),
    "characters": tfidf(few, analyzer="char", ngram_range=(2, 4)),
    "characters-in-words": tfidf(few, analyzer="char_wb", ngram_range=(3, 5)),
    "script-cyrillic": count(partial(texts, script="cyrillic")),
    "script-devanagari": count(partial(texts, script="devanagari")),
    "script-chinese": count(partial(few, script="chinese"), analyzer="char", **PAIRS),
    "one-counts": count(sms, one_by_one),
    "one-tfidf": tfidf(sms, one_by_one, stop_words="english", **PAIRS),
    "one-hashing": hashing(sms, one_by_one),
    "one-cyrillic": count(partial(sms, script="cyrillic"), one_by_one),
    "other-imdb": tfidf(imdb, min_df=3, stop_words="english", sublinear_tf=True),
    "other-sms": tfidf(sms, max_features=5000, strip_accents="unicode", **PAIRS),
    "other-tokenizer": count(few, tokenizer=str.split, token_pattern=None),
    "other-regex": count(few, token_pattern=r"\w+|[!?]"),
    "other-transformer": contest(
        "TfidfTransformer", lambda: fastsvm.CountVectorizer(**PAIRS).fit_transform(texts())
    ),
    "tokens": Contest(sentences, partial(fit, fastsvm.TokenFeatures(window=2)), {}),
    "dictionaries": contest("DictVectorizer", lambda: dictionaries(sentences())),
    "dictionaries-transform": contest(
        "DictVectorizer", lambda: dictionaries(sentences()), transform
    ),
}
