"""Naive Bayes: each partition is summarised where it lies, and the statistics are merged."""

from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from fastsvm._input import as_classes, as_weights
from fastsvm._parameters import check_parameters
from fastsvm._typing import Array, Floats
from fastsvm.dask._partitions import Partitions, readable
from fastsvm.dask._tasks import task
from fastsvm.naive_bayes._base import NaiveBayes
from fastsvm.naive_bayes._statistics import merge

FAN_IN = 8  # statistics that one task merges


def _summarise(blank: NaiveBayes, block: Any, codes: Array, weights: Floats | None) -> Any:
    n_rows, data = blank._read(readable(block), reset=False)
    return blank._summarise(data, codes.astype(int), as_weights(weights, n_rows))


def _merge(*statistics: Any) -> Any:
    return reduce(merge, statistics)


def fit_bayes(model: NaiveBayes, X: Partitions, y: Any, sample_weight: Any) -> None:
    check_parameters(model, model._rules)
    classes, codes = as_classes(y, X.shape[0], model)
    weights = as_weights(sample_weight, X.shape[0])
    blank = clone(model)
    for each in (model, blank):
        X.record_columns(each)
        each.classes_ = classes
    parts = [
        X.task(_summarise, blank, block, own, None if sample_weight is None else some)
        for block, own, some in zip(
            X.blocks,
            X.cut(codes.astype(np.min_scalar_type(len(classes)))),
            X.cut(weights),
            strict=True,
        )
        if some.any()
    ]
    while len(parts) > FAN_IN:
        parts = [task(_merge, *parts[k : k + FAN_IN]) for k in range(0, len(parts), FAN_IN)]
    model._adopt(*X.ask(_merge, [tuple(parts)]))
