"""Binary features of words, alone or with their neighbours in a sentence."""

from collections.abc import Callable, Iterable
from itertools import groupby
from numbers import Integral
from operator import itemgetter
from typing import Any, Self
from unicodedata import category, normalize

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing
from fastsvm._input import require_fitted
from fastsvm._levels import number_objects
from fastsvm._text import in_windows, number_terms
from fastsvm._typing import Array, Matrix
from fastsvm.feature_extraction._matrix import DTYPE, as_csr, names_array
from fastsvm.feature_extraction._vectorizer import check_documents

Tokens = Iterable[str] | Iterable[Iterable[str]]

EDGE = "edge"  # the feature of a neighbour that lies beyond the sentence
FLAGS: dict[str, Callable[[str], bool]] = {
    "capitalised": lambda word: word[:1].istitle(),
    "all_digits": str.isdigit,
    "all_upper": str.isupper,
}
MAX_WINDOW = 100
SYMBOLS = {"Lu": "X", "Lt": "X", "L": "x", "N": "d", "M": ""}  # by Unicode category
LENGTHS = rules.Rule(
    "a tuple of positive integers",
    lambda value: (
        isinstance(value, tuple | list | range)
        and all(isinstance(n, Integral) and int(n) > 0 for n in value)
    ),
)
RULES = {
    "dtype": DTYPE,
    "flags": rules.BOOLEAN,
    "min_count": rules.integer_from(1),
    "prefixes": LENGTHS,
    "shape": rules.BOOLEAN,
    "suffixes": LENGTHS,
    "window": rules.integer_from(0, MAX_WINDOW),
    "word": rules.BOOLEAN,
}


class _Symbols(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __missing__(self, point: int) -> str:
        kind = category(chr(point))
        return self.setdefault(point, SYMBOLS.get(kind, SYMBOLS.get(kind[0], chr(point))))


def _shapes(words: list[str]) -> list[str]:
    symbols, first = _Symbols(), itemgetter(0)
    long = [word.translate(symbols) for word in words]
    short = {shape: "shape=" + "".join(map(first, groupby(shape))) for shape in set(long)}
    return [short[shape] for shape in long]


class TokenFeatures(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns words into a sparse matrix of binary features, with a row for each word.

    X is an iterable of words, or of sentences that are each a list of words.

    Parameters
    ----------
    window : int
        Add the features of this many neighbours on either side, named like "-1:word=the". A
        neighbour beyond the sentence has the one feature "edge".
    word : bool
        The word itself in lower case: "word=paris".
    flags : bool
        "capitalised", "all_digits" and "all_upper".
    shape : bool
        Runs of capitals, other letters and digits as X, x and d: "B-52s" has "shape=X-dx".
    prefixes, suffixes : tuple of int
        Lengths of the word's ends to take, in lower case: "prefix=pa", "suffix=is".
    min_count : int
        Keep the features that at least this many training tokens have.
    dtype : dtype

    Attributes
    ----------
    vocabulary_ : dict
        The number of each feature of one word. Columns repeat them for each place in the window.
    """

    window: int
    word: bool
    flags: bool
    shape: bool
    prefixes: tuple[int, ...]
    suffixes: tuple[int, ...]
    min_count: int
    dtype: Any
    vocabulary_: dict[str, int]

    def __init__(
        self,
        *,
        window: int = 0,
        word: bool = True,
        flags: bool = True,
        shape: bool = True,
        prefixes: tuple[int, ...] = (1, 2, 3),
        suffixes: tuple[int, ...] = (1, 2, 3),
        min_count: int = 1,
        dtype: Any = np.float64,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit(self, X: Tokens, y: Any = None) -> Self:
        """Learn which features occur."""
        self.fit_transform(X)
        return self

    @all_or_nothing
    def fit_transform(self, X: Tokens, y: Any = None) -> Matrix:
        """Learn which features occur, and return them; X is read once."""
        features, tokens = self._read(X)
        counts = np.bincount(tokens[tokens > 0] - 1).tolist()
        names: list[str] = []
        for alternatives in features:
            totals: dict[str, int] = {}
            for name, count in zip(alternatives, counts, strict=True):
                totals[name] = totals.get(name, 0) + count
            names += sorted(name for name in totals if name and totals[name] >= self.min_count)
        if not names:
            raise ValueError("No features: X has no words, or the parameters leave none.")
        self.vocabulary_ = number_terms([*names, EDGE] if self.window else names, {})
        return self._matrix(features, tokens)

    def transform(self, X: Tokens) -> Matrix:
        """A row for each word, in order. Features that were not learnt are left out."""
        require_fitted(self, "vocabulary_")
        return self._matrix(*self._read(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of each column."""
        require_fitted(self, "vocabulary_")
        places = [f"{k:+}:" if k else "" for k in range(-self.window, self.window + 1)]
        return names_array([place + name for place in places for name in self.vocabulary_])

    def _read(self, X: Tokens) -> tuple[list[list[str]], Array]:
        """The features of the distinct words, and each token's word, from 1 and padded by 0."""
        rules.check_parameters(self, RULES)
        check_documents(X)
        edge = object()
        padding = [edge] * self.window
        tokens: list[Any] = [edge, *padding]  # the first gives it the number 0
        for sentence in X:
            is_word = isinstance(sentence, str | bytes) or not isinstance(sentence, Iterable)
            tokens += [sentence] if is_word else sentence
            tokens += padding
        try:
            numbered, (_, *words) = number_objects(names_array(tokens))
        except TypeError as error:
            raise ValueError(f"X must hold words or lists of words: {error}.") from None
        for word in words:
            if not isinstance(word, str):
                raise ValueError(f"X must hold words or lists of words, but has {word!r:.60}.")
        return self._features([normalize("NFC", word) for word in words]), numbered[1:]

    def _features(self, words: list[str]) -> list[list[str]]:
        """For each kind of feature, its name in each word, or "" if the word has none."""
        lower = [word.lower() for word in words]
        kinds = [[f"word={word}" for word in lower]] if self.word else []
        for name, holds in FLAGS.items() if self.flags else ():
            kinds.append([name if holds(word) else "" for word in words])
        if self.shape:
            kinds.append(_shapes(words))
        for n in sorted(set(self.prefixes)):
            kinds.append([f"prefix={word[:n]}" if len(word) >= n else "" for word in lower])
        for n in sorted(set(self.suffixes)):
            kinds.append([f"suffix={word[-n:]}" if len(word) >= n else "" for word in lower])
        return kinds

    def _matrix(self, features: list[list[str]], tokens: Array) -> Matrix:
        size, span = len(self.vocabulary_), 2 * self.window + 1
        if size * span >= 2**31:
            raise ValueError("There are over 2**31 columns; lower window or raise min_count.")
        table = np.full((len(features[0]) + 1, len(features)), -1, np.int32)
        table[0, 0] = self.vocabulary_.get(EDGE, -1)
        for k, names in enumerate(features):
            table[1:, k] = [self.vocabulary_.get(name, -1) for name in names]
        columns, starts = in_windows(table, tokens, self.window, size)
        return as_csr(np.ones(len(columns), self.dtype), columns, starts, size * span)
