"""Weighting by term frequency and inverse document frequency."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing, warn
from fastsvm._input import as_matrix
from fastsvm._text import count_columns
from fastsvm._typing import Array, Matrix, MatrixLike
from fastsvm.feature_extraction._counts import CountVectorizer
from fastsvm.feature_extraction._matrix import NORM, as_csr, float_type, rescale, to_sparse
from fastsvm.feature_extraction._vectorizer import TOKEN_PATTERN

RULES = {
    "norm": NORM,
    "smooth_idf": rules.BOOLEAN,
    "sublinear_tf": rules.BOOLEAN,
    "use_idf": rules.BOOLEAN,
}


class Weighting:
    """The arithmetic of both classes, on canonical CSR matrices of floats without stored zeros."""

    norm: str | None
    use_idf: bool
    smooth_idf: bool
    sublinear_tf: bool
    n_jobs: int | None

    _idf: Array | None = None

    @property
    def idf_(self) -> Array:
        """The inverse document frequency of each column."""
        if self._idf is None:
            raise NotFittedError(f"{type(self).__name__} has idf_ once fitted with use_idf=True.")
        return self._idf

    @idf_.setter
    def idf_(self, value: Any) -> None:
        if not self.use_idf:
            raise ValueError("`idf_` cannot be set when `use_idf=False`.")
        self._adopt_idf(np.asarray(value))

    def _adopt_idf(self, idf: Array) -> None:
        self._idf = idf

    def _learn_idf(self, X: Matrix) -> None:
        self._idf = None
        if self.use_idf:
            idf = count_columns(X.indices, X.shape[1]).astype(X.dtype)
            idf += bool(self.smooth_idf)
            np.divide(X.shape[0] + bool(self.smooth_idf), np.maximum(idf, 1, out=idf), out=idf)
            self._idf = np.add(np.log(idf, out=idf), 1, out=idf)

    def _weighted(self, X: Matrix) -> Matrix:
        """Weigh X in place."""
        if self.sublinear_tf:
            np.add(np.log(X.data, out=X.data), 1, out=X.data)
        return rescale(X, self.idf_ if self.use_idf else None, self.norm, self.n_jobs)


class TfidfTransformer(
    Weighting, OneToOneFeatureMixin, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):  # type: ignore[call-arg]
    """Turns counts into tf-idf weights.

    Parameters
    ----------
    norm : {"l1", "l2"} or None
        Scale each row to unit length.
    use_idf : bool
        Multiply each column by 1 + log(n / df), where df of the n rows have it.
    smooth_idf : bool
        Add one to n and df. Without it, a column that no row has gets a df of one.
    sublinear_tf : bool
        Replace each count by 1 + log(count).
    n_jobs : int or None
        Threads; None is every usable core.

    Attributes
    ----------
    idf_, n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_") or self._idf is not None

    @all_or_nothing
    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        """Learn the inverse document frequencies of a matrix of counts."""
        self._learn_idf(self._counts(X, reset=True))
        return self

    @all_or_nothing
    def fit_transform(self, X: MatrixLike, y: Any = None) -> Matrix:
        """As `fit` and then `transform`."""
        X = self._counts(X, reset=True)
        self._learn_idf(X)
        return self._weighted(X)

    def transform(self, X: MatrixLike, copy: bool = True) -> Matrix:
        """The weights, as a sparse matrix. Without `copy`, they may overwrite X's values."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._weighted(self._counts(X, reset=not hasattr(self, "n_features_in_"), copy=copy))

    def _counts(self, X: MatrixLike, *, reset: bool, copy: bool = True) -> Matrix:
        rules.check_parameters(self, RULES)
        X = to_sparse(as_matrix(X, self, reset=reset))
        least = X.data.min(initial=1)
        if least < 0 and self.sublinear_tf:
            raise ValueError(f"sublinear_tf takes logarithms of counts, but X has {least}.")
        copy = copy or least <= 0 or not X.data.flags.carray
        values = X.data.astype(float_type(X.dtype), copy=copy)
        index = (X.indices, X.indptr) if values is X.data else (X.indices.copy(), X.indptr.copy())
        X = as_csr(values, *index, X.shape[1])
        if least <= 0:
            X.eliminate_zeros()
        return X


class TfidfVectorizer(Weighting, CountVectorizer):
    """Turns documents into tf-idf weights: `CountVectorizer` and `TfidfTransformer` in one.

    It has the parameters and attributes of both. `dtype` is float64 or float32.
    """

    _rules = CountVectorizer._rules | RULES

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
        analyzer: Any = "word",
        stop_words: Any = None,
        token_pattern: str | None = TOKEN_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        rules.store_parameters(locals())

    @all_or_nothing
    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Matrix:
        """Learn the vocabulary and its idf, and return the weights."""
        rules.check_parameters(self, self._rules)
        dtype = float_type(self.dtype)
        if dtype != self.dtype:
            warn(f"Only float32 or float64 'dtype' should be used; {self.dtype} becomes float64.")
        X = self._fit_counts(raw_documents, dtype)
        self._learn_idf(X)
        return self._weighted(X)

    def _adopt_idf(self, idf: Array) -> None:
        if self.__sklearn_is_fitted__() or self.vocabulary is not None:
            size = len(self._vocabulary())
            if len(idf) != size:
                raise ValueError(
                    f"idf length = {len(idf)} must be equal to vocabulary size {size}."
                )
        self._idf = idf

    def transform(self, raw_documents: Iterable[Any]) -> Matrix:
        """The weights of the vocabulary's terms, a row for each document."""
        if self.use_idf and self._idf is None:
            raise NotFittedError("The TF-IDF vectorizer is not fitted")
        return self._weighted(self._counts(raw_documents, self._analysis(), float_type(self.dtype)))
