"""`fastsvm convert`."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from fastsvm._typing import Array, Matrix
from fastsvm.cli import _data, _models
from fastsvm.cli._output import show
from fastsvm.cli._training import describe
from fastsvm.io import (
    SvmlightColumns,
    TableEncoder,
    dump_svmlight_file,
    save,
    save_liblinear_model,
    save_libsvm_model,
)
from fastsvm.io._cells import FITS
from fastsvm.io._header import dense
from fastsvm.io._streams import writing

BLOCK_CELLS = 1 << 20


def _convert_model(source: Path, target: Path, to: str) -> dict[str, Any]:
    model = _models.open_model(source)
    bare = len(model) == 1 + isinstance(model[0], SvmlightColumns)
    zero_based = getattr(model[0], "zero_based", False)
    if to == "fastsvm":
        save(model if zero_based or not bare else model[-1], target)
    elif to == "csv":
        raise ValueError(f"{source} is a model, which cannot become CSV.")
    elif not bare:
        raise ValueError(
            f"{source} encodes or scales its data, which a {to} file cannot. Convert the data with "
            "--like, and train on that with --no-scale."
        )
    elif to == "libsvm":
        save_libsvm_model(model[-1], target, zero_based=zero_based)
    elif zero_based:
        raise ValueError(f"{source} numbers its columns from 0, which LIBLINEAR does not allow.")
    else:
        save_liblinear_model(model[-1], target)
    return {"model": type(model[-1]).__name__}


def _numbered(y: Array, classes: Any) -> tuple[Array, dict[str, Any]]:
    """Labels as numbers, with the key to them if they were words."""
    if y.dtype != object or all(FITS["."](str(label)) for label in classes):
        return y.astype(np.float64), {}
    key = {label: number for number, label in enumerate(classes)}
    return np.array([key.get(label, -1) for label in y]), {"labels": key}


def _write_csv(X: Matrix, y: Array, target: Path) -> None:
    height = 1 + BLOCK_CELLS // X.shape[1]
    with writing(target) as stream:
        stream.write(",".join(["label", *(f"x{k + 1}" for k in range(X.shape[1]))]).encode())
        for start in range(0, len(y), height):
            rows = np.column_stack([y[start : start + height], dense(X[start : start + height])])
            text = "".join("\n" + ",".join(map(repr, row)) for row in rows.tolist())
            stream.write((text + "\n").replace(".0,", ",").replace(".0\n", "\n")[:-1].encode())
        stream.write(b"\n")


def _convert_data(
    source: Path, target: Path, to: str, like: Path | None, options: dict[str, Any]
) -> dict[str, Any]:
    if to not in ("libsvm", "liblinear", "csv"):
        raise ValueError(f"{source} is not a model, so it can become only LIBSVM data or CSV.")
    if like:
        model, notes = _models.open_predictor(like), list[str]()
        known = {"label", "form", "separator", "decimal", "header", "encoding"}
        X, y, _ = _models.labelled(model, source, **{name: options[name] for name in known})
        X = model[:-1].transform(X) if len(model) > 1 else X
        if hasattr(X, "columns"):
            raise ValueError(
                f"{like} takes categories as they are, so it has no encoding to share."
            )
        classes = [] if is_regressor(model) else getattr(model, "classes_", [-1, 1])
    else:
        X, y, step, notes = _data.read_examples(source, None, **options)
        classes = np.unique(y)
        if isinstance(step, TableEncoder):
            X = step.set_params(numbers="raw").fit_transform(X)
            notes += [*describe(step), "For a second file with the same columns, use --like."]
    y, key = _numbered(y, classes)
    if to == "csv":
        _write_csv(X, y, target)
    else:
        dump_svmlight_file(X, y, target)
    return {"rows": X.shape[0], "features": X.shape[1], **key, "notes": notes}


def convert(
    source: Path, target: Path, to: str | None, like: Path | None, as_json: bool, **options: Any
) -> None:
    suffix = _data.suffix_of(target)
    if not to and suffix in _data.FORMS.keys() - {".csv", ".svm", ".libsvm", ".svmlight"}:
        raise ValueError(f"Data can be written as LIBSVM or .csv, but not as {suffix}.")
    to = to or (suffix[1:] if suffix in (".csv", ".libsvm", ".liblinear") else None)
    if _models.form_of(source):
        report = _convert_model(source, target, to := to or "fastsvm")
    else:
        report = _convert_data(source, target, to := to or "libsvm", like, options)
    show({**report, "format": to, "saved": target}, as_json)
