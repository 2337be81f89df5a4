"""Classical classifiers for large data sets on CPU servers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastsvm.multiclass import OneVsOneClassifier, OneVsRestClassifier
    from fastsvm.svm import SVC, SVCCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, check_mercer

__version__ = "0.1.0.dev0"
__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "OneVsOneClassifier",
    "OneVsRestClassifier",
    "check_mercer",
]

# Names load on first use, since importing scikit-learn takes most of a second.
_MODULES = {name: "multiclass" if name.startswith("OneVs") else "svm" for name in __all__}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"fastsvm.{_MODULES[name]}"), name)
    if name in _MODULES.values():
        return import_module(f"fastsvm.{name}")
    raise AttributeError(f"module 'fastsvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
