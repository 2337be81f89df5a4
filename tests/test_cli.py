"""The `fastsvm` command."""

import json
import re
import shlex
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastsvm
from bench.workloads import data_path
from fastsvm.cli import _trainer, main
from fastsvm.cli._recipes import RECIPES
from tests.helpers import clusters, run_python

DOCS = Path(__file__).parents[1] / "docs"
X, y = clusters(150, 3, 3, gap=4)
X = X * [1, 1000, 1] + 5
LABELS = np.array(["ash", "=elm", "oak"])[y]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(soil=np.where(y, "clay", "sand"))
    table.assign(label=LABELS).to_csv("trees.csv", index=False)
    table.assign(label=10 * X[:, 0]).to_csv("heights.csv", index=False)
    notes = [f"word{label} and some {k % 7}x {k % 11}y" for k, label in enumerate(y)]
    pd.DataFrame({"note": notes, "label": LABELS}).to_csv("notes.csv", index=False)
    fastsvm.dump_svmlight_file(X, y, "trees.svm")
    Path("huge.svm").write_text("0 1:1\n1 200000000:1\n")


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == status, result.output
    return result


def report(line):
    return json.loads(run(f"{line} --json").stdout)


def predictions(line):
    return [json.loads(row) for row in run(f"predict {line} --json").stdout.splitlines()]


def scores(line):
    return [list(row["scores"].values()) for row in predictions(f"{line} --scores")]


def test_help_imports_nothing_heavy():
    result = run_python(
        "import sys; from fastsvm.cli import main; main(['--help'], standalone_mode=False)\n"
        "assert 'numpy' not in sys.modules"
    )
    assert result.returncode == 0, result.stderr
    assert "svm-train" in result.stdout


@pytest.mark.parametrize(
    ("line", "needless"),
    [
        ("convert trees.svm copy.csv", "sklearn pandas"),
        ("train trees.csv -o m", "tqdm sklearn.metrics sklearn.model_selection"),
        ("train notes.csv -o m", "fastsvm.svm._machine fastsvm.multiclass"),
    ],
)
def test_a_command_imports_only_what_it_uses(line, needless):
    result = run_python(
        f"import os, sys; from fastsvm.cli import main; os.chdir({str(Path.cwd())!r})\n"
        f"main({line.split()}, standalone_mode=False)\n"
        f"assert not (found := sys.modules.keys() & {needless.split()}), found"
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_knows_its_estimator(name):
    recipe = RECIPES[name]
    blank = getattr(fastsvm, recipe.estimator)()
    assert (recipe.task == "classification") == is_classifier(blank)
    assert (recipe.task == "regression") == is_regressor(blank)
    assert recipe.resumes == ("checkpoint" in signature(blank.fit).parameters)


@pytest.mark.parametrize("name", RECIPES)
def test_every_model_is_tuned_saved_and_used(name):
    data = "heights.csv" if "svr" in name else "trees.csv"
    if name == "one-class":
        run(f"train {data} -o m -m {name} -p nu=0.2 -l label")
        assert np.mean([row["label"] < 0 for row in predictions(f"m {data}")]) == pytest.approx(
            0.2, 0.2
        )
        return
    extra = "-p max_iter=30 -p learning_rate_init=0.03" if name == "mlp" else ""
    trained = report(f"train {data} -o m -m {name} --tune {extra}")
    assert trained["model"].startswith(RECIPES[name].estimator)
    evaluated = report(f"evaluate m {data}")
    assert min(trained["tuned"]["score"], evaluated.get("accuracy") or evaluated["r2"]) > 0.8


def test_every_estimator_has_a_recipe():
    names = {n for n in fastsvm.__all__ if hasattr(getattr(fastsvm, n), "predict")}
    known = {name for recipe in RECIPES.values() for name in (recipe.estimator, recipe.search)}
    assert names <= known | set(_trainer.WRAPPERS.values())


def test_the_default_model_follows_the_data():
    for data, model in {"trees.svm": "SVC", "heights.csv": "SVR", "notes.csv": "LinearSVC"}.items():
        assert report(f"train {data} -o m")["model"].startswith(f"{model}(")
    fastsvm.dump_svmlight_file(X, X[:, 1].round(), "prices.svm")
    assert report("train prices.svm -o m")["model"].startswith("SVR(")
    assert report("train notes.csv -o m --probability")["model"] == "LogisticRegression()"
    assert report("train trees.csv -o m --multiclass ovr")["model"].startswith("OneVsRest")


def test_cross_validation_scales_inside_each_fold(monkeypatch):
    pipeline = make_pipeline(StandardScaler(), fastsvm.SVC(gamma=9))
    expected = cross_val_score(pipeline, X, y, cv=StratifiedKFold(3, shuffle=True, random_state=0))
    sizes, fit = [], StandardScaler.fit
    monkeypatch.setattr(
        StandardScaler, "fit", lambda s, X, y=None: sizes.append(len(X)) or fit(s, X)
    )
    found = report("train trees.svm --gamma 9 --cv 3")["cross_validation"]
    assert found["accuracy"] == pytest.approx(expected.mean())
    assert sizes == [100, 100, 100, 150]


def test_predictions_are_those_of_the_saved_pipeline():
    run("train trees.csv -o m --probability")
    table, model = pd.read_csv("trees.csv"), fastsvm.load("m")
    table.iloc[:, 3::-1].rename(columns=str.upper).to_csv("new.tsv", sep="\t", index=False)
    assert run("predict m new.tsv").stdout.split() == model.predict(table).tolist()
    run("predict m new.tsv --probabilities -o out.tsv")
    written = pd.read_csv("out.tsv", sep="\t")
    assert written.columns.tolist() == ["label", "p(=elm)", "p(ash)", "p(oak)"]
    assert set(written["label"]) == {"'=elm", "ash", "oak"}
    assert_allclose(written.iloc[:, 1:], model.predict_proba(table))


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_remembers_its_columns_and_takes_other_widths_as_libsvm_does(zero_based):
    padded, signs = np.column_stack([X / 1e4, np.zeros(150)]), y > 0
    fastsvm.dump_svmlight_file(padded, signs, "train", zero_based=zero_based)
    run("train train -o m --gamma 2")
    model = fastsvm.SVC(gamma=2).fit(padded, signs)
    for rows in ([[0, 0.5, 0, 0]], [[0, 0.5, 0.1, 0.7]]):
        fastsvm.dump_svmlight_file(rows, [1], "test", zero_based=zero_based)
        assert_allclose(scores("m test")[0], model.decision_function(rows), atol=1e-2)
    run("train train -o m --scale")
    assert "Ignored the columns of test past" in run("predict m test").stderr


def test_evaluate_counts_by_class_and_names_a_mismatch():
    run("train trees.csv -o m -m gaussian-nb")
    table = pd.read_csv("trees.csv")
    predicted = fastsvm.load("m").predict(table)
    labels = np.roll(LABELS, 1)
    labels[:100] = LABELS[:100]
    table.assign(label=np.char.upper(labels)).to_csv("test.csv", index=False)
    found, counts = report("evaluate m test.csv"), pd.crosstab(labels, predicted).to_numpy()
    assert found["confusion_matrix"] == counts.tolist()
    assert_allclose([c["precision"] for c in found["classes"]], counts.diagonal() / counts.sum(0))
    assert_allclose([c["recall"] for c in found["classes"]], counts.diagonal() / counts.sum(1))
    assert_allclose([c["f1"] for c in found["classes"]], f1_score(labels, predicted, average=None))
    table.assign(label=np.char.add(LABELS, ".")).to_csv("test.csv", index=False)
    assert "'ash.'" in run("evaluate m test.csv", 1).stderr
    table.assign(label=["yew", *LABELS[1:]]).to_csv("test.csv", index=False)
    assert "count as errors" in run("evaluate m test.csv").stderr


@pytest.mark.parametrize("model", ["logistic", "multinomial-nb", "sgd --multiclass ovr"])
def test_explain_finds_the_telling_words(model):
    run(f"train notes.csv -o m -m {model}")
    pairs = {(row["feature"], row["favours"]) for row in report("explain m -n 3")["features"]}
    assert pairs >= {("word0", "ash"), ("word1", "=elm"), ("word2", "oak")}


def test_explain_gives_rules_and_mislabelled_rows():
    run("train trees.csv -o m -m tree")
    assert "if soil is sand then ash (100% of 50)" in report("explain m")["rules"]
    pd.read_csv("trees.csv").assign(label=["oak", *LABELS[1:]]).to_csv("noisy.csv", index=False)
    run("train noisy.csv -o m")
    assert report("explain m")["suspects"][0]["training_row"] == 1
    assert report("explain m noisy.csv")["suspects"][0]["row"] == 1


def test_a_folder_of_text_is_learnt_and_predicted_by_file():
    for k, (note, label) in enumerate(pd.read_csv("notes.csv").values[:12]):
        Path("mail", label).mkdir(parents=True, exist_ok=True)
        Path("mail", label, f"{k}.txt").write_text(note)
    run("train mail -o m")
    assert report("evaluate m mail")["accuracy"] == 1
    assert predictions("m mail/ash")[0] == {"file": "0.txt", "label": "ash"}


def test_convert_keeps_data_and_models_as_they_are():
    run("convert trees.svm copy.csv")
    run("convert copy.csv copy.svm")
    assert Path("copy.svm").read_text() == Path("trees.svm").read_text()
    for model, form in {"svc -p break_ties=false": "libsvm", "linear-svc": "liblinear"}.items():
        run(f"train trees.csv -o table -m {model}")
        assert "encodes or scales" in run(f"convert table m.{form}", 1).stderr
        key = report("convert trees.csv encoded --like table")["labels"]
        run(f"train encoded -o m -m {model} --no-scale")
        run(f"convert m m.{form}")
        run(f"convert m.{form} back")
        expected = [key[row["label"]] for row in predictions("table trees.csv")]
        for name in ("m", f"m.{form}", "back"):
            assert [row["label"] for row in predictions(f"{name} encoded")] == expected


def test_models_saved_from_python_are_used_too():
    table, notes = pd.read_csv("trees.csv")[["c", "a"]], pd.read_csv("notes.csv")["note"]
    for model, rows, data in [
        (fastsvm.SVC(), table, "trees.csv"),
        (make_pipeline(StandardScaler(), fastsvm.LinearSVC()), X, "trees.svm"),
        (make_pipeline(fastsvm.TfidfVectorizer(), fastsvm.MultinomialNB()), notes, "notes.csv"),
    ]:
        fastsvm.save(model.fit(rows, LABELS), "m")
        assert run(f"predict m {data}").stdout.split() == model.predict(rows).tolist()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("train absent.csv -o m", 2, "does not exist"),
        ("train trees.csv", 2, "-o"),
        ("train trees.csv -o trees.csv", 2, "would replace the data"),
        ("train trees.csv -o no/m", 2, "no folder"),
        ("train trees.csv -o m -p depth=3", 2, "SVC has no parameter 'depth'"),
        ("train trees.csv -o m -C -1", 1, "'C' parameter"),
        ("train trees.csv -o m -l kind", 1, "no column 'kind'"),
        ("train trees.csv -o m -m svr", 1, "'ash' is not"),
        ("train trees.csv -o m --plot m.doc", 1, ".png"),
        ("train huge.svm -o m", 1, "row 2 has an index"),
        ("train heights.csv -o m -m svc", 1, "Most labels"),
        ("predict trees.csv trees.csv", 1, "not a fastsvm model"),
        ("predict trees.svm trees.csv", 1, "Give the model first"),
        ("train --cv trees.csv", 2, "Put DATA before"),
        ("train trees.csv -o m --ignore a,b", 1, "one column at a time"),
        ("train trees.csv -o m --ignore label", 1, "is the label"),
        ("train trees.csv -o m --numeric a --categorical A", 1, "two kinds"),
        ("train trees.csv -o m --ngrams 2", 1, "no column is read as text"),
        ("train trees.svm -o m --decimal ,", 1, "--decimal is for tables"),
        ("train heights.csv -o m --probability", 1, "Most labels"),
        ("convert trees.csv trees.csv", 2, "would replace the source"),
        ("convert trees.csv m.xlsx", 1, "but not .xlsx"),
        ("convert trees.csv m --like trees.csv --ignore a", 1, "does not go with --like"),
        ("svm-train absent", 1, "absent: No such file"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_model(line, status, cause):
    result = run(line, status)
    (message,) = result.stderr.splitlines()
    assert cause in message
    assert not result.stdout
    assert not Path("m").exists()


def test_ctrl_c_ends_with_status_130(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(fastsvm.SVC, "fit", interrupt)
    assert run("train trees.svm -o m", 130).stderr == "Interrupted.\n"


def test_info_and_demo():
    assert report("info")["vector_instructions"] == fastsvm._core.INSTRUCTION_SET
    run("train trees.csv -o m")
    assert "soil=category" in run("info m").stdout
    theirs, ours = report("demo")["results"]
    assert ours["accuracy"] == pytest.approx(theirs["accuracy"], abs=0.005)


@pytest.mark.parametrize(
    ("options", "drawn"),
    [
        ("--tune", "the search"),
        ("-m tree", "the tree"),
        ("--ignore c --ignore soil", "the decision boundary"),
        ("-m logistic", "a learning curve"),
    ],
)
def test_train_draws_what_suits_the_fit(options, drawn):
    assert f"Drew {drawn}" in run(f"train trees.csv {options} --plot p.png").stdout
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_the_adult_files_need_only_their_label_column(real_data):
    run(f"train {data_path('formats/csv/adult.train.csv')} -l target -o m")
    test = data_path("formats/csv/adult.test.csv")
    assert "'<=50K.'" in run(f"evaluate m {test}", 1).stderr
    Path("test.csv").write_text(test.read_text().replace("K.", "K"))
    assert report("evaluate m test.csv")["accuracy"] > 0.85


def test_examples_in_the_docs():
    lines = re.findall(r"^fastsvm (.*?)(?:  #.*)?$", (DOCS / "cli.md").read_text(), re.MULTILINE)
    assert lines
    for line in lines:
        run(line)
