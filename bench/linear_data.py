"""The data that linear and online learners race on."""

from collections.abc import Callable

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from bench.workloads import MAIN, Data, records, standard


def tf_idf(name: str, ngram_range: tuple[int, int] = (1, 1)) -> Data:
    (train, test), words = records(name), TfidfVectorizer(ngram_range=ngram_range)
    return Data(
        words.fit_transform(record["text"] for record in train).sorted_indices(),
        np.array([record["labels"][0] for record in train]),
        words.transform(record["text"] for record in test).sorted_indices(),
        np.array([record["labels"][0] for record in test]),
    )


LINEAR_DATA: dict[str, Callable[[], Data]] = {
    "imdb": lambda: tf_idf("imdb", (1, 2)),
    "20newsgroups": lambda: tf_idf("20newsgroups"),
    "covtype": lambda: standard("covtype").relabelled(lambda y: y == 2),
    "fashion-binary": MAIN["fashion-binary"].load,
}
