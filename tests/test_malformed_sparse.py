"""A sparse matrix whose structure is damaged gets a ValueError, wherever it is passed."""

import io
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import fastsvm
from fastsvm.dask._partitions import stack
from tests.saved_models import NUMBERS, SAMPLES

X, y = np.ceil(NUMBERS) + 1, np.arange(18) % 3
FAR = 10**8
METHODS = [
    "apply",
    "decision_function",
    "decision_path",
    "inverse_transform",
    "predict",
    "predict_joint_log_proba",
    "predict_log_proba",
    "predict_proba",
    "score_samples",
    "transform",
]


def put(name, place, value):
    return lambda matrix: getattr(matrix, name).__setitem__(place, value)


def cut(name):
    return lambda matrix: setattr(matrix, name, getattr(matrix, name)[:-1].copy())


COMPRESSED = {
    "negative index": put("indices", 0, -FAR),
    "large index": put("indices", -1, FAR),
    "falling pointers": put("indptr", 1, FAR),
    "first pointer": put("indptr", 0, -FAR),
    "last pointer": put("indptr", -1, FAR),
    **{f"short {name}": cut(name) for name in ("data", "indices", "indptr")},
}
DAMAGE = {
    "csr": COMPRESSED,
    "csc": COMPRESSED,
    "bsr": COMPRESSED,
    "coo": {"row": put("row", 0, FAR), "column": put("col", 0, -FAR), "short data": cut("data")},
    "lil": {
        "large index": lambda matrix: matrix.rows[0].__setitem__(-1, FAR),
        "long row": lambda matrix: matrix.data[0].extend([1.0] * 10**4),
        "short row": lambda matrix: matrix.data[0].pop(),
        **{f"short {name}": cut(name) for name in ("data", "rows")},
    },
    "dia": {f"short {name}": cut(name) for name in ("data", "offsets")},
}


def assert_refuses(action, values=X):
    for storage, faults in DAMAGE.items():
        for fault, damage in faults.items():
            matrix = sp.csr_array(values).asformat(storage)
            getattr(matrix, "has_canonical_format", None)  # SciPy remembers the answer
            damage(matrix)
            with pytest.raises(ValueError, match="malformed"):  # noqa: PT012
                action(matrix)
                pytest.fail(f"{action} took {storage} with {fault}")


TAKE_MATRICES = [name for name, (_, data) in SAMPLES.items() if not isinstance(data, list)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name in TAKE_MATRICES if name[0].isupper()])
def test_estimators(name):
    model = clone(SAMPLES[name][0]) if name != "SVC" else fastsvm.SVC(probability=True)
    assert_refuses(partial(model.fit, y=y))
    if hasattr(model, "partial_fit"):
        assert_refuses(partial(model.partial_fit, y=y, classes=range(3)))
    model.fit(X, y)
    for method in METHODS:
        if hasattr(model, method):
            assert_refuses(getattr(model, method))


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer", "DictVectorizer"])
def test_inverse_transforms(name):
    model, documents = SAMPLES[name]
    model = clone(model).fit(documents)
    assert_refuses(model.inverse_transform, model.transform(documents).toarray() + 1)


@pytest.mark.parametrize("name", ["OneVsRestClassifier", "MLPClassifier", "DecisionTreeClassifier"])
def test_labels(name):
    assert_refuses(partial(clone(SAMPLES[name][0]).fit, X), X < 2)


def test_precomputed_kernels():
    assert_refuses(partial(fastsvm.OneVsOneClassifier(fastsvm.SVC(kernel="precomputed")).fit, y=y))


def test_the_result_of_a_kernel():
    assert_refuses(lambda K: fastsvm.SVC(kernel=lambda *_: K).fit(X, y == 0), X @ X.T)


def test_partitions_that_are_joined():
    assert_refuses(lambda block: stack([X, block]))


def test_coefficients():
    model = fastsvm.Perceptron().fit(X, y)
    assert_refuses(lambda coef: setattr(model, "coef_", coef) or model.predict(X), X[:3])


def test_functions():
    assert_refuses(lambda rows: fastsvm.dump_svmlight_file(rows, y, io.BytesIO()))
    assert_refuses(lambda Y: fastsvm.dump_svmlight_file(X, Y, io.BytesIO(), multilabel=True), X < 2)
    assert_refuses(partial(fastsvm.check_mercer, "rbf"))
