"""The MLP's gradients, and its agreement with scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.neural_network
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bench.workloads import standard
from fastsvm import MLPClassifier, _core
from fastsvm.neural_network._training import Examples, Training
from tests.helpers import clusters

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SETTINGS = [
    {},
    {"activation": "tanh", "hidden_layer_sizes": (70, 1, 33), "beta_1": 0.5, "epsilon": 1e-3},
    {"activation": "logistic", "batch_size": 550, "alpha": 3.0},  # two chunks in a batch
    {"activation": "identity", "hidden_layer_sizes": 5, "shuffle": False},
    {"hidden_layer_sizes": ()},
    {"solver": "lbfgs"},
    {"solver": "sgd", "learning_rate": "invscaling", "momentum": 0.5},
    {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "adaptive", "tol": 0.1},
    {"early_stopping": True},
]


def pair(**params):
    params = {"random_state": 1, "max_iter": 8, "n_iter_no_change": 1} | params
    return MLPClassifier(**params), sklearn.neural_network.MLPClassifier(**params)


@pytest.mark.parametrize("params", SETTINGS, ids=str)
@pytest.mark.parametrize(("k", "d"), [(2, 13), (3, 140), (19, 1)])
def test_the_same_network_as_scikit_learns(params, k, d):
    X, y = clusters(600, d, k)
    ours, theirs = (model.fit(X, y) for model in pair(**params))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for name, value in vars(theirs).items():
        if name[-1] == "_" and name not in ("coefs_", "intercepts_"):
            assert getattr(ours, name) == pytest.approx(value), name


def test_single_precision_and_the_wider_input_to_it():
    X, y = clusters(500, 30, 4)
    ours, theirs = (model.fit(X.astype("f4"), y) for model in pair())
    for Z in (X, X.astype("f4")):
        assert ours.predict_proba(Z).dtype == Z.dtype
        assert_allclose(ours.predict_proba(Z), theirs.predict_proba(Z), atol=1e-4)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_several_labels(storage):
    X = clusters(300)[0]
    ours, theirs = (model.fit(X, storage((X[:, :3] > 0) * 1)) for model in pair())
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert sp.issparse(ours.predict(X)) == sp.issparse(theirs.predict(X))
    assert (ours.predict(X) != theirs.predict(X)).sum() == 0


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_chunks_and_warm_starts_go_on_as_in_scikit_learn(solver):
    X, y = clusters(300, k=3)
    ours, theirs = pair(solver=solver, batch_size=50)
    for model in (ours, theirs):
        for part in np.split(np.arange(300), 3):
            model.partial_fit(X[part], y[part], classes=[0, 1, 2])
        model.set_params(warm_start=True).fit(X, y)
    assert ours.loss_curve_ == pytest.approx(theirs.loss_curve_)
    with pytest.raises(ValueError, match="same classes"):
        ours.fit(X, y % 2)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        ours.set_params(hidden_layer_sizes=7).fit(X, y)


@given(
    st.lists(st.integers(1, 70), min_size=2, max_size=4),
    st.sampled_from(["identity", "logistic", "tanh", "relu"]),
    st.sampled_from(["softmax", "logistic"]),
    st.sampled_from([np.asarray, sp.csr_array]),
    st.sampled_from([0, 0.3]),
)
@settings(max_examples=60)
def test_gradients_against_finite_differences(units, hidden, output, storage, dropout):
    random, rows = np.random.RandomState(0), np.arange(13, dtype=np.intc)
    X = storage(random.normal(size=(13, units[0])) * (random.rand(13, units[0]) < 0.7))
    marks = (random.rand(13, units[-1]) < 0.5).view("u1")
    targets = rows % units[-1] if output == "softmax" else marks
    examples = Examples(X, targets, *random.rand(2, 13))
    training = Training(examples, units, float, hidden, output)
    training.draw(random)
    start = training.parameters.copy()

    def evaluate(shift):
        training.parameters[:] = start + shift
        with _core.Team(1) as team:
            return training.gradient(rows, team.workers[0], alpha=0.1, dropout=dropout)

    for step in 1e-7 * random.normal(size=(3, len(start))):
        change = (evaluate(step)[0] - evaluate(-step)[0]) / 2
        assert change == pytest.approx(evaluate(0)[1] @ step, rel=1e-5, abs=1e-13)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_xor_is_solved(solver):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert MLPClassifier(solver=solver).fit(X, y).predict(X).tolist() == y


def test_weights_mean_repetition_in_a_whole_batch():
    X, y = clusters(k=3)
    counts, params = np.arange(90) % 3 * (1 + y) + (y == 0), {"solver": "lbfgs", "max_iter": 10}
    weighted = MLPClassifier(class_weight={1: 2}, **params).fit(X, y, counts)
    counts[y == 1] *= 2
    repeated = MLPClassifier(**params).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-8)


def test_dropout_leaves_out_its_share_of_units_and_scales_the_rest():
    X, y = np.ones((2, 1)), [0, 1]
    params = {"activation": "identity", "solver": "sgd", "momentum": 0, "alpha": 0}
    changes = []
    for dropout in (0, 0.25):
        model = MLPClassifier(4000, **params).partial_fit(X, y, classes=y)
        model.coefs_[1][:] = 0
        changes.append(model.set_params(dropout=dropout).partial_fit(X[:1], y[:1]).coefs_[1])
    ratios = changes[1] / changes[0]
    assert np.mean(ratios == 0) == pytest.approx(0.25, abs=0.02)
    assert_allclose(ratios[ratios != 0], 1 / 0.75)


def test_a_rows_probabilities_do_not_depend_on_its_company():
    X, y = clusters(250, 200, 5)
    model = MLPClassifier(max_iter=2).fit(X, y)
    alone = [model.predict_proba(X[[i]])[0] for i in range(0, 250, 7)]
    assert_array_equal(alone, model.predict_proba(sp.csr_array(X))[::7])


def test_layers_that_do_not_fit_together_are_refused():
    X, y = clusters()
    model = MLPClassifier(max_iter=1).fit(X, y)
    model.coefs_[1] = model.coefs_[1][:50]
    with pytest.raises(ValueError, match="do not fit"):
        model.predict(X)


def test_the_published_accuracy_on_fashion_mnist(real_data):
    data = standard("fashion_mnist")
    model = MLPClassifier(max_iter=10).fit(data.X.astype("f4"), data.y)
    assert model.score(data.X_test, data.y_test) >= 0.871
