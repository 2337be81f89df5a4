"""Names that are imported on first use, since importing scikit-learn takes most of a second."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def export_lazily(namespace: dict[str, Any], sources: Mapping[str, str]) -> None:
    """Given a module's `globals()`, let it export names from other modules.

    `sources` lists each module's names, with spaces between them. A module that starts with a dot
    is relative to the exporting package.
    """
    package = namespace["__name__"]
    homes = {name: module for module, names in sources.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(import_module(homes[name], package), name)
        return namespace[name]

    namespace["__getattr__"] = load
    namespace["__all__"] = sorted(homes)
    namespace["__dir__"] = lambda: sorted({*namespace, *homes})
