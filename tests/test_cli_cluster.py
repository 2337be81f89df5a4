"""`fastsvm train --scheduler local`, against the same rows in one file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastsvm
from fastsvm.cli import _cluster
from tests.helpers import clusters
from tests.test_cli import report, run

X, y = clusters(150, 3, 3, gap=3)
X, y = X[y.argsort()] * [1, 1000, 1], np.sort(y)
X[:60, 2] = X[40:, 0] = 0  # so the first file is narrow, and the last has no index 0
TABLE = pd.DataFrame(X, columns=list("abc")).assign(
    soil=np.repeat(["clay", "sand", "peat"], [70, 79, 1]), label=np.array(["ash", "elm", "oak"])[y]
)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for form in ("svm", "csv"):
        Path(form).mkdir()
        Path(form, "_SUCCESS").write_text("done")
        Path(form, f"4.{form}").touch()
    runs = {"all": slice(None), "{}/1": slice(60), "{}/2": slice(60, 61), "{}/3": slice(61, None)}
    for name, own in runs.items():
        fastsvm.dump_svmlight_file(X[own], y[own], name.format("svm") + ".svm")
        TABLE[own].to_csv(name.format("csv") + ".csv", index=False)
    Path("svm/0.svm").write_text("# no rows\n")
    TABLE[:0].to_csv("csv/0.csv", index=False)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("svm", "-p tol=1e-6"),
        ("svm", "-m linear-svr -p tol=1e-8 -p loss=squared_epsilon_insensitive"),
        ("svm", "-m tree --multiclass ovr"),
        ("svm", "-m svc --tune --gamma 0.5 -p tol=1e-6"),
        ("csv", "-m logistic -p tol=1e-8"),
        ("csv", "-m categorical-nb"),
        ("csv", "-m one-class --ignore label -p tol=1e-6"),
        ("csv", "-m svr --label a -p tol=1e-6"),
    ],
)
def test_partitions_give_the_model_of_one_file(form, options):
    spread = report(f"train {form} --scheduler local -o spread {options}")
    alone = report(f"train all.{form} -o alone {options}")
    for name in ("model", "rows", "features", "classes"):
        assert spread.get(name) == alone.get(name)
    assert_same_scores(X if form == "svm" else TABLE)


def assert_same_scores(rows):
    models = [fastsvm.load(name) for name in ("spread", "alone")]
    methods = "decision_function", "predict_proba", "predict"
    method = next(method for method in methods if hasattr(models[0], method))
    assert_allclose(*[getattr(model, method)(rows) for model in models], atol=1e-3)


@pytest.mark.parametrize("form", ["svm", "csv"])
def test_scales_and_categories_come_from_all_rows(form, monkeypatch):
    monkeypatch.setattr(_cluster, "SAMPLE_BYTES", 500)
    run(f"train {form} --scheduler local -o spread -m logistic -p tol=1e-8")
    run(f"train all.{form} -o alone -m logistic -p tol=1e-8")
    assert_same_scores(X if form == "svm" else TABLE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-m mlp", "mlp cannot use --scheduler"),
        ("-m logistic --tune", "--tune needs"),
        ("--cv", "--cv does not go"),
        ("--stream", "--stream does not go"),
    ],
)
def test_refusals(options, message):
    assert message in run(f"train svm --scheduler local -o model {options}", 2).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("svm/5.svm", "1 1:1\n1 oops\n", "5.svm"),
        ("svm/5.svm", "nan 1:1\n", "5.svm, row 1 has no finite label"),
        ("csv/5.svm", "1 1:1\n", "5.svm is read as a LIBSVM file"),
        ("csv/5.csv", "a,b,label\n1,2,ash\n", "5.csv"),
        ("csv/more/5.csv", "", "more is no file"),
        ("none/5.svm", "", "holds no data"),
    ],
)
def test_a_bad_partition_is_named(name, text, message):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    assert message in run(f"train {Path(name).parts[0]} --scheduler local -o model", 1).stderr
    assert not Path("model").exists()
