"""Linear models."""

from fastsvm.linear_model._logistic import LogisticRegression
from fastsvm.linear_model._online import Adaline, Perceptron, SGDClassifier, Winnow

__all__ = ["Adaline", "LogisticRegression", "Perceptron", "SGDClassifier", "Winnow"]
