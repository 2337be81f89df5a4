"""What the learners that go by epochs share: parameters, the order of rows, and when to stop."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsvm import _parameters as rules
from fastsvm._blocks import row_blocks
from fastsvm._control import warn_unconverged
from fastsvm._epochs_core import permutation
from fastsvm._input import class_weights
from fastsvm._typing import Array, Floats, Matrix

# As in scikit-learn, an adaptive rate is divided by the first, down to the second.
SLOWING, LEAST_RATE = 5, 1e-6
RULES = {
    "alpha": rules.NON_NEGATIVE,
    "early_stopping": rules.BOOLEAN,
    "fit_intercept": rules.BOOLEAN,
    "max_iter": rules.integer_from(1),
    "n_iter_no_change": rules.integer_from(1),
    "shuffle": rules.BOOLEAN,
    "validation_fraction": rules.number("a number in (0, 1)", lambda value: 0 < value < 1),
}


def generator(random_state: Any) -> np.random.RandomState:
    """None is a fixed seed, so that runs repeat."""
    if isinstance(random_state, np.random.RandomState):
        return random_state
    return np.random.RandomState(random_state or 0)


def _draw_seed(random_state: Any) -> int:
    random, most = generator(random_state), 2**31 - 1
    random.randint(1, most)  # scikit-learn's first draw goes to another purpose
    return random.randint(most)


_known_seed = lru_cache(_draw_seed)  # making a generator outlasts a small chunk


def order_seed(random_state: Any) -> int:
    """Drawn and used as in scikit-learn's binary SGD, so that both learn the same model."""
    fixed = not isinstance(random_state, np.random.RandomState)
    return (_known_seed if fixed else _draw_seed)(random_state)


def orders(used: Array, seed: int | None) -> Iterator[Array]:
    """The rows of the mask `used` for one epoch after another, shuffled if there is a seed."""
    order, every = np.arange(len(used), dtype=np.intc), used.all()
    step = None if seed is None else permutation(len(used), seed)
    while True:
        order = order if step is None else order.take(step)
        yield order if every else order[used[order]]


def in_row_order(X: Matrix) -> Matrix:
    """A shuffled row of a column-major array costs a cache miss for each value, so copy it."""
    if sp.issparse(X) or abs(X.strides[1]) <= abs(X.strides[0]):
        return X
    owner = X
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if isinstance(owner, np.memmap):
        return X
    rows = np.empty(X.shape, X.dtype)
    for block in row_blocks(X.shape):
        rows[block] = X[block]
    return rows


def class_factors(
    estimator: Any, classes: Array, codes: Array, weights: Floats, *, chunk: bool
) -> Floats:
    """The weight of each class, for a whole fit or a `chunk` of one."""
    if estimator.class_weight is None:
        return np.ones(len(classes))
    if chunk and estimator.class_weight == "balanced":
        raise ValueError(
            "class_weight 'balanced' is not supported for partial_fit, which sees only part of y. "
            "Pass a dict, from sklearn.utils.compute_class_weight on a large sample."
        )
    totals = np.bincount(codes, weights, len(classes)).astype(float)
    factors = class_weights(estimator.class_weight, classes, totals)
    if not factors.any():
        raise ValueError("class_weight must contain at least one non-zero number.")
    return factors


def starting_values(name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    """The argument `name` of `fit`, whose first axis may be left out if it has length 1."""
    values = np.asarray(values, np.float64)
    if values.shape not in (shape, shape[1:] if shape[0] == 1 else shape):
        raise ValueError(f"Provided {name} does not match dataset: it must have shape {shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return values.reshape(shape)


@dataclass(slots=True)
class Patience:
    """Watches a cost that should keep falling."""

    tol: float
    best: float = math.inf
    strikes: int = 0

    def note(self, cost: float) -> int:
        """Returns how many epochs in a row have now failed to beat the best cost by `tol`."""
        self.strikes = self.strikes + 1 if cost > self.best - self.tol else 0
        if cost < self.best:
            self.best = cost
        return self.strikes


def warn_of_limit(estimator: Any, out_of_time: bool, advice: str = "") -> None:
    cause = f"it reached max_iter={estimator.max_iter}. {advice or 'Raise it, or scale X'}"
    if out_of_time:
        cause = "max_time ran out"
    warn_unconverged(f"{type(estimator).__name__} stopped before convergence: {cause}.")
