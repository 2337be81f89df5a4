"""Counts of terms, with a vocabulary that is learnt or given."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metadata_routing import UNUSED

from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing, warn
from fastsvm._core import Worker
from fastsvm._text import (
    CountTable,
    Lexicon,
    Recipe,
    TermCounter,
    alphabetical_order,
    unpack,
)
from fastsvm._typing import Array, Matrix, MatrixLike
from fastsvm.feature_extraction._analysis import Analyzer
from fastsvm.feature_extraction._matrix import names_array, non_zeros
from fastsvm.feature_extraction._vectorizer import (
    ITERABLE,
    RULES,
    TOKEN_PATTERN,
    TextVectorizer,
    check_documents,
)
from fastsvm.feature_extraction._vocabulary import Aliases, Vocabulary, as_mapping

FREQUENCY = rules.integer_from(1) | rules.number(
    "a float from 0 to 1", lambda value: not isinstance(value, Integral) and 0 <= value <= 1
)


def _highest(scores: Array, count: int) -> Array:
    """A mask of the `count` highest scores, in which ties go to the first."""
    bar = np.partition(scores, -count)[-count]
    chosen: Array = scores > bar
    chosen[np.flatnonzero(scores == bar)[: count - chosen.sum()]] = True
    return chosen


def _has_capitals(terms: list[Any]) -> bool:
    text = "".join([term for term in terms if isinstance(term, str)])
    return text != text.lower()


class CountVectorizer(TextVectorizer):
    r"""Turns documents into a sparse matrix of term counts.

    Parameters
    ----------
    input : {"content", "file", "filename"}
        What each document is. Bytes are decoded by `encoding`, with `decode_error`.
    strip_accents : {"ascii", "unicode"}, callable or None
    lowercase : bool
    preprocessor : callable or None
        Replaces lowering, accent stripping and the composing of accents (NFC).
    tokenizer : callable or None
        Replaces `token_pattern`.
    stop_words : "english", collection or None
        Words to drop before n-grams are made.
    token_pattern : str or None
        What a word is. Runs of one class of characters, such as ``\w+`` or ``[a-z]{3,}``, are
        found in compiled code, and runs of ``\w`` keep their combining marks.
    ngram_range : (int, int)
        The fewest and most words or characters in a term.
    analyzer : {"word", "char", "char_wb"} or callable
        "char_wb" takes characters within words. A callable lists the terms of a document.
    max_df, min_df : int or float
        Keep terms that are in at most, and at least, this number or share of the documents.
    max_features : int or None
        Keep the most frequent terms. Ties go to the first in alphabetical order.
    vocabulary : mapping, iterable or None
        Fixed terms and their columns.
    binary : bool
        Count a term once in a document.
    dtype : dtype
    n_jobs : int or None
        Threads; None is every usable core. Your own callables run on the calling thread.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each term. It is built when first read.
    fixed_vocabulary_ : bool
    """

    max_df: float
    min_df: float
    max_features: int | None
    vocabulary: Any

    __metadata_request__fit: ClassVar = {"raw_documents": UNUSED}
    __metadata_request__transform: ClassVar = {"raw_documents": UNUSED}
    _rules = RULES | {
        "max_df": FREQUENCY,
        "max_features": rules.NONE | rules.integer_from(1),
        "min_df": FREQUENCY,
        "vocabulary": rules.NONE | ITERABLE,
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
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.int64,
        n_jobs: int | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_is_fitted__(self) -> bool:
        return "_terms" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_terms": state["_terms"].state()} if "_terms" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_terms" in state:
            self._terms = Vocabulary(state["_terms"])

    @property
    def vocabulary_(self) -> dict[Any, int]:
        if "_terms" not in vars(self):
            raise NotFittedError("Vocabulary not fitted or provided")
        return self._terms.mapping

    @vocabulary_.setter
    def vocabulary_(self, mapping: dict[Any, int]) -> None:
        self._terms = Vocabulary(as_mapping(mapping))

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> Self:
        """Learn the vocabulary of any iterable of documents."""
        self.fit_transform(raw_documents)
        return self

    @all_or_nothing
    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Matrix:
        """Learn the vocabulary, and return the counts; the documents are read once."""
        return self._fit_counts(raw_documents, self.dtype)

    def transform(self, raw_documents: Iterable[Any]) -> Matrix:
        """The counts of the vocabulary's terms, a row for each document."""
        return self._counts(raw_documents, self._analysis(), self.dtype)

    def inverse_transform(self, X: MatrixLike) -> list[Array]:
        """The terms that each row has."""
        vocabulary = self._vocabulary()
        X, rows = non_zeros(X, len(vocabulary))
        used = np.zeros(X.shape[1], bool)
        used[X.indices] = True
        listed, terms = vocabulary.terms(np.flatnonzero(used)), np.empty(X.shape[1], object)
        terms[used] = names_array(listed)
        # By row, since an array of strings is as wide as its longest.
        dtype = str if all(isinstance(term, str) for term in listed) else object
        return [terms.take(X.indices[row]).astype(dtype) for row in rows]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The term of each column."""
        return names_array(self._vocabulary().terms())

    def _vocabulary(self) -> Vocabulary:
        if "_terms" not in vars(self):
            if self.vocabulary is None:
                raise NotFittedError("Vocabulary not fitted or provided")
            rules.check_parameters(self, self._rules)
            self._validate_vocabulary()
        if len(self._terms) == 0:
            raise ValueError("Vocabulary is empty")
        return self._terms

    def _validate_vocabulary(self) -> list[Any]:
        vocabulary = Vocabulary(as_mapping(self.vocabulary))
        terms = vocabulary.terms()
        if not terms:
            raise ValueError("empty vocabulary passed to fit")
        self._terms, self.fixed_vocabulary_ = vocabulary, True
        return terms

    def _counts(self, documents: Iterable[Any], analysis: Analyzer, dtype: Any) -> Matrix:
        check_documents(documents)
        lexicon, aliases = self._vocabulary().lexicon(composed=analysis.composes)

        def counter(recipe: Recipe, worker: Worker) -> TermCounter:
            return TermCounter(recipe, worker, lexicon, False)

        with analysis.counting(documents, aliases.find, counter, self.n_jobs) as (table, worker):
            return self._matrix(table, worker, lexicon.size, dtype)

    def _fit_counts(self, documents: Iterable[Any], dtype: Any) -> Matrix:
        check_documents(documents)
        analysis = self._check_for_fit()
        if self.vocabulary is not None:
            terms = self._validate_vocabulary()
            if self.lowercase and _has_capitals(terms):
                warn(
                    "Upper case characters found in vocabulary while 'lowercase' is True. These "
                    "entries will not be matched with any documents"
                )
            return self._counts(documents, analysis, dtype)
        aliases = Aliases()

        def counter(recipe: Recipe, worker: Worker) -> TermCounter:
            return TermCounter(recipe, worker, Lexicon(), True)

        with analysis.counting(documents, aliases.add, counter, self.n_jobs) as (table, worker):
            self._terms, self.fixed_vocabulary_ = self._settle(table, worker, aliases), False
            return self._matrix(table, worker, len(self._terms), dtype)

    def _settle(self, table: CountTable, worker: Worker, aliases: Aliases) -> Vocabulary:
        """Merge the threads' lexicons, and give the table the columns of the terms that stay."""
        merged, *others = table.take_lexicons()
        numbers: list[Any] = [slice(merged.size)]
        while others:  # each is freed as it goes
            numbers.append(merged.absorb(others.pop(0)))
        if merged.size == 0:
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        ranks = np.arange(merged.size, dtype=np.int32)
        if aliases.others:
            terms = unpack(*merged.packed(ranks), aliases.recover)
            order = np.array(sorted(range(len(terms)), key=terms.__getitem__), np.int32)
        else:
            order = alphabetical_order(merged, worker)
        columns = np.empty_like(ranks)
        columns[order] = ranks
        table.rename([columns[own] for own in numbers], merged.size, worker)
        del ranks, columns, numbers  # memory peaks here
        kept = self._kept(table)
        if kept is not None:
            table.keep(kept, worker)
            order = order[kept]
        if aliases.others:
            return Vocabulary(as_mapping([terms[number] for number in order]))
        return Vocabulary(merged.packed(order))

    def _kept(self, table: CountTable) -> Array | None:
        """The columns within the limits on frequency, or None if there are no limits."""
        least, most = (
            limit if isinstance(limit, Integral) else limit * table.n_rows
            for limit in (self.min_df, self.max_df)
        )
        if most < least:
            raise ValueError("max_df corresponds to < documents than min_df")
        if least <= 1 and most >= table.n_rows and self.max_features is None:
            return None
        in_documents, totals = table.frequencies()
        kept = np.flatnonzero((in_documents >= least) & (in_documents <= most))
        if len(kept) == 0:
            raise ValueError(
                "After pruning, no terms remain. Try a lower min_df or a higher max_df."
            )
        if self.max_features is None or len(kept) <= self.max_features:
            return kept
        scores = (in_documents if self.binary else totals)[kept]
        return kept[_highest(scores, int(self.max_features))]
