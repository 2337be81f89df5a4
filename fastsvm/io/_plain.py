"""Models as a tree of JSON values and a list of arrays, and back; `docs/files.md` has the form.

The names in this file are part of the format. A class that moves keeps its name here.
"""

import math
from collections.abc import Callable, KeysView, Mapping
from functools import cache
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

import fastsvm
from fastsvm._typing import Array

# Besides the public estimators. Estimators are stored by attribute, and the rest by argument.
_OTHER_CLASSES = {
    "fastsvm.io": "SvmlightColumns TableEncoder",
    "fastsvm.multiclass._wrapper": "ConstantMember",
    "fastsvm.svm._formula_model": "FormulaModel",
    "fastsvm.svm._given": "PrecomputedModel",
    "fastsvm.svm._plan": "Formula",
    "sklearn.model_selection": "GroupKFold KFold ShuffleSplit StratifiedGroupKFold "
    "StratifiedKFold StratifiedShuffleSplit",
    "sklearn.pipeline": "Pipeline",
    "sklearn.preprocessing": "LabelBinarizer MaxAbsScaler MinMaxScaler Normalizer OneHotEncoder "
    "OrdinalEncoder RobustScaler StandardScaler",
}
MODULES = {name: "fastsvm" for name in fastsvm.__all__ if name[0].isupper()} | {
    name: module for module, names in _OTHER_CLASSES.items() for name in names.split()
}
COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float}
TYPES |= {f"numpy.{kind.__name__}": kind for kind in np.sctypeDict.values()}
SPARSE = {f"{form}_{kind}" for form in ("coo", "csc", "csr") for kind in ("array", "matrix")}
ATOMS = frozenset({type(None), bool, int, str})
# What `set_fit_request` leaves. Without it scikit-learn asks for the request again.
ROUTING = "_metadata_request"


def _class(name: str) -> Any:
    return getattr(import_module(MODULES[name]), name) if name in MODULES else None


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in signature(kind).parameters.items()}


def _is_ours(kind: Any) -> bool:
    return kind.__module__.startswith("fastsvm.")


def _is_pandas_list(value: Any) -> bool:
    """A Series or an Index, of which a parameter uses only the values."""
    return type(value).__module__.partition(".")[0] == "pandas" and getattr(value, "ndim", 0) == 1


class Flattener:
    """`flatten` returns the tree, and leaves in `arrays` those that it refers to by number."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}

    def flatten(self, value: Any, where: str) -> Any:
        if type(value) in ATOMS or (type(value) is float and math.isfinite(value)):
            return value
        if type(value) is list:
            return self._each(value, where)
        if _class(type(value).__name__) is type(value):
            return self._object(value, where)
        kind, *parts = self._parts(value, where)
        return {kind: [part if kind == "array" else self.flatten(part, where) for part in parts]}

    def _each(self, values: list[Any], where: str) -> list[Any]:
        if ATOMS.issuperset(map(type, values)):
            return values
        return [self.flatten(value, where) for value in values]

    def _object(self, value: Any, where: str) -> Any:
        kind: Any = type(value)
        if not isinstance(value, BaseEstimator):
            state = {name: getattr(value, name) for name in _defaults(kind)}
        else:
            state = value.__getstate__() if _is_ours(kind) else vars(value)
        if ensemble := state.get("_ensemble"):  # a wrapper's, whose members are its `estimators_`
            state = state | {"_ensemble": (getattr(ensemble, "model", None), ensemble.n_jobs)}
        kept = [key for key in state if key != ROUTING]
        state = {key: self.flatten(state[key], f"{where}.{key}") for key in kept}
        return {"class": kind.__name__, "state": state}

    def _parts(self, value: Any, where: str) -> tuple[Any, ...]:
        """The name of a kind of value, and the arguments of its builder."""
        name = type(value).__name__
        if type(value) is float:
            return "float", str(value)
        if type(value) is bytes:
            return "bytes", value.hex()
        if isinstance(value, range | KeysView) or _is_pandas_list(value):
            return "tuple", *value
        if type(value) in COLLECTIONS.values():
            return name, *(value if name == "tuple" else sorted(value, key=repr))
        if isinstance(value, Mapping):
            return "dict", list(value), list(value.values())
        if isinstance(value, np.ndarray) and value.dtype == object:
            return "objects", list(value.shape), value.ravel().tolist()
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            if self._numbers.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return "array", self._numbers[id(value)]
        if isinstance(value, np.generic) and type(value.item()) in (*ATOMS, float, bytes):
            return "scalar", value.dtype.str, value.item()
        if sp.issparse(value) and name in SPARSE:
            places = (
                (value.row, value.col) if value.format == "coo" else (value.indices, value.indptr)
            )
            return "sparse", name, list(map(int, value.shape)), value.data, *places
        if isinstance(value, np.dtype):
            return "dtype", value.str
        if names := [key for key, kind in TYPES.items() if kind is value]:
            return "type", names[0]
        if type(value) is np.random.RandomState and isinstance(value.get_state(), tuple):
            return "RandomState", *value.get_state()
        what = "a function" if callable(value) else f"a {type(value).__module__}.{name}"
        raise ValueError(
            f"{where} holds {what}, which a model file cannot: it stores no code, and only the "
            "classes that fastsvm knows. Use pickle for such a model."
        )


def _objects(shape: list[int], items: list[Any]) -> Array:
    return np.fromiter(items, object).reshape(shape)


def _scalar(dtype: str, item: Any) -> Any:
    return np.dtype(dtype).type(item) if np.dtype(dtype).kind in "biufmM" else item


def _sparse(name: str, shape: list[int], values: Array, first: Array, second: Array) -> Any:
    if name not in SPARSE or len(shape) != 2 or {first.dtype.kind, second.dtype.kind} != {"i"}:
        raise ValueError("a sparse matrix is of no known kind")
    if name.startswith("coo"):
        return getattr(sp, name)((values, (first, second)), tuple(shape))
    matrix = getattr(sp, name)((values, first, second), tuple(shape))
    if (np.diff(second) < 0).any():
        raise ValueError("the rows of a sparse matrix are out of order")
    matrix.check_format(full_check=True)
    return matrix


def _random_state(
    name: str, key: Array, place: int, has_gauss: int, gauss: float
) -> np.random.RandomState:
    if not 0 <= place <= len(key) == 624 or not key[1:].any():  # NumPy checks neither
        raise ValueError("a random state is out of range")
    generator = np.random.RandomState(0)
    generator.set_state((name, key, place, has_gauss, gauss))
    return generator


BUILDERS: dict[str, Callable[..., Any]] = {
    **{name: lambda *items, kind=kind: kind(items) for name, kind in COLLECTIONS.items()},
    "RandomState": _random_state,
    "bytes": bytes.fromhex,
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "dtype": lambda name: np.dtype(str(name)),
    "float": float,
    "objects": _objects,
    "scalar": _scalar,
    "sparse": _sparse,
    "type": TYPES.__getitem__,
}


def _ensemble(members: list[Any], model: Any, n_jobs: int | None) -> Any:
    from fastsvm.linear_model._ensemble import LinearEnsemble
    from fastsvm.svm._ensemble import Ensemble

    return Ensemble(members, model, n_jobs) if model else LinearEnsemble(members, n_jobs)


def _object(name: str, state: dict[str, Any]) -> Any:
    if (kind := _class(name)) is None:
        raise ValueError(f"it has a {name!r}, which is not a class that this fastsvm loads")
    if not issubclass(kind, BaseEstimator):
        return kind(**state)
    for key in state:
        if key.startswith("__") or callable(getattr(kind, key, None)):
            raise ValueError(f"{name}.{key} is not data")
    # A parameter that is newer than the file takes its default.
    state = {k: v for k, v in _defaults(kind).items() if v is not Parameter.empty} | state
    if state.get("_ensemble"):
        state["_ensemble"] = _ensemble(state["estimators_"], *state["_ensemble"])
    estimator = kind.__new__(kind)
    (estimator.__setstate__ if _is_ours(kind) else vars(estimator).update)(state)
    return estimator


def rebuild(node: Any, array: Callable[[int], Array], check: Callable[[Any], None]) -> Any:
    """The value of a tree. `check` sees each object, after the objects inside it."""
    if type(node) is list:
        plain = ATOMS.issuperset(map(type, node))
        return node if plain else [rebuild(item, array, check) for item in node]
    if type(node) is not dict:
        return node
    if "class" in node:
        state = {key: rebuild(item, array, check) for key, item in node["state"].items()}
        check(built := _object(node["class"], state))
        return built
    ((kind, parts),) = node.items()
    return (array if kind == "array" else BUILDERS[kind])(*rebuild(list(parts), array, check))
