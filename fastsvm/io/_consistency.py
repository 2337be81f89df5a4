"""Whether the parts of a loaded model agree with each other.

The compiled core trusts a kernel model's arrays, so those are checked here. Other estimators check
their own state as they predict, so a trial on one row brings out their faults.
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
from fastsvm._sparse import is_canonical
from fastsvm.io import SvmlightColumns, TableEncoder
from fastsvm.multiclass import OneVsOneClassifier
from fastsvm.multiclass._wrapper import Wrapper
from fastsvm.svm._ensemble import Ensemble
from fastsvm.svm._formula_model import FormulaModel
from fastsvm.svm._machine import RULES, KernelMachine
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import KERNELS_WITH_GAMMA, Formula

MAX_DENSE_TRIAL = 1 << 22  # columns
_FILTER_LOCK = Lock()  # warning filters are process-wide, and overlapping changes to them stick


def _require(condition: Any, part: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the {what} of a {type(part).__name__} do not fit together")


def _is_floats(array: Any, ndim: int) -> bool:
    return type(array) is np.ndarray and array.dtype == np.float64 and array.ndim == ndim


def _check_kernel_model(model: KernelModel) -> None:
    vectors, weights, intercept = model.vectors, model.weights, model.intercept
    _require(weights.format == "coo" and _is_floats(weights.data, 1), model, "weights")
    _require(_is_floats(intercept, 1) and len(intercept), model, "intercepts")
    _require(weights.shape == (len(intercept), vectors.shape[0]), model, "shapes")
    if not isinstance(model, FormulaModel):
        _require(vectors.ndim == 1 and vectors.min(initial=0) >= 0, model, "vectors")
        return
    if sp.issparse(vectors):
        sound = vectors.format == "csr" and _is_floats(vectors.data, 1) and is_canonical(vectors)
    else:
        sound = _is_floats(vectors, 2)
    _require(sound and 0 < vectors.shape[1] <= MAX_COLUMNS, model, "vectors")
    formula = model.kernel
    _require(isinstance(formula, Formula) and not isinstance(formula.gamma, str), model, "kernels")
    _require(formula.name in ("linear", *KERNELS_WITH_GAMMA), model, "kernels")
    check_parameters(formula, RULES)


def _check_machine(machine: Any) -> None:
    n_classes = len(machine.classes_) if is_classifier(machine) else 2
    n_scores, n_vectors = machine._model.weights.shape
    _require(n_scores == n_classes * (n_classes - 1) // 2, machine, "classes")
    _require(machine.dual_coef_.shape == (n_classes - 1, n_vectors), machine, "coefficients")
    _require(len(machine.support_) == machine.n_support_.sum() == n_vectors, machine, "vectors")
    _require(np.array_equal(machine.intercept_, machine._model.intercept), machine, "intercepts")


def _check_wrapper(wrapper: Any) -> None:
    n_members = k = len(wrapper.classes_)
    if isinstance(wrapper, OneVsOneClassifier) or (k == 2 and not wrapper.multilabel_):
        n_members = k * (k - 1) // 2
    _require(len(wrapper.estimators_) == n_members, wrapper, "members and classes")
    _require(all(hasattr(member, "predict") for member in wrapper.estimators_), wrapper, "members")
    if isinstance(wrapper, OneVsOneClassifier) and wrapper.pairwise_indices_ is not None:
        _require(len(wrapper.pairwise_indices_) == n_members, wrapper, "members and rows")
    if isinstance(wrapper._ensemble, Ensemble):
        _require(len(wrapper._ensemble.model.intercept) == n_members, wrapper, "scores and classes")


def _check_tree(estimator: Any) -> None:
    tree, nodes = estimator.tree_, estimator.tree_.inner_nodes()
    _require(len(tree.value) == tree.node_count, estimator, "nodes")
    for children in (tree.children_left[nodes], tree.children_right[nodes]):
        _require(((nodes < children) & (children < tree.node_count)).all(), estimator, "nodes")
    columns = tree.feature[nodes]
    _require(((columns >= 0) & (columns < estimator.n_features_in_)).all(), estimator, "columns")
    sizes = np.diff(tree.category_starts, prepend=0, append=len(tree.categories))
    _require(sizes.min() >= 0, estimator, "categories")


def _check_categories(estimator: Any) -> None:
    categories = estimator.categories_
    _require(isinstance(categories, Mapping), estimator, "categories")
    _require(all(map(np.isscalar, chain(*categories.values()))), estimator, "categories")
    if hasattr(estimator, "n_features_in_"):
        columns = range(estimator.n_features_in_)
        _require(all(k in columns for k in categories), estimator, "categories and columns")


def _check_lookups(estimator: Any) -> None:
    """What one row would see only a part of, or what a row of zeros would not mind."""
    state = vars(estimator)
    if "vocabulary_" in state:
        columns = np.array(list(state["vocabulary_"].values()) or [0])
        whole = columns.dtype.kind == "i" and columns.ndim == 1
        _require(whole and 0 <= columns.min() <= columns.max() < len(columns), estimator, "terms")
    if "categories_" in state and "categories" not in state:  # scikit-learn's encoders have both
        _check_categories(estimator)
    if hasattr(type(estimator), "tree_"):
        _check_tree(estimator)
    if (scales := state.get("scale_", state.get("scales_"))) is not None:
        _require(np.ndim(scales) == 1 and np.all(scales), estimator, "scales")
    names = state.get("feature_names_in_", ())
    _require(all(isinstance(name, str) for name in names), estimator, "names")


def _trial_input(estimator: Any) -> Any:
    """A row that the estimator must accept, or None if there is no telling."""
    tags = get_tags(estimator).input_tags
    if hasattr(estimator, "build_analyzer"):
        return ["a trial text"] if estimator.input == "content" else None
    if tags.dict:
        return [{}]
    if isinstance(estimator, SvmlightColumns):
        _require(0 < estimator.width_ <= MAX_COLUMNS, estimator, "columns")
        return sp.csr_array((1, 1))
    if isinstance(estimator, TableEncoder):
        import pandas as pd

        return pd.DataFrame(np.zeros((1, len(estimator.kinds))), columns=list(estimator.kinds))
    if type(estimator).__name__ == "TokenFeatures":
        return [["a", "trial"]]
    if isinstance(estimator, Wrapper) and estimator._ensemble is None:
        return None  # each member has had its own trial
    if hasattr(estimator, "categories") or not hasattr(estimator, "n_features_in_"):
        return None
    width = estimator.n_features_in_
    _require(isinstance(width, Integral) and 0 < int(width) <= MAX_COLUMNS, estimator, "columns")
    names = getattr(estimator, "feature_names_in_", range(width))
    _require(len(names) == width, estimator, "names")
    if width <= MAX_DENSE_TRIAL and (categories := getattr(estimator, "categories_", None)):
        return np.array([[next(iter(categories.get(k, ())), 0) for k in range(width)]], object)
    if width <= MAX_DENSE_TRIAL:
        return np.zeros((1, width))
    return sp.csr_array((1, width)) if tags.sparse else None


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
    _require(estimator.predict(X).shape[0] == 1, estimator, "outputs")
    one_output = is_classifier(estimator) and not isinstance(estimator.classes_, list)
    for method in ("decision_function", "predict_proba"):
        if one_output and hasattr(estimator, method):
            k, size = len(estimator.classes_), np.size(getattr(estimator, method)(X))
            _require(size in (k, k * (k - 1) // 2), estimator, "scores and classes")
    return None


def _check_estimator(estimator: Any) -> None:
    if isinstance(rules := getattr(estimator, "_rules", None), Mapping):
        check_parameters(estimator, rules)
    _check_lookups(estimator)
    if isinstance(estimator, KernelMachine):
        _check_machine(estimator)
    if isinstance(estimator, Wrapper):
        _check_wrapper(estimator)
    elif hasattr(estimator, "predict"):
        _require("n_features_in_" in vars(estimator), estimator, "columns")


class Inspector:
    """Is shown each part of one model, after the parts inside it, and raises if one is unsound."""

    def __init__(self) -> None:
        self._widths: dict[int, int | None] = {}  # of what each estimator makes, by its id

    def __call__(self, part: Any) -> None:
        if isinstance(part, KernelModel):
            _check_kernel_model(part)
        elif isinstance(part, Pipeline):
            self._check_pipeline(part)
        elif isinstance(part, BaseEstimator) and _is_fitted(part):
            with _FILTER_LOCK, warnings.catch_warnings(action="ignore"):  # a trial row has no names
                _check_estimator(part)
                self._widths[id(part)] = _trial(part)

    def _check_pipeline(self, pipeline: Pipeline) -> None:
        steps = [step for _, step in pipeline.steps if step not in (None, "passthrough")]
        _require(all(isinstance(step, BaseEstimator) for step in steps), pipeline, "steps")
        for step, following in pairwise(steps):
            width = self._widths.get(id(step))
            _require(
                width in (None, getattr(following, "n_features_in_", width)), pipeline, "steps"
            )
