"""Whether the parts of a loaded model agree with each other.

Most estimators check their own state as they predict, so a trial on one row brings out their
faults. `_kernel_checks` has the parts that do not.
"""

import warnings
from collections.abc import Mapping
from itertools import chain, pairwise
from numbers import Integral
from threading import Lock
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastsvm._input import MAX_COLUMNS
from fastsvm._parameters import check_parameters
from fastsvm.io import SvmlightColumns, TableEncoder

MAX_DENSE_TRIAL = 1 << 22  # columns
_FILTER_LOCK = Lock()  # warning filters are process-wide, and overlapping changes to them stick


def require(condition: Any, part: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the {what} of a {type(part).__name__} do not fit together")


def _check_tree(estimator: Any) -> None:
    tree, nodes = estimator.tree_, estimator.tree_.inner_nodes()
    require(len(tree.value) == tree.node_count, estimator, "nodes")
    for children in (tree.children_left[nodes], tree.children_right[nodes]):
        require(((nodes < children) & (children < tree.node_count)).all(), estimator, "nodes")
    columns = tree.feature[nodes]
    require(((columns >= 0) & (columns < estimator.n_features_in_)).all(), estimator, "columns")
    sizes = np.diff(tree.category_starts, prepend=0, append=len(tree.categories))
    require(sizes.min() >= 0, estimator, "categories")


def _check_categories(estimator: Any) -> None:
    categories = estimator.categories_
    require(isinstance(categories, Mapping), estimator, "categories")
    require(all(map(np.isscalar, chain(*categories.values()))), estimator, "categories")
    if hasattr(estimator, "n_features_in_"):
        columns = range(estimator.n_features_in_)
        require(all(k in columns for k in categories), estimator, "categories and columns")


def _check_lookups(estimator: Any) -> None:
    """What one row would see only a part of, or what a row of zeros would not mind."""
    state = vars(estimator)
    if "vocabulary_" in state:
        columns = np.array(list(state["vocabulary_"].values()) or [0])
        whole = columns.dtype.kind == "i" and columns.ndim == 1
        require(whole and 0 <= columns.min() <= columns.max() < len(columns), estimator, "terms")
    if "categories_" in state and "categories" not in state:  # scikit-learn's encoders have both
        _check_categories(estimator)
    if hasattr(type(estimator), "tree_"):
        _check_tree(estimator)
    if (scales := state.get("scale_", state.get("scales_"))) is not None:
        require(np.ndim(scales) == 1 and np.all(scales), estimator, "scales")
    names = state.get("feature_names_in_", ())
    require(all(isinstance(name, str) for name in names), estimator, "names")


def _trial_input(estimator: Any) -> Any:
    """A row that the estimator must accept, or None if there is no telling."""
    tags = get_tags(estimator).input_tags
    if hasattr(estimator, "build_analyzer"):
        return ["a trial text"] if estimator.input == "content" else None
    if tags.dict:
        return [{}]
    if isinstance(estimator, SvmlightColumns):
        require(0 < estimator.width_ <= MAX_COLUMNS, estimator, "columns")
        return sp.csr_array((1, 1))
    if isinstance(estimator, TableEncoder):
        import pandas as pd

        return pd.DataFrame(np.zeros((1, len(estimator.kinds))), columns=list(estimator.kinds))
    if type(estimator).__name__ == "TokenFeatures":
        return [["a", "trial"]]
    if _is_wrapper(estimator) and estimator._ensemble is None:
        return None  # each member has had its own trial
    if hasattr(estimator, "categories") or not hasattr(estimator, "n_features_in_"):
        return None
    width = estimator.n_features_in_
    require(isinstance(width, Integral) and 0 < int(width) <= MAX_COLUMNS, estimator, "columns")
    names = getattr(estimator, "feature_names_in_", range(width))
    require(len(names) == width, estimator, "names")
    if width <= MAX_DENSE_TRIAL and (categories := getattr(estimator, "categories_", None)):
        return np.array([[next(iter(categories.get(k, ())), 0) for k in range(width)]], object)
    if width <= MAX_DENSE_TRIAL:
        return np.zeros((1, width))
    return sp.csr_array((1, width)) if tags.sparse else None


def _is_wrapper(part: Any) -> bool:
    return type(part).__module__.startswith("fastsvm.multiclass") and hasattr(part, "estimator")


def _check_kernels(part: Any) -> None:
    """Only if need be, since importing those classes adds 10 ms to loading any other model."""
    home = type(part).__module__
    if _is_wrapper(part) or (home.startswith("fastsvm.svm") and not home.endswith("_linear")):
        from fastsvm.io._kernel_checks import check_part

        check_part(part)


def _is_fitted(estimator: Any) -> bool:
    """Unlike scikit-learn's test, any one fitted attribute will do."""
    if hasattr(estimator, "build_analyzer"):
        return getattr(estimator, "__sklearn_is_fitted__", lambda: True)()
    return any(name.endswith("_") for name in vars(estimator))


def _trial(estimator: Any) -> int | None:
    """Use an estimator once, and return the number of columns that it makes, if that is known."""
    if (X := _trial_input(estimator)) is None:
        return None
    if hasattr(estimator, "transform"):
        return int(estimator.transform(X).shape[1])
    if not hasattr(estimator, "predict"):
        return None
    require(estimator.predict(X).shape[0] == 1, estimator, "outputs")
    one_output = is_classifier(estimator) and not isinstance(estimator.classes_, list)
    for method in ("decision_function", "predict_proba"):
        if one_output and hasattr(estimator, method):
            k, size = len(estimator.classes_), np.size(getattr(estimator, method)(X))
            require(size in (k, k * (k - 1) // 2), estimator, "scores and classes")
    return None


def _check_estimator(estimator: Any) -> None:
    if isinstance(rules := getattr(estimator, "_rules", None), Mapping):
        check_parameters(estimator, rules)
    _check_lookups(estimator)
    _check_kernels(estimator)
    if hasattr(estimator, "predict") and not _is_wrapper(estimator):
        require("n_features_in_" in vars(estimator), estimator, "columns")


class Inspector:
    """Is shown each part of one model, after the parts inside it, and raises if one is unsound."""

    def __init__(self) -> None:
        self._widths: dict[int, int | None] = {}  # of what each estimator makes, by its id

    def __call__(self, part: Any) -> None:
        if isinstance(part, Pipeline):
            self._check_pipeline(part)
        elif not isinstance(part, BaseEstimator):
            _check_kernels(part)
        elif _is_fitted(part):
            with _FILTER_LOCK, warnings.catch_warnings(action="ignore"):  # a trial row has no names
                _check_estimator(part)
                self._widths[id(part)] = _trial(part)

    def _check_pipeline(self, pipeline: Pipeline) -> None:
        steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
        require(all(isinstance(step, BaseEstimator) for step in steps), pipeline, "steps")
        for step, following in pairwise(steps):
            width = self._widths.get(id(step))
            require(width in (None, getattr(following, "n_features_in_", width)), pipeline, "steps")
