"""Model files of every format, and data in the form that a fitted model takes."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from fastsvm._typing import Array
from fastsvm.cli import _data
from fastsvm.io import SvmlightColumns, TableEncoder, load, load_liblinear_model
from fastsvm.io._archive import MAGIC
from fastsvm.io._cells import TEXT, key_of, listed
from fastsvm.io._libsvm import read_model
from fastsvm.io._lines import Reader
from fastsvm.svm._coefficients import widen
from fastsvm.svm._machine import KernelMachine

LOT_BLOCKS = 16  # of a LIBSVM file, to predict at a time
STARTS = {MAGIC: "fastsvm", b"svm_type": "libsvm", b"solver_type": "liblinear"}


def form_of(path: Path) -> str | None:
    """The format of a model file, or None for any other."""
    start = _data.start_of(path).lstrip()
    return next((form for magic, form in STARTS.items() if start.startswith(magic)), None)


def open_model(path: Path) -> Pipeline:
    """Any model as a pipeline, which starts with its columns if it is LIBSVM's."""
    if (form := form_of(path)) == "libsvm":
        machine, base = read_model(path, "auto", sort=True)
        columns = SvmlightColumns(zero_based=not base).fit(np.empty((0, machine.n_features_in_)))
        return Pipeline([("columns", columns), ("model", machine)])
    model = load_liblinear_model(path) if form == "liblinear" else load(path)
    return model if isinstance(model, Pipeline) else Pipeline([("model", model)])


def _is_multilabel(estimator: Any) -> bool:
    n_outputs = getattr(estimator, "n_outputs_", 1)  # a network's are its classes, under softmax
    softmax = getattr(estimator, "out_activation_", None) == "softmax"
    return getattr(estimator, "multilabel_", n_outputs > 1 and not softmax)


def open_predictor(path: Path) -> Pipeline:
    if not hasattr(model := open_model(path), "predict"):
        raise ValueError(f"{path} holds a {type(model[-1]).__name__}, which does not predict.")
    if getattr(model[-1], "kernel", None) == "precomputed":
        raise ValueError(f"{path} has a precomputed kernel, which only svm-predict takes.")
    if _is_multilabel(model[-1]):
        raise ValueError(f"{path} gives several labels to a row; use it from Python.")
    return model


def estimator_of(model: Pipeline) -> Any:
    return getattr(model[-1], "best_estimator_", model[-1])


def _libsvm_lots(model: Pipeline, path: Path, labelled: bool) -> Iterator[tuple[Any, Array]]:
    """All the rows with their labels, or some at a time without."""
    first = model[0]
    ours = isinstance(first, SvmlightColumns)
    if not (ours or hasattr(first, "n_features_in_")) or hasattr(first, "feature_names_in_"):
        raise ValueError(f"The model needs a table or text, but {path} is read as a LIBSVM file.")
    reader = Reader(str(path), ours and first.zero_based, n_labels=1 if labelled else None)
    for X, y in _data.libsvm_lots(path, reader, None if labelled else LOT_BLOCKS):
        yield _fitted_to(model, X, path), y


def _fitted_to(model: Pipeline, X: Any, path: Path) -> Any:
    """As LIBSVM has it, a column that the model never saw counts in an RBF kernel's distances."""
    first, machine = model[0], model[-1]
    ours = isinstance(first, SvmlightColumns)
    width = first.width_ if ours else first.n_features_in_
    if X.shape[1] > width:
        if isinstance(machine, KernelMachine) and len(model) == 1 + ours:
            widen(machine, width := X.shape[1])
            if ours:
                first.set_params(dense=False).fit(X)
        else:
            warnings.warn(f"Ignored the columns of {path} past the model's {width}.", stacklevel=1)
    X.resize(X.shape[0], width)
    return X.toarray() if getattr(first, "with_mean", False) else X


def _kinds(model: Pipeline, table: Any) -> dict[str, str]:
    """The columns of a table that a model reads."""
    first = model[0]
    if isinstance(first, TableEncoder):
        return dict(first.kinds)
    if hasattr(first, "build_analyzer"):
        if len(texts := [name for name in table.features if table.kind(name) == TEXT]) != 1:
            raise ValueError(f"The model reads one column of text; {table.where} has {len(texts)}.")
        return {texts[0]: TEXT}
    if not hasattr(first, "feature_names_in_"):
        raise ValueError(f"The model's columns have no names to match with those of {table.where}.")
    return {name: table.kind(_data.find_label(table, name)) for name in first.feature_names_in_}


def _input(model: Pipeline, frame: Any, kinds: dict[str, str]) -> Any:
    frame = frame[list(kinds)]
    return frame.iloc[:, 0].tolist() if hasattr(model[0], "build_analyzer") else frame


def _opened(model: Pipeline, path: Path, spelling: dict[str, Any]) -> Any:
    return _data.opened(path, **spelling, case_sensitive=getattr(model[0], "case_sensitive", False))


def chunks(model: Pipeline, path: Path, **spelling: Any) -> Iterator[tuple[Any, list[str] | None]]:
    """Rows to predict, each lot with the names of its files if they come from a folder."""
    with _opened(model, path, spelling) as source:
        if isinstance(source, Path):
            yield from ((X, None) for X, _ in _libsvm_lots(model, source, labelled=False))
            return
        kinds, files = _kinds(model, source), {"file": TEXT} if path.is_dir() else {}
        for frame in source.chunks(kinds | files, _data.chunk_rows(kinds)):
            yield _input(model, frame, kinds), frame["file"].tolist() if files else None


def _as_classes(labels: Array, model: Pipeline, where: Path) -> Array:
    """Labels as the model spells them. A few that it does not know stay, to count as errors."""
    exact = getattr(model[0], "case_sensitive", False)
    classes = getattr(model, "classes_", np.array([-1, 1])).tolist()
    known = {key_of(label, exact): label for label in classes}
    known |= {label: label for label in classes}
    spelt = {label: known.get(label, known.get(key_of(label, exact))) for label in set(labels)}
    if strange := sorted(label for label in spelt if spelt[label] is None):
        n_rows = sum(spelt[label] is None for label in labels)
        message = (
            f"{where} has labels that the model does not know, in {n_rows:,} of {len(labels):,} "
            f"rows: {listed(strange, 5)}. The model's are {listed(classes, 5)}."
        )
        if 2 * n_rows > len(labels) or any(key_of(s).strip(_data.STRAYS) in known for s in strange):
            raise ValueError(f"{message} Spell them alike.")
        warnings.warn(f"{message} They count as errors.", stacklevel=1)
    return np.array([label if spelt[label] is None else spelt[label] for label in labels], object)


def labelled(model: Pipeline, path: Path, label: str | None, **spelling: Any) -> tuple[Any, ...]:
    """The rows, their labels in the model's terms, and what to call each row."""
    numeric = is_regressor(model)
    with _opened(model, path, spelling) as source:
        if isinstance(source, Path):
            ((X, y),) = _libsvm_lots(model, source, labelled=True)
            y, rows = y if numeric else _data.as_labels(y), np.arange(len(y)) + 1
        else:
            kinds, files = _kinds(model, source), {"file": TEXT} if path.is_dir() else {}
            label = label or (None if files else getattr(model[0], "label", None))
            label = _data.find_label(source, label)
            (frame,) = _data.labelled_chunks(source, kinds | files, label, numeric)
            X, y = _input(model, frame, kinds), frame[label].to_numpy()
            rows = frame["file"].to_numpy() if files else frame.index.to_numpy() + 1
    return X, y if numeric else _as_classes(y.tolist(), model, path), rows
