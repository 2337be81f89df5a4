"""What `probability=True` costs, in plain fits, and its log loss beside LIBSVM's."""

import sys
import warnings
from statistics import median
from timeit import repeat
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.metrics import log_loss

import fastsvm
from bench.entrants import Entrant
from bench.workloads import GENERATED, MAIN, WORKLOADS, Data, data_folder

PEER_ROWS = 4000  # log loss is compared on this many, since LIBSVM would take hours on all


def fit_seconds(data: Data, **params: Any) -> float:
    model = fastsvm.SVC(**params)
    return median(repeat(lambda: model.fit(data.X, data.y), number=1, repeat=3))


def held_out_loss(machine: type, data: Data, **params: Any) -> float:
    convert = Entrant("scikit-learn").convert
    model = machine(probability=True, random_state=0, **params)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        model.fit(convert(data.X[:PEER_ROWS]), data.y[:PEER_ROWS])
    y = data.y_test[:PEER_ROWS]
    known = np.isin(y, model.classes_)
    chances = model.predict_proba(convert(data.X_test[:PEER_ROWS]))
    return log_loss(y[known], chances[known], labels=model.classes_)


def main(names: list[str]) -> None:
    print(f"{'workload':20}{'plain fits':>11}{'log loss':>10}{'LIBSVM':>10}")
    for name in names or (MAIN if data_folder() else GENERATED):
        data, params = WORKLOADS[name].load(), WORKLOADS[name].params
        losses = [held_out_loss(svm.SVC, data, **params) for svm in (fastsvm, sklearn.svm)]
        cost = fit_seconds(data, probability=True, **params) / fit_seconds(data, **params)
        print(f"{name:20}{cost:11.1f}{losses[0]:10.4f}{losses[1]:10.4f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
