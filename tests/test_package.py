"""Type checkers are told of every name, though the names load lazily."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

import fastsvm

PACKAGE = Path(fastsvm.__file__).parent
LAZY_PACKAGES = sorted(
    path.parent.name for path in PACKAGE.glob("*/__init__.py") if "lazily" in path.read_text()
)


def declared(path):
    """The module of each name that a file exports by `from module import name as name`."""
    return {
        alias.asname: node.module
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    }


def test_the_stub_exports_each_name_from_its_module():
    expected = {name: "fastsvm" for name in fastsvm._SUBMODULES if "." not in name}
    expected |= {name: f"fastsvm.{module}" for name, module in fastsvm._MODULES.items()}
    assert declared(PACKAGE / "__init__.pyi") == expected


@pytest.mark.parametrize("part", LAZY_PACKAGES)
def test_a_lazy_package_has_the_names_that_it_declares(part):
    package, homes = import_module(f"fastsvm.{part}"), declared(PACKAGE / part / "__init__.py")
    assert sorted(homes) == package.__all__
    assert set(homes) <= set(dir(package))
    for name, module in homes.items():
        assert getattr(package, name) is getattr(import_module(module), name)
    assert not hasattr(package, "missing")


def test_every_door_has_a_stub():
    doors = {path.name.partition(".")[0] for path in PACKAGE.glob("*.so")}
    assert {path.stem for path in PACKAGE.glob("*.pyi")} == doors | {"__init__"}
    assert (PACKAGE / "py.typed").exists()
