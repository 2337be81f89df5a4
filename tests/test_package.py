"""Type checkers are told of every name, though the names load lazily."""

import ast
from pathlib import Path

import fastsvm

PACKAGE = Path(fastsvm.__file__).parent


def test_the_stub_exports_each_name_from_its_module():
    exported = {
        alias.asname: node.module
        for node in ast.parse((PACKAGE / "__init__.pyi").read_text()).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname == alias.name
    }
    expected = {name: "fastsvm" for name in fastsvm._SUBMODULES if "." not in name}
    expected |= {name: f"fastsvm.{module}" for name, module in fastsvm._MODULES.items()}
    assert exported == expected


def test_every_door_has_a_stub():
    doors = {path.name.partition(".")[0] for path in PACKAGE.glob("*.so")}
    assert {path.stem for path in PACKAGE.glob("*.pyi")} == doors | {"__init__"}
    assert (PACKAGE / "py.typed").exists()
