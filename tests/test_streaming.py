"""The command line on files of any size: streamed training and prediction, and checkpoints."""

import gzip
import os
import re
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastsvm
from fastsvm.cli import _files, _models, _sources, _spool
from fastsvm.cli._recipes import RECIPES
from fastsvm.io import _blocks, _lines
from tests.helpers import clusters, run_python
from tests.test_cli import DOCS, predictions, report, run, scores

X, y = clusters(3000, 4, 3, gap=4)
ORDER = np.argsort(y, kind="stable")  # the worst order for an online learner
X, y = np.abs(X[ORDER] + 6) * [1, 1000, 1, 1], y[ORDER]
NAMES = np.array(["ash", "elm", "oak"])
STREAMED = [name for name, recipe in RECIPES.items() if recipe.streams]


@pytest.fixture(autouse=True)
def small_lots(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_spool, "LOT_BYTES", 60_000)
    monkeypatch.setattr(_lines, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(_files, "CHUNK_CELLS", 12_000)
    monkeypatch.setattr(_sources, "SHARDS_PER_CHUNK", 16)
    fastsvm.dump_svmlight_file(X, y, "trees.svm")
    table().to_csv("trees.csv", index=False)


def table():
    rows = pd.DataFrame(X, columns=list("abcd")).assign(label=NAMES[y])
    rows["soil"] = np.array(["clay", "sand", "loam"])[(y + (np.arange(len(y)) % 5 == 0)) % 3]
    # Each of these occurs once, so a sample would miss it.
    rows.loc[2900, "soil"], rows.loc[5, "soil"], rows.loc[1500, "c"] = "peat", "CLAY", np.nan
    rows.loc[7, "label"] = "Ash"
    return rows


def write_notes(path):
    notes = [f"word{label} and some {k % 7}x rare{k}" for k, label in enumerate(y[::5])]
    pd.DataFrame({"note": notes, "label": NAMES[y[::5]]}).to_json(
        path, orient="records", lines=True
    )
    return notes


@pytest.mark.parametrize("name", STREAMED)
@pytest.mark.parametrize("data", ["trees.svm", "trees.csv"])
def test_a_file_sorted_by_class_is_learnt_as_well_as_in_memory(name, data):
    if name in ("categorical-nb", "winnow") and data == "trees.svm":
        fastsvm.dump_svmlight_file(X // X.std(axis=0) > 5, y, data)
    settings = "-p max_iter=30 -p random_state=0" if name == "mlp" else ""
    streamed = report(f"train {data} --stream -m {name} {settings} -o streamed")
    whole = report(f"train {data} -m {name} {settings} -o whole")
    for key in ("rows", "features", "classes"):
        assert streamed[key] == whole[key] or (key == "features" and "winnow" in name)
    accuracies = [report(f"evaluate {model} {data}")["accuracy"] for model in ("streamed", "whole")]
    assert accuracies[0] > accuracies[1] - (0.15 if name in ("perceptron", "winnow") else 0.03)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("trees.svm", "-m multinomial-nb"),
        ("trees.svm", "-m gaussian-nb --scale"),
        ("trees.csv", "-m gaussian-nb"),
        ("trees.csv", "-m gaussian-nb --scale"),
        ("notes.jsonl", "-m complement-nb --ngrams 2"),
    ],
)
def test_naive_bayes_is_the_model_of_a_fit_in_memory(data, options, monkeypatch):
    write_notes("notes.jsonl")
    monkeypatch.setattr(_spool, "LOT_BYTES", 20_000)
    run(f"train {data} --stream {options} -o streamed")
    run(f"train {data} {options} -o whole")
    got, want = (predictions(f"{m} {data} --probabilities") for m in ("streamed", "whole"))
    got, want = (pd.DataFrame([row["probabilities"] for row in rows]) for rows in (got, want))
    assert list(got) == list(want)
    assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize("data", ["trees.svm", "trees.csv", "notes.jsonl"])
def test_unshuffled_it_equals_one_pass_over_the_same_features(data, monkeypatch):
    write_notes("notes.jsonl")
    monkeypatch.setattr(_spool, "LOT_BYTES", 20_000)
    options = "-m perceptron -p shuffle=false -p max_iter=1 -p tol=none -p class_weight=balanced"
    run(f"train {data} --stream {options} -o streamed")
    run(f"train {data} {options} -o whole")
    got, want = fastsvm.load("streamed"), fastsvm.load("whole")
    assert got[-1].get_params() == want[-1].get_params()
    assert_array_equal(got[:-1].get_feature_names_out(), want[:-1].get_feature_names_out())
    assert_allclose(scores(f"streamed {data}"), scores(f"whole {data}"), atol=1e-8)


def test_runs_repeat_and_follow_the_seed():
    coefs = []
    for seed in ("", "", "-p random_state=1"):
        run(f"train trees.svm --stream {seed} -o model")
        coefs.append(fastsvm.load("model")[-1].coef_)
    assert_array_equal(coefs[0], coefs[1])
    assert (coefs[0] != coefs[2]).any()


def test_a_folder_of_texts():
    for k, note in enumerate(write_notes("notes.jsonl")):
        Path("texts", NAMES[y[5 * k]]).mkdir(parents=True, exist_ok=True)
        Path("texts", NAMES[y[5 * k]], f"{k}.txt").write_text(note)
    assert report("train texts --stream -o model")["rows"] == 600
    assert report("evaluate model texts")["accuracy"] == 1


def test_a_pipe_and_a_compressed_file():
    text = b"".join(Path("trees.svm").read_bytes().splitlines(keepends=True)[::10])
    Path("some.svm.gz").write_bytes(gzip.compress(text))
    source, sink = os.pipe()
    os.write(sink, text)
    os.close(sink)
    run(f"train /dev/fd/{source} --stream -o piped")
    os.close(source)
    run("train some.svm.gz --stream -o packed")
    assert scores("piped trees.svm") == scores("packed trees.svm")


@pytest.mark.parametrize("seed", range(3))
def test_a_spool_gives_every_shard_once_in_even_lots(seed):
    random = np.random.RandomState(seed)
    shards = [np.full(random.randint(1, 500), k) for k in range(200)]
    with ExitStack() as stack:
        spool = _spool.Spool(shards, lambda some: np.concatenate(list(some)), stack)
        in_order, shuffled = list(spool.lots()), list(spool.lots(random))
    assert_array_equal(np.concatenate(in_order), np.concatenate(shards))
    assert_array_equal(np.sort(np.concatenate(shuffled)), np.concatenate(shards))
    assert len(in_order) == len(shuffled) == spool.n_lots > 5
    assert all(30_000 < lot.nbytes < 65_000 and np.ptp(lot) > 100 for lot in shuffled)


@pytest.mark.parametrize("data", ["trees.svm", "trees.csv"])
@pytest.mark.parametrize("command", ["train {} --stream -p max_iter=1 -o m", "predict m {} -o out"])
def test_memory_does_not_grow_with_the_file(data, command, monkeypatch):
    monkeypatch.setattr(_blocks, "BLOCK_BYTES", 20_000)
    run(f"train {data} --stream -p max_iter=1 -o m")
    head, *rows = Path(data).read_text().splitlines(keepends=True)
    peaks = []
    for copies in (2, 12):
        Path(data).write_text("".join([head, *rows * copies]))
        tracemalloc.start()
        run(command.format(data))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 600_000  # the extra rows take 1,200,000


def test_a_table_is_streamed_without_a_gigabyte_of_address_space():
    result = run_python(
        rf"""
import os, re, resource
from fastsvm.cli import main
os.chdir({str(Path.cwd())!r})
resource.setrlimit(resource.RLIMIT_DATA, (1 << 50, resource.RLIM_INFINITY))
for data in ("trees.svm", "trees.csv"):
    main(["train", data, "--stream", "-o", "m"], standalone_mode=False)
    print("reserved", re.search(r"VmData:\s*(\d+)", open("/proc/self/status").read())[1])
"""
    )
    before, after = map(int, re.findall(r"reserved (\d+)", result.stdout))
    assert after - before < 200_000  # KB


@pytest.mark.parametrize("options", ["-m svc --no-scale", "-m logistic"])
def test_predictions_do_not_depend_on_the_lots(options, monkeypatch):
    fastsvm.dump_svmlight_file(X[::20] / X.max(axis=0), y[::20], "few.svm")
    run(f"train few.svm {options} -o model")
    lines = Path("few.svm").read_text().splitlines()
    lines[0], lines[100] = "0 1:1", f"{lines[100]} 9:0.5"  # narrower, and later wider
    Path("new.svm").write_text("\n".join(lines))
    want = scores("model new.svm")
    monkeypatch.setattr(_lines, "BLOCK_BYTES", 1)
    monkeypatch.setattr(_models, "LOT_BLOCKS", 1)
    assert_allclose(scores("model new.svm"), want, atol=1e-12)
    assert len(run("predict model new.svm --scores").stdout.splitlines()) == 1 + len(lines)


def test_rows_keep_their_numbers_in_later_chunks():
    rows = table()
    rows.loc[[2500, 2600], "label"] = ""
    rows.to_csv("gaps.csv", index=False)
    assert "2 rows of gaps.csv that have no label, such as row 2501" in (
        run("train gaps.csv --stream -o m").stderr
    )
    with Path("trees.svm").open("a") as file:
        file.write("nan 1:1\n")
    assert "row 3001 has no finite label" in run("train trees.svm --stream -o m", 1).stderr


def test_max_time_covers_all_the_lots():
    result = run("train trees.svm --stream -p max_iter=1000000000 -p max_time=0.05 -o m")
    assert "max_time ran out" in result.stderr
    assert hasattr(fastsvm.load("m")[-1], "coef_")


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("trees.svm --stream -m svc", 2, "--stream takes perceptron"),
        ("trees.svm --stream --tune", 2, "--tune does not go"),
        ("trees.svm --stream -p tol=0.1", 2, "tol does not go"),
        ("trees.svm --stream -p max_iter=many", 1, "'max_iter' parameter"),
        ("trees.csv --stream -l a", 1, "occur once"),
        ("amounts.svm --stream", 1, "learns only classes"),
        ("empty.svm --stream", 1, "no index:value entries"),
        ("single.svm --stream", 1, "one class"),
        ("huge.svm --stream", 1, "without such gaps"),
        ("trees.svm --checkpoint c -m logistic", 2, "for a kernel SVM"),
        ("trees.svm --checkpoint c --multiclass ovr", 2, "for a kernel SVM"),
        ("trees.svm --checkpoint-every 5", 2, "needs --checkpoint"),
        ("trees.svm --checkpoint trees.csv", 1, "not a checkpoint"),
    ],
)
def test_refusals(options, status, cause):
    fastsvm.dump_svmlight_file(X, X[:, 0], "amounts.svm")
    Path("empty.svm").write_text("# nothing\n")
    Path("single.svm").write_text("1 1:1\n1 1:2\n")
    Path("huge.svm").write_text("0 1:1\n1 200000000:1\n")
    assert cause in run(f"train {options} -o model", status).stderr
    assert not Path("model").exists()


def test_a_checkpoint_carries_a_fit_on():
    assert "stopped early" in run("train trees.csv --checkpoint c -p max_iter=20 -o m").stderr
    run("train trees.csv --checkpoint c -o m")
    run("train trees.csv -o whole")
    assert_allclose(fastsvm.load("m")[-1].objective_, fastsvm.load("whole")[-1].objective_, 1e-4)
    assert "different C" in run("train trees.csv --checkpoint c -C 5 -o m", 1).stderr


def test_examples_in_the_docs():
    page = (DOCS / "large.md").read_text()
    lines = re.findall(r"^fastsvm (.*?)(?:  #.*)?$", page, re.MULTILINE)
    for line in lines:
        run(line)
    assert len(lines) >= 3
