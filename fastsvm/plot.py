"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns the axes.

They need matplotlib: the extra `plot`.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import LearningCurveDisplay
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastsvm import _parameters as rules
from fastsvm._input import as_column
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm._machine import KernelMachine

__all__ = ["confusion_matrix", "decision_boundary", "learning_curve", "search_heatmap", "tree"]

PADDING = 0.08  # of the data's range, on each side
MAX_POINTS = 5000  # drawn; more would hide the regions
MAX_LEGEND = 20  # classes
MAX_NUMBERED_CELLS = 150
RING = {"s": 50, "facecolors": "none", "edgecolors": "k", "linewidths": 0.6}
RULES = {"resolution": rules.integer_from(2, most=5000)}

Entry = tuple[object, Any]  # of a legend: a name, and what was drawn


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def _literal(text: object) -> str:
    """Text that matplotlib does not take for mathematics."""
    return str(text).replace("$", r"\$")


def _steps(model: Any) -> list[Any]:
    """The estimators that a row passes through, inside any pipelines and fitted searches."""
    if isinstance(model, Pipeline):
        return [step for _, part in model.steps for step in _steps(part)]
    if hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    return [] if model in (None, "passthrough") else [model]


def _few(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:MAX_POINTS]


def _ticks(column: Floats, resolution: int) -> Floats:
    low, high = np.nanmin(column), np.nanmax(column)
    margin = PADDING * (high - low) or 1
    return np.linspace(low - margin, high + margin, resolution)


def _like(X: MatrixLike, points: Floats) -> MatrixLike:
    """Points, with the names of the columns if X has any."""
    return type(X)(dict(zip(X.columns, points.T, strict=True))) if hasattr(X, "columns") else points


def _support_vectors(model: Any, X: MatrixLike, points: Floats) -> Floats:
    """In the units of X. Behind a scaler, they can be found only if X holds the training rows."""
    *transformers, machine = _steps(model)
    if not isinstance(machine, KernelMachine) or not len(machine.support_):
        return points[:0]
    vectors = np.asarray(dense(machine.support_vectors_, "support_vectors_"))
    if not transformers:
        return vectors
    if machine.shape_fit_[0] != len(points):
        return points[:0]
    rows = _like(X, points[machine.support_])
    for transformer in transformers:
        rows = transformer.transform(rows)
    same = np.allclose(dense(rows, "X"), vectors, atol=1e-5 * np.abs(vectors).max())
    return points[machine.support_] if same else points[:0]


def _draw_lines(ax: Any, model: Any, mesh: Sequence[Floats], grid: MatrixLike) -> list[Entry]:
    """The boundary of a model of two classes and, for an SVM, its margins."""
    scores = model.decision_function(grid).reshape(mesh[0].shape)
    lines = [("boundary", [0], "solid")]
    if type(_steps(model)[-1]).__name__.endswith("SVC"):
        lines.append(("margin", [-1, 1], "dashed"))
    entries: list[tuple[object, Any]] = []
    for name, levels, style in lines:
        drawn = ax.contour(*mesh, scores, levels, colors="k", linestyles=style, linewidths=1)
        entries.append((name, drawn.legend_elements()[0][0]))
    return entries


def _draw_legend(ax: Any, entries: list[Entry]) -> None:
    """Names go in afterwards, since matplotlib leaves out those that start with an underscore."""
    handles = [handle for _, handle in entries]
    legend = ax.legend(handles, [""] * len(entries), loc="upper left", bbox_to_anchor=(1, 1))
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(_literal(name))


def _classes(model: Any) -> Array:
    """The regions that a model can have."""
    check_is_fitted(model)
    if is_outlier_detector(_steps(model)[-1]):
        return np.array([-1, 1])
    if not is_classifier(model):
        raise ValueError(f"A boundary needs a classifier or an outlier detector, not {model!r}.")
    return model.classes_


def decision_boundary(
    model: Any, X: MatrixLike, y: Any = None, *, resolution: int = 300, ax: Any = None
) -> Any:
    """The regions of a model that was fitted on two columns, under the rows `X` with labels `y`.

    An SVM of two classes also gets its margins, and a kernel machine its support vectors.
    """
    rules.check_options("decision_boundary", RULES, resolution=resolution)
    shape = np.shape(X)
    if shape[1:] != (2,) or not shape[0]:
        raise ValueError(f"A boundary needs rows of two columns; X has shape {shape}.")
    classes, points = _classes(model), np.asarray(dense(X, "X"), np.float64)
    mesh = np.meshgrid(*(_ticks(column, resolution) for column in points.T))
    grid = _like(X, np.column_stack([axis.ravel() for axis in mesh]))
    if (winners := model.predict(grid)).ndim != 1:
        raise ValueError("A boundary needs a model that gives each row one label.")
    shown = _few(len(points))
    if y is None:
        labels = model.predict(_like(X, points[shown]))
    else:
        labels = as_column(y, len(points), model)[shown]

    ax, classes = _axes(ax), np.sort(classes)
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colours = palette(np.arange(len(classes)) % palette.N)
    regions = classes.searchsorted(winners).reshape(mesh[0].shape)
    tints = ListedColormap(0.8 + 0.2 * colours)
    ax.pcolormesh(*mesh, regions, cmap=tints, vmin=0, vmax=len(classes) - 1, rasterized=True)
    dots = [
        (label, ax.scatter(*points[shown[labels == label]].T, s=12, color=colour))
        for label, colour in zip(classes, colours, strict=True)
    ]
    entries = dots if len(dots) <= MAX_LEGEND else []
    if len(classes) == 2 and hasattr(model, "decision_function"):
        entries += _draw_lines(ax, model, mesh, grid)
    if len(vectors := _support_vectors(model, X, points)):
        entries.append(("support vector", ax.scatter(*vectors[_few(len(vectors))].T, **RING)))
    if entries:
        _draw_legend(ax, entries)
    across, up = getattr(X, "columns", ["column 1", "column 2"])
    ax.set(xlabel=_literal(across), ylabel=_literal(up))
    return ax


def _places(values: list[Any]) -> tuple[list[str], list[int]]:
    """The distinct values in words, numbers first and rising; and the place of each value."""
    numbers = sorted({value for value in values if isinstance(value, Real)})
    others = sorted(set(values) - set(numbers), key=str)
    words = [f"{number:.4g}" for number in numbers] + list(map(_literal, others))
    return words, list(map((numbers + others).index, values))


def search_heatmap(search: Any, *, ax: Any = None) -> Any:
    """The mean score at each C and γ that a fitted `SVCCV`, `SVRCV` or `GridSearchCV` tried."""
    results = getattr(search[-1] if isinstance(search, Pipeline) else search, "cv_results_", {})
    if "mean_test_score" not in results:
        raise ValueError("A heat map needs a fitted search with a single measure of its score.")
    settings = [{k.rpartition("__")[2]: v for k, v in p.items()} for p in results["params"]]
    if not all("C" in s and s.keys() <= {"C", "gamma"} for s in settings):
        raise ValueError("A heat map needs a search over C, and gamma if anything else.")
    Cs, rows = _places([s["C"] for s in settings])
    gammas, columns = _places([s.get("gamma", "any") for s in settings])
    scores, table = results["mean_test_score"], np.full((len(Cs), len(gammas)), np.nan)
    table[rows, columns] = scores
    ax, floor = _axes(ax), np.nanquantile(scores, 0.25)  # hopeless settings would use up the scale
    image = ax.imshow(table, origin="lower", aspect="auto", vmin=floor)
    ax.figure.colorbar(image, ax=ax, label="mean score", extend="min")
    for row, column, score in zip(rows, columns, scores, strict=True):
        if table.size <= MAX_NUMBERED_CELLS and not np.isnan(score):
            ink = "black" if image.norm(score) > 0.6 else "white"
            ax.text(column, row, f"{score:.3f}", ha="center", va="center", size=7, color=ink)
    best = np.nanargmax(scores)
    ax.bar(columns[best], 1, 1, rows[best] - 0.5, fill=False, edgecolor="red", linewidth=2)
    ax.set_xticks(range(len(gammas)), gammas, rotation=45)
    ax.set_yticks(range(len(Cs)), Cs)
    ax.set(xlabel="γ", ylabel="C", title=f"Best score {scores[best]:.4g}")
    return ax


def learning_curve(model: Any, X: MatrixLike, y: Any, *, ax: Any = None, **options: Any) -> Any:
    """Training and held-out scores by the number of rows; `options` are scikit-learn's."""
    options = {"shuffle": True, "random_state": 0, "line_kw": {"marker": "o"}} | options
    return LearningCurveDisplay.from_estimator(model, X, y, ax=_axes(ax), **options).ax_


def confusion_matrix(counts: Any, classes: Any, *, ax: Any = None) -> Any:
    """`counts` has a row for each true class, and a column for each predicted one."""
    counts, names = np.asarray(counts), list(map(_literal, classes))
    if counts.shape != (len(names), len(names)):
        raise ValueError(f"counts has shape {counts.shape}, but there are {len(names)} classes.")
    display = ConfusionMatrixDisplay(counts, display_labels=names).plot(
        include_values=counts.size <= MAX_NUMBERED_CELLS,
        values_format="d" if counts.dtype.kind in "iu" else ".4g",
        cmap="Blues",
        xticks_rotation=90,
        ax=_axes(ax),
    )
    return display.ax_


def tree(model: Any, *, max_depth: int | None = 3, ax: Any = None, **options: Any) -> Any:
    """The top of a fitted tree, or of a pipeline's; `options` are for `fastsvm.tree.plot_tree`."""
    from fastsvm.tree import plot_tree

    check_is_fitted(model)
    *transformers, last = _steps(model)
    names = None
    for transformer in [] if "feature_names" in options else transformers:
        names = transformer.get_feature_names_out(names)
    style: dict[str, Any] = {"filled": True, "impurity": False, "class_names": last.classes_}
    style["feature_names"] = names
    ax = _axes(ax)
    plot_tree(last, max_depth=max_depth, ax=ax, **style | options)
    return ax
