"""A data file as examples to learn from, with the first step of a pipeline for them."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fastsvm.io
from fastsvm._typing import Array
from fastsvm.cli import _files, _labels
from fastsvm.io._cells import CATEGORY, NUMBER, TEXT, key_of
from fastsvm.io._lines import Reader

ROW_NAMES = re.compile(r"id|index|row ?_?id|unnamed1|unnamed: 0|__index_level_0__").fullmatch


class Columns(NamedTuple):
    """Those of a table to learn from."""

    label: str | None
    kinds: dict[str, str]
    given: Collection[str]  # whose kinds the user chose
    notes: list[str]


class Examples(NamedTuple):
    X: Any
    y: Any
    step: Any  # the unfitted first step of a pipeline for X
    notes: list[str]


def choose_columns(table: Any, label: str | None, chosen: Mapping[Any, Sequence[str]]) -> Columns:
    """`chosen` has the columns that the user gave for each kind, and under None those to ignore."""
    given: dict[str, str | None] = {}
    for kind, wanted in chosen.items():
        for name in (table.names[place] for place in table.index.places(wanted)):
            if name == label and kind in (TEXT, None):
                raise ValueError(f"{name!r} is the label, so it cannot be text or be left out.")
            if given.setdefault(name, kind) != kind:
                raise ValueError(f"{name!r} is given as two kinds of column; choose one.")
    names = [name for name in table.features if name != label and given.get(name, True)]
    kinds = {name: given.get(name) or table.kind(name) for name in names}
    return Columns(label, kinds, given, list(table.notes))


def _reason_to_drop(frame: Any, name: str, kind: str, first: Any) -> str | None:
    """`first` is the column's first cell, which spares most columns a second look."""
    if kind == NUMBER and math.isnan(first) and frame[name].isna().all():
        return "it is empty"
    if kind != NUMBER and not first and (frame[name] == "").all():
        return "it is empty"
    if ROW_NAMES(key_of(name)) and kind != TEXT and frame[name].is_unique:
        return "it only names the rows"
    if kind == CATEGORY and _labels.too_various(frame[name].nunique(), len(frame)):
        return "most of its values occur once; --text or --categorical would keep it"
    return None


def encoded(table: Any, columns: Columns, frame: Any, y: Any) -> Examples:
    """The rows of `frame`, with an encoder for those of its columns that are of any use."""
    label, kinds, given, notes = columns
    first_row = dict(zip(frame.columns.tolist(), frame.iloc[0].tolist(), strict=True))
    for name, kind in list(kinds.items()):
        if name not in given and (reason := _reason_to_drop(frame, name, kind, first_row[name])):
            notes.append(f"Ignored {name!r}: {reason}.")
            del kinds[name]
    if not kinds:
        raise ValueError(" ".join([f"{table.where} has no column to learn from.", *notes]))
    step = fastsvm.io.TableEncoder(kinds, label=label, case_sensitive=table.spelling.case_sensitive)
    return Examples(frame.drop(columns=list(first_row.keys() - kinds.keys())), y, step, notes)


def table_examples(
    table: Any, task: str | None, label: str | None, chosen: Mapping[Any, Sequence[str]]
) -> Examples:
    label = None if task == "outliers" and not label else _labels.find_label(table, label)
    columns = choose_columns(table, label, chosen)
    if label is None:
        (frame,) = table.chunks(columns.kinds)
        return encoded(table, columns, frame, None)
    (frame,) = table.chunks(columns.kinds | {label: NUMBER if task == "regression" else CATEGORY})
    if not task and (amounts := _labels.amounts_in(table, frame[label], columns.kinds)) is not None:
        frame[label], task = amounts, "regression"
    (frame,) = _labels.with_labels(table, [frame], label)
    if task == "regression":
        return encoded(table, columns, frame, frame[label].to_numpy())
    return encoded(table, columns, frame, _labels.as_classes(frame[label], table, columns.notes))


def set_ngrams(step: Any, ngrams: int) -> None:
    if TEXT in getattr(step, "kinds", {}).values():
        step.set_params(ngrams=ngrams)
    elif ngrams > 1:
        raise ValueError("--ngrams is for text, and no column is read as text; see --text.")


def numbering(reader: Reader) -> str:
    return f"Read LIBSVM columns numbered from {reader.base}."


def libsvm_examples(X: Any, y: Array, reader: Reader) -> Examples:
    step = fastsvm.io.SvmlightColumns(zero_based=not reader.base)
    return Examples(X, y, step, [numbering(reader)])


def read_examples(path: Path, task: str | None, **options: Any) -> Examples:
    """`task` is "classification", "regression", "outliers", or None to go by the labels.

    `y` holds floats only for regression.
    """
    with _files.opened_to_learn(path, **options) as (source, chosen):
        if isinstance(source, Path):
            X, y, reader = _files.read_libsvm(source)
            return libsvm_examples(X, _labels.for_task(y, task), reader)
        return table_examples(source, task, options["label"], chosen)
