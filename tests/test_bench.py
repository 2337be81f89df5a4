"""The harness judges fairly."""

import json

import numpy as np
import pytest
import sklearn.svm
from sklearn.datasets import dump_svmlight_file

from bench import race
from bench.quality import recompute
from tests.helpers import clusters, run_python


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_the_recomputed_gap_tells_libsvms_optimum_from_an_early_stop(name):
    X, y = clusters(300, k=3)
    machine = getattr(sklearn.svm, name)
    assert recompute(machine(tol=1e-7).fit(X, y), X, y).gap < 1e-4
    assert recompute(machine(tol=0.5).fit(X, y), X, y).gap > 0.05


def test_a_race_on_a_file_of_ones_own(tmp_path):
    data, results = tmp_path / "own.svm", tmp_path / "results.json"
    dump_svmlight_file(*clusters(400), str(data))
    arguments = ["--file", str(data), "--params", '{"C": 3}', "--json", str(results)]
    output = run_python(f"from bench.race import main; main({arguments})")
    assert "geometric mean" in output.stdout, output.stderr
    (row,) = json.loads(results.read_text())["workloads"]
    assert row["params"] == {"C": 3}
    assert row["gap"] < 2e-3
    assert row["ratio"] == pytest.approx(row["peer s"] / np.median(row["results"][0]["fit"]))


def test_without_real_data_the_race_says_so(monkeypatch, capsys):
    monkeypatch.delenv("FASTSVM_DATA", raising=False)
    assert all(name.startswith("generated") for name in race.choose(race.parse_arguments([])))
    assert "generated data" in capsys.readouterr().out
