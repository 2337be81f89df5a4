"""Long work in Python goes a block at a time, so that Ctrl-C is seen between blocks."""

import math

BLOCK_VALUES = 1 << 18  # a tenth of a second, even at a Python object for each


def row_blocks(shape: tuple[int, ...]) -> list[slice]:
    """Runs of rows that cover an array of this shape. There is at least one."""
    size = 1 + BLOCK_VALUES // max(math.prod(shape[1:]), 1)
    return [slice(start, start + size) for start in range(0, max(shape[0], 1), size)]
