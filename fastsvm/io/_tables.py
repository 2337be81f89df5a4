"""A CSV, TSV, Parquet or JSON file as DataFrames.

A sample settles what each column is, and a cell further down that does not fit is an error.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fastsvm._typing import Floats
from fastsvm.io import _cells
from fastsvm.io._blocks import Block, Column, Contents, trimmed, undecodable
from fastsvm.io._delimited import open_delimited
from fastsvm.io._numbers import NumberReader
from fastsvm.io._records import open_json, open_parquet
from fastsvm.io._sample import Sample
from fastsvm.io._streams import Pile, in_order, reading


class Part(NamedTuple):
    """The wanted columns of a block."""

    numbers: Floats
    strings: list[Column]
    fault: tuple[int, int, str] | None  # the row, place and text of a cell that is no number


def _open(path: Path, form: str, spelling: _cells.Spelling, stack: ExitStack) -> Contents:
    if form == "parquet":
        return open_parquet(path, stack)
    if form == "json":
        return open_json(path, spelling.encoding, stack)
    return open_delimited(stack.enter_context(reading(path)), str(path), spelling)


def _part(
    reader: NumberReader, numeric: list[int], others: list[int], load: Callable[[], Block]
) -> Part | None:
    if not (block := load()) or not (n_rows := len(block[0])):
        return None
    numbers, fault = reader.read([block[place] for place in numeric], n_rows), None
    if (wrong := np.isinf(numbers)).any():
        row, column = np.argwhere(wrong)[0]
        fault = row, numeric[column], str(block[numeric[column]][row])
    return Part(numbers, [trimmed(block[place]) for place in others], fault)


def _frame(parts: Iterator[Part], numeric: list[str], others: list[str], n_rows: int | None) -> Any:
    """The next parts as one, until it has `n_rows` rows or all."""
    numbers, strings, height = Pile(np.float64, generous=n_rows is None), [], 0
    for part in parts:
        numbers.add(part.numbers.ravel())
        strings.append(part.strings)
        height += len(part.numbers)
        if n_rows and height >= n_rows:
            break
    frame = pd.DataFrame(numbers.whole().reshape(height, len(numeric)), columns=numeric, copy=False)
    if not others:
        return frame
    columns = [pa.chunked_array(pieces) for pieces in zip(*strings, strict=True)]
    words = pa.table(columns, others).to_pandas(use_threads=False)
    return pd.concat([frame, words], axis=1) if numeric else words


class Table:
    """A file of the given `form`: "csv", "parquet" or "json". `stack` holds it open."""

    def __init__(self, path: Path, form: str, spelling: _cells.Spelling, stack: ExitStack) -> None:
        self.where, self.spelling, self.notes = str(path), spelling, list[str]()
        with self._explained():
            contents = _open(path, form, spelling, stack)
            blocks = (load() for load in contents.loaders)
            if not (first := next((block for block in blocks if block and len(block[0])), None)):
                raise _cells.NoRows(f"{path} has no rows.")
        self._loaders = chain([lambda: first], contents.loaders)
        self.names = [name.strip() or f"unnamed{k + 1}" for k, name in enumerate(contents.names)]
        self.features, self._places = self.names, {name: k for k, name in enumerate(self.names)}
        self.index = _cells.NameIndex(self.names, self.where, spelling.case_sensitive)
        self._sample = Sample(first, self.names, self.where, doubt_points=contents.separator == ";")
        if contents.n_titles:
            self.notes.append(f"Skipped {contents.n_titles} lines above the table.")

    def holds_lists(self, name: str) -> bool:
        return self._sample.holds_lists(self._places[name])

    def kind(self, name: str) -> str:
        """What a column seems to hold."""
        return self._sample.kind(self._places[name])

    def chunks(self, kinds: Mapping[str, str], n_rows: int | None = None) -> Iterator[Any]:
        """DataFrames of about `n_rows` rows, or one of all, with the columns that `kinds` names.

        Numbers are floats, with NaN where missing. The rest are strings without padding. A table
        can be read only once.
        """
        numeric = [name for name, kind in kinds.items() if kind == _cells.NUMBER]
        others = [name for name, kind in kinds.items() if kind != _cells.NUMBER]
        parts = self._parts(self.index.places(numeric), self.index.places(others))
        for first in parts:
            frame = _frame(chain([first], parts), numeric, others, n_rows)
            if not n_rows or len(frame) < 2 * n_rows:
                yield frame
            else:
                yield from (frame.iloc[at : at + n_rows] for at in range(0, len(frame), n_rows))

    def numbers_in(self, cells: Any, beside: Sequence[str]) -> Floats:
        """A column of strings from `chunks` as numbers, with infinity for those that are none.

        The numeric columns `beside` it may show the decimal mark.
        """
        places, others = self.index.places([cells.name]), self.index.places(beside)
        reader = self._sample.number_reader(places, self.spelling.decimal, others)
        column = pa.table([cells], ["cells"])[0].combine_chunks()
        return reader.read([column.cast(pa.string())], len(column))[:, 0]

    def _parts(self, numeric: list[int], others: list[int]) -> Iterator[Part]:
        reader, start = self._sample.number_reader(numeric, self.spelling.decimal), 0
        job = partial(_part, reader, numeric, others)
        with self._explained():
            for part in filter(None, in_order(job, self._loaders, None, n_serial=0)):
                if part.fault:
                    row, place, cell = part.fault
                    raise ValueError(
                        f"{self.where}, row {start + row + 1}, column {self.names[place]!r}: "
                        f"{cell.strip()[:40]!r} is not a plain, finite number. Correct it, or "
                        "train with --categorical or --ignore for this column."
                    )
                start += len(part.numbers)
                yield part

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise undecodable(self.where, self.spelling.encoding, error) from error
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"{self.where} cannot be read: {error}") from error
