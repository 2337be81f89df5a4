"""Support vector classifiers."""

from typing import Any

import numpy as np

from fastsvm._parameters import POSITIVE_OR_INFINITE, store_parameters
from fastsvm._typing import Array, Floats
from fastsvm.svm._classifier import KernelClassifier
from fastsvm.svm._machine import RULES
from fastsvm.svm._margins import Margin


class SVC(KernelClassifier):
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

    _rules = RULES | {"C": POSITIVE_OR_INFINITE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def _margin(self) -> Margin:
        return Margin(C=self.C)


class NuSVC(KernelClassifier):
    """ν-support vector classification: `SVC` with `nu` in place of C.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of each pair's rows violates the margin, and at least this share are
        support vectors. It cannot exceed twice the smaller class's share of any pair.

    The other parameters and the attributes are those of `SVC`; the objective is ½‖w‖².
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_parameters(locals())

    def _check_totals(self, classes: Array, totals: Floats) -> None:
        if not totals.any():
            return
        small, large = np.where(totals > 0, totals, np.inf).argmin(), totals.argmax()
        most = 2 * totals[small] / (totals[small] + totals[large])
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"nu={self.nu} is infeasible: class {classes[small]} weighs {totals[small]:g} "
                f"against {totals[large]:g} for class {classes[large]}, so nu must be in "
                f"(0, {np.floor(most * 1e6) / 1e6 or most:g}]."
            )

    def _margin(self) -> Margin:
        return Margin(nu=self.nu)
