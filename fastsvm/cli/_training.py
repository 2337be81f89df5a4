"""`fastsvm train`: the choices that an expert would make, a search, and a fit."""

import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from tqdm import tqdm

import fastsvm
from fastsvm._input import take
from fastsvm._typing import Array
from fastsvm.cli import _streaming
from fastsvm.cli._data import Examples, read_examples
from fastsvm.cli._output import picture, show
from fastsvm.cli._recipes import RECIPES, Recipe
from fastsvm.cli._sources import read_source
from fastsvm.io import TableEncoder
from fastsvm.io._cells import CATEGORY, NUMBER, TEXT, listed
from fastsvm.svm._checkpoint import EVERY
from fastsvm.svm._machine import KernelMachine

MAX_KERNEL_ROWS = 100_000  # beyond this, a kernel fit may take many minutes
MAX_KERNEL_CLASSES = 300  # each pair is a problem
MIN_WIDE_COLUMNS = 5000  # with so many, a kernel seldom gains anything
MIN_DENSITY = 0.25
TUNING_FOLDS = 5
WRAPPERS = {"ovr": "OneVsRestClassifier", "ovo": "OneVsOneClassifier"}
NUMBERS = {"scaled": "Standardised", "raw": "Kept the units of", "binned": "Cut into deciles"}


def _task(recipe: Recipe) -> str:
    blank = getattr(fastsvm, recipe.estimator)()
    return (
        "classification"
        if is_classifier(blank)
        else "regression"
        if is_regressor(blank)
        else "outliers"
    )


def _choose(data: Examples, settings: dict[str, Any], checkpoint: bool) -> tuple[str, str]:
    """A model for the data, and the reason."""
    kernel, linear = ("svr", "linear-svr") if data.y.dtype.kind == "f" else ("svc", "linear-svc")
    linear = "logistic" if settings.get("probability") and kernel == "svc" else linear
    if settings.keys() & {"kernel", "gamma"} or checkpoint:
        return kernel, "a kernel was asked for"
    if TEXT in getattr(data.step, "kinds", {}).values() or data.X.shape[1] >= MIN_WIDE_COLUMNS:
        return linear, "a linear model suits text and other wide data"
    if kernel == "svc" and len(set(data.y.tolist())) > MAX_KERNEL_CLASSES:
        return linear, f"a kernel is slow with over {MAX_KERNEL_CLASSES} classes"
    if len(data.y) > MAX_KERNEL_ROWS:
        return (
            linear,
            f"a kernel is slow above {MAX_KERNEL_ROWS:,} rows; --model {kernel} tries one",
        )
    return kernel, "an RBF kernel suits data of this size"


def _estimator(recipe: Recipe, settings: dict[str, Any], data: Examples) -> Any:
    estimator = getattr(fastsvm, recipe.estimator)()
    if "probability" not in vars(estimator) and hasattr(estimator, "predict_proba"):
        settings.pop("probability", None)
    if unknown := sorted(settings.keys() - estimator.get_params().keys()):
        raise click.UsageError(
            f"{recipe.estimator} has no parameter {unknown[0]!r}; it has "
            f"{', '.join(estimator.get_params())}."
        )
    if recipe.estimator.endswith("SVR") and (spread := float(f"{data.y.std():.2g}")):
        units = {"C": spread, "epsilon": vars(estimator).get("epsilon", 0) * spread}
        if units := {
            name: value for name, value in units.items() if value and name not in settings
        }:
            data.notes.append(f"Scaled {' and '.join(units)} by the labels' deviation, {spread:g}.")
            estimator.set_params(**units)
    return estimator.set_params(**settings)


def _preparation(data: Examples, recipe: Recipe, scale: bool | None) -> list[tuple[str, Any]]:
    """The steps before the model."""
    if isinstance(data.step, TableEncoder):
        data.step.set_params(**recipe.encoding)
        if scale is not None:
            data.step.set_params(numbers="scaled" if scale else "raw")
        if TEXT in data.step.kinds.values() and data.step.numbers != "binned":
            data.step.set_params(one_hot=True)
        return [("columns", data.step)]
    X, steps = data.X, [("columns", data.step)]
    if scale is None and "numbers" not in recipe.encoding:
        scale = abs(X.data).max() > 1 + 1e-6
        data.notes.extend(["Did not scale: every value is within ±1."] * (not scale))
    if not scale:
        return steps
    dense = (
        bool(X.nnz >= MIN_DENSITY * X.shape[0] * X.shape[1]) and "numbers" not in recipe.encoding
    )
    data.step.set_params(dense=dense)
    data.notes.append("Standardised each column." if dense else "Scaled each column to within ±1.")
    return [*steps, ("scaler", StandardScaler() if dense else MaxAbsScaler())]


def describe(step: Any) -> Iterator[str]:
    """What a fitted first step does to a table."""
    if not isinstance(step, TableEncoder):
        return
    if names := step._names(NUMBER):
        yield f"{NUMBERS[step.numbers]} the numbers in {listed(names, 8)}."
    if len(step.gaps_) and step.one_hot and not step.edges_:
        yield f"Filled gaps with the mean in {listed([names[k] for k in step.gaps_], 8)}."
    if names := step._names(CATEGORY):
        verb = "One-hot encoded" if step.one_hot else "Kept"
        yield f"{verb} the categories in {listed(names, 8)}."
    for name, respelt in step.respelt_.items():
        if respelt:
            yield f"Took {listed(respelt, 8)} in {name!r} for other spellings."
    for name, vectorizer in step.vectorizers_.items():
        form, size = "tf-idf" if step.tfidf else "counts", vectorizer.transform([""]).shape[1]
        yield f"Turned the text in {name!r} into {form} of {size:,} terms."


def _splits(estimator: Any, y: Array, n_folds: int) -> list[tuple[Array, Array]]:
    kind = StratifiedKFold if is_classifier(estimator) else KFold
    return list(kind(n_folds, shuffle=True, random_state=0).split(y, y))


def _progress(items: Any, name: str) -> Any:
    return tqdm(items, desc=name, disable=None, leave=False)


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
        self.search = _fit_with_bar(search.set_params(cv=_splits(search, y, TUNING_FOLDS)), X, y)
        return {"parameters": search.best_params_, "score": search.best_score_}

    def _try_grid(self, X: Any, y: Array) -> dict[str, Any]:
        unit = self.estimator.C if is_regressor(self.estimator) else 1
        grid = {k: [unit * v for v in vs] if k == "C" else vs for k, vs in self.recipe.grid.items()}
        points = list(ParameterGrid({k: vs for k, vs in grid.items() if k not in self.fixed}))
        scores, failures = np.zeros(len(points)), []
        for train, test in _progress(_splits(self.estimator, y, TUNING_FOLDS), "Tuning"):
            known, held = (take(X, train), y[train]), (take(X, test), y[test])
            for k, point in enumerate(points):
                try:
                    with warnings.catch_warnings(action="ignore"):
                        scores[k] += (
                            clone(self.estimator).set_params(**point).fit(*known).score(*held)
                        )
                except ValueError as error:  # such as a nu that these classes do not allow
                    scores[k] = -np.inf
                    failures.append(error)
        if np.isinf(scores.max()):
            raise failures[0]
        return {"parameters": points[scores.argmax()], "score": scores.max() / TUNING_FOLDS}

    def cross_validate(self, X: Any, y: Array, n_folds: int) -> dict[str, Any]:
        scores = [
            self.fit(take(X, train), y[train]).score(take(X, test), y[test])
            for train, test in _progress(_splits(self.estimator, y, n_folds), "Cross-validation")
        ]
        measure = "accuracy" if is_classifier(self.estimator) else "r2"
        return {measure: np.mean(scores), "deviation": np.std(scores), "folds": n_folds}


def _draw(model: Pipeline, trainer: Trainer, data: Examples, ax: Any) -> str:
    """The picture that says most about this fit, and its name."""
    from fastsvm import plot

    numeric = set(getattr(data.step, "kinds", {}).values()) <= {NUMBER}
    if trainer.search is not None:
        plot.search_heatmap(trainer.search, ax=ax)
        return "the search"
    if hasattr(model[-1], "tree_"):
        plot.tree(model, ax=ax)
        return "the tree"
    if _task(trainer.recipe) == "outliers" or (
        data.X.shape[1] == 2 and numeric and is_classifier(model)
    ):
        plot.decision_boundary(model, data.X, data.y if is_classifier(model) else None, ax=ax)
        return "the decision boundary"
    plot.learning_curve(model, data.X, data.y, cv=_splits(model, data.y, TUNING_FOLDS), ax=ax)
    return "a learning curve"


def _keeping(
    path: Path | None, every: float | None, model: str | None, multiclass: str | None
) -> dict[str, Any]:
    """The arguments of `fit` that ask for a checkpoint."""
    if path is None:
        if every is not None:
            raise click.UsageError("--checkpoint-every needs --checkpoint.")
        return {}
    if multiclass or not issubclass(
        getattr(fastsvm, RECIPES[model or "svc"].estimator), KernelMachine
    ):
        raise click.UsageError("--checkpoint is for a kernel SVM, without --multiclass.")
    return {"checkpoint": path, "checkpoint_every": EVERY if every is None else every}


def train(
    data: Path,
    *,
    output: Path | None,
    model: str | None,
    settings: Sequence[tuple[str, Any]],
    multiclass: str | None,
    tune: bool,
    cv: int | None,
    stream: bool,
    scheduler: str | None,
    checkpoint: Path | None,
    checkpoint_every: float | None,
    scale: bool | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    if not (output or cv or tune or plot):
        raise click.UsageError("Say where to save the model with -o, or ask for --cv.")
    if output and output.exists() and data.exists() and output.samefile(data):
        raise click.UsageError("The model would replace the data; give -o another name.")
    shortcuts = {name: options.pop(name) for name in ("C", "kernel", "gamma", "probability")}
    fixed = {name: value for name, value in shortcuts.items() if value is not None} | dict(settings)
    task = "classification" if multiclass and not model else model and _task(RECIPES[model])
    if (task == "outliers" and (tune or cv)) or (multiclass and task != "classification"):
        raise click.UsageError(f"--tune, --cv or --multiclass does not apply to {model}.")
    if scheduler:
        from fastsvm.cli import _cluster

        _cluster.check_usage(model, multiclass, tune, {"cv": cv, "plot": plot, "stream": stream})
    if stream:
        model = model or _streaming.DEFAULT_MODEL
        others = {"tune": tune, "cv": cv, "multiclass": multiclass, "plot": plot}
        _streaming.check_usage(model, fixed, others | {"checkpoint": checkpoint})
    keeping = _keeping(checkpoint, checkpoint_every, model, multiclass)
    with picture(plot) as ax, ExitStack() as stack:
        source = read_source(data, stack, **options) if stream else None
        files = _cluster.Files(data, scheduler, stack, task, **options) if scheduler else None
        far = source or files
        examples = far.sample if far else read_examples(data, task, **options)
        if model is None:
            model, reason = _choose(examples, fixed, bool(keeping))
            examples.notes.append(f"Chose {model}: {reason}.")
            if examples.y.dtype.kind == "f":
                examples.notes.append(
                    "Took the labels for amounts; --model svc makes them classes."
                )
        recipe = RECIPES[model]
        steps, estimator = (
            _preparation(examples, recipe, scale),
            _estimator(recipe, fixed, examples),
        )
        trainer = Trainer(recipe, steps, estimator, fixed, tune, multiclass)
        score = trainer.cross_validate(examples.X, examples.y, cv) if cv else None
        began = time.perf_counter()
        if source:
            fitted = _streaming.fit(source, steps, estimator, fixed)
        else:
            fitted = trainer.fit(files.prepared if files else examples.X, examples.y, **keeping)
        seconds = round(time.perf_counter() - began, 3)
        if output:
            fastsvm.save(fitted, output)
        examples.notes.extend(describe(fitted[0]))
        if ax is not None:
            examples.notes.append(f"Drew {_draw(fitted, trainer, examples, ax)} in {plot}.")
    report = {
        "model": " ".join(repr(fitted[-1]).split()),
        "rows": far.n_rows if far else examples.X.shape[0],
        "features": getattr(fitted[-1], "n_features_in_", None),
        "label": getattr(examples.step, "label", None),
        "classes": getattr(fitted, "classes_", None),
        "notes": examples.notes,
        "tuned": trainer.tuned,
        "cross_validation": score,
        "seconds": seconds,
        "saved": output,
    }
    show({name: value for name, value in report.items() if value is not None}, as_json)
