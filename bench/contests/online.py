"""The online learners and the MLP against scikit-learn, for the same number of epochs."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from bench.contest import Contest, Prepare
from bench.linear_data import LINEAR_DATA
from bench.workloads import Data, fashion, records, standard

TEN_EPOCHS = {"max_iter": 10, "tol": None, "random_state": 0, "n_jobs": -1}
CHUNK_ROWS = 1000
SEED_NOISE = 1.0  # points of accuracy: with many classes, the two take rows in different orders


def fitting(path: str, **params: Any) -> Prepare:
    def prepare(data: Data) -> Callable[[], Any]:
        warnings.simplefilter("ignore")
        module, _, name = path.rpartition(".")
        return partial(getattr(import_module(module), name)(**params).fit, data.X, data.y)

    return prepare


def streaming(module: str) -> Prepare:
    def prepare(data: Data) -> Callable[[], Any]:
        starts, classes = range(0, len(data.y), CHUNK_ROWS), np.unique(data.y)
        chunks = [(data.X[i : i + CHUNK_ROWS], data.y[i : i + CHUNK_ROWS]) for i in starts]
        kind = import_module(module).SGDClassifier

        def stream() -> Any:
            model = kind(random_state=0, n_jobs=-1)
            for X, y in chunks:
                model.partial_fit(X, y, classes)
            return model

        return stream

    return prepare


def contest(load: Callable[[], Data], ours: Prepare, theirs: Prepare | None = None) -> Contest:
    return Contest(
        load,
        ours,
        {"scikit-learn": theirs} if theirs else {},
        lambda data, model: 100 * model.score(data.X_test, data.y_test),
        lambda quality, other: quality >= other - SEED_NOISE,
    )


def namesakes(load: Callable[[], Data], path: str, **params: Any) -> Contest:
    name = path.rpartition(".")[2]
    return contest(load, fitting(f"fastsvm.{name}", **params), fitting(f"sklearn.{path}", **params))


@lru_cache(1)
def linear_data(name: str) -> Data:
    return LINEAR_DATA[name]()


def single(data: Data) -> Data:
    return replace(data, X=data.X.astype(np.float32), X_test=data.X_test.astype(np.float32))


def hashed_news() -> Data:
    train, test = records("20newsgroups")
    train = [train[i] for i in np.random.default_rng(0).permutation(len(train))]
    X, X_test = (HashingVectorizer().transform(r["text"] for r in part) for part in (train, test))
    y, y_test = (np.array([r["labels"][0] for r in part]) for part in (train, test))
    return Data(X, y, X_test, y_test)


mlp = partial(namesakes, path="neural_network.MLPClassifier", random_state=0)
CONTESTS = {
    "mlp-fashion": mlp(lambda: single(fashion()), max_iter=5),
    "mlp-fashion-float64": mlp(fashion, max_iter=5),
    "mlp-fashion-deep": mlp(lambda: single(fashion()), max_iter=1, hidden_layer_sizes=(512, 512)),
    "mlp-covtype": mlp(lambda: single(standard("covtype")), max_iter=2),
    "mlp-published": contest(
        lambda: single(standard("fashion_mnist")), fitting("fastsvm.MLPClassifier")
    ),
    **{
        f"stream-{name}": contest(load, streaming("fastsvm"), streaming("sklearn.linear_model"))
        for name, load in (("news", hashed_news), ("covtype", LINEAR_DATA["covtype"]))
    },
}
for name in LINEAR_DATA:
    load = partial(linear_data, name)
    sgd = partial(namesakes, load, "linear_model.SGDClassifier", **TEN_EPOCHS)
    CONTESTS |= {
        f"perceptron-{name}": namesakes(load, "linear_model.Perceptron", **TEN_EPOCHS),
        f"hinge-{name}": sgd(),
        f"logistic-{name}": sgd(loss="log_loss"),
        f"lasso-{name}": sgd(penalty="l1"),
        f"winnow-{name}": contest(load, fitting("fastsvm.Winnow", **TEN_EPOCHS)),
        f"adaline-{name}": contest(load, fitting("fastsvm.Adaline", **TEN_EPOCHS)),
    }
