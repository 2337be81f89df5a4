"""The input layer: what users pass becomes what compiled code may trust.

Nothing here writes to the caller's data, and a copy is made only when the core cannot read
the data where it lies. Usual input is checked here. The rest goes to scikit-learn, whose checks
outlast a small prediction.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _sklearn
from fastsvm._core import NUMBERS
from fastsvm._inspection import all_finite
from fastsvm._levels import number_objects
from fastsvm._remote import RemoteRows
from fastsvm._sparse import canonical_csr, is_canonical
from fastsvm._typing import Array, Floats, Matrix, MatrixLike

MAX_ROWS = 2**30 - 1  # two 32-bit variable numbers for each
MAX_COLUMNS = 2**28
READ_IN_PLACE = frozenset(map(np.dtype, NUMBERS))
PLAIN_MATRICES = frozenset({np.ndarray, sp.csr_array, sp.csr_matrix})
SMALL_FRAME = 4096  # cells; converting these takes less time than asking pandas for the dtypes


def as_matrix(X: MatrixLike, estimator: Any, *, reset: bool, finite: bool = True) -> Matrix:
    """A finite 2-D array or canonical CSR matrix, of a dtype that the core reads in place.

    `reset` records the number and names of the columns on `estimator`; otherwise they are
    checked against that record. `finite=False` leaves NaN and infinity to the caller.
    """
    if type(X) is not np.ndarray and sp.issparse(X):
        X = _canonical_csr(X)
    matrix = _usual_matrix(X)
    if matrix is None or not _accept_columns(_usual_names(X), matrix.shape[1], estimator, reset):
        if isinstance(X, RemoteRows):
            return X.as_matrix(estimator)
        matrix = _sklearn.validate_data(
            estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=finite
        )
    _check_size(matrix.shape)
    values = _values(matrix)
    if values.dtype not in READ_IN_PLACE or not values.flags.aligned:
        matrix = matrix.astype(_readable_dtype(values.dtype))
    if finite:
        require_finite(matrix, estimator)
    return matrix


def _usual_matrix(X: MatrixLike) -> Matrix | None:
    """The numbers of an array, list, table or CSR matrix; None for anything else."""
    if type(X) in PLAIN_MATRICES:
        matrix = X
    elif type(X) is list:
        matrix = np.asarray(X)
    else:
        matrix = _frame_values(X) if is_frame(X) else None
    if matrix is None or matrix.dtype.kind not in "biuf":
        return None
    return matrix if len(matrix.shape) == 2 and 0 not in matrix.shape else None


def _frame_values(X: Any) -> Array | None:
    n_rows, n_columns = X.shape
    if n_rows * n_columns <= SMALL_FRAME:
        with np.errstate(invalid="ignore"):
            values = X.to_numpy()
        if values.dtype.kind == "f":  # among integers, pandas makes a missing category -2**63
            return values
    dtypes = set(X.dtypes.tolist())
    if not all(map(_holds_dense_numbers, dtypes)):
        return None
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return X.to_numpy(np.result_type(*dtypes))
    return X.to_numpy(np.float64, na_value=np.nan)  # nullable, Arrow and categorical columns


def _holds_dense_numbers(dtype: Any) -> bool:
    if hasattr(dtype, "categories"):
        dtype = dtype.categories.dtype
    return dtype.kind in "biuf" and not hasattr(dtype, "fill_value")


def _readable_dtype(dtype: np.dtype[Any]) -> type:
    if dtype.kind not in "biufO":
        raise ValueError(f"X has dtype {dtype}; convert it to numbers.")
    if dtype.kind == "b":
        return np.uint8
    return np.float32 if dtype.itemsize < 4 else np.float64


def is_frame(X: MatrixLike) -> bool:
    """Whether X is a pandas DataFrame with rows and columns."""
    return hasattr(X, "iloc") and len(shape := X.shape) == 2 and 0 not in shape


def check_columns(X: MatrixLike, estimator: Any, *, reset: bool) -> None:
    """Record or check the number and names of the columns, whatever they hold."""
    usual = is_frame(X) or (type(X) is np.ndarray and X.ndim == 2)
    if not (usual and _accept_columns(_usual_names(X), X.shape[1], estimator, reset)):
        _sklearn.validate_data(estimator, X, reset=reset, skip_check_array=True)


def _usual_names(X: MatrixLike) -> list[str] | None:
    """The names of the columns, of which only strings count. None if only some are strings."""
    if not hasattr(X, "iloc"):
        return []
    names = X.columns.tolist()
    kinds = set(map(type, names))
    if str not in kinds:
        return []
    return names if len(kinds) == 1 else None


def _accept_columns(names: list[str] | None, width: int, estimator: Any, reset: bool) -> bool:
    """Record the columns, or match them. False if scikit-learn may have something to say."""
    if not reset:
        known = getattr(estimator, "feature_names_in_", None)
        same_names = names == ([] if known is None else known.tolist())
        return same_names and width == getattr(estimator, "n_features_in_", None)
    if names is None or len(set(names)) < len(names):
        return False
    estimator.n_features_in_ = width
    if names:
        estimator.feature_names_in_ = np.array(names, object)
    else:
        vars(estimator).pop("feature_names_in_", None)
    return True


def require_fitted(estimator: Any, attribute: str) -> None:
    """scikit-learn's `check_is_fitted`, at no cost if the estimator has `attribute`."""
    if attribute not in vars(estimator):
        _sklearn.check_is_fitted(estimator, attribute)


def require_finite(X: Matrix, estimator: Any) -> None:
    if not all_finite(_values(X)):
        with np.errstate(over="ignore", invalid="ignore"):
            _sklearn.assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")


def _values(X: Matrix) -> Any:
    return X if isinstance(X, np.ndarray) else X.data


def _check_size(shape: tuple[int, ...]) -> None:
    if shape[0] > MAX_ROWS or shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has shape {shape}; the limits are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
        )


def _canonical_csr(X: Any) -> Any:
    if X.ndim == 2:  # first, since row pointers alone can fill memory
        _check_size(X.shape)
        if X.format == "csr" and is_canonical(X):
            return X
    return canonical_csr(X)


def as_items(X: MatrixLike) -> Any:
    """Rows of any kind, such as text, left as they are for code of the user's to read."""
    if sp.issparse(X):
        X = _canonical_csr(X)
    elif not hasattr(X, "__getitem__"):
        X = np.asarray(X)
    if np.isscalar(X) or getattr(X, "shape", None) == () or count(X) == 0:
        raise ValueError(f"X must hold at least one row, got {X!r}.")
    return X


def count(items: Any) -> int:
    return int(items.shape[0] if hasattr(items, "shape") else len(items))


def take(items: Any, ids: Array) -> Any:
    if type(items) in PLAIN_MATRICES:
        return items[ids]
    if hasattr(items, "iloc") and ids.dtype.kind == "i":
        return items.take(ids)
    return _sklearn._safe_indexing(items, ids)


def label_array(y: Any) -> Array:
    """As `np.asarray`, but NaN in a list of strings stays missing, and does not become "nan"."""
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and "nan" in labels:
        objects = np.array(y, object)
        if (objects != objects).any():
            return objects
    return labels


def as_column(y: Any, n_rows: int, estimator: Any) -> Array:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if hasattr(y, "iloc") and y.ndim == 1 and isinstance(y.dtype, np.dtype) and y.dtype.kind != "c":
        y = y.to_numpy()
    column: Array = label_array(y) if isinstance(y, list | tuple) else y
    if type(column) is not np.ndarray or column.ndim != 1:
        column = _sklearn.column_or_1d(column, warn=True)
    if len(column) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and y has {len(column)}."
        )
    return column


def as_classes(y: Any, n_rows: int, estimator: Any) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    classes, places = encode_labels(as_column(y, n_rows, estimator))
    if len(classes) < 2:
        raise ValueError(f"y has one class, {classes[0]}; at least two are needed.")
    return classes, places


def encode_labels(y: Array) -> tuple[Array, Array]:
    """As `as_classes`, for a column that may hold a single class."""
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < len(y):  # counting beats sorting
        numbers = y.astype(np.intp, copy=False)
        present = np.bincount(numbers) > 0
        return np.flatnonzero(present).astype(y.dtype), (present.cumsum() - 1).take(numbers)
    try:
        if y.dtype.kind in "OU":  # and for strings, so does hashing
            numbers, labels = number_objects(y.astype(object, copy=False))
            classes, order = np.unique(np.fromiter(labels, y.dtype), return_inverse=True)
            places = order.take(numbers)
        else:
            classes = np.unique(y)
            places = np.searchsorted(classes, y)
    except TypeError as error:
        raise ValueError("y has missing labels, or mixes labels of different types.") from error
    if not _are_usual_labels(classes):
        _sklearn.assert_all_finite(classes, input_name="y")
        _sklearn.check_classification_targets(np.repeat(classes, 2))  # it warns if most differ
    return classes, places


def _are_usual_labels(classes: Array) -> bool:
    """Whether they are all strings, or all whole numbers."""
    if classes.dtype.kind == "O":
        return all(type(label) is str for label in classes)
    if classes.dtype.kind == "f":
        return all(label.is_integer() and abs(label) < 2**31 for label in classes.tolist())
    return classes.dtype.kind in "biuU"


def chunk_classes(y: Any, n_rows: int, classes: Any, estimator: Any) -> tuple[Array, Array]:
    """As `as_classes` for `partial_fit`, whose first call lists the `classes`."""
    known = vars(estimator).get("classes_")
    if classes is not None:
        listed = as_classes(classes, len(classes), estimator)[0]
        if known is not None and not np.array_equal(known, listed):
            raise ValueError(f"classes={classes} is not the same as on the last call: {known}.")
        known = listed
    if known is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    y = as_column(y, n_rows, estimator)
    if not np.isin(y, known).all():
        labels = encode_labels(y)[0]
        unknown = labels[~np.isin(labels, known)]
        raise ValueError(f"y has labels {unknown} that are not in classes {known}.")
    return known, np.searchsorted(known, y)


def as_indicator(y: Any, n_rows: int) -> Any:
    """A canonical CSR matrix of ones if `y` has a column for each label, else None."""
    if sp.issparse(y):
        y = canonical_csr(y, "y")
    else:
        y = np.asarray(y)
        if y.ndim != 2 or y.shape[1] < 2:
            return None
    Y = sp.csr_array(_sklearn.check_array(y, accept_sparse="csr", input_name="y"), copy=True)
    Y.sum_duplicates()
    Y.eliminate_zeros()
    has_zeros = Y.nnz < Y.shape[0] * Y.shape[1]
    if not np.isin(Y.data, (1,) if has_zeros else (-1, 1)).all():
        raise ValueError("y has several columns, so it must hold only 0 and 1, or only -1 and 1.")
    if Y.shape[0] != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows}, y has {Y.shape[0]}.")
    return Y > 0


def as_targets(y: Any, n_rows: int, estimator: Any) -> Floats:
    """One finite number for each row."""
    return _as_floats(as_column(y, n_rows, estimator), "y")


def _as_floats(values: Any, name: str) -> Floats:
    """Finite numbers, in a contiguous array."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf" and values.ndim == 1:
        floats = np.require(values, np.float64, ("C", "A"))
        if len(floats) and all_finite(floats):
            return floats
    return _sklearn.check_array(
        values, ensure_2d=False, dtype=np.float64, order="C", input_name=name
    )


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One finite, non-negative weight for each row, not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _as_floats(sample_weight, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight[{weights.argmin()}] is negative: {weights.min()}.")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    if total == np.inf:
        raise ValueError("The sum of sample_weight is too large for float64; scale it down.")
    return weights


def class_weights(
    class_weight: Mapping[Any, float] | str | None, classes: Array, totals: Floats
) -> Floats:
    """The factor of each class, given the total sample weight in each."""
    if class_weight is None:
        factors = np.ones(len(classes))
    elif isinstance(class_weight, str):
        share = totals.sum() / np.count_nonzero(totals)
        factors = np.divide(share, totals, out=np.ones(len(classes)), where=totals > 0)
    else:
        labels = classes.tolist()
        unknown = class_weight.keys() - set(labels)
        if unknown and not class_weight.keys() >= set(labels):
            raise ValueError(f"class_weight names {sorted(unknown, key=str)}, which y lacks.")
        factors = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite and at least 0, got {class_weight}.")
    return factors
