"""Sums skip the RBF values between distant districts, which must all be negligible."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from bench.quality import recompute
from fastsvm import SVC, SVR, NuSVC, _core
from fastsvm.svm._districts import Surveyor
from fastsvm.svm._plan import Formula, make_plan
from tests import test_loops

kernel_of, worker = test_loops.kernel_of, test_loops.worker
RNG = np.random.default_rng(0)
LANDSCAPES = {
    "square": (RNG.random((2000, 2)), 2000),
    "line with an offset": (RNG.random((2000, 1)) + 1e6, 1e4),
    "categories": (np.c_[RNG.random((2000, 3)), np.eye(200)[RNG.integers(12, size=2000)]], 30),
    "heavy tails": (RNG.standard_t(2, (2000, 2)), 100),
    "few distinct rows": (RNG.integers(4, size=(2000, 2)) * 1.0, 50),
}


def survey(X, gamma, worker):
    formula = Formula("rbf", gamma)
    surveyor = Surveyor(make_plan(X, formula, centred=True), _core.Rows(X))
    return surveyor.survey(kernel_of(X, formula, worker), worker)


@pytest.mark.parametrize("name", LANDSCAPES)
def test_values_between_distant_districts_are_negligible(name, worker):
    X, gamma = LANDSCAPES[name]
    homes, near = survey(X, gamma, worker)
    K = np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    for table, roundoff in zip(near, (2.0**-24, 2.0**-53), strict=True):
        skipped = table[np.ix_(homes, homes)] == 0
        assert skipped.mean() > 0.4
        assert K[skipped].max() < roundoff / np.sqrt(len(X))
    assert_array_equal(survey(sp.csr_array(X), gamma, worker)[0], homes)


def test_there_are_no_districts_where_values_do_not_vanish_or_distances_overflow(worker):
    X = LANDSCAPES["square"][0]
    assert survey(X, 1, worker) is None
    assert survey(np.r_[X, [[1e30, 0]]], 2000, worker) is None


@pytest.mark.parametrize("model", [SVC(tol=1e-7), NuSVC(nu=0.4), SVR()], ids=repr)
def test_a_fit_by_district_is_optimal_on_any_number_of_threads(model, monkeypatch):
    rng = np.random.default_rng(1)
    X = np.c_[rng.random((16_000, 3)), np.eye(30)[rng.integers(30, size=16_000)]]
    y = np.sin(9 * X[:, :3]).sum(axis=1) + rng.normal(size=len(X)) > 0
    built, districts = [], _core.Districts
    monkeypatch.setattr(_core, "Districts", lambda *map: built.append(1) or districts(*map))
    alone = model.set_params(gamma=40, n_jobs=1).fit(X, y).dual_coef_
    assert built
    assert_array_equal(model.set_params(n_jobs=2).fit(X, y).dual_coef_, alone)
    assert recompute(model, X, y).gap < 3 * model.tol
