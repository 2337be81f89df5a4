"""How far a fit of `SVC` is from its arithmetic limit: `python -m bench.limits [NAME...]`.

Any solver that proves its answer needs each support vector's kernel value with every row that
shares a problem with it, once. The limit is the time for their products alone, over the entries
that are not zero, at the speed of `sgemm`. Bytes and skipped values can beat it.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from statistics import median
from tempfile import NamedTemporaryFile
from timeit import repeat
from typing import Any
from unittest import mock

import numpy as np

import fastsvm
from bench.workloads import SUITES, WORKLOADS, Data, data_folder
from fastsvm.svm._training import Training

PARTS = {  # the first pattern that a symbol matches claims its time
    "tiles": r"_tile|sweep_|tour_",
    "packing": r"pack|_panel|scatter|Kernel_close|summarise|census|inspection|Rows_",
    "cache": r"add_rows|gather|mirror|_\d+cache_",
    "SMO": r"descend|_\d+(pool|smo|gradient|working_set|waiting|margins)_",
    "idle": r"_\d+team_|sched|futex",
    "system": r"\[k\]",
    "Python": r"",
}


def peak_flops() -> float:
    A = np.ones((3000, 3000), np.float32)
    B = A.copy()  # NumPy would halve the work of a product with its own transpose
    seconds = min(repeat(lambda: A @ B, number=1, repeat=3))
    time.sleep(0.3)  # for OpenBLAS's threads to stop spinning
    return 2 * len(A) ** 3 / seconds


def computed_values(model: Any, data: Data) -> int:
    kernels, build = [], Training.kernel

    def watched(*arguments: Any, **options: Any) -> Any:
        kernels.append(build(*arguments, **options))
        return kernels[-1]

    with mock.patch.object(Training, "kernel", watched):
        model.fit(data.X, data.y)
    return sum(kernel.n_computed for kernel in kernels)


def needed_values(model: Any, y: Any) -> int:
    sizes = np.unique(y, return_counts=True)[1]
    homes = np.repeat(np.arange(len(sizes)), model.n_support_)
    rivals, vectors = model.dual_coef_.nonzero()
    rivals = rivals + (rivals >= homes[vectors])  # a vector has no row for its own class
    return int(sizes[homes].sum() + sizes[rivals].sum())


def profile(action: Callable[[], Any]) -> Counter[str]:
    """Percent of processor time by part, if Linux's `perf` is installed."""
    shares: Counter[str] = Counter()
    if not shutil.which("perf"):
        return shares
    with NamedTemporaryFile() as file:
        with subprocess.Popen(["perf", "record", "-qo", file.name, f"-p{os.getpid()}"]) as perf:
            time.sleep(0.3)  # for it to attach
            end = time.perf_counter() + 0.5
            while time.perf_counter() < end:
                action()
            perf.send_signal(signal.SIGINT)
        command = ["perf", "report", "-qn", "--stdio", "--sort=symbol", "-i", file.name]
        report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    for count, symbol in re.findall(r"% +(\d+) +(.*)", report):
        shares[next(part for part in PARTS if re.search(PARTS[part], symbol))] += int(count)
    return Counter({part: round(100 * count / shares.total()) for part, count in shares.items()})


def measure(name: str, peak: float) -> str:
    data, model = WORKLOADS[name].load(), fastsvm.SVC(**WORKLOADS[name].params)
    computed, needed = computed_values(model, data), needed_values(model, data.y)
    flops = 2 * needed * (data.X != 0).sum() / len(data.y)
    seconds = median(repeat(lambda: model.fit(data.X, data.y), number=1, repeat=3))
    shares = profile(lambda: model.fit(data.X, data.y))
    return (
        f"{name:18}{needed / 1e6:10.1f}{computed / needed:10.1f}{flops / 1e9:8.2f}"
        f"{1e3 * flops / peak:10.1f}{1e3 * seconds:9.1f}{seconds * peak / flops:7.1f}"
    ) + "".join(f"{shares.get(part, '-'):>8}" for part in PARTS)


def main(names: list[str]) -> None:
    peak = peak_flops()
    print(f"sgemm: {peak / 1e9:.0f} GFLOP/s. Values are in millions, and parts in percent.")
    print(
        f"{'workload':18}{'needed':>10}{'computed×':>10}{'GFLOP':>8}{'limit ms':>10}{'fit ms':>9}"
        f"{'over':>7}" + "".join(f"{part:>8}" for part in PARTS)
    )
    for name in names or ["main" if data_folder() else "generated"]:
        for workload in SUITES.get(name, [name]):
            print(measure(workload, peak), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
