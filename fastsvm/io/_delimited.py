"""CSV and its kin, through Arrow's reader.

Arrow gets whole rows with sound quotes, since it would let an open quote swallow the rows below.
It guesses no type, since its guesses respell labels.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fastsvm import _parse
from fastsvm.io import _blocks
from fastsvm.io._blocks import MAX_ROW_BYTES, Block, Contents, trimmed, undecodable
from fastsvm.io._cells import PADDING, Spelling
from fastsvm.io._layout import Layout, find_layout

# The layout is found from this many lines, or from fewer that fill LAYOUT_BYTES.
LAYOUT_LINES, MIN_LAYOUT_LINES, LAYOUT_BYTES = 200, 12, 1 << 16
# Each column of a block costs as much as 500 bytes of cells, so wide tables get larger blocks.
BYTES_PER_COLUMN, MAX_BLOCKS_IN_ONE = 2048, 4
BAD_QUOTE = "a quote is not closed, or has text after it"
LONG_ROW = f"a row is longer than {MAX_ROW_BYTES:,} bytes, or a quote is not closed"


def open_delimited(stream: Any, where: str, spelling: Spelling) -> Contents:
    if spelling.encoding:
        source = pa.PythonFile(stream, "r")
        stream = io.BufferedReader(pa.transcoding_input_stream(source, spelling.encoding, "utf-8"))
    head = _first_lines(stream)
    lines = [line.decode(errors="replace") for line in head[:LAYOUT_LINES]]
    if "\0" in "".join(lines[:1]):
        raise undecodable(where, spelling.encoding, "it holds NUL characters")
    layout = find_layout(lines, where, spelling.separator, spelling.header)
    parser = Parser(where, layout)
    parser.check_encoding(b"".join(head[: layout.n_lines]), 1)
    loaders = parser.loaders(b"".join(head[layout.n_lines :]), stream, layout.n_lines + 1)
    return Contents(layout.names, loaders, layout.separator, layout.n_titles)


def _first_lines(stream: Any) -> list[bytes]:
    lines, size = list[bytes](), 0
    while len(lines) < (LAYOUT_LINES if size < LAYOUT_BYTES else MIN_LAYOUT_LINES):
        if size >= MAX_ROW_BYTES or not (text := stream.readline(MAX_ROW_BYTES)):
            break
        lines += (text if lines else text.removeprefix(codecs.BOM_UTF8)).splitlines(keepends=True)
        size += len(text)
    return lines


def _without_empty_rows(block: Block) -> Block:
    """Spreadsheets save these as separators alone."""
    empty = pc.less(block[0], "!")  # a first look, quicker than trimming
    for column in block:
        if not empty.true_count:
            return block
        empty = pc.and_(empty, pc.equal(trimmed(column), ""))
    return [column.filter(pc.invert(empty)) for column in block]


class Parser:
    """Turns the text below a header into blocks. `line` is the number of a text's first line."""

    def __init__(self, where: str, layout: Layout) -> None:
        if not layout.separator.isascii():
            raise ValueError(f"{where}: the separator {layout.separator!r} is not ASCII.")
        self._where, self._separator = where, layout.separator
        names = list(map(str, range(len(layout.names))))
        self._reading = csv.ReadOptions(use_threads=False, column_names=names, block_size=1 << 30)
        self._converting = csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string())
        )
        n_in_one = 1 + len(names) * BYTES_PER_COLUMN // _blocks.BLOCK_BYTES
        self._block_bytes = _blocks.BLOCK_BYTES * min(n_in_one, MAX_BLOCKS_IN_ONE)

    def loaders(self, rest: bytes, stream: Any, line: int) -> Iterator[Callable[[], Block]]:
        """A parser for each block of whole rows in `rest` and then in `stream`."""
        ended = False
        while not ended:
            # Arrow's threads may outlive a call, so they get no memory that needs the GIL to free.
            buffer = pa.allocate_buffer(len(rest) + self._block_bytes)
            text = memoryview(buffer).cast("B")
            text[: len(rest)] = rest
            size = len(rest) + stream.readinto(text[len(rest) :])
            if ended := size < len(text):
                text[size], size = ord("\n"), size + 1
            end, n_lines, sound = _parse.whole_rows(text[:size], ord(self._separator))
            if end:
                yield partial(self._parse, buffer, end, line)
            rest, line = bytes(text[end:size]), line + n_lines
            if not sound or (rest and ended):
                raise self._error(line, BAD_QUOTE)
            if len(rest) > MAX_ROW_BYTES:
                raise self._error(line, LONG_ROW)

    def check_encoding(self, text: Any, line: int) -> None:
        try:
            str(text, "utf-8")
        except UnicodeDecodeError as error:
            cause = "it is not UTF-8; give its --encoding, such as cp1252"
            raise self._error(line + _lines_before(text, error.start), cause) from error

    def _error(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self._where}, line {line}: {cause}.")

    def _parse(self, buffer: Any, end: int, line: int) -> Block:
        self.check_encoding(text := buffer[:end], line)
        misfits = []

        def set_aside(row: Any) -> str:
            if row.text.strip(PADDING + self._separator):
                misfits.append(row)
            return "skip"

        parsing = csv.ParseOptions(
            delimiter=self._separator, newlines_in_values=True, invalid_row_handler=set_aside
        )
        table = csv.read_csv(text, self._reading, parsing, self._converting)
        if misfits:
            self._drop_spare_separators(memoryview(buffer).cast("B")[:end], line, misfits)
            table = csv.read_csv(text, self._reading, parsing, self._converting)
        return _without_empty_rows(table.to_batches()[0].columns) if table.num_rows else []

    def _drop_spare_separators(self, text: memoryview, line: int, rows: list[Any]) -> None:
        """Make empty lines of the separators past each row's last column; or refuse the row."""
        original, start = bytes(text), 0
        lines = b"\n" + original.replace(b"\r", b"\n")
        for row in rows:
            own = row.text.encode().replace(b"\r", b"\n")
            start = lines.index(b"\n" + own + b"\n", start)
            n_spare = row.actual_columns - row.expected_columns
            if n_spare < 0 or not row.text.endswith(self._separator * n_spare):
                cells = "1 cell" if row.actual_columns == 1 else f"{row.actual_columns} cells"
                cause = f"{cells} where the header has {row.expected_columns}"
                raise self._error(line + _lines_before(original, start), cause)
            start += len(own)
            text[start - n_spare : start] = b"\n" * n_spare


def _lines_before(text: Any, place: int) -> int:
    return len((bytes(text[:place]) + b".").splitlines()) - 1
