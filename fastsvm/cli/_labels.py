"""A file's labels: which column has them, and which classes or amounts they stand for."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastsvm._levels import number_objects
from fastsvm._typing import Array
from fastsvm.io._cells import CATEGORY, NUMBER, key_of, listed
from fastsvm.io._survey import distinct, usual_spellings

LABEL_NAMES = ("label", "labels", "target", "class")
ONE_LABEL = "This command takes one label for a row; for several, use OneVsRestClassifier."
STRAYS = ".,;'\""
NO_LABEL = ("", "?")
MIN_ROWS_TO_JUDGE = 30  # whether a column's values are too various to learn from
FEW_CLASSES = 20
RARE = 0.1  # the share of labels that occur once, above which whole numbers are amounts


def find_label(table: Any, label: str | None) -> str:
    if label is None:
        keys = {name: key_of(name) for name in table.names}
        usual = [name for name, key in keys.items() if key in LABEL_NAMES]
        usual = usual or [name for name, key in keys.items() if key == "y"]
        if len(usual) != 1:
            raise ValueError(
                f"Name the label column with --label, as in --label {table.names[-1]!r}. "
                f"{table.where} has {listed(table.names)}."
            )
        label = usual[0]
    return str(table.names[table.index.places([label])[0]])


def too_various(n_distinct: int, n_rows: int) -> bool:
    """Whether most values occur once."""
    return n_distinct > max(n_rows / 2, MIN_ROWS_TO_JUDGE)


def _are_amounts(numbers: Array) -> bool:
    """Whether labels are amounts to estimate, not classes."""
    values, counts = np.unique(numbers, return_counts=True)
    return len(values) > FEW_CLASSES and bool((values % 1).any() or np.mean(counts == 1) > RARE)


def as_labels(numbers: Array) -> Array:
    """Numbers as classes: integers if they all are, and otherwise as they would be typed."""
    if (numbers == numbers.round().clip(-(2**53), 2**53)).all():
        return numbers.astype(np.int64)
    return np.array([str(number).removesuffix(".0") for number in numbers.tolist()], object)


def for_task(numbers: Array, task: str | None) -> Array:
    """A LIBSVM file's labels, which stay floats only for regression."""
    amounts = task == "regression" or (not task and _are_amounts(numbers))
    return numbers if amounts else as_labels(numbers)


def amounts_in(table: Any, cells: Any, kinds: Mapping[str, str]) -> Array | None:
    """A column of labels as numbers, if they are amounts. `kinds` has the other columns."""
    if table.holds_lists(cells.name) or table.kind(cells.name) != NUMBER:
        return None
    if cells.nunique() <= FEW_CLASSES:
        return None
    numbers: Array = table.numbers_in(cells, [name for name in kinds if kinds[name] == NUMBER])
    if np.isinf(numbers).any():  # some are words, so all are classes
        return None
    return numbers if _are_amounts(numbers[~np.isnan(numbers)]) else None


def _only_item(cell: str, table: Any) -> str:
    """The label in a list of at most one, as JSON or a spreadsheet has that."""
    try:
        items = json.loads(cell, parse_float=str, parse_int=str)
    except ValueError:
        items = cell[1:-1].split(", ")
    if not isinstance(items, list) or len(items) > 1:
        raise ValueError(f"{table.where} has a row labelled {cell[:60]}. {ONE_LABEL}")
    return str(items[0]) if items else ""


def labelled_chunks(
    table: Any, kinds: Mapping[str, str], label: str, *, numeric: bool, n_rows: int | None = None
) -> Iterator[Any]:
    """As `table.chunks`, for the rows that have a label."""
    frames = table.chunks({**kinds, label: NUMBER if numeric else CATEGORY}, n_rows)
    return with_labels(table, frames, label)


def with_labels(table: Any, frames: Iterable[Any], label: str) -> Iterator[Any]:
    """The rows that have a label, with their numbers as the index."""
    n_seen = n_unlabelled = example = 0
    for frame in frames:
        frame.index, n_seen = range(n_seen, n_seen + len(frame)), n_seen + len(frame)
        if table.holds_lists(label):
            items = {cell: _only_item(cell, table) for cell in frame[label].unique()}
            frame[label] = frame[label].map(items)
        numeric = frame[label].dtype == np.float64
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


def as_classes(labels: Any, table: Any, notes: list[str], counts: Array | None = None) -> Array:
    """Each label in its usual spelling. It stands for one row, or for as many as `counts` says."""
    (places, values), exact = distinct(labels), table.spelling.case_sensitive
    tally = dict(zip(values, np.bincount(places, counts).tolist(), strict=True))
    usual = np.array(list(usual_spellings(tally, exact).values()), object)
    classes, merged = np.unique(usual, return_inverse=True)
    sizes = np.bincount(merged, list(tally.values()))
    if respelt := sorted(tally.keys() - set(classes)):
        notes.append(f"Took the labels {listed(respelt)} for other spellings.")
    keys = set(map(key_of, classes))
    if not exact and (strays := [k for k in keys if k != k.strip(STRAYS) in keys]):
        raise ValueError(
            f"{table.where} has the label {min(strays)!r}, and also the same without its "
            "punctuation. Spell them alike, or keep them apart with --case-sensitive."
        )
    if too_various(len(classes), sizes.sum()):
        raise ValueError(f"Most labels of {table.where} occur once; is {labels.name!r} the label?")
    if len(single := classes[sizes == 1]) and sizes.sum() >= MIN_ROWS_TO_JUDGE:
        warnings.warn(f"Only one row has each of the labels {listed(single, 5)}.", stacklevel=1)
    return usual[places]


def as_known(labels: Array, classes: list[Any], where: Path, *, case_sensitive: bool) -> Array:
    """Labels as a model spells its `classes`. A few others stay, to count as errors."""
    known = {key_of(label, case_sensitive): label for label in classes}
    known |= {label: label for label in classes}
    places, found = number_objects(labels.astype(object))
    spelt = [known.get(label, known.get(key_of(label, case_sensitive))) for label in found]
    if strange := [k for k, label in enumerate(spelt) if label is None]:
        n_rows, names = np.isin(places, strange).sum(), sorted(found[k] for k in strange)
        message = (
            f"{where} has labels that the model does not know, in {n_rows:,} of {len(labels):,} "
            f"rows: {listed(names, 5)}. The model's are {listed(classes, 5)}."
        )
        if 2 * n_rows > len(labels) or any(key_of(name).strip(STRAYS) in known for name in names):
            raise ValueError(f"{message} Spell them alike.")
        warnings.warn(f"{message} They count as errors.", stacklevel=1)
        for k in strange:
            spelt[k] = found[k]
    return np.array(spelt, object)[places]
