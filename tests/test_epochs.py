"""What every learner that goes by epochs owes its caller."""

import os
import pickle
import re
import signal
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastsvm import (
    Adaline,
    KernelPerceptron,
    MLPClassifier,
    Perceptron,
    SGDClassifier,
    Winnow,
    _core,
)
from tests.helpers import STORAGES, assert_same_parameters, clusters, run_check, run_python

pytestmark = pytest.mark.filterwarnings("ignore:.*max_iter")

MODELS = [
    Perceptron(max_iter=5),
    Winnow(max_iter=5),
    Adaline(max_iter=5),
    Adaline(max_iter=3, batch=True),
    SGDClassifier("log_loss", penalty="elasticnet", alpha=0.1, average=True, max_iter=5),
    KernelPerceptron(max_iter=5),
    MLPClassifier(20, max_iter=5, dropout=0.2),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def scores(model, X):
    return (model.predict_proba if isinstance(model, MLPClassifier) else model.decision_function)(X)


def expected_failures(estimator):
    if getattr(estimator, "batch", False):
        return {}
    reason = "weights scale a step, which is not the same as taking it again"
    return {f"check_sample_weight_equivalence_on_{s}_data": reason for s in ("dense", "sparse")}


@parametrize_with_checks(
    [
        *(kind() for kind in (Perceptron, Winnow, Adaline, SGDClassifier, KernelPerceptron)),
        Adaline(batch=True),
        SGDClassifier("log_loss", average=True),
        MLPClassifier(),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    run_check(estimator, check)


def test_scikit_learns_parameters():
    assert_same_parameters("MLPClassifier", "neural_network")
    assert_same_parameters("Perceptron", "linear_model")
    assert_same_parameters("SGDClassifier", "linear_model")


@each_model
@pytest.mark.parametrize("k", [2, 6])
def test_storage_never_changes_the_model(model, k):
    X, y = clusters(60, 9, k)
    X = np.round(abs(X) * 2)
    want = scores(clone(model).fit(X, y), X)
    for name, storage in STORAGES.items():
        single = isinstance(model, MLPClassifier) and name in ("f2", "f4", "i1", "u2")
        got = scores(clone(model).fit(storage(X), y), storage(X))
        assert_allclose(got, want, atol=1e-5 if single else 1e-9, err_msg=name)


@each_model
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_threads_never_change_the_model(model, storage):
    X, y = clusters(800, 200, 20)
    model = clone(model).set_params(max_iter=2)
    if isinstance(model, MLPClassifier):
        model.set_params(hidden_layer_sizes=150)
    one, several = (
        model.set_params(n_jobs=n).fit(storage(X), y) and scores(model, X) for n in (1, 3)
    )
    assert_array_equal(one, several)


@pytest.mark.parametrize("instructions", _core.INSTRUCTION_SETS)
def test_each_instruction_set_learns_the_same(instructions):
    code = "import tests.test_epochs as tests; print(*tests.sample_scores())"
    result = run_python(code, FASTSVM_SIMD=instructions)
    assert_allclose(
        np.array(result.stdout.split(), float), sample_scores(), 1e-6, 1e-6, True, result.stderr
    )


def sample_scores():
    sample = []
    for k, d, storage in [(2, 43, np.asarray), (3, 43, sp.csr_array), (35, 5, np.asarray)]:
        X, y = clusters(100, d, k)
        for model in MODELS:
            sample += scores(clone(model).fit(storage(X), y), X[:2]).ravel().tolist()
    return sample + scores(MLPClassifier(max_iter=1).fit(X.astype("f4"), y), X[:1])[0].tolist()


@each_model
def test_rows_of_zero_weight_are_as_if_absent(model):
    X, y = clusters(k=3)
    model, used = clone(model).set_params(shuffle=False), np.arange(90) % 4 > 0
    if isinstance(model, MLPClassifier):
        model.set_params(dropout=0)
    want = scores(clone(model).fit(X[used], y[used]), X)
    X[~used] *= 1e3
    assert_allclose(scores(model.fit(X, y, sample_weight=used), X)[used], want[used], atol=1e-9)


@each_model
def test_a_stream_survives_pickling_and_chunks_of_one_class(model):
    X, y = clusters(k=3)
    model = clone(model).partial_fit(X[y == 0], y[y == 0], classes=[0, 1, 2])
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(scores(copy.partial_fit(X, y), X), scores(model.partial_fit(X, y), X))
    assert len(getattr(model, "loss_curve_", None) or model.mistakes_) == 2
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="balanced"):
        model.set_params(class_weight="balanced").partial_fit(X, y)


@each_model
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("weight", [0, 1])
def test_a_value_that_is_not_finite_is_named(model, value, weight):
    X, y = clusters(k=3)
    X[-1, -1] = value
    for Z in (X, sp.hstack([X, sp.csr_array((90, 500))])):
        with pytest.raises(ValueError, match=r"contains (NaN|infinity)"):
            clone(model).fit(Z, y, sample_weight=np.append(np.ones(89), weight))


@each_model
def test_empty_rows_and_one_row_for_each_class(model):
    assert np.isfinite(scores(clone(model).fit(sp.csr_array((3, 4)), [0, 1, 2]), np.eye(4))).all()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SGDClassifier(alpha=0), "alpha"),
        (SGDClassifier("log_loss", learning_rate="pa1"), "hinge"),
        (SGDClassifier(penalty="elasticnet", l1_ratio=None), "l1_ratio"),
        (Perceptron(class_weight={0: 0, 1: 0}), "class_weight"),
        (Winnow(1), "promotion"),
        (MLPClassifier((3, 0)), "hidden_layer_sizes"),
        (MLPClassifier((10**6, 10**9)), "memory"),
        (MLPClassifier(solver="lbfgs", dropout=0.5), "dropout"),
        (MLPClassifier(solver="sgd", learning_rate_init=1e200), "non-finite"),
    ],
)
def test_bad_parameters_are_named(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(*clusters())


def endless(model):
    changes = {"max_iter": 10**9, "n_iter_no_change": 10**9, "kernel": "linear"}
    changes |= {"eta0": 1e-9} if isinstance(model, Adaline) else {}
    return clone(model).set_params(**{k: v for k, v in changes.items() if hasattr(model, k)})


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_max_time_and_ctrl_c_end_a_fit(model, capsys):
    X, y = clusters(3000, 20, 3)
    model = endless(model)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert not hasattr(model, "classes_")
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=0.05, verbose=1).fit(X, y)
    assert np.isfinite(scores(model, X)).all()
    assert type(model).__name__ in capsys.readouterr().err


@pytest.mark.parametrize("model", MODELS[:5] + MODELS[6:], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("order", "CF")
def test_a_mapped_file_is_not_copied(model, order, tmp_path):
    X, y = clusters(20_000, 100)
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), clone(model).set_params(max_iter=1)
    tracemalloc.start()
    try:
        model.fit(mapped, y)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 4
    finally:
        tracemalloc.stop()


def test_examples_in_the_docs():
    page = Path(__file__).parents[1] / "docs/online.md"
    examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    result = run_python("\n".join(examples), PYTHONWARNINGS="error")
    assert examples
    assert result.returncode == 0, result.stderr
