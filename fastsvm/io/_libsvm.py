"""LIBSVM's model files.

With two classes, LIBSVM's score is positive for its first label, and ours for the second class.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import svm
from fastsvm._input import MAX_COLUMNS, require_fitted
from fastsvm._parameters import check_options, check_parameters
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.io._header import Header, whole_labels, write_header
from fastsvm.io._lines import Reader, write_rows
from fastsvm.io._streams import File, name_of, reading, writing
from fastsvm.io._svmlight import RULES
from fastsvm.svm import _bare
from fastsvm.svm._classifier import KernelClassifier
from fastsvm.svm._coefficients import adopt, widen
from fastsvm.svm._plan import Formula

# Both are in the order of svm-train's numbers.
MACHINES: dict[str, Any] = {
    "c_svc": _bare.SVC,
    "nu_svc": _bare.NuSVC,
    "one_class": _bare.OneClassSVM,
    "epsilon_svr": _bare.SVR,
    "nu_svr": _bare.NuSVR,
}
KERNELS = {  # our name, and the parameters in the file
    "linear": ("linear", ()),
    "polynomial": ("poly", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
    "precomputed": ("precomputed", ()),
}


def _blank_machine(header: Header, bare: bool) -> Any:
    kernel, names = KERNELS[header.choice("kernel_type", KERNELS)]
    values = {n: (header.wholes if n == "degree" else header.numbers)(n).item() for n in names}
    kind = MACHINES[header.choice("svm_type", MACHINES)]
    machine = (kind if bare else getattr(svm, kind.__name__))(kernel=kernel, **values)
    try:
        check_parameters(machine, machine._rules)
    except ValueError as error:
        raise header.error(str(error).rstrip(".")) from error
    return machine


def _serial_numbers(header: Header, block: Any) -> Array:
    """Under a precomputed kernel, a vector is the one entry 0:n for training row n, from 1."""
    whole = block.values == block.values.round().clip(1, MAX_COLUMNS)
    if (block.counts != 1).any() or block.indices.any() or not whole.all():
        raise header.error("with a precomputed kernel, each vector must be 0: and a row's number")
    return block.values.astype(np.intp) - 1


def _adopt_classifier(
    machine: Any, header: Header, vectors: Matrix, coef: Floats, *, sort: bool
) -> None:
    labels = header.labels()
    n_pairs = len(labels) * (len(labels) - 1) // 2
    n_support, intercept = header.wholes("nr_sv", len(labels)), -header.numbers("rho", n_pairs)
    if n_support.sum() != coef.shape[1]:
        raise header.error("nr_sv does not add up to total_sv")
    machine.probability, machine.break_ties = "probA" in header, False
    n_sigmoids = n_pairs if machine.probability else 0
    slopes, shifts = header.numbers("probA", n_sigmoids), header.numbers("probB", n_sigmoids)
    if sort and n_pairs == 1 and labels[0] > labels[1]:
        order = np.roll(np.arange(coef.shape[1]), -n_support[0])
        labels, n_support, vectors = labels[::-1], n_support[::-1], vectors[order]
        coef, shifts = coef[:, order], -shifts
        machine.break_ties = True  # which gives a score of zero to the file's second label
    elif n_pairs == 1:
        coef, intercept = -coef, -intercept
    adopt(machine, vectors, coef, intercept, n_support)
    machine.classes_, machine.class_weight_ = labels, np.ones(len(labels))
    machine.probA_, machine.probB_ = slopes, shifts


def read_model(
    file: File, zero_based: bool | str, *, sort: bool, bare: bool = False
) -> tuple[Any, int]:
    """The machine and the index of its first column.

    `sort` puts two classes in order. `bare` does without scikit-learn's protocol.
    """
    with reading(file) as stream:
        header = Header(stream, name_of(file), first="svm_type", last="SV")
        machine = _blank_machine(header, bare)
        classifies = isinstance(machine, KernelClassifier)
        n_coefs = len(header.labels()) - 1 if classifies else 1
        given = machine.kernel == "precomputed"
        reader = Reader(header.name, given or zero_based, n_labels=n_coefs, spaced=True)
        reader.line += header.n_lines
        block = reader.read(stream)
    header.check_body(block, header.wholes("total_sv")[0])
    vectors = _serial_numbers(header, block) if given else block.matrix(reader.width, reader.base)
    coef = np.ascontiguousarray(block.labels.reshape(-1, n_coefs).T)
    if classifies:
        _adopt_classifier(machine, header, vectors, coef, sort=sort)
    else:
        adopt(machine, vectors, coef, -header.numbers("rho"), np.array([coef.shape[1]]))
        if "probA" in header:
            machine.probA_ = header.numbers("probA")
    return machine, reader.base


def load_libsvm_model(
    path: File, *, n_features: int | None = None, zero_based: bool | str = "auto"
) -> Any:
    """A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM` from LIBSVM's model file.

    It votes as LIBSVM does, so more than two `classes_` stay in the file's order. If the file has
    probabilities, `predict` goes by them, like `svm-predict -b 1`.

    Parameters
    ----------
    path : path or open file
    n_features : int or None, default=None
        The number of columns in your data, which the file does not record. None goes by the
        largest index in its support vectors.
    zero_based : bool or "auto", default="auto"
        Whether the first column has index 0. "auto" says so if any index is 0.
    """
    check_options("load_libsvm_model", RULES, n_features=n_features, zero_based=zero_based)
    machine = read_model(path, zero_based, sort=True)[0]
    if n_features is not None:
        if n_features < machine.n_features_in_:
            raise ValueError(
                f"{name_of(path)} uses {machine.n_features_in_} columns, so n_features cannot be "
                f"{n_features}. Give X that many."
            )
        widen(machine, n_features)
    return machine


def save_libsvm_model(model: Any, path: File, *, zero_based: bool = False) -> None:
    """Write a fitted kernel machine, or a search's best one, as LIBSVM's model file.

    Classes must be integers. The first column gets index 1, or 0 if `zero_based`.
    """
    model = getattr(model, "best_estimator_", model)
    kind = next((name for name, machine in MACHINES.items() if isinstance(model, machine)), None)
    if kind is None or callable(model.kernel):
        raise ValueError(
            f"A LIBSVM file holds one kernel machine with a built-in kernel, not {model!r}."
        )
    require_fitted(model, "_model")
    vectors, kernel = model._model.vectors, _kernel_fields(model._model.kernel)
    if kernel["kernel_type"] == "precomputed":
        vectors, zero_based = sp.csr_array(vectors[:, None] + 1.0), True
    classifies = isinstance(model, KernelClassifier)
    n_classes = len(model.classes_) if classifies else 2
    sign = -1 if classifies and n_classes == 2 else 1
    fields = {
        "svm_type": kind,
        **kernel,
        "nr_class": n_classes,
        "total_sv": vectors.shape[0],
        "rho": -sign * model.intercept_,
        "label": whole_labels(model.classes_) if classifies else [],
        "probA": getattr(model, "probA_", []),
        "probB": getattr(model, "probB_", []),
        "nr_sv": model.n_support_ if classifies else [],
    }
    with writing(path) as stream:
        write_header(stream, {k: v for k, v in fields.items() if np.size(v)} | {"SV": []})
        coef = sign * dense(model.dual_coef_, "dual_coef_").T + 0.0  # which turns -0 into 0
        write_rows(stream, vectors, coef, zero_based=zero_based, spaced=True)


def _kernel_fields(kernel: Formula | str) -> dict[str, Any]:
    ours = kernel if isinstance(kernel, str) else kernel.name
    theirs = next(theirs for theirs, (name, _) in KERNELS.items() if name == ours)
    return {"kernel_type": theirs} | {name: getattr(kernel, name) for name in KERNELS[theirs][1]}
