"""The course of a network's fit: epochs of Adam or SGD, or SciPy's L-BFGS."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from fastsvm._blas import one_blas_thread
from fastsvm._control import RunControl, warn_unconverged
from fastsvm._core import Worker
from fastsvm._epochs import LEAST_RATE, SLOWING, Patience, warn_of_limit
from fastsvm._epochs_core import Method
from fastsvm._typing import Array, Floats
from fastsvm.neural_network._training import Examples, Recipe, Training

AUTO_BATCH = 200  # as in scikit-learn


def batch_size(model: Any, n_rows: int) -> int:
    if model.solver == "lbfgs":
        return n_rows
    return min(AUTO_BATCH if model.batch_size == "auto" else int(model.batch_size), n_rows)


def run_lbfgs(model: Any, training: Training, control: RunControl, worker: Worker) -> None:
    rows = np.flatnonzero(training.examples.weights).astype(np.intc)

    def evaluate(parameters: Floats) -> tuple[float, Floats]:
        training.parameters[:] = parameters
        return training.gradient(rows, worker, alpha=model.alpha)

    def watch(intermediate_result: Any) -> None:
        model.n_iter_ += 1
        if control.tick(model.n_iter_ / model.max_iter, intermediate_result.fun):
            raise StopIteration

    options = {"maxfun": model.max_fun, "maxiter": model.max_iter, "gtol": model.tol}
    start, model.n_iter_ = training.parameters.astype(np.float64), 0
    with one_blas_thread():
        result = minimize(
            evaluate, start, method="L-BFGS-B", jac=True, callback=watch, options=options
        )
    training.parameters[:], model.loss_ = result.x, float(result.fun)
    if control.time_left < 0 or (result.status and model.n_iter_ >= model.max_iter):
        warn_of_limit(model, control.time_left < 0)
    elif result.status and math.isfinite(model.loss_):
        cause = "it reached max_fun" if result.status == 1 else "its line search failed"
        warn_unconverged(f"MLPClassifier stopped before convergence: {cause}. Scale X.")


def _hold_out(model: Any, examples: Examples, random: np.random.RandomState) -> tuple[Array, Array]:
    """Rows to train on and to validate with; as in scikit-learn, two classes are stratified."""
    targets, weights = examples.targets, examples.sample_weights
    splitter = StratifiedShuffleSplit if model.n_outputs_ == 1 else ShuffleSplit
    splits = splitter(1, test_size=model.validation_fraction, random_state=random)
    train, held = (rows.astype(np.intc) for rows in next(splits.split(targets, targets)))
    if len(held) < 2 or not weights[held].any():
        raise ValueError(
            "The validation set is too small. Increase 'validation_fraction' or the size of "
            "your dataset."
        )
    return train, held


class Descent:
    """Epochs of Adam or SGD, which also keep the model's record. A `chunk` gets one epoch."""

    def __init__(
        self, model: Any, training: Training, random: np.random.RandomState, *, chunk: bool
    ) -> None:
        self._model, self._training, self._random, self._chunk = model, training, random, chunk
        weights = training.examples.weights
        order = np.arange(len(weights), dtype=np.intc)
        if model.early_stopping:
            order, self._held = _hold_out(model, training.examples, random)
        self._order = order[weights[order] > 0]
        if not len(self._order):
            raise ValueError("No row that is left to train on has a positive weight.")
        self._moments, rate, n_steps = self._optimiser()
        self._trainer = training.trainer(self._recipe(), self._moments)
        self._trainer.rate, self._trainer.n_steps = rate, n_steps
        self._patience = Patience(model.tol, self._least_cost(), model._strikes)
        self._losses: list[float] = []
        self._scores: list[float] = []
        self._best_parameters: Array | None = None

    def _optimiser(self) -> tuple[Array, float, int]:
        """Its moments, its rate and its steps so far. Only a chunk goes on from earlier ones."""
        model, parameters = self._model, self._training.parameters
        n_moments = 2 if model.solver == "adam" else 1
        if self._chunk and model._optimiser and len(model._optimiser[0]) == n_moments:
            moments, rate, n_steps = model._optimiser
            return np.array(moments), rate, n_steps
        return np.zeros((n_moments, len(parameters)), parameters.dtype), model.learning_rate_init, 0

    def _recipe(self) -> Recipe:
        model = self._model
        recipe = Recipe(Method.ADAM, batch_size(model, len(self._order)), model.alpha)
        if model.solver == "adam":
            recipe.beta_1, recipe.beta_2, recipe.epsilon = model.beta_1, model.beta_2, model.epsilon
        else:
            recipe.method = Method.NESTEROV if model.nesterovs_momentum else Method.MOMENTUM
            recipe.beta_1 = model.momentum
        if model.dropout:
            recipe.dropout, recipe.seed = model.dropout, self._random.randint(2**31)
        return recipe

    def _least_cost(self) -> float:
        """Of earlier calls. The cost is the loss, or under early stopping minus the accuracy."""
        loss, score = self._model.best_loss_, self._model.best_validation_score_
        if self._model.early_stopping:
            return math.inf if score is None else -score
        return math.inf if loss is None else loss

    def run(self, control: RunControl, worker: Worker) -> None:
        model, converged = self._model, False
        for epoch in range(1, 2 if self._chunk else model.max_iter + 1):
            if model.shuffle:
                self._order = self._order.take(self._random.permutation(len(self._order)))
            model.loss_, seen = self._trainer.epoch(self._order, worker)
            if not math.isfinite(model.loss_):
                return
            model.t_ += seen
            self._losses.append(model.loss_)
            converged = self._adapt(self._validate(worker) if model.early_stopping else model.loss_)
            if control.tick(epoch / model.max_iter, model.loss_) or converged:
                break
        self._record()
        if control.time_left < 0 or not (converged or self._chunk):
            warn_of_limit(model, control.time_left < 0)

    def _validate(self, worker: Worker) -> float:
        """The cost on the held-out rows. The parameters are kept if it is the least so far."""
        score = self._training.accuracy(self._held, worker)
        self._scores.append(score)
        if -score < self._patience.best:
            self._best_parameters = self._training.parameters.copy()
        return -score

    def _adapt(self, cost: float) -> bool:
        """Set the next epoch's rate, and return whether learning has stalled for good."""
        model, trainer = self._model, self._trainer
        schedule = model.learning_rate if model.solver == "sgd" else "constant"
        if schedule == "invscaling":
            trainer.rate = model.learning_rate_init * (model.t_ + 1.0) ** -model.power_t
        if self._patience.note(cost) <= model.n_iter_no_change:
            return False
        if schedule != "adaptive" or trainer.rate <= LEAST_RATE:
            return True
        trainer.rate /= SLOWING
        self._patience.strikes = 0
        return False

    def _record(self) -> None:
        model = self._model
        if model.early_stopping:
            model.validation_scores_ = [*(model.validation_scores_ or []), *self._scores]
            model.best_validation_score_ = -self._patience.best
        else:
            model.best_loss_ = self._patience.best
        if self._best_parameters is not None:
            self._training.parameters[:] = self._best_parameters
        model.n_iter_, model.loss_curve_ = len(self._losses), model.loss_curve_ + self._losses
        model._optimiser = self._moments, self._trainer.rate, self._trainer.n_steps
        model._strikes = self._patience.strikes
