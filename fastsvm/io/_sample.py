"""The first rows of a table, which settle what each column is."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from fastsvm.io import _cells
from fastsvm.io._blocks import Block, holds_strings
from fastsvm.io._numbers import NumberReader, plain_numbers

SAMPLE_CELLS, MIN_SAMPLE_ROWS = 100_000, 50


class Sample:
    """Columns go by their place in `names`. `doubt_points` is as for `decimal_marks`."""

    def __init__(self, block: Block, names: list[str], where: str, *, doubt_points: bool) -> None:
        self._names, self._where, self._doubt_points = names, where, doubt_points
        n_rows = max(SAMPLE_CELLS // len(block), MIN_SAMPLE_ROWS)
        self._columns = block if len(block[0]) <= n_rows else [cells[:n_rows] for cells in block]
        self._counts: dict[int, Counter[str]] = {}
        self._odd = np.zeros(len(block), bool)  # whether a column has more than plain numbers
        if places := [place for place, cells in enumerate(block) if holds_strings(cells)]:
            self._odd[places] = plain_numbers([self._columns[k] for k in places], ".")[1]

    def holds_lists(self, place: int) -> bool:
        counts = self._filled(place) if self._odd[place] else None
        return bool(counts and all(map(_cells.NESTED, counts)))

    def kind(self, place: int) -> str:
        if not self._odd[place]:
            return _cells.NUMBER
        if self.holds_lists(place):
            raise ValueError(
                f"{self._where}, column {self._names[place]!r} holds lists or objects. Spread it "
                "over several columns, or --ignore it."
            )
        return _cells.kind_of(self._filled(place))

    def number_reader(
        self, places: Sequence[int], decimal: str | None, beside: Sequence[int] = ()
    ) -> NumberReader:
        """For the columns at `places`. Those `beside` them may also show the decimal mark."""
        columns, telling = [self._columns[place] for place in places], [*places, *beside]
        if decimal:
            return NumberReader(columns, lambda: [decimal] * len(places), plain=False)
        plain = not (self._doubt_points or self._odd[telling].any())
        return NumberReader(columns, partial(self._marks, places, telling), plain=plain)

    def _marks(self, places: Sequence[int], telling: Sequence[int]) -> list[str | None]:
        samples = {self._names[place]: self._filled(place) for place in telling}
        marks = _cells.decimal_marks(samples, self._where, doubt_points=self._doubt_points)
        return [marks.get(self._names[place]) for place in places]

    def _filled(self, place: int) -> Counter[str]:
        if place not in self._counts:
            cells = self._columns[place]
            tally = cells.value_counts().flatten() if holds_strings(cells) else []
            self._counts[place] = _cells.filled(zip(*(t.to_pylist() for t in tally), strict=True))
        return self._counts[place]
