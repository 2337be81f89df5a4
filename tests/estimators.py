"""The table of estimators that the contract suite, test_contract*.py, holds to its promises."""

from typing import NamedTuple

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import fastsvm as f


class Family(NamedTuple):
    """Estimators, and how far rounding and the solver's tolerance may move their scores."""

    models: list
    storage: float = 0  # between two forms of the same matrix
    optimum: float | None = None  # between two statements of a problem; None if it goes by steps
    tol: float = 1e-10  # at which `optimum` holds


KERNEL = Family(
    [
        *(f.SVC(), f.SVC(probability=True), f.SVC(kernel="linear", C=0.1), f.NuSVC(nu=0.3)),
        *(f.SVR(), f.NuSVR(), f.OneClassSVM()),
    ],
    optimum=1e-7,
)
SEARCHES = Family(
    [kind(Cs=[0.1, 3], gammas=[0.01], cv=2) for kind in (f.SVCCV, f.SVRCV)], optimum=1e-7
)
LINEAR = Family(
    [
        *(f.LinearSVC(), f.LinearSVC(loss="hinge"), f.LinearSVC(penalty="l1")),
        *(f.LinearSVC(multi_class="crammer_singer"), f.LinearSVC(probability=True), f.LinearSVR()),
        *(f.LogisticRegression(), f.LogisticRegression(l1_ratio=0.5)),
    ],
    storage=1e-2,
    optimum=1e-4,
)
ONLINE = Family(
    [
        *(kind(max_iter=5) for kind in (f.Perceptron, f.Winnow, f.Adaline, f.KernelPerceptron)),
        f.Adaline(max_iter=3, batch=True),
        f.SGDClassifier("log_loss", penalty="elasticnet", alpha=0.1, average=True, max_iter=5),
        f.MLPClassifier(20, max_iter=5, dropout=0.2),
    ],
    storage=1e-9,
)
BAYES = Family(
    [f.BernoulliNB(), f.CategoricalNB(), f.ComplementNB(), f.GaussianNB(), f.MultinomialNB()],
    storage=1e-12,
    optimum=1e-9,
)
TREES = Family(
    [
        f.DecisionTreeClassifier(**params)
        for params in ({}, {"splitter": "random"}, {"max_features": 2}, {"criterion": "gain_ratio"})
    ],
    optimum=1e-12,
)
WRAPPERS = Family(  # each is held to the figures of its member
    [
        *(f.OneVsOneClassifier(member) for member in (f.SVC(gamma=0.05), f.GaussianNB())),
        *map(f.OneVsRestClassifier, (f.SVC(gamma=0.05), f.LogisticRegression(), f.GaussianNB())),
    ]
)
LEARNERS = (KERNEL, SEARCHES, LINEAR, ONLINE, BAYES, TREES, WRAPPERS)
WEIGHTING = Family([f.TfidfTransformer(), f.TfidfTransformer(use_idf=False)])
VECTORIZERS = Family([f.CountVectorizer(), f.TfidfVectorizer(), f.HashingVectorizer()])
EXTRACTORS = Family([f.DictVectorizer(), f.TokenFeatures()])
EVERYTHING = (*LEARNERS, WEIGHTING, VECTORIZERS, EXTRACTORS)


def models_of(*families, where=lambda model: True):
    return [model for family in families or LEARNERS for model in family.models if where(model)]


def each(*families, **options):
    """Run a test on a fresh `model` of each in these families, by default those that learn."""
    models = models_of(*families, **options)
    return pytest.mark.parametrize("model", models, ids=title, indirect=True)


def title(model):
    return "".join(repr(model).split())


def member(model):
    return getattr(model, "estimator", model)


def family(model):
    name = type(member(model)).__name__
    return next(kin for kin in EVERYTHING if name in (type(m).__name__ for m in kin.models))


def has(name):
    return lambda model: hasattr(model, name)


def takes(name):
    return lambda model: name in member(model).get_params()


def changed(model, **params):
    """A clone, with those of the parameters that it or its member takes."""
    params |= {f"estimator__{name}": value for name, value in params.items()}
    known = params.keys() & model.get_params()
    return clone(model).set_params(**{name: params[name] for name in known})


def exact(model, **params):
    """A clone whose scores hang on the problem alone: not on the order of rows, or on folds."""
    params = {"decision_function_shape": "ovo", "shuffle": False, "dropout": 0, "Cs": [3]} | params
    if family(model).optimum:
        params = {"tol": family(model).tol, "probability": False} | params
    return changed(model, **params)


def counts(n=60, d=5, k=3, seed=0):
    """Small whole numbers, which every estimator takes and every dtype holds."""
    rates = np.random.default_rng(99).uniform(0.2, 1, (k, d)) * np.geomspace(6, 0.2, d)
    y = np.arange(n) % k
    return np.random.default_rng(seed).poisson(rates[y]).astype(float), y


def answers(model, X):
    """Everything that a model says about X, by method."""
    methods = ("predict", "decision_function", "predict_proba", "transform")
    results = {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
    return {name: v.toarray() if sp.issparse(v) else np.asarray(v) for name, v in results.items()}


def assert_same(got, want, tolerance=0, note=""):
    """Compare two sets of `answers`. Labels may differ where a score within tolerance does."""
    assert got.keys() == want.keys()
    for name in want:
        if not tolerance:
            assert_array_equal(got[name], want[name], f"{name} {note}")
        elif name != "predict" or len(want) == 1:
            assert_allclose(got[name], want[name], 0, tolerance, False, f"{name} {note}")


def assert_usable(model, X):
    said = answers(model, X)
    assert all(len(values) == X.shape[0] and np.isfinite(values).all() for values in said.values())
    assert not is_classifier(model) or np.isin(said["predict"], model.classes_).all()
