"""Columns of cells as numbers: NaN where one is missing, and infinity where it is no number."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastsvm import _parse
from fastsvm._typing import Array, Floats
from fastsvm.io._blocks import Column, holds_strings, trimmed
from fastsvm.io._cells import GROUP_MARKS, MISSING_NUMBER, NUMBERS, UNGROUPED

MISSING_WORDS = np.array([word.encode() for word in MISSING_NUMBER], "S8").view(np.uint64)


def plain_numbers(columns: Sequence[Column], mark: str) -> tuple[Floats, Array]:
    """A matrix, and which of its columns are unfinished because a cell is oddly spelt."""
    if not holds_strings(columns[0]):
        arrays = [column.to_numpy(zero_copy_only=False) for column in columns]
        return np.stack(arrays, axis=1, dtype=np.float64), np.zeros(len(columns), bool)
    cells = pa.concat_arrays(columns)
    _, starts, text = cells.buffers()
    return _parse.plain_numbers(
        np.frombuffer(starts, np.intc, len(cells) + 1),
        np.frombuffer(text, np.uint8),
        len(columns),
        ord(mark),
        MISSING_WORDS,
    )


def _spelt_numbers(column: Column, mark: str | None) -> Floats:
    """Numbers in any spelling, with thousands marks too if the decimal `mark` is known."""
    cells = trimmed(column)
    fits = pc.match_substring_regex(cells, f"^(?:{NUMBERS[mark] if mark else UNGROUPED})$")
    missing = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_NUMBER))
    bare = pc.replace_substring_regex(cells, f"[+{GROUP_MARKS[mark or '.']}]", "")
    bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")
    words = pc.if_else(fits, bare, pc.if_else(missing, "nan", "inf"))
    numbers: Floats = words.cast(pa.float64()).to_numpy()
    return numbers


class NumberReader:
    """Reads columns like those of `sample`, whose decimal marks `find_marks` gives.

    That takes a look at each column. So if the sample is `plain`, and thus has no decimal comma,
    it waits until a cell needs it.
    """

    def __init__(
        self, sample: Sequence[Column], find_marks: Callable[[], list[str | None]], *, plain: bool
    ) -> None:
        self._marks, self._groups = cache(find_marks), dict[str | None, list[int]]()
        marks = [None] * len(sample) if plain else self._marks()
        for place, (column, mark) in enumerate(zip(sample, marks, strict=True)):
            group = (mark or ".") if holds_strings(column) else None
            self._groups.setdefault(group, []).append(place)

    def read(self, columns: Sequence[Column], n_rows: int) -> Floats:
        matrix = np.empty((n_rows, len(columns)))
        for mark, places in self._groups.items():
            some, odd = plain_numbers([columns[place] for place in places], mark or ".")
            for k in np.flatnonzero(odd):
                some[:, k] = _spelt_numbers(columns[places[k]], self._marks()[places[k]])
            if len(places) == len(columns):
                return some
            matrix[:, places] = some
        return matrix
