"""Divide the rows into districts, and prove which of those are too far apart for RBF to matter.

A district holds the rows that are nearest to its centre, which is one of the rows. Write d(a, b)
for γ|a - b|², and take rows a and b of the districts around A and B. Then

    lead(a) + lead(b) = 2γ (a - b)·(A - B) <= 2 sqrt(d(a, b) d(A, B)),

where lead(a) = d(a, B) - d(a, A), and likewise for b. So the least leads of the two districts
bound d(a, b) from below.
"""

import numpy as np

from fastsvm import _core
from fastsvm._inspection import evenly
from fastsvm._typing import Array
from fastsvm.svm._plan import Plan

ROUNDOFFS = np.array([2.0**-24, 2.0**-53])  # of single and double precision
PROBE_ROWS = 128
CANDIDATE_ROWS = 1024  # for centres
ROWS_AT_ONCE = 2048  # whose distances to the centres stay in the processor's caches
MAX_ERROR = 0.1  # of distances; rows that are further out than this allows might overflow them
MAX_NEAR_SHARE = 0.5  # of all pairs; with more, sorting costs what skipping saves


class Surveyor:
    """Finds the districts of an RBF kernel, when a solver has worked long enough to ask."""

    def __init__(self, plan: Plan, rows: _core.Rows) -> None:
        self._plan, self._rows = plan, rows
        # By precision: values so small that Σ|β|K over them is within one roundoff of ‖β‖.
        self._negligible = ROUNDOFFS / np.sqrt(rows.n_rows)
        self._maps: list[tuple[Array, Array] | None] = []

    def __call__(self, kernel: _core.Kernel, worker: _core.Worker) -> _core.Districts | None:
        """None if too few values vanish. Threads that ask at once all find the same."""
        if not self._maps:
            self._maps.append(self.survey(kernel, worker))
        return self._maps[0] and _core.Districts(kernel, *self._maps[0])

    def survey(self, kernel: _core.Kernel, worker: _core.Worker) -> tuple[Array, Array] | None:
        """Each row's district, and by precision which districts are near."""
        probes = evenly(kernel.n_rows, PROBE_ROWS)
        if (_block(kernel, probes, probes, worker) > self._negligible[0]).mean() > MAX_NEAR_SHARE:
            return None
        products = _core.FormulaKernel(_core.Packer(self._plan, raw=True), self._rows, 0, worker)
        error = 1e-4 + products.error * ROUNDOFFS[0]  # of a distance, in units of 1 + itself
        if not error < MAX_ERROR:
            return None
        factor = -2 * self._plan.formula.gamma / self._plan.scale / self._plan.scale

        def distances(rows: Array, others: Array) -> Array:
            block = _block(products, rows, others, worker)
            return np.multiply(block, factor, out=block)

        candidates = evenly(kernel.n_rows, CANDIDATE_ROWS)
        centres = candidates[_choose_centres(distances(candidates, candidates))]
        homes = np.empty(kernel.n_rows, np.uint8)
        leads = np.full((len(centres), len(centres)), np.inf, np.float32)
        for start in range(0, kernel.n_rows, ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, kernel.n_rows))
            block = distances(rows, centres)
            homes[rows] = block.argmin(axis=1)
            _core.lower_leads(block, homes[rows], error, leads)
        apart = distances(centres, centres) * (1 + error) + error
        least = np.maximum(leads + leads.T, 0) ** 2 / (4 * apart)
        near = ~(least > -np.log(self._negligible)[:, None, None])
        shares = np.bincount(homes, minlength=len(centres)) / kernel.n_rows
        if (near[0] * np.outer(shares, shares)).sum() > MAX_NEAR_SHARE:
            return None
        return homes, near.view(np.uint8)


def _block(kernel: _core.Kernel, rows: Array, others: Array, worker: _core.Worker) -> Array:
    block = np.empty((len(rows), len(others)), np.float32)
    _core.fill_block(kernel, rows.astype(np.intc), others.astype(np.intc), block, worker)
    return block


def _choose_centres(distances: Array) -> Array:
    """Each is the furthest from those before. They are then ordered so that neighbours in the
    list are close, since a panel may span several districts."""
    chosen, nearest = [0], distances[0].copy()
    while len(chosen) < _core.N_DISTRICTS:
        chosen.append(int(nearest.argmax()))
        np.minimum(nearest, distances[chosen[-1]], out=nearest)
    among, chain = distances[np.ix_(chosen, chosen)], [0]
    while len(chain) < len(chosen):
        among[:, chain[-1]] = np.inf
        chain.append(int(among[chain[-1]].argmin()))
    return np.take(chosen, chain)
