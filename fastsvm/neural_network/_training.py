"""One call's hold on a network: its parameters in one vector, and the rows to train them on."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm import _core
from fastsvm._core import Activation, Method
from fastsvm._typing import Array, Floats, Matrix


class Examples(NamedTuple):
    X: Matrix
    targets: Array  # codes under softmax, else a byte for each row and output
    weights: Floats
    sample_weights: Floats  # without the classes' factors, for validation


def compile_network(
    coefs: list[Array], intercepts: list[Array], hidden: str, output: str
) -> _core.Network:
    return _core.Network(coefs, intercepts, Activation[hidden.upper()], Activation[output.upper()])


def forward_cycles(X: Matrix, coefs: list[Array]) -> float:
    """To run one row forward."""
    first = X.nnz / X.shape[0] * 4 if sp.issparse(X) else X.shape[1]
    products = first * coefs[0].shape[1] + sum([coef.size for coef in coefs[1:]])
    return float(100 + products * coefs[0].itemsize / 128)


def decide(outputs: Array, output: str) -> Array:
    """The targets that a network's outputs predict."""
    return outputs.argmax(axis=1) if output == "softmax" else np.greater(outputs, 0.5).view("u1")


class Training:
    """`coefs` and `intercepts` are views of `parameters`, which start unset."""

    def __init__(
        self, examples: Examples, units: list[int], dtype: Any, hidden: str, output: str
    ) -> None:
        self.examples, self.rows, self._units = examples, _core.Rows(examples.X), units
        self.parameters = np.empty(sum([(a + 1) * b for a, b in pairwise(units)]), dtype)
        self.coefs, self.intercepts = self.split(self.parameters)
        self._network = compile_network(self.coefs, self.intercepts, hidden, output)
        self._hidden, self._output = hidden, output

    def split(self, vector: Array) -> tuple[list[Array], list[Array]]:
        """Views of each layer's weights and bias in a vector of parameters."""
        layers = []
        for n_in, n_out in pairwise(self._units):
            layers.append(vector[: (n_in + 1) * n_out].reshape(n_in + 1, n_out))
            vector = vector[layers[-1].size :]
        return [layer[:-1] for layer in layers], [layer[-1] for layer in layers]

    def draw(self, random: np.random.RandomState) -> None:
        """Start from Glorot and Bengio's uniform weights, drawn in scikit-learn's order."""
        for coef, intercept in zip(self.coefs, self.intercepts, strict=True):
            bound = np.sqrt((2 if self._hidden == "logistic" else 6) / sum(coef.shape))
            coef[:] = random.uniform(-bound, bound, coef.shape)
            intercept[:] = random.uniform(-bound, bound, intercept.shape)

    def resume(self, coefs: list[Array], intercepts: list[Array]) -> None:
        if [coef.shape for coef in coefs] != [coef.shape for coef in self.coefs]:
            raise ValueError(
                f"The fitted layers have shapes {[coef.shape for coef in coefs]}, which "
                "hidden_layer_sizes or y no longer matches; fit afresh, without warm_start."
            )
        for own, given in zip(self.coefs + self.intercepts, [*coefs, *intercepts], strict=True):
            own[:] = given

    def epoch(self, order: Array, worker: _core.Worker, **settings: Any) -> tuple[float, int]:
        """Step through the rows `order`; return the mean loss, and how many there was time for."""
        _, targets, weights, _ = self.examples
        return self._network.train(self.rows, targets, weights, order, worker, **settings)

    def gradient(
        self, rows: Array, worker: _core.Worker, *, alpha: float, dropout: float = 0
    ) -> tuple[float, Floats]:
        """The penalised mean loss on `rows`, and its gradient."""
        total = np.zeros((1, len(self.parameters)), self.parameters.dtype)
        settings = {"batch_size": len(rows), "alpha": alpha, "dropout": dropout}
        loss, _ = self.epoch(rows, worker, method=Method.SUM, state=total, **settings)
        for slope, coef in zip(self.split(total[0])[0], self.coefs, strict=True):
            slope += alpha * coef
        return loss, np.divide(total[0], self.examples.weights[rows].sum(), dtype=np.float64)

    def accuracy(self, rows: Array, worker: _core.Worker) -> float:
        guesses = decide(self._network.predict(self.rows, rows, worker), self._output)
        right = (guesses == self.examples.targets[rows]).reshape(len(rows), -1).all(axis=1)
        return float(np.average(right, weights=self.examples.sample_weights[rows]))
