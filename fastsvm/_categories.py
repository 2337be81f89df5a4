"""Tables with categorical columns become matrices, in which a category is a number.

A categorical column has a sorted list of strings and numbers. In the matrix, a category is its
place in that list, a missing value is NaN and any other is UNSEEN.
"""

import math
from collections.abc import Sequence
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from fastsvm._input import as_matrix, check_columns, is_frame
from fastsvm._levels import number_objects
from fastsvm._typing import Array, Matrix, MatrixLike

Category: TypeAlias = str | float
Categories: TypeAlias = dict[int, list[Category]]  # by column number
UNSEEN = -1


def learn_categories(
    X: MatrixLike, estimator: Any, chosen: Any, *, reset: bool = True
) -> tuple[Matrix, Categories]:
    """The matrix, which may hold NaN and infinity, and the categories of its columns.

    Columns that hold text are categorical if `chosen` is "text"; so are those of pandas'
    `category` dtype if it is "from_dtype". Otherwise it lists the columns, or is None.
    """
    X = _as_table(X)
    if chosen is None or len(chosen) == 0 or (isinstance(chosen, str) and _is_numeric(X)):
        return as_matrix(X, estimator, reset=reset, finite=False), {}
    columns = _columns(X, estimator, reset)
    if isinstance(chosen, str):
        listed = [chosen == "from_dtype" and column.dtype.name == "category" for column in columns]
    else:
        listed = _mask(chosen, estimator).tolist()
    matrix = np.empty(X.shape, order="F")
    categories: Categories = {}
    for index, column in enumerate(columns):
        if not listed[index] and column.dtype.kind in "biuf":
            matrix[:, index] = _floats(column)
            continue
        codes, levels = _factorise(column)
        has_text = isinstance(chosen, str) and any(isinstance(level, str) for level in levels)
        if listed[index] or has_text:
            categories[index] = sort_categories(set(levels) - {None})
        matrix[:, index] = _numbers(levels, categories.get(index), index).take(codes)
    return matrix, categories


def apply_categories(X: MatrixLike, estimator: Any, categories: Categories) -> Matrix:
    """The matrix for new rows, which may hold NaN and infinity."""
    if not categories:
        return as_matrix(X, estimator, reset=False, finite=False)
    X = _as_table(X)
    columns = _columns(X, estimator, reset=False)
    matrix = np.empty(X.shape, order="F")
    for index, column in enumerate(columns):
        if index not in categories and column.dtype.kind in "biuf":
            matrix[:, index] = _floats(column)
        else:
            codes, levels = _factorise(column)
            matrix[:, index] = _numbers(levels, categories.get(index), index).take(codes)
    return matrix


def sort_categories(categories: Any) -> list[Category]:
    return sorted(categories, key=lambda category: (isinstance(category, str), category))


def column_names(estimator: Any, given: Sequence[str] | None, pattern: str) -> Sequence[str]:
    """The names that are given, or else were seen in `fit`, or else follow `pattern`."""
    n_columns = estimator.n_features_in_
    names = getattr(estimator, "feature_names_in_", None) if given is None else given
    if names is None:
        return [pattern.format(index) for index in range(n_columns)]
    if len(names) != n_columns:
        raise ValueError(f"feature_names must contain {n_columns} elements, got {len(names)}.")
    return [str(name) for name in names]


def _as_table(X: MatrixLike) -> Any:
    if hasattr(X, "dtype") or hasattr(X, "columns") or sp.issparse(X):
        return X
    table = np.asarray(X)
    return np.asarray(X, object) if table.dtype.kind in "SU" else table  # numbers stay numbers


def _is_numeric(X: Any) -> bool:
    if hasattr(X, "columns"):
        if hasattr(X, "iloc"):
            return all(dtype.kind in "biufc" for dtype in X.dtypes)
        X = np.asarray(X)
    return X.ndim != 2 or getattr(X.dtype, "kind", "f") not in "OSTU"


def _columns(X: Any, estimator: Any, reset: bool) -> list[Any]:
    """Each column as a pandas Series or an array."""
    if sp.issparse(X):
        raise ValueError("A sparse matrix cannot have categorical_features; pass X.toarray().")
    if is_frame(X):
        columns = [column for _, column in X.items()]
    else:
        columns = list(check_array(X, dtype=None, ensure_all_finite=False, input_name="X").T)
    check_columns(X, estimator, reset=reset)
    for index, column in enumerate(columns):
        if column.dtype.kind in "cmM":
            raise ValueError(
                f"Column {index} of X has dtype {column.dtype}; make it a real number."
            )
    return columns


def _mask(chosen: Any, estimator: Any) -> Array:
    """Whether each column is among those chosen by name, by number or by a mask."""
    mask = np.zeros(estimator.n_features_in_, bool)
    places = {name: k for k, name in enumerate(getattr(estimator, "feature_names_in_", ()))}
    try:
        mask[[places[name] if isinstance(name, str) else name for name in chosen]] = True
    except (KeyError, IndexError) as error:
        raise ValueError(f"categorical_features does not match the columns of X: {error}") from None
    return mask


def _floats(column: Any) -> Any:
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    return column.to_numpy(float, na_value=np.nan)


def _factorise(column: Any) -> tuple[Array, list[Category | None]]:
    """Each row's place in a list of the column's values, in which None is a missing one."""
    try:
        if column.dtype == object or getattr(column.dtype, "storage", None) == "python":
            codes, levels = number_objects(np.asarray(getattr(column, "array", column), object))
        elif hasattr(column, "factorize"):
            codes, found = column.factorize()
            levels = [*found.tolist(), None]  # pandas gives missing values the place -1
        elif column.dtype.kind in "biuf":
            found, codes = np.unique(column, return_inverse=True)
            levels = found.tolist()
        else:
            codes, levels = number_objects(column.astype(object))
    except TypeError as error:
        raise TypeError(f"The X argument must be made of strings and numbers: {error}.") from None
    return codes, [level if type(level) is str else _plain(level) for level in levels]


def _plain(level: Any) -> Category | None:
    """A value as a built-in string or number; intervals, dates and the like become text."""
    level = level.item() if isinstance(level, np.generic) else level
    if level is None or type(level).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(level, int):
        return level
    if isinstance(level, Number):
        number = float(level)  # type: ignore[arg-type]
        return None if math.isnan(number) else number
    return level.decode(errors="backslashreplace") if isinstance(level, bytes) else str(level)


def _numbers(levels: list[Category | None], known: list[Category] | None, index: int) -> Array:
    """What stands for each level in the matrix."""
    if known is None:
        try:
            return np.array(levels, float)
        except ValueError as error:
            raise ValueError(f"Column {index} of X should be numeric: {error}.") from None
    # Numbers sort before strings, so the two ends show which kinds there were.
    kinds_in_fit = {isinstance(category, str) for category in known[:1] + known[-1:]}
    kinds = {isinstance(level, str) for level in levels if level is not None}
    if kinds and kinds_in_fit and kinds.isdisjoint(kinds_in_fit):
        raise ValueError(f"Column {index} of X must hold categories like {known[0]!r}, as in fit.")
    places: dict[Any, float] = {category: place for place, category in enumerate(known)}
    places[None] = math.nan
    return np.array([places.get(level, UNSEEN) for level in levels], float)
