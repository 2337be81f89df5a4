"""fastsvm's estimators as citizens of scikit-learn."""

import pytest
import sklearn.svm
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastsvm
from tests.helpers import MACHINES, assert_same_parameters, clusters, run_check, run_python, scores

ESTIMATORS = [
    *(machine() for machine in MACHINES),
    fastsvm.SVC(kernel="linear"),
    fastsvm.SVC(kernel="precomputed"),
    fastsvm.SVCCV(),
    fastsvm.SVRCV(Cs=3, gammas=3),
    fastsvm.OneVsOneClassifier(fastsvm.SVC(gamma="auto")),
    fastsvm.OneVsOneClassifier(LogisticRegression(solver="newton-cg")),
    fastsvm.OneVsRestClassifier(fastsvm.SVC()),
    fastsvm.OneVsRestClassifier(LogisticRegression(solver="newton-cg")),
]


def expected_failures(estimator):
    if isinstance(estimator, fastsvm.NuSVC):
        return {"check_class_weight_classifiers": "weights 1e7 apart make ν infeasible"}
    if isinstance(estimator, fastsvm.OneClassSVM):
        reason = "it compares the labels of rows that lie exactly on the boundary"
        return {f"check_sample_weight_equivalence_on_{s}_data": reason for s in ("dense", "sparse")}
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    run_check(estimator, check)


@pytest.mark.parametrize("name", [*fastsvm.svm.__all__, *fastsvm.multiclass.__all__])
def test_public_names_take_scikit_learns_parameters(name):
    module = "multiclass" if name.startswith("OneVs") else "svm"
    assert_same_parameters(name, module, but=("cache_size", "break_ties", "probability", "intercept_scaling"))


def test_pipeline_in_a_parallel_grid_search():
    pipeline = make_pipeline(StandardScaler(), fastsvm.SVC())
    search = GridSearchCV(pipeline, {"svc__C": [1e-3, 1]}, n_jobs=2).fit(
        *load_wine(return_X_y=True)
    )
    assert search.best_params_ == {"svc__C": 1}
    assert search.best_score_ > 0.97


def test_import_is_lazy():
    code = "import sys, fastsvm; print('numpy' in sys.modules, 'SVC' in dir(fastsvm))"
    assert run_python(code).stdout.split() == ["False", "True"]


@pytest.mark.parametrize("machine", MACHINES)
def test_parameters_can_be_copied_from_scikit_learn(machine):
    X, y = clusters()
    theirs = getattr(sklearn.svm, machine.__name__)().fit(X, y)
    ours = machine(**theirs.get_params()).fit(X, y)
    assert scores(ours, X) == pytest.approx(scores(theirs, X), abs=0.03)
    assert not hasattr(ours, "predict_proba")
