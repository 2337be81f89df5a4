"""The libraries that race, each in every form that might be its fastest."""

from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier

import fastsvm
from bench.workloads import Data, Workload

PEER_CACHE_MB = 2000
MAX_DENSE_VALUES = 1e8
MODULES = {"fastsvm": "fastsvm.svm", "scikit-learn": "sklearn.svm", "oneDAL": "sklearnex.svm"}


@dataclass(frozen=True)
class Entrant:
    library: str
    dtype: str = "float64"
    densify: bool = False
    processes: bool = False  # for a peer's search or wrapper: a process for each core

    @property
    def name(self) -> str:
        options = ["dense"] * self.densify + ["processes"] * self.processes
        return " ".join([self.library, self.dtype, *options])

    def convert(self, X: Any) -> Any:
        if not sp.issparse(X):
            return X.astype(self.dtype, copy=False)
        if self.densify:
            return X.astype(self.dtype).toarray()
        indices = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return sp.csr_matrix((X.data.astype(self.dtype), *indices), X.shape)

    def build(self, workload: Workload, cache_size: float | None) -> Any:
        svm, params = import_module(MODULES[self.library]), dict(workload.params)
        ours, n_jobs = self.library == "fastsvm", -1 if self.processes else None
        params["cache_size"] = cache_size if ours else PEER_CACHE_MB
        if workload.estimator == "OneVsRestClassifier":
            wrapper = fastsvm.OneVsRestClassifier if ours else OneVsRestClassifier
            return wrapper(svm.SVC(**params), n_jobs=n_jobs)
        if workload.estimator == "SVCCV" and not ours:
            grid = {"C": params.pop("Cs"), "gamma": params.pop("gammas")}
            return GridSearchCV(svm.SVC(**params), grid, n_jobs=n_jobs)
        return getattr(svm, workload.estimator)(**params)


def peers(workload: Workload, data: Data) -> list[Entrant]:
    """Every installed peer, the likeliest to win first, so that the others can be cut short."""
    forms = [("scikit-learn", "float64")]
    if find_spec("sklearnex") and workload.estimator != "OneClassSVM":
        forms = [("oneDAL", "float32"), ("oneDAL", "float64"), *forms]
    storages = [False]
    if sp.issparse(data.X) and np.prod(data.X.shape) <= MAX_DENSE_VALUES:
        storages = [True, False] if data.X.shape[1] <= 1000 else [False, True]
    if workload.estimator in ("SVCCV", "OneVsRestClassifier"):
        # These take minutes, so forms that lose every single fit are left out.
        threaded = [Entrant("oneDAL", "float32", storages[0])] * (len(forms) > 1)
        in_processes = [replace(entrant, processes=True) for entrant in threaded]
        libsvm = Entrant("scikit-learn", processes=True)
        small = data.X.shape[0] < 5000
        return [libsvm, *in_processes, *threaded] if small else [*in_processes, *threaded, libsvm]
    return [Entrant(library, dtype, densify) for densify in storages for library, dtype in forms]
