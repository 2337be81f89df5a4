"""Decision trees: every cut against brute force, agreement with scikit-learn, and invariances."""

import pickle
from itertools import combinations
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.tree
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier

from bench.workloads import standard
from fastsvm import DecisionTreeClassifier
from tests.helpers import STORAGES, assert_same_tree, clusters, needs_current_peer


def messy(n, k=3, seed=0, gaps=True):
    """Continuous, tied, mostly constant, skewed and constant columns, some with gaps."""
    rng = np.random.default_rng(seed)
    X, y = clusters(n, 7, k, gap=2.5, seed=seed)
    X[:, 1] = X[:, 1].round()
    X[:, 2] = np.where(rng.random(n) < 0.7, 0.25, X[:, 2])
    X[:, 3] *= rng.random(n) < 0.3
    X[:, 4] = np.exp(30 * X[:, 4]) * rng.choice([-1, 1], n)
    X[:, 5] = 3
    if gaps:
        X[:, 1:][rng.random((n, 6)) < 0.1 + 0.2 * (y[:, None] == 0)] = np.nan
    return X, y


def costs(sums, criterion):
    """Weight times impurity, from weights by class in the last axis."""
    total = sums.sum(axis=-1)
    if criterion == "gini":
        return total - (sums**2).sum(axis=-1) / total
    return total * entropy(sums, base=2, axis=-1)


def every_cut(x, categorical):
    """A row for each way to cut a column, which marks one side."""
    values, gaps = np.unique(x[~np.isnan(x)]), np.isnan(x)
    if categorical:
        sets = (chosen for size in range(len(values)) for chosen in combinations(values, size + 1))
        return np.array([np.isin(x, chosen) for chosen in sets], bool).reshape(-1, len(x))
    return np.vstack([x <= values[:, None], (x <= values[:, None]) | gaps])


def best_cuts(model, x, weighted, categorical=False):
    """The cost of each allowed cut of a column, and the weights of its two sides."""
    sides = every_cut(x, categorical)
    sides = sides[np.minimum(sides.sum(axis=1), (~sides).sum(axis=1)) >= model.min_samples_leaf]
    sums = np.stack([sides @ weighted, ~sides @ weighted], axis=1)
    return costs(sums, model.criterion).sum(axis=1), sums.sum(axis=2)


def assert_cuts_are_best(model, X, y, weights, categorical=()):
    tree, weighted = model.tree_, np.eye(y.max() + 1)[y] * weights[:, None]
    members = model.decision_path(X).toarray().T.astype(bool) & (weights > 0)
    assert_array_equal(members.sum(axis=1), tree.n_node_samples)
    sums = members @ weighted
    assert_allclose(tree.value[:, 0], sums[:, np.unique(y)] / sums.sum(axis=1, keepdims=True))
    own = tree.impurity * tree.weighted_n_node_samples
    assert_allclose(own, costs(sums, model.criterion), atol=1e-9)
    depths = tree.compute_node_depths() - 1
    for node, rows in enumerate(members):
        found = [
            best_cuts(model, x, weighted[rows], j in categorical) for j, x in enumerate(X[rows].T)
        ]
        found = [(cost, sides) for cost, sides in found if len(cost)]
        if tree.children_left[node] < 0:
            assert not found or own[node] < 1e-9 or depths[node] == model.max_depth
            continue
        children = [tree.children_left[node], tree.children_right[node]]
        gain, gains = own[node] - own[children].sum(), [own[node] - c.min() for c, _ in found]
        if model.criterion != "gain_ratio":
            assert gain == pytest.approx(max(gains), abs=1e-8)
            continue
        assert gain >= np.mean(gains) - 1e-8
        ratio = gain / entropy(tree.weighted_n_node_samples[children])
        for best, (cost, sides) in zip(gains, found, strict=True):
            if best > np.mean(gains) + 1e-8:
                ties = sides[cost < cost.min() + 1e-8]
                assert ratio >= best / entropy(ties, axis=1).max() - 1e-4


@settings(max_examples=60)
@given(
    seed=st.integers(0, 9999),
    n=st.sampled_from([8, 60, 700]),
    k=st.sampled_from([2, 3, 5, 12, 20]),
    criterion=st.sampled_from(["gini", "entropy", "gain_ratio"]),
    min_leaf=st.sampled_from([1, 1, 7]),
    weighing=st.sampled_from(["none", "whole", "real"]),
    gaps=st.booleans(),
)
def test_every_cut_is_the_best(seed, n, k, criterion, min_leaf, weighing, gaps):
    X, y = messy(n, k, seed, gaps)
    real = np.random.default_rng(seed).uniform(0.2, 3, n)
    weights = {"none": np.ones(n), "whole": real.round(), "real": real}[weighing]
    model = DecisionTreeClassifier(
        criterion=criterion, min_samples_leaf=min_leaf, max_depth=3 if n > 100 else None
    )
    assert_cuts_are_best(model.fit(X, y, weights), X, y, weights)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 9999),
    k=st.integers(2, 4),
    criterion=st.sampled_from(["gini", "entropy"]),
    min_leaf=st.sampled_from([1, 9]),
)
def test_every_subset_is_the_best(seed, k, criterion, min_leaf):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [7, 3, 20], (150, 3)) * 2.0
    y = (rng.permutation(14)[X[:, 0].astype(int)] + (rng.random(150) < 0.4)) % k
    X[rng.random(X.shape) < 0.1] = np.nan
    weights = rng.uniform(0.2, 3, 150)
    model = DecisionTreeClassifier(
        criterion=criterion, min_samples_leaf=min_leaf, max_depth=3, categorical_features=[0, 1]
    )
    assert_cuts_are_best(model.fit(X, y, weights), X, y, weights, categorical=(0, 1))


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 4},
        {"criterion": "log_loss", "min_samples_split": 0.1},
        {"min_samples_leaf": 0.04, "class_weight": {0: 2.5}},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.004},
        {"max_leaf_nodes": 12},
        {"max_depth": 4, "monotonic_cst": [1, -1, 0, 1]},
    ],
    ids=str,
)
@pytest.mark.parametrize("gaps", [False, pytest.param(True, marks=needs_current_peer)])
def test_agreement_with_scikit_learn(params, gaps):
    X, y = clusters(2000, k=2 if "monotonic_cst" in params else 3)
    rng = np.random.default_rng(1)
    X, weights = X.astype(np.float32), rng.uniform(0.5, 2, len(y))
    if gaps and "monotonic_cst" not in params:
        X[rng.random(X.shape) < 0.1] = np.nan
    ours = DecisionTreeClassifier(**params).fit(X, y, weights)
    theirs = sklearn.tree.DecisionTreeClassifier(**params, random_state=0).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    if "max_leaf_nodes" not in params:  # where scikit-learn numbers the nodes by age
        own = ("missing_go_to_left", "saw_missing", "category_starts", "categories")
        assert_same_tree(ours, theirs, but=own)
        assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
        assert_array_equal(ours.tree_.apply(X), theirs.tree_.apply(X))
        assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())


def test_several_outputs_agree_with_scikit_learn():
    X, y = clusters(900, k=6, gap=3)
    X, Y = X.astype(np.float32), np.c_[y % 2, y // 2 + 5, np.ones_like(y)]
    for class_weight in ("balanced", [{0: 1.3, 1: 1}, {5: 2.1, 6: 1, 7: 0.7}, {1: 1}]):
        params = {"max_depth": 3, "class_weight": class_weight, "criterion": "entropy"}
        ours = DecisionTreeClassifier(**params).fit(X, Y)
        theirs = sklearn.tree.DecisionTreeClassifier(**params).fit(X, Y)
        assert_array_equal(ours.predict(X), theirs.predict(X))
        assert_array_equal(ours.n_classes_, theirs.n_classes_)
        assert_allclose(np.hstack(ours.predict_proba(X)), np.hstack(theirs.predict_proba(X)))
        assert_allclose(ours.tree_.impurity, theirs.tree_.impurity)


def test_the_pruning_path_is_scikit_learns_and_each_alpha_gives_its_tree():
    X, y = clusters(500, k=3)
    X, weights = X.astype(np.float32), np.random.default_rng(0).uniform(0.5, 2, 500)
    params = {"min_samples_leaf": 8}
    path = DecisionTreeClassifier(**params).cost_complexity_pruning_path(X, y, weights)
    theirs = sklearn.tree.DecisionTreeClassifier(**params, random_state=0)
    want = theirs.cost_complexity_pruning_path(X, y, weights)
    real = want.ccp_alphas > 1e-12  # rounding errors make it cut some pure nodes
    assert_allclose(path.ccp_alphas[1:], want.ccp_alphas[real])
    assert_allclose(path.impurities[1:], want.impurities[real])
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        model = DecisionTreeClassifier(**params, ccp_alpha=alpha).fit(X, y, weights)
        assert np.average(model.tree_.impurity[model.apply(X)], weights=weights) == pytest.approx(
            impurity
        )
    assert model.get_n_leaves() == 1
    assert not model.feature_importances_.any()


VARIANTS = [{}, {"splitter": "random"}, {"max_features": 2}, {"criterion": "gain_ratio"}]


@pytest.mark.parametrize("params", [*VARIANTS, {"max_leaf_nodes": 50}], ids=str)
def test_threads_and_sparse_storage_change_nothing_in_a_large_tree(params):
    X, y = messy(30_000)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    want = DecisionTreeClassifier(**params, n_jobs=1).fit(X, y, weights)
    for store in (np.array, sp.csr_array):
        model = DecisionTreeClassifier(**params, n_jobs=3).fit(store(X), y, weights)
        assert_same_tree(model, want)
        sizes = np.bincount(model.apply(store(X)), minlength=model.tree_.node_count)
        assert_array_equal(sizes, model.tree_.n_node_samples * (model.tree_.children_left < 0))
    assert "max_leaf_nodes" in params or want.score(X, y) == 1


@settings(max_examples=40)
@given(
    seed=st.integers(0, 9999),
    splitter=st.sampled_from(["best", "random"]),
    criterion=st.sampled_from(["gini", "gain_ratio"]),
    max_features=st.sampled_from([1, 2, "log2"]),
    categorical=st.booleans(),
)
def test_columns_read_on_demand_give_the_same_tree(seed, categorical, max_features, **params):
    X, y = messy(200, seed=seed)
    X = np.hstack([X, *(messy(200, seed=seed + k)[0] for k in range(1, 12))])
    X[100:110] = X[100]  # so that some nodes have no column that varies
    weights = np.random.default_rng(seed).integers(0, 3, 200)
    params |= {"categorical_features": [1, 8] if categorical else None}
    model = DecisionTreeClassifier(max_features=max_features, random_state=seed, **params)
    trees = []
    for on_demand in (False, True):
        with mock.patch("fastsvm.tree._growing._reads_on_demand", return_value=on_demand):
            trees.append(clone(model).fit(X, y, weights))
    assert_same_tree(*trees)


@pytest.mark.parametrize("gap", [0, np.nan])
def test_infinity_is_refused_in_a_column_that_no_node_draws(gap):
    X, y = clusters(20, d=500)
    X[3, :2] = gap, np.inf
    with pytest.raises(ValueError, match="infinity"):
        DecisionTreeClassifier(max_features=1).fit(X, y)


@pytest.mark.parametrize(
    "params", [*VARIANTS, {"class_weight": "balanced"}, {"categorical_features": [1]}], ids=str
)
def test_weights_mean_repetition_with_gaps_and_categories(params):
    X, y = messy(300)
    weights = np.random.default_rng(0).integers(0, 4, 300)
    model = DecisionTreeClassifier(**params).fit(X, y, weights)
    want = DecisionTreeClassifier(**params).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_same_tree(model, want, but=["n_node_samples", "categories"])
    assert_allclose(model.predict_proba(X), want.predict_proba(X))


@pytest.mark.parametrize("scale", [1e-300, 0.1, 1e300])
def test_the_unit_of_weight_changes_nothing(scale):
    X, y = messy(300)
    model = DecisionTreeClassifier(min_weight_fraction_leaf=0.01)
    want = model.fit(X, y).apply(X)
    assert_array_equal(model.fit(X, y, np.full(300, scale)).apply(X), want)


@pytest.mark.parametrize(
    "x",
    [
        1.7e9 + np.arange(40.0),
        5e-324 * np.arange(-20, 20),
        1 + np.arange(40) * np.finfo(float).eps,
        np.linspace(-1, 1, 40) * 1.7e308,
        2.0 ** np.arange(-1000, 1000),
    ],
)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_any_two_distinct_values_are_separated(x, splitter):
    X, y = x[:, None], np.arange(len(x)) % 2
    assert DecisionTreeClassifier(splitter=splitter).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "poisson", "lognormal"])
def test_a_long_column_is_sorted_exactly(draw):
    x = getattr(np.random.default_rng(0), draw)(size=100_000) ** 5
    edges = np.unique(x)[:: max(1, len(np.unique(x)) // 50)]
    X, y = x[:, None], np.searchsorted(edges, x)
    model = DecisionTreeClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert model.get_n_leaves() == len(model.classes_)


def test_negative_zero_is_zero():
    model = DecisionTreeClassifier().fit([[1], [0.0], [-0.0], [1], [1]], [0, 0, 1, 0, 0])
    assert model.get_depth() == 1


@pytest.mark.parametrize("n_constant", [0, 2, 40])
def test_seeds_draw_columns_evenly(n_constant):
    X, y = clusters(60, d=4)
    X = np.c_[X, np.ones((60, n_constant))]
    model = DecisionTreeClassifier(max_features=1, max_depth=1)
    roots = [model.set_params(random_state=seed).fit(X, y).tree_.feature[0] for seed in range(400)]
    assert np.bincount(roots, minlength=4).min() > 70


def test_monotonic_columns_hold_everywhere():
    X, y = clusters(1500, d=3, gap=0.7)
    model = DecisionTreeClassifier(monotonic_cst=[1, 0, -1]).fit(X, y)
    shares = model.predict_proba(X)[:, 1]
    for step in ([0.3, 0, 0], [0, 0, -0.3]):
        assert (model.predict_proba(X + step)[:, 1] >= shares).all()


def fruit():
    X = pd.DataFrame(
        {
            "colour": ["red", "green", "yellow", None, "red", "yellow", "brown", "green"],
            "size": pd.array([7, 7, 7, 7, None, 7, 7, 7], "Int64"),
        }
    )
    return X, ["apple", "apple", "other", "other", "apple", "other", "apple", "apple"]


def test_text_columns_are_cut_by_subset():
    X, y = fruit()
    for table in (X, X.astype({"colour": "category"}), X.astype(object), X.to_numpy().tolist()):
        model = DecisionTreeClassifier().fit(table, y)
        assert model.categories_ == {0: ["brown", "green", "red", "yellow"]}
        assert model.get_n_leaves() == 2
        assert model.predict(table).tolist() == y
    assert model.predict([["blue", 7], [None, 7]]).tolist() == ["apple", "other"]
    with pytest.raises(ValueError, match="like 'brown'"):
        model.predict([[2, 7]])


def test_categories_go_by_name_and_not_by_their_codes():
    X, y = fruit()
    model = DecisionTreeClassifier().fit(X.astype("category"), y)
    order = pd.CategoricalDtype(["yellow", "blue", "red", "green", "brown"])
    assert model.predict(X.astype({"colour": order})).tolist() == y
    bins = pd.DataFrame({"bin": pd.cut(np.arange(40), 8)})
    model.fit(bins, np.arange(40) // 5 % 2)
    assert model.get_n_leaves() == 2
    assert all(type(category) is str for category in model.categories_[0])


@pytest.mark.parametrize("params", [{}, {"splitter": "random"}, {"ccp_alpha": 1e-4}], ids=str)
def test_many_categories_and_classes(params):
    codes = np.random.default_rng(0).integers(0, 300, 4000)
    X, y = pd.DataFrame({"id": codes.astype(str), "noise": codes[::-1]}), codes * 7 % 20
    model = DecisionTreeClassifier(**params).fit(X, y)
    assert model.score(X, y) == 1
    assert "splitter" in params or model.get_n_leaves() == 20


def test_a_wide_sparse_matrix_stays_sparse():
    n = 3000
    X = sp.csr_array((np.ones(n), np.arange(n) % 3 * 1_000_000, np.arange(n + 1)), (n, 2**22))
    assert DecisionTreeClassifier().fit(X, np.arange(n) % 3).score(X, np.arange(n) % 3) == 1


def test_a_tree_thousands_of_levels_deep():
    X, y = np.arange(4000.0)[:, None], np.arange(4000) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier(ccp_alpha=1e-12).fit(X, y)))
    assert model.get_depth() == 3999
    assert model.score(X, y) == 1
    assert model.decision_path(X).sum(axis=1).max() == 4000


def test_it_serves_scikit_learns_ensembles():
    X, y = clusters(600, k=3, gap=2)
    for ensemble, depth in ((AdaBoostClassifier, 2), (BaggingClassifier, 6)):
        ours, theirs = (
            ensemble(kind(max_depth=depth), n_estimators=20, random_state=0).fit(X, y).score(X, y)
            for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
        )
        assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize(
    ("params", "X", "cause"),
    [
        ({}, [[0], [np.inf]], "infinity"),
        ({}, sp.csr_array([[np.nan], [-np.inf]]), "infinity"),
        ({}, pd.DataFrame({"day": pd.to_datetime([0, 1])}), "Column 0"),
        ({"categorical_features": ["x"]}, [[0], [1]], "categorical_features"),
        ({"categorical_features": [0]}, sp.csr_array([[0], [1]]), "categorical_features"),
        ({"categorical_features": [0]}, [[0, "a"], [1, "b"]], "Column 1"),
        ({"monotonic_cst": [1]}, [["a"], ["b"]], "monotonic_cst"),
        ({"monotonic_cst": [2]}, [[0], [1]], "monotonic_cst"),
        ({"class_weight": [{}, {}]}, [[0], [1]], "class_weight"),
        ({"class_weight": {0: 0, 1: 0}}, [[0], [1]], "class_weight"),
        ({"min_samples_split": 1}, [[0], [1]], "min_samples_split"),
    ],
)
def test_bad_input_names_its_cause_and_loses_nothing(params, X, cause):
    model = DecisionTreeClassifier().fit([[0, 0, 0], [1, 1, 1]], [5, 6])
    with pytest.raises(ValueError, match=cause):
        model.set_params(**params).fit(X, [0, 1])
    assert model.predict([[1, 1, 1]]) == [6]
    with pytest.raises(ValueError, match="infinity"):
        model.predict([[np.nan, 1, np.inf]])


@pytest.mark.parametrize("name", ["children_left", "children_right", "feature", "category_starts"])
@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_damaged_arrays_are_refused(name, store):
    X, y = np.arange(40.0)[:, None] % 8, np.arange(40) % 2
    for damage in (0, 10**9):
        model = DecisionTreeClassifier(categorical_features=[0]).fit(X, y)
        getattr(model.tree_, name)[0] = damage - (name in ("feature", "category_starts"))
        with pytest.raises(ValueError, match="not a valid tree"):
            model.tree_.apply(store(X))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "store", ["csr_matrix", "fortran", "strided", "dataframe", "sliced", "wide"]
)
def test_each_way_to_a_leaf_agrees_and_finds_infinity(store, dtype):
    X, y = messy(700)
    X = np.clip(X, -1e30, 1e30).astype(dtype)
    X = np.c_[X, np.zeros((700, 600 * (store == "wide")), dtype)]
    store = (STORAGES | {"sliced": lambda X: np.c_[X, X][:, :7], "wide": sp.csr_array})[store]
    model = DecisionTreeClassifier().fit(X, y)
    one_by_one = [model.apply(X[row : row + 1])[0] for row in range(700)]
    assert_array_equal(model.apply(store(X)), one_by_one)
    X[-1, 6] = -np.inf
    with pytest.raises(ValueError, match="infinity"):
        model.apply(store(X))


def test_a_node_can_be_made_a_leaf_by_hand():
    X, y = clusters()
    model = DecisionTreeClassifier().fit(X, y)
    model.tree_.children_left[0] = model.tree_.children_right[0] = -1
    assert_allclose(model.predict_proba(X), 0.5)


def test_the_published_accuracy_on_fashion_mnist(real_data):
    data = standard("fashion_mnist")
    model = DecisionTreeClassifier(criterion="entropy", max_depth=10).fit(data.X, data.y)
    assert model.score(data.X_test, data.y_test) >= 0.798
