"""Dual coordinate ascent, for as long as it looks faster than Newton's method."""

import math

import numpy as np

from fastsvm import _linear_core
from fastsvm._linear_core import Kind
from fastsvm._typing import Floats
from fastsvm.linear_model._metric import gram_seconds
from fastsvm.linear_model._problem import (
    CALL_SECONDS,
    Batch,
    Limits,
    Result,
    check_finite,
    ratio,
)

VISIT_SECONDS = {Kind.MARGIN: 2e-8, Kind.LOGISTIC: 5e-8, Kind.SOFTMAX: 1e-7, Kind.WORST_RIVAL: 1e-7}
NEWTON_STEPS = {False: 7, True: 25}  # by whether the loss has a kink
DIAGONAL_PASSES = {False: 20, True: 40}  # in a Newton step that has no Gram matrix
# On tall data, ascent takes this many epochs and then more in proportion to C |x|².
FEWEST_EPOCHS, MORE_EPOCHS = 6, {"kinked": 10, "squared": 3, "logits": 0.5}
# A free intercept's column, squared, as a share of a row's squared length. It moves the intercept
# about this share of the way in an epoch, or more; a larger one slows the other weights.
STIFFNESS = 0.03


def epoch_seconds(batch: Batch) -> float:
    data = batch.data
    scattered = not data.sparse and not data.X.flags.c_contiguous
    visits = data.n_rows * VISIT_SECONDS[batch.objective.kind]
    return visits + (6 if scattered else 1.3) * (data.pass_seconds(batch.width) - CALL_SECONDS)


def epochs_worth_trying(batch: Batch) -> float:
    """As many as cost about what Newton's method would, or 0 if they stand no chance."""
    objective, data = batch.objective, batch.data
    if objective.l1 or not objective.l2 or data.remote:
        return 0
    one_pass, n_used = data.pass_seconds(batch.width), int(batch.used.sum())
    direction = min(gram_seconds(data, n_used), DIAGONAL_PASSES[objective.kinked] * one_pass)
    step = 6 * CALL_SECONDS + (4 * one_pass + direction) / batch.team.size**0.8
    epochs, needed = NEWTON_STEPS[objective.kinked] * step / epoch_seconds(batch), 0.0
    if data.n_rows > 2 * data.n_columns:
        stiffness = batch.masses.max() / data.n_rows * data.mean_square
        loss = "kinked" if objective.kinked else "squared" if objective.squared else "logits"
        needed = FEWEST_EPOCHS + MORE_EPOCHS[loss] * stiffness / batch.unit**objective.kinked
    return epochs if epochs > needed else 0


def ascend(batch: Batch, W: Floats, warm: bool, budget: float, limits: Limits) -> Result:
    """Start from the intercepts in W or, if it is `warm`, from the slopes at W; W changes."""
    objective, free = batch.objective, batch.objective.constant == math.inf
    stiffness = objective.constant * objective.constant
    if free:
        least = (
            10 * batch.unit**objective.kinked / batch.masses.min(where=batch.used, initial=math.inf)
        )
        stiffness = STIFFNESS * batch.data.mean_square + least
    U, z = np.zeros(batch.costs.shape), np.empty(batch.costs.shape)
    if warm:
        none, smoothing = np.zeros(1), np.array([batch.unit * objective.kinked])
        batch.losses.derive(batch.scores(W), None, none, U, smoothing, U, z, batch.worker)
        sums = batch.moments(U)[0]
        W[:-1], W[-1] = -sums[:-1], W[-1] if free else -stiffness * sums[-1]
    ascent = _linear_core.DualAscent(
        batch.data.rows, batch.losses, W, U, stiffness, free, limits.seed
    )
    stride, budget = 8 * CALL_SECONDS / epoch_seconds(batch), min(budget, limits.max_iter)
    history, value, caution = [(0.0, math.inf)], None, 1.0
    ascent.scales[:] = ratio(np.ones(1), batch.total(batch.masses) * batch.unit)
    while True:
        ascent.run(min(1.1 * ascent.epochs + stride, budget), limits.aim / caution, batch.worker)
        scales = ratio(np.ones(1), _least_objective(batch, U) if value is None else value)
        rough = ascent.gap * max(ratio(scales, ascent.scales).max(), 1e-3)
        ascent.scales[:] = np.where(scales > 0, scales, ascent.scales)
        check_finite(np.array(rough))
        (earlier, before), epochs = history[len(history) * 2 // 3], ascent.epochs
        history.append((epochs, rough))
        rate = math.log(before / rough) / max(epochs - earlier, 1e-9) if rough and before else 0
        expected = rough * math.exp(-min(max(rate, 0), 1.5))  # the estimate is half an epoch old
        slow = (
            epochs > budget / 4
            and rough > 10 * limits.aim
            and math.log(max(rough / limits.aim, 1)) > rate * budget
        )
        stop = limits.tick(rough) or slow or epochs >= budget
        if stop or expected * caution <= limits.aim:
            loss, slack = batch.assess(batch.scores(W, z), U)
            penalty = batch.penalty(W)
            stretch, value = batch.stretch(loss, penalty)
            slack += value - (loss + penalty)
            if free:
                slack += batch.total(stiffness / STIFFNESS * np.einsum("ij->j", U) ** 2)
            gap = ratio(np.maximum(slack, 0), value)
            check_finite(value + slack)
            if stop or gap.max() <= limits.aim:
                W *= stretch
                return Result(W, U, value, gap, min(math.ceil(epochs), limits.max_iter))
            caution = gap.max() / max(expected, 1e-300)


def _least_objective(batch: Batch, U: Floats) -> Floats:
    """About the objective at the optimum, or somewhat less, from the dual variables alone."""
    sizes = batch.total(np.einsum("ij->j", np.abs(U)))
    if batch.targets is not None:
        return sizes * batch.unit / 2
    return sizes * {Kind.LOGISTIC: 2, Kind.SOFTMAX: 1}.get(batch.objective.kind, 0.5)
