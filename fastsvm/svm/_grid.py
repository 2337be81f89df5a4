"""A grid of C and γ from the data, for a search that was given none.

Values are powers of two. A coarse grid in steps of four grows outwards from its promising
points, and is then filled in around the best.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastsvm import _core
from fastsvm._inspection import evenly
from fastsvm._typing import Array
from fastsvm.svm._cross_validation import CrossValidation
from fastsvm.svm._plan import KERNELS_WITH_GAMMA, Formula, make_plan

PROBE_ROWS, NEIGHBOUR_ROWS = 256, 16384  # sampled for the distances between classes
DOUBT = 2  # standard errors within which a point may be as good as the best
REACH = 4  # further steps of C over which a rising score is expected to go on rising
TARGET_BANDS = 4  # quantiles of a regression target that stand in for classes


class Span(NamedTuple):
    """Powers of two around a value that suits the data."""

    first: range  # of the coarse grid
    reach: tuple[int, int]  # to which the grid may grow


C_SPAN = Span(range(-2, 7, 2), (-8, 14))
RBF_SPAN = Span(range(-6, 3, 2), (-16, 8))  # around 1 / `closest_distance`
PRODUCT_SPAN = Span(range(-4, 1, 2), (-10, 2))  # for other kernels, around gamma="scale"


@dataclass
class Axis:
    """The values of one parameter. With `bounds`, the search may add more between them."""

    values: list[Any]
    bounds: tuple[float, float] | None = None

    def next_to(self, value: Any) -> list[float]:
        """The coarse values on either side."""
        if self.bounds is None:
            return []
        return [
            other for other in (value / 4, value * 4) if self.bounds[0] <= other <= self.bounds[1]
        ]

    def around(self, best: Any) -> list[Any]:
        return [best] if self.bounds is None else [best / 2, best, best * 2]


def _axis(given: Any, centre: float, span: Span) -> Axis:
    """The span is counted from the odd power of two that is nearest `centre`."""
    first, reach = span
    origin = 2 * math.floor(math.log2(min(max(centre, 1e-250), 1e250)) / 2) + 1
    if isinstance(given, Integral):
        powers = np.linspace(first[0], first[-1], int(given)) if int(given) > 1 else np.zeros(1)
        return Axis((2.0 ** (origin + powers)).tolist())
    values = [2.0 ** (origin + power) for power in first]
    return Axis(values, (2.0 ** (origin + reach[0]), 2.0 ** (origin + reach[1])))


def _listed(given: Any) -> Axis | None:
    if given is None or isinstance(given, Integral):
        return None
    return Axis(list(dict.fromkeys(np.ravel(given).tolist())))


def _classes(search: CrossValidation) -> Array:
    if search.classifies:
        return search.targets.codes
    values = np.unique(search.targets[search.weights > 0])
    return np.searchsorted(values, search.targets) * TARGET_BANDS // len(values)


def closest_distance(search: CrossValidation) -> float:
    """The median squared distance from a row to the closest row of another class."""
    training, ids, classes = search.training, search.problems.merger.ids, _classes(search)
    probes, others = ids[evenly(len(ids), PROBE_ROWS)], ids[evenly(len(ids), NEIGHBOUR_ROWS)]
    gamma = training.scale_gamma(search.weights)
    plan = make_plan(training.X, Formula("rbf", gamma), centred=True)
    kernel = training.kernel(plan, resident=False, raw=True)
    block = np.empty((len(probes), len(others)), np.float32)
    training.team.run(lambda worker: _core.fill_block(kernel, probes, others, block, worker))
    # Rows that coincide, to within rounding, say nothing about scale.
    block[(classes[probes, None] == classes[others]) | ~(block < -1e-6)] = -np.inf
    closest = block.max(axis=1).astype(float)
    closest = closest[np.isfinite(closest)]
    return -2 * float(np.median(closest)) / plan.scale / plan.scale if len(closest) else 1 / gamma


def _typical_C(search: CrossValidation) -> float:
    """One, in the units of the weights, of a regression's targets and of a linear kernel."""
    weights = search.weights
    C = 1 / max(1e-300, min(1.0, weights[weights > 0].mean()))
    if not search.classifies:
        C *= math.sqrt(np.cov(search.targets, aweights=weights, ddof=0)) / 4 or 1
    if search.machine.kernel == "linear":
        C *= search.training.scale_gamma(weights)
    return C


def make_axes(search: CrossValidation, Cs: Any, gammas: Any) -> tuple[Axis, Axis]:
    """`Cs` and `gammas` are each None, a number of values, or the values."""
    kernel, training = search.machine.kernel, search.training
    C_axis, gamma_axis = _listed(Cs), _listed(gammas)
    if kernel not in KERNELS_WITH_GAMMA:
        gamma_axis = Axis([None])
    elif gamma_axis is None and kernel == "rbf":
        gamma_axis = _axis(gammas, 1 / closest_distance(search), RBF_SPAN)
    elif gamma_axis is None:
        gamma_axis = _axis(gammas, training.scale_gamma(search.weights), PRODUCT_SPAN)
    if C_axis is None:
        C_axis = _axis(Cs, _typical_C(search), C_SPAN)
    return C_axis, gamma_axis


def middle_first(values: Sequence[Any]) -> list[Any]:
    """The likeliest values first, in case time runs out; then outwards, a neighbour at a time."""
    ordered = sorted(values)
    return ordered[len(ordered) // 2 :] + ordered[: len(ordered) // 2][::-1]


def explore(search: CrossValidation, Cs: Axis, gammas: Axis) -> list[tuple[float, Any]]:
    """Run the search, and return every pair of C and γ that it meant to score, in order."""
    search.share_products(gammas.values)
    adaptive = bool(Cs.bounds or gammas.bounds)
    search.evaluate(product(Cs.values, middle_first(gammas.values)), 0.6 if adaptive else 0.999)
    if not adaptive or not search.scores:
        return [(C, gamma) for C in Cs.values for gamma in gammas.values]

    while search.training.control.time_left > 0 and (wanted := _frontier(search, Cs, gammas)):
        search.evaluate(sorted(wanted, key=lambda point: point[1]), 0.15)
    C, gamma = _best(search)
    search.evaluate(product(Cs.around(C), gammas.around(gamma)), 0.999)
    return sorted(search.scores)


def _best(search: CrossValidation) -> tuple[float, Any]:
    means = {point: np.nan_to_num(s.mean(), nan=-np.inf) for point, s in search.scores.items()}
    return max(sorted(means), key=means.__getitem__)


def _frontier(search: CrossValidation, Cs: Axis, gammas: Axis) -> set[tuple[float, Any]]:
    """Unscored neighbours of the best point, and a larger C wherever that may yet overtake it.

    Good settings lie along a ridge towards large C and small γ, often with a dip on the way.
    """
    C, gamma = _best(search)
    wanted = {(other, gamma) for other in Cs.next_to(C)}
    wanted |= {(near, other) for other in gammas.next_to(gamma) for near in [C, *Cs.next_to(C)]}
    best = search.scores[C, gamma]
    doubt = DOUBT * best.std() / math.sqrt(len(best))
    for (C, gamma), scores in search.scores.items():
        before = search.scores.get((C / 4, gamma))
        if before is None or np.array_equal(scores, before):  # C has ceased to matter
            continue
        hope = max(doubt, REACH * (scores.mean() - before.mean()))
        if scores.mean() + hope > best.mean():
            ridge = [gamma]
            if scores.mean() + doubt > best.mean():
                ridge += [other for other in gammas.next_to(gamma) if gamma and other < gamma]
            wanted |= {(other, own) for other in Cs.next_to(C) if other > C for own in ridge}
    return wanted - search.scores.keys()
