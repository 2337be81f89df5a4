"""Support vector machines."""

from fastsvm.svm._classifiers import SVC, NuSVC
from fastsvm.svm._kernel_perceptron import KernelPerceptron
from fastsvm.svm._linear import LinearSVC, LinearSVR
from fastsvm.svm._mercer import check_mercer
from fastsvm.svm._regressors import SVR, NuSVR, OneClassSVM
from fastsvm.svm._search import SVCCV, SVRCV

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "KernelPerceptron",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "check_mercer",
]
