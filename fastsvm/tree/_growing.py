"""The order in which a tree's nodes are divided, and by which threads."""

import heapq
from itertools import count
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm._blocks import row_blocks
from fastsvm._core import Rows, Team
from fastsvm._inspection import all_finite
from fastsvm._trees import Bud, Growth
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.tree._plan import Plan
from fastsvm.tree._tree import INFINITY_MESSAGE

JOBS_PER_THREAD = 4  # subtrees differ in work, so that fewer would leave threads idle
SAMPLE_ROWS = 16


def grow(
    X: Matrix, labels: Array, n_classes: int, weights: Floats, plan: Plan, team: Team
) -> dict[str, Any]:
    """The arrays of a `Tree`. `labels` has a row for each output."""
    rows = None if weights.min() > 0 else np.flatnonzero(weights).astype(np.intc)
    plain = np.count_nonzero(weights == 1) == len(weights if rows is None else rows)
    whole = plain or bool(weights.sum() < 2**52 and (weights == np.rint(weights)).all())
    given, on_demand = None if plain else weights, _reads_on_demand(X, plan)
    growth = Growth(Rows(X), labels, n_classes, given, plan, whole=whole, on_demand=on_demand)
    try:
        buds = team.run(lambda worker: growth.plant(rows, plan.seed, worker))
    except OverflowError:
        raise ValueError(INFINITY_MESSAGE) from None
    if plan.max_leaves is not None:
        _best_first(buds, plan.max_leaves, team)
    elif buds:
        _everywhere(buds, team)
    return growth.harvest()


def _reads_on_demand(X: Matrix, plan: Plan) -> bool:
    """Whether each node should read the columns that it draws, which gives the same tree.

    Sorted columns leave out their usual values, so what counts is how many values differ.
    Infinity is left for sorting to refuse.
    """
    if not plan.few_drawn or sp.issparse(X):
        return False
    sample = X[:: 1 + len(X) // SAMPLE_ROWS]
    if np.count_nonzero(sample[1:] != sample[:-1]) < plan.least_columns * (len(sample) - 1):
        return False
    return all_finite(X) or not any(np.isinf(X[block]).any() for block in row_blocks(X.shape))


def _everywhere(buds: list[Bud], team: Team) -> None:
    """Divide large nodes one level at a time, until each subtree makes a small job."""
    small: list[Bud] = []
    limit = buds[0].n_entries // (JOBS_PER_THREAD * team.size if team.size > 1 else 1)
    while buds:
        small += [bud for bud in buds if bud.n_entries <= limit]
        buds = _divide([bud for bud in buds if bud.n_entries > limit], team)
    small.sort(key=lambda bud: -bud.n_entries)
    team.map(lambda index, worker: small[index].complete(worker), len(small))


def _divide(buds: list[Bud], team: Team) -> list[Bud]:
    children = team.map(lambda index, worker: buds[index].divide(worker), len(buds))
    return [child for pair in children for child in pair]


def _best_first(buds: list[Bud], max_leaves: int, team: Team) -> None:
    """Always divide the node that lowers the impurity most."""
    queue: list[tuple[float, int, Bud]] = []
    ages = count()
    for _ in range(max_leaves - 1):
        for bud in buds:
            heapq.heappush(queue, (-bud.decrease, next(ages), bud))
        if not queue:
            break
        buds = team.run(heapq.heappop(queue)[-1].divide)
