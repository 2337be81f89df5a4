"""What the vectorisers of raw text share: their parameters, and the steps of analysis."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any
from unicodedata import normalize

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._control import warn
from fastsvm._core import Worker
from fastsvm._text import CountTable
from fastsvm._typing import Matrix
from fastsvm.feature_extraction._analysis import UNITS, Analyzer
from fastsvm.feature_extraction._matrix import DTYPE, STRING, as_csr
from fastsvm.feature_extraction._spelling import ACCENT_STRIPPERS, Preprocessor, tokenizer_for


def _is_range(value: Any) -> bool:
    if not isinstance(value, tuple | list) or len(value) != 2:
        return False
    low, high = value
    whole = isinstance(low, rules.INTEGERS) and isinstance(high, rules.INTEGERS)
    return whole and 0 < int(low) <= int(high)


TOKEN_PATTERN = r"(?u)\b\w\w+\b"
ITERABLE = rules.Rule(
    "a collection of terms",
    lambda value: isinstance(value, Iterable) and not isinstance(value, str | bytes),
)
RULES = {
    "analyzer": rules.one_of(*UNITS) | rules.CALLABLE,
    "binary": rules.BOOLEAN,
    "decode_error": rules.one_of("strict", "ignore", "replace"),
    "dtype": DTYPE,
    "encoding": STRING,
    "input": rules.one_of("content", "file", "filename"),
    "lowercase": rules.BOOLEAN,
    "ngram_range": rules.Rule("a pair of integers with 1 <= min_n <= max_n", _is_range),
    "preprocessor": rules.NONE | rules.CALLABLE,
    "stop_words": rules.NONE
    | rules.one_of("english")
    | rules.Rule(
        "a list of words", lambda value: ITERABLE.allows(value) and isinstance(value, Collection)
    ),
    "strip_accents": rules.NONE | rules.one_of(*ACCENT_STRIPPERS) | rules.CALLABLE,
    "token_pattern": rules.NONE | STRING,
    "tokenizer": rules.NONE | rules.CALLABLE,
}


def check_documents(documents: Any) -> None:
    """Refuse what would iterate, but not over documents."""
    if isinstance(documents, str | bytes):
        raise ValueError("Iterable over raw text documents expected, string object received.")
    if hasattr(type(documents), "columns"):
        raise ValueError("Iterable over raw text documents expected; pass one column of the table.")


@lru_cache(16)
def _with_composed(words: frozenset[Any]) -> frozenset[Any]:
    return words | {normalize("NFC", word) for word in words if isinstance(word, str)}


def _stray_tokens(analysis: Analyzer) -> list[Any]:
    """What the stop words turn into, if that is not a stop word too."""
    preprocess, words = analysis.preprocess or str, analysis.stop_words
    with suppress(Exception):  # the user's own steps need not work on strings
        return sorted({t for word in words for t in analysis.tokenize(preprocess(word))} - words)
    return []


def _after(first: Callable[[Any], Any], second: Callable[[Any], Any], document: Any) -> Any:
    return second(first(document))


class TextVectorizer(BaseEstimator):
    """A subclass may override `decode`, `get_stop_words` or any `build_` method."""

    input: str
    encoding: str
    decode_error: str
    strip_accents: Any
    lowercase: bool
    preprocessor: Callable[[Any], Any] | None
    tokenizer: Callable[[Any], Any] | None
    stop_words: Any
    token_pattern: str | None
    ngram_range: tuple[int, int]
    analyzer: Any
    binary: bool
    dtype: Any
    n_jobs: int | None

    _rules = RULES

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def decode(self, doc: Any) -> Any:
        """The text of a document: a string, bytes, a file or its name, as `input` says."""
        if self.input == "filename":
            with open(doc, "rb") as file:
                doc = file.read()
        elif self.input == "file":
            doc = doc.read()
        if isinstance(doc, bytes):
            return doc.decode(self.encoding, self.decode_error).removeprefix("\ufeff")
        if doc is np.nan:
            raise ValueError("np.nan is an invalid document, expected byte or unicode string.")
        return doc

    def build_preprocessor(self) -> Callable[[Any], Any]:
        """The function that prepares a text for tokenising."""
        if self.preprocessor is not None:
            return self.preprocessor
        strip = self.strip_accents
        if isinstance(strip, str):
            self._check("strip_accents")
            strip = ACCENT_STRIPPERS[strip]
        return Preprocessor(bool(self.lowercase), strip)

    def build_tokenizer(self) -> Callable[[Any], Any]:
        """The function that splits a text into tokens."""
        if self.tokenizer is not None:
            return self.tokenizer
        if self.token_pattern is None:
            raise rules.ParameterError("token_pattern=None needs a tokenizer in its place.")
        return tokenizer_for(self.token_pattern)

    def get_stop_words(self) -> frozenset[Any] | None:
        """The words that are left out."""
        if isinstance(self.stop_words, str):
            self._check("stop_words")
            return frozenset(ENGLISH_STOP_WORDS)
        return None if self.stop_words is None else frozenset(self.stop_words)

    def build_analyzer(self) -> Callable[[Any], Any]:
        """The function that lists the terms of a document."""
        self._check("analyzer", "ngram_range")
        if callable(self.analyzer):
            return partial(_after, self.decode, self.analyzer)
        decode, preprocess = self.decode, self.build_preprocessor()
        plain = self.input == "content" and getattr(decode, "__func__", 0) is TextVectorizer.decode
        analyzer = partial(Analyzer, self.analyzer, decode, plain, preprocess)
        low, high = map(int, self.ngram_range)
        if self.analyzer != "word":
            return analyzer(ngram_range=(low, high))
        stop_words = frozenset(self.get_stop_words() or ())
        if stop_words and isinstance(preprocess, Preprocessor):
            stop_words = _with_composed(stop_words)
        return analyzer(self.build_tokenizer(), stop_words, (low, high))

    def _check(self, *names: str) -> None:
        """Check just these parameters; checking all would outlast a short document."""
        for name in names:
            if not RULES[name].allows(getattr(self, name)):
                rules.check_parameters(self, RULES)

    def _analysis(self) -> Analyzer:
        analyzer = self.build_analyzer()
        if isinstance(analyzer, Analyzer):
            return analyzer
        return Analyzer("word", lambda document: document, False, tokenize=analyzer)

    def _check_for_fit(self) -> Analyzer:
        """Check the parameters, and warn of those that will not do what they seem to."""
        rules.check_parameters(self, self._rules)
        for name, reason in self._unused():
            warn(f"The parameter {name!r} will not be used since {reason}")
        analysis = self._analysis()
        if strays := _stray_tokens(analysis):
            warn(
                "Your stop_words may be inconsistent with your preprocessing. Tokenizing the stop "
                f"words generated tokens {strays!r} not in stop_words."
            )
        return analysis

    def _unused(self) -> Iterable[tuple[str, str]]:
        if self.tokenizer is not None and self.token_pattern is not None:
            yield "token_pattern", "'tokenizer' is not None"
        if callable(self.analyzer):
            if self.preprocessor is not None:
                yield "preprocessor", "'analyzer' is callable"
            if tuple(self.ngram_range) != (1, 1):
                yield "ngram_range", "'analyzer' is callable"
        if self.analyzer != "word":
            for name in ("stop_words", "token_pattern", "tokenizer"):
                value = getattr(self, name)
                if value is not None and not (isinstance(value, str) and value == TOKEN_PATTERN):
                    yield name, "'analyzer' != 'word'"

    def _matrix(self, table: CountTable, worker: Worker, n_columns: int, dtype: Any) -> Matrix:
        dtype = np.dtype(dtype)
        counts, columns, starts = table.arrays(dtype, self.binary, worker)
        values = counts.astype(dtype, copy=False)
        if values is not counts and dtype.kind in "iu" and not np.array_equal(values, counts):
            raise ValueError(
                f"dtype={dtype} cannot hold counts from {counts.min()} to {counts.max()}; choose a "
                "wider one, or binary=True."
            )
        X = as_csr(values, columns, starts, n_columns)
        X.has_canonical_format = True
        return X
