"""svm-train and svm-predict, with the output of LIBSVM's own programs.

As there, a column's number is its index in the file, so column 0 is usually empty.
"""

import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from click import echo
from sklearn.base import clone, is_classifier, is_regressor

from fastsvm._typing import Array, Floats, Matrix
from fastsvm._voting import pair_list
from fastsvm.io import load_svmlight_file, save_libsvm_model
from fastsvm.io._header import whole_labels
from fastsvm.io._libsvm import KERNELS, MACHINES, read_model
from fastsvm.io._streams import writing
from fastsvm.svm import SVC, SVR, NuSVC, NuSVR
from fastsvm.svm._coefficients import widen

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={:g}"
)
LAPLACE_FOLDS = 5
OUTLIER = 5  # standard deviations, beyond which an error does not count towards sigma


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
    order = order[np.argsort(y[order], kind="stable")] if is_classifier(machine) else order
    predictions = np.empty_like(y)
    for fold in range(min(n_folds, len(y))):
        test = order[fold::n_folds]
        rest = np.delete(np.arange(len(y)), test)
        rows = X[:, rest] if machine.kernel == "precomputed" else X
        if is_classifier(machine) and np.ptp(y[rest]) == 0:
            predictions[test] = y[rest[0]]
        else:
            predictions[test] = clone(machine).fit(rows[rest], y[rest]).predict(rows[test])
    return predictions


def _regression_scores(y: Floats, predictions: Floats) -> list[str]:
    a, b = y - y.mean(), predictions - predictions.mean()
    with np.errstate(invalid="ignore"):
        return [
            f"Mean squared error = {np.square(y - predictions).mean():g}",
            f"Squared correlation coefficient = {(a @ b) ** 2 / (a @ a) / (b @ b):g}",
        ]


def _tube(machine: NuSVR, X: Matrix, y: Floats) -> float:
    """The epsilon that nu led to: the error of the free support vectors."""
    if not (terms := machine._model.weights).nnz:
        return 0.0
    row = machine.support_[terms.col[abs(terms.data).argmin()], None]
    return float(abs(machine.predict(X[row]) - y[row])[0])


def _summary(machine: Any, X: Matrix, y: Array) -> Iterator[str]:
    """What LIBSVM prints about each problem that it has solved."""
    terms, classifier = machine._model.weights.tocsr(), is_classifier(machine)
    sizes = np.bincount(y) if classifier else np.array([len(y), 0])
    factors = machine.class_weight_ if classifier else np.ones(2)
    flip = -1 if classifier and len(sizes) == 2 else 1
    for k, (first, second) in enumerate(pair_list(len(sizes))):
        coef, limit = flip * terms.data[terms.indptr[k] : terms.indptr[k + 1]], machine._limits[k]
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
            warnings.warn(f"class label {label} specified in weight is not found", stacklevel=1)
        factors[labels == label] *= weight
    return dict(enumerate(factors.tolist()))


def _machine(kind: int, kernel: int, cost: float, probability: int, **settings: Any) -> Any:
    machine = list(MACHINES.values())[kind]()
    if probability and not (is_classifier(machine) or is_regressor(machine)):
        raise ValueError("A one-class model has no probabilities; leave out -b 1.")
    settings |= {"kernel": list(KERNELS.values())[kernel][0], "C": cost, "break_ties": False}
    settings |= {"probability": bool(probability), "shrinking": bool(settings["shrinking"])}
    return machine.set_params(**{k: v for k, v in settings.items() if k in vars(machine)})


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
    if is_classifier(machine):
        labels, y = _classes(y)
        if len(labels) < 2:
            raise ValueError(f"{data} has only the class {labels[0]}; at least two are needed.")
    if isinstance(machine, SVC):
        machine.set_params(class_weight=_class_weight(weights, labels))
    if n_folds:
        predictions = _held_out(machine, X, y, n_folds)
        scores = [f"Accuracy = {100 * np.mean(predictions == y):g}%"]
        for score in _regression_scores(y, predictions) if is_regressor(machine) else scores:
            echo(f"Cross Validation {score}")
        return
    machine.fit(X, y)
    lines = [] if quiet else list(_summary(machine, X, y))
    if is_classifier(machine):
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


def predict(
    test_file: str, model_file: str, output_file: str, probability: int, quiet: bool
) -> None:
    machine, notes = read_model(model_file, zero_based=True, sort=False)[0], []
    if len(getattr(machine, "probA_", ())) < probability:
        raise ValueError("Model does not support probability estimates; train it with -b 1.")
    if len(getattr(machine, "probA_", ())) and not probability:
        notes.append("Model supports probability estimates, but disabled in prediction.")
        machine.probA_ = np.empty(0)
    X, y = _read(test_file)
    given = machine.kernel == "precomputed"
    X.resize(len(y), max(X.shape[1], machine.n_features_in_ + given))
    X = X[:, 1 : machine.n_features_in_ + 1].toarray() if given else X
    widen(machine, X.shape[1])
    if probability and is_classifier(machine):
        chances = machine.predict_proba(X)
        predictions = machine.classes_[chances.argmax(axis=1)]
        layout = " ".join(["%d", *["%g"] * len(machine.classes_)])
        lines = [" ".join(["labels", *map(str, machine.classes_)])]
        lines += [layout % tuple(row) for row in np.column_stack([predictions, chances]).tolist()]
    else:
        predictions = machine.predict(X)
        lines = [f"{value:.17g}" for value in predictions.tolist()]
        notes += [LAPLACE.format(*machine.probA_)] if probability else []
    with writing(output_file) as stream:
        stream.write("\n".join([*lines, ""]).encode())
    if is_regressor(machine):
        notes += [f"{score} (regression)" for score in _regression_scores(y, predictions)]
    else:
        right = np.count_nonzero(predictions == y)
        notes.append(f"Accuracy = {100 * right / len(y):g}% ({right}/{len(y)}) (classification)")
    if not quiet:
        echo("\n".join(notes))
