"""Kernel machines from coefficients that were found elsewhere, in LIBSVM's layout."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm._typing import Array, Floats, Matrix
from fastsvm.svm._formula_model import FormulaModel
from fastsvm.svm._given import PrecomputedModel
from fastsvm.svm._plan import Formula


def _by_pair(dual_coef: Floats, n_support: Array) -> Any:
    """A row of weights for each pair, from each vector's coefficient against each other class."""
    rival, vector = dual_coef.nonzero()
    own = np.repeat(np.arange(len(n_support)), n_support)[vector]
    other = rival + (rival >= own)  # a vector has no coefficient against its own class
    first, second = np.minimum(own, other), np.maximum(own, other)
    pair = first * (2 * len(n_support) - first - 3) // 2 + second - 1  # its place in `pair_list`
    shape = len(n_support) * len(dual_coef) // 2, dual_coef.shape[1]
    return sp.coo_array((dual_coef[rival, vector], (pair, vector)), shape)


def adopt(
    machine: Any, vectors: Matrix, dual_coef: Floats, intercept: Floats, n_support: Array
) -> None:
    """Make `machine` predict with these. A precomputed kernel's `vectors` are column numbers."""
    weights = _by_pair(dual_coef, n_support) if len(n_support) > 1 else sp.coo_array(dual_coef)
    if machine.kernel == "precomputed":
        machine._keep(PrecomputedModel(machine.kernel, vectors, weights, intercept))
        support, width = vectors, int(vectors.max(initial=0)) + 1
    else:
        formula = Formula("linear")
        if machine.kernel != "linear":
            formula = Formula(machine.kernel, machine.gamma, machine.coef0, machine.degree)
        machine._keep(FormulaModel(formula, vectors, weights, intercept))
        support, width = np.arange(vectors.shape[0]), vectors.shape[1]
    machine.support_, machine.n_support_ = support.astype(np.int32), n_support.astype(np.int32)
    machine.dual_coef_ = machine._like_vectors(dual_coef)
    machine.n_features_in_, machine.shape_fit_ = width, (int(support.max(initial=0)) + 1, width)
    machine.fit_status_, machine._limits = 0, np.ones(len(intercept))


def widen(machine: Any, width: int) -> None:
    """Add columns in which every support vector is zero."""
    old = machine._model
    if isinstance(old, FormulaModel):
        vectors = sp.csr_matrix(old.vectors, copy=True)
        vectors.resize(vectors.shape[0], width)
        machine._keep(FormulaModel(old.kernel, vectors, old.weights, old.intercept))
    machine.n_features_in_, machine.shape_fit_ = width, (machine.shape_fit_[0], width)
