"""Short jobs do not wait for imports that they have no use for."""

import pytest

import fastsvm
from tests.helpers import clusters, run_python

HEAVY = {"joblib", "pandas", "scipy.linalg", "scipy.special", "sklearn", "threadpoolctl", "tqdm"}


def modules_after(code):
    """Beyond those of `scipy.sparse`, which has `scipy.linalg` among them in older releases."""
    start = "import scipy.sparse, sys\nbefore = set(sys.modules)"
    result = run_python(f"{start}\n{code}\nprint(*set(sys.modules) - before)")
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


@pytest.fixture
def data(tmp_path):
    fastsvm.dump_svmlight_file(*clusters(90, k=3), tmp_path / "data")
    return str(tmp_path / "data")


def test_libsvms_commands_import_nothing_heavy(data):
    model, output = f"{data}.model", f"{data}.out"
    commands = [["svm-train", "-v", "3", data]]
    for flags in ("-s 0 -w1 2", "-s 1 -t 1", "-s 2", "-s 4 -t 0", "-b 1", "-s 3 -b 1"):
        commands.append(["svm-train", *flags.split(), data, model])
        commands.append(["svm-predict", "-b", str(int("-b" in flags)), data, model, output])
    code = f"""
from fastsvm.cli import main
for words in {commands!r}:
    assert not main(words, standalone_mode=False)
"""
    assert not modules_after(code) & HEAVY


def test_reading_a_libsvm_file_imports_nothing_heavy(data):
    assert not modules_after(f"import fastsvm; fastsvm.load_svmlight_file({data!r})") & HEAVY


def test_one_estimator_does_not_import_the_others():
    others = {"fastsvm.linear_model", "fastsvm.svm._search", "sklearn.model_selection"}
    assert not modules_after("from fastsvm.svm import SVC") & others
