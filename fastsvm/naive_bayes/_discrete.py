"""Naive Bayes for counts and for binary features: models whose scores are linear in a row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from fastsvm._control import warn
from fastsvm._core import Team, Worker
from fastsvm._input import as_matrix, require_finite
from fastsvm._inspection import all_finite
from fastsvm._parameters import store_parameters
from fastsvm._resources import threads_for
from fastsvm._scores import linear_scores
from fastsvm._typing import Array, Floats, Matrix, MatrixLike
from fastsvm.naive_bayes._base import NaiveBayes, as_priors
from fastsvm.naive_bayes._statistics import Counts, summarise

LEAST_ALPHA = 1e-10  # as in scikit-learn
MOST_ALPHA = 1e200  # its sum over the columns stays finite
CYCLES_PER_CELL = 4  # for a logarithm
ROUNDING = 1e-9  # of a count, beside its class's weight
BLOCK_CELLS = 2**15  # a block of logarithms stays in the second-level cache


class DiscreteNB(NaiveBayes):
    """Probabilities are smoothed counts."""

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    feature_log_prob_: Any
    _signed = False  # whether X may have negative entries

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not self._signed
        tags.classifier_tags.poor_score = True
        return tags

    def _summarise(self, data: Any, labels: Array, weights: Floats) -> Any:
        counts, negative = summarise(Counts, data, labels, weights, len(self.classes_), self)
        if negative:
            raise self._negative_error()
        return counts

    def _negative_error(self) -> ValueError:
        return ValueError(f"Negative values in data passed to {type(self).__name__} (input X).")

    def _statistics(self) -> Any:
        return Counts(self.class_count_, self.feature_count_)

    def _adopt(self, statistics: Any) -> None:
        self.class_count_ = weight = statistics.weight
        if self.class_prior is not None:
            priors = as_priors(self.class_prior, len(weight))
        elif self.fit_prior:
            priors = weight / weight.sum()
        else:
            priors = np.full(len(weight), 1 / len(weight))
        alpha = self._alpha()
        self._smoothed = bool(alpha.min() > 0)
        with np.errstate(divide="ignore"):
            self.class_log_prior_ = np.log(priors)
            self._estimate(statistics, alpha)

    def _alpha(self) -> Floats:
        """The smoothing of each column."""
        alpha = np.array(self.alpha, np.float64)
        if alpha.shape not in ((), (self.n_features_in_,)):
            raise ValueError(
                f"When alpha is an array, it should contain {self.n_features_in_} elements, one "
                f"for each column of X. Got shape {alpha.shape}."
            )
        if not 0 <= alpha.min() <= alpha.max() <= MOST_ALPHA:
            raise ValueError(f"All values in alpha must be between 0 and {MOST_ALPHA}.")
        if not self.force_alpha and alpha.min() < LEAST_ALPHA:
            warn(f"alpha too small, setting alpha = {LEAST_ALPHA}; force_alpha=True keeps it.")
            alpha = np.maximum(alpha, LEAST_ALPHA)
        return np.full(self.n_features_in_, alpha)

    def _estimate(self, statistics: Any, alpha: Floats) -> None:
        """Set the counts and `feature_log_prob_`."""
        self.feature_count_ = counts = statistics.sums
        totals = np.einsum("ij->i", counts)[:, None] + alpha.sum()
        empty = totals[:, 0] == 0  # such a class has equal shares, however little the smoothing
        totals[empty] = 1
        self.feature_log_prob_ = self._logs(lambda part: (counts[:, part] + alpha[part]) / totals)
        self.feature_log_prob_[empty] = -np.log(len(alpha))

    def _logs(self, shares: Callable[[slice], Floats]) -> Floats:
        """The logarithms of a table that is given a run of columns at a time."""
        table = self._new_table()

        def fill(part: slice) -> None:
            block = shares(part)
            table[:, part] = np.log(block, out=block)

        self._in_blocks(fill)
        return table

    def _new_table(self) -> Floats:
        """In the order that `linear_scores` reads in place."""
        return np.empty((len(self.classes_), self.n_features_in_), order="F")

    def _in_blocks(self, job: Callable[[slice], Any]) -> list[Any]:
        """The results of a job on each run of columns."""
        width = 1 + BLOCK_CELLS // len(self.classes_)
        n_blocks = -(-self.n_features_in_ // width)

        def run(index: int, _: Worker) -> Any:
            with np.errstate(divide="ignore"):
                return job(slice(index * width, (index + 1) * width))

        with Team(threads_for(CYCLES_PER_CELL * n_blocks * BLOCK_CELLS, self.n_jobs)) as team:
            return team.map(run, n_blocks)

    def _log_priors(self) -> Floats:
        return self.class_log_prior_

    def _scores(self, X: MatrixLike, offsets: Floats) -> Floats:
        X = as_matrix(X, self, reset=False, finite=False)
        scores = self._sum_logs(X, self.feature_log_prob_, offsets)
        if not all_finite(scores):  # which spares a pass over X
            require_finite(X, self)
        return scores

    def _sum_logs(self, X: Matrix, logs: Floats, offsets: Floats) -> Floats:
        """`linear_scores`, where -inf rules a class out if its feature occurs, and inf if not."""
        if self._smoothed:
            return linear_scores(X, logs, offsets, self.n_jobs)
        never, always = np.isneginf(logs) * 1.0, np.isposinf(logs) * 1.0
        scores = linear_scores(X, np.where(np.isinf(logs), 0, logs), offsets, self.n_jobs)
        scores[linear_scores(X, never - always, always.sum(axis=1), self.n_jobs) > 0] = -np.inf
        return scores

    def _evidence(self, names: Sequence[str]) -> tuple[Sequence[str], Floats]:
        return names, self.feature_log_prob_


class MultinomialNB(DiscreteNB):
    """Each class draws features, such as words, from its own distribution.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count. With 0, a feature rules out the classes that never had it.
    force_alpha : bool, default=True
        If False, `alpha` is raised to at least 1e-10.
    fit_prior : bool, default=True
        Whether the classes' probabilities are their shares of the weight, or equal.
    class_prior : array of shape (n_classes,), default=None
        The classes' probabilities, in place of either.
    n_jobs : int, default=None
        Threads; None is every core that the process may use.

    Attributes
    ----------
    feature_count_, feature_log_prob_ : arrays of shape (n_classes, n_features)
    classes_, class_count_, class_log_prior_ : arrays of shape (n_classes,)
    """


class ComplementNB(DiscreteNB):
    """Picks the class whose complement fits a row worst, which suits uneven classes.

    The parameters and attributes are those of `MultinomialNB`, but priors play no part in the
    scores. `norm=True` scales each class's weights to sum to 1, and `feature_all_` holds each
    feature's count over all classes.
    """

    norm: bool

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def _estimate(self, statistics: Any, alpha: Floats) -> None:
        self.feature_count_ = counts = statistics.sums
        self.feature_all_ = every = counts.sum(axis=0)
        # Without smoothing, a feature that only one class has would weigh infinitely.
        alpha = np.where(alpha > 0, alpha, LEAST_ALPHA)
        self._smoothed = True
        own = np.einsum("ij->i", counts)[:, None]
        totals = own.sum() - own + alpha.sum()
        logs = self._logs(lambda part: (every[part] - counts[:, part] + alpha[part]) / totals)
        if self.norm and logs.shape[1] > 1:
            logs /= logs.sum(axis=1, keepdims=True)
        else:
            np.negative(logs, out=logs)
        self.feature_log_prob_ = logs

    def _log_priors(self) -> Floats:
        return np.zeros(len(self.classes_))


class BernoulliNB(DiscreteNB):
    """Each feature is present or absent, and its absence is evidence too.

    The parameters and attributes are those of `MultinomialNB`. Values above `binarize` count as
    present; with None, X must lie between 0 and 1.
    """

    binarize: float | None
    _signed = True

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        store_parameters(locals())

    def _read(self, X: MatrixLike, *, reset: bool) -> tuple[int, Any]:
        X = as_matrix(X, self, reset=reset)
        if self.binarize is not None:
            limit = np.float64(self.binarize)  # so that float32 input is compared in float64
            present = ((X.data if sp.issparse(X) else X) > limit).view(np.uint8)
            X = type(X)((present, X.indices, X.indptr), X.shape) if sp.issparse(X) else present
        return X.shape[0], X

    def _estimate(self, statistics: Any, alpha: Floats) -> None:
        self.feature_count_ = counts = statistics.sums
        weight = statistics.weight[:, None]
        if self.binarize is None and (counts > weight * (1 + ROUNDING)).any():
            raise ValueError("With binarize=None, the values of X must lie between 0 and 1.")
        # Without smoothing, a class with no weight would have shares of 0 / 0.
        weight = np.where(weight > 0, weight, float(not self._smoothed))
        self.feature_log_prob_, self._log_odds = self._new_table(), self._new_table()

        def fill(part: slice) -> Any:
            """Returns what these columns add to the score of an empty row."""
            present = counts[:, part] + alpha[part]
            total = weight + 2 * alpha[part]
            absent = np.maximum(weight - counts[:, part], 0)
            absent += alpha[part]
            for block in (present, absent):
                np.log(np.divide(block, total, out=block), out=block)
            self.feature_log_prob_[:, part] = present
            self._log_odds[:, part] = np.subtract(present, absent, out=present)
            return absent.sum(axis=1, where=self._smoothed or np.isfinite(absent))

        self._empty_row = sum(self._in_blocks(fill))

    def _scores(self, X: MatrixLike, offsets: Floats) -> Floats:
        X = self._read(X, reset=False)[1]
        return self._sum_logs(X, self._log_odds, offsets + self._empty_row)
