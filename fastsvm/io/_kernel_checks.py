"""The checks at load for kernel models, whose arrays compiled code trusts, and for wrappers."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from fastsvm._input import MAX_COLUMNS
from fastsvm._parameters import check_parameters
from fastsvm._sparse import is_canonical
from fastsvm.io._consistency import require
from fastsvm.multiclass import OneVsOneClassifier
from fastsvm.multiclass._wrapper import Wrapper
from fastsvm.svm._ensemble import Ensemble
from fastsvm.svm._formula_model import FormulaModel
from fastsvm.svm._machine import RULES, KernelMachine
from fastsvm.svm._model import KernelModel
from fastsvm.svm._plan import KERNELS_WITH_GAMMA, Formula


def _is_floats(array: Any, ndim: int) -> bool:
    return type(array) is np.ndarray and array.dtype == np.float64 and array.ndim == ndim


def _check_kernel_model(model: KernelModel) -> None:
    vectors, weights, intercept = model.vectors, model.weights, model.intercept
    require(weights.format == "coo" and _is_floats(weights.data, 1), model, "weights")
    require(_is_floats(intercept, 1) and len(intercept), model, "intercepts")
    require(weights.shape == (len(intercept), vectors.shape[0]), model, "shapes")
    if not isinstance(model, FormulaModel):
        require(vectors.ndim == 1 and vectors.min(initial=0) >= 0, model, "vectors")
        return
    if sp.issparse(vectors):
        sound = vectors.format == "csr" and _is_floats(vectors.data, 1) and is_canonical(vectors)
    else:
        sound = _is_floats(vectors, 2)
    require(sound and 0 < vectors.shape[1] <= MAX_COLUMNS, model, "vectors")
    formula = model.kernel
    require(isinstance(formula, Formula) and not isinstance(formula.gamma, str), model, "kernels")
    require(formula.name in ("linear", *KERNELS_WITH_GAMMA), model, "kernels")
    check_parameters(formula, RULES)


def _check_machine(machine: Any) -> None:
    n_classes = len(machine.classes_) if is_classifier(machine) else 2
    n_scores, n_vectors = machine._model.weights.shape
    require(n_scores == n_classes * (n_classes - 1) // 2, machine, "classes")
    require(machine.dual_coef_.shape == (n_classes - 1, n_vectors), machine, "coefficients")
    require(len(machine.support_) == machine.n_support_.sum() == n_vectors, machine, "vectors")
    require(np.array_equal(machine.intercept_, machine._model.intercept), machine, "intercepts")


def _check_wrapper(wrapper: Any) -> None:
    n_members = k = len(wrapper.classes_)
    if isinstance(wrapper, OneVsOneClassifier) or (k == 2 and not wrapper.multilabel_):
        n_members = k * (k - 1) // 2
    require(len(wrapper.estimators_) == n_members, wrapper, "members and classes")
    require(all(hasattr(member, "predict") for member in wrapper.estimators_), wrapper, "members")
    if isinstance(wrapper, OneVsOneClassifier) and wrapper.pairwise_indices_ is not None:
        require(len(wrapper.pairwise_indices_) == n_members, wrapper, "members and rows")
    if isinstance(wrapper._ensemble, Ensemble):
        require(len(wrapper._ensemble.model.intercept) == n_members, wrapper, "scores and classes")


def check_part(part: Any) -> None:
    if isinstance(part, KernelModel):
        _check_kernel_model(part)
    elif isinstance(part, KernelMachine):
        _check_machine(part)
    elif isinstance(part, Wrapper):
        _check_wrapper(part)
