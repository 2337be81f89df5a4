"""Pictures of models. Each function draws on `ax`, or on a new figure, and returns the axes.

They need matplotlib: the extra `plot`.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import LearningCurveDisplay
from sklearn.pipeline import Pipeline

from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, MatrixLike
from fastsvm.svm._machine import KernelMachine

__all__ = ["confusion_matrix", "decision_boundary", "learning_curve", "search_heatmap", "tree"]

PADDING = 0.08  # of the data's range, on each side
MAX_POINTS = 5000  # drawn; more would hide the regions
MAX_LEGEND = 20  # classes
MAX_NUMBERED_CELLS = 150


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def _literal(text: object) -> str:
    """Text that matplotlib does not take for mathematics."""
    return str(text).replace("$", r"\$")


def _last(model: Any) -> Any:
    model = model[-1] if isinstance(model, Pipeline) else model
    return getattr(model, "best_estimator_", model)


def _ticks(column: Floats, resolution: int) -> Floats:
    low, high = np.nanmin(column), np.nanmax(column)
    margin = PADDING * (high - low) or 1
    return np.linspace(low - margin, high + margin, resolution)


def _support_vectors(model: Any, points: Floats) -> Floats:
    """In the units of the data. Behind a scaler, they can be found only among the training rows."""
    machine = _last(model)
    if isinstance(model, Pipeline):
        return points[machine.support_] if machine.shape_fit_[0] == len(points) else points[:0]
    vectors = machine.support_vectors_
    return vectors.toarray() if sp.issparse(vectors) else np.asarray(vectors)


def _few(points: Floats) -> Array:
    return np.random.default_rng(0).permutation(len(points))[:MAX_POINTS]


def decision_boundary(
    model: Any, X: MatrixLike, y: Any = None, *, resolution: int = 300, ax: Any = None
) -> Any:
    """The regions of a model that was fitted on two columns, under the rows `X` with labels `y`.

    An SVM of two classes also gets its margins, and a kernel machine its support vectors.
    """
    points = np.asarray(dense(X, "X"), np.float64)
    if points.shape[1:] != (2,) or is_regressor(model):
        raise ValueError(f"A boundary needs a classifier and two columns; X is {points.shape}.")
    across, up = np.meshgrid(*(_ticks(column, resolution) for column in points.T))
    grid = np.column_stack([across.ravel(), up.ravel()])
    names = list(getattr(X, "columns", ["column 1", "column 2"]))
    grid = type(X)(dict(zip(names, grid.T, strict=True))) if hasattr(X, "columns") else grid
    classes = np.sort(model.classes_) if is_classifier(model) else np.array([-1, 1])
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    colours = palette(np.arange(len(classes)) % palette.N)
    regions = classes.searchsorted(model.predict(grid)).reshape(up.shape)
    ax, machine, keys = _axes(ax), _last(model), {}
    tints = ListedColormap(0.8 + 0.2 * colours)
    ax.pcolormesh(across, up, regions, cmap=tints, vmin=0, vmax=len(classes) - 1, rasterized=True)
    if len(classes) == 2 and hasattr(model, "decision_function"):
        scores = model.decision_function(grid).reshape(up.shape)
        lines = {"boundary": ([0], "solid")}
        if is_classifier(model) and type(machine).__name__.endswith("SVC"):
            lines["margin"] = [-1, 1], "dashed"
        for name, (levels, style) in lines.items():
            drawn = ax.contour(
                across, up, scores, levels, colors="k", linestyles=style, linewidths=1
            )
            keys[name] = drawn.legend_elements()[0][0]
    shown = _few(points)
    labels = np.asarray(model.predict(X) if y is None else y)[shown]
    dots = {}
    for label, colour in zip(classes, colours, strict=True):
        dots[_literal(label)] = ax.scatter(*points[shown][labels == label].T, s=12, color=colour)
    if isinstance(machine, KernelMachine) and len(vectors := _support_vectors(model, points)):
        ring = {"s": 50, "facecolors": "none", "edgecolors": "k", "linewidths": 0.6}
        keys["support vector"] = ax.scatter(*vectors[_few(vectors)].T, **ring)
    entries = [*(dots.items() if len(dots) <= MAX_LEGEND else ()), *keys.items()]
    if entries:
        ax.legend(*list(zip(*entries, strict=True))[::-1], loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xlabel=_literal(names[0]), ylabel=_literal(names[1]))
    return ax


def search_heatmap(search: Any, *, ax: Any = None) -> Any:
    """The mean score at each C and γ that a fitted `SVCCV`, `SVRCV` or `GridSearchCV` tried."""
    results = (search[-1] if isinstance(search, Pipeline) else search).cv_results_
    settings = [{k.rpartition("__")[2]: v for k, v in p.items()} for p in results["params"]]
    if not all("C" in s and s.keys() <= {"C", "gamma"} for s in settings):
        raise ValueError("A heat map needs a search over C, and gamma if anything else.")
    Cs, rows = np.unique([s["C"] for s in settings], return_inverse=True)
    gammas, columns = np.unique([s.get("gamma", "any") for s in settings], return_inverse=True)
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
    for axis, values in ((ax.xaxis, gammas), (ax.yaxis, Cs)):
        words = [value if isinstance(value, str) else f"{value:.4g}" for value in values]
        axis.set_ticks(range(len(values)), words, rotation=45 * (axis is ax.xaxis))
    ax.set(xlabel="γ", ylabel="C", title=f"Best score {scores[best]:.4g}")
    return ax


def learning_curve(model: Any, X: MatrixLike, y: Any, *, ax: Any = None, **options: Any) -> Any:
    """Training and held-out scores by the number of rows; `options` are scikit-learn's."""
    options = {"shuffle": True, "random_state": 0, "line_kw": {"marker": "o"}} | options
    return LearningCurveDisplay.from_estimator(model, X, y, ax=_axes(ax), **options).ax_


def confusion_matrix(counts: Any, classes: Any, *, ax: Any = None) -> Any:
    """`counts` has a row for each true class, and a column for each predicted one."""
    display = ConfusionMatrixDisplay(
        np.asarray(counts), display_labels=list(map(_literal, classes))
    )
    numbered = np.size(counts) <= MAX_NUMBERED_CELLS
    return display.plot(
        include_values=numbered, cmap="Blues", xticks_rotation=90, values_format="d", ax=_axes(ax)
    ).ax_


def tree(model: Any, *, max_depth: int | None = 3, ax: Any = None, **options: Any) -> Any:
    """The top of a fitted tree, or of a pipeline's; `options` are for `fastsvm.tree.plot_tree`."""
    from fastsvm.tree import plot_tree

    defaults = {"filled": True, "impurity": False, "class_names": _last(model).classes_}
    if isinstance(model, Pipeline) and len(model) > 1:
        defaults["feature_names"] = model[:-1].get_feature_names_out()
    plot_tree(_last(model), max_depth=max_depth, ax=(ax := _axes(ax)), **defaults | options)
    return ax
