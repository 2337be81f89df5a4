"""The kernel machines as scikit-learn estimators. Their work is done by those in `_bare.py`."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastsvm._typing import Floats, MatrixLike
from fastsvm.svm import _bare
from fastsvm.svm._classifier import KernelClassifier, is_calibrated
from fastsvm.svm._machine import KernelLearner


class KernelEstimator(KernelLearner, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags


def offers_probabilities(estimator: Any) -> bool:
    if not is_calibrated(estimator):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class ClassifierEstimator(ClassifierMixin, KernelClassifier, KernelEstimator):
    @available_if(offers_probabilities)
    def predict_proba(self, X: MatrixLike) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self._probabilities(X)

    @available_if(offers_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class SVC(_bare.SVC, ClassifierEstimator):
    """C-support vector classification, one-vs-one for more than two classes.

    Minimises ½‖w‖² + C Σ weight · max(0, 1 - y f(x)), where f(x) = w·φ(x) + b.

    Parameters
    ----------
    C : float, default=1.0
        The cost of violating the margin. `inf` asks for a hard margin.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows and returns their matrix of kernel values.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : float, "scale" or "auto", default="scale"
        "scale" is 1 / (n_features * X.var()), with sample weights; "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant term of the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        A hint. The solver decides for itself when to set rows aside.
    probability : bool, default=False
        Calibrate probabilities on held-out folds. `predict` is then their arg-max.
    tol : float, default=1e-3
        The largest KKT gap to stop at.
    cache_size : float or None, default=None
        A ceiling on stored kernel values, in MB. None is a quarter of the memory limit, times
        this fit's share of the cores.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each class's rows.
    verbose : bool or int, default=False
        Show a progress bar, with the gap, on standard error.
    max_iter : int, default=-1
        The most SMO steps for one problem. -1 is 10⁸, or 1,000 a row if that is more.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A column for each class, or for each pair.
    break_ties : bool, default=True
        Tied votes go by score. False gives them to the first class, as LIBSVM does.
    random_state : int, RandomState or None, default=None
        Deals the rows into calibration folds. None is a fixed seed.
    n_jobs : int or None, default=None
        Threads. None is every core that the process may use.
    max_time : float or None, default=None
        Seconds after which the fit stops, with a warning and the model so far.
    warm_start : bool, default=False
        Start from the last solution, which helps after changing C or appending rows.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_, \
    coef_, probA_, probB_, n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.
    kkt_gap_ : ndarray of shape (n_pairs,)
        How far each problem stopped from its optimality conditions.
    objective_ : ndarray of shape (n_pairs,)
        Each dual objective, ½ αᵀQα - Σα, as LIBSVM prints it.
    margin_ : ndarray of shape (n_pairs,)
        The width of each margin in feature space, 2 / ‖w‖.
    gamma_ : float or None
        The γ that was used.
    """


class NuSVC(_bare.NuSVC, ClassifierEstimator):
    """ν-support vector classification: `SVC` with `nu` in place of C.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of each pair's rows violates the margin, and at least this share are
        support vectors. It cannot exceed twice the smaller class's share of any pair.

    The other parameters and the attributes are those of `SVC`; the objective is ½‖w‖².
    """


class SVR(RegressorMixin, _bare.SVR, KernelEstimator):
    """ε-support vector regression: minimises ½‖w‖² + C Σ weight · max(0, |y - f(x)| - ε).

    Parameters
    ----------
    C : float, default=1.0
        The cost of an error. `inf` allows none beyond ε.
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    tol : float, default=1e-3
        The largest KKT gap to stop at; times the standard deviation of y, if that is below 1.

    The other parameters and the attributes are those of `SVC`, with single numbers for
    `n_iter_`, `kkt_gap_` and `objective_`.
    """


class NuSVR(RegressorMixin, _bare.NuSVR, KernelEstimator):
    """ν-support vector regression: `SVR` with `nu` in place of ε.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the rows lies outside the tube, and at least this share are
        support vectors.

    The other parameters and the attributes are those of `SVR`.
    """


class OneClassSVM(OutlierMixin, _bare.OneClassSVM, KernelEstimator):
    """Outlier detection by a boundary around most of the rows (Schölkopf et al., 2001).

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the rows lies outside, and at least this share are support vectors.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        `score_samples` minus `decision_function`.

    The other parameters and attributes are those of `SVR`.
    """
