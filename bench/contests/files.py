"""Reading and writing LIBSVM files, tables and models; and svm-train as a whole process."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import pandas as pd
import sklearn.datasets

import fastsvm.datasets
from bench import workloads
from bench.contest import Contest
from bench.workloads import Data
from fastsvm.cli._files import opened

FOLDER = TemporaryDirectory()  # made before the entrants fork, and removed at exit
SCRATCH = Path(FOLDER.name)
DATA: dict[str, Callable[[], Data]] = {
    "a9a": lambda: workloads.sparse("a9a"),  # ones
    "sector": lambda: workloads.sparse("sector"),  # short decimals
    "ijcnn1": lambda: workloads.dense("ijcnn1"),
    "covtype": lambda: workloads.dense("covtype"),  # whole numbers
    "generated": lambda: workloads.generated(32_000, 100, 2),  # 17 digits
}


def numbers(data: Data) -> pd.DataFrame:
    return pd.DataFrame(data.X).add_prefix("x").assign(label=data.y)


def texts(name: str) -> pd.DataFrame:
    table = pd.DataFrame(workloads.records(name)[0])
    return pd.DataFrame({"text": table["text"], "label": table["labels"].str[0]})


def adult() -> pd.DataFrame:
    table = pd.read_csv(workloads.data_path("formats/csv/adult.train.csv"))
    return table.rename(columns={"target": "label"})


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "hundred": lambda: numbers(workloads.dense("satimage")).sample(100, random_state=0),
    "satimage": lambda: numbers(workloads.dense("satimage")),
    "generated": lambda: numbers(workloads.generated(60_000, 50, 2)).round(5),
    "narrow": lambda: numbers(workloads.dense("skin")),
    "covtype": lambda: numbers(workloads.dense("covtype", 200_000)).astype(int),
    "leukemia": lambda: numbers(workloads.dense("leukemia")),  # 7,129 columns
    "adult": adult,  # numbers and categories
    "sms-hundred": lambda: texts("sms_spam")[:100],
    "sms": lambda: texts("sms_spam"),
    "news": lambda: texts("20newsgroups"),
}
MODELS: dict[str, Callable[[], Any]] = {
    "small": lambda: fitted(fastsvm.LinearSVC(), workloads.dense("svmguide1")),
    "vectors": lambda: fitted(fastsvm.SVC(), workloads.fashion(10_000)),
    "vocabulary": lambda: fastsvm.TfidfVectorizer().fit(TABLES["news"]()["text"]),
}


def fitted(model: Any, data: Data) -> Any:
    return model.fit(data.X, data.y)


def written(name: str, suffix: str = "") -> Path:
    data, path = DATA[name](), SCRATCH / f"{name}{suffix}"
    fastsvm.dump_svmlight_file(data.X, data.y, path)
    return path


def read(module: Any) -> Callable[[Path], Callable[[], Any]]:
    return lambda path: partial(module.load_svmlight_file, path)


def write(module: Any) -> Callable[[tuple[Data, Path]], Callable[[], Any]]:
    return lambda job: partial(
        module.dump_svmlight_file, job[0].X, job[0].y, str(job[1]), zero_based=False
    )


@cache
def table_file(name: str) -> Path:
    path = SCRATCH / name
    table = TABLES[path.stem]()
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        fastsvm.dump_svmlight_file(table.drop(columns="label"), table["label"], path)
    return path


def read_table(path: Path) -> pd.DataFrame:
    """As the command line does, which also finds the layout and each column's kind."""
    with opened(path) as table:
        return next(table.chunks({name: table.kind(name) for name in table.names}))


def read_with_pandas(path: Path) -> pd.DataFrame:
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_json(path, lines=True)


def pickle_to(model: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(model, file, pickle.HIGHEST_PROTOCOL)


def unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def saving(save: Callable[[Any, Path], Any]) -> Callable[[Any], Callable[[], Any]]:
    return lambda model: partial(save, model, SCRATCH / "model")


def loading(save: Callable[[Any, Path], Any], load: Callable[[Path], Any]) -> Callable[[Any], Any]:
    def prepare(model: Any) -> Callable[[], Any]:
        save(model, path := SCRATCH / "model")
        return partial(load, path)

    return prepare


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
            lambda load=load: (load(), SCRATCH / "out"),
            write(fastsvm.datasets),
            {"scikit-learn": write(sklearn.datasets)},
        )
        for name, load in DATA.items()
    },
    **{
        f"table-{name}": Contest(
            partial(table_file, name),
            lambda path: partial(read_table, path),
            {"pandas": lambda path: partial(read_with_pandas, path)},
        )
        for name in [*(f"{name}.csv" for name in TABLES), "sms.jsonl", "news.jsonl"]
    },
    **{
        f"save-{name}": Contest(
            fit, saving(fastsvm.save), {"pickle": saving(pickle_to), "joblib": saving(joblib.dump)}
        )
        for name, fit in MODELS.items()
    },
    **{
        f"load-{name}": Contest(
            fit,
            loading(fastsvm.save, fastsvm.load),
            {"pickle": loading(pickle_to, unpickle), "joblib": loading(joblib.dump, joblib.load)},
        )
        for name, fit in MODELS.items()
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
