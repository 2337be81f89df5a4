"""Data past memory: mapped input, and fits that outlive their process."""

import errno
import os
import signal
import sys
from functools import partial

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import fastsvm
from fastsvm.svm import _checkpoint, _training
from tests.helpers import (
    MACHINES,
    STORAGES,
    assert_optimal,
    clusters,
    measures_memory,
    raw,
    run_python,
    scores,
    sparse_clusters,
)


def mapped(X, folder):
    joblib.dump(X, folder / "X")
    return joblib.load(folder / "X", mmap_mode="r")


@pytest.mark.parametrize("machine", [*MACHINES, fastsvm.KernelPerceptron])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_mapped_rows_give_the_same_bits(machine, kernel, storage, tmp_path, monkeypatch):
    monkeypatch.setattr(_training, "SMALL_COPY", 0)
    X, y = sparse_clusters(k=3)
    on_disk = mapped(storage(X), tmp_path)
    assert _training._is_mapped(on_disk)
    model = machine(kernel=kernel)
    want = scores(clone(model).fit(storage(X), y), X)
    assert_array_equal(scores(model.fit(on_disk, y), on_disk), want)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("storage", ["dense", "csr", "wide csr"])
@measures_memory
def test_mapped_rows_are_not_copied(storage, tmp_path):
    X, y = clusters(60_000, 200, gap=12)
    X = X.astype(np.float32)  # 46 MB
    if storage != "dense":
        X = sp.csr_matrix(X)
    if storage == "wide csr":  # SciPy's constructor would narrow these
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    joblib.dump((X, y), tmp_path / "data")
    code = f"""
import joblib, fastsvm
from bench.runner import peak_memory
X, y = joblib.load({str(tmp_path / "data")!r}, mmap_mode="r")
for array in (X.data, X.indices) if hasattr(X, "indices") else [X]:
    array.max()  # the file's own pages count as resident
for model in fastsvm.SVC(cache_size=4), fastsvm.LinearSVC(), fastsvm.LogisticRegression():
    model.fit(X[:200], y[:200])
    if hasattr(model, "kernel"):
        print(peak_memory(lambda: model.fit(X, y))[0])
    print(peak_memory(lambda: model.predict(X))[0])
"""
    result = run_python(code, OMP_NUM_THREADS="1")
    peaks = [float(peak) for peak in result.stdout.split()]
    assert len(peaks) == 4, result.stderr
    assert max(peaks) < 35, peaks


class Interrupted(Exception):
    pass


def stop_after(monkeypatch, n_notes):
    """Let a fit record its progress so many times."""
    note, notes = _checkpoint.Checkpoint._note, iter(range(n_notes - 1))

    def note_or_stop(*arguments):
        note(*arguments)
        if next(notes, None) is None:
            raise Interrupted

    monkeypatch.setattr(_checkpoint.Checkpoint, "_note", note_or_stop)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("n_notes", [2, 7])
def test_an_interrupted_fit_goes_on_to_the_same_optimum(machine, k, n_notes, tmp_path, monkeypatch):
    X, y = clusters(900, k=k)
    X[:50], weights = X[100:150], np.arange(900) % 3
    model = raw(machine, tol=1e-6, n_jobs=1)
    whole = clone(model).fit(X, y, weights)
    fit = partial(model.fit, X, y, weights, checkpoint=tmp_path / "fit", checkpoint_every=0)
    with monkeypatch.context() as patch:
        stop_after(patch, n_notes)
        with pytest.raises(Interrupted):
            fit()
    assert not hasattr(model, "support_")
    assert_optimal(fit(), X, y, weights)
    assert_allclose(model.objective_, whole.objective_, rtol=1e-6)
    assert_allclose(scores(model, X), scores(whole, X), atol=1e-3)
    assert n_notes < 7 or np.sum(model.n_iter_) <= np.sum(whole.n_iter_) * (0.95 if k == 2 else 1.1)


def test_a_killed_process_leaves_a_checkpoint(tmp_path):
    path = tmp_path / "fit"
    code = f"""
import itertools, os, signal, fastsvm
from tests.helpers import clusters
writes, sync = itertools.count(), os.fsync
os.fsync = lambda file: sync(file) if next(writes) < 25 else os.kill(os.getpid(), signal.SIGKILL)
fastsvm.SVC(C=10, n_jobs=1).fit(*clusters(3000, k=3), checkpoint={str(path)!r}, checkpoint_every=0)
"""
    assert run_python(code).returncode == -signal.SIGKILL  # in the middle of a write
    with np.load(path, allow_pickle=False) as file:
        assert file["records"]["status"][0] == 0  # one pair is done,
        assert np.count_nonzero(file["records"]["status"] == 0) < 3  # and not all
    X, y = clusters(3000, k=3)
    model, whole = fastsvm.SVC(C=10).fit(X, y, checkpoint=path), fastsvm.SVC(C=10).fit(X, y)
    assert_optimal(model, X, y)
    assert_allclose(model.objective_, whole.objective_, rtol=1e-6)


@pytest.mark.parametrize("machine", [fastsvm.SVC, fastsvm.NuSVC])
def test_finished_problems_are_not_solved_again(machine, tmp_path, monkeypatch):
    X, y = clusters(300, k=4)
    want = machine(probability=True).fit(X, y, checkpoint=tmp_path / "fit")
    assert vars(want).keys() == vars(clone(want).fit(X, y)).keys()
    monkeypatch.setattr(machine, "_solve", None)
    model = machine(probability=True, n_jobs=1, cache_size=1)
    model.fit(sp.csr_array(X), y, checkpoint=tmp_path / "fit")
    assert_array_equal(model.predict_proba(X), want.predict_proba(X))
    for name in ("support_", "n_iter_", "kkt_gap_", "objective_", "margin_", "_limits"):
        assert_array_equal(getattr(model, name), getattr(want, name))
    assert os.listdir(tmp_path) == ["fit"]


@pytest.mark.parametrize("limit", [{"max_iter": 50}, {"max_time": 1e-9}])
def test_a_fit_that_stopped_early_goes_on(limit, tmp_path):
    X, y = clusters(3000, k=3)
    with pytest.warns(ConvergenceWarning):
        fastsvm.SVC(probability=True, **limit).fit(X, y, checkpoint=tmp_path / "fit")
    model = fastsvm.SVC(probability=True).fit(X, y, checkpoint=tmp_path / "fit")
    assert_optimal(model, X, y)
    assert_allclose(model.probA_, clone(model).fit(X, y).probA_, rtol=0.05)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"C": 2}, "C: 1.0, not 2.0"),
        ({"gamma": 0.5}, "gamma: scale, not 0.5"),
        ({"kernel": "poly"}, "kernel"),
        ({"tol": 1e-4}, "tol"),
        ({"probability": True}, "probability"),
        ({"class_weight": {0: 2}}, "data"),
    ],
)
def test_other_parameters_are_refused(change, cause, tmp_path):
    X, y, path = *clusters(), tmp_path / "fit"
    fastsvm.SVC().fit(X, y, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"different {cause}"):
        fastsvm.SVC(**change).fit(X, y, checkpoint=path)
    with pytest.raises(ValueError, match="different estimator"):
        fastsvm.SVR().fit(X, y, checkpoint=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("machine", [fastsvm.SVC, fastsvm.SVR])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed", rbf_kernel])
@pytest.mark.parametrize("k", [2, 3])
def test_other_data_is_refused(machine, kernel, k, tmp_path):
    X, y = clusters(k=k)

    def fit(X, y, weights=None):
        X = rbf_kernel(X) if kernel == "precomputed" else X
        return machine(kernel=kernel).fit(X, y, weights, checkpoint=tmp_path / "fit")

    assert_array_equal(fit(X, y).dual_coef_, fit(X, y).dual_coef_)
    last = np.arange(len(y)) == len(y) - 1
    for data in (X + 1e-3 * last[:, None], y), (X, y - last), (X, y, 1 + last), (X[1:], y[1:]):
        with pytest.raises(ValueError, match="different data"):
            fit(*data)


def test_storage_does_not_matter_to_a_checkpoint(tmp_path):
    X, y = clusters()
    X = np.round(np.abs(X) * 3)
    fit = partial(fastsvm.SVC().fit, y=y, checkpoint=tmp_path / "fit")
    want = fit(X).objective_
    assert all(fit(storage(X)).objective_ == want for storage in STORAGES.values())


def test_another_file_is_refused_and_kept(tmp_path):
    X, y, path = *clusters(), tmp_path / "fit.npz"
    fastsvm.SVC().fit(X, y, checkpoint=path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    arrays["positions"][0] = len(y)
    np.savez(path, **arrays)
    unknown_row = path.read_bytes()
    for content in b"", b"notes", whole[:-40], whole[:1500] + whole[1508:], unknown_row, None:
        if content is None:
            np.savez(path, X=X)
        else:
            path.write_bytes(content)
        before = path.read_bytes()
        with pytest.raises(ValueError, match="damaged"):
            fastsvm.SVC().fit(X, y, checkpoint=path)
        assert path.read_bytes() == before


def test_a_full_disk_does_not_end_the_fit(tmp_path, monkeypatch):
    def sync(_):
        if (tmp_path / "fit").exists():
            raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", sync)
    X, y = clusters(500)
    with pytest.warns(UserWarning, match="could not be updated: No space left"):
        model = fastsvm.SVC().fit(X, y, checkpoint=tmp_path / "fit", checkpoint_every=0)
    assert_optimal(model, X, y)
    assert os.listdir(tmp_path) == ["fit"]


def test_bad_checkpoint_arguments(tmp_path):
    fit = partial(fastsvm.SVC().fit, *clusters())
    with pytest.raises(FileNotFoundError, match="missing"):
        fit(checkpoint=tmp_path / "missing" / "fit")
    with pytest.raises(ValueError, match="checkpoint must be a path"):
        fit(checkpoint=True)
    with pytest.raises(ValueError, match="checkpoint_every"):
        fit(checkpoint=tmp_path / "fit", checkpoint_every=-1)
