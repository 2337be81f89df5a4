"""The models that `train` knows: what each is, how it likes its data, and what to tune."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

COSTS = {"C": [0.01, 0.1, 1, 10, 100]}
SMOOTHING = {"alpha": [0.01, 0.03, 0.1, 0.3, 1, 3]}
NUS = {"nu": [0.05, 0.1, 0.2, 0.35, 0.5]}
COUNTS = {"numbers": "binned", "tfidf": False}
ONLINE = ("Perceptron", "Winnow", "Adaline", "SGDClassifier", "MLPClassifier")
KERNEL_MACHINES = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")


class Recipe(NamedTuple):
    estimator: str
    grid: Mapping[str, Sequence[Any]] = {}
    encoding: Mapping[str, Any] = {}  # for `TableEncoder`
    search: str | None = None  # an estimator that tunes it better than a grid

    @property
    def streams(self) -> bool:
        """Whether the estimator learns by `partial_fit` in bounded memory."""
        return self.estimator in ONLINE or self.estimator.endswith("NB")

    @property
    def resumes(self) -> bool:
        """Whether a fit can go on from a checkpoint."""
        return self.estimator in KERNEL_MACHINES

    @property
    def task(self) -> str:
        if self.estimator == "OneClassSVM":
            return "outliers"
        return "regression" if self.estimator.endswith("SVR") else "classification"


RECIPES = {
    "svc": Recipe("SVC", search="SVCCV"),
    "nu-svc": Recipe("NuSVC", NUS),
    "svr": Recipe("SVR", search="SVRCV"),
    "nu-svr": Recipe("NuSVR", NUS),
    "one-class": Recipe("OneClassSVM"),
    "kernel-perceptron": Recipe("KernelPerceptron", {"kernel": ["rbf", "poly", "linear"]}),
    "linear-svc": Recipe("LinearSVC", COSTS),
    "linear-svr": Recipe("LinearSVR", COSTS),
    "logistic": Recipe("LogisticRegression", COSTS),
    "perceptron": Recipe("Perceptron", {"average": [False, True]}),
    "winnow": Recipe("Winnow", {"promotion": [1.02, 1.1, 1.5, 2]}, COUNTS),
    "adaline": Recipe("Adaline", {"batch": [False, True]}),
    "sgd": Recipe("SGDClassifier", {"alpha": [1e-6, 1e-5, 1e-4, 1e-3, 1e-2]}),
    "mlp": Recipe("MLPClassifier", {"alpha": [1e-4, 1e-2, 1], "hidden_layer_sizes": [50, 200]}),
    "multinomial-nb": Recipe("MultinomialNB", SMOOTHING, COUNTS),
    "complement-nb": Recipe("ComplementNB", SMOOTHING, COUNTS),
    "bernoulli-nb": Recipe("BernoulliNB", SMOOTHING, COUNTS),
    "gaussian-nb": Recipe("GaussianNB", {"var_smoothing": [1e-9, 1e-2, 1]}, {"numbers": "raw"}),
    "categorical-nb": Recipe("CategoricalNB", SMOOTHING, {"numbers": "binned", "one_hot": False}),
    "tree": Recipe(
        "DecisionTreeClassifier",
        {"max_depth": [4, 8, 12, None], "min_samples_leaf": [1, 5, 20]},
        {"numbers": "raw", "one_hot": False, "tfidf": False},
    ),
}
