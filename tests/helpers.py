import inspect
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone, is_classifier

import fastsvm
from bench.quality import recompute

MACHINES = [fastsvm.SVC, fastsvm.NuSVC, fastsvm.SVR, fastsvm.NuSVR, fastsvm.OneClassSVM]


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


def run_check(estimator, check, tol=1e-11):
    """Run one of scikit-learn's estimator checks."""
    if "sample_weight_equivalence" in check.func.__name__:  # which asks for 1e-7, on few rows
        changes = {"tol": tol, "estimator__tol": tol, "nu": 0.2}
        known = changes.keys() & estimator.get_params()
        estimator = clone(estimator).set_params(**{name: changes[name] for name in known})
    check(estimator)


def assert_same_parameters(name, module, but=()):
    """`name` is at scikit-learn's path, and takes its parameters with the same defaults."""
    ours = getattr(fastsvm, name)
    assert ours is getattr(import_module(f"fastsvm.{module}"), name)
    theirs = getattr(import_module(f"sklearn.{module}"), name, ours)
    mine = inspect.signature(ours).parameters
    for parameter in inspect.signature(theirs).parameters.values():
        assert parameter.name in but or mine[parameter.name].default == parameter.default


def run_python(code, **environment):
    """Run code in a new interpreter, which finds the same fastsvm as this one."""
    paths = [str(Path(fastsvm.__file__).parents[1]), str(Path(__file__).parents[1])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment
    command = [sys.executable, "-P", "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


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


def _unaligned(X):
    buffer = np.empty(X.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    buffer[:] = X
    return buffer


# Each holds small whole numbers exactly.
STORAGES = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": _unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "list": np.ndarray.tolist,
    "dataframe": pd.DataFrame,
    "int64 indices": _wide_indices,
    "messy csr": _shuffled_and_repeated,
    "sparse int": lambda X: sp.csr_array(X.astype(np.int16)),
    **{name: getattr(sp, name) for name in ("csr_matrix", "csc_array", "coo_array", "lil_array")},
    **{name: getattr(sp, name) for name in ("dok_array", "bsr_array")},
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("f2", "f4", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u8", "O")
    },
}
