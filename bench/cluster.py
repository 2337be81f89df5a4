"""A kernel fit on one-thread Dask workers: `python -m bench.cluster fashion-shifted 1 2`.

Each number is that of the workers in one run; 0 is an ordinary fit on one thread.
"""

import argparse
import logging
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import fastsvm
import fastsvm.dask
from bench.runner import timed
from bench.workloads import Data, Workload, covtype, dense

# What the projection assumes.
BYTES_PER_SECOND = 10e9 / 8
TASK_SECONDS = 1e-3  # of the scheduler's time


def shifted_fashion() -> Data:
    """Odd against even labels, with each image also moved a pixel left, right, up or down."""
    data = dense("fashion_mnist").relabelled(lambda y: y % 2)
    X = data.X.astype(np.uint8)
    X = np.concatenate([np.roll(X, step, axis=1) for step in (0, -1, 1, -28, 28)])
    return Data(X[:260_000], np.tile(data.y, 5)[:260_000], data.X_test, data.y_test)


WORKLOADS = {
    "fashion-shifted": Workload(shifted_fashion, {"C": 10}),
    "covtype-350k": Workload(lambda: covtype(350_000)),
}


class Run(NamedTuple):
    seconds: float
    trips: int = 0
    sent: int = 0
    received: int = 0


def fit_on_workers(model: Any, data: Data, n_workers: int) -> Run:
    """The clock starts once the workers have read their files."""
    log, records = logging.getLogger("fastsvm.dask"), BufferingHandler(10)
    log.setLevel(logging.INFO)
    log.addHandler(records)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with TemporaryDirectory() as folder, LocalCluster(n_workers=n_workers, **options) as cluster:
        blocks = []
        for index, block in enumerate(np.array_split(data.X, n_workers)):
            np.save(path := Path(folder, f"{index}.npy"), block)
            blocks.append(da.from_delayed(dask.delayed(np.load)(path), block.shape, block.dtype))
        with Client(cluster) as client:
            client.run(exec, "import fastsvm.dask")
            wait(X := da.concatenate(blocks).persist())
            seconds, _ = timed(lambda: fastsvm.dask.fit(model, X, data.y))
    log.removeHandler(records)
    return Run(seconds, **records.buffer[-1].args)


def fit_here(model: Any, data: Data) -> Run:
    return Run(timed(lambda: model.fit(data.X, data.y))[0])


def project(one: Run, two: Run, n_workers: int) -> float:
    """Seconds, if what a second worker halved keeps dividing, and each adds tasks and bytes."""
    shared = 2 * (one.seconds - two.seconds)
    each = two.trips * TASK_SECONDS + (two.sent - one.sent) / BYTES_PER_SECOND
    return one.seconds - shared + shared / n_workers + (n_workers - 2) * each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("workers", type=int, nargs="+")
    options = parser.parse_args()
    workload = WORKLOADS[options.workload]
    data, runs = workload.load(), {}
    for n_workers in options.workers:
        model = fastsvm.SVC(**workload.params, n_jobs=1)
        run = fit_on_workers(model, data, n_workers) if n_workers else fit_here(model, data)
        runs[n_workers] = run
        print(
            f"{n_workers} workers | {run.seconds:.1f} s | {run.trips} round trips | "
            f"{run.sent / 1e6:.0f} MB sent | {run.received / 1e6:.0f} MB received | "
            f"objective {model.objective_[0]:.3f} | gap {model.kkt_gap_[0]:.1e} | "
            f"{len(model.support_)} support vectors",
            flush=True,
        )
    for n_workers in (16, 64) if runs.keys() >= {1, 2} else ():
        print(f"{n_workers} workers | projected {project(runs[1], runs[2], n_workers):.1f} s")


if __name__ == "__main__":
    main()
