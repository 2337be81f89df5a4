"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import fastsvm

ROOT = Path(fastsvm.__file__).parent
# A part may import those on earlier lines, and the private modules that all share.
LAYERS = [
    "feature_extraction linear_model naive_bayes neural_network tree",
    "svm",
    "multiclass",
    "dask io plot",
    "cli datasets",
    "__main__",
]
HEIGHTS = {part: height for height, parts in enumerate(LAYERS, 1) for part in parts.split()}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{start}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "fastsvm" and name[1:])


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT)))
def test_no_module_imports_from_beside_or_above(path):
    own = path.relative_to(ROOT).parts[0].removesuffix(".py")
    assert own in HEIGHTS or own.startswith("_")
    others = set(imported_parts(path)) & HEIGHTS.keys() - {own}
    assert not {part for part in others if HEIGHTS[part] >= HEIGHTS.get(own, 0)}
