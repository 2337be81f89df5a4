"""The first step of a pipeline for tables, which remembers their columns and encodes them."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin

import fastsvm
from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing
from fastsvm._input import require_fitted
from fastsvm._inspection import all_finite
from fastsvm._typing import Array, Floats
from fastsvm.io._cells import CATEGORY, MISSING, NUMBER, TEXT, NameIndex, key_of, listed
from fastsvm.io._survey import Survey, as_texts, distinct, usual_spellings

N_BINS = 10
MAX_DENSE_GROWTH = 4  # columns made for each column given, up to which the result is an array
MIN_ROWS_TO_WARN = 20  # of unseen categories; in fewer, they may be chance
ABSENT, UNSEEN = "(missing)", "(unseen)"


class Rows(NamedTuple):
    numbers: Floats
    words: dict[str, Any]  # the columns of categories and of text, by name


def _side_by_side(numbers: Floats, codes: list[Array], sizes: list[int]) -> Any:
    """A CSR matrix of the numbers and then each one-hot code, of which -1 sets no column."""
    n_rows, width = numbers.shape
    starts = width + np.cumsum([0, *sizes])
    values = np.empty((n_rows, width + len(codes)))
    columns = np.empty(values.shape, np.intc)
    values[:, :width], columns[:, :width] = numbers, np.arange(width)
    for k, own in enumerate(codes):
        values[:, width + k], columns[:, width + k] = own >= 0, starts[k] + own.clip(0)
    row_starts = np.arange(n_rows + 1) * values.shape[1]
    X = sp.csr_matrix((values.ravel(), columns.ravel(), row_starts), (n_rows, starts[-1]))
    X.eliminate_zeros()
    return X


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
        if self.names_of(TEXT) and not self.one_hot:
            raise ValueError(f"This model cannot use the text in {self.names_of(TEXT)[0]!r}.")
        self._survey([rows := self._read(X)])
        self.edges_ = []
        if self.numbers == "binned":
            deciles = np.arange(1, N_BINS) / N_BINS
            known = (column[~np.isnan(column)] for column in rows.numbers.T)
            self.edges_ = [np.unique(np.quantile(v if len(v) else 0.0, deciles)) for v in known]
        self.vectorizers_ = {name: self._vectorizer() for name in self.names_of(TEXT)}
        return self._encode(rows, "fit_transform")

    @all_or_nothing
    def refit(self, chunks: Callable[[], Iterable[Any]]) -> Self:
        """After `fit` on a sample, learn all but the deciles from the DataFrames of `chunks()`."""
        require_fitted(self, "categories_")
        self._survey(map(self._read, chunks()))
        self.vectorizers_ = {
            name: self._vectorizer_for(as_texts(self._read(X).words[name]) for X in chunks())
            for name in self.names_of(TEXT)
        }
        return self

    def transform(self, X: Any) -> Any:
        require_fitted(self, "categories_")
        return self._encode(self._read(X), "transform")

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = [] if self.edges_ else self.names_of(NUMBER)
        if not self.one_hot:
            return np.array([*names, *self._levels()], object)
        names += [f"{names[k]} is {ABSENT}" for k in self.gaps_ if not self.edges_]
        names += [f"{name} is {level}" for name, some in self._levels().items() for level in some]
        for name, vectorizer in self.vectorizers_.items():
            prefix = f"{name} has " if len(self.kinds) > 1 else ""
            names += [prefix + term for term in vectorizer.get_feature_names_out()]
        return np.array(names, object)

    def names_of(self, kind: str) -> list[str]:
        """The columns of one kind."""
        return [name for name, own in self.kinds.items() if own == kind]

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

    def _survey(self, parts: Iterable[Rows]) -> None:
        """Learn the categories, gaps and scales."""
        survey = Survey(len(numeric := self.names_of(NUMBER)), self.names_of(CATEGORY))
        for rows in parts:
            survey.add(*rows)
        self.categories_, self.respelt_ = {}, {}
        for name, tally in survey.tallies.items():
            usual = set(usual_spellings(tally, self.case_sensitive).values())
            self.respelt_[name] = sorted(tally.keys() - usual)
            self.categories_[name] = sorted({self._key(v): v for v in sorted(usual)}.values())
        self.gaps_, self.means_ = np.flatnonzero(survey.counts < survey.n_rows), survey.means
        self.scales_ = survey.scales() if self.numbers == "scaled" else None
        if self.scales_ is not None and not (finite := np.isfinite(self.scales_)).all():
            name = numeric[finite.argmin()]
            raise ValueError(f"The column {name!r} has infinity, or numbers too large to scale.")

    def _read(self, X: Any) -> Rows:
        import pandas as pd

        table = pd.DataFrame(X)
        index = NameIndex(table.columns.tolist(), "X", self.case_sensitive)
        numbers = table.iloc[:, index.places(self.names_of(NUMBER))]
        others = self.names_of(CATEGORY) + self.names_of(TEXT)
        words = dict(zip(others, (table.iloc[:, k] for k in index.places(others)), strict=True))
        return Rows(numbers.to_numpy(np.float64, na_value=np.nan), words)

    def _levels(self) -> dict[str, list[str]]:
        """The name of each bin and category, by column."""
        bins = {}
        for name, edges in zip(self.names_of(NUMBER), self.edges_, strict=False):
            ends = [f"{edge:.6g}" for edge in (-np.inf, *edges, np.inf)]
            if len(set(ends)) < len(ends):
                ends = list(map(str, (-np.inf, *edges, np.inf)))
            bins[name] = [*(f"in ({low}, {high}]" for low, high in pairwise(ends)), ABSENT]
        return bins | {
            name: [value if self._key(value) else ABSENT for value in values]
            for name, values in self.categories_.items()
        }

    def _codes(self, rows: Rows) -> list[Array]:
        """Each row's place among the levels of each column, or -1."""
        codes = [
            np.where(np.isnan(column), len(edges) + 1, edges.searchsorted(column))
            for column, edges in zip(rows.numbers.T, self.edges_, strict=False)
        ]
        for name, known in self.categories_.items():
            place = {self._key(value): k for k, value in enumerate(known)}
            places, values = distinct(rows.words[name])
            codes.append(np.array([place.get(self._key(value), -1) for value in values])[places])
            if len(places) >= MIN_ROWS_TO_WARN and np.mean(codes[-1] < 0) > 0.5:
                warnings.warn(
                    f"Most rows have a {name!r} that training never saw: there are "
                    f"{listed(values, 3)} where it had {listed(known, 3)}.",
                    stacklevel=1,
                )
        return codes

    def _encode(self, rows: Rows, method: str) -> Any:
        levels, codes = self._levels(), self._codes(rows)
        if not self.one_hot:
            return self._as_frame(rows.numbers, levels, codes)
        numbers = rows.numbers[:, :0] if self.edges_ else self._numeric_features(rows.numbers)
        sizes = list(map(len, levels.values()))
        terms = [
            getattr(vectorizer, method)(as_texts(rows.words[name]))
            for name, vectorizer in self.vectorizers_.items()
        ]
        if not (codes or terms):
            return numbers
        width = numbers.shape[1] + sum(sizes) + sum(block.shape[1] for block in terms)
        if len(self.kinds) > 1 and width <= MAX_DENSE_GROWTH * len(self.kinds):
            blocks = [_side_by_side(numbers[:, :0], codes, sizes), *terms]
            return np.hstack([numbers, *(block.toarray() for block in blocks)])
        blocks = [_side_by_side(numbers, codes, sizes)] if codes or numbers.size else []
        blocks += terms
        return blocks[0] if len(blocks) == 1 else sp.hstack(blocks, format="csr")

    def _as_frame(self, numbers: Floats, levels: dict[str, list[str]], codes: list[Array]) -> Any:
        import pandas as pd

        columns = zip(levels.items(), codes, strict=True)
        words = {name: np.array([*some, UNSEEN], object)[at] for (name, some), at in columns}
        frames = [pd.DataFrame(words, dtype=object)] if words else []
        if not self.edges_:
            frames.insert(0, pd.DataFrame(self._scaled(numbers), columns=self.names_of(NUMBER)))
        return pd.concat(frames, axis=1)

    def _scaled(self, numbers: Floats) -> Floats:
        if self.scales_ is None:
            return numbers
        scaled: Floats = np.subtract(numbers, self.means_, order="C")
        return np.divide(scaled, self.scales_, out=scaled)

    def _numeric_features(self, numbers: Floats) -> Floats:
        """The numbers with their gaps filled, and then where those were."""
        gaps = np.isnan(numbers[:, self.gaps_])
        if not all_finite(numbers):
            numbers = np.where(np.isnan(numbers), self.means_, numbers)
        scaled = self._scaled(numbers)
        return np.ascontiguousarray(np.hstack([scaled, gaps]) if gaps.size else scaled)
