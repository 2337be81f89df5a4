"""Where the Python around a kernel machine could outweigh it: many small classes, and one row."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sklearn.svm
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import log_loss

import fastsvm
from bench.contest import Contest, Prepare
from bench.workloads import MAIN, Data

CALLS = 1000


def blobs(n_classes: int, size: int) -> Data:
    X, y = make_blobs(
        2 * n_classes * size, 10, centers=n_classes, cluster_std=3, shuffle=False, random_state=0
    )
    return Data(X[::2].copy(), y[::2].copy(), X[1::2].copy(), y[1::2].copy())


def digits() -> Data:
    X, y = load_digits(return_X_y=True)
    return Data(X[:100], y[:100], X[100:], y[100:])


def contest(
    load: Callable[[], Data], name: str, *, one_row: bool = False, **params: Any
) -> Contest:
    def entrant(module: Any) -> Prepare:
        def prepare(data: Data) -> Callable[[], Any]:
            fit = partial(getattr(module, name)(**params).fit, data.X, data.y)
            if not one_row:
                return fit
            model, rows = fit(), [data.X_test[k : k + 1] for k in range(CALLS)]
            return lambda: [model.predict(row)[0] for row in rows]

        return prepare

    def quality(data: Data, result: Any) -> float:
        """Minus the log loss of a calibrated model; else accuracy, with ties settled alike."""
        X, y = data.X_test[:CALLS], data.y_test[:CALLS]
        if params.get("probability"):
            return -float(log_loss(y, result.predict_proba(X)))
        labels = result if one_row else result.set_params(break_ties=False).predict(X)
        return float(100 * (labels == y).mean())

    return Contest(load, entrant(fastsvm), {"scikit-learn": entrant(sklearn.svm)}, quality)


CONTESTS = {
    "fit-200x10": contest(partial(blobs, 200, 10), "SVC"),
    "fit-200x10-nu": contest(partial(blobs, 200, 10), "NuSVC"),
    "fit-100x10-probability": contest(partial(blobs, 100, 10), "SVC", probability=True),
    "fit-100x3": contest(partial(blobs, 100, 3), "SVC"),
    "fit-digits-100": contest(digits, "SVC"),
    **{
        f"rows-{name}": contest(MAIN[name].load, "SVC", one_row=True, **MAIN[name].params)
        for name in ("satimage", "shuttle", "letter", "fashion-10k")
    },
}
