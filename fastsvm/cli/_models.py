"""Model files of every format, and data in the form that a fitted model takes."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

import fastsvm
from fastsvm._typing import Array
from fastsvm.cli import _files, _labels
from fastsvm.io import SvmlightColumns, TableEncoder
from fastsvm.io._cells import TEXT
from fastsvm.io._lines import Reader

LOT_BLOCKS = 16  # of a LIBSVM file, to predict at a time


def open_model(path: Path) -> Pipeline:
    """Any model as a pipeline, which starts with its columns if it is LIBSVM's."""
    if (form := _files.model_form(path)) == "libsvm":
        from fastsvm.io._libsvm import read_model

        machine, base = read_model(path, "auto", sort=True)
        columns = SvmlightColumns(zero_based=not base).fit(np.empty((0, machine.n_features_in_)))
        return Pipeline([("columns", columns), ("model", machine)])
    if not form and _files.suffix_of(path) in _files.FORMS:
        raise ValueError(f"{path} is not a fastsvm model. Give the model first, and then the data.")
    model = fastsvm.load_liblinear_model(path) if form == "liblinear" else fastsvm.load(path)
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


def classes_of(model: Pipeline) -> list[Any]:
    """A one-class model has -1 for an outlier."""
    return list(getattr(model, "classes_", np.array([-1, 1])).tolist())


def _libsvm_lots(model: Pipeline, path: Path, labelled: bool) -> Iterator[tuple[Any, Array]]:
    """All the rows with their labels, or some at a time without."""
    first = model[0]
    ours = isinstance(first, SvmlightColumns)
    if not (ours or hasattr(first, "n_features_in_")) or hasattr(first, "feature_names_in_"):
        raise ValueError(f"The model needs a table or text, but {path} is read as a LIBSVM file.")
    reader = Reader(str(path), ours and first.zero_based, n_labels=1 if labelled else None)
    for X, y in _files.libsvm_lots(path, reader, None if labelled else LOT_BLOCKS):
        yield _fitted_to(model, X, path), y


def _fitted_to(model: Pipeline, X: Any, path: Path) -> Any:
    """As LIBSVM has it, a column that the model never saw counts in an RBF kernel's distances."""
    first, machine = model[0], model[-1]
    ours = isinstance(first, SvmlightColumns)
    width = first.width_ if ours else first.n_features_in_
    if X.shape[1] > width:
        from fastsvm.svm._coefficients import widen
        from fastsvm.svm._machine import KernelMachine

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
        raise ValueError(
            f"The model's columns have no names to match with those of {table.where}. Give it a "
            "LIBSVM file, which `fastsvm convert` can write."
        )
    return {name: table.kind(_labels.find_label(table, name)) for name in first.feature_names_in_}


def _input(model: Pipeline, frame: Any, kinds: dict[str, str]) -> Any:
    if isinstance(model[0], TableEncoder):
        return frame.drop(columns=[name for name in frame.columns.tolist() if name not in kinds])
    frame = frame[list(kinds)]
    return frame.iloc[:, 0].tolist() if hasattr(model[0], "build_analyzer") else frame


def _minds_case(model: Pipeline) -> bool:
    return getattr(model[0], "case_sensitive", False)


def chunks(model: Pipeline, path: Path, **spelling: Any) -> Iterator[tuple[Any, list[str] | None]]:
    """Rows to predict, each lot with the names of its files if they come from a folder."""
    with _files.opened(path, case_sensitive=_minds_case(model), **spelling) as source:
        if isinstance(source, Path):
            yield from ((X, None) for X, _ in _libsvm_lots(model, source, labelled=False))
            return
        kinds, files = _kinds(model, source), {"file": TEXT} if path.is_dir() else {}
        for frame in source.chunks(kinds | files, _files.chunk_rows(kinds)):
            yield _input(model, frame, kinds), frame["file"].tolist() if files else None


def labelled(model: Pipeline, path: Path, label: str | None, **spelling: Any) -> tuple[Any, ...]:
    """The rows, their labels in the model's terms, and what to call each row."""
    numeric = is_regressor(model)
    with _files.opened(path, case_sensitive=_minds_case(model), **spelling) as source:
        if isinstance(source, Path):
            if label:
                raise ValueError(f"{path} is read as a LIBSVM file, whose columns have no names.")
            ((X, y),) = _libsvm_lots(model, source, labelled=True)
            y, rows = y if numeric else _labels.as_labels(y), np.arange(len(y)) + 1
        else:
            kinds, files = _kinds(model, source), {"file": TEXT} if path.is_dir() else {}
            label = label or (None if files else getattr(model[0], "label", None))
            label = _labels.find_label(source, label)
            (frame,) = _labels.labelled_chunks(source, kinds | files, label, numeric=numeric)
            X, y = _input(model, frame, kinds), frame[label].to_numpy()
            rows = frame["file"].to_numpy() if files else frame.index.to_numpy() + 1
    if not numeric:
        y = _labels.as_known(y, classes_of(model), path, case_sensitive=_minds_case(model))
    return X, y, rows
