"""Neural networks."""

from fastsvm.neural_network._classifier import MLPClassifier

__all__ = ["MLPClassifier"]
