"""Decision trees: fit and predict. We take float64; in fits, the peers get float32."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.tree

import fastsvm
from bench.contest import Contest, Prepare
from bench.linear_data import tf_idf
from bench.workloads import Data, dense, generated
from fastsvm._resources import usable_cores


def one_dal(**params: Any) -> Any:
    """oneDAL offers a tree only as a forest of one, which cuts between 256 bins."""
    return import_module("sklearnex.ensemble").RandomForestClassifier(
        1, bootstrap=False, n_jobs=-1, random_state=0, **{"max_features": None} | params
    )


def snap_ml(histograms: bool, **params: Any) -> Any:
    return import_module("snapml").DecisionTreeClassifier(
        use_histograms=histograms, n_jobs=usable_cores(), random_state=0, **params
    )


Make = Callable[..., Any]
PEERS: dict[str, Make] = {
    "oneDAL": one_dal,
    "Snap ML": partial(snap_ml, histograms=True),
    "scikit-learn": partial(sklearn.tree.DecisionTreeClassifier, random_state=0),
    "Snap ML exact": partial(snap_ml, histograms=False),
}


def convert(X: Any, dtype: str) -> Any:
    if not sp.issparse(X):
        return X.astype(dtype, copy=False)
    indices = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return sp.csr_matrix((X.data.astype(dtype), *indices), X.shape)


def fitting(make: Make, params: dict[str, Any], dtype: str) -> Prepare:
    def prepare(data: Data) -> Callable[[], Any]:
        X = convert(data.X, dtype)
        return lambda: make(**params).fit(X, data.y)

    return prepare


def predicting(make: Make, params: dict[str, Any], dtype: str) -> Prepare:
    def prepare(data: Data) -> Callable[[], Any]:
        model = fitting(make, params, "float32")(data)()
        return partial(model.predict, convert(data.X_test, dtype))

    return prepare


def accuracy(data: Data, result: Any) -> float:
    if hasattr(result, "predict"):
        result = result.predict(convert(data.X_test, "float32"))
    return 100 * float(np.mean(result == data.y_test))


# The data, the parameters, and the points of accuracy by which seeds differ, since they break ties.
TREES: dict[str, tuple[Callable[[], Data], dict[str, Any], float]] = {
    "covtype-10": (partial(dense, "covtype"), {"max_depth": 10}, 0.2),
    "covtype": (partial(dense, "covtype"), {}, 0.2),
    "fashion-10": (partial(dense, "fashion_mnist"), {"max_depth": 10}, 0.2),
    "fashion-sqrt": (partial(dense, "fashion_mnist"), {"max_features": 28}, 1),
    "ijcnn1": (partial(dense, "ijcnn1"), {}, 0.5),
    "20newsgroups": (partial(tf_idf, "20newsgroups"), {}, 1),
    "generated": (partial(generated, 100_000, 30, 5), {}, 0.5),
}


def contest(name: str, action: Callable[..., Prepare], ours: str, theirs: str) -> Contest:
    load, params, noise = TREES[name]
    names = list(PEERS) if action is fitting else ["scikit-learn", "oneDAL"]  # Snap ML is slower
    if name == "20newsgroups":  # the others need dense X
        names = ["scikit-learn"]
    return Contest(
        load,
        action(fastsvm.DecisionTreeClassifier, params, ours),
        {peer: action(PEERS[peer], params, theirs) for peer in names},
        accuracy,
        lambda quality, other: quality >= other - noise,
    )


CONTESTS = {f"fit-{name}": contest(name, fitting, "float64", "float32") for name in TREES} | {
    f"predict-{name}-{dtype}": contest(name, predicting, dtype, dtype)
    for name in TREES
    for dtype in ("float64", "float32")
}
