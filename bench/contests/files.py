"""Reading and writing LIBSVM files, and svm-train as a whole process."""

import atexit
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sklearn.datasets

import fastsvm.datasets
from bench import workloads
from bench.contest import Contest
from bench.workloads import Data

DATA: dict[str, Callable[[], Data]] = {
    "a9a": lambda: workloads.sparse("a9a"),  # ones
    "sector": lambda: workloads.sparse("sector"),  # short decimals
    "ijcnn1": lambda: workloads.dense("ijcnn1"),
    "covtype": lambda: workloads.dense("covtype"),  # whole numbers
    "generated": lambda: workloads.generated(32_000, 100, 2),  # 17 digits
}


@cache
def scratch() -> Path:
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def written(name: str, suffix: str = "") -> Path:
    data, path = DATA[name](), scratch() / f"{name}{suffix}"
    fastsvm.dump_svmlight_file(data.X, data.y, path)
    return path


def read(module: Any) -> Callable[[Path], Callable[[], Any]]:
    return lambda path: partial(module.load_svmlight_file, path)


def write(module: Any) -> Callable[[tuple[Data, Path]], Callable[[], Any]]:
    return lambda job: partial(
        module.dump_svmlight_file, job[0].X, job[0].y, str(job[1]), zero_based=False
    )


def train(program: list[str], flags: str) -> Callable[[Path], Callable[[], Any]]:
    def run(path: Path) -> str:
        subprocess.run([*program, "-q", *flags.split(), path, f"{path}.model"], check=True)
        return f"{path}.model"

    return lambda path: partial(run, path)


def accuracy(_: Path, model: str) -> float:
    data = DATA["ijcnn1"]()
    return 100 * fastsvm.load_libsvm_model(model).score(data.X_test, data.y_test)


CONTESTS = {
    **{
        f"read-{name}{suffix}": Contest(
            partial(written, name, suffix),
            read(fastsvm.datasets),
            {"scikit-learn": read(sklearn.datasets)},
        )
        for name, suffix in [*((name, "") for name in DATA), ("sector", ".gz")]
    },
    **{
        f"write-{name}": Contest(
            lambda load=load: (load(), scratch() / "out"),
            write(fastsvm.datasets),
            {"scikit-learn": write(sklearn.datasets)},
        )
        for name, load in DATA.items()
    },
    **{
        f"svm-train-{name}": Contest(
            partial(written, "ijcnn1"),
            train([sys.executable, "-m", "fastsvm", "svm-train"], flags),
            {"LIBSVM": train(["svm-train"], flags)},
            accuracy,
        )
        for name, flags in {"default": "", "tuned": "-c 32 -g 2"}.items()
    },
}
