"""Equal rows become one row with their total weight, and get their coefficients back after."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from fastsvm._typing import Array, Floats

ROUNDING = 1e-13  # of a coefficient: what sums and differences of its shares may leave over


class Merger:
    """Merges each row into row `firsts[row]`, and gives the merged rows positions by group.

    Merged rows with no weight have no position.
    """

    def __init__(self, firsts: Array, weights: Floats, groups: Array, n_groups: int) -> None:
        totals = np.bincount(firsts, weights, len(firsts))
        ids = (totals > 0).nonzero()[0]
        keys = groups[ids].astype(np.min_scalar_type(n_groups))  # short keys sort in linear time
        self.ids = ids[keys.argsort(kind="stable")].astype(np.intc)
        self.weights = totals[self.ids]
        ends = np.bincount(keys, minlength=n_groups).cumsum().tolist()
        self.groups = [np.arange(start, end) for start, end in pairwise([0, *ends])]
        self.n_rows, self._firsts, self._row_weights = len(firsts), firsts, weights

    @cached_property
    def positions(self) -> Array:
        """By row: the position of its merged row, or -1."""
        positions = np.full(self.n_rows, -1)
        positions[self.ids] = np.arange(len(self.ids))
        return positions[self._firsts]

    def merge(self, row_values: Floats) -> Floats:
        """The total of each merged row."""
        return np.bincount(self._firsts, row_values, self.n_rows)[self.ids].astype(float)

    def spread(self, positions: Array, coef: Floats, units: Floats) -> tuple[Array, Array, Floats]:
        """Share coefficients out among the copies of merged rows.

        Each is bounded by its unit times the row's weight. Copies fill up to their own bounds
        in turn, so that as few as possible are support vectors. Returns, for each non-zero
        share, the index of its coefficient, its row and its value.
        """
        if len(self.ids) == self.n_rows:
            return np.arange(len(coef)), self.ids[positions], coef
        index, rows, before = self._copies(positions)
        size, unit = np.abs(coef)[index], units[index]
        full = size >= unit * self.weights[positions][index] * (1 - ROUNDING)
        left = size - np.where(before > 0, unit, 0) * before  # a unit may be infinite
        share = np.minimum(np.where(full, np.inf, left), unit * self._row_weights[rows])
        kept = share > ROUNDING * size
        return index[kept], rows[kept], np.copysign(share, coef[index])[kept]

    def _copies(self, positions: Array) -> tuple[Array, Array, Floats]:
        """For each copy of each position: its index, the row, and the earlier copies' weight."""
        used = np.zeros(len(self.ids) + 1, bool)  # the last stands for no position
        used[positions] = True
        rows = np.flatnonzero(used[self.positions] & (self._row_weights > 0))
        rows = rows[np.argsort(self.positions[rows], kind="stable")]
        owners = self.positions[rows]
        before = _sums_before(self._row_weights[rows], owners)
        counts = np.bincount(owners, minlength=len(self.ids))
        firsts, counts = (counts.cumsum() - counts)[positions], counts[positions]
        index = np.arange(len(positions)).repeat(counts)
        copy = np.arange(len(index)) + (firsts - counts.cumsum() + counts)[index]
        return index, rows[copy], before[copy]


def _sums_before(values: Floats, runs: Array) -> Floats:
    """For each value, the sum of those before it in its run.

    Sums double in length, so a huge weight in one run costs the others no precision.
    """
    sums = np.zeros(len(values))
    sums[1:] = np.where(runs[1:] == runs[:-1], values[:-1], 0)
    step = 1
    while (same := runs[step:] == runs[:-step]).any():
        sums[step:] += np.where(same, sums[:-step], 0)
        step *= 2
    return sums
