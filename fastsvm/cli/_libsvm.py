"""svm-train and svm-predict, with the output of LIBSVM's own programs.

As there, a column's number is its index in the file, so column 0 is usually empty. These
commands run in loops, so they use the bare machines and never wait for scikit-learn's import.
"""

import sys
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from click import echo

from fastsvm._control import warn
from fastsvm._typing import Array, Floats, Matrix
from fastsvm._voting import pair_list
from fastsvm.io import load_svmlight_file, save_libsvm_model
from fastsvm.io._header import whole_labels
from fastsvm.io._libsvm import KERNELS, MACHINES, read_model
from fastsvm.io._streams import writing
from fastsvm.svm._bare import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from fastsvm.svm._classifier import KernelClassifier
from fastsvm.svm._coefficients import widen
from fastsvm.svm._single import KernelRegressor

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={:g}"
)
# As in LIBSVM:
LAPLACE_FOLDS = 5
OUTLIER = 5  # standard deviations, beyond which an error does not count towards sigma


def _classifies(machine: Any) -> bool:
    return isinstance(machine, KernelClassifier)


def _read(path: str) -> tuple[Matrix, Floats]:
    X, y = load_svmlight_file(path, zero_based=True)
    if not len(y):
        raise ValueError(f"{path} has no rows.")
    return X, y


def _kernel_matrix(X: Matrix) -> tuple[Floats, Array]:
    """The kernel among the training rows, and their serial numbers from 0."""
    serials = X[:, 0].toarray()[:, 0]
    if (serials != serials.round().clip(1, X.shape[1] - 1)).any():
        raise ValueError("With -t 4, each line must start with 0: and the row's serial number.")
    return X[:, serials.astype(np.intp)].toarray(), serials.astype(np.intp) - 1


def _classes(y: Floats) -> tuple[Array, Array]:
    """Labels in LIBSVM's order, that of first appearance but 1 before -1; and each row's place."""
    labels, firsts, codes = np.unique(y, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else firsts.argsort()
    return whole_labels(labels[order]), order.argsort()[codes]


def _held_out(machine: Any, X: Matrix, y: Array, n_folds: int) -> Array:
    """Each row's prediction by the other folds. Classes are dealt out evenly."""
    order = np.random.default_rng(0).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")] if _classifies(machine) else order
    predictions = np.empty_like(y)
    for fold in range(min(n_folds, len(y))):
        test = order[fold::n_folds]
        rest = np.delete(np.arange(len(y)), test)
        rows = X[:, rest] if machine.kernel == "precomputed" else X
        if _classifies(machine) and np.ptp(y[rest]) == 0:
            predictions[test] = y[rest[0]]
        else:
            predictions[test] = copy(machine).fit(rows[rest], y[rest]).predict(rows[test])
    return predictions


def _regression_scores(y: Floats, predictions: Floats) -> list[str]:
    a, b = y - y.mean(), predictions - predictions.mean()
    with np.errstate(invalid="ignore"):
        return [
            f"Mean squared error = {np.square(y - predictions).mean():g}",
            f"Squared correlation coefficient = {(a @ b) ** 2 / (a @ a) / (b @ b):g}",
        ]


def _cross_validate(machine: Any, X: Matrix, y: Array, n_folds: int) -> None:
    predictions = _held_out(machine, X, y, n_folds)
    if isinstance(machine, KernelRegressor):
        scores = _regression_scores(y, predictions)
    else:
        scores = [f"Accuracy = {100 * np.mean(predictions == y):g}%"]
    for score in scores:
        echo(f"Cross Validation {score}")


def _tube(machine: NuSVR, X: Matrix, y: Floats) -> float:
    """The epsilon that nu led to: the error of the free support vectors."""
    if not (terms := machine._model.weights).nnz:
        return 0.0
    row = machine.support_[terms.col[abs(terms.data).argmin()], None]
    return float(abs(machine.predict(X[row]) - y[row])[0])


def _summary(machine: Any, X: Matrix, y: Array) -> Iterator[str]:
    """What LIBSVM prints about each problem that it has solved."""
    terms, classifier = machine._model.weights.tocsr(), _classifies(machine)
    sizes = np.bincount(y) if classifier else np.array([len(y), 0])
    factors = machine.class_weight_ if classifier else np.ones(2)
    flip = -1 if classifier and len(sizes) == 2 else 1  # LIBSVM's scores favour the first class
    for k, (first, second) in enumerate(pair_list(len(sizes))):
        coef = flip * terms.data[terms.indptr[k] : terms.indptr[k + 1]]
        limit = machine._limits[k]
        yield f"optimization finished, #iter = {np.ravel(machine.n_iter_)[k]}"
        if isinstance(machine, NuSVC):
            yield f"C = {limit:f}"
        elif isinstance(machine, NuSVR):
            yield f"epsilon = {_tube(machine, X, y):f}"
        elif isinstance(machine, SVC | SVR) and factors[first] == factors[second] > 0:
            most = limit * factors[first] * (sizes[first] + sizes[second])
            yield f"nu = {abs(coef).sum() / most:f}"
        yield f"obj = {np.ravel(machine.objective_)[k]:f}, rho = {-flip * machine.intercept_[k]:f}"
        bounds = limit * np.where(coef > 0, factors[first], factors[second])
        yield f"nSV = {len(coef)}, nBSV = {np.count_nonzero(abs(coef) > (1 - 1e-9) * bounds)}"
    if classifier:
        yield f"Total nSV = {len(machine.support_)}"


def _class_weight(weights: Sequence[tuple[int, float]], labels: Array) -> dict[int, float]:
    factors = np.ones(len(labels))
    for label, weight in weights:
        if label not in labels:
            warn(f"class label {label} specified in weight is not found")
        factors[labels == label] *= weight
    return dict(enumerate(factors.tolist()))


def _machine(kind: int, kernel: int, cost: float, probability: int, **settings: Any) -> Any:
    """The machine that the flags ask for. It ignores those that are for other kinds."""
    machine = list(MACHINES.values())[kind]()
    if probability and isinstance(machine, OneClassSVM):
        raise ValueError("A one-class model has no probabilities; leave out -b 1.")
    settings |= {"kernel": list(KERNELS.values())[kernel][0], "C": cost, "break_ties": False}
    settings |= {"probability": bool(probability), "shrinking": bool(settings["shrinking"])}
    vars(machine).update({name: settings[name] for name in settings.keys() & vars(machine)})
    return machine


def train(
    data: str,
    model_file: str,
    *,
    weights: Sequence[tuple[int, float]],
    n_folds: int | None,
    quiet: bool,
    **flags: Any,
) -> None:
    X, y = _read(data)
    flags["gamma"] = flags["gamma"] or 1 / max(X.shape[1] - 1, 1)
    machine = _machine(**flags, verbose=not quiet and sys.stderr.isatty())
    if machine.kernel == "precomputed":
        X, serials = _kernel_matrix(X)
    if _classifies(machine):
        labels, y = _classes(y)
        if len(labels) < 2:
            raise ValueError(f"{data} has only the class {labels[0]}; at least two are needed.")
    if isinstance(machine, SVC):
        machine.class_weight = _class_weight(weights, labels)
    if n_folds:
        _cross_validate(machine, X, y, n_folds)
        return
    machine.fit(X, y)
    lines = [] if quiet else list(_summary(machine, X, y))
    if _classifies(machine):
        machine.classes_ = labels
    elif flags["probability"]:
        errors = abs(y - _held_out(machine, X, y, LAPLACE_FOLDS))
        machine.probA_ = errors[errors <= OUTLIER * 2**0.5 * errors.mean()].mean(keepdims=True)
        lines.append(LAPLACE.format(*machine.probA_))
    if machine.kernel == "precomputed":
        machine._model.vectors = serials[machine.support_]
    save_libsvm_model(machine, model_file, zero_based=True)
    if not quiet:
        echo("\n".join(lines))


def _test_rows(machine: Any, path: str) -> tuple[Matrix, Floats]:
    """The rows and labels, with the rows or the machine widened to match the other."""
    X, y = _read(path)
    given = machine.kernel == "precomputed"
    X.resize(len(y), max(X.shape[1], machine.n_features_in_ + given))
    if given:
        X = X[:, 1 : machine.n_features_in_ + 1].toarray()
    widen(machine, X.shape[1])
    return X, y


def _with_probabilities(machine: KernelClassifier, X: Matrix) -> tuple[Array, list[str]]:
    """The predictions, and the lines of the output file."""
    chances = machine._probabilities(X)
    predictions = machine.classes_[chances.argmax(axis=1)]
    layout = " ".join(["%d", *["%g"] * len(machine.classes_)])
    rows = np.column_stack([predictions, chances]).tolist()
    title = " ".join(["labels", *map(str, machine.classes_)])
    return predictions, [title, *(layout % tuple(row) for row in rows)]


def predict(
    test_file: str, model_file: str, output_file: str, probability: int, quiet: bool
) -> None:
    machine, notes = read_model(model_file, zero_based=True, sort=False, bare=True)[0], []
    calibrated = len(getattr(machine, "probA_", ())) > 0
    if probability and not calibrated:
        raise ValueError("Model does not support probability estimates; train it with -b 1.")
    if calibrated and not probability:
        notes.append("Model supports probability estimates, but disabled in prediction.")
        machine.probA_ = np.empty(0)
    X, y = _test_rows(machine, test_file)
    if probability and _classifies(machine):
        predictions, lines = _with_probabilities(machine, X)
    else:
        predictions = machine.predict(X)
        lines = [f"{value:.17g}" for value in predictions.tolist()]
        notes += [LAPLACE.format(*machine.probA_)] if probability else []
    with writing(output_file) as stream:
        stream.write("\n".join([*lines, ""]).encode())
    if isinstance(machine, KernelRegressor):
        notes += [f"{score} (regression)" for score in _regression_scores(y, predictions)]
    else:
        right = np.count_nonzero(predictions == y)
        notes.append(f"Accuracy = {100 * right / len(y):g}% ({right}/{len(y)}) (classification)")
    if not quiet:
        echo("\n".join(notes))
