"""Naive Bayes against scikit-learn. Quality is the mean probability given to the true class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.naive_bayes

import fastsvm.naive_bayes
from bench.contest import Contest, Prepare
from bench.linear_data import tf_idf
from bench.workloads import Data, dense, fashion, sparse


def varied_fashion() -> Data:
    """Without the pixels that are constant in some class, on which scikit-learn gives NaN."""
    data = fashion()
    varied = np.all([data.X[data.y == label].std(axis=0) > 0 for label in range(10)], axis=0)
    return Data(data.X.compress(varied, 1), data.y, data.X_test.compress(varied, 1), data.y_test)


news = partial(tf_idf, "20newsgroups")
MODELS: dict[str, tuple[str, dict[str, Any], Callable[[], Data]]] = {
    "multinomial-20newsgroups": ("MultinomialNB", {}, news),
    "multinomial-fashion": ("MultinomialNB", {}, fashion),
    "complement-20newsgroups": ("ComplementNB", {}, news),
    "bernoulli-20newsgroups": ("BernoulliNB", {}, news),
    "bernoulli-a9a": ("BernoulliNB", {}, partial(sparse, "a9a")),
    "gaussian-fashion": ("GaussianNB", {"var_smoothing": 0}, varied_fashion),
    "gaussian-ijcnn1": ("GaussianNB", {"var_smoothing": 0}, partial(dense, "ijcnn1")),
    "categorical-connect4": ("CategoricalNB", {}, partial(dense, "connect4")),
}


def contest(case: str, method: str) -> Contest:
    name, params, load = MODELS[case]

    def entrant(module: Any) -> Prepare:
        def prepare(data: Data) -> Callable[[], Any]:
            fit = partial(getattr(module, name)(**params).fit, data.X, data.y)
            return fit if method == "fit" else partial(getattr(fit(), method), data.X_test)

        return prepare

    def quality(data: Data, result: Any) -> float:
        if method == "predict":
            return float(np.mean(result == data.y_test))
        shares = result.predict_proba(data.X_test) if method == "fit" else result
        return float(shares[data.y_test[:, None] == np.unique(data.y)].mean())

    peers = {"scikit-learn": entrant(sklearn.naive_bayes)}
    return Contest(
        load, entrant(fastsvm.naive_bayes), peers, quality, lambda a, b: abs(a - b) < 1e-9
    )


CONTESTS = {
    f"{method}-{case}": contest(case, method)
    for method in ("fit", "predict", "predict_proba")
    for case in MODELS
}
