"""The Python samples of every page run, and print what the page shows."""

import re
from pathlib import Path

import pytest

from tests.helpers import run_python

ROOT = Path(__file__).parents[1]
SAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_samples(page, tmp_path, monkeypatch):
    code, shown = zip(*SAMPLE.findall(page.read_text()), strict=True)
    monkeypatch.chdir(tmp_path)
    result = run_python("\n".join(code), PYTHONWARNINGS="error", MPLBACKEND="agg")
    assert result.returncode == 0, result.stderr
    for output in shown:
        assert output in result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{name}#{anchor}"
