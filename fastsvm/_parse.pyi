from typing import NamedTuple

from fastsvm._core import Rows
from fastsvm._typing import Array, Floats

class Lines(NamedTuple):
    labels: Floats
    label_starts: Array
    queries: Array  # empty unless every row has one
    lines: Array
    starts: Array
    indices: Array
    values: Floats
    n_lines: int
    ordered: bool

class LineError(Exception): ...

def parse(text: bytes, max_index: int, spaced: bool) -> Lines: ...
def format_rows(
    matrix: Rows,
    first: int,
    stop: int,
    labels: Floats,
    label_starts: Array,
    queries: Array | None,
    *,
    one_based: bool,
    spaced: bool,
) -> Array: ...
def format_cells(numbers: Floats) -> Array: ...
def whole_rows(text: memoryview, separator: int) -> tuple[int, int, bool]: ...
def plain_numbers(
    starts: Array, text: Array, n_columns: int, mark: int, missing: Array
) -> tuple[Floats, Array]: ...
