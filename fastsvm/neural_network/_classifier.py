"""The multi-layer perceptron."""

import math
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fastsvm import _epochs
from fastsvm import _parameters as rules
from fastsvm._control import RunControl, all_or_nothing
from fastsvm._core import Rows, Team
from fastsvm._input import (
    as_classes,
    as_indicator,
    as_matrix,
    as_weights,
    chunk_classes,
    require_fitted,
)
from fastsvm._inspection import all_finite
from fastsvm._resources import memory_limit, threads_for
from fastsvm._typing import Array, Matrix, MatrixLike
from fastsvm.neural_network import _solvers
from fastsvm.neural_network._training import (
    Examples,
    Training,
    compile_network,
    decide,
    forward_cycles,
)

BELOW_ONE = rules.number("a number in [0, 1)", lambda value: 0 <= value < 1)
RULES = _epochs.RULES | {
    "activation": rules.one_of("identity", "logistic", "tanh", "relu"),
    "batch_size": rules.one_of("auto") | rules.integer_from(1),
    "beta_1": BELOW_ONE,
    "beta_2": BELOW_ONE,
    "dropout": BELOW_ONE,
    "epsilon": rules.POSITIVE,
    "hidden_layer_sizes": rules.ARRAY | rules.integer_from(1),
    "learning_rate": rules.one_of("constant", "invscaling", "adaptive"),
    "learning_rate_init": rules.POSITIVE,
    "max_fun": rules.integer_from(1),
    "momentum": rules.FRACTION,
    "n_iter_no_change": rules.integer_from(1) | rules.number("inf", lambda n: n == math.inf),
    "nesterovs_momentum": rules.BOOLEAN,
    "power_t": rules.NON_NEGATIVE,
    "solver": rules.one_of("adam", "sgd", "lbfgs"),
    "tol": rules.NON_NEGATIVE,
    "validation_fraction": BELOW_ONE,
}
# Of a batch's forward pass: with less, a thread's gain goes on fetching the others' numbers.
CYCLES_PER_THREAD = 4e4
MAX_CHUNK = 512  # rows that the threads share at a time, as in `_engine/network.pyx`
FEWEST_EPOCHS = 10  # that a fit is expected to take, when its threads are counted


class MLPClassifier(ClassifierMixin, BaseEstimator):
    """Fully connected layers that minimise the log loss, in float32 if X is and else in float64.

    `y` may also have a column of 0 and 1 for each of several labels.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(100,)
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
    alpha : float, default=1e-4
        A batch's summed loss is penalised by alpha / 2 times the squares of the weights.
    batch_size : int or "auto", default="auto"
        "auto" is 200 rows. L-BFGS takes all the rows.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For SGD. "invscaling" divides by the rows seen to the `power_t`, after each epoch.
        "adaptive" divides by 5 whenever learning stalls.
    learning_rate_init : float, default=1e-3
    power_t : float, default=0.5
    max_iter : int, default=200
        The most epochs, or iterations of L-BFGS.
    shuffle : bool, default=True
    random_state : int, RandomState or None, default=None
        Seeds the weights, the order of rows, dropout and validation. None is a fixed seed.
    tol : float, default=1e-4
        Stop when the loss has not fallen by this for more than `n_iter_no_change` epochs.
        L-BFGS stops when no slope is larger.
    verbose : bool or int, default=False
        Show a progress bar, with the loss, on standard error.
    warm_start : bool, default=False
        Let `fit` start from the last weights.
    momentum : float, default=0.9
    nesterovs_momentum : bool, default=True
    early_stopping : bool, default=False
        Apply `tol` to the accuracy on the share `validation_fraction` of the rows, held out,
        and keep the best epoch's weights. For Adam and SGD.
    validation_fraction : float, default=0.1
    beta_1, beta_2, epsilon : float, default=0.9, 0.999, 1e-8
        Of Adam.
    n_iter_no_change : int, default=10
    max_fun : int, default=15000
        The most evaluations of the loss by L-BFGS.
    dropout : float, default=0.0
        The share of hidden units to leave out for each row in training. For Adam and SGD.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each class's rows.
    n_jobs : int or None, default=None
        Threads. None is every core that the process may use.
    max_time : float or None, default=None
        Seconds, after which learning stops with a warning.

    Attributes
    ----------
    coefs_, intercepts_ : list of arrays
        Each layer's weights, by input and output, and its bias.
    loss_, best_loss_, loss_curve_, validation_scores_, best_validation_score_
        The last and the least loss of an epoch, and the record of all.
    classes_, n_features_in_, feature_names_in_, n_iter_, t_, n_layers_, n_outputs_
    out_activation_ : {"softmax", "logistic"}
    """

    hidden_layer_sizes: Any
    activation: str
    solver: str
    random_state: Any
    verbose: int
    warm_start: bool
    early_stopping: bool
    dropout: float
    class_weight: Any
    n_jobs: int | None
    max_time: float | None

    classes_: Array
    coefs_: list[Array]
    intercepts_: list[Array]
    loss_: float
    n_outputs_: int
    out_activation_: str

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        class_weight: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        rules.store_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: MatrixLike, y: Any, sample_weight: Any = None) -> Self:
        """Train on rows `X` with labels `y`. A row counts in its batch by its weight."""
        return self._fit(X, y, sample_weight, None, chunk=False)

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit is only available for the solvers 'adam' and 'sgd'.")
        return True

    @available_if(_is_stochastic)
    def partial_fit(
        self, X: MatrixLike, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> Self:
        """Go on training, for one epoch of `X`. The first call lists all the `classes`."""
        if self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        return self._fit(X, y, sample_weight, classes, chunk=True)

    def predict(self, X: MatrixLike) -> Array:
        """The most probable class, or 1 for each label that is more probable than not."""
        winners = decide(self._outputs(X), self.out_activation_)
        if self.out_activation_ == "logistic" and self.n_outputs_ > 1:
            return sp.csr_array(winners, dtype=int) if self._sparse_y else winners.astype(int)
        return self.classes_.take(winners.ravel())

    def predict_proba(self, X: MatrixLike) -> Array:
        """The probability of each class or label, in the order of `classes_`."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if self.n_outputs_ == 1 else outputs

    def predict_log_proba(self, X: MatrixLike) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _outputs(self, X: MatrixLike) -> Array:
        require_fitted(self, "coefs_")
        X = as_matrix(X, self, reset=False)
        dtype = np.float32 if X.dtype == self.coefs_[0].dtype == np.float32 else np.float64
        coefs = [np.ascontiguousarray(coef, dtype) for coef in self.coefs_]
        intercepts = [np.ascontiguousarray(intercept, dtype) for intercept in self.intercepts_]
        network = compile_network(coefs, intercepts, self.activation, self.out_activation_)
        with Team(threads_for(X.shape[0] * forward_cycles(X, coefs), self.n_jobs)) as team:
            outputs = team.run(partial(network.predict, Rows(X), None))
        if not all_finite(outputs):
            raise ValueError("The network overflows on X, whose values are too large.")
        return outputs

    @all_or_nothing
    def _fit(self, X: MatrixLike, y: Any, sample_weight: Any, classes: Any, *, chunk: bool) -> Self:
        rules.check_parameters(self, RULES)
        if self.dropout and self.solver == "lbfgs":
            raise ValueError("dropout needs the solver 'adam' or 'sgd', not 'lbfgs'.")
        name = type(self).__name__
        control = RunControl(name, max_time=self.max_time, verbose=self.verbose, measure="loss")
        resume = "coefs_" in vars(self) and (chunk or self.warm_start)
        X = as_matrix(X, self, reset=not resume)
        known = self._last_layer() if resume else None
        examples = self._examples(X, y, sample_weight, classes, chunk=chunk)
        if known and known != self._last_layer():
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {known[0]}, `y` has {self.classes_}."
            )
        dtype = self.coefs_[0].dtype if resume else np.dtype("f4" if X.dtype == "f4" else "f8")
        units = self._units(X.shape[1], dtype.itemsize)
        training = Training(examples, units, dtype, self.activation, self.out_activation_)
        random = _epochs.generator(self.random_state)
        if resume:
            training.resume(self.coefs_, self.intercepts_)
        else:
            training.draw(random)
            self._start_record()
        n_threads = self._threads(X, training.coefs, chunk)
        with np.errstate(all="ignore"), control.team(n_threads) as team:
            if self.solver == "lbfgs":
                team.run(partial(_solvers.run_lbfgs, self, training, control))
            else:
                descent = _solvers.Descent(self, training, random, chunk=chunk)
                team.run(partial(descent.run, control))
        if not (math.isfinite(self.loss_) and all_finite(training.parameters)):
            raise ValueError(
                "Solver produced non-finite parameter weights. Scale the columns of X, or lower "
                "learning_rate_init."
            )
        self.coefs_, self.intercepts_ = training.coefs, training.intercepts
        self.n_layers_ = len(units)
        return self

    def _start_record(self) -> None:
        self.t_, self._strikes, self._optimiser = 0, 0, None
        self.loss_curve_: list[float] = []
        self.best_loss_ = self.validation_scores_ = self.best_validation_score_ = None

    def _last_layer(self) -> tuple[list[Any], int, str]:
        return self.classes_.tolist(), self.n_outputs_, self.out_activation_

    def _examples(
        self, X: Matrix, y: Any, sample_weight: Any, classes: Any, *, chunk: bool
    ) -> Examples:
        """Also set what `y` decides: the classes and the last layer."""
        weights = sample_weights = as_weights(sample_weight, X.shape[0])
        labels = as_indicator(y, X.shape[0])
        if labels is not None:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one class for each row, not several labels.")
            self.classes_, targets = np.arange(labels.shape[1]), labels.toarray().view("u1")
        else:
            if chunk:
                self.classes_, codes = chunk_classes(y, X.shape[0], classes, self)
            else:
                self.classes_, codes = as_classes(y, X.shape[0], self)
            factors = _epochs.class_factors(self, self.classes_, codes, weights, chunk=chunk)
            weights = weights * factors[codes]
            targets = codes.astype(np.intc) if len(factors) > 2 else codes.astype("u1")[:, None]
        self.out_activation_ = "softmax" if targets.ndim == 1 else "logistic"
        self.n_outputs_ = len(self.classes_) if targets.ndim == 1 else targets.shape[1]
        self._sparse_y = sp.issparse(y)
        return Examples(_epochs.in_row_order(X), targets, weights, sample_weights)

    def _units(self, n_columns: int, itemsize: int) -> list[int]:
        sizes = self.hidden_layer_sizes
        sizes = [sizes] if isinstance(sizes, Integral) else list(sizes)
        if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
            raise ValueError(f"hidden_layer_sizes must be > 0 and whole, got {sizes}.")
        units = [n_columns, *map(int, sizes), self.n_outputs_]
        n_weights = sum(n_in * n_out for n_in, n_out in pairwise(units))
        if 3 * itemsize * n_weights > memory_limit():  # with Adam's two moments
            raise ValueError(f"Layers of {units} units exceed memory; lower hidden_layer_sizes.")
        return units

    def _threads(self, X: Matrix, coefs: list[Array], chunk: bool) -> int:
        """As many as both the whole fit and each of its steps can keep busy."""
        n_rows = min(_solvers.batch_size(self, X.shape[0]), MAX_CHUNK)
        step = n_rows * forward_cycles(X, coefs) + sum([coef.nbytes for coef in coefs]) / 8
        n_steps = X.shape[0] / n_rows * (1 if chunk else FEWEST_EPOCHS)
        in_all = 3 * step * n_steps  # going back takes twice as long as going forward
        return max(1, min(threads_for(in_all, self.n_jobs), int(step / CYCLES_PER_THREAD)))
