"""A small model of each kind. `python -m tests.saved_models` saves those that have no file yet.

The files stay as they are for good, since every release must open them.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastsvm
from fastsvm.io import SvmlightColumns, TableEncoder
from tests.estimators import answers

FOLDER = Path(__file__).parent / "saved"
LABELS = np.array(["ash", "elm", "oak"] * 6)
NUMBERS = np.array([[k % 3 + k % 5 / 4, k % 2, (k % 3 == 1) + k % 7 / 8] for k in range(18)])
TEXTS = [f"the {label} by café number {k % 4}{k % 2}" for k, label in enumerate(LABELS)]
TABLE = pd.DataFrame({"size": NUMBERS[:, 0], "soil": ["clay", "sand"] * 9, "note": TEXTS})
TABLE.loc[4, "size"] = np.nan
KINDS = {"size": "number", "soil": "category"}
OPTIONS = {
    "HashingVectorizer": {"n_features": 8},
    "MLPClassifier": {"hidden_layer_sizes": (3,), "max_iter": 5},
    "OneVsOneClassifier": {"estimator": fastsvm.LinearSVC()},
    "OneVsRestClassifier": {"estimator": fastsvm.SVC()},
    "SVC": {"probability": True, "class_weight": {"ash": 2}},
    "SVCCV": {"Cs": 2, "gammas": 2},
    "SVRCV": {"Cs": 2, "gammas": 2},
}
INPUTS = {
    **dict.fromkeys(["CountVectorizer", "HashingVectorizer", "TfidfVectorizer"], TEXTS),
    "CategoricalNB": TABLE[["soil"]],
    "DecisionTreeClassifier": TABLE[["size", "soil"]],
    "DictVectorizer": TABLE.dropna().to_dict("records"),
    "NuSVC": sp.csr_array(NUMBERS),
    "TokenFeatures": [text.split() for text in TEXTS[:2]],
}
SAMPLES = {
    **{
        name: (getattr(fastsvm, name)(**OPTIONS.get(name, {})), INPUTS.get(name, NUMBERS))
        for name in fastsvm.__all__
        if name[0].isupper()
    },
    "linear-ensemble": (fastsvm.OneVsRestClassifier(fastsvm.LogisticRegression()), NUMBERS),
    "precomputed": (fastsvm.SVC(kernel="precomputed"), NUMBERS @ NUMBERS.T),
    "table": (make_pipeline(TableEncoder(KINDS | {"note": "text"}), fastsvm.LinearSVC()), TABLE),
    "bins": (make_pipeline(TableEncoder(KINDS, numbers="binned"), fastsvm.BernoulliNB()), TABLE),
    "standardised": (
        make_pipeline(SvmlightColumns(dense=True), preprocessing.StandardScaler(), fastsvm.SVC()),
        NUMBERS,
    ),
    "max-abs": (
        make_pipeline(SvmlightColumns(), preprocessing.MaxAbsScaler(), fastsvm.Perceptron()),
        NUMBERS,
    ),
}


def fitted(name):
    model, X = SAMPLES[name]
    with warnings.catch_warnings(action="ignore"):
        return clone(model).fit(X, NUMBERS.sum(axis=1) if "SVR" in name else LABELS)


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, (_, X) in SAMPLES.items():
        if not (path := FOLDER / f"{name}.v1.fastsvm").exists():
            fastsvm.save(model := fitted(name), path)
            first = {method: values[:4].tolist() for method, values in answers(model, X).items()}
            path.with_suffix(".json").write_text(json.dumps(first) + "\n")


if __name__ == "__main__":
    main()
