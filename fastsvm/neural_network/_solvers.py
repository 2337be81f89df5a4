"""The course of a network's fit: epochs of Adam or SGD, or SciPy's L-BFGS."""

import math
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from fastsvm import _core
from fastsvm._blas import one_blas_thread
from fastsvm._control import RunControl, warn_unconverged
from fastsvm._core import Method
from fastsvm._epochs import LEAST_RATE, SLOWING, Patience, warn_of_limit
from fastsvm._typing import Array, Floats
from fastsvm.neural_network._training import Examples, Training

AUTO_BATCH = 200


def batch_size(model: Any, n_rows: int) -> int:
    if model.solver == "lbfgs":
        return n_rows
    return min(AUTO_BATCH if model.batch_size == "auto" else int(model.batch_size), n_rows)


def run_lbfgs(model: Any, training: Training, control: RunControl, worker: _core.Worker) -> None:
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


def _optimiser(model: Any, training: Training, chunk: bool) -> tuple[Array, float, int]:
    """Its moments, its rate and its steps so far. Only a chunk goes on from earlier ones."""
    n_moments = 2 if model.solver == "adam" else 1
    if chunk and model._optimiser and len(model._optimiser[0]) == n_moments:
        moments, rate, n_steps = model._optimiser
        return np.array(moments), rate, n_steps
    moments = np.zeros((n_moments, len(training.parameters)), training.parameters.dtype)
    return moments, model.learning_rate_init, 0


def run_epochs(
    model: Any,
    training: Training,
    control: RunControl,
    random: np.random.RandomState,
    chunk: bool,
    worker: _core.Worker,
) -> None:
    """Set the model's record of epochs too. A `chunk` gets one epoch."""
    weights, adam = training.examples.weights, model.solver == "adam"
    order, best = np.arange(len(weights), dtype=np.intc), None
    if model.early_stopping:
        order, held = _hold_out(model, training.examples, random)
    order = order[weights[order] > 0]
    if not len(order):
        raise ValueError("No row that is left to train on has a positive weight.")
    moments, rate, n_steps = _optimiser(model, training, chunk)
    momentum = Method.NESTEROV if model.nesterovs_momentum else Method.MOMENTUM
    settings = {
        "batch_size": batch_size(model, len(order)),
        "method": Method.ADAM if adam else momentum,
        "beta_1": model.beta_1 if adam else model.momentum,
        "seed": random.randint(2**31) if model.dropout else 0,
        "state": moments,
    } | {name: getattr(model, name) for name in ("alpha", "beta_2", "epsilon", "dropout")}
    record, sign = ("best_validation_score_", -1) if model.early_stopping else ("best_loss_", 1)
    so_far = getattr(model, record)
    patience = Patience(model.tol, math.inf if so_far is None else sign * so_far, model._strikes)
    losses, scores, stopped = [], [], False
    for epoch in range(1, 2 if chunk else model.max_iter + 1):
        if model.shuffle:
            order = order.take(random.permutation(len(order)))
        model.loss_, seen = training.epoch(order, worker, rate=rate, n_steps=n_steps, **settings)
        if not math.isfinite(model.loss_):
            return
        model.t_, n_steps = model.t_ + seen, n_steps + math.ceil(seen / settings["batch_size"])
        losses.append(model.loss_)
        if model.early_stopping:
            scores.append(training.accuracy(held, worker))
            best = training.parameters.copy() if -scores[-1] < patience.best else best
        if not adam and model.learning_rate == "invscaling":
            rate = model.learning_rate_init * (model.t_ + 1.0) ** -model.power_t
        if patience.note(-scores[-1] if scores else model.loss_) > model.n_iter_no_change:
            stopped = adam or model.learning_rate != "adaptive" or rate <= LEAST_RATE
            if not stopped:
                rate, patience.strikes = rate / SLOWING, 0
        if control.tick(epoch / model.max_iter, model.loss_) or stopped:
            break
    if model.early_stopping:
        model.validation_scores_ = [*(model.validation_scores_ or []), *scores]
        if best is not None:
            training.parameters[:] = best
    setattr(model, record, sign * patience.best)
    model.n_iter_, model.loss_curve_ = len(losses), model.loss_curve_ + losses
    model._optimiser, model._strikes = (moments, rate, n_steps), patience.strikes
    if control.time_left < 0 or not (stopped or chunk):
        warn_of_limit(model, control.time_left < 0)
