"""`fastsvm evaluate`."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_regressor

from fastsvm._typing import Array
from fastsvm.cli._models import labelled, open_predictor
from fastsvm.cli._output import picture, show


def _regression(y: Array, predictions: Array) -> dict[str, Any]:
    return {
        "r2": metrics.r2_score(y, predictions),
        "root_mean_squared_error": metrics.root_mean_squared_error(y, predictions),
        "mean_absolute_error": metrics.mean_absolute_error(y, predictions),
    }


def _classification(y: Array, predictions: Array, as_json: bool, ax: Any) -> dict[str, Any]:
    classes = sorted({*y, *predictions.tolist()}, key=lambda label: (isinstance(label, str), label))
    place = {label: k for k, label in enumerate(classes)}
    true, predicted = (np.array([place[c] for c in side.tolist()]) for side in (y, predictions))
    every = np.arange(len(classes))
    counts = metrics.confusion_matrix(true, predicted, labels=every)
    table = metrics.precision_recall_fscore_support(true, predicted, labels=every, zero_division=0)
    if ax is not None:
        from fastsvm.plot import confusion_matrix

        confusion_matrix(counts, classes, ax=ax)
    titled = [[label, *row] for label, row in zip(classes, counts.tolist(), strict=True)]
    return {
        "accuracy": counts.trace() / len(y),
        "classes": [
            {"class": label, "precision": precision, "recall": recall, "f1": f1, "rows": int(size)}
            for label, precision, recall, f1, size in zip(classes, *table, strict=True)
        ],
        "confusion_matrix": counts if as_json else [["true \\ predicted", *classes], *titled],
    }


def evaluate(model: Path, data: Path, plot: Path | None, as_json: bool, **options: Any) -> None:
    fitted = open_predictor(model)
    if plot and is_regressor(fitted):
        raise ValueError("--plot draws a confusion matrix, which a regression does not have.")
    with picture(plot) as ax:
        X, y, _ = labelled(fitted, data, **options)
        if is_regressor(fitted):
            report = _regression(y, fitted.predict(X))
        else:
            report = _classification(y, fitted.predict(X), as_json, ax)
    show({"rows": len(y), **report}, as_json)
