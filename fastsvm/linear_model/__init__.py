"""Linear models."""

from typing import TYPE_CHECKING

from fastsvm._lazy import export_lazily

if TYPE_CHECKING:
    from fastsvm.linear_model._logistic import LogisticRegression as LogisticRegression
    from fastsvm.linear_model._online import Adaline as Adaline
    from fastsvm.linear_model._online import Perceptron as Perceptron
    from fastsvm.linear_model._online import SGDClassifier as SGDClassifier
    from fastsvm.linear_model._online import Winnow as Winnow
else:
    export_lazily(
        globals(),
        {"._logistic": "LogisticRegression", "._online": "Adaline Perceptron SGDClassifier Winnow"},
    )
