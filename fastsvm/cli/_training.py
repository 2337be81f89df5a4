"""`fastsvm train`: from its options to a saved model and a report."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

import fastsvm
from fastsvm.cli import _choices, _files, _streaming
from fastsvm.cli._data import Examples, read_examples, set_ngrams
from fastsvm.cli._output import picture, show
from fastsvm.cli._recipes import RECIPES
from fastsvm.cli._sources import read_source
from fastsvm.cli._trainer import Trainer, splits
from fastsvm.io._cells import NUMBER

SHORTCUTS = ("C", "kernel", "gamma", "probability")  # options that stand for -p NAME=VALUE


@dataclass
class Request:
    """The options of `train`, but for those on reading the data."""

    output: Path | None
    model: str | None
    fixed: dict[str, Any]  # the estimator's parameters
    multiclass: str | None
    tune: bool
    cv: int | None
    stream: bool
    scheduler: str | None
    checkpoint: Path | None
    checkpoint_every: float | None
    scale: bool | None
    ngrams: int
    plot: Path | None

    def __post_init__(self) -> None:
        """Refuse options that do not go together, before any data is read."""
        if not (self.output or self.cv or self.tune or self.plot):
            raise click.UsageError("Say where to save the model with -o, or ask for --cv.")
        if self.multiclass and self.task != "classification":
            raise click.UsageError(f"--multiclass does not apply to {self.model}.")
        if self.task == "outliers" and (self.tune or self.cv):
            raise click.UsageError(f"--tune and --cv do not apply to {self.model}.")
        if self.scheduler:
            from fastsvm.cli import _cluster

            _cluster.check_usage(self.model, self.multiclass, self.tune)
            self._refuse_with("scheduler", "cv", "plot", "stream")
        if self.stream:
            self.model = self.model or _streaming.DEFAULT_MODEL
            _streaming.check_usage(self.model, self.fixed)
            self._refuse_with("stream", "tune", "cv", "multiclass", "plot", "checkpoint")
        if self.checkpoint_every is not None and not self.checkpoint:
            raise click.UsageError("--checkpoint-every needs --checkpoint.")
        if self.checkpoint and (self.multiclass or not RECIPES[self.model or "svc"].resumes):
            raise click.UsageError("--checkpoint is for a kernel SVM, without --multiclass.")

    @property
    def task(self) -> str | None:
        """None leaves it to the labels."""
        if self.model:
            return RECIPES[self.model].task
        return "classification" if self.multiclass or self.fixed.get("probability") else None

    @property
    def keeping(self) -> dict[str, Any]:
        """The arguments of `fit` that ask for a checkpoint."""
        given = {"checkpoint": self.checkpoint, "checkpoint_every": self.checkpoint_every}
        return {name: value for name, value in given.items() if value is not None}

    def _refuse_with(self, option: str, *others: str) -> None:
        if given := [name for name in others if getattr(self, name)]:
            raise click.UsageError(f"--{given[0]} does not go with --{option}.")


def _trainer(request: Request, data: Examples) -> Trainer:
    fixed, checkpoint = request.fixed, bool(request.checkpoint)
    recipe = RECIPES[request.model or _choices.choose_model(data, fixed, checkpoint=checkpoint)]
    set_ngrams(data.step, request.ngrams)
    steps = _choices.steps_for(data, recipe, request.scale)
    estimator = _choices.estimator_for(data, recipe, fixed)
    return Trainer(recipe, steps, estimator, fixed, request.tune, request.multiclass)


def _draw(model: Pipeline, trainer: Trainer, data: Examples, ax: Any) -> str:
    """The picture that says most about this fit, and its name."""
    from fastsvm import plot

    planar = data.X.shape[1] == 2 and set(getattr(data.step, "kinds", {}).values()) <= {NUMBER}
    if trainer.search is not None:
        plot.search_heatmap(trainer.search, ax=ax)
        return "the search"
    if hasattr(model[-1], "tree_"):
        plot.tree(model, ax=ax)
        return "the tree"
    if trainer.recipe.task == "outliers" or (planar and is_classifier(model)):
        plot.decision_boundary(model, data.X, data.y if is_classifier(model) else None, ax=ax)
        return "the decision boundary"
    plot.learning_curve(model, data.X, data.y, cv=splits(model, data.y), ax=ax)
    return "a learning curve"


def _far_rows(path: Path, request: Request, stack: ExitStack, reading: dict[str, Any]) -> Any:
    """Rows that are not all held here, as a `Source` or as `Files`; or None."""
    if request.scheduler:
        from fastsvm.cli._cluster import Files

        return Files(path, request.scheduler, stack, request.task, **reading)
    return read_source(path, stack, **reading) if request.stream else None


def _run(path: Path, request: Request, reading: dict[str, Any]) -> dict[str, Any]:
    with picture(request.plot) as ax, ExitStack() as stack:
        far = _far_rows(path, request, stack, reading)
        data = far.sample if far else read_examples(path, request.task, **reading)
        trainer = _trainer(request, data)
        score = trainer.cross_validate(data.X, data.y, request.cv) if request.cv else None
        began = time.perf_counter()
        if request.stream:
            model = _streaming.fit(far, trainer.steps, trainer.estimator, request.fixed)
        else:
            model = trainer.fit(far.prepared if far else data.X, data.y, **request.keeping)
        seconds = round(time.perf_counter() - began, 3)
        if request.output:
            fastsvm.save(model, request.output)
        data.notes.extend(_choices.describe(model[0]))
        if ax is not None:
            data.notes.append(f"Drew {_draw(model, trainer, data, ax)} in {request.plot}.")
    return {
        "model": " ".join(repr(model[-1]).split()),
        "rows": far.n_rows if far else data.X.shape[0],
        "features": getattr(model[-1], "n_features_in_", None),
        "label": getattr(data.step, "label", None),
        "classes": getattr(model, "classes_", None),
        "notes": data.notes,
        "tuned": trainer.tuned,
        "cross_validation": score,
        "seconds": seconds,
        "saved": request.output,
    }


def train(data: Path, settings: Sequence[tuple[str, Any]], as_json: bool, **options: Any) -> None:
    shortcuts = {name: value for name in SHORTCUTS if (value := options.pop(name)) is not None}
    options["fixed"] = shortcuts | dict(settings)
    request = Request(**{field.name: options.pop(field.name) for field in fields(Request)})
    _files.protect({"data": data}, request.output)
    report = _run(data, request, options)
    show({name: value for name, value in report.items() if value is not None}, as_json)
