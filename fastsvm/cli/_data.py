"""Data files of every format, as examples to learn from."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastsvm._typing import Array
from fastsvm.io import SvmlightColumns, TableEncoder
from fastsvm.io._cells import CATEGORY, NUMBER, TEXT, Spelling, key_of, listed, match_names
from fastsvm.io._encoders import spellings
from fastsvm.io._lines import Reader
from fastsvm.io._streams import COMPRESSORS, reading

FORMS = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], "libsvm"),
}
STARTS = {  # of a file whose name does not say
    rb"\APAR1": "parquet",
    rb"\A\W{0,9}\{\s*\"": "json",
    rb"(?m)^([-+.,\deE]*[ \t]+)?(qid|\d+):[-+.\d]+([ \t]|\r?$)": "libsvm",
    rb"(?m)^[^#\n:]*[,;|\t]": "csv",
}
LABEL_NAMES = ("label", "labels", "target", "class")
ROW_NAMES = re.compile(r"id|index|row ?_?id|unnamed1|unnamed: 0").fullmatch
ONE_LABEL = "This command takes one label for a row; for several, use OneVsRestClassifier."
STRAYS = ".,;'\""
NO_LABEL = ("", "?")
MIN_ROWS_TO_JUDGE = 30  # whether a column's values are too various to learn from
FEW_CLASSES = 20
RARE = 0.1  # the share of labels that occur once, above which whole numbers are amounts
# A model has numbers for every column, so an index far beyond the data is taken for a mistake.
ANY_WIDTH, MAX_COLUMNS_PER_ENTRY = 1 << 24, 100


class Examples(NamedTuple):
    X: Any
    y: Any
    step: Any  # the unfitted first step of a pipeline for X
    notes: list[str]


def suffix_of(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSORS else path).suffix.lower()


def start_of(path: Path) -> bytes:
    """The first bytes of a file, or none of a pipe, which could not be read again."""
    if not path.is_file():
        return b""
    with reading(path) as stream:
        return bytes(stream.read(1 << 16)).removeprefix(b"\xef\xbb\xbf")


@contextmanager
def opened(path: Path, form: str | None = None, **spelling: Any) -> Iterator[Any]:
    """A `Table` or a `TextFolder`; or, for a LIBSVM file, its path."""
    path = Path("/dev/stdin") if path == Path("-") else path
    if path.is_dir():
        from fastsvm.io._folders import TextFolder

        yield TextFolder(path, Spelling(**spelling))
        return
    if suffix_of(path) in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"{path} is a spreadsheet; save it as CSV.")
    form, start = form or FORMS.get(suffix_of(path)), start_of(path)
    form = form or next((f for pattern, f in STARTS.items() if re.search(pattern, start)), None)
    if form == "libsvm" or not (form or spelling.get("separator")):
        yield path
        return
    from fastsvm.io._tables import Table

    with ExitStack() as stack:
        yield Table(path, form or "csv", Spelling(**spelling), stack)


def read_libsvm(path: Path, zero_based: bool | str, *, labelled: bool) -> tuple[Any, Array, bool]:
    """The rows, their labels, and whether the file is numbered from 0."""
    reader = Reader(str(path), zero_based, n_labels=1 if labelled else None)
    with reading(path) as stream:
        block = reader.read(stream)
    if not len(block.indices if zero_based == "auto" else block.counts):
        raise ValueError(f"{path} has no index:value entries. If it is a table, give its --format.")
    if labelled and not np.isfinite(block.labels).all():
        raise ValueError(
            f"{path}, row {np.isfinite(block.labels).argmin() + 1} has no finite label."
        )
    return block.matrix(reader.width, reader.base), block.labels, not reader.base


def as_labels(numbers: Array) -> Array:
    """Numbers as classes: integers if they all are, and otherwise as they would be typed."""
    if (numbers == numbers.round().clip(-(2**53), 2**53)).all():
        return numbers.astype(np.int64)
    return np.array([str(number).removesuffix(".0") for number in numbers.tolist()], object)


def find_label(table: Any, label: str | None) -> str:
    if label is None:
        usual = [name for name in table.names if key_of(name) in LABEL_NAMES]
        usual = usual or [name for name in table.names if key_of(name) == "y"]
        if len(usual) != 1:
            raise ValueError(f"Name the label column with --label: one of {listed(table.names)}.")
        label = usual[0]
    return str(table.names[_places(table, [label])[0]])


def _places(table: Any, names: Sequence[str]) -> list[int]:
    return match_names(names, table.names, table.where, table.spelling.case_sensitive)


def _only_item(cell: str, table: Any) -> str:
    """The label in a list of at most one, as JSON or DuckDB writes that."""
    try:
        items = json.loads(cell, parse_float=str, parse_int=str)
    except ValueError:
        items = cell[1:-1].split(", ")
    if not isinstance(items, list) or len(items) > 1:
        raise ValueError(f"{table.where} has a row labelled {cell[:60]}. {ONE_LABEL}")
    return str(items[0]) if items else ""


def labelled_rows(table: Any, kinds: Mapping[str, str], label: str, numeric: bool) -> Any:
    """The rows that have a label, which keep their numbers as the index."""
    (frame,) = table.chunks({**kinds, label: NUMBER if numeric else CATEGORY})
    if table.holds_lists(label):
        frame[label] = frame[label].map({c: _only_item(c, table) for c in frame[label].unique()})
    known = frame[label].notna() if numeric else ~frame[label].isin(NO_LABEL)
    if not known.any():
        raise ValueError(f"{table.where} has no labels in its column {label!r}.")
    if not known.all():
        warnings.warn(
            f"Left out {(~known).sum():,} rows of {table.where} that have no label, such as row "
            f"{known.argmin() + 1}.",
            stacklevel=1,
        )
    if not numeric and (again := frame[label] == label).any() and again.sum() < len(frame) / 10:
        raise ValueError(f"{table.where}, row {again.argmax() + 1} repeats the header; remove it.")
    return frame if known.all() else frame[known]


def _is_measured(numbers: Array) -> bool:
    """Whether labels are amounts to estimate, not classes."""
    values, counts = np.unique(numbers, return_counts=True)
    return len(values) > FEW_CLASSES and bool((values % 1).any() or np.mean(counts == 1) > RARE)


def _has_measured_labels(table: Any, label: str) -> bool:
    if table.holds_lists(label) or table.kind(label) != NUMBER:
        return False
    try:
        return _is_measured(next(table.chunks({label: NUMBER}))[label].dropna().to_numpy())
    except ValueError:  # some are not numbers, so they are classes
        return False


def _reason_to_drop(name: str, column: Any, kind: str) -> str | None:
    if (np.isnan(column.to_numpy()) if kind == NUMBER else column == "").all():
        return "it is empty"
    if ROW_NAMES(key_of(name)) and kind != TEXT and column.is_unique:
        return "it only names the rows"
    if kind == CATEGORY and column.nunique() > max(len(column) / 2, MIN_ROWS_TO_JUDGE):
        return "most of its values occur once; --text or --categorical would keep it"
    return None


def _classes(labels: Any, table: Any, notes: list[str]) -> Array:
    """Each row's label, in its usual spelling."""
    classes, places, respelt = spellings(labels, exact := table.spelling.case_sensitive)
    if respelt:
        notes.append(f"Took the labels {listed(respelt)} for other spellings.")
    keys = set(map(key_of, classes))
    if not exact and (strays := [k for k in keys if k != k.strip(STRAYS) in keys]):
        raise ValueError(
            f"{table.where} has the label {min(strays)!r}, and also the same without its "
            "punctuation. Spell them alike, or keep them apart with --case-sensitive."
        )
    if len(classes) > max(len(places) / 2, MIN_ROWS_TO_JUDGE):
        raise ValueError(f"Most labels of {table.where} occur once; is {labels.name!r} the label?")
    if len(single := classes[np.bincount(places) == 1]) and len(places) >= MIN_ROWS_TO_JUDGE:
        warnings.warn(f"Only one row has each of the labels {listed(single, 5)}.", stacklevel=1)
    return classes[places]


def _table_examples(
    table: Any, task: str | None, label: str | None, chosen: Mapping[Any, Sequence[str]]
) -> Examples:
    given = {table.names[k]: kind for kind, names in chosen.items() for k in _places(table, names)}
    label = None if task == "outliers" and not label else find_label(table, label)
    names = [name for name in table.features if name != label and given.get(name, True)]
    kinds, notes = {name: given.get(name) or table.kind(name) for name in names}, list(table.notes)
    if label is None:
        (frame,), y = table.chunks(kinds), None
    else:
        numeric = task == "regression" or (not task and _has_measured_labels(table, label))
        frame = labelled_rows(table, kinds, label, numeric)
        y = frame[label].to_numpy()
        if not numeric:
            y = _classes(frame[label], table, notes)
    for name in names:
        if name not in given and (reason := _reason_to_drop(name, frame[name], kinds[name])):
            notes.append(f"Ignored {name!r}: {reason}.")
            del kinds[name]
    if not kinds:
        raise ValueError(" ".join([f"{table.where} has no column to learn from.", *notes]))
    step = TableEncoder(kinds, label=label, case_sensitive=table.spelling.case_sensitive)
    return Examples(frame[list(kinds)], y, step, notes)


def read_examples(
    path: Path,
    task: str | None,
    *,
    label: str | None,
    categorical: Sequence[str],
    numeric: Sequence[str],
    text: Sequence[str],
    ignore: Sequence[str],
    ngrams: int,
    **spelling: Any,
) -> Examples:
    """`task` is "classification", "regression", "outliers", or None to go by the labels.

    `y` holds floats only for regression.
    """
    chosen = {CATEGORY: categorical, NUMBER: numeric, TEXT: text, None: ignore}
    with opened(path, **spelling) as source:
        if not isinstance(source, Path):
            examples = _table_examples(source, task, label, chosen)
            examples.step.set_params(ngrams=ngrams)
            return examples
    if label or any(chosen.values()):
        raise ValueError(f"{path} is read as a LIBSVM file, whose columns have no names.")
    X, y, zero_based = read_libsvm(source, "auto", labelled=True)
    if X.shape[1] > max(ANY_WIDTH, MAX_COLUMNS_PER_ENTRY * X.nnz):
        row = X.indptr.searchsorted(X.indices.argmax(), "right")
        raise ValueError(
            f"{path}, row {row} has an index that makes {X.shape[1]:,} columns, for only {X.nnz:,} "
            "entries. Number the columns without such gaps."
        )
    numbers = task == "regression" or (not task and _is_measured(y))
    notes = [f"Read LIBSVM columns numbered from {1 - zero_based}."]
    return Examples(
        X, y if numbers else as_labels(y), SvmlightColumns(zero_based=zero_based), notes
    )
