"""Support vector machines."""

from typing import TYPE_CHECKING

from fastsvm._lazy import export_lazily

if TYPE_CHECKING:
    from fastsvm.svm._estimators import SVC as SVC
    from fastsvm.svm._estimators import SVR as SVR
    from fastsvm.svm._estimators import NuSVC as NuSVC
    from fastsvm.svm._estimators import NuSVR as NuSVR
    from fastsvm.svm._estimators import OneClassSVM as OneClassSVM
    from fastsvm.svm._kernel_perceptron import KernelPerceptron as KernelPerceptron
    from fastsvm.svm._linear import LinearSVC as LinearSVC
    from fastsvm.svm._linear import LinearSVR as LinearSVR
    from fastsvm.svm._mercer import check_mercer as check_mercer
    from fastsvm.svm._search import SVCCV as SVCCV
    from fastsvm.svm._search import SVRCV as SVRCV
else:
    export_lazily(
        globals(),
        {
            "._estimators": "SVC NuSVC SVR NuSVR OneClassSVM",
            "._kernel_perceptron": "KernelPerceptron",
            "._linear": "LinearSVC LinearSVR",
            "._mercer": "check_mercer",
            "._search": "SVCCV SVRCV",
        },
    )
