"""JSON and Parquet, whose values have types. All but Parquet's numbers become text, as in CSV."""

import io
import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from fastsvm.io import _blocks
from fastsvm.io._blocks import MAX_ROW_BYTES, Block, Column, Contents
from fastsvm.io._streams import reading

KEPT_BLOCKS = 64  # a JSON file of so few is held, rather than parsed again
PARQUET_BLOCKS_IN_ONE = 4  # its bytes are denser than text, and nothing is parsed
# Python's parser, since Arrow's refuses a field that mixes types. Numbers stay as typed.
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
_spell = json.JSONEncoder(ensure_ascii=False, default=str).encode
_next_value = re.compile(r"[^\s,\[\]]").search  # records may be in an array


def _as_strings(values: list[Any]) -> Column:
    try:
        column = pa.array(values, pa.string())
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        spelt = [value if isinstance(value, str | None) else _spell(value) for value in values]
        column = pa.array(spelt, pa.string())
    return column.fill_null("") if column.null_count else column


def _objects(text: io.TextIOWrapper, where: Path) -> Iterator[list[dict[str, Any]]]:
    """The records in each block of a file."""
    rest, n_done, ended = "", 0, False
    while not ended:
        more = text.read(_blocks.BLOCK_BYTES)
        source, end, records, ended = rest + more, 0, [], not more
        try:
            while found := _next_value(source, end):
                if found[0] != "{":
                    raise ValueError(f"Expecting an object, not {found[0]!r}")
                record, end = _decode(source, found.start())
                records.append(record)
        except (RecursionError, ValueError) as error:
            cut_short = isinstance(error, json.JSONDecodeError) and not ended
            if not cut_short or len(source) - end > MAX_ROW_BYTES:
                cause = getattr(error, "msg", str(error)).removesuffix(" at")
                number = n_done + len(records) + 1
                raise ValueError(
                    f"{where}: it is not JSON Lines, near record {number}: {cause}."
                ) from error
        rest, n_done = source[end:] if found else "", n_done + len(records)
        yield records


def _json_block(records: list[dict[str, Any]], names: list[str]) -> Block:
    return [_as_strings([record.get(name) for record in records]) for name in names]


def open_json(path: Path, encoding: str | None, stack: ExitStack) -> Contents:
    """A first pass finds the names, since any record may bring a new one."""
    stream = stack.enter_context(reading(path))
    if not path.is_file():
        shutil.copyfileobj(stream, copy := stack.enter_context(TemporaryFile()))  # noqa: SIM115
        stream = copy
        stream.seek(0)
    text = stack.enter_context(io.TextIOWrapper(stream, encoding or "utf-8-sig", newline=""))
    fields, kept = set[str](), []
    for count, records in enumerate(_objects(text, path), 1):
        fields |= (own := set().union(*records))
        if count <= KEPT_BLOCKS:
            kept.append(
                (dict(zip(own, _json_block(records, list(own)), strict=True)), len(records))
            )
    if not (names := sorted(fields)):
        raise ValueError(f"{path} has no JSON objects with fields.")
    if count > KEPT_BLOCKS:
        text.seek(0)
        return Contents(names, (partial(_json_block, some, names) for some in _objects(text, path)))
    return Contents(names, (partial(_completed, *block, names) for block in kept))


def _completed(columns: dict[str, Column], n_rows: int, names: list[str]) -> Block:
    empty = pa.repeat("", n_rows)
    return [columns.get(name, empty) for name in names]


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
