"""The input layer: what users pass becomes what compiled code may trust.

Nothing here writes to the caller's data, and a copy is made only when the core cannot read
the data where it lies.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing, assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from fastsvm._core import NUMBERS
from fastsvm._levels import number_objects
from fastsvm._remote import RemoteRows
from fastsvm._scores import all_finite
from fastsvm._sparse import canonical_csr, is_canonical
from fastsvm._typing import Array, Floats, Matrix, MatrixLike

MAX_ROWS = 2**30 - 1  # two 32-bit variable numbers for each
MAX_COLUMNS = 2**28


def as_matrix(X: MatrixLike, estimator: Any, *, reset: bool, finite: bool = True) -> Matrix:
    """A finite 2-D array or canonical CSR matrix, of a dtype that the core reads in place.

    `reset` records the number and names of the columns on `estimator`; otherwise they are
    checked against that record. `finite=False` leaves NaN and infinity to the caller.
    """
    if _is_plain(X, estimator, reset):
        if reset:
            estimator.n_features_in_ = X.shape[1]
    elif isinstance(X, RemoteRows):
        return X.as_matrix(estimator)
    elif is_frame(X) and all(isinstance(t, np.dtype) and t.kind in "fiu" for t in set(X.dtypes)):
        check_columns(X, estimator, reset=reset)
        X = X.to_numpy()
    else:
        X = _canonical_csr(X) if sp.issparse(X) else X
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=finite)
    _check_size(X.shape)
    if X.dtype.str[1:] not in NUMBERS or not X.dtype.isnative or not _values(X).flags.aligned:
        if X.dtype.kind not in "biufO":
            raise ValueError(f"X has dtype {X.dtype}; convert it to numbers.")
        X = X.astype(np.uint8 if X.dtype == bool else np.float32 if X.dtype.itemsize < 4 else float)
    if finite:
        require_finite(X, estimator)
    return X


def is_frame(X: MatrixLike) -> bool:
    """Whether X is a pandas DataFrame with rows and columns."""
    return hasattr(X, "iloc") and X.ndim == 2 and 0 not in X.shape


def check_columns(X: MatrixLike, estimator: Any, *, reset: bool) -> None:
    """Record or check the number and names of the columns, whatever they hold."""
    known = None if reset else getattr(estimator, "feature_names_in_", None)
    if known is None or not is_frame(X) or known.tolist() != X.columns.tolist():
        validate_data(estimator, X, reset=reset, skip_check_array=True)


def require_finite(X: Matrix, estimator: Any) -> None:
    if not all_finite(_values(X)):
        with np.errstate(over="ignore", invalid="ignore"):
            assert_all_finite(X, estimator_name=type(estimator).__name__, input_name="X")


def _values(X: Matrix) -> Any:
    return X if isinstance(X, np.ndarray) else X.data


def _is_plain(X: MatrixLike, estimator: Any, reset: bool) -> bool:
    """Whether scikit-learn's validation, which outlasts a small prediction, has nothing to do."""
    if type(X) not in (np.ndarray, sp.csr_array, sp.csr_matrix) or X.ndim != 2 or 0 in X.shape:
        return False
    if X.dtype.kind not in "fiu" or hasattr(estimator, "feature_names_in_"):
        return False
    if not reset and X.shape[1] != estimator.n_features_in_:
        return False
    return type(X) is np.ndarray or is_canonical(X)


def _check_size(shape: tuple[int, ...]) -> None:
    if shape[0] > MAX_ROWS or shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has shape {shape}; the limits are {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
        )


def _canonical_csr(X: Any) -> Any:
    if X.ndim == 2:  # first, since row pointers alone can fill memory
        _check_size(X.shape)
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
    return _safe_indexing(items, ids)


def as_column(y: Any, n_rows: int, estimator: Any) -> Array:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if hasattr(y, "iloc") and y.ndim == 1 and isinstance(y.dtype, np.dtype) and y.dtype.kind != "c":
        y = y.to_numpy()
    column: Array = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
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
    if y.dtype.kind not in "biuU":
        assert_all_finite(classes, input_name="y")
        check_classification_targets(np.repeat(classes, 2))  # it warns if most are distinct
    return classes, places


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
        raise ValueError(f"y has labels {np.setdiff1d(y, known)} that are not in classes {known}.")
    return known, np.searchsorted(known, y)


def as_indicator(y: Any, n_rows: int) -> Any:
    """A canonical CSR matrix of ones if `y` has a column for each label, else None."""
    if sp.issparse(y):
        y = canonical_csr(y, "y")
    else:
        y = np.asarray(y)
        if y.ndim != 2 or y.shape[1] < 2:
            return None
    Y = sp.csr_array(check_array(y, accept_sparse="csr", input_name="y"), copy=True)
    Y.sum_duplicates()
    Y.eliminate_zeros()
    if not np.isin(Y.data, (-1, 1)).all() or (
        Y.data.min(initial=1) < 0 < Y.shape[0] * Y.shape[1] - Y.nnz
    ):
        raise ValueError("y has several columns, so it must hold only 0 and 1, or only -1 and 1.")
    if Y.shape[0] != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows}, y has {Y.shape[0]}.")
    return Y > 0


def as_targets(y: Any, n_rows: int, estimator: Any) -> Floats:
    """One finite number for each row."""
    targets: Floats = check_array(
        as_column(y, n_rows, estimator), ensure_2d=False, dtype=np.float64, input_name="y"
    )
    return targets


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One finite, non-negative weight for each row, not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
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
