"""Linear models."""

from fastsvm.linear_model._logistic import LogisticRegression

__all__ = ["LogisticRegression"]
