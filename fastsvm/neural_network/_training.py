"""One call's hold on a network: its parameters in one vector, and the rows to train them on."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsvm._blocks import row_blocks
from fastsvm._core import Rows, Worker
from fastsvm._epochs_core import Activation, Method, Network, Trainer
from fastsvm._typing import Array, Floats, Matrix

ROW_CYCLES = 100  # for reading a row and writing its outputs


class Examples(NamedTuple):
    X: Matrix
    targets: Array  # codes under softmax, else a byte for each row and output
    weights: Floats
    sample_weights: Floats  # without the classes' factors, for validation


@dataclass
class Recipe:
    """How to train; see `_engine/network.pyx`."""

    method: Method
    batch_size: int
    alpha: float
    beta_1: float = 0.0  # or the momentum
    beta_2: float = 0.0
    epsilon: float = 0.0
    dropout: float = 0.0
    seed: int = 0


def compile_network(
    coefs: list[Array], intercepts: list[Array], hidden: str, output: str
) -> Network:
    return Network(coefs, intercepts, Activation[hidden.upper()], Activation[output.upper()])


def forward_cycles(X: Matrix, coefs: list[Array]) -> float:
    """To run one row forward: a cycle takes 128 bytes of weights, or 32 for a sparse row."""
    inputs = 4 * X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]
    products = inputs * coefs[0].shape[1] + sum([coef.size for coef in coefs[1:]])
    return float(ROW_CYCLES + products * coefs[0].itemsize / 128)


def decide(outputs: Array, output: str) -> Array:
    """The targets that a network's outputs predict."""
    return outputs.argmax(axis=1) if output == "softmax" else np.greater(outputs, 0.5).view("u1")


class Training:
    """`coefs` and `intercepts` are views of `parameters`, which start unset."""

    def __init__(
        self, examples: Examples, units: list[int], dtype: Any, hidden: str, output: str
    ) -> None:
        self.examples, self.rows, self._units = examples, Rows(examples.X), units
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
            for block in row_blocks(coef.shape):
                coef[block] = random.uniform(-bound, bound, coef[block].shape)
            intercept[:] = random.uniform(-bound, bound, intercept.shape)

    def resume(self, coefs: list[Array], intercepts: list[Array]) -> None:
        if [coef.shape for coef in coefs] != [coef.shape for coef in self.coefs]:
            raise ValueError(
                f"The fitted layers have shapes {[coef.shape for coef in coefs]}, which "
                "hidden_layer_sizes or y no longer matches; fit afresh, without warm_start."
            )
        for own, given in zip(self.coefs + self.intercepts, [*coefs, *intercepts], strict=True):
            own[:] = given

    def trainer(self, recipe: Recipe, state: Array) -> Trainer:
        _, targets, weights, _ = self.examples
        return Trainer(self._network, self.rows, targets, weights, vars(recipe), state)

    def gradient(
        self, rows: Array, worker: Worker, *, alpha: float, dropout: float = 0
    ) -> tuple[float, Floats]:
        """The penalised mean loss on `rows`, and its gradient."""
        total = np.zeros_like(self.parameters)
        recipe = Recipe(Method.SUM, len(rows), alpha, dropout=dropout)
        loss, _ = self.trainer(recipe, total[None]).epoch(rows, worker)
        for slope, coef in zip(self.split(total)[0], self.coefs, strict=True):
            slope += alpha * coef
        return loss, np.divide(total, self.examples.weights[rows].sum(), dtype=np.float64)

    def accuracy(self, rows: Array, worker: Worker) -> float:
        guesses = decide(self._network.predict(self.rows, rows, worker), self._output)
        right = (guesses == self.examples.targets[rows]).reshape(len(rows), -1).all(axis=1)
        return float(np.average(right, weights=self.examples.sample_weights[rows]))
