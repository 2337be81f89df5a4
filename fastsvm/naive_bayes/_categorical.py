"""Naive Bayes for categorical columns: counts and linear scores of their one-hot rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from fastsvm import _bayes
from fastsvm import _parameters as rules
from fastsvm._categories import Categories, apply_categories, learn_categories
from fastsvm._core import Rows
from fastsvm._input import require_finite
from fastsvm._typing import Array, Floats, Matrix, MatrixLike
from fastsvm.naive_bayes._base import RULES
from fastsvm.naive_bayes._discrete import DiscreteNB
from fastsvm.naive_bayes._statistics import Tables

MAX_CELLS = 2**28  # classes times the categories of all columns: 2 GB for each table


def _one_hot(codes: Array, sizes: Array) -> Matrix:
    """Rows with a column for each category; a code outside its column's range sets none."""
    values, columns, n_columns = _bayes.one_hot(Rows(codes), np.ascontiguousarray(sizes, np.int64))
    index = np.int32 if codes.size < 2**31 else np.int64
    starts = np.arange(0, codes.size + 1, len(sizes), dtype=index)
    return sp.csr_array((values, columns, starts), (len(codes), n_columns))


class CategoricalNB(DiscreteNB):
    """Each column takes one of some categories: strings, or numbers that count from 0.

    A category that `fit` never saw carries no evidence. The parameters are those of
    `MultinomialNB`, with a single `alpha`, and:

    Parameters
    ----------
    min_categories : int or array of shape (n_features,), default=None
        The least number of categories that a column's smoothing is spread over.

    Attributes
    ----------
    category_count_, feature_log_prob_ : lists of arrays of shape (n_classes, n_categories)
    n_categories_ : array of shape (n_features,)
    categories_ : dict
        The sorted categories of each column that holds text, by its number.
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    """

    min_categories: Any
    categories_: Categories
    _rules = RULES | {"alpha": rules.NON_NEGATIVE}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _read(self, X: MatrixLike, *, reset: bool) -> tuple[int, Any]:
        X, categories = learn_categories(X, self, "text", reset=reset)
        return X.shape[0], (self._codes(X, categories), categories)

    def _codes(self, X: Matrix, categories: Categories) -> Array:
        require_finite(X, self)
        codes: Array = X.toarray() if sp.issparse(X) else X
        if codes.min() < 0 and np.delete(codes.min(axis=0), [*categories]).min(initial=0) < 0:
            raise self._negative_error()
        return codes

    def _summarise(self, data: Any, labels: Array, weights: Floats) -> Tables:
        codes, categories = data
        if not weights.all():  # rows without weight bring no categories
            kept = weights > 0
            codes, labels, weights = codes[kept], labels[kept], weights[kept]
            for index, known in categories.items():
                used, codes[:, index] = np.unique(codes[:, index], return_inverse=True)
                categories[index] = [known[int(code)] for code in used]
        sizes = self._check_sizes(codes.max(axis=0) + 1.0)
        weight, sums = super()._summarise(_one_hot(codes, sizes), labels, weights)
        return Tables(weight, np.split(sums, sizes.cumsum()[:-1], axis=1), categories)

    def _check_sizes(self, sizes: Array) -> Array:
        if sizes.sum(dtype=float) * len(self.classes_) > MAX_CELLS:
            raise ValueError(
                f"Column {sizes.argmax()} of X has {sizes.max():.0f} categories, but those of all "
                f"columns times the classes may not exceed {MAX_CELLS:,}. Number them from 0 "
                "without gaps, or pass them as strings."
            )
        return sizes.astype(np.int64)

    def _statistics(self) -> Tables:
        counts = [
            table[:, : len(self.categories_[index])] if index in self.categories_ else table
            for index, table in enumerate(self.category_count_)
        ]
        return Tables(self.class_count_, counts, self.categories_)

    def _estimate(self, statistics: Tables, alpha: Floats) -> None:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in ((), alpha.shape):
            raise ValueError(
                f"'min_categories' should have integral type, and shape {alpha.shape} if it is an "
                f"array. Got {self.min_categories!r}."
            )
        sizes = self._check_sizes(np.maximum([t.shape[1] for t in statistics.counts], least))
        ends = sizes.cumsum()
        counts = np.zeros((len(self.classes_), ends[-1]), order="F")
        self.category_count_ = np.split(counts, ends[:-1], axis=1)
        for padded, table in zip(self.category_count_, statistics.counts, strict=True):
            padded[:, : table.shape[1]] = table
        shares = counts + np.where(statistics.weight > 0, alpha[0], 1)[:, None]
        shares /= np.add.reduceat(shares, ends - sizes, axis=1).repeat(sizes, axis=1)
        self._log_shares = np.log(shares)
        self.feature_log_prob_ = np.split(self._log_shares, ends[:-1], axis=1)
        self.n_categories_, self.categories_ = sizes, statistics.categories

    def _scores(self, X: MatrixLike, offsets: Floats) -> Floats:
        codes = self._codes(apply_categories(X, self, self.categories_), self.categories_)
        return self._sum_logs(_one_hot(codes, self.n_categories_), self._log_shares, offsets)

    def _evidence(self, names: Sequence[str]) -> tuple[Sequence[str], Floats]:
        features: list[str] = []
        tables = []
        for index, table in enumerate(self.feature_log_prob_):
            values = self.categories_.get(index, range(table.shape[1]))
            features += [f"{names[index]} = {value}" for value in values]
            tables.append(table[:, : len(values)])
        return features, np.hstack(tables)
