"""The perceptron, by iterative parameter mixing (McDonald, Hall and Mann, NAACL 2010).

In each epoch every partition learns from the same weights, and the results are averaged. On
separable rows that converges, but not to the weights that one machine would find.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastsvm import _core, _epochs
from fastsvm._input import as_classes, as_weights
from fastsvm._typing import Array, Floats, Matrix
from fastsvm.dask._partitions import Partitions, deal
from fastsvm.dask._tasks import alone, keep
from fastsvm.linear_model._online._learner import Examples, Learner, Ledger, Memory, Rule
from fastsvm.linear_model._online._perceptron import Perceptron

State = tuple[Floats, Floats, Memory]  # coef, intercept, and the rest


def _examples(block: Matrix, codes: Array, weights: Floats | None, factors: Floats) -> Examples:
    return Examples(_epochs.in_row_order(block), codes, weights, factors)


def _epoch(examples: Examples, order: Array, rule: Rule, rates: Floats, state: State) -> Any:
    learner = Learner(examples, rule, *state[:2], dict(state[2]))
    learner.ledger.rate[:] = rates
    with np.errstate(all="ignore"):
        alone(lambda worker: learner.epoch(order, worker))
        ledger, objective = learner.ledger, learner.objective()
        sums = [len(order) * objective, len(order) * ledger.loss, ledger.mistakes, ledger.updates]
        return np.array(sums), (*learner.finish(), learner.memory)


def _missed(examples: Examples, rows: Array, rule: Rule, state: State) -> Floats:
    learner = Learner(examples, rule, *state[:2], dict(state[2]))
    return alone(lambda worker: learner.missed_weight(rows, worker))


def _mean(values: Any) -> Any:
    return sum(values) / len(values)


class Mixer:
    """Takes the place of a `Learner`."""

    def __init__(self, X: Partitions, examples: Examples, rule: Rule, state: State) -> None:
        self.examples, self.rule, self.t = examples, rule, 1.0
        self._X, self._state, (_, codes, weights, factors) = X, state, examples
        self.used = np.ones(len(codes), bool) if weights is None else weights > 0
        self.ledger = Ledger(*np.zeros((len(Ledger._fields), len(state[1]))))
        self.ledger.rate[:] = rule.rate
        parts = zip(X.blocks, X.cut(codes), X.cut(weights), strict=True)
        self._parts = keep(X.task(_examples, *part, factors) for part in parts)

    @property
    def raw(self) -> Floats:
        return self._state[0]

    def _ask(self, function: Any, rows: Array, *shared: Any) -> list[Any]:
        dealt = deal(rows, self._X.starts)[0]
        return self._X.ask(function, [(self._parts[k], own, *shared) for k, own in dealt])

    def epoch(self, order: Array, worker: _core.Worker) -> None:
        # Averaging begins with an epoch, so that it begins in all partitions or in none.
        rule = replace(self.rule, average_from=1 if self.t >= self.rule.average_from else math.inf)
        ledger = self.ledger
        sums, states = zip(*self._ask(_epoch, order, rule, ledger.rate, self._state), strict=True)
        objective, loss, ledger.mistakes[:], ledger.updates[:] = np.sum(sums, axis=0)
        self._objective, ledger.loss[:] = objective / len(order), loss / len(order)
        coefs, intercepts, memories = zip(*states, strict=True)
        memory = {name: _mean([own[name] for own in memories]) for name in memories[0]}
        self.t += len(order)
        self._state = _mean(coefs), _mean(intercepts), memory | {"t": self.t}

    def has_diverged(self) -> bool:
        return not np.isfinite(self._state[2]["size"]).all()

    def objective(self) -> Floats:
        return self._objective

    def missed_weight(self, rows: Array, worker: _core.Worker) -> Floats:
        return np.sum(self._ask(_missed, rows, self.rule, self._state), axis=0)

    def finish(self) -> tuple[Floats, Floats]:
        return np.asfortranarray(self._state[0]), self._state[1]


def fit_by_mixing(model: Perceptron, X: Partitions, y: Any, sample_weight: Any) -> None:
    control = model._start()
    X.as_matrix(model, join=False)
    model.classes_, codes = as_classes(y, X.shape[0], model)
    coef, intercept = np.zeros(model._shape), np.zeros(model._shape[0])
    if model.warm_start and "coef_" in vars(model):
        coef = _epochs.starting_values("coef_", model._dense_coef(), coef.shape)
        intercept = model.intercept_
    weights = as_weights(sample_weight, len(codes))
    factors = _epochs.class_factors(model, model.classes_, codes, weights, chunk=False)
    given = None if sample_weight is None else weights
    examples = Examples(X.first, codes.astype(np.intc), given, factors)
    rule = model._rule(examples)
    rule.intercept_rate *= model.fit_intercept
    mixer: Any = Mixer(X, examples, rule, (coef, intercept, {}))
    model.__dict__.update(model._train(mixer, control, chunk=False))
    model.coef_, model.intercept_ = model._finish(mixer)
    model._memory = mixer._state[2]
