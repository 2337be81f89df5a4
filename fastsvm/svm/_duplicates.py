"""Equal rows become one row with their total weight, and get their coefficients back after."""

from functools import cached_property

import numpy as np

from fastsvm._typing import Array, Floats


class Merger:
    """Merges each row into row `firsts[row]`, and gives the merged rows positions by group.

    Merged rows with no weight have no position.
    """

    def __init__(self, firsts: Array, weights: Floats, groups: Array, n_groups: int) -> None:
        totals = np.bincount(firsts, weights, len(firsts))
        ids = np.flatnonzero(totals > 0)
        keys = groups[ids].astype(np.min_scalar_type(n_groups))  # short keys sort in linear time
        self.ids = ids[np.argsort(keys, kind="stable")].astype(np.intc)
        self.weights = totals[self.ids]
        ends = np.cumsum(np.bincount(keys, minlength=n_groups))
        self.groups = np.split(np.arange(len(ids)), ends[:-1])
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
        used = np.zeros(len(self.ids) + 1, bool)
        used[positions] = True
        copies = np.flatnonzero(used[self.positions] & (self._row_weights > 0))
        copies = copies[np.argsort(self.positions[copies], kind="stable")]
        owners, weights = self.positions[copies], self._row_weights[copies]
        before = _sums_before(weights, owners)
        counts = np.bincount(owners, minlength=len(self.ids))
        firsts, counts = (np.cumsum(counts) - counts)[positions], counts[positions]
        index = np.repeat(np.arange(len(coef)), counts)
        copy = np.arange(len(index)) + (firsts - np.cumsum(counts) + counts)[index]
        size, unit = np.abs(coef)[index], units[index]
        full = size >= unit * self.weights[positions][index] * (1 - 1e-13)
        left = size - np.where(before[copy] > 0, unit, 0) * before[copy]
        share = np.minimum(np.where(full, np.inf, left), unit * weights[copy])
        kept = share > 1e-13 * size
        return index[kept], copies[copy[kept]], np.copysign(share, coef[index])[kept]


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
