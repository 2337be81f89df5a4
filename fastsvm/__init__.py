"""Classical classifiers for large data sets on CPU servers."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0.dev0"

# Names load on first use, since importing scikit-learn takes most of a second.
# `__init__.pyi` lists them again for type checkers.
_NAMES = {
    "feature_extraction": "DictVectorizer TokenFeatures",
    "feature_extraction.text": "CountVectorizer HashingVectorizer TfidfTransformer TfidfVectorizer",
    "io": "dump_svmlight_file iter_svmlight_file load load_liblinear_model load_libsvm_model "
    "load_svmlight_file load_svmlight_files save save_liblinear_model save_libsvm_model",
    "linear_model": "Adaline LogisticRegression Perceptron SGDClassifier Winnow",
    "multiclass": "OneVsOneClassifier OneVsRestClassifier",
    "naive_bayes": "BernoulliNB CategoricalNB ComplementNB GaussianNB MultinomialNB",
    "neural_network": "MLPClassifier",
    "svm": "SVC SVCCV SVR SVRCV KernelPerceptron LinearSVC LinearSVR NuSVC NuSVR OneClassSVM "
    "check_mercer",
    "tree": "DecisionTreeClassifier",
}
_SUBMODULES = (*_NAMES, "dask", "datasets", "plot")
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"fastsvm.{_MODULES[name]}"), name)
    if name in _SUBMODULES:
        return import_module(f"fastsvm.{name}")
    raise AttributeError(f"module 'fastsvm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
