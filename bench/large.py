"""Measure what docs/large.md reports: `python -m bench.large --help`."""

import argparse
import subprocess
import sys
from functools import partial
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import fastsvm
from bench import workloads
from bench.quality import judge, kernel_sums
from bench.runner import peak_memory, repeat, spread, timed

CHECKED_ROWS = 500
STREAMS = {"svm": 2048, "csv": 600, "jsonl": 600}  # MB of file
# The command line under a `ulimit -d` of 512 MB, which then prints its peak of resident memory.
CAPPED = r"""
import re, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
from fastsvm.cli import main
main(sys.argv[1:], standalone_mode=False)
print(int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]) >> 10)
"""


def covtype(n_rows: str | None = None) -> None:
    """RBF on covtype with default settings."""
    data, model = workloads.covtype(n_rows and int(n_rows)), fastsvm.SVC(C=32, gamma=32)
    peak, (seconds, _) = peak_memory(partial(timed, partial(model.fit, data.X, data.y)))
    print(f"{len(data.y):,} rows: {seconds:.1f} s, {peak:.0f} MB,", end=" ")
    print(f"{len(model.support_):,} support vectors, {model.n_iter_[0]:,} steps")
    print(f"accuracy {100 * model.score(data.X_test, data.y_test):.2f}", flush=True)
    # NumPy would outlast the fit, so it only vouches for the model's own float64 scores.
    sums = model.decision_function(data.X) - model.intercept_
    some = slice(None, None, len(sums) // CHECKED_ROWS + 1)
    params = {"metric": "rbf", "gamma": model.gamma}
    exact = kernel_sums(data.X[some], model.support_vectors_, model.dual_coef_, params)[:, 0]
    signs, beta = 2.0 * data.y - 1, np.zeros(len(sums))
    beta[model.support_] = model.dual_coef_[0]
    bound = model.C * signs
    quality = judge(signs - sums, beta, np.minimum(bound, 0), np.maximum(bound, 0))
    print(f"{quality}, from scores within {np.abs(exact - sums[some]).max():.0e} of NumPy's")


def _compare(name: str, data: workloads.Data, X: Any, **options: Any) -> None:
    """Time the fits on `X` with `options` beside the plain ones."""
    workload = workloads.WORKLOADS[name]
    model = getattr(fastsvm, workload.estimator)(**workload.params)

    def fit(X: Any, **options: Any) -> Any:
        if "checkpoint" in options:
            options["checkpoint"].unlink(missing_ok=True)
        return clone(model).fit(X, data.y, **options)

    cells, coefs = [name], []
    for action in partial(fit, data.X), partial(fit, X, **options):
        peak, (first, fitted) = peak_memory(partial(timed, action))
        times = repeat(action, first, 3)
        cells.append(f"{median(times):.3g} s ±{spread(times):.0f}%, {peak:.0f} MB")
        coefs.append(fitted.dual_coef_)
    print(*cells, "same bits" if np.array_equal(*coefs) else "DIFFERENT", sep=" | ", flush=True)


def mapped(*names: str) -> None:
    """Dense workloads in memory, and from a memory map whose pages are cached."""
    for name in names or ("ijcnn1", "covtype-50k", "fashion-binary"):
        data = workloads.WORKLOADS[name].load()
        with TemporaryDirectory() as folder:
            np.save(path := Path(folder, "X.npy"), data.X)
            X = np.load(path, mmap_mode="r")
            X.max()  # or the file's own pages would count in the peak
            _compare(name, data, X)


def checkpoint(*names: str) -> None:
    """Workloads without a checkpoint, and with one every second."""
    for name in names or ("letter", "covtype-50k"):
        data = workloads.WORKLOADS[name].load()
        with TemporaryDirectory() as folder:
            _compare(name, data, data.X, checkpoint=Path(folder, "fit"), checkpoint_every=1)


def _lines(form: str) -> tuple[bytes, bytes]:
    """The head of a generated file, and some MB of rows to repeat."""
    data = workloads.generated(20_000, 50, 4)
    if form == "svm":
        fastsvm.dump_svmlight_file(data.X.round(5), data.y, stream := BytesIO())
        return b"", stream.getvalue()
    table = pd.DataFrame(data.X.round(5)).add_prefix("x").assign(label=data.y)
    if form == "csv":
        head, end, rows = table.to_csv(index=False).encode().partition(b"\n")
        return head + end, rows
    words = np.exp(np.random.default_rng(0).uniform(0, np.log(50_000), (len(table), 100)))
    words[:, :5] += 500 * data.y[:, None]
    table["text"] = [" ".join(f"w{word}" for word in row) for row in words.astype(int).tolist()]
    return b"", table[["text", "label"]].to_json(orient="records", lines=True).encode()


def _capped(*arguments: object) -> str:
    command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    seconds, result = timed(partial(subprocess.run, command, stdout=subprocess.PIPE, check=True))
    return f"{arguments[0]} {seconds:.1f} s, {int(result.stdout.split()[-1])} MB"


def stream(*forms: str) -> None:
    """One epoch and the predictions, on a file and on one ten times as large."""
    for form in forms or STREAMS:
        (head, rows), size = _lines(form), STREAMS[form]
        copies = (size << 20) // (10 * len(rows)) + 1
        for count in copies, 10 * copies:
            with TemporaryDirectory() as folder:
                data, model = Path(folder, f"data.{form}"), Path(folder, "model")
                with data.open("wb") as file:
                    file.writelines([head, *[rows] * count])
                train = _capped("train", data, "--stream", "-p", "max_iter=1", "-o", model)
                predict = _capped("predict", model, data, "-o", Path(folder, "labels"))
                print(f"{form}, {data.stat().st_size >> 20} MB | {train} | {predict}", flush=True)


def main() -> None:
    trials: dict[str, Any] = {t.__name__: t for t in (covtype, mapped, checkpoint, stream)}
    parser = argparse.ArgumentParser(prog="python -m bench.large", description=__doc__)
    parser.add_argument(
        "trial", choices=trials, help=" ".join(f"{name}: {t.__doc__}" for name, t in trials.items())
    )
    parser.add_argument("cases", nargs="*", help="a number of rows, workloads or file formats")
    arguments = parser.parse_args()
    trials[arguments.trial](*arguments.cases)


if __name__ == "__main__":
    main()
