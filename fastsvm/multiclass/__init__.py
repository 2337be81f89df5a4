"""Many classes, or many labels, from any binary classifier."""

from fastsvm.multiclass._one_vs_one import OneVsOneClassifier
from fastsvm.multiclass._one_vs_rest import OneVsRestClassifier

__all__ = ["OneVsOneClassifier", "OneVsRestClassifier"]
