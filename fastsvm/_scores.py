"""Scores that are linear in a row, for every model that has them."""

import numpy as np

from fastsvm._typing import Floats, Matrix


def linear_scores(X: Matrix, coef: Floats, intercept: Floats, n_jobs: int | None) -> Floats:
    """`X @ coef.T + intercept` in float64, whatever rows are scored together.

    `coef` has a row for each score, and is read in place if it is in Fortran order.
    """
    return np.asarray(X @ coef.T) + intercept
