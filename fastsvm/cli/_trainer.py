"""A fit with its preparation and search, and the cross-validation of them all."""

import sys
import warnings
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import click
import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

import fastsvm
from fastsvm._input import take
from fastsvm._typing import Array
from fastsvm.cli._output import progress
from fastsvm.cli._recipes import Recipe

TUNING_FOLDS = 5
WRAPPERS = {"ovr": "OneVsRestClassifier", "ovo": "OneVsOneClassifier"}


def splits(estimator: Any, y: Array, n_folds: int = TUNING_FOLDS) -> list[tuple[Array, Array]]:
    from sklearn.model_selection import KFold, StratifiedKFold

    kind = StratifiedKFold if is_classifier(estimator) else KFold
    return list(kind(n_folds, shuffle=True, random_state=0).split(y, y))


def _fit_with_bar(estimator: Any, X: Any, y: Any, **options: Any) -> Any:
    fit = partial(fastsvm.dask.fit, estimator) if hasattr(X, "__dask_graph__") else estimator.fit
    if vars(estimator).get("verbose", True) or not sys.stderr.isatty():
        return fit(X, y, **options)
    estimator.set_params(verbose=True)
    return fit(X, y, **options).set_params(verbose=False)


@dataclass
class Trainer:
    """Everything that is learnt from data, so that cross-validation can repeat it in each fold."""

    recipe: Recipe
    steps: list[tuple[str, Any]]
    estimator: Any
    fixed: dict[str, Any]  # by the user, and so not tuned
    tune: bool
    multiclass: str | None
    search: Any = None  # the last one of C and gamma
    tuned: dict[str, Any] | None = None

    def fit(self, X: Any, y: Any, **options: Any) -> Pipeline:
        """`options` are for the last `fit`. X may be a function that prepares remote rows."""
        preparation, estimator = clone(Pipeline(self.steps)), clone(self.estimator)
        X = X(preparation) if callable(X) else preparation.fit_transform(X)
        if self.tune:
            self.tuned = (self._search if self.recipe.search else self._try_grid)(X, y)
            estimator.set_params(**self.tuned["parameters"])
        if self.multiclass:
            estimator = getattr(fastsvm, WRAPPERS[self.multiclass])(estimator)
        return Pipeline([*preparation.steps, ("model", _fit_with_bar(estimator, X, y, **options))])

    def _search(self, X: Any, y: Array) -> dict[str, Any]:
        search = getattr(fastsvm, str(self.recipe.search))(refit=False)
        search.set_params(**{k: v for k, v in vars(self.estimator).items() if k in vars(search)})
        if isinstance(gamma := self.fixed.get("gamma"), str):
            raise click.UsageError(
                f"With --tune, gamma must be a number or left out, not {gamma!r}."
            )
        search.set_params(**{f"{k}s": [v] for k, v in self.fixed.items() if k in ("C", "gamma")})
        self.search = _fit_with_bar(search.set_params(cv=splits(search, y)), X, y)
        return {"parameters": search.best_params_, "score": search.best_score_}

    def _try_grid(self, X: Any, y: Array) -> dict[str, Any]:
        unit = self.estimator.C if is_regressor(self.estimator) else 1
        grid = {name: values for name, values in self.recipe.grid.items() if name not in self.fixed}
        if "C" in grid:
            grid["C"] = [unit * C for C in grid["C"]]
        points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        scores, failures = np.zeros(len(points)), []
        for train, test in progress(splits(self.estimator, y), "Tuning"):
            known, held = (take(X, train), y[train]), (take(X, test), y[test])
            for k, point in enumerate(points):
                candidate = clone(self.estimator).set_params(**point)
                try:
                    with warnings.catch_warnings(action="ignore"):
                        scores[k] += candidate.fit(*known).score(*held)
                except ValueError as error:  # such as a nu that these classes do not allow
                    scores[k] = -np.inf
                    failures.append(error)
        if np.isinf(scores.max()):
            raise failures[0]
        return {"parameters": points[scores.argmax()], "score": scores.max() / TUNING_FOLDS}

    def cross_validate(self, X: Any, y: Array, n_folds: int) -> dict[str, Any]:
        scores = [
            self.fit(take(X, train), y[train]).score(take(X, test), y[test])
            for train, test in progress(splits(self.estimator, y, n_folds), "Cross-validation")
        ]
        measure = "accuracy" if is_classifier(self.estimator) else "r2"
        return {measure: np.mean(scores), "deviation": np.std(scores), "folds": n_folds}
