"""What Naive Bayes keeps of its rows. `merge` joins those of threads, chunks and partitions."""

from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastsvm import _bayes
from fastsvm._categories import Categories, sort_categories
from fastsvm._core import Rows, Team
from fastsvm._input import require_finite
from fastsvm._resources import threads_for
from fastsvm._typing import Array, Floats, Matrix


class Counts(NamedTuple):
    weight: Floats  # by class
    sums: Floats  # by class and column


class Moments(NamedTuple):
    weight: Floats
    mean: Floats
    scatter: Floats  # the weighted sum of squares about the mean


class Tables(NamedTuple):
    weight: Floats
    counts: list[Floats]  # for each column, by class and category
    categories: Categories  # of the columns that hold text; the others' values number them


Statistics = TypeVar("Statistics", Counts, Moments, Tables)


def merge(first: Statistics, second: Statistics) -> Statistics:
    """The statistics of two sets of rows together. Neither argument is changed."""
    weight = first.weight + second.weight
    if isinstance(first, Counts):
        return Counts(weight, first.sums + second.sums)
    if isinstance(first, Moments):
        share = (second.weight / np.where(weight > 0, weight, 1))[:, None]
        step = second.mean - first.mean
        between = first.weight[:, None] * share * step * step
        return Moments(weight, first.mean + share * step, first.scatter + second.scatter + between)
    return Tables(weight, *_merge_tables(first, second))


def _merge_tables(first: Tables, second: Tables) -> tuple[list[Floats], Categories]:
    if first.categories.keys() != second.categories.keys():
        raise ValueError("A column of X holds text in some chunks, and only numbers in others.")
    categories = {
        key: sort_categories({*first.categories[key], *second.categories[key]})
        for key in first.categories
    }
    counts = []
    for column, tables in enumerate(zip(first.counts, second.counts, strict=True)):
        place = {name: index for index, name in enumerate(categories.get(column, ()))}
        total = np.zeros((len(first.weight), max(len(place), *(t.shape[1] for t in tables))))
        for table, known in zip(tables, (first.categories, second.categories), strict=True):
            where = [place[name] for name in known[column]] if place else slice(table.shape[1])
            total[:, where] += table
        counts.append(total)
    return counts, categories


def summarise(
    kind: Any, X: Matrix, labels: Array, weights: Floats, n_classes: int, estimator: Any
) -> tuple[Any, bool]:
    """The `Counts` or `Moments` of X, and for counts whether it has a negative entry."""
    with Team(threads_for(X.size + n_classes * X.shape[1], estimator.n_jobs)) as team:
        parts, negative = _bayes.tally(
            Rows(X), labels, weights, n_classes, team.workers[0], moments=kind is Moments
        )
    with np.errstate(over="ignore", invalid="ignore"):
        total = reduce(merge, [kind(*part) for part in parts])
        # NaN or infinity in X shows here, which spares a pass over it.
        if not np.isfinite(np.einsum("ij->", total[-1]) + total.weight.sum()):
            require_finite(X, estimator)
            raise ValueError("X or sample_weight is too large for float64 sums; scale it down.")
    return total, negative
