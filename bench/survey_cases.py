"""The calls that `bench.survey` times, for fastsvm and for each peer."""

import io
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

import fastsvm
from fastsvm._resources import usable_cores

SIZES = ("small", "usual", "large")
STORAGES = ("float64", "float32", "frame", "sparse")
ROWS, KERNEL_ROWS = (100, 3_000, 30_000), (100, 600, 6_000)
SETTINGS = ("default", "binary", "unusual")  # the first has four classes
METHODS = ("predict", "decision_function", "predict_proba")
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
# What the other peers offer that solves the same problem: by class, the settings.
ONEDAL = dict.fromkeys(("SVC", "NuSVC", "SVR", "NuSVR"), SETTINGS) | {
    "LogisticRegression": SETTINGS[:2]
}
SNAP_ML: dict[tuple[str, str], tuple[str, dict[str, Any]]] = {
    ("LogisticRegression", "binary"): ("LogisticRegression", {"fit_intercept": True}),
    ("LinearSVC", "binary"): (
        "SupportVectorMachine",
        {"loss": "squared_hinge", "fit_intercept": True},
    ),
    ("DecisionTreeClassifier", "default"): ("DecisionTreeClassifier", {}),
    ("DecisionTreeClassifier", "binary"): ("DecisionTreeClassifier", {}),
}

Action = Callable[[], Any]
Calls = Iterator[tuple[str, Action]]  # each is run before the next is asked for


class Case(NamedTuple):
    name: str
    calls: Callable[[str], Calls]  # given a library; none if it has no such thing


@dataclass(frozen=True)
class Source:
    """Generated data."""

    seed: int
    n_columns: int

    @cache  # noqa: B019
    def table(self, n_rows: int, n_classes: int, storage: str, counts: bool) -> tuple[Any, Any]:
        width = self.n_columns
        X, y = make_classification(
            n_rows, width, n_informative=4 + width // 7, n_classes=n_classes, random_state=self.seed
        )
        if storage == "sparse":  # a column for each of 30 ranges of each value
            columns = 30 * np.arange(width) + np.clip(3 * X + 15, 0, 29).astype(int)
            parts = np.ones(X.size), columns.ravel(), width * np.arange(n_rows + 1)
            return sp.csr_matrix(parts, (n_rows, 30 * width)) / (1 if counts else 4), y
        X = np.abs(X).round() if counts else X
        return pd.DataFrame(X).add_prefix("x") if storage == "frame" else X.astype(storage), y

    @cache  # noqa: B019
    def sentences(self, n_rows: int) -> list[list[str]]:
        logs = np.random.default_rng(self.seed).uniform(3, 11, (n_rows, self.n_columns))
        ranks = np.exp(logs).astype(int).tolist()
        return [[np.base_repr(rank, 36).lower() for rank in row] for row in ranks]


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


def estimator(library: str, path: str, storage: str, setting: str) -> Any:
    name = path.rpartition(".")[2]
    if storage == "sparse" and name in ("GaussianNB", "CategoricalNB"):
        return None
    if library == "snapml":
        kind, params = SNAP_ML.get((name, setting), ("", {}))
        if not kind or storage == "frame" or (storage == "sparse" and "Tree" in kind):
            return None
        return getattr(import_module(library), kind)(n_jobs=usable_cores(), **params)
    if library == "sklearnex" and setting not in ONEDAL.get(name, ()):
        return None
    return build(library, path, ESTIMATORS[path][setting == "unusual"])


def estimator_calls(
    source: Source, path: str, size: int, storage: str, setting: str, library: str
) -> Calls:
    model = estimator(library, path, storage, setting)
    if model is None:
        return
    linear = "Linear" in path + ESTIMATORS[path][setting == "unusual"].get("estimator", "")
    n_rows = (KERNEL_ROWS if path.startswith(("svm", "multiclass")) and not linear else ROWS)[size]
    n_rows //= 2 if path.endswith("CV") and size else 1
    n_classes = 4 if setting == "default" or "multiclass" in path else 2
    X, y = source.table(n_rows, n_classes, storage, "NB" in path and "Gaussian" not in path)
    yield "fit", partial(model.fit, X, y)
    for method in METHODS:
        if hasattr(model, method):
            yield method, partial(getattr(model, method), X)
    if size == 1 and library in ("fastsvm", "sklearn"):
        yield "one-row", partial(model.predict, X[:1])


def vectoriser_calls(source: Source, path: str, size: int, unusual: bool, library: str) -> Calls:
    if library not in ("fastsvm", "sklearn"):
        return
    model = build(library, f"feature_extraction.{path}", VECTORISERS[path][unusual])
    if model is None:
        return
    rows = words = source.sentences(ROWS[size] // (3 if size else 1))
    if "Transformer" in path:
        rows = source.table(ROWS[size], 2, "sparse", True)[0]
    elif "Dict" in path:
        rows = [{"first": row[0], "second": row[1], "size": len(row[2])} for row in words]
    elif "Token" not in path:
        rows = [" ".join(row) for row in words]
    yield "fit_transform", partial(model.fit_transform, rows)
    yield "transform", partial(model.transform, rows)


def file_calls(source: Source, size: int, storage: str, library: str) -> Calls:
    if library not in ("fastsvm", "sklearn"):
        return
    module, file = import_module(f"{library}.datasets"), io.BytesIO()
    X, y = source.table(ROWS[size], 2, storage, False)
    yield "write", lambda: (file.seek(0), module.dump_svmlight_file(X, y, file, zero_based=False))
    yield "read", lambda: module.load_svmlight_file(io.BytesIO(file.getvalue()))


def command_calls(source: Source, size: int, library: str) -> Calls:
    """Whole processes. LIBSVM's own programs run in scikit-learn's turn."""
    ours = library == "fastsvm"
    if not (ours or (library == "sklearn" and shutil.which("svm-train"))):
        return
    with TemporaryDirectory() as folder:
        X, y = source.table(KERNEL_ROWS[size], 4, "float64", False)
        fastsvm.dump_svmlight_file(X, y, f"{folder}/data")
        commands = ["svm-train -q data model", "svm-predict -q data model out"]
        for command in commands + ["train data -o saved", "predict saved data"] * ours:
            words = [sys.executable, "-m", "fastsvm"] * ours + [
                f"{folder}/{word}" if word in ("data", "model", "out", "saved") else word
                for word in command.split()
            ]
            run = partial(subprocess.run, words, check=True, capture_output=True)
            yield command.split()[0], run


def cases(source: Source) -> Iterator[Case]:
    for path, (size, label) in product(ESTIMATORS, enumerate(SIZES)):
        for storage, setting in product(STORAGES, SETTINGS):
            if setting != "binary" or not any(part in path for part in ("SVR", "One")):
                calls = partial(estimator_calls, source, path, size, storage, setting)
                yield Case(f"{path.split('.')[-1]} {label} {storage} {setting}", calls)
    for path, (size, label), unusual in product(VECTORISERS, enumerate(SIZES), (False, True)):
        calls = partial(vectoriser_calls, source, path, size, unusual)
        yield Case(f"{path.split('.')[-1]} {label} {'unusual' if unusual else 'default'}", calls)
    for (size, label), storage in product(enumerate(SIZES), ("float64", "float32", "sparse")):
        yield Case(f"svmlight {label} {storage}", partial(file_calls, source, size, storage))
    for size, label in enumerate(SIZES):
        yield Case(f"command {label}", partial(command_calls, source, size))
