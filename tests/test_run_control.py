"""The kernel machines' threads, limits on time and memory, and progress."""

import os
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from bench.quality import recompute
from fastsvm import _core, _resources
from tests.helpers import MACHINES, clusters, measures_memory, raw, run_python, scores

SLOW = {"C": 1e4, "gamma": 0.05}


def endless(k=2):
    """Noise that takes minutes to fit."""
    return clusters(40_000, 12, k, gap=0.01)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("d", [5, 150])
def test_any_number_of_threads_gives_the_same_bits(machine, d):
    X, y = clusters(2000, d, k=4)
    results = [scores(raw(machine, n_jobs=n, cache_size=500).fit(X, y), X) for n in (1, 2, 5)]
    assert_array_equal(results[1], results[0])
    assert_array_equal(results[2], results[0])


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("probability", [False, True])
def test_max_time_leaves_a_feasible_model(k, probability):
    X, y = endless(k)
    with pytest.warns(ConvergenceWarning, match="max_time") as seen:
        model = fastsvm.SVC(**SLOW, max_time=0.2, probability=probability).fit(X, y)
    assert seen[0].filename == __file__
    assert model.fit_status_ == 1
    assert model.kkt_gap_.min() > model.tol
    assert np.isfinite(model.decision_function(X[:100])).all()
    assert model.dual_coef_.sum() == pytest.approx(0, abs=1e-4)


def test_no_time_at_all_still_learns_something():
    X, y = clusters(5000, k=3, gap=5)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert fastsvm.SVC(max_time=1e-9).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("machine", MACHINES)
def test_max_iter(machine):
    X, y = clusters(500)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = machine(max_iter=7).fit(X, y)
    assert np.all(model.n_iter_ == 7)
    assert recompute(model, X, y).infeasibility < 1e-9 or machine is fastsvm.NuSVC
    assert np.isfinite(scores(model, X)).all()


def test_progress_bar_shows_the_gap(capsys):
    X, y = clusters(500)
    model = fastsvm.SVC(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert out == ""
    assert "SVC: 100%" in err
    assert f"gap {model.kkt_gap_[0]:.2g}" in err


@pytest.mark.parametrize("failing", range(4))
def test_an_error_on_any_thread_reaches_the_caller(failing):
    def job(index, _):
        time.sleep(0.01)
        return 1 / (index - failing)

    with pytest.raises(ZeroDivisionError), _core.Team(3) as team:
        team.map(job, 6)


def test_a_thread_whose_start_is_interrupted_ends_by_itself(monkeypatch):
    started, start = [], threading.Thread.start

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    for _ in range(100):
        with pytest.raises(KeyboardInterrupt), _core.Team(3):
            pass
    for thread in started:
        thread.join(100)
        assert not thread.is_alive()


def test_default_threads_and_cache_follow_the_environment(monkeypatch):
    monkeypatch.setattr(_resources, "usable_cores", lambda: 8)
    monkeypatch.setattr(_resources, "memory_limit", lambda: 3200)
    for setting, threads in [("", 8), ("2", 2), ("4,2", 4), ("99", 8), ("0", 8), ("many", 8)]:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert _resources.resolve_n_jobs(None) == threads
        assert _resources.cache_bytes(None, None) == 100 * threads
    assert [_resources.resolve_n_jobs(n) for n in (3, -1, -2, -99)] == [3, 8, 7, 1]


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3, None),
        ("0::/a", {"cpu.max": "1000 100000", "a/memory.max": "4096", "memory.max": "max"}, 1, 4096),
        (
            "2:cpu,cpuacct:/host/id\n1:memory:/host/id",  # a container sees its own group as root
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "8192",
            },
            2,
            8192,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16, None),
    ],
)
def test_a_containers_limits_are_read(membership, files, cores, memory, tmp_path, monkeypatch):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(_resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(_resources, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name in ("_core_quotas", "_machine_memory"):  # without their caches
        monkeypatch.setattr(_resources, name, getattr(_resources, name).__wrapped__)
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert _resources.usable_cores() == cores
    assert _resources._machine_memory() == (memory or physical)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    "model",
    [
        "fastsvm.SVC(cache_size=20).fit(X, y % 2)",
        "fastsvm.SVC(cache_size=20).fit(X, y)",
        "fastsvm.OneVsRestClassifier(fastsvm.SVC(cache_size=20)).fit(X, y)",
        "fastsvm.SVCCV(Cs=[1], gammas=[0.002, 0.005, 0.01], cv=2, cache_size=20).fit(X, y % 2)",
    ],
)
@measures_memory
def test_memory_keeps_to_cache_size(model):
    code = f"""
import fastsvm
from bench.runner import peak_memory
from tests.helpers import clusters
X, y = clusters(8000, 160, k=3)  # 10 MB, whose kernel matrix takes 250
fastsvm.OneVsRestClassifier
print(peak_memory(lambda: {model})[0])
"""
    result = run_python(code, OMP_NUM_THREADS="2")
    assert float(result.stdout or "nan") < 20 + 70, result.stderr


@pytest.mark.parametrize("machine", [fastsvm.NuSVC, fastsvm.OneClassSVM])
def test_max_time_cuts_the_first_gradient_short(machine):
    X, y = clusters(30_000, 12, gap=5)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = machine(max_time=1e-9).fit(X, y)
    assert np.all(model.n_iter_ == 0)
    assert 0.02 < np.mean(model.predict(X[:500]) == 1) < 0.98
