"""Which estimators can be fitted on partitions, and how."""

import logging
from typing import Any, TypeVar

import dask
import distributed  # noqa: F401  (if it loaded within `SETTINGS`, its defaults would go with them)

from fastsvm._control import all_or_nothing
from fastsvm._linear_solvers import Batch
from fastsvm.dask._bayes import fit_bayes
from fastsvm.dask._independent import ClusterCrossValidation, spread_ensemble
from fastsvm.dask._kernel import ClusterTraining
from fastsvm.dask._linear import ClusterBatch, ClusterData
from fastsvm.dask._mixing import fit_by_mixing
from fastsvm.dask._partitions import Partitions
from fastsvm.linear_model._batch import BatchModel
from fastsvm.linear_model._online._perceptron import Perceptron
from fastsvm.linear_model._problem import Data
from fastsvm.multiclass._wrapper import Wrapper
from fastsvm.naive_bayes._base import NaiveBayes
from fastsvm.svm._cross_validation import CrossValidation
from fastsvm.svm._ensemble import fit_ensemble
from fastsvm.svm._machine import KernelMachine
from fastsvm.svm._search import KernelSearch
from fastsvm.svm._training import Training, is_built_in

Estimator = TypeVar("Estimator")

STAND_INS = {
    Batch: ClusterBatch,
    CrossValidation: ClusterCrossValidation,
    Data: ClusterData,
    Training: ClusterTraining,
    fit_ensemble: spread_ensemble,
}
SUPPORTED = KernelMachine, KernelSearch, BatchModel, NaiveBayes, Perceptron, Wrapper
# Dask takes a large graph for data that was loaded in the wrong place; ours hold labels and pools.
SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 PB"}


def check_supported(estimator: Any) -> None:
    name = type(estimator).__name__
    if not isinstance(estimator, SUPPORTED):
        raise TypeError(
            f"{type(estimator).__module__.partition('.')[0]}'s {name} cannot be fitted on "
            "partitions. These of fastsvm can: SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVCCV, SVRCV, "
            "LinearSVC, LinearSVR, LogisticRegression, Perceptron, the Naive Bayes classifiers, "
            "OneVsRestClassifier and OneVsOneClassifier."
        )
    if isinstance(estimator, Wrapper):
        if getattr(estimator.estimator, "kernel", None) == "precomputed":
            check_supported(estimator.estimator)
    elif not is_built_in(kernel := getattr(estimator, "kernel", "")):
        raise ValueError(
            f"{name} needs a built-in kernel to be fitted on partitions, not {kernel!r}."
        )


@all_or_nothing
def fit(
    estimator: Estimator, X: Any, y: Any = None, sample_weight: Any = None, **options: Any
) -> Estimator:
    """Fit `estimator` on the current client's workers, or on Dask's local scheduler; return it.

    Parameters
    ----------
    estimator : a kernel or linear machine, a search, Naive Bayes, `Perceptron` or a wrapper
    X : Dask array or DataFrame
        Blocks are dense or sparse, and stay on the workers. Rows that are in this process are
        dealt out to them.
    y, sample_weight : Dask or ordinary arrays or Series
        They are brought to this process, so their partitions need not match those of X.
    **options
        For the estimator's own `fit`, such as `groups` or `checkpoint`.
    """
    check_supported(estimator)
    model: Any = estimator
    with dask.config.set(SETTINGS):
        X, *rest = dask.persist(X, y, sample_weight, *options.values(), traverse=False)
        rows = Partitions(X, STAND_INS)
        y, sample_weight, *values = dask.compute(*rest, traverse=False)
        del X, rest  # so that the workers hold no second copy
        options = dict(zip(options, values, strict=True))
        if isinstance(model, NaiveBayes | Perceptron):
            method: Any = fit_bayes if isinstance(model, NaiveBayes) else fit_by_mixing
            method(model, rows, y, sample_weight, **options)
        else:
            model.fit(rows, y, sample_weight, **options)
    logging.getLogger("fastsvm.dask").info(
        "%(trips)d round trips sent %(sent)d bytes and received %(received)d", vars(rows.traffic)
    )
    return estimator
