"""The data sets and settings that are raced."""

import gzip
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, MultiLabelBinarizer, StandardScaler


@dataclass
class Data:
    X: Any
    y: Any
    X_test: Any
    y_test: Any

    def scaled(self, scaler: Any) -> "Data":
        return Data(
            scaler.fit_transform(self.X), self.y, scaler.transform(self.X_test), self.y_test
        )

    def relabelled(self, label: Callable[[Any], Any]) -> "Data":
        return Data(self.X, label(self.y) * 1, self.X_test, label(self.y_test) * 1)


@dataclass(frozen=True)
class Workload:
    load: Callable[[], Data]
    params: dict[str, Any] = field(default_factory=dict)
    estimator: str = "SVC"


def data_folder() -> Path | None:
    folder = os.environ.get("FASTSVM_DATA")
    return Path(folder) if folder else None


def data_path(name: str) -> Path:
    folder = data_folder()
    if folder is None:
        raise SystemExit(f"{name} is real data: set FASTSVM_DATA to the folder that holds it.")
    return folder / name


def _split(X: Any, y: Any) -> Data:
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=0)
    return Data(X, y, X_test, y_test)


def from_file(path: Path, n_train: int | None = None, n_test: int | None = None) -> Data:
    """An .npz file, or a LIBSVM text file of which a quarter is held out."""
    if path.suffix != ".npz":
        return _split(*datasets.load_svmlight_file(path))
    with np.load(path) as file:
        if "X" in file:
            return _split(file["X"].astype(float), file["y"])
        return Data(
            file["X_train"][:n_train].astype(float),
            file["y_train"][:n_train],
            file["X_test"][:n_test].astype(float),
            file["y_test"][:n_test],
        )


def dense(name: str, n_train: int | None = None, n_test: int | None = None) -> Data:
    return from_file(data_path(f"{name}.npz"), n_train, n_test)


def sparse(name: str) -> Data:
    paths = [data_path(f"{name}.{part}.svm.gz") for part in ("train", "test")]
    return Data(*datasets.load_svmlight_files(paths)) if paths[1].exists() else from_file(paths[0])


def signed(name: str) -> Data:
    return dense(name).scaled(MinMaxScaler((-1, 1)))


def standard(name: str) -> Data:
    return dense(name).scaled(StandardScaler())


def fashion(n_train: int | None = None) -> Data:
    data = dense("fashion_mnist", n_train)
    return Data(data.X / 255, data.y, data.X_test / 255, data.y_test)


def covtype(n_train: int | None) -> Data:
    return dense("covtype", n_train, 20_000).scaled(MinMaxScaler()).relabelled(lambda y: y == 2)


def regression(name: str) -> Data:
    data = signed(name)
    mean, spread = data.y.mean(), data.y.std()
    return Data(data.X, (data.y - mean) / spread, data.X_test, (data.y_test - mean) / spread)


def records(name: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The training and test records of a text collection."""
    with gzip.open(data_path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as file:
        every = [json.loads(line) for line in file]
    train, test = ([r for r in every if r["split"] == split] for split in ("train", "test"))
    return train, test


def reuters() -> Data:
    train, test = records("reuters21578_modapte")
    words = TfidfVectorizer(min_df=3, stop_words="english", sublinear_tf=True)
    labels = MultiLabelBinarizer()
    return Data(
        words.fit_transform(story["text"] for story in train).sorted_indices(),
        labels.fit_transform(story["labels"] for story in train),
        words.transform(story["text"] for story in test).sorted_indices(),
        labels.transform(story["labels"] for story in test),
    )


def generated(n_rows: int, n_columns: int, n_classes: int) -> Data:
    X, y = datasets.make_classification(
        n_rows,
        n_columns,
        n_informative=min(n_columns - 2, 15),
        n_classes=n_classes,
        random_state=0,
    )
    return _split(X, y).scaled(StandardScaler())


def generated_text(n_rows: int) -> Data:
    """Rows of unit length whose columns are as unevenly used as words."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    words = np.exp(rng.uniform(0, np.log(20_000), (n_rows, 60))).astype(int)
    words[:, :6] += y[:, None] * 500
    X = sp.csr_matrix((np.full(words.size, 0.1), (np.arange(words.size) // 60, words.ravel())))
    return _split(X, y)


MAIN = {
    "satimage": Workload(lambda: signed("satimage"), {"C": 16, "gamma": 1}),
    "letter": Workload(lambda: signed("letter"), {"C": 16, "gamma": 4}),
    "letter-binary": Workload(
        lambda: signed("letter").relabelled(lambda y: y < 13), {"C": 16, "gamma": 4}
    ),
    "shuttle": Workload(lambda: signed("shuttle"), {"C": 2048, "gamma": 8}),
    "ijcnn1": Workload(lambda: dense("ijcnn1"), {"C": 32, "gamma": 2}),
    "a9a": Workload(lambda: sparse("a9a"), {"C": 1, "gamma": 0.05}),
    "covtype-50k": Workload(lambda: covtype(50_000), {"C": 32, "gamma": 32}),
    "fashion-10k": Workload(lambda: fashion(10_000), {"C": 10}),
    "fashion-binary": Workload(lambda: fashion().relabelled(lambda y: y % 2), {"C": 10}),
    "reuters-sparse": Workload(lambda: sparse("reuters_lasvm"), {"C": 10, "gamma": 1}),
}
_OTHER_DATA: dict[str, Callable[[], Data]] = {
    "usps": lambda: standard("usps"),
    "skin": lambda: standard("skin"),
    "connect4": lambda: standard("connect4"),
    "w8a": lambda: sparse("w8a"),
    "sector": lambda: sparse("sector"),
    "digits": lambda: _split(*datasets.load_digits(return_X_y=True)),
}
OTHER = {
    f"{name}-C{C}": Workload(load, {"C": C}) for name, load in _OTHER_DATA.items() for C in (1, 100)
}
KERNELS = {
    f"{name}-{kernel}": Workload(MAIN[name].load, MAIN[name].params | {"kernel": kernel} | extra)
    for name in ("satimage", "a9a")
    for kernel, extra in (("poly", {"gamma": "scale"}), ("linear", {}))
}
FULL = {"fashion-60k": Workload(lambda: standard("fashion_mnist"), {"C": 10, "gamma": 1 / 784})}
GENERATED = {
    "generated-binary": Workload(lambda: generated(16_000, 20, 2), {"C": 10}),
    "generated-classes": Workload(lambda: generated(10_000, 200, 10), {"C": 10}),
    "generated-sparse": Workload(lambda: generated_text(6_000), {"C": 10}),
}
FAMILY = {
    "cadata-svr": Workload(lambda: regression("cadata"), {"C": 10, "gamma": 1}, "SVR"),
    "cpusmall-svr": Workload(lambda: regression("cpusmall"), {"C": 10, "gamma": 1}, "SVR"),
    "cadata-nusvr": Workload(lambda: regression("cadata"), {"C": 10, "gamma": 1}, "NuSVR"),
    "cpusmall-nusvr": Workload(lambda: regression("cpusmall"), {"C": 10, "gamma": 1}, "NuSVR"),
    "satimage-nusvc": Workload(MAIN["satimage"].load, {"nu": 0.1, "gamma": 1}, "NuSVC"),
    "letter-binary-nusvc": Workload(MAIN["letter-binary"].load, {"nu": 0.1, "gamma": 4}, "NuSVC"),
    "letter-oneclass": Workload(MAIN["letter"].load, {"nu": 0.1}, "OneClassSVM"),
    "usps-oneclass": Workload(lambda: standard("usps"), {"nu": 0.5}, "OneClassSVM"),
}
SEARCH = {
    "satimage-search": Workload(
        MAIN["satimage"].load,
        {"Cs": [1, 4, 16, 64, 256], "gammas": [0.125, 0.25, 0.5, 1, 2]},
        "SVCCV",
    ),
    "ijcnn1-20k-search": Workload(
        lambda: dense("ijcnn1", 20_000), {"Cs": [1, 4, 16, 64], "gammas": [0.5, 1, 2]}, "SVCCV"
    ),
    "reuters-multilabel": Workload(reuters, {"C": 10, "gamma": 0.8}, "OneVsRestClassifier"),
}
SUITES = {
    "main": MAIN,
    "other": OTHER,
    "kernels": KERNELS,
    "full": FULL,
    "family": FAMILY,
    "search": SEARCH,
    "generated": GENERATED,
}
WORKLOADS = {name: workload for suite in SUITES.values() for name, workload in suite.items()}
