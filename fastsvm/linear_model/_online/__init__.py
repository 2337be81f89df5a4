"""Online linear classifiers: one epoch loop, several update rules."""

from fastsvm.linear_model._online._adaline import Adaline
from fastsvm.linear_model._online._perceptron import Perceptron, Winnow
from fastsvm.linear_model._online._sgd import SGDClassifier

__all__ = ["Adaline", "Perceptron", "SGDClassifier", "Winnow"]
