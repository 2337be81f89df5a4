"""Data files of every format, as examples to learn from."""

import json
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastsvm._typing import Array
from fastsvm.io import SvmlightColumns, TableEncoder
from fastsvm.io._cells import CATEGORY, NUMBER, TEXT, Spelling, key_of, listed, match_names
from fastsvm.io._encoders import spellings
from fastsvm.io._lines import Block, Reader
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
CHUNK_CELLS = 1 << 20  # of a table, at a time
TEXT_CELLS = 500  # that a text counts for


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


def libsvm_blocks(path: Path, reader: Reader) -> Iterator[Block]:
    """The rows of a file, which must have some, with finite labels if the reader wants labels."""
    n_rows = 0
    with reading(path) as stream:
        for block in reader.blocks(stream):
            if reader.n_labels and not (finite := np.isfinite(block.labels)).all():
                raise ValueError(f"{path}, row {n_rows + finite.argmin() + 1} has no finite label.")
            if len(block.counts):
                n_rows += len(block.counts)
                yield block
    if not n_rows or (reader.zero_based == "auto" and reader.most < 0):
        raise ValueError(f"{path} has no index:value entries. If it is a table, give its --format.")


def libsvm_lots(path: Path, reader: Reader, size: int | None = None) -> Iterator[tuple[Any, Array]]:
    """Rows and their labels, from `size` blocks at a time or from all, as wide as those so far."""
    blocks = libsvm_blocks(path, reader)
    for first in blocks:
        lot = reader.join(chain([first], islice(blocks, size and size - 1)))
        yield lot.matrix(reader.width, reader.base), lot.labels


def chunk_rows(kinds: Mapping[str, str]) -> int:
    """How many rows of a table with these columns to hold at once."""
    return (
        CHUNK_CELLS // (8 + sum(TEXT_CELLS if kind == TEXT else 1 for kind in kinds.values())) + 1
    )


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


def labelled_chunks(
    table: Any, kinds: Mapping[str, str], label: str, numeric: bool, n_rows: int | None = None
) -> Iterator[Any]:
    """The rows that have a label, as `table.chunks` gives them, with their numbers as the index."""
    n_seen = n_unlabelled = example = 0
    for frame in table.chunks({**kinds, label: NUMBER if numeric else CATEGORY}, n_rows):
        frame.index, n_seen = range(n_seen, n_seen + len(frame)), n_seen + len(frame)
        if table.holds_lists(label):
            items = {cell: _only_item(cell, table) for cell in frame[label].unique()}
            frame[label] = frame[label].map(items)
        if not numeric and 0 < (again := frame[label] == label).sum() < len(frame) / 10:
            row = again.idxmax() + 1
            raise ValueError(f"{table.where}, row {row} repeats the header; remove it.")
        known = frame[label].notna() if numeric else ~frame[label].isin(NO_LABEL)
        if not known.all():
            n_unlabelled, example = n_unlabelled + (~known).sum(), example or known.idxmin() + 1
            frame = frame[known]
        if len(frame):
            yield frame
    if n_unlabelled == n_seen:
        raise ValueError(f"{table.where} has no labels in its column {label!r}.")
    if n_unlabelled:
        warnings.warn(
            f"Left out {n_unlabelled:,} rows of {table.where} that have no label, such as row "
            f"{example}.",
            stacklevel=1,
        )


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


def as_classes(labels: Any, table: Any, notes: list[str], counts: Array | None = None) -> Array:
    """Each label in its usual spelling. It stands for one row, or for as many as `counts` says."""
    classes, places, respelt = spellings(labels, exact := table.spelling.case_sensitive, counts)
    sizes = np.bincount(places, counts)
    if respelt:
        notes.append(f"Took the labels {listed(respelt)} for other spellings.")
    keys = set(map(key_of, classes))
    if not exact and (strays := [k for k in keys if k != k.strip(STRAYS) in keys]):
        raise ValueError(
            f"{table.where} has the label {min(strays)!r}, and also the same without its "
            "punctuation. Spell them alike, or keep them apart with --case-sensitive."
        )
    if len(classes) > max(sizes.sum() / 2, MIN_ROWS_TO_JUDGE):
        raise ValueError(f"Most labels of {table.where} occur once; is {labels.name!r} the label?")
    if len(single := classes[sizes == 1]) and sizes.sum() >= MIN_ROWS_TO_JUDGE:
        warnings.warn(f"Only one row has each of the labels {listed(single, 5)}.", stacklevel=1)
    return classes[places]


def choose_columns(table: Any, label: str | None, chosen: Mapping[Any, Sequence[str]]) -> Columns:
    given = {table.names[k]: kind for kind, names in chosen.items() for k in _places(table, names)}
    names = [name for name in table.features if name != label and given.get(name, True)]
    kinds = {name: given.get(name) or table.kind(name) for name in names}
    return Columns(label, kinds, given, list(table.notes))


def encoded(table: Any, columns: Columns, frame: Any, y: Any) -> Examples:
    """The rows of `frame`, with an encoder for those of its columns that are of any use."""
    label, kinds, given, notes = columns
    for name in list(kinds):
        if name not in given and (reason := _reason_to_drop(name, frame[name], kinds[name])):
            notes.append(f"Ignored {name!r}: {reason}.")
            del kinds[name]
    if not kinds:
        raise ValueError(" ".join([f"{table.where} has no column to learn from.", *notes]))
    step = TableEncoder(kinds, label=label, case_sensitive=table.spelling.case_sensitive)
    return Examples(frame[list(kinds)], y, step, notes)


def _table_examples(
    table: Any, task: str | None, label: str | None, chosen: Mapping[Any, Sequence[str]]
) -> Examples:
    label = None if task == "outliers" and not label else find_label(table, label)
    columns = choose_columns(table, label, chosen)
    if label is None:
        (frame,), y = table.chunks(columns.kinds), None
    else:
        numeric = task == "regression" or (not task and _has_measured_labels(table, label))
        (frame,) = labelled_chunks(table, columns.kinds, label, numeric)
        y = frame[label].to_numpy() if numeric else as_classes(frame[label], table, columns.notes)
    return encoded(table, columns, frame, y)


def require_few_gaps(where: str, width: int, n_entries: int) -> None:
    if width > max(ANY_WIDTH, MAX_COLUMNS_PER_ENTRY * n_entries):
        raise ValueError(
            f"{where} has an index that makes {width:,} columns, for only {n_entries:,} entries. "
            "Number the columns without such gaps."
        )


def libsvm_examples(X: Any, y: Array, reader: Reader) -> Examples:
    notes = [f"Read LIBSVM columns numbered from {reader.base}."]
    return Examples(X, y, SvmlightColumns(zero_based=not reader.base), notes)


@contextmanager
def opened_to_learn(
    path: Path,
    *,
    label: str | None,
    categorical: Sequence[str],
    numeric: Sequence[str],
    text: Sequence[str],
    ignore: Sequence[str],
    **spelling: Any,
) -> Iterator[tuple[Any, dict[Any, Sequence[str]]]]:
    """What `opened` gives, and the columns that the user chose for each kind."""
    chosen = {CATEGORY: categorical, NUMBER: numeric, TEXT: text, None: ignore}
    with opened(path, **spelling) as source:
        if isinstance(source, Path) and (label or any(chosen.values())):
            raise ValueError(f"{path} is read as a LIBSVM file, whose columns have no names.")
        yield source, chosen


def read_examples(path: Path, task: str | None, *, ngrams: int, **options: Any) -> Examples:
    """`task` is "classification", "regression", "outliers", or None to go by the labels.

    `y` holds floats only for regression.
    """
    with opened_to_learn(path, **options) as (source, chosen):
        if not isinstance(source, Path):
            examples = _table_examples(source, task, options["label"], chosen)
            examples.step.set_params(ngrams=ngrams)
            return examples
    ((X, y),) = libsvm_lots(source, reader := Reader(str(source)))
    if X.shape[1] > ANY_WIDTH:
        row = X.indptr.searchsorted(X.indices.argmax(), "right")
        require_few_gaps(f"{path}, row {row}", X.shape[1], X.nnz)
    numbers = task == "regression" or (not task and _is_measured(y))
    return libsvm_examples(X, y if numbers else as_labels(y), reader)
