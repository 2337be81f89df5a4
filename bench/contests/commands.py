"""`fastsvm train`, `predict`, `evaluate` and `convert` as whole processes, against a script."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench import script
from bench.contest import Contest
from bench.contests.files import SCRATCH, table_file

PROGRAMS = {"fastsvm": ["-m", "fastsvm"], "script": [script.__file__]}
MODELS = {  # by file
    "hundred.csv": "svc",
    "satimage.csv": "svc",
    "generated.csv": "linear-svc",
    "leukemia.csv": "linear-svc",
    "sms-hundred.jsonl": "linear-svc",
    "sms.jsonl": "linear-svc",
    "news.jsonl": "linear-svc",
    "hundred.svm": "svc",
    "satimage.svm": "svc",
    "generated.svm": "linear-svc",
}


def run(program: str, *arguments: Any) -> None:
    command = [sys.executable, *PROGRAMS[program], *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def action(command: str, program: str, data: Path) -> Callable[[], None]:
    model = data.with_name(f"{data.name}.{program}")
    if command == "train":
        name = MODELS[data.name]
        rest = ["-o", model, "-m", name] if program == "fastsvm" else [model, name]
        return partial(run, program, command, data, *rest)
    if command == "convert":
        target = SCRATCH / ("converted.csv" if data.suffix == ".svm" else "converted.svm")
        return partial(run, program, command, data, target)
    if not model.exists():
        action("train", program, data)()
    return partial(run, program, command, model, data)


CONTESTS = {
    f"{command}-{name}": Contest(
        partial(table_file, name),
        partial(action, command, "fastsvm"),
        {"script": partial(action, command, "script")},
    )
    for name in MODELS
    for command in ("train", "predict", "evaluate", "convert")
}
