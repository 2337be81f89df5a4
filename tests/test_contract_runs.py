"""Every fit ends, and runs repeat: in any threads, after a fork, and on any instruction set."""

import os
import pickle
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

import fastsvm
from fastsvm._blas import one_blas_thread
from fastsvm._core import INSTRUCTION_SET, INSTRUCTION_SETS
from tests import estimators as table
from tests.estimators import answers, assert_same, changed, each, family, takes
from tests.helpers import clusters, interrupted, run_python

pytestmark = pytest.mark.filterwarnings("ignore:.*reached max_iter")

counts = cache(table.counts)
noise = cache(lambda n, d, k: clusters(n, d, k, gap=0.01))


def endless(model):
    """A clone, and data that it takes long to fit."""
    if family(model) is table.BAYES:  # one row, ten thousand million values
        return model, np.broadcast_to(np.ones(10**5), (10**5, 10**5)), np.arange(10**5) % 2
    if family(model) is table.TREES:  # a chain of cuts, each of which visits all that is left
        X = np.arange(300_000.0)[:, None].repeat(2, axis=1)
        return changed(model, splitter="best"), X, np.arange(300_000) % 2
    if family(model) is table.LINEAR:
        return changed(model, C=100, tol=1e-12), *noise(20_000, 300, 12)
    if family(model) is table.ONLINE:
        model = changed(model, max_iter=10**9, n_iter_no_change=10**9, kernel="linear")
        return changed(model, eta0=1e-9) if hasattr(model, "batch") else model, *noise(3000, 20, 3)
    return changed(model, C=1e4, Cs=[1e4], gamma=0.5, gammas=[0.5]), *noise(60_000, 12, 3)


def can_be_endless(model):
    """These copy X, and are so quick that no X which fits in memory would keep them busy."""
    copiers = fastsvm.BernoulliNB | fastsvm.CategoricalNB | fastsvm.OneVsOneClassifier
    return family(model) is not table.BAYES or not isinstance(model, copiers)


@each(where=can_be_endless)
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_stops_a_fit_and_leaves_no_trace(model, n_jobs):
    model, X, y = endless(changed(model, n_jobs=n_jobs))
    before = dict(vars(model))
    with interrupted():
        model.fit(X, y)
    assert vars(model) == before


def reads_every_value_in_place(model):
    """A tree reads a few values of each row, and these others make a copy."""
    copiers = fastsvm.BernoulliNB | fastsvm.CategoricalNB
    return family(model) is not table.TREES and not isinstance(model, copiers)


@each(where=reads_every_value_in_place)
def test_ctrl_c_stops_a_prediction(model):
    X, y = counts(12, 20_000, 2)
    want = answers(model.fit(X, y), X)
    with interrupted():
        model.predict(np.broadcast_to(X[0].astype(np.uint8), (5 * 10**6, 20_000)))
    assert_same(answers(model, X), want)


@each(where=takes("max_time"))
def test_max_time_leaves_a_usable_model(model):
    model, X, y = endless(changed(model, max_time=0.03))
    with pytest.warns(ConvergenceWarning, match="max_time") as seen:
        model.fit(X, y)
    assert seen[0].filename == __file__
    table.assert_usable(model, X[:50])


@each(where=takes("max_iter"))
def test_max_iter_leaves_a_usable_model(model):
    X, y = counts(300)
    with pytest.warns(ConvergenceWarning, match="max_iter") as seen:
        model = changed(model, max_iter=1, tol=1e-9).fit(X, y)
    assert seen[0].filename == __file__
    table.assert_usable(model, X)


@each(where=lambda model: hasattr(model, "verbose"))
def test_a_fit_is_silent_unless_asked_for_a_progress_bar(model, capsys):
    model.fit(*counts())
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(*counts())
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err
    assert type(model).__name__ in err or family(model) is not table.ONLINE


def threaded(model):
    """A clone, and data that it shares among threads."""
    model = changed(model, hidden_layer_sizes=150, cache_size=500, n_jobs=3)
    if family(model) is table.LINEAR:
        return changed(model, max_iter=3, tol=1e-2), *counts(3000, 100)
    if family(model) is table.ONLINE:
        return changed(model, max_iter=2), *counts(800, 200, 20)
    if family(model) is table.BAYES:
        return model, *counts(12_000, 100)
    return model, *(counts(4000, 20) if family(model) is table.TREES else counts(800, 120))


@each()
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_runs_repeat_to_the_bit_from_several_threads_at_once(model, store):
    model, X, y = threaded(model)
    X, Z, threads = store(X), store(X[:300]), threading.active_count()
    want = answers(clone(model).fit(X, y), Z)
    assert threading.active_count() == threads
    # Only the batch linear solvers' sums depend on the number of threads.
    jobs = [3, 3] if family(model) is table.LINEAR else [1, 2]
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda n: changed(model, n_jobs=n).fit(X, y), jobs))
        for got in pool.map(answers, [models[0], *[models[1]] * 3], [Z] * 4):
            assert_same(got, want)


def test_any_thread_can_limit_blas_and_any_other_lift_the_limit():
    def sizes():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before, first, second = sizes(), one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as pool:
        first.__enter__()
        pool.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert sizes() == {1}
        pool.submit(second.__exit__, None, None, None).result()
        assert sizes() == before


@each(where=lambda model: model is next(m for m in table.models_of() if type(m) is type(model)))
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_after_a_fit_gets_the_same_bits(model):
    model, X, y = threaded(model)
    want = answers(model.fit(X, y), X[:300])
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(600)
            for fitted in (model, clone(model).fit(X, y)):
                assert_same(answers(fitted, X[:300]), want)
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@each()
def test_a_refit_forgets_the_last_model_and_a_pickle_keeps_it(model):
    X, y = counts()
    fresh = pickle.dumps(clone(model).fit(X, y))
    answers(model.fit(*counts(40, 7, 2)), counts(40, 7, 2)[0])
    size, want = len(pickle.dumps(model.fit(X, y))), answers(model, X)
    assert len(pickle.dumps(model)) == size  # what a prediction builds is left out
    assert_same(answers(pickle.loads(fresh), X), want)


@cache
def sample_answers():
    """Of every model, on shapes that leave each kind of remainder in a vector."""
    sample = []
    for k, d, store in [
        (2, 43, np.asarray),
        (3, 43, sp.csr_array),
        (3, 9, np.float32),
        (35, 5, np.asarray),
    ]:
        X, y = counts(105, d, k)
        for model in table.models_of():
            if family(model) is not table.ONLINE:
                if k > 3 and family(model) is not table.BAYES:
                    continue
                model = table.exact(model, tol=1e-7, C=0.1)
            with warnings.catch_warnings(action="ignore"):
                sample.append((model, answers(clone(model).fit(store(X), y), store(X[:5]))))
    return sample


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_another_process_learns_the_same_on_any_instruction_set(name, tmp_path):
    code = f"""
import pickle, tests.test_contract_runs as tests
assert tests.INSTRUCTION_SET == {name!r}
with open({str(tmp_path / "answers")!r}, "wb") as file:
    pickle.dump(tests.sample_answers(), file)
"""
    result = run_python(code, FASTSVM_SIMD=name)
    assert result.returncode == 0, result.stderr
    theirs = pickle.loads((tmp_path / "answers").read_bytes())
    for (model, want), (_, got) in zip(sample_answers(), theirs, strict=True):
        tolerance = 1e-6 if family(model) is table.ONLINE else max(family(model).storage, 1e-4)
        assert_same(got, want, tolerance * (name != INSTRUCTION_SET), model)
