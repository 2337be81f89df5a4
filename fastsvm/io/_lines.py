"""Streams of LIBSVM lines, to and from arrays. Data files and model files share them."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm import _core, _parse
from fastsvm._input import MAX_COLUMNS
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.io._streams import Pile, in_order

BLOCK_BYTES = 1 << 18  # a block and its arrays stay in the second-level cache
BLOCK_ENTRIES = 1 << 16  # written at a time
MAX_LINE_BYTES = 1 << 30
CAUSES = {
    "label": "the label {!r} is not a number",
    "query": "{!r} is not qid: and a whole number",
    "pair": "expected index:value, with a whole index of at least 0, but found {!r}",
    "value": "the value in {!r} is not a number that float64 can hold",
    "index": f"the index in {{!r}} is above the limit of {MAX_COLUMNS:,}",
}
HINTS = {
    r"^\d+:[-+]?\d*,\d+([eE][-+]?\d+)?$": "Write decimals with a point, not a comma.",
    r"[^,;]*[,;]": "Put spaces between entries; or is this a CSV file?",
    r"^[^\W\d]+$": "Put # before a title or a note.",
}


class Block(NamedTuple):
    """Rows with their indices as the file has them."""

    labels: Floats
    label_counts: Array
    queries: Array
    indices: Array
    values: Array
    counts: Array  # of each row's entries

    def matrix(self, width: int, base: int) -> Any:
        """The entries as a CSR matrix, which takes over `indices`."""
        if base:
            np.subtract(self.indices, base, out=self.indices)
        parts = self.values, self.indices, starts_of(self.counts)
        return sp.csr_matrix(parts, shape=(len(self.counts), width))


def starts_of(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)])


def _texts(stream: Any, name: str, size: float) -> Iterator[bytes]:
    """Blocks of whole lines, up to the line that holds the last of `size` bytes."""
    while size > 0 and (text := stream.read(min(BLOCK_BYTES, size))):
        encode = str.encode if isinstance(text, str) else bytes
        if b"\0" in (text := encode(text))[:1024]:
            raise ValueError(
                f"{name} is not plain text. Save it as UTF-8 or, if it is compressed, end its "
                "name in .gz, .bz2 or .xz."
            )
        if not text.endswith(b"\n"):
            text += encode(stream.readline(MAX_LINE_BYTES))
        if len(text) > MAX_LINE_BYTES:
            raise ValueError(f"{name} has a line of more than {MAX_LINE_BYTES:,} bytes.")
        size -= len(text)
        yield text.removeprefix(codecs.BOM_UTF8)


def _parse_text(text: bytes, spaced: bool) -> _parse.Lines | tuple[int, str]:
    """The rows with their entries sorted, or the line and cause of a fault."""
    try:
        rows = _parse.parse(text, MAX_COLUMNS, spaced)
    except _parse.LineError as error:
        fault, line, at = error.args
        word = re.split(r"[ \t\r\n]", text[at : at + 40].decode(errors="replace"))[0]
        hints = [f". {hint[:-1]}" for pattern, hint in HINTS.items() if re.match(pattern, word)]
        return line, CAUSES[fault].format(word) + "".join(hints[:1])
    if rows.ordered:
        return rows
    X = sp.csr_array((rows.values, rows.indices, rows.starts.astype(np.intc)))
    X.sort_indices()
    same = np.flatnonzero(X.indices[1:] == X.indices[:-1]) + 1
    if len(same := same[~np.isin(same, X.indptr)]):
        return _line_of(rows, same[0]), f"index {X.indices[same[0]]} appears twice"
    return rows._replace(indices=X.indices, values=X.data)


def _line_of(rows: _parse.Lines, entry: Any) -> int:
    return int(rows.lines[np.searchsorted(rows.starts, entry, "right") - 1])


@dataclass
class Reader:
    """Reads lines, holds them to what is expected, and notes the range of their indices."""

    name: str
    zero_based: bool | str = "auto"
    n_features: int | None = None
    n_labels: int | None = 1  # on each line; None for any number
    spaced: bool = False
    query_id: bool = False
    dtype: Any = np.float64
    n_jobs: int | None = None
    line: int = 1  # the next to be read
    least: int = MAX_COLUMNS
    most: int = -1

    @property
    def base(self) -> int:
        """The index of the first column, going by the lines so far."""
        return int(self.least > 0 if self.zero_based == "auto" else not self.zero_based)

    @property
    def width(self) -> int:
        return self.n_features or max(self.most + 1 - self.base, 1)

    def blocks(self, stream: Any, size: float = math.inf) -> Iterator[Block]:
        texts = _texts(stream, self.name, size)
        for rows in in_order(lambda text: _parse_text(text, self.spaced), texts, self.n_jobs):
            if not isinstance(rows, _parse.Lines):
                raise self._error(*rows)
            yield self._check(rows)
            self.line += rows.n_lines

    def read(self, stream: Any, size: float = math.inf) -> Block:
        return self.join(self.blocks(stream, size))

    def join(self, blocks: Iterable[Block]) -> Block:
        """One block of all, which never holds more than one of its arrays twice."""
        piles = list(map(Pile, (np.float64, np.intc, np.int64, np.intc, self.dtype, np.intc)))
        for block in blocks:
            for pile, part in zip(piles, block, strict=True):
                pile.add(part)
        return Block(*(pile.whole() for pile in piles))

    def _error(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {self.line + line}: {cause}.")

    def _check(self, rows: _parse.Lines) -> Block:
        label_counts = np.diff(rows.label_starts)
        if self.n_labels is not None and (wrong := label_counts != self.n_labels).any():
            found = label_counts[wrong.argmax()]
            cause = f"expected {self.n_labels} numbers at the start, but found {found}"
            if not self.spaced:
                cause = "there is no label" if found == 0 else "there are commas in the label"
                cause += ", as only in a multi-label file, which needs multilabel=True in Python"
            raise self._error(rows.lines[wrong.argmax()], cause)
        if self.query_id and len(rows.queries) < len(rows.lines):
            raise self._error(rows.lines[0], "query_id=True, but from here on some rows lack a qid")
        if len(rows.indices):
            self._check_indices(rows)
        queries = rows.queries[: len(rows.lines) * self.query_id]
        values = self._cast(rows)
        return Block(rows.labels, label_counts, queries, rows.indices, values, np.diff(rows.starts))

    def _check_indices(self, rows: _parse.Lines) -> None:
        self.least = min(self.least, int(rows.indices.min()))
        self.most = max(self.most, int(rows.indices.max()))
        if self.least < self.base:
            cause = "there is an index 0, but columns are numbered from 1"
            raise self._error(_line_of(rows, rows.indices.argmin()), cause)
        if self.most - self.base >= self.width:
            entry = rows.indices.argmax() if self.most in rows.indices else rows.indices.argmin()
            cause = f"indices run from {self.base} to {self.most}, but n_features={self.width}"
            raise self._error(_line_of(rows, entry), cause)

    def _cast(self, rows: _parse.Lines) -> Array:
        if self.dtype == np.float64:
            return rows.values
        with np.errstate(over="ignore", invalid="ignore"):
            values = rows.values.astype(self.dtype)
        lost = np.isinf(values) > np.isinf(rows.values)
        if (lost := lost if values.dtype.kind == "f" else values != rows.values).any():
            cause = f"{values.dtype} cannot hold {rows.values[lost.argmax()]}"
            raise self._error(_line_of(rows, lost.argmax()), cause)
        return values


def write_text(stream: Any, text: Any) -> None:
    """Write bytes to a binary or a text stream, in pieces so that Ctrl-C can stop a compressor."""
    view = memoryview(text)
    if isinstance(stream, io.TextIOBase):
        stream.write(str(view, "utf-8"))
        return
    for start in range(0, len(view), BLOCK_BYTES):
        stream.write(view[start : start + BLOCK_BYTES])


def write_rows(
    stream: Any,
    X: Matrix,
    labels: Array,
    label_counts: Array | None = None,
    queries: Array | None = None,
    *,
    zero_based: bool = False,
    spaced: bool = False,
    n_jobs: int | None = None,
) -> None:
    """Write a line for each row. Without `label_counts`, `labels` has a row for each."""
    rows, n_rows = _core.Rows(X), X.shape[0]
    if label_counts is None:
        label_counts = np.full(n_rows, labels.shape[1])
    flat, label_starts = np.ascontiguousarray(labels, np.float64).ravel(), starts_of(label_counts)
    counts = np.diff(X.indptr) if sp.issparse(X) else X.shape[1]
    blocks = np.cumsum(label_counts + counts + 1) // BLOCK_ENTRIES
    edges = [*np.flatnonzero(np.diff(blocks, prepend=-1)), n_rows]

    def format_rows(span: tuple[int, int]) -> Array:
        return _parse.format_rows(
            rows, *span, flat, label_starts, queries, one_based=not zero_based, spaced=spaced
        )

    for text in in_order(format_rows, pairwise(edges), n_jobs):
        write_text(stream, text)


def write_csv(stream: Any, X: Matrix, labels: Floats) -> None:
    """Write a header, and then each row's label and all its numbers."""
    names = ["label", *(f"x{k + 1}" for k in range(X.shape[1]))]
    write_text(stream, ",".join(names).encode() + b"\n")
    height = 1 + BLOCK_ENTRIES // len(names)

    def format_rows(start: int) -> Array:
        rows = slice(start, start + height)
        cells = np.column_stack([labels[rows], dense(X[rows], "X")])
        return _parse.format_cells(np.ascontiguousarray(cells, np.float64))

    for text in in_order(format_rows, range(0, len(labels), height), None):
        write_text(stream, text)
