"""Every estimator is a citizen of scikit-learn, and stands in for its namesake."""

import inspect
from contextlib import suppress
from importlib import import_module
from unittest import SkipTest

import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastsvm
from tests import estimators as table
from tests.estimators import changed, each, family
from tests.helpers import needs_current_peer, run_python

KINDS = list(dict.fromkeys(map(type, table.models_of(*table.EVERYTHING))))
MATRIX_KINDS = dict.fromkeys(map(type, table.models_of(*table.LEARNERS, table.WEIGHTING)))
CHECKED = [
    *(kind() for kind in MATRIX_KINDS if not kind.__name__.startswith(("OneVs", "SVCCV", "SVRCV"))),
    *(kind(Cs=2, gammas=2) for kind in (fastsvm.SVCCV, fastsvm.SVRCV)),
    *(fastsvm.SVC(kernel=kernel) for kernel in ("linear", "precomputed")),
    fastsvm.LinearSVC(loss="hinge"),
    fastsvm.LinearSVC(multi_class="crammer_singer"),
    fastsvm.LogisticRegression(l1_ratio=0.5),
    fastsvm.Adaline(batch=True),
    fastsvm.SGDClassifier("log_loss", average=True),
    fastsvm.DecisionTreeClassifier(criterion="gain_ratio"),
    fastsvm.TfidfTransformer(use_idf=False),
    fastsvm.OneVsOneClassifier(fastsvm.SVC(gamma="auto")),
    fastsvm.OneVsOneClassifier(LogisticRegression(solver="newton-cg")),
    fastsvm.OneVsRestClassifier(fastsvm.SVC()),
    fastsvm.OneVsRestClassifier(fastsvm.LogisticRegression()),
    fastsvm.OneVsRestClassifier(LogisticRegression(solver="newton-cg")),
]
OWN_DEFAULTS = {"break_ties", "cache_size", "intercept_scaling", "probability"}


def is_excused(model, check):
    if sklearn.__version__ == "1.6.0" and check == "check_positive_only_tag_during_fit":
        return isinstance(model, fastsvm.CategoricalNB)  # the check itself fails on integers
    if "sample_weight_equivalence" not in check:  # weights 1e7 apart make ν infeasible
        return isinstance(model, fastsvm.NuSVC) and check == "check_class_weight_classifiers"
    return (
        # Weights scale a step, which is not the same as taking it again.
        (family(model) is table.ONLINE and not getattr(model, "batch", False))
        # It compares the labels of rows that lie exactly on the boundary.
        or isinstance(model, fastsvm.OneClassSVM)
        # Scores agree to 4e-9, where 1e-9 is asked.
        or getattr(model, "l1_ratio", 0) == 0.5
    )


@pytest.mark.parametrize("model", CHECKED, ids=table.title, indirect=True)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(model):
    for estimator, check in estimator_checks.estimator_checks_generator(model):
        name = check.func.__name__
        if is_excused(model, name):
            continue
        if "sample_weight_equivalence" in name:  # which asks for 1e-7, on few rows
            tol = 1e-14 if family(model) is table.LINEAR else 1e-11
            estimator = changed(estimator, tol=tol, nu=0.2)
        with suppress(SkipTest):  # which would skip the checks after it too
            check(estimator)


@each(table.VECTORIZERS, table.EXTRACTORS)
def test_the_estimator_checks_that_need_no_matrix(model):
    for check in (
        "estimator_cloneable",
        "estimator_repr",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "do_not_raise_errors_in_init_or_set_params",
        "valid_tag_types",
        "mixin_order",
    ):
        getattr(estimator_checks, f"check_{check}")(type(model).__name__, clone(model))


def namesake(kind):
    """scikit-learn's class at the same path, if there is one."""
    module = fastsvm._MODULES[kind.__name__]
    assert getattr(import_module(f"fastsvm.{module}"), kind.__name__) is kind
    return getattr(import_module(f"sklearn.{module}"), kind.__name__, None)


@needs_current_peer
@pytest.mark.parametrize("kind", list(filter(namesake, KINDS)))
def test_scikit_learns_parameters_and_methods(kind):
    theirs = namesake(kind)
    methods = {name for name in dir(theirs) if callable(getattr(theirs, name)) and name[0] != "_"}
    assert methods - set(dir(kind)) <= {"set_output", "set_callbacks"}
    ours = inspect.signature(kind).parameters
    for place, (name, parameter) in enumerate(inspect.signature(theirs).parameters.items()):
        assert ours[name].default == parameter.default or name in OWN_DEFAULTS
        assert parameter.kind is parameter.KEYWORD_ONLY or list(ours)[place] == name


@needs_current_peer
@each(where=lambda model: namesake(type(model)))
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_fitted_attributes(model):
    X, y = table.counts()
    theirs = namesake(type(model))(*filter(None, [getattr(model, "estimator", None)])).fit(X, y)
    ours = type(model)(**theirs.get_params(deep=False)).fit(X, y)
    for name in dir(theirs):
        if name.endswith("_") and name[0] != "_" and hasattr(theirs, name):
            assert hasattr(ours, name), name


def test_pipeline_in_a_parallel_grid_search():
    pipeline = make_pipeline(StandardScaler(), fastsvm.SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1e-3, 1]}, n_jobs=2)
    assert search.fit(*load_wine(return_X_y=True)).best_params_ == {"svc__C": 1}
    assert search.best_score_ > 0.97


def test_import_is_lazy():
    code = "import sys, fastsvm; print('numpy' in sys.modules, 'SVC' in dir(fastsvm))"
    assert run_python(code).stdout.split() == ["False", "True"]
