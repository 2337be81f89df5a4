"""The choices that an expert would make for `train`, each with a note that says so."""

from collections.abc import Iterator
from typing import Any

import click

import fastsvm
from fastsvm.cli._data import Examples
from fastsvm.cli._recipes import Recipe
from fastsvm.io import TableEncoder
from fastsvm.io._cells import CATEGORY, NUMBER, TEXT, listed

MAX_KERNEL_ROWS = 100_000  # beyond this, a kernel fit may take many minutes
MAX_KERNEL_CLASSES = 300  # each pair is a problem
MIN_WIDE_COLUMNS = 5000  # with so many, a kernel seldom gains anything
MIN_DENSITY = 0.25  # from which centring, which fills every cell, costs little
NUMBERS = {
    "scaled": "Standardised the numbers in {}.",
    "raw": "Kept the units of the numbers in {}.",
    "binned": "Cut the numbers in {} into deciles.",
}


def choose_model(data: Examples, settings: dict[str, Any], *, checkpoint: bool) -> str:
    amounts = data.y.dtype.kind == "f"
    kernel, linear = ("svr", "linear-svr") if amounts else ("svc", "linear-svc")
    if settings.get("probability") and not amounts:
        linear = "logistic"
    if settings.keys() & {"kernel", "gamma"} or checkpoint:
        model, reason = kernel, "a kernel was asked for"
    elif TEXT in getattr(data.step, "kinds", {}).values() or data.X.shape[1] >= MIN_WIDE_COLUMNS:
        model, reason = linear, "a linear model suits text and other wide data"
    elif len(data.y) > MAX_KERNEL_ROWS:
        model = linear
        reason = f"a kernel is slow above {MAX_KERNEL_ROWS:,} rows; --model {kernel} tries one"
    elif not amounts and len(set(data.y.tolist())) > MAX_KERNEL_CLASSES:
        model, reason = linear, f"a kernel is slow with over {MAX_KERNEL_CLASSES} classes"
    else:
        model, reason = kernel, "an RBF kernel suits data of this size"
    data.notes.append(f"Chose {model}: {reason}.")
    if amounts:
        data.notes.append("Took the labels for amounts; --model svc makes them classes.")
    return model


def estimator_for(data: Examples, recipe: Recipe, settings: dict[str, Any]) -> Any:
    """With the user's `settings`, of which an idle `probability` is removed."""
    estimator = getattr(fastsvm, recipe.estimator)()
    if "probability" not in vars(estimator) and hasattr(estimator, "predict_proba"):
        settings.pop("probability", None)
    if unknown := sorted(settings.keys() - estimator.get_params().keys()):
        raise click.UsageError(
            f"{recipe.estimator} has no parameter {unknown[0]!r}; it has "
            f"{', '.join(estimator.get_params())}."
        )
    if recipe.task == "regression" and (spread := float(f"{data.y.std():.2g}")):
        units = {"C": spread, "epsilon": vars(estimator).get("epsilon", 0) * spread}
        if names := [name for name in units if units[name] and name not in settings]:
            data.notes.append(f"Scaled {' and '.join(names)} by the labels' deviation, {spread:g}.")
            estimator.set_params(**{name: units[name] for name in names})
    return estimator.set_params(**settings)


def steps_for(data: Examples, recipe: Recipe, scale: bool | None) -> list[tuple[str, Any]]:
    """The steps before the model."""
    X, steps = data.X, [("columns", data.step)]
    if isinstance(data.step, TableEncoder):
        data.step.set_params(**recipe.encoding)
        if scale is not None:
            data.step.set_params(numbers="scaled" if scale else "raw")
        if TEXT in data.step.kinds.values() and data.step.numbers != "binned":
            data.step.set_params(one_hot=True)
        return steps
    minds_units = "numbers" not in recipe.encoding
    if scale is None and minds_units and not (scale := abs(X.data).max() > 1 + 1e-6):
        data.notes.append("Did not scale: every value is within ±1.")
    if not scale:
        return steps
    from sklearn.preprocessing import MaxAbsScaler, StandardScaler

    dense = minds_units and bool(X.nnz >= MIN_DENSITY * X.shape[0] * X.shape[1])
    data.step.set_params(dense=dense)
    data.notes.append("Standardised each column." if dense else "Scaled each column to within ±1.")
    return [*steps, ("scaler", StandardScaler() if dense else MaxAbsScaler())]


def describe(step: Any) -> Iterator[str]:
    """What a fitted first step does to a table."""
    if not isinstance(step, TableEncoder):
        return
    if names := step.names_of(NUMBER):
        yield NUMBERS[step.numbers].format(listed(names, 8))
    if len(step.gaps_) and step.one_hot and not step.edges_:
        yield f"Filled gaps with the mean in {listed([names[k] for k in step.gaps_], 8)}."
    if names := step.names_of(CATEGORY):
        verb = "One-hot encoded" if step.one_hot else "Kept"
        yield f"{verb} the categories in {listed(names, 8)}."
    for name, respelt in step.respelt_.items():
        if respelt:
            yield f"Took {listed(respelt, 8)} in {name!r} for other spellings."
    for name, vectorizer in step.vectorizers_.items():
        form, size = "tf-idf" if step.tfidf else "counts", vectorizer.transform([""]).shape[1]
        yield f"Turned the text in {name!r} into {form} of {size:,} terms."
