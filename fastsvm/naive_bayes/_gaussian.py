"""Naive Bayes for continuous columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsvm import _bayes
from fastsvm._core import Rows, Team
from fastsvm._input import as_matrix, require_finite
from fastsvm._parameters import store_parameters
from fastsvm._resources import threads_for
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.naive_bayes._base import NaiveBayes, as_priors
from fastsvm.naive_bayes._statistics import Moments, summarise

LEAST_VARIANCE = 1e-30  # of the column's: what a class gets that has none, without smoothing


class GaussianNB(NaiveBayes):
    """Each column is normally distributed within each class.

    Parameters
    ----------
    priors : array of shape (n_classes,), default=None
        The classes' probabilities, in place of their shares of the weight.
    var_smoothing : float, default=1e-9
        The part of each column's own variance that is added to its variance in every class.
    n_jobs : int, default=None
        Threads; None is every core that the process may use.

    Attributes
    ----------
    theta_, var_ : arrays of shape (n_classes, n_features)
        Means and smoothed variances. A constant column has no variance, and is not scored.
    epsilon_ : array of shape (n_features,)
        The variance that smoothing added.
    classes_, class_count_, class_prior_ : arrays of shape (n_classes,)
    """

    priors: Any
    var_smoothing: float

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        store_parameters(locals())

    def _summarise(self, data: Any, labels: Array, weights: Floats) -> Any:
        return summarise(Moments, data, labels, weights, len(self.classes_), self)[0]

    def _statistics(self) -> Moments:
        return Moments(self.class_count_, self.theta_, self._scatter)

    def _adopt(self, statistics: Moments) -> None:
        self.class_count_, self.theta_, self._scatter = weight, mean, scatter = statistics
        self.class_prior_ = shares = weight / weight.sum()
        if self.priors is not None:
            self.class_prior_ = as_priors(self.priors, len(weight))
            if not np.isclose(self.class_prior_.sum(), 1):
                raise ValueError("The sum of the priors should be 1.")
        within = scatter / np.where(weight > 0, weight, 1)[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = mean[weight > 0] - mean[weight.argmax()]  # exactly zero in a constant column
            gaps -= np.einsum("k,kj->j", shares[weight > 0], gaps)
            overall = np.einsum("k,kj->j", shares[weight > 0], within[weight > 0] + gaps * gaps)
            self.epsilon_ = float(self.var_smoothing) * overall
            self.var_ = within + self.epsilon_
        if not np.isfinite(self.var_).all():
            raise ValueError("The variance of X is too large for float64; scale it down.")
        self.var_ = np.where(self.var_ > 0, self.var_, LEAST_VARIANCE * overall)

    def _log_priors(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior_)

    def _scores(self, X: MatrixLike, offsets: Floats) -> Floats:
        X = as_matrix(X, self, reset=False, finite=False)
        varies = (self.var_ > 0).all(axis=0)
        variance = np.where(varies, self.var_, 1 / (2 * np.pi))  # whose density peaks at 1
        means = np.ascontiguousarray(self.theta_, np.float64)
        scales = np.ascontiguousarray(varies / np.sqrt(2 * variance), np.float64)
        with Team(threads_for(X.size * len(means), self.n_jobs)) as team:
            scores = _bayes.distances(Rows(X), means, scales, team.workers[0])
        if not scores.max() < np.inf:
            require_finite(X, self)
        peaks = offsets - 0.5 * np.log(2 * np.pi * variance).sum(axis=1)
        return np.subtract(peaks, scores, out=scores)

    def _evidence(self, names: Sequence[str]) -> tuple[Sequence[str], Floats]:
        spread = np.sqrt(np.average(self.var_, axis=0, weights=self.class_count_))
        return names, self.theta_ / np.where(spread > 0, spread, np.inf)
