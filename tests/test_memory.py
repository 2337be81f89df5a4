"""Refits leak nothing, and an allocation that fails raises MemoryError and loses nothing."""

import ctypes
import gc
import io
import itertools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_equal
from sklearn.base import clone

import fastsvm
from fastsvm import _resources
from tests.estimators import answers
from tests.helpers import measures_memory, run_python
from tests.saved_models import LABELS, NUMBERS, SAMPLES

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

SPARSE = sp.csr_array(NUMBERS)
WIDE = np.random.default_rng(0).random((18, 20_000))  # large enough for mapped blocks
CASES = SAMPLES | {
    "wide": (fastsvm.SVC(), WIDE),
    "linear kernel": (fastsvm.SVC(kernel="linear"), SPARSE),
    "callable kernel": (fastsvm.SVC(kernel=lambda A, B: A @ B.T), NUMBERS),
    "lasso": (fastsvm.LinearSVC(penalty="l1", dual=False), SPARSE),
    "hinge": (fastsvm.LinearSVC(loss="hinge"), SPARSE),
    "sparse tree": (fastsvm.DecisionTreeClassifier(random_state=0), SPARSE),
    "sparse network": (SAMPLES["MLPClassifier"][0], SPARSE),
}
FAMILIES = [
    "NuSVC",
    "KernelPerceptron",
    "LogisticRegression",
    "Perceptron",
    "MLPClassifier",
    "MultinomialNB",
    "DecisionTreeClassifier",
    "CountVectorizer",
    "DictVectorizer",
    "svmlight",
]


def write_and_read():
    fastsvm.dump_svmlight_file(NUMBERS, np.arange(18), file := io.BytesIO())
    return fastsvm.load_svmlight_file(io.BytesIO(file.getvalue()))[0].toarray()


def steps_of(name):
    """A refit, and a use of its result."""
    if name == "svmlight":
        return write_and_read, write_and_read
    model, X = CASES[name]
    model, y = clone(model), NUMBERS.sum(axis=1) if "SVR" in name else LABELS
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return lambda: model.fit(X, y), lambda: answers(model, X)


def refuse_each_allocation(name):
    """Return how many there were. This needs `failing_malloc.c` preloaded."""
    countdown = ctypes.c_long.in_dll(ctypes.CDLL(None), "countdown")
    refit, use = steps_of(name)
    refit()
    expected = use()
    for count in itertools.count():
        countdown.value = count + 1
        try:
            refit()
            use()
        except MemoryError:
            assert countdown.value <= 0
        unused, countdown.value = countdown.value, 0
        assert_equal(use(), expected)
        if unused > 0:
            return count


@pytest.fixture(scope="module")
def failing_malloc(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("preload") / "failing_malloc.so"
    source = Path(__file__).with_name("failing_malloc.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return f"{library} {os.environ.get('LD_PRELOAD', '')}"


@pytest.mark.parametrize("n_threads", [1, 2])
def test_any_allocation_may_fail(failing_malloc, n_threads):
    code = (
        "from tests.test_memory import CASES, _resources, refuse_each_allocation\n"
        "_resources.CYCLES_PER_THREAD = 1\n"
        "for name in [*CASES, 'svmlight']:\n"
        "    print(name, end=': ', flush=True)\n"
        "    print(refuse_each_allocation(name))"
    )
    result = run_python(code, LD_PRELOAD=failing_malloc, OMP_NUM_THREADS=str(n_threads))
    assert result.returncode == 0, result.stdout + result.stderr
    counts = dict(line.split(": ") for line in result.stdout.splitlines())
    assert all(int(counts[name]) for name in ("SVC", "DecisionTreeClassifier", "CountVectorizer"))


class HeapInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("numbers", ctypes.c_size_t * 10),)


def holdings():
    """Bytes taken from malloc, Python objects, and references to the data."""
    gc.collect()
    measure = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    measure.restype = HeapInfo
    _, _, _, _, mapped, _, _, in_heap, _, _ = measure().numbers
    references = sum(map(sys.getrefcount, (NUMBERS, SPARSE.data, LABELS)))
    return np.array([in_heap + mapped, sys.getallocatedblocks(), references])


@measures_memory
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_a_thousand_refits_leak_nothing(name, monkeypatch):
    monkeypatch.setattr(_resources, "CYCLES_PER_THREAD", 1)
    refit, use = steps_of(name)

    def holdings_after(n_fits):
        for _ in range(n_fits):
            refit()
            use()
        return holdings()

    before = holdings_after(50)
    # Caches settle slowly, but the least leak in each fit is 32 bytes, an object or a reference.
    assert np.all(holdings_after(1000) - before < [24_000, 750, 1])
