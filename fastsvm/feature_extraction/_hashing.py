"""Counts of terms by their hashes, with no vocabulary to learn or to keep."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from fastsvm import _parameters as rules
from fastsvm._core import Worker
from fastsvm._text import HashCounter, Recipe
from fastsvm._typing import Matrix
from fastsvm.feature_extraction._matrix import NORM, float_type, rescale
from fastsvm.feature_extraction._spelling import utf8
from fastsvm.feature_extraction._vectorizer import (
    RULES,
    TOKEN_PATTERN,
    TextVectorizer,
    check_documents,
)


def _hashable(term: Any) -> bytes:
    if not isinstance(term, str | bytes):
        raise TypeError(f"Feature names must be strings, got {term!r}.")
    return utf8(term) if isinstance(term, str) else bytes(term)


class HashingVectorizer(TransformerMixin, TextVectorizer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns documents into a sparse matrix whose columns are hashes of terms.

    It needs no fit, and a term gets the same column as in scikit-learn. Parameters that are not
    listed here are those of `CountVectorizer`.

    Parameters
    ----------
    n_features : int
        The number of columns.
    norm : {"l1", "l2"} or None
        Scale each row to unit length.
    alternate_sign : bool
        Count half of the terms negatively, so that collisions tend to cancel.
    """

    n_features: int
    norm: str | None
    alternate_sign: bool

    _rules = RULES | {
        "alternate_sign": rules.BOOLEAN,
        "n_features": rules.integer_from(1, 2**31 - 1),
        "norm": NORM,
    }

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: Any = None,
        lowercase: bool = True,
        preprocessor: Any = None,
        tokenizer: Any = None,
        stop_words: Any = None,
        token_pattern: str | None = TOKEN_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: Any = "word",
        n_features: int = 2**20,
        binary: bool = False,
        norm: str | None = "l2",
        alternate_sign: bool = True,
        dtype: Any = np.float64,
        n_jobs: int | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        check_documents(X)
        self._check_for_fit()
        return self

    def partial_fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """The same as `fit`."""
        return self.fit(X)

    def transform(self, X: Iterable[Any]) -> Matrix:
        """A row for each of any iterable of documents."""
        check_documents(X)
        rules.check_parameters(self, self._rules)

        def counter(recipe: Recipe, worker: Worker) -> HashCounter:
            return HashCounter(recipe, worker, self.n_features, self.alternate_sign)

        with self._analysis().counting(X, _hashable, counter, self.n_jobs) as (table, worker):
            dtype = float_type(self.dtype) if self.norm else self.dtype
            counts = self._matrix(table, worker, int(self.n_features), dtype)
        return rescale(counts, None, self.norm, self.n_jobs) if self.norm else counts
