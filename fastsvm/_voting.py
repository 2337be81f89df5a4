"""One-vs-one results from pairwise scores, for kernel machines and wrappers alike.

Pairs come in the order (0, 1), (0, 2), ... (1, 2), ..., and a positive score favours the first.
"""

from itertools import combinations

import numpy as np

from fastsvm import _core
from fastsvm._typing import Array, Floats


def pairs(n_classes: int) -> tuple[Array, Array]:
    """The first and the second class of each pair."""
    classes = np.arange(n_classes)
    first, second = (classes[:, None] < classes).nonzero()  # as `triu_indices`, in a tenth the time
    return first, second


def pair_list(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def standings(scores: Floats, n_classes: int, worker: _core.Worker) -> Floats:
    """Each class's votes, plus less than a third of a vote that grows with its summed scores."""
    table = np.empty((len(scores), n_classes))
    _core.vote(scores, n_classes, worker, break_ties=True, standings=table)
    return table
