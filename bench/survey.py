"""Time every public call beside scikit-learn's, slowest ratio first: `python -m bench.survey`.

Each runs on generated data at three sizes, in each storage, with default and unusual parameters.
"""

import argparse
import io
import json
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cache, partial
from importlib import import_module
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from tqdm import tqdm

import fastsvm
from bench.runner import isolated, timed

SIZES = ("small", "usual", "large")
STORAGES = ("float64", "float32", "frame", "sparse")
ROWS, KERNEL_ROWS = (100, 3_000, 30_000), (100, 600, 6_000)
METHODS = ("predict", "decision_function", "predict_proba")
NOISE, WORTH_NOTING = 1.1, 1e-3  # a ratio, and seconds
PATIENCE = 4  # on large inputs, a peer is stopped after this many times our time
EPOCHS = {"max_iter": 10, "random_state": 0}
GRID = {"C": [1, 10], "gamma": [0.01, 0.03]}
# By scikit-learn's path: the parameters of the usual case, and those of an unusual one.
ESTIMATORS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "svm.SVC": ({}, {"kernel": "poly", "C": 10, "probability": True}),
    "svm.NuSVC": ({}, {"kernel": "linear", "nu": 0.6}),
    "svm.SVR": ({}, {"kernel": "sigmoid", "gamma": 0.001}),
    "svm.NuSVR": ({}, {"kernel": "poly", "nu": 0.2}),
    "svm.OneClassSVM": ({}, {"nu": 0.05, "gamma": 0.1}),
    "svm.SVCCV": ({}, {"cv": 3, "scoring": "f1_macro"}),
    "svm.SVRCV": ({}, {"cv": 3}),
    "svm.KernelPerceptron": (EPOCHS, EPOCHS | {"kernel": "poly"}),
    "svm.LinearSVC": ({}, {"penalty": "l1", "C": 0.1, "class_weight": "balanced"}),
    "svm.LinearSVR": ({}, {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}),
    "linear_model.LogisticRegression": ({}, {"l1_ratio": 0.5, "solver": "saga"}),
    "linear_model.Perceptron": ({}, {"penalty": "l1", "class_weight": "balanced"}),
    "linear_model.SGDClassifier": ({}, {"loss": "log_loss", "average": True, "penalty": "l1"}),
    "linear_model.Winnow": (EPOCHS, EPOCHS | {"promotion": 1.1}),
    "linear_model.Adaline": (EPOCHS, EPOCHS | {"batch": True}),
    "neural_network.MLPClassifier": (EPOCHS, EPOCHS | {"solver": "lbfgs", "activation": "tanh"}),
    "naive_bayes.MultinomialNB": ({}, {"alpha": 0.01, "fit_prior": False}),
    "naive_bayes.ComplementNB": ({}, {"norm": True}),
    "naive_bayes.BernoulliNB": ({}, {"binarize": 1.5}),
    "naive_bayes.GaussianNB": ({}, {"priors": [0.3, 0.7]}),
    "naive_bayes.CategoricalNB": ({}, {"min_categories": 40}),
    "tree.DecisionTreeClassifier": ({}, {"criterion": "entropy", "max_leaf_nodes": 40}),
    "multiclass.OneVsOneClassifier": ({"estimator": "svm.SVC"}, {"estimator": "svm.LinearSVC"}),
    "multiclass.OneVsRestClassifier": ({"estimator": "svm.LinearSVC"}, {"estimator": "svm.SVC"}),
}
VECTORISERS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "text.CountVectorizer": ({}, {"analyzer": "char_wb", "ngram_range": (2, 3), "min_df": 2}),
    "text.TfidfVectorizer": ({}, {"ngram_range": (1, 2), "strip_accents": "unicode"}),
    "text.HashingVectorizer": ({}, {"binary": True, "stop_words": "english", "norm": "l1"}),
    "text.TfidfTransformer": ({}, {"sublinear_tf": True, "norm": "l1"}),
    "DictVectorizer": ({}, {"sort": False, "dtype": np.float32}),
    "TokenFeatures": ({}, {"window": 1}),
}

Action = Callable[[], Any]
Calls = Iterator[tuple[str, Action]]  # each is run before the next is asked for


class Cell(NamedTuple):
    name: str
    ours: float
    peer: float | None


@cache
def table(n_rows: int, n_classes: int, storage: str, counts: bool) -> tuple[Any, Any]:
    X, y = make_classification(n_rows, 30, n_informative=8, n_classes=n_classes, random_state=7)
    if storage == "sparse":  # a column for each of 30 ranges of each value
        columns = 30 * np.arange(30) + np.clip(3 * X + 15, 0, 29).astype(int)
        parts = np.ones(X.size), columns.ravel(), 30 * np.arange(n_rows + 1)
        return sp.csr_matrix(parts, (n_rows, 900)) / (1 if counts else 4), y
    X = np.abs(X).round() if counts else X
    return pd.DataFrame(X).add_prefix("x") if storage == "frame" else X.astype(storage), y


@cache
def sentences(n_rows: int) -> list[list[str]]:
    ranks = np.exp(np.random.default_rng(7).uniform(3, 11, (n_rows, 30))).astype(int)
    return [[np.base_repr(rank, 36).lower() for rank in row] for row in ranks.tolist()]


def build(library: str, path: str, params: dict[str, Any]) -> Any:
    """None if the library has no such thing."""
    module, _, name = path.rpartition(".")
    if name.endswith("CV") and library == "sklearn":
        return GridSearchCV(build(library, path[:-2], {}), GRID, **params)
    params = params | ({"Cs": GRID["C"], "gammas": GRID["gamma"]} if name.endswith("CV") else {})
    if "estimator" in params:
        params = {"estimator": build(library, params["estimator"], {})}
    kind = getattr(import_module(f"{library}.{module}"), name, None)
    return kind and kind(**params)


def estimator_calls(library: str, path: str, size: int, storage: str, unusual: int) -> Calls:
    params = ESTIMATORS[path][unusual]
    linear = "Linear" in path + params.get("estimator", "")
    n_rows = (KERNEL_ROWS if path.startswith(("svm", "multiclass")) and not linear else ROWS)[size]
    n_rows //= 2 if path.endswith("CV") and size else 1
    n_classes = 2 if unusual and "multiclass" not in path else 4
    X, y = table(n_rows, n_classes, storage, "NB" in path and "Gaussian" not in path)
    model = build(library, path, params)
    if model is None or (storage == "sparse" and path.endswith(("GaussianNB", "CategoricalNB"))):
        return
    yield "fit", partial(model.fit, X, y)
    for method in METHODS:
        if hasattr(model, method):
            yield method, partial(getattr(model, method), X)
    if size == 1:
        yield "one-row", partial(model.predict, X[:1])


def vectoriser_calls(library: str, path: str, size: int, unusual: int) -> Calls:
    model, rows = build(library, f"feature_extraction.{path}", VECTORISERS[path][unusual]), None
    words = sentences(ROWS[size] // (3 if size else 1))
    if "Transformer" in path:
        rows = table(ROWS[size], 2, "sparse", True)[0]
    elif "Dict" in path:
        rows = [{"first": row[0], "second": row[1], "size": len(row[2])} for row in words]
    elif model is not None:
        rows = words if "Token" in path else [" ".join(row) for row in words]
    if rows is not None:
        yield "fit_transform", partial(model.fit_transform, rows)
        yield "transform", partial(model.transform, rows)


def file_calls(library: str, size: int, storage: str) -> Calls:
    module, file = import_module(f"{library}.datasets"), io.BytesIO()
    X, y = table(ROWS[size], 2, storage, False)
    yield "write", lambda: (file.seek(0), module.dump_svmlight_file(X, y, file, zero_based=False))
    yield "read", lambda: module.load_svmlight_file(io.BytesIO(file.getvalue()))


def command_calls(library: str, size: int) -> Calls:
    """Whole processes. The peer is LIBSVM's own program."""
    ours = library == "fastsvm"
    if not ours and not shutil.which("svm-train"):
        return
    with TemporaryDirectory() as folder:
        fastsvm.dump_svmlight_file(*table(KERNEL_ROWS[size], 4, "float64", False), f"{folder}/data")
        commands = ["svm-train -q data model", "svm-predict -q data model out"]
        for command in commands + ["train data -o saved", "predict saved data"] * ours:
            words = [sys.executable, "-m", "fastsvm"] * ours + [
                f"{folder}/{word}" if word in ("data", "model", "out", "saved") else word
                for word in command.split()
            ]
            yield (
                command.split()[0],
                partial(subprocess.run, words, check=True, capture_output=True),
            )


def cases() -> Iterator[tuple[str, Callable[[str], Calls]]]:
    for size, label in enumerate(SIZES):
        for unusual, setting in enumerate(("default", "unusual")):
            for path, storage in product(ESTIMATORS, STORAGES):
                calls = partial(
                    estimator_calls, path=path, size=size, storage=storage, unusual=unusual
                )
                yield f"{path.split('.')[-1]} {label} {storage} {setting}", calls
            for path in VECTORISERS:
                calls = partial(vectoriser_calls, path=path, size=size, unusual=unusual)
                yield f"{path.split('.')[-1]} {label} {setting}", calls
        for storage in ("float64", "float32", "sparse"):
            yield f"svmlight {label} {storage}", partial(file_calls, size=size, storage=storage)
        yield f"command {label}", partial(command_calls, size=size)


def least_time(action: Action) -> float:
    """The best of up to nine runs, as many as fit in 10 ms; two at least if they are short."""
    times = [timed(action)[0]]
    while len(times) < 9 and (sum(times[1:]) < 0.01 if len(times) > 1 else times[0] < 0.03):
        times.append(timed(action)[0])
    return min(times)


def time_peer(calls: Calls, ours: dict[str, float], pipe: Connection) -> None:
    """A call that is stopped counts as the time that it was given, and ends the case."""
    result = SimpleNamespace(times={}, error=None)
    for call, action in calls:
        result.times[call] = PATIENCE * ours.get(call, 0) + 0.25
        pipe.send((result, result.times[call]))
        result.times[call] = least_time(action)
    pipe.send((result, None))


def survey(patterns: Sequence[str]) -> Iterator[Cell]:
    for name, calls in cases():
        if any(fnmatch(name, pattern) for pattern in patterns):
            ours = {call: least_time(action) for call, action in calls("fastsvm")}
            if " large" in name:
                peer = isolated(
                    partial(time_peer, calls("sklearn"), ours), SimpleNamespace(times={})
                )
                theirs = peer.times
            else:
                theirs = {call: least_time(action) for call, action in calls("sklearn")}
            yield from (Cell(f"{name} {call}", ours[call], theirs.get(call)) for call in ours)


def report(cells: Sequence[Cell], top: int) -> None:
    raced = sorted((c for c in cells if c.peer), key=lambda cell: cell.peer / cell.ours)
    notable = [cell for cell in raced if cell.ours > WORTH_NOTING]
    for cell in notable[:top] + [cell for cell in raced if cell.name.endswith("one-row")][:5]:
        print(f"{cell.peer / cell.ours:6.2f}x {1e3 * cell.ours:9.3f} ms  {cell.name}")
    slower = sum(cell.ours > NOISE * cell.peer for cell in notable)
    mean = geometric_mean([cell.peer / cell.ours for cell in raced] or [1])
    print(f"{len(cells)} cells, {len(raced)} with a peer: {mean:.1f}x in geometric mean.")
    print(f"{slower} that take over a millisecond are slower than the peer.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.survey", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'SVC small *'")
    parser.add_argument("--top", type=int, default=20, help="how many of the worst to show")
    parser.add_argument("--json", type=Path, help="a file for every cell")
    arguments = parser.parse_args(argv)
    with warnings.catch_warnings(action="ignore"):
        cells = list(tqdm(survey(arguments.patterns), unit=" cells", disable=None))
    if arguments.json:
        arguments.json.write_text(json.dumps([cell._asdict() for cell in cells], indent=1))
    report(cells, arguments.top)


if __name__ == "__main__":
    main()
