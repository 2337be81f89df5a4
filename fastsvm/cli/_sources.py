"""Data files of any size, as lots of labelled rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastsvm._typing import Array
from fastsvm.cli import _data, _files, _labels
from fastsvm.cli._spool import Spool
from fastsvm.io._lines import Block, Reader

MAX_CLASSES = 10_000
SHARDS_PER_CHUNK = 32
ONLY_CLASSES = "--stream learns only classes, not amounts."


class Source(NamedTuple):
    sample: _data.Examples  # one shuffled lot, for the choices that `train` makes
    spool: Spool  # whose lots are rows and their labels
    classes: Array
    counts: Array  # of rows, by class

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())


def _tally(tally: Counter[Any], labels: Mapping[Any, int], where: Any) -> None:
    tally.update(labels)
    if len(tally) > MAX_CLASSES:
        raise ValueError(f"{where} has over {MAX_CLASSES:,} different labels. {ONLY_CLASSES}")


def _source(
    spool: Spool, labels: Array, counts: Array, examples: Callable[[Any, Array], _data.Examples]
) -> Source:
    classes, places = np.unique(labels, return_inverse=True)
    X, y = next(spool.lots(np.random.RandomState(0)))
    return Source(examples(X, y), spool, classes, np.bincount(places, counts).astype(int))


def _libsvm_source(path: Path, stack: ExitStack) -> Source:
    reader, tally, n_entries = Reader(str(path)), Counter[float](), 0

    def shards() -> Iterator[Block]:
        nonlocal n_entries
        for block in _files.libsvm_blocks(path, reader):
            numbers, counts = np.unique(block.labels, return_counts=True)
            _tally(tally, dict(zip(numbers.tolist(), counts.tolist(), strict=True)), path)
            n_entries += len(block.indices)
            yield block

    def join(blocks: Iterable[Block]) -> tuple[Any, Array]:
        block = reader.join(blocks)
        return block.matrix(reader.width, reader.base), labels[numbers.searchsorted(block.labels)]

    spool = Spool(shards(), join, stack)
    _files.require_few_gaps(str(path), reader.width, n_entries)
    numbers, counts = map(np.array, zip(*sorted(tally.items()), strict=True))
    if _labels.too_various(len(numbers), counts.sum()):
        raise ValueError(f"Most labels of {path} occur once. {ONLY_CLASSES}")
    labels = _labels.as_labels(numbers)
    return _source(spool, labels, counts, lambda X, y: _data.libsvm_examples(X, y, reader))


def _table_source(
    table: Any, label: str | None, chosen: Mapping[Any, Sequence[str]], stack: ExitStack
) -> Source:
    import pandas as pd

    label, tally = _labels.find_label(table, label), Counter[str]()
    columns = _data.choose_columns(table, label, chosen)

    def shards() -> Iterator[Any]:
        n_rows = _files.chunk_rows(columns.kinds)
        frames = _labels.labelled_chunks(table, columns.kinds, label, numeric=False, n_rows=n_rows)
        for frame in frames:
            _tally(tally, frame[label].value_counts(sort=False).to_dict(), table.where)
            size = -(-n_rows // SHARDS_PER_CHUNK)
            yield from (frame.iloc[start : start + size] for start in range(0, len(frame), size))

    def join(frames: Iterable[Any]) -> tuple[Any, Array]:
        frame = pd.concat(list(frames), ignore_index=True)
        return frame, labels[spelt.get_indexer(frame.pop(label))]

    spool = Spool(shards(), join, stack)
    spelt, counts = pd.Index(list(tally), object, name=label), np.array(list(tally.values()))
    labels = _labels.as_classes(spelt, table, columns.notes, counts)
    return _source(spool, labels, counts, lambda X, y: _data.encoded(table, columns, X, y))


def read_source(path: Path, stack: ExitStack, **options: Any) -> Source:
    """Read a file once. Its rows can be read again until `stack` closes."""
    with _files.opened_to_learn(path, **options) as (file, chosen):
        if isinstance(file, Path):
            return _libsvm_source(file, stack)
        return _table_source(file, options["label"], chosen, stack)
