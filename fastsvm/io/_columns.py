"""The first step of a pipeline for LIBSVM files, which remembers their columns."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin

from fastsvm import _parameters as rules
from fastsvm._input import as_items, require_fitted
from fastsvm._typing import Array, Matrix, MatrixLike


class SvmlightColumns(TransformerMixin, BaseEstimator):
    """Gives rows from a LIBSVM file the width of the training file, by padding or cutting.

    `zero_based` records how that file was numbered, and `dense` asks for an array.
    """

    zero_based: bool
    dense: bool

    def __init__(self, *, zero_based: bool = False, dense: bool = False) -> None:
        rules.store_parameters(locals())

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        self.width_ = int(np.shape(X)[1])
        return self

    def transform(self, X: MatrixLike) -> Matrix:
        require_fitted(self, "width_")
        if (X := sp.csr_matrix(as_items(X))).shape[1] != self.width_:
            X = X[:, : self.width_]
            X.resize(X.shape[0], self.width_)
        return X.toarray() if self.dense else X

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Each column's index in the file."""
        return (np.arange(self.width_) + (not self.zero_based)).astype(str).astype(object)
