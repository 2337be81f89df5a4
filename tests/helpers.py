import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from sklearn.base import is_classifier

import fastsvm
from bench.quality import recompute

MACHINES = [fastsvm.SVC, fastsvm.NuSVC, fastsvm.SVR, fastsvm.NuSVR, fastsvm.OneClassSVM]

measures_memory = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="the sanitizer pads blocks, and holds on to freed ones"
)
needs_current_peer = pytest.mark.skipif(
    Version(sklearn.__version__).release < (1, 9), reason="we follow scikit-learn 1.9 in this"
)


def clusters(n=90, d=4, k=2, gap=1.5, seed=0):
    """Rows of k overlapping Gaussian classes, in turn."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % k
    centres = np.random.default_rng(99).normal(size=(k, d))
    centres *= gap / np.linalg.norm(centres - centres.mean(axis=0), axis=1).mean() / 1.5
    return centres[y] + rng.normal(size=(n, d)), y


def sparse_clusters(n=300, d=400, k=2, seed=0):
    """A few dense columns, one of them far from zero, among many sparse ones."""
    rng = np.random.default_rng(seed)
    X, y = clusters(n, d, k, gap=6, seed=seed)
    X[:, 3:] *= rng.random((n, d - 3)) < 0.04
    X[:, 0] += 20
    return X, y


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def raw(machine, **params):
    """A machine whose scores are continuous in its coefficients."""
    model = machine(**params)
    return model.set_params(decision_function_shape="ovo") if is_classifier(model) else model


def assert_optimal(model, X, y, sample_weight=None):
    quality = recompute(model, X, y, sample_weight)
    assert quality.infeasibility < 1e-9
    assert quality.gap < 2 * model.tol


def assert_identical(X, expected):
    expected = expected.sorted_indices()
    assert (type(X), X.shape, X.dtype) == (type(expected), expected.shape, expected.dtype)
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(X, part), getattr(expected, part), strict=True)


def assert_same_tree(model, other, but=()):
    for name, array in vars(model.tree_).items():
        if name not in but:
            assert_allclose(array, getattr(other.tree_, name), 1e-9, 1e-12, err_msg=name)


@contextmanager
def interrupted():
    """Press Ctrl-C soon after the block starts, which must then stop and leave no thread behind."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    threads, began = set(threading.enumerate()), time.process_time()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, previous)
    for _ in range(3000):  # a thread whose very start was interrupted cannot be joined
        if set(threading.enumerate()) <= threads:
            break
        time.sleep(0.01)
    assert set(threading.enumerate()) <= threads
    assert time.process_time() - began < 3


def run_python(code, **environment):
    """Run code in a new interpreter, which finds the same fastsvm as this one."""
    paths = [str(Path(fastsvm.__file__).parents[1]), str(Path(__file__).parents[1])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment
    command = [sys.executable, "-P", "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)


def contents(X):
    """Bytes that change if X does."""
    return pickle.dumps(X.to_numpy(float) if isinstance(X, pd.DataFrame) else X)


def _wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def _shuffled_and_repeated(X):
    """Read-only CSR with every entry stored as two halves, in falling order, zeros included."""
    n, d = X.shape
    columns = np.tile(np.arange(d)[::-1], 2 * n)
    X = sp.csr_matrix((np.tile(X[:, ::-1] / 2, 2).ravel(), columns, 2 * d * np.arange(n + 1)))
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    return X


def _repeated_coo(X):
    entries = _shuffled_and_repeated(X)
    rows = np.arange(len(X)).repeat(np.diff(entries.indptr))
    return sp.coo_array((entries.data[::-1], (rows[::-1], entries.indices[::-1])), X.shape)


def _diagonals(X):
    with warnings.catch_warnings(action="ignore", category=sp.SparseEfficiencyWarning):
        return sp.dia_array(X)


def _unaligned(X):
    buffer = np.empty(X.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    buffer[:] = X
    return buffer


def _mapped(X):
    with tempfile.NamedTemporaryFile() as file:
        np.save(file, X)
        file.flush()
        return np.load(file.name, mmap_mode="r")


def _mapped_csr(X):
    X = sp.csr_array(X)
    X.data, X.indices, X.indptr = map(_mapped, (X.data, X.indices, X.indptr))
    return X


# Each holds small whole numbers exactly.
STORAGES = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": _unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "mapped": _mapped,
    "nullable dataframe": lambda X: pd.DataFrame(X).astype("Int64"),
    "mixed dataframe": lambda X: pd.DataFrame(X).astype({0: "u1", 1: "f4"}),
    "sparse dataframe": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "list": np.ndarray.tolist,
    "dataframe": pd.DataFrame,
    "int64 indices": _wide_indices,
    "messy csr": _shuffled_and_repeated,
    "messy csc": lambda X: _shuffled_and_repeated(X.T).T,
    "messy coo": _repeated_coo,
    "mapped csr": _mapped_csr,
    "dia_array": _diagonals,
    "sparse f4": lambda X: sp.csr_array(X.astype(np.float32)),
    "sparse int": lambda X: sp.csr_array(X.astype(np.int16)),
    **{name: getattr(sp, name) for name in ("csr_matrix", "csc_array", "coo_array", "lil_array")},
    **{name: getattr(sp, name) for name in ("dok_array", "bsr_array")},
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("f2", "f4", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "O")
    },
}
