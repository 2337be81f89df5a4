"""Where a delimited file's table starts, and what separates its cells."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fastsvm.io._cells import LIKE_NUMBER, NUMBER, filled, is_missing, kind_of

SEPARATORS = "\t;|,"
UNIT = re.compile(r"|[-–—]|\(\D.*\)|\[\D.*\]").fullmatch


class Layout(NamedTuple):
    separator: str
    names: list[str]
    n_titles: int  # lines above the table
    n_lines: int  # above its first row of data


class Record(NamedTuple):
    cells: list[str]
    start: int  # the number of lines before it
    end: int

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def _records(lines: list[str], separator: str) -> list[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    records = [Record([], 0, 0)]
    with suppress(csv.Error):  # a very long cell ends the sample
        for cells in reader:
            records.append(Record([*map(str.strip, cells)], records[-1].end, reader.line_num))
    return [record for record in records if any(record.cells)]


def _usual_width(records: list[Record]) -> tuple[int, int]:
    """How many records have the commonest width, but for spare separators; and that width."""
    widths = Counter(len(record.cells) for record in records)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return sum(len(r.cells) >= width and not any(r.cells[width:]) for r in records), width


def _likeliest_separator(lines: list[str]) -> str:
    """The one that gives most lines the same width; of equals, the one that gives more cells."""
    text = "".join(lines)
    if (marks := [mark for mark in SEPARATORS if mark in text]) == [","]:
        return ","
    fits = {mark: _usual_width(_records(lines, mark)) for mark in marks}
    fits = {mark: fit for mark, fit in fits.items() if fit[1] > 1}
    if "," in fits and not re.search(r"\D,|,\D", lines[-1]):  # they may all be decimal commas
        fits[","] = fits[","][0], 0
    return max(fits, key=fits.__getitem__, default=",")


def _looks_like_data(first: list[str], rows: list[list[str]]) -> bool:
    """Whether more cells of a first row recur below it than stand out as names."""
    columns = zip(*rows, strict=True) if rows else [()] * len(first)
    words = [pair for pair in zip(first, columns, strict=True) if not LIKE_NUMBER(pair[0])]
    n_recurring = sum(cell in below and not is_missing(cell) for cell, below in words)
    if not n_recurring and len(words) == len(first):
        return False
    names = (cell for cell, below in words if _stands_out(cell, below))
    return not list(islice(names, n_recurring, n_recurring + 1))


def _stands_out(cell: str, below: tuple[str, ...]) -> bool:
    """Whether a word is unlike the cells below it, which are numbers or a few other words."""
    if cell in below or is_missing(cell):
        return False
    counts = filled(Counter(below).items())
    return kind_of(counts) == NUMBER or 2 * len(counts) <= counts.total()


def _refuse_units(records: list[Record], where: str) -> None:
    """Among numbers a dash is a gap, so a row of units could pass for a row of data."""
    if [all(map(UNIT, record.cells)) for record in records[:2]] == [True, False]:
        line = records[0].start + 1
        raise ValueError(f"{where}, line {line} looks like a row of units, not data; remove it.")


def find_layout(lines: list[str], where: str, separator: str | None, header: bool | None) -> Layout:
    """The layout, from a file's first lines. `header=None` wants one that is plainly so."""
    if told := re.fullmatch(r'"?sep=(.)"?\s*', "".join(lines[:1]), re.IGNORECASE):  # as for Excel
        lines, separator = ["\n", *lines[1:]], separator or told[1]
    separator = separator or _likeliest_separator(lines)
    if not (records := _records(lines, separator)):
        raise ValueError(f"{where} is empty.")
    width = _usual_width(records)[1]
    table = [record for record in records if len(record.cells) == width]
    fullest = max(record.n_filled for record in table)
    # A spreadsheet pads its titles to the width of the table.
    first = next(r for r in table if 2 * r.n_filled > fullest or header is False)
    above = [record for record in records if record.start < first.start]
    if header is False and not above:
        return Layout(separator, [f"column{k + 1}" for k in range(width)], first.start, first.start)
    below = [record for record in table if record.start > first.start]
    rows = [record.cells for record in below]
    if not header and (header is False or _looks_like_data(first.cells, rows)):
        if above:
            raise ValueError(
                f"{where}, line {above[-1].start + 1} has {len(above[-1].cells)} cells, but the "
                f"rows below it have {width}, and the first of those is not a header."
            )
        raise ValueError(
            f"{where}, line {first.start + 1} looks like data, not the names of columns, or is "
            "repeated below. Say which with --header or --no-header."
        )
    _refuse_units(below, where)
    return Layout(separator, first.cells, first.start, first.end)
