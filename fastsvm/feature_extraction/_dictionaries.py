"""Feature dictionaries as rows of a matrix."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from fastsvm import _parameters as rules
from fastsvm._control import all_or_nothing
from fastsvm._input import require_fitted
from fastsvm._text import Entries, number_terms
from fastsvm._typing import Array, Matrix, MatrixLike
from fastsvm.feature_extraction._matrix import DTYPE, STRING, as_csr, names_array, non_zeros

Rows = Iterable[Mapping[Any, Any]] | Mapping[Any, Any]

RULES = {"dtype": DTYPE, "separator": STRING, "sort": rules.BOOLEAN, "sparse": rules.BOOLEAN}


class DictVectorizer(TransformerMixin, BaseEstimator):
    """Turns dictionaries of features into a matrix.

    A number, or a truth value, is the value of the column with its key's name. A string is a 1 in
    the column "key=string", and so is each string of an iterable. None is NaN.

    Parameters
    ----------
    dtype : dtype
    separator : str
        Between a key and its string, in the name of a column.
    sparse : bool
        Return a CSR matrix, or else an array.
    sort : bool
        Order the columns by name, or else by first appearance.

    Attributes
    ----------
    vocabulary_ : dict
        The column of each feature.
    feature_names_ : list
        The feature of each column.
    """

    dtype: Any
    separator: str
    sparse: bool
    sort: bool
    vocabulary_: dict[Any, int]
    feature_names_: list[Any]

    __metadata_request__inverse_transform: ClassVar = {"dict_type": UNUSED}

    def __init__(
        self,
        *,
        dtype: Any = np.float64,
        separator: str = "=",
        sparse: bool = True,
        sort: bool = True,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.dict, tags.input_tags.two_d_array = True, False
        return tags

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Learn the features of any iterable of dictionaries."""
        self._learn(X, [], {})
        return self

    def partial_fit(self, X: Rows, y: Any = None) -> Self:
        """Give new features the next columns, in the order that `sort` says. Known ones stay."""
        self._learn(X, vars(self).get("feature_names_", []), vars(self).get("vocabulary_", {}))
        return self

    @all_or_nothing
    def fit_transform(self, X: Rows, y: Any = None) -> Matrix:
        """Learn the features, and return the matrix; the dictionaries are read once."""
        entries, new_columns = self._learn(X, [], {})
        values, columns, starts = entries.arrays(self.dtype)
        return self._matrix(values, new_columns[columns], starts)

    def transform(self, X: Rows) -> Matrix:
        """A row for each dictionary. Features that were not learnt are left out."""
        require_fitted(self, "vocabulary_")
        entries = self._entries(X, self.vocabulary_, grows=False)
        return self._matrix(*entries.arrays(self.dtype))

    def inverse_transform(self, X: MatrixLike, dict_type: Callable[..., Any] = dict) -> list[Any]:
        """A dictionary of the non-zero columns of each row."""
        require_fitted(self, "feature_names_")
        X, rows = non_zeros(X, len(self.feature_names_))
        names = [self.feature_names_[column] for column in X.indices.tolist()]
        dictionaries = [dict_type() for _ in rows]
        for dictionary, row in zip(dictionaries, rows, strict=True):
            for name, value in zip(names[row], X.data[row], strict=True):
                dictionary[name] = value
        return dictionaries

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of each column, as a string."""
        require_fitted(self, "feature_names_")
        return names_array(list(map(str, self.feature_names_)))

    def restrict(self, support: Any, indices: bool = False) -> Self:
        """Keep the columns that a mask selects, or with `indices` those that are listed."""
        require_fitted(self, "feature_names_")
        kept = support if indices else np.flatnonzero(support)
        self.feature_names_ = list(dict.fromkeys(self.feature_names_[k] for k in kept))
        self.vocabulary_ = number_terms(self.feature_names_, {})
        return self

    def _entries(self, X: Rows, vocabulary: dict[Any, int], *, grows: bool) -> Entries:
        rules.check_parameters(self, RULES)
        return Entries([X] if isinstance(X, Mapping) else X, vocabulary, self.separator, grows)

    def _learn(
        self, X: Rows, names: list[Any], vocabulary: dict[Any, int]
    ) -> tuple[Entries, Array]:
        """Extend `names` and `vocabulary`; return X's entries, and the columns that theirs get."""
        found: dict[Any, int] = {}
        entries = self._entries(X, found, grows=True)
        new = [name for name in found if name not in vocabulary]
        try:
            new = sorted(new) if self.sort else new
        except TypeError as error:
            raise TypeError(f"Feature names cannot be sorted ({error}); use sort=False.") from None
        vocabulary.update(zip(new, range(len(names), len(names) + len(new)), strict=True))
        names.extend(new)
        self.feature_names_, self.vocabulary_ = names, vocabulary
        return entries, np.fromiter(map(vocabulary.__getitem__, found), np.int32, len(found))

    def _matrix(self, values: Array, columns: Array, starts: Array) -> Matrix:
        if len(starts) == 1:
            raise ValueError("Sample sequence X is empty.")
        if columns.max(initial=-1) >= len(self.vocabulary_):
            raise ValueError(f"vocabulary_ has column {columns.max()}, but fewer features.")
        X = as_csr(values, columns, starts, len(self.vocabulary_))
        if not self.sparse:
            return X.toarray()
        X.sum_duplicates()
        return X
