"""`fastsvm evaluate`."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from fastsvm._levels import number_objects
from fastsvm._typing import Array
from fastsvm.cli._models import labelled, open_predictor
from fastsvm.cli._output import picture, show


def _regression(y: Array, predictions: Array) -> dict[str, Any]:
    from sklearn import metrics

    return {
        "r2": metrics.r2_score(y, predictions),
        "root_mean_squared_error": metrics.root_mean_squared_error(y, predictions),
        "mean_absolute_error": metrics.mean_absolute_error(y, predictions),
    }


def _confusion(y: Array, predictions: Array) -> tuple[list[Any], Array]:
    """The classes of either, and the number of rows for each true class and predicted class."""
    numbers, found = number_objects(np.concatenate([y, predictions.astype(object)]))
    classes = sorted(found, key=lambda label: (isinstance(label, str), label))
    place, k = {label: at for at, label in enumerate(classes)}, len(classes)
    true, predicted = np.array([place[label] for label in found])[numbers].reshape(2, -1)
    return classes, np.bincount(true * k + predicted, minlength=k * k).reshape(k, k)


def _classification(y: Array, predictions: Array, as_json: bool, ax: Any) -> dict[str, Any]:
    classes, counts = _confusion(y, predictions)
    hits, n_true, n_predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    measures = {
        "class": classes,
        "precision": hits / n_predicted.clip(1),
        "recall": hits / n_true.clip(1),
        "f1": 2 * hits / (n_true + n_predicted),
        "rows": n_true,
    }
    if ax is not None:
        from fastsvm.plot import confusion_matrix

        confusion_matrix(counts, classes, ax=ax)
    titled = [[label, *row] for label, row in zip(classes, counts.tolist(), strict=True)]
    return {
        "accuracy": hits.sum() / len(y),
        "classes": [{name: measures[name][k] for name in measures} for k in range(len(classes))],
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
