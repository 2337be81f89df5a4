"""Time one entrant in a process of its own, which can be stopped once it has lost."""

import ctypes
import math
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import r2_score

from bench import quality
from bench.entrants import Entrant
from bench.workloads import Data, Workload

GRACE = 1.3  # a first run is slower than the rest, so it gets this much longer than the leader
PATIENCE = 3  # in place of GRACE, for a peer whose predictions may yet win
LONG_RUN = 5  # seconds, beyond which a warm-up is too dear to throw away


@dataclass
class Result:
    entrant: str
    fit: list[float] = field(default_factory=list)  # seconds; empty if it was cut short
    predict: dict[str, list[float]] = field(default_factory=dict)  # by dtype of the input
    peak_mb: float | None = None  # of the fit, above what the process held before
    score: float | None = None
    gap: float | None = None
    infeasibility: float | None = None
    mean_cv_scores: list[float] | None = None
    error: str | None = None


@dataclass(frozen=True)
class Heat:
    """What one entrant is asked to do."""

    entrant: Entrant
    workload: Workload
    data: Data
    repeats: int
    cache_size: float | None
    fit_limit: float  # seconds after which the first fit has lost
    predict_limit: float


def _resident_mb(field_name: str) -> float:
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(field_name):
            return int(line.split()[1]) / 1024
    raise OSError(f"The system reports no {field_name}.")


def peak_memory(action: Callable[[], Any]) -> tuple[float | None, Any]:
    """The MB that `action` adds to the process at its peak (on Linux), and its result."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or pages that were freed, but are still resident, would serve unseen
    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _resident_mb("VmRSS")
    except OSError:
        return None, action()
    value = action()
    return _resident_mb("VmHWM") - before, value


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    value = action()
    return time.perf_counter() - began, value


def repeat(action: Callable[[], Any], first: float, repeats: int) -> list[float]:
    """The timed runs. A long warm-up counts among them, and their median discounts it."""
    runs = [first] if first > LONG_RUN else []
    return runs + [timed(action)[0] for _ in range(repeats - len(runs))]


def spread(times: list[float]) -> float:
    """Half the range, in percent of the median."""
    return 50 * (max(times) - min(times)) / median(times)


def _score(model: Any, data: Data, X_test: Any, predicted: Any) -> float:
    """Percent: accuracy, R², the share of inliers, or micro-averaged break-even."""
    if data.y.ndim == 2:
        ranked = np.argsort(-model.decision_function(X_test).ravel())
        return 100 * data.y_test.ravel()[ranked[: data.y_test.sum()]].mean()
    if is_regressor(model):
        return 100 * r2_score(data.y_test, predicted)
    return 100 * np.mean(predicted == (data.y_test if hasattr(model, "classes_") else 1))


def _fit_allowance(heat: Heat) -> float:
    """Seconds. oneDAL may lose the fit and still be the fastest to predict, so it gets longer."""
    may_predict_best = (
        heat.entrant.library == "oneDAL"
        and heat.workload.estimator not in ("SVCCV", "OneVsRestClassifier")
        and (heat.predict_limit == math.inf or heat.fit_limit < LONG_RUN)
    )
    return (PATIENCE if may_predict_best else GRACE) * heat.fit_limit + 1


def _time_fit(heat: Heat, result: Result, pipe: Connection) -> tuple[Any, bool]:
    """The fitted model, and whether it is still a contender."""
    X, y = heat.entrant.convert(heat.data.X), heat.data.y
    build = partial(heat.entrant.build, heat.workload, heat.cache_size)
    few = np.linspace(0, X.shape[0] - 1, 300).astype(int)
    with suppress(ValueError):  # load code and start threads; a sample may be infeasible
        build().fit(X[few], y[few]).predict(X[few])
    model = build()
    fit = partial(model.fit, X, y)
    pipe.send((result, _fit_allowance(heat)))
    result.peak_mb, (first, _) = peak_memory(partial(timed, fit))
    pipe.send((result, None))
    contender = first <= GRACE * heat.fit_limit
    result.fit = repeat(fit, first, heat.repeats) if contender else [first]
    return model, contender


def _time_predict(
    heat: Heat, model: Any, contender: bool, result: Result, pipe: Connection
) -> None:
    entrant = heat.entrant
    keeps_dtype = entrant.library == "oneDAL"  # it predicts in that of its fit
    for dtype in [entrant.dtype] if keeps_dtype else ["float64", "float32"]:
        X_test = Entrant(entrant.library, dtype, entrant.densify).convert(heat.data.X_test)
        predict, needs_score = partial(model.predict, X_test), contender and result.score is None
        pipe.send((result, None if needs_score else GRACE * heat.predict_limit + 0.3))
        first, predicted = timed(predict)
        pipe.send((result, None))
        result.predict[dtype] = [first]
        if needs_score:
            result.score = _score(model, heat.data, X_test, predicted)
        if first > 2 * heat.predict_limit + 0.1:
            break
        result.predict[dtype] = repeat(predict, first, heat.repeats)


def _perform(heat: Heat, pipe: Connection) -> None:
    """Before each step, send the result so far and the seconds that the step may take."""
    result = Result(heat.entrant.name)
    model, contender = _time_fit(heat, result, pipe)
    _time_predict(heat, model, contender, result, pipe)
    if hasattr(model, "cv_results_"):
        result.mean_cv_scores = (100 * model.cv_results_["mean_test_score"]).tolist()
    elif contender and hasattr(model, "dual_coef_"):
        result.gap, result.infeasibility = quality.recompute(model, heat.data.X, heat.data.y)
    pipe.send((result, None))


def _child(perform: Callable[[Connection], None], result: Any, pipe: Connection) -> None:
    os.setpgid(0, 0)  # so that a peer's worker processes are stopped with it
    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    try:
        perform(pipe)
    except Exception as error:
        result.error = f"{type(error).__name__}: {error}"
        pipe.send((result, None))
    pipe.send((None, None))


def isolated(perform: Callable[[Connection], None], result: Any) -> Any:
    """The last result that `perform(pipe)` sends from a process of its own, or else `result`.

    Each is sent with the seconds that the next may take, or None for no limit.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(perform, result, sender))
    process.start()
    sender.close()
    limit = None
    try:
        while receiver.poll(None if limit is None else min(limit, 1e6)):
            update, limit = receiver.recv()
            if update is None:
                break
            result = update
    except EOFError:
        result.error = "The process died."
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
    return result


def run(heat: Heat) -> Result:
    return isolated(partial(_perform, heat), Result(heat.entrant.name))
