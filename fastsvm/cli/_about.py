"""`fastsvm info` and `fastsvm demo`."""

import platform
from functools import partial
from importlib.metadata import version
from pathlib import Path
from timeit import repeat
from typing import Any

import fastsvm
from fastsvm import _core
from fastsvm._blas import blas_libraries
from fastsvm._resources import memory_limit, resolve_n_jobs
from fastsvm.cli._output import show

DEMO_RUNS = 10  # whose best is shown; together they take about a second


def _installation() -> dict[str, Any]:
    blas = blas_libraries().info()
    return {
        "version": fastsvm.__version__,
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
        "vector_instructions": _core.INSTRUCTION_SET,
        "supported_instructions": _core.INSTRUCTION_SETS,
        "threads": resolve_n_jobs(None),
        "memory_limit_mb": memory_limit() >> 20,
        "blas": sorted({f"{library['internal_api']} {library['version']}" for library in blas}),
    }


def _contents(path: Path) -> dict[str, Any]:
    from fastsvm.cli._files import model_form
    from fastsvm.cli._models import open_model

    model = open_model(path)
    facts = {
        "format": model_form(path),
        "steps": [type(step).__name__ for _, step in model.steps],
        "model": " ".join(repr(model[-1]).split()),
        "columns": getattr(model[0], "kinds", None),
        "label": getattr(model[0], "label", None),
        "zero_based": getattr(model[0], "zero_based", None),
        "features": getattr(model[-1], "n_features_in_", None),
        "classes": getattr(model, "classes_", None),
    }
    return {name: value for name, value in facts.items() if value is not None}


def info(model: Path | None, as_json: bool) -> None:
    show(_contents(model) if model else _installation(), as_json)


def demo(as_json: bool) -> None:
    import sklearn.svm
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    def milliseconds(method: Any, *data: Any) -> float:
        return round(1e3 * min(repeat(partial(method, *data), number=1, repeat=DEMO_RUNS)), 1)

    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    models = {"scikit-learn": sklearn.svm.SVC(C=10), "fastsvm": fastsvm.SVC(C=10)}
    results = [
        {
            "library": name,
            "fit_ms": milliseconds(model.fit, X, y),
            "predict_ms": milliseconds(model.predict, X_test),
            "accuracy": round(model.score(X_test, y_test), 4),
        }
        for name, model in models.items()
    ]
    task = f"SVC on {len(X)} handwritten digits, tested on {len(X_test)}; best of {DEMO_RUNS} runs"
    show({"task": task, "results": results}, as_json)
