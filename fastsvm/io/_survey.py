"""What the columns of a table hold, learnt from a part of its rows at a time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastsvm._typing import Array, Floats
from fastsvm.io._cells import key_of

TILE_CELLS, MIN_TILE_ROWS = 1 << 15, 64  # a tile stays in the second-level cache between passes
ROUNDING = 64 * np.finfo(float).eps  # a deviation below this share of the mean is only rounding


def distinct(column: Any) -> tuple[Array, list[str]]:
    """Each row's place in a list of the column's values, as text."""
    places, values = column.factorize(use_na_sentinel=False)
    return places, as_texts(values)


def as_texts(column: Any) -> list[str]:
    return list(map(str, column.to_numpy(object, na_value="")))


def usual_spellings(tally: Mapping[str, int], case_sensitive: bool) -> dict[str, str]:
    """For each value that was counted, the commonest of those that mean the same."""
    keys = {value: key_of(value, case_sensitive) for value in tally}
    usual = {keys[value]: value for value in sorted(tally, key=tally.__getitem__)}
    return {value: usual[key] for value, key in keys.items()}


class Survey:
    """The moments of `width` columns of numbers with gaps, and a tally of each of `categories`."""

    def __init__(self, width: int, categories: Iterable[str]) -> None:
        self.tallies, self.n_rows = {name: Counter[str]() for name in categories}, 0
        self.counts, self.means, self._squares = np.zeros((3, width))

    def add(self, numbers: Floats, words: Mapping[str, Any]) -> None:
        for name, tally in self.tallies.items():
            places, values = distinct(words[name])
            for value, count in zip(values, np.bincount(places).tolist(), strict=True):
                tally[value] += count
        height = max(TILE_CELLS // max(len(self.means), 1), MIN_TILE_ROWS)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(numbers), height):
                self._add_tile(numbers[start : start + height].T.copy())
        self.n_rows += len(numbers)

    def scales(self) -> Floats:
        """Standard deviations, with the mean for each gap; 1 for a constant column."""
        deviations = np.sqrt(self._squares / max(self.n_rows, 1))
        return np.where(deviations <= ROUNDING * abs(self.means), 1.0, deviations)

    def _add_tile(self, columns: Floats) -> None:
        """Chan, Golub and LeVeque's update, which loses nothing to a large mean."""
        gaps = np.isnan(columns)
        counts = np.full(len(columns), columns.shape[1])
        if any_gaps := gaps.any():
            counts -= gaps.sum(axis=1)
            columns[gaps] = 0
        means = columns.sum(axis=1) / np.maximum(counts, 1)
        columns -= means[:, None]
        if any_gaps:
            columns[gaps] = 0
        shift, share = means - self.means, counts / np.maximum(self.counts + counts, 1)
        self._squares += np.einsum("ij,ij->i", columns, columns) + shift**2 * self.counts * share
        self.means += shift * share
        self.counts += counts
