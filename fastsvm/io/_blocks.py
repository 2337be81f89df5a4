"""What every format of table gives: the names of its columns, and its rows in blocks."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fastsvm.io._cells import PADDING

# Arrow takes 10% longer over blocks of half this size, and 50% over an eighth (50 columns).
BLOCK_BYTES = 1 << 20
MAX_ROW_BYTES = 1 << 24

Column: TypeAlias = Any  # an Arrow array of integers, of floats, or of strings without nulls
Block: TypeAlias = list[Column]


class Contents(NamedTuple):
    names: list[str]
    loaders: Iterator[Callable[[], Block]]  # each may be called on any thread
    separator: str = ""
    n_titles: int = 0  # lines above the table


def holds_strings(column: Column) -> bool:
    return isinstance(column, pa.StringArray)


def trimmed(column: Column) -> Column:
    """Any column as strings without padding."""
    if holds_strings(column):
        return pc.utf8_trim(column, PADDING)
    return column.cast(pa.string()).fill_null("")


def undecodable(where: object, encoding: str | None, cause: object) -> ValueError:
    return ValueError(
        f"{where} is not {encoding or 'UTF-8'} text ({cause}); give its --encoding, such as cp1252 "
        "or utf-16."
    )
