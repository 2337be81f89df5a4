"""`fastsvm explain`."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from fastsvm._sparse import dense
from fastsvm._typing import Array
from fastsvm._voting import pair_list
from fastsvm.cli._models import estimator_of, labelled, open_predictor
from fastsvm.cli._output import picture, show
from fastsvm.multiclass import OneVsOneClassifier, OneVsRestClassifier
from fastsvm.svm._machine import KernelMachine


def _feature_names(model: Pipeline) -> list[str]:
    if len(model) > 1:
        return list(model[:-1].get_feature_names_out())
    numbers = range(1, model.n_features_in_ + 1)
    return list(map(str, getattr(model, "feature_names_in_", numbers)))


def _largest(values: Array, top: int) -> Array:
    """The places of the largest values, among those above zero."""
    return np.argsort(-values, kind="stable")[: min(top, np.count_nonzero(values > 0))]


def _weights(estimator: Any) -> dict[Any, Array] | None:
    """A linear model's weights, by what they favour."""
    wraps = isinstance(estimator, OneVsOneClassifier | OneVsRestClassifier)
    members = estimator.estimators_ if wraps else [estimator]
    if not all(hasattr(member, "coef_") for member in members):
        return None
    coef = np.vstack([dense(member.coef_, "coef_") for member in members])
    classes = estimator.classes_.tolist() if is_classifier(estimator) else ["lower", "higher"]
    if len(coef) == 1:
        return {classes[1]: coef[0], classes[0]: -coef[0]}
    if isinstance(estimator, OneVsOneClassifier | KernelMachine):
        pairs = [pair[:: -1 if wraps else 1] for pair in pair_list(len(classes))]
        classes = [f"{classes[a]} over {classes[b]}" for a, b in pairs]
    return dict(zip(classes, coef, strict=True))


def _of_model(model: Pipeline, top: int, depth: int | None) -> dict[str, Any]:
    estimator, names = estimator_of(model), _feature_names(model)
    if hasattr(estimator, "tree_"):
        from fastsvm.tree import export_rules

        shares = estimator.feature_importances_
        rules = export_rules(estimator, feature_names=names, max_depth=depth).splitlines()
        features = [{"feature": names[k], "importance": shares[k]} for k in _largest(shares, top)]
        return {"features": features, "rules": rules}
    if hasattr(estimator, "most_informative_features"):
        return {"features": [e._asdict() for e in estimator.most_informative_features(top, names)]}
    if (weights := _weights(estimator)) is not None:
        return {
            "features": [
                {"favours": favoured, "feature": names[k], "weight": row[k]}
                for favoured, row in weights.items()
                for k in _largest(row, top)
            ]
        }
    if hasattr(estimator, "worst_violators") and hasattr(estimator, "objective_"):
        worst = zip(*estimator.worst_violators(top), strict=True)
        return {"suspects": [{"training_row": row + 1, "slack": slack} for row, slack in worst]}
    raise ValueError(
        f"This {type(estimator).__name__} has no weights or rules to show. Give it labelled DATA, "
        "to see the rows most likely mislabelled."
    )


def _suspects(model: Pipeline, X: Any, y: Array, rows: Array, top: int) -> dict[str, Any]:
    """The rows whose label trails the predicted class by most."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    if getattr(estimator_of(model), "decision_function_shape", None) == "ovo":
        estimator_of(model).set_params(decision_function_shape="ovr")
    scores, classes = getattr(model, method)(X), model.classes_.tolist()
    scores = np.column_stack([np.zeros(len(y)), scores]) if scores.ndim == 1 else scores
    place = {label: k for k, label in enumerate(classes)}
    own = np.array([place.get(label, -1) for label in y])
    leads = (scores.max(axis=1) - scores[np.arange(len(y)), own]) * (own >= 0)
    return {
        "suspects": [
            {
                "row": rows[k],
                "label": y[k],
                "predicted": classes[scores[k].argmax()],
                "lead": leads[k],
            }
            for k in _largest(leads, top)
        ]
    }


def explain(
    model: Path,
    data: Path | None,
    top: int,
    depth: int | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    fitted = open_predictor(model)
    if data and not is_classifier(fitted):
        raise ValueError("Only a classifier can point to mislabelled rows.")
    if plot and not (data or hasattr(fitted[-1], "tree_")):
        raise ValueError("--plot draws a tree, or else the boundary over DATA of two columns.")
    with picture(plot) as ax:
        if data:
            X, y, rows = labelled(fitted, data, **options)
        report = _suspects(fitted, X, y, rows, top) if data else _of_model(fitted, top, depth)
        if ax is not None:
            from fastsvm.plot import decision_boundary, tree

            if data:
                decision_boundary(fitted, X, y, ax=ax)
            else:
                tree(fitted, ax=ax, **({} if depth is None else {"max_depth": depth}))
    show(report, as_json)
