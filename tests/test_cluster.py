"""Fits on a real cluster: two worker processes on the loopback interface."""

import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import dask.array as da
import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastsvm as fs
from fastsvm.cli import main
from fastsvm.dask import _tasks, fit, predict
from fastsvm.dask._partitions import Partitions
from tests.helpers import clusters, scores

SIZES = (700, 0, 1, 899, 0, 1400)
X, y = clusters(sum(SIZES), 6)
X, y = X[y.argsort()], np.sort(y)
ROWS = da.from_array(X, (SIZES, 6))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its idle HTTP port
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


def kill_the_fullest_worker(client):
    held = client.has_what()
    address = max(held, key=lambda worker: len(held[worker]))
    assert held[address]
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
    return address


@pytest.mark.parametrize(
    ("model", "fatal_trip"),
    [
        (fs.SVC(), 8),
        (fs.LinearSVC(loss="hinge", C=0.01, tol=1e-3), 25),
        (fs.Perceptron(average=True), 3),
        (fs.GaussianNB(), 0),
    ],
    ids=repr,
)
def test_a_killed_worker_changes_no_bit(client, monkeypatch, model, fatal_trip):
    client.wait_for_workers(2, timeout=100)
    whole = fit(clone(model), ROWS, y)
    if hasattr(whole, "objective_"):
        assert_allclose(whole.objective_, clone(model).fit(X, y).objective_, rtol=model.tol / 10)
    trips, ask, killed = count(), Partitions.ask, []

    def ask_and_kill(*arguments):
        if next(trips) == fatal_trip:
            killed.append(kill_the_fullest_worker(client))
        return ask(*arguments)

    monkeypatch.setattr(Partitions, "ask", ask_and_kill)
    survivor = fit(clone(model), ROWS, y)
    assert killed
    assert killed[0] not in client.nthreads()
    for name in {"coef_", "dual_coef_", "intercept_", "n_iter_", "theta_", "var_"} & {*vars(whole)}:
        assert_array_equal(getattr(survivor, name), getattr(whole, name))


@pytest.mark.parametrize(
    "model",
    [
        fs.SVCCV(Cs=[0.1, 1], gammas=[0.01, 0.1], cv=3),
        fs.OneVsRestClassifier(fs.SVC()),
        fs.OneVsOneClassifier(fs.DecisionTreeClassifier(random_state=0)),
    ],
    ids=repr,
)
def test_a_worker_that_dies_within_a_search_or_wrapper_changes_no_bit(
    client, monkeypatch, tmp_path, model
):
    client.wait_for_workers(2, timeout=100)
    X, y = clusters(300, k=3)
    rows, mark, spread = da.from_array(X, (70, 4)), tmp_path / "died", Partitions.with_all_rows
    whole = fit(clone(model), rows, y)

    def spread_fatally(partitions, job, n_jobs):
        def die_once(index, X):
            if index == n_jobs - 1 and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return job(index, X)

        return spread(partitions, die_once, n_jobs)

    monkeypatch.setattr(Partitions, "with_all_rows", spread_fatally)
    survivor = fit(clone(model), rows, y)
    assert mark.exists()
    assert_array_equal(scores(survivor, X), scores(whole, X))
    for name in [name for name in getattr(whole, "cv_results_", ()) if name.endswith("score")]:
        assert_array_equal(survivor.cv_results_[name], whole.cv_results_[name])


def test_overlapping_tasks_of_a_worker_lose_no_warning():
    first_began, second_began, filters = Event(), Event(), list(warnings.filters)

    def first():
        first_began.set()
        second_began.wait()

    def second():
        second_began.set()
        earlier.result()
        warnings.warn("late", stacklevel=1)

    with ThreadPoolExecutor(1) as pool:
        earlier = pool.submit(_tasks._recording, "another process", first)
        first_began.wait()
        _, caught = _tasks._recording("another process", second)
    assert list(map(str, caught)) == ["late"]
    assert warnings.filters == filters


def test_a_search_and_its_predictions(client):
    search = fs.SVCCV(Cs=[0.1, 1], gammas=[0.01, 0.1], cv=3, probability=True)
    spread = fit(clone(search), ROWS[::5], y[::5])
    assert spread.best_params_ == search.fit(X[::5], y[::5]).best_params_
    for method in ("predict", "predict_proba"):
        expected = getattr(spread, method)(X)
        assert_array_equal(predict(spread, ROWS, method=method).compute(), expected)


@pytest.mark.parametrize("wrapper", [fs.OneVsRestClassifier, fs.OneVsOneClassifier])
def test_warnings_of_members_reach_the_caller(client, wrapper):
    X, y = clusters(k=3)
    model = wrapper(fs.SVC(max_iter=2))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert_allclose(scores(fit(clone(model), X, y), X), scores(model.fit(X, y), X), atol=1e-4)


def test_errors_on_a_worker_reach_the_caller(client):
    with pytest.raises(ValueError, match="contains NaN"):
        fit(fs.SVC(), da.concatenate([ROWS[:-1], ROWS[-1:] * np.nan]), y)


def test_the_command_line(client, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for k, rows in enumerate(np.split(np.column_stack([X, y]), [500, 2000])):
        np.savetxt(folder / f"{k}.csv", rows, "%g", ",", header="a,b,c,d,e,f,y", comments="")
    with open(folder / "1.csv", "a") as file:
        file.write("1,1,1,1,1,1,\n")
    line = ["train", str(folder), "--scheduler", client.scheduler.address, "-m", "logistic"]
    result = CliRunner().invoke(main, [*line, "-o", str(tmp_path / "model")])
    assert result.exit_code == 0, result.output
    assert "Left out 1 rows" in result.stderr
    expected = fs.LogisticRegression().fit((X - X.mean(axis=0)) / X.std(axis=0), y)
    assert_allclose(fs.load(tmp_path / "model")[-1].objective_, expected.objective_, rtol=1e-4)
