"""What linear models share once fitted: `coef_`, `intercept_` and the predictions from them."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from fastsvm._input import as_matrix, require_finite, require_fitted
from fastsvm._inspection import all_finite
from fastsvm._scores import linear_scores, winners
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, MatrixLike


def checked_scores(
    X: MatrixLike, model: Any, coef: Any, intercept: Any, n_jobs: int | None
) -> Floats:
    """`linear_scores`, for input that must suit a fitted `model`."""
    X = as_matrix(X, model, reset=False, finite=False)
    scores = linear_scores(X, coef, intercept, n_jobs)
    if not all_finite(scores):  # NaN or infinity in X shows here, which spares a pass over it
        require_finite(X, model)
    return scores


class LinearModel(BaseEstimator):
    """`coef_` is best kept in Fortran order, so that one pass over a row serves all classes."""

    coef_: Any
    intercept_: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: MatrixLike) -> Floats:
        """A column for each row of `coef_`."""
        require_fitted(self, "coef_")
        return checked_scores(X, self, self.coef_, self.intercept_, self.n_jobs)


class LinearClassifier(ClassifierMixin, LinearModel):
    """One score for two classes, which is positive for the second; else one for each class."""

    classes_: Array

    def decision_function(self, X: MatrixLike) -> Floats:
        """One score for each row, or for each row and class when there are more than two."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: MatrixLike) -> Array:
        """The class with the highest score. A binary score of zero means the first class."""
        chosen = winners(self._scores(X))
        return self.classes_.take(chosen)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller if most weights are zero."""
        require_fitted(self, "coef_")
        self.coef_ = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        require_fitted(self, "coef_")
        if sp.issparse(self.coef_):
            self.coef_ = np.asfortranarray(dense(self.coef_, "coef_"))
        return self
