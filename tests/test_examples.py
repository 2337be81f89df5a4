"""The examples reach the published and reference figures."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs an example, and gives its figures by name, and all that it printed."""
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name):
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        output = capsys.readouterr().out
        figures = re.findall(r"^(.+?): (\d+\.\d)", output, re.MULTILINE)
        return {label: float(figure) for label, figure in figures}, output

    return run


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize(
    ("name", "least", "shown"),
    [
        (
            "news",
            {"Naive Bayes": 72.3, "decision tree": 79.4, "linear SVM": 87.5, "RBF SVM": 86.4},
            "('corn', 'grain', 'wheat')",
        ),
        ("names", {"accuracy": 79.1}, "last two=na suggests female"),
        ("tagging", {"accuracy": 97}, "Zorblex/NNP shares/NNS plummeted/VBD 17/CD"),
        ("faces", {"one-vs-one": 90.0}, "one-vs-rest"),
        ("genes", {"all genes": 97.1, "10 genes": 90}, "columns of the last"),
        ("mushrooms", {"accuracy": 100}, "if odor in {c, f, m, p, s, y} then p"),
    ],
)
def test_example(run, name, least, shown):
    figures, output = run(name)
    assert all(figures[label] >= figure for label, figure in least.items()), output
    assert shown in output


def test_an_example_without_its_data_says_what_to_set(run, monkeypatch, tmp_path):
    monkeypatch.setenv("FASTSVM_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match="set FASTSVM_DATA"):
        run("names")
