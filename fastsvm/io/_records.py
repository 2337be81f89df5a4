"""JSON and Parquet, whose values have types. All but Parquet's numbers become text, as in CSV."""

import io
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from fastsvm.io import _blocks
from fastsvm.io._blocks import MAX_ROW_BYTES, Block, Column, Contents
from fastsvm.io._streams import reading

KEPT_BYTES = 48 << 20  # a JSON file with so few in its values is held, rather than parsed again
PIECE_ROWS = 256  # become columns while they are in the cache; 4,000 take 1.7 times as long
PARQUET_BLOCKS_IN_ONE = 4  # its bytes are denser than text, and nothing is parsed
# Python's parser, since Arrow's refuses a field that mixes types. Numbers stay as typed.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
_spell = json.JSONEncoder(ensure_ascii=False, default=str).encode
_next_value = re.compile(r"[^\s,\[\]]").search  # records may be in an array


def _as_bytes(value: Any) -> bytes:
    """Half of a surrogate pair, as in a message that was cut short, becomes a question mark."""
    text = value if isinstance(value, str) else "" if value is None else _spell(value)
    return text.encode(errors="replace")


def _as_strings(values: list[Any]) -> Column:
    try:
        column = pa.array(values, pa.string())
    except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeEncodeError):
        column = pa.array(list(map(_as_bytes, values)), pa.string())
    return column.fill_null("") if column.null_count else column


def _records(text: io.TextIOWrapper, where: Path) -> Iterator[list[dict[str, Any]]]:
    """The objects of a file, a few at a time."""
    rest, count, ended = "", 0, False
    while not ended:
        more = text.read(_blocks.BLOCK_BYTES)
        source, end, records, ended = rest + more, 0, [], not more
        try:
            while found := _next_value(source, end):
                if found[0] != "{":
                    raise ValueError(f"Expecting an object, not {found[0]!r}")
                record, end = _decode(source, found.start())
                records.append(record)
                if (count := count + 1) % PIECE_ROWS == 0:
                    yield records
                    records = []
        except (RecursionError, ValueError) as error:
            cut_short = isinstance(error, json.JSONDecodeError) and not ended
            if not cut_short or len(source) - end > MAX_ROW_BYTES:
                cause = getattr(error, "msg", str(error)).removesuffix(" at")
                raise ValueError(
                    f"{where}: it is not JSON Lines, near record {count + 1}: {cause}."
                ) from error
        rest = source[end:] if found else ""
        yield records


class Piece:
    """Some records, by field."""

    def __init__(self, records: list[dict[str, Any]]) -> None:
        names, self._n_rows = set().union(*records), len(records)
        self.columns = {name: _as_strings([each.get(name) for each in records]) for name in names}
        self.size = self._n_rows + sum(c.get_total_buffer_size() for c in self.columns.values())

    def block(self, names: list[str]) -> Block:
        empty = pa.repeat("", self._n_rows)
        return [self.columns.get(name, empty) for name in names]


def _joined(pieces: list[Piece], names: list[str]) -> Block:
    blocks = (piece.block(names) for piece in pieces)
    return list(map(pa.concat_arrays, zip(*blocks, strict=True)))


def _json_loaders(pieces: Iterable[Piece], names: list[str]) -> Iterator[Callable[[], Block]]:
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + piece.size) >= _blocks.BLOCK_BYTES:
            yield partial(_joined, held, names)
            held, size = [], 0
    yield partial(_joined, held, names)


def _is_whole_table(record: dict[str, Any]) -> bool:
    """Whether its fields are whole columns, or it only wraps a list of rows."""
    values = list(record.values())
    if not all(isinstance(value, dict | list) for value in values):
        return False
    return len(values) > 1 or any(isinstance(item, dict) for item in values[0])


def open_json(path: Path, encoding: str | None, stack: ExitStack) -> Contents:
    """A first pass finds the names, since any record may bring a new one."""
    stream = stack.enter_context(reading(path))
    if not path.is_file():
        shutil.copyfileobj(stream, copy := stack.enter_context(TemporaryFile()))  # noqa: SIM115
        stream = copy
        stream.seek(0)
    text = stack.enter_context(io.TextIOWrapper(stream, encoding or "utf-8-sig", newline=""))
    fields, kept, size = set[str](), list[Piece](), 0
    firsts: list[dict[str, Any]] = []
    for records in _records(text, path):
        fields.update(*records)
        firsts += records[: 2 - len(firsts)]
        if size <= KEPT_BYTES:
            kept.append(Piece(records))
            size += kept[-1].size
    if not (names := sorted(fields)):
        raise ValueError(f"{path} has no JSON objects with fields.")
    if len(firsts) == 1 and _is_whole_table(firsts[0]):
        raise ValueError(
            f"{path} holds its table in one JSON object. Save an object for each row, as pandas "
            "does with to_json(orient='records')."
        )
    if size <= KEPT_BYTES:
        return Contents(names, _json_loaders(kept, names))
    text.seek(0)
    return Contents(names, _json_loaders(map(Piece, _records(text, path)), names))


def _parquet_column(column: Any) -> Column:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, objects and bytes
        return _as_strings(column.to_pylist())


def _parquet_block(batch: Any) -> Block:
    return list(map(_parquet_column, batch.columns))


def open_parquet(path: Path, stack: ExitStack) -> Contents:
    from pyarrow.parquet import ParquetFile

    path.stat()  # for Python's own message, if it is not there
    source = stack.enter_context(pa.OSFile(bytes(path)))
    file = ParquetFile(source, buffer_size=_blocks.BLOCK_BYTES, pre_buffer=False)
    facts = file.metadata
    size = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
    row_bytes = max(size // max(facts.num_rows, 1), facts.num_columns, 1)
    batches = file.iter_batches(1 + PARQUET_BLOCKS_IN_ONE * _blocks.BLOCK_BYTES // row_bytes)
    loaders: Iterator[Callable[[], Block]] = (partial(_parquet_block, batch) for batch in batches)
    return Contents(file.schema_arrow.names, loaders)
