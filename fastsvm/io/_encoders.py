"""First steps of a pipeline, which remember how a model's data file was laid out."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import fastsvm
from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing
from fastsvm._input import as_items
from fastsvm._typing import Array, Floats, Matrix, MatrixLike
from fastsvm.io._cells import CATEGORY, MISSING, NUMBER, TEXT, key_of, listed, match_names

N_BINS = 10
MAX_DENSE_GROWTH = 4  # columns made for each column given, up to which the result is an array
MIN_ROWS_TO_WARN = 20  # of unseen categories; in fewer, they may be chance
ABSENT, UNSEEN = "(missing)", "(unseen)"


class SvmlightColumns(TransformerMixin, BaseEstimator):
    """Gives rows from a LIBSVM file the width of the training file, by padding or cutting.

    `zero_based` records how that file was numbered, and `dense` asks for an array.
    """

    zero_based: bool
    dense: bool

    def __init__(self, *, zero_based: bool = False, dense: bool = False) -> None:
        rules.store_parameters(locals())

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        self.width_ = int(np.shape(X)[1])
        return self

    def transform(self, X: MatrixLike) -> Matrix:
        check_is_fitted(self, "width_")
        X = sp.csr_matrix(as_items(X))[:, : self.width_]
        X.resize(X.shape[0], self.width_)
        return X.toarray() if self.dense else X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Each column's index in the file."""
        return (np.arange(self.width_) + (not self.zero_based)).astype(str).astype(object)


def _distinct(column: Any) -> tuple[Array, list[str]]:
    """Each row's place in a list of the column's values, as text."""
    places, values = column.factorize(use_na_sentinel=False)
    return places, values.astype(object).fillna("").map(str).tolist()


def spellings(
    column: Any, case_sensitive: bool, counts: Any = None
) -> tuple[Array, Array, list[str]]:
    """A column's values, each row's place among them, and the rarer spellings merged into them.

    Each row counts once, or as often as `counts` says.
    """
    places, values = _distinct(column)
    keys = [key_of(value, case_sensitive) for value in values]
    usual = {keys[k]: values[k] for k in np.bincount(places, counts).argsort(kind="stable")}
    names, merged = np.unique(np.array([usual[key] for key in keys], object), return_inverse=True)
    return names, merged[places], sorted(set(values) - set(names))


def _texts(column: Any) -> list[str]:
    return list(column.fillna("").map(str).tolist())


def _one_hot(codes: Array, size: int) -> Any:
    """A negative code sets no column."""
    known = codes >= 0
    starts = np.concatenate([[0], known.cumsum()])
    return sp.csr_matrix((np.ones(starts[-1]), codes[known], starts), (len(codes), size))


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a DataFrame's numbers, categories and text into features. Columns go by name.

    A missing category is one more category, and an unseen one sets no feature. A missing number
    becomes the column's mean, and sets a feature of its own if `fit` saw any.

    Parameters
    ----------
    kinds : dict
        "number", "category" or "text" for each column to use.
    label : str or None, default=None
        The name of the label column, for `fastsvm evaluate`.
    numbers : "scaled", "raw" or "binned", default="scaled"
        Standardise numbers, leave them, or make categories of their deciles.
    one_hot : bool, default=True
        False returns a DataFrame with categorical columns, and with missing numbers left so.
    tfidf : bool, default=True
        False counts the terms of a text.
    ngrams : int, default=1
        The most words in a term.
    case_sensitive : bool, default=False
        Whether letter case tells categories, and names of columns, apart.
    """

    kinds: Mapping[str, str]
    numbers: str
    one_hot: bool
    tfidf: bool
    ngrams: int
    case_sensitive: bool

    _rules: Mapping[str, rules.Rule] = {
        "kinds": rules.Rule(
            "a dict of 'number', 'category' or 'text' for one or more columns",
            lambda kinds: (
                isinstance(kinds, Mapping)
                and set() < set(kinds.values()) <= {NUMBER, CATEGORY, TEXT}
            ),
        ),
        "ngrams": rules.integer_from(1),
        "numbers": rules.one_of("scaled", "raw", "binned"),
    }

    def __init__(
        self,
        kinds: Mapping[str, str],
        *,
        label: str | None = None,
        numbers: str = "scaled",
        one_hot: bool = True,
        tfidf: bool = True,
        ngrams: int = 1,
        case_sensitive: bool = False,
    ) -> None:
        rules.store_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    @all_or_nothing
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        rules.check_parameters(self, self._rules)
        if self._names(TEXT) and not self.one_hot:
            raise ValueError(f"This model cannot use the text in {self._names(TEXT)[0]!r}.")
        table, numbers = self._read(X)
        self._survey(lambda: [(table, numbers)])
        self.edges_ = []
        if self.numbers == "binned":
            deciles = np.arange(1, N_BINS) / N_BINS
            known = (column[~np.isnan(column)] for column in numbers.T)
            self.edges_ = [np.unique(np.quantile(v if len(v) else 0.0, deciles)) for v in known]
        self.vectorizers_ = {name: self._vectorizer() for name in self._names(TEXT)}
        return self._encode(table, numbers, "fit_transform")

    @all_or_nothing
    def refit(self, chunks: Callable[[], Iterable[Any]]) -> Self:
        """After `fit` on a sample, learn all but the deciles from the DataFrames of `chunks()`."""
        check_is_fitted(self, "categories_")
        self._survey(lambda: map(self._read, chunks()))
        self.vectorizers_ = {
            name: self._vectorizer_for(_texts(self._read(X)[0][name]) for X in chunks())
            for name in self._names(TEXT)
        }
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "categories_")
        return self._encode(*self._read(X), "transform")

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = [] if self.edges_ else self._names(NUMBER)
        if not self.one_hot:
            return np.array([*names, *self._levels()], object)
        names += [f"{names[k]} is {ABSENT}" for k in self.gaps_ if not self.edges_]
        names += [f"{name} is {level}" for name, some in self._levels().items() for level in some]
        for name, vectorizer in self.vectorizers_.items():
            prefix = f"{name} has " if len(self.kinds) > 1 else ""
            names += [prefix + term for term in vectorizer.get_feature_names_out()]
        return np.array(names, object)

    def _names(self, kind: str) -> list[str]:
        return [name for name in self.kinds if self.kinds[name] == kind]

    def _key(self, value: str) -> str:
        key = key_of(value, self.case_sensitive)
        return "" if key.lower() in MISSING else key

    def _vectorizer(self) -> Any:
        if self.tfidf:
            return fastsvm.TfidfVectorizer(ngram_range=(1, self.ngrams), sublinear_tf=True)
        return fastsvm.CountVectorizer(ngram_range=(1, self.ngrams))

    def _vectorizer_for(self, chunks: Iterable[list[str]]) -> Any:
        """A vectoriser as `fit` on all the texts would leave it."""
        counter = fastsvm.CountVectorizer(ngram_range=(1, self.ngrams), binary=True)
        vectorizer, frequency, n_texts = self._vectorizer(), Counter[str](), 0
        for texts in chunks:
            n_texts += len(texts)
            with suppress(ValueError):  # these have no terms
                counts = np.bincount(counter.fit_transform(texts).indices).tolist()
                frequency.update(dict(zip(counter.get_feature_names_out(), counts, strict=True)))
        terms = sorted(frequency)
        vectorizer.vocabulary_ = {term: column for column, term in enumerate(terms)}
        vectorizer.fixed_vocabulary_ = False
        if self.tfidf:
            vectorizer.idf_ = (
                np.log((n_texts + 1) / np.array([frequency[t] + 1 for t in terms])) + 1
            )
        return vectorizer

    def _survey(self, parts: Callable[[], Iterable[tuple[Any, Floats]]]) -> None:
        """Learn the categories, gaps and scale from parts of a table, as `_read` gives them."""
        import pandas as pd

        tallies, n_rows = {name: Counter[str]() for name in self._names(CATEGORY)}, 0
        sums, counts = np.zeros((2, len(self._names(NUMBER))))
        for table, numbers in parts():
            for name, tally in tallies.items():
                places, values = _distinct(table[name])
                for value, count in zip(values, np.bincount(places).tolist(), strict=True):
                    tally[value] += count
            present = ~np.isnan(numbers)
            sums += numbers.sum(axis=0, where=present)
            counts += present.sum(axis=0)
            n_rows += len(table)
        self.categories_, self.respelt_ = {}, {}
        for name, tally in tallies.items():
            column, often = pd.Index(list(tally), object), list(tally.values())
            usual, _, self.respelt_[name] = spellings(column, self.case_sensitive, often)
            self.categories_[name] = sorted({self._key(value): value for value in usual}.values())
        self.gaps_, self.means_ = np.flatnonzero(counts < n_rows), sums / counts.clip(1)
        self.scaler_ = None
        if self.numbers == "scaled" and len(sums):
            self.scaler_ = StandardScaler()
            for _, numbers in parts():
                self.scaler_.partial_fit(np.where(np.isnan(numbers), self.means_, numbers))

    def _read(self, X: Any) -> tuple[Any, Floats]:
        """The columns under the names in `kinds`, and the numeric ones as an array."""
        import pandas as pd

        table = pd.DataFrame(X)
        places = match_names(self.kinds, table.columns, "X", self.case_sensitive)
        table = table.iloc[:, places].set_axis(list(self.kinds), axis=1)
        return table, table[self._names(NUMBER)].to_numpy(np.float64, na_value=np.nan)

    def _levels(self) -> dict[str, list[str]]:
        """The name of each bin and category, by column."""
        bins = {}
        for name, edges in zip(self._names(NUMBER), self.edges_, strict=False):
            ends = [f"{edge:.6g}" for edge in (-np.inf, *edges, np.inf)]
            if len(set(ends)) < len(ends):
                ends = list(map(str, (-np.inf, *edges, np.inf)))
            bins[name] = [*(f"in ({low}, {high}]" for low, high in pairwise(ends)), ABSENT]
        return bins | {
            name: [value if self._key(value) else ABSENT for value in values]
            for name, values in self.categories_.items()
        }

    def _codes(self, table: Any, numbers: Floats) -> list[Array]:
        """Each row's place among the levels of each column, or -1."""
        codes = [
            np.where(np.isnan(column), len(edges) + 1, edges.searchsorted(column))
            for column, edges in zip(numbers.T, self.edges_, strict=False)
        ]
        for name, known in self.categories_.items():
            place = {self._key(value): k for k, value in enumerate(known)}
            places, values = _distinct(table[name])
            codes.append(np.array([place.get(self._key(value), -1) for value in values])[places])
            if len(table) >= MIN_ROWS_TO_WARN and np.mean(codes[-1] < 0) > 0.5:
                warnings.warn(
                    f"Most rows have a {name!r} that training never saw: there are "
                    f"{listed(values, 3)} where it had {listed(known, 3)}.",
                    stacklevel=1,
                )
        return codes

    def _encode(self, table: Any, numbers: Floats, method: str) -> Any:
        codes = list(zip(self._levels().items(), self._codes(table, numbers), strict=True))
        if not self.one_hot:
            columns = {name: np.array([*some, UNSEEN], object)[at] for (name, some), at in codes}
            numbers = self.scaler_.transform(numbers) if self.scaler_ else numbers
            return type(table)(dict(zip(self._names(NUMBER), numbers.T, strict=True)) | columns)[
                self.get_feature_names_out()
            ]
        blocks = [] if self.edges_ else self._numeric_blocks(numbers)
        blocks += [_one_hot(at, len(some)) for (_, some), at in codes]
        for name, vectorizer in self.vectorizers_.items():
            blocks.append(getattr(vectorizer, method)(_texts(table[name])))
        if len(blocks := [block for block in blocks if block.shape[1]]) == 1:
            return blocks[0]
        if sum(block.shape[1] for block in blocks) <= MAX_DENSE_GROWTH * len(self.kinds):
            return np.hstack([block.toarray() if sp.issparse(block) else block for block in blocks])
        return sp.hstack(list(map(sp.csr_matrix, blocks)), format="csr")

    def _numeric_blocks(self, numbers: Floats) -> list[Any]:
        gaps = np.isnan(numbers)
        numbers = np.where(gaps, self.means_, numbers)
        numbers = self.scaler_.transform(numbers, copy=False) if self.scaler_ else numbers
        return [np.ascontiguousarray(numbers), gaps[:, self.gaps_]]
