"""Published accuracies, on real data."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import fastsvm
from bench.workloads import Data, dense, reuters, signed

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("load", "name", "C", "gamma", "accuracy"),
    [
        # Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification"
        (dense, "svmguide1", 1, "auto", 66.925),
        (signed, "svmguide1", 1, "auto", 96.15),
        (signed, "svmguide1", 2, 2, 96.875),
        (dense, "svmguide3", 1, "auto", 2.44),
        (signed, "svmguide3", 1, "auto", 12.20),
        (signed, "svmguide3", 128, 0.125, 87.80),
        # Hsu and Lin, "A Comparison of Methods for Multiclass Support Vector Machines"
        (dense, "dna", 8, 2**-6, 95.45),
        (signed, "satimage", 16, 1, 91.30),
        (signed, "shuttle", 2048, 8, 99.92),
    ],
)
def test_libsvm_accuracies(load, name, C, gamma, accuracy):
    data = load(name)
    model = fastsvm.SVC(C=C, gamma=gamma, break_ties=False).fit(data.X, data.y)
    # One of svmguide1's 4,000 test rows lies within `tol` of the boundary, and may go either way.
    assert 100 * model.score(data.X_test, data.y_test) == pytest.approx(accuracy, abs=0.03)


def test_reuters_break_even():
    data = reuters()
    model = fastsvm.OneVsRestClassifier(fastsvm.SVC(C=10, gamma=0.8)).fit(data.X, data.y)
    ranked = np.argsort(-model.decision_function(data.X_test).ravel())
    assert data.y_test.ravel()[ranked[: data.y_test.sum()]].mean() >= 0.864  # Joachims 1998


@pytest.mark.parametrize(
    ("load", "name"),
    [
        (signed, "svmguide1"),
        (signed, "svmguide3"),
        (dense, "svmguide3"),
        (dense, "dna"),
        (signed, "satimage"),
        (lambda _: Data(*load_digits(return_X_y=True), None, None), "digits"),
    ],
)
def test_automatic_grid_matches_the_usual_wide_one(load, name):
    data = load(name)
    wide = fastsvm.SVCCV(Cs=2.0 ** np.arange(-5, 16, 2), gammas=2.0 ** np.arange(-15, 4, 2))
    want = wide.fit(data.X, data.y).best_score_
    assert fastsvm.SVCCV().fit(data.X, data.y).best_score_ >= want - 0.005


def test_automatic_grid_rescues_svmguide3():
    data = signed("svmguide3")
    assert fastsvm.SVCCV().fit(data.X, data.y).score(data.X_test, data.y_test) >= 0.8
