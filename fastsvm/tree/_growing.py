"""The order in which a tree's nodes are divided, and by which threads."""

import heapq
from itertools import count
from typing import Any

import numpy as np

from fastsvm._core import Rows, Team
from fastsvm._trees import Bud, Growth
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.tree._plan import Plan
from fastsvm.tree._tree import INFINITY_MESSAGE

JOBS_PER_THREAD = 4


def grow(
    X: Matrix, labels: Array, n_classes: int, weights: Floats, plan: Plan, team: Team
) -> dict[str, Any]:
    """The arrays of a `Tree`. `labels` has a row for each output."""
    rows = None if weights.min() > 0 else np.flatnonzero(weights).astype(np.intc)
    plain = np.count_nonzero(weights == 1) == len(weights if rows is None else rows)
    whole = plain or bool(weights.sum() < 2**52 and (weights == np.rint(weights)).all())
    growth = Growth(Rows(X), labels, n_classes, None if plain else weights, whole, plan)
    try:
        buds = team.run(lambda worker: growth.plant(rows, plan.seed, worker))
    except OverflowError:
        raise ValueError(INFINITY_MESSAGE) from None
    if plan.max_leaves is not None:
        _best_first(buds, plan.max_leaves, team)
    elif buds:
        _everywhere(buds, team)
    return growth.harvest()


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
