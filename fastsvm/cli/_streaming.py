"""`fastsvm train --stream`: a fit that holds one lot of rows at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from fastsvm._control import RunControl, warn_unconverged
from fastsvm._input import class_weights, take
from fastsvm._parameters import NON_NEGATIVE, NONE, check_parameters, integer_from
from fastsvm.cli._output import progress
from fastsvm.cli._recipes import RECIPES
from fastsvm.cli._sources import Source
from fastsvm.io import TableEncoder

DEFAULT_MODEL = "sgd"
EPOCHS = 5
STOPPING_RULES = ("tol", "n_iter_no_change", "early_stopping", "validation_fraction")


def check_usage(model: str, fixed: Mapping[str, Any]) -> None:
    """Refuse what would need all the rows at once."""
    if not RECIPES[model].streams:
        names = ", ".join(name for name, recipe in RECIPES.items() if recipe.streams)
        raise click.UsageError(f"{model} needs all the rows at once; --stream takes {names}.")
    if given := [name for name in STOPPING_RULES if fixed.get(name)]:
        raise click.UsageError(f"{given[0]} does not go with --stream, which runs max_iter epochs.")


def fit(
    source: Source, steps: list[tuple[str, Any]], estimator: Any, fixed: Mapping[str, Any]
) -> Pipeline:
    """Fit the `steps` to all the rows, and then `estimator`, by `partial_fit`.

    `fixed` are the parameters that the user gave.
    """
    if "max_iter" in vars(estimator):
        estimator.max_iter = fixed.get("max_iter", EPOCHS)
    check_parameters(estimator, {"max_iter": integer_from(1), "tol": NONE | NON_NEGATIVE})
    preparation, settings = _prepare(source, steps), vars(estimator)
    control = RunControl("", max_time=settings.get("max_time"), verbose=0)
    n_epochs, random = settings.get("max_iter", 1), None
    if settings.get("shuffle"):
        random = check_random_state(settings["random_state"] or 0)
    lots = (lot for _ in range(n_epochs) for lot in source.spool.lots(random))
    total = n_epochs * source.spool.n_lots
    with _balanced(estimator, source):
        for done, (X, y) in enumerate(progress(lots, "Training", total), 1):
            if random is not None:
                order = random.permutation(len(y))
                X, y = take(X, order), y[order]
            estimator.partial_fit(preparation.transform(X), y, classes=source.classes)
            if control.time_left < 0 and done < total:
                share = 100 * done // total
                warn_unconverged(f"max_time ran out after {share}% of the {n_epochs} epochs.")
                break
    source.sample.notes.append(
        f"Streamed the rows {'once' if n_epochs == 1 else f'{n_epochs} times'}."
    )
    return Pipeline([*preparation.steps, ("model", estimator)])


def _prepare(source: Source, steps: list[tuple[str, Any]]) -> Pipeline:
    first = steps[0][1].fit(source.sample.X)
    if isinstance(first, TableEncoder) and source.spool.n_lots > 1:
        first.refit(lambda: (X for X, _ in source.spool.lots()))
    for _, scaler in steps[1:]:
        for X, _ in source.spool.lots():
            scaler.partial_fit(first.transform(X))
    return Pipeline(steps)


@contextmanager
def _balanced(estimator: Any, source: Source) -> Iterator[None]:
    """Spell out `class_weight="balanced"` for a while, since `partial_fit` cannot count."""
    if vars(estimator).get("class_weight") != "balanced":
        yield
        return
    factors = class_weights("balanced", source.classes, source.counts.astype(np.float64))
    estimator.class_weight = dict(zip(source.classes.tolist(), factors, strict=True))
    yield
    estimator.class_weight = "balanced"
