"""Linear models at C=1, against every solver of LIBLINEAR, scikit-learn, oneDAL and Snap ML.

Quality is the objective. A peer's tolerance is tightened until that is within 0.1% of ours.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from bench import workloads
from bench.contest import Contest, Prepare
from bench.entrants import Entrant
from bench.linear_data import LINEAR_DATA, tf_idf
from bench.objectives import objective
from bench.workloads import Data
from fastsvm._resources import usable_cores

LOSSES = ("squared_hinge", "hinge", "logistic")
LIBLINEAR_SOLVERS = {"squared_hinge": (1, 2), "hinge": (3,), "logistic": (0, 7)}
LIBLINEAR_L1_SOLVERS = {"squared_hinge": (5,), "logistic": (6,)}
TOLERANCES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
Weights = tuple[Any, Any]  # a row for each score, and the intercepts


def estimator(library: str, loss: str, l1: bool, data: Data, **params: Any) -> Any:
    if loss in ("logistic", "multinomial"):
        module = import_module(f"{library}.linear_model")
        model = module.LogisticRegression(l1_ratio=float(l1), **params)
        if loss == "logistic" and len(np.unique(data.y)) > 2:
            wrappers = import_module("fastsvm" if library == "fastsvm" else "sklearn.multiclass")
            model = wrappers.OneVsRestClassifier(model)
        return model
    return import_module(f"{library}.svm").LinearSVC("l1" if l1 else "l2", loss, **params)


def weights_of(model: Any) -> Weights:
    members = getattr(model, "estimators_", [model])
    return np.vstack([m.coef_ for m in members]), np.hstack([m.intercept_ for m in members])


def fitter(
    library: str, loss: str, l1: bool, data: Data, *, dtype: str = "float64", **params: Any
) -> Callable[[], Any]:
    X, model = Entrant(library, dtype).convert(data.X), estimator(library, loss, l1, data, **params)
    return lambda: model.fit(X, data.y)


def liblinear(solver: int, tol: float, data: Data) -> Callable[[], Weights]:
    from liblinear import liblinearutil

    threads = "" if solver == 7 else f"-m {usable_cores()}"
    codes = np.unique(data.y, return_inverse=True)[1].astype(float)

    def fit() -> Weights:
        model = liblinearutil.train(codes, data.X, f"-q -s {solver} -e {tol} {threads}")
        labels = model.get_labels()
        W = np.ctypeslib.as_array(
            model.w, (model.nr_feature, 1 if len(labels) == 2 else len(labels))
        )
        return (W.T * (2 * labels[0] - 1) if len(labels) == 2 else W.T[np.argsort(labels)]), 0

    return fit


def snap(loss: str, dual: bool, tol: float, data: Data) -> Callable[[], Any]:
    import snapml

    kind = partial(snapml.SupportVectorMachine, loss=loss)
    if loss == "logistic":
        kind = partial(snapml.LogisticRegression, dual=dual)
    model = kind(regularizer=1.0, fit_intercept=False, tol=tol, n_jobs=usable_cores())
    X = Entrant("Snap ML", "float32").convert(data.X)
    codes = np.unique(data.y, return_inverse=True)[1].astype(np.float32)
    return lambda: (model.fit(X, codes).coef_, 0)


def peers(loss: str, l1: bool, dense: bool) -> dict[str, Prepare]:
    ladders: dict[str, Callable[[float], Prepare]] = {}
    common = {"fit_intercept": loss == "multinomial", "max_iter": 10_000}

    def add(name: str, library: str, **params: Any) -> None:
        ladders[name] = lambda tol: partial(fitter, library, loss, l1, tol=tol, **common, **params)

    if loss in ("logistic", "multinomial") and not l1:
        if dense and loss == "logistic":
            add(
                "scikit-learn newton-cholesky float32",
                "sklearn",
                solver="newton-cholesky",
                dtype="float32",
            )
            add("scikit-learn newton-cholesky", "sklearn", solver="newton-cholesky")
        add("scikit-learn newton-cg float32", "sklearn", solver="newton-cg", dtype="float32")
        add("scikit-learn lbfgs float32", "sklearn", dtype="float32")
        add("scikit-learn lbfgs", "sklearn")
        if dense:
            add("oneDAL float32", "sklearnex", dtype="float32")
    if loss == "multinomial":
        add("scikit-learn saga", "sklearn", solver="saga", dtype="float32")
    else:
        solvers = (LIBLINEAR_L1_SOLVERS if l1 else LIBLINEAR_SOLVERS)[loss]
        others, ladders = ladders, {}
        for solver in solvers[::-1] if dense and loss != "logistic" else solvers:
            ladders[f"LIBLINEAR -s {solver}"] = lambda tol, s=solver: partial(
                liblinear, s, 10 * tol
            )
        for dual in () if l1 else (True, False) if loss == "logistic" else (True,):
            name = f"Snap ML {'dual' if dual else 'primal'}"
            ladders[name] = lambda tol, dual=dual: partial(snap, loss, dual, tol)
        if loss != "logistic":
            add("scikit-learn", "sklearn")
        ladders = others | ladders if dense else ladders | others
    return {f"{name} at {tol:g}": at(tol) for name, at in ladders.items() for tol in TOLERANCES}


def contest(
    load: Callable[[], Data], loss: str, dense: bool, *, l1: bool = False, intercept: bool = False
) -> Contest:
    def quality(data: Data, result: Any) -> float:
        coef, offsets = result if isinstance(result, tuple) else weights_of(result)
        coef = np.atleast_2d(coef.toarray() if sp.issparse(coef) else coef)
        coef = np.pad(coef, [(0, 0), (0, data.X.shape[1] - coef.shape[1])])
        return objective(loss, data.X, data.y, coef, offsets, l1_ratio=float(l1)).sum()

    ours = partial(fitter, "fastsvm", loss, l1, fit_intercept=intercept)
    # No peer has a free intercept for every loss, so the cost of ours is timed alone.
    rivals = {} if intercept and loss != "multinomial" else peers(loss, l1, dense)
    return Contest(load, ours, rivals, quality, lambda value, other: value <= 1.001 * other)


def _binary(load: Callable[[], Data], label: Any) -> Callable[[], Data]:
    return lambda: load().relabelled(lambda y: y == label)


_DENSE = ("covtype", "fashion-binary", "ijcnn1", "usps", "connect4", "skin")
_OTHER = {
    "ijcnn1": lambda: workloads.dense("ijcnn1"),
    "usps": lambda: workloads.standard("usps"),
    "connect4": _binary(lambda: workloads.dense("connect4"), 2),
    "a9a": lambda: workloads.sparse("a9a"),
    "w8a": lambda: workloads.sparse("w8a"),
    "sector": lambda: workloads.sparse("sector"),
    "imdb-words": lambda: tf_idf("imdb"),
}
CONTESTS = {
    f"{suite}-{name}-{loss}": contest(load, loss, name in _DENSE, **options)
    for suite, sets, options in (
        ("main", LINEAR_DATA, {}),
        ("intercept", LINEAR_DATA, {"intercept": True}),
        ("l1", LINEAR_DATA, {"l1": True}),
        ("other", _OTHER, {}),
    )
    for name, load in sets.items()
    for loss in LOSSES
    if not (suite == "l1" and loss == "hinge")
} | {
    f"multinomial-{name}": contest(load, "multinomial", name == "fashion", intercept=True)
    for name, load in (
        ("20newsgroups", LINEAR_DATA["20newsgroups"]),
        ("fashion", workloads.fashion),
    )
}
