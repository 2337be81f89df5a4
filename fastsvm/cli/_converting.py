"""`fastsvm convert`. Models and tables need scikit-learn, so only their functions import it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastsvm
from fastsvm._levels import number_objects
from fastsvm._typing import Array, Matrix
from fastsvm.cli import _data, _files
from fastsvm.cli._output import show
from fastsvm.io._cells import FITS
from fastsvm.io._lines import write_csv
from fastsvm.io._streams import writing

READING = ("label", "form", *_files.TABLE_OPTIONS)
KINDS = ("categorical", "numeric", "text", "ignore")
UNWRITTEN = (".tsv", ".tab", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", *_files.REFUSED)


class Encoded(NamedTuple):
    X: Matrix
    y: Array
    classes: list[Any]
    notes: list[str]


def _convert_model(source: Path, target: Path, to: str) -> dict[str, Any]:
    from fastsvm.cli._models import open_model

    model = open_model(source)
    bare = len(model) == 1 + isinstance(model[0], fastsvm.io.SvmlightColumns)
    zero_based = getattr(model[0], "zero_based", False)
    if to == "fastsvm":
        fastsvm.save(model if zero_based or not bare else model[-1], target)
    elif to == "csv":
        raise ValueError(f"{source} is a model, which cannot become CSV.")
    elif not bare:
        raise ValueError(
            f"{source} encodes or scales its data, which a {to} file cannot. Convert the data with "
            "--like, and train on that with --no-scale."
        )
    elif to == "libsvm":
        fastsvm.save_libsvm_model(model[-1], target, zero_based=zero_based)
    elif zero_based:
        raise ValueError(f"{source} numbers its columns from 0, which LIBLINEAR does not allow.")
    else:
        fastsvm.save_liblinear_model(model[-1], target)
    return {"model": type(model[-1]).__name__}


def _encoded_like(path: Path, source: Path, options: dict[str, Any]) -> Encoded:
    from fastsvm.cli import _models

    given = [name for name in (*KINDS, "case_sensitive") if options[name]]
    if given := given + ["ngrams"] * (options["ngrams"] > 1):
        raise ValueError(
            f"--{given[0].replace('_', '-')} does not go with --like, whose model decides."
        )
    model = _models.open_predictor(path)
    X, y, _ = _models.labelled(model, source, **{name: options[name] for name in READING})
    X = model[:-1].transform(X) if len(model) > 1 else X
    if hasattr(X, "columns"):
        raise ValueError(f"{path} takes categories as they are, so it has no encoding to share.")
    return Encoded(X, y, _models.classes_of(model), [])


def _encoded(path: Path, *, ngrams: int, **options: Any) -> Encoded:
    with _files.opened_to_learn(path, **options) as (source, chosen):
        if isinstance(source, Path):
            X, y, reader = _files.read_libsvm(source)
            return Encoded(X, y, [], [_data.numbering(reader)])
        X, y, encoder, notes = _data.table_examples(source, None, options["label"], chosen)
    from fastsvm.cli._choices import describe

    _data.set_ngrams(encoder, ngrams)
    X = encoder.set_params(numbers="raw").fit_transform(X)
    notes += [*describe(encoder), "For a second file with the same columns, use --like."]
    return Encoded(X, y, sorted(set(y)) if y.dtype == object else [], notes)


def _numbered(y: Array, classes: list[Any]) -> tuple[Array, dict[str, Any]]:
    """Labels as numbers, with the key to them if they were words. An unknown word becomes -1."""
    if y.dtype != object or all(FITS["."](str(label)) for label in classes):
        return y.astype(np.float64), {}
    key = {label: number for number, label in enumerate(classes)}
    places, found = number_objects(y)
    return np.array([key.get(label, -1) for label in found], float)[places], {"labels": key}


def _convert_data(
    source: Path, target: Path, to: str, like: Path | None, options: dict[str, Any]
) -> dict[str, Any]:
    if to not in ("libsvm", "liblinear", "csv"):
        raise ValueError(f"{source} is not a model, so it can become only LIBSVM data or CSV.")
    data = _encoded_like(like, source, options) if like else _encoded(source, **options)
    (y, key), (n_rows, width) = _numbered(data.y, data.classes), data.X.shape
    if to == "csv":
        with writing(target) as stream:
            write_csv(stream, data.X, y)
    else:
        fastsvm.dump_svmlight_file(data.X, y, target)
    return {"rows": n_rows, "features": width, **key, "notes": data.notes}


def convert(
    source: Path, target: Path, to: str | None, like: Path | None, as_json: bool, **options: Any
) -> None:
    _files.protect({"source": source, "model": like}, target)
    suffix = _files.suffix_of(target)
    if not to and suffix in UNWRITTEN:
        raise ValueError(f"convert writes models, LIBSVM data and .csv, but not {suffix}.")
    to = to or (suffix[1:] if suffix in (".csv", ".libsvm", ".liblinear") else None)
    if _files.model_form(source):
        report = _convert_model(source, target, to := to or "fastsvm")
    else:
        report = _convert_data(source, target, to := to or "libsvm", like, options)
    show({**report, "format": to, "saved": target}, as_json)
