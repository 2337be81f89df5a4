"""The course of an online fit, whole or by chunks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import StratifiedShuffleSplit

from fastsvm import _epochs
from fastsvm import _parameters as rules
from fastsvm._control import RunControl, all_or_nothing
from fastsvm._core import Worker
from fastsvm._input import as_classes, as_matrix, as_weights, chunk_classes, require_finite
from fastsvm._inspection import all_finite
from fastsvm._resources import threads_for
from fastsvm._sparse import dense
from fastsvm._typing import Array, Floats, Matrix, MatrixLike
from fastsvm.linear_model._base import LinearClassifier
from fastsvm.linear_model._online._learner import Examples, Learner, Memory, Rule
from fastsvm.linear_model._online._progress import Progress

RULES = _epochs.RULES | {
    "average": rules.BOOLEAN | rules.integer_from(0),
    "eta0": rules.POSITIVE,
    "l1_ratio": rules.FRACTION | rules.NONE,
    "penalty": rules.one_of("l2", "l1", "elasticnet") | rules.NONE,
    "tol": rules.NON_NEGATIVE | rules.NONE,
}
DENSITY_ROWS = 32  # few, so that a stream's first chunk mostly gives what a whole fit does
FEW_WEIGHTS = 8192  # are copied whole sooner than a chunk's own are picked out
FEWEST_EPOCHS = 5  # that a fit is expected to take, when its threads are counted

Records = dict[str, list[Any]]  # by attribute, an entry for each epoch


def density(X: Matrix) -> float:
    """The share of entries that are not zero in the first rows, whatever their storage.

    It is at least one for each row, since a stream may open with an empty one.
    """
    n_rows = min(DENSITY_ROWS, X.shape[0])
    values = X.data[: X.indptr[n_rows]] if sp.issparse(X) else X[:n_rows]
    return max(int(np.count_nonzero(values)) / n_rows, 1) / int(X.shape[1])


def penalised(rule: Rule, model: Any) -> Rule:
    """`rule`, with the model's `penalty`, `alpha`, `l1_ratio` and `average`."""
    if model.penalty is not None:
        share = {"l2": 0, "l1": 1, "elasticnet": model.l1_ratio}[model.penalty]
        if share is None:
            raise ValueError("l1_ratio must be set when penalty is 'elasticnet'.")
        rule.l1, rule.l2 = model.alpha * share, model.alpha * (1 - share)
    rule.average_from = float(model.average or math.inf)
    return rule


def _used_columns(X: Any) -> tuple[Array, Any]:
    """The columns that have entries and one that has none; and X on those alone."""
    used = np.zeros(X.shape[1], bool)
    used[X.indices] = True
    columns = np.flatnonzero(used)
    places = np.empty(X.shape[1], np.intc)
    places[columns] = np.arange(len(columns))
    narrow = X.data, places.take(X.indices), X.indptr
    return np.append(columns, used.argmin()), sp.csr_array(narrow, (X.shape[0], len(columns) + 1))


def _is_editable(table: Any) -> bool:
    return type(table) is np.ndarray and table.dtype == np.float64 and table.flags.writeable


class OnlineClassifier(LinearClassifier, ABC):
    """A subclass gives the update rule, and may change when learning stops."""

    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    random_state: Any
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    class_weight: Any
    warm_start: bool
    max_time: float | None

    _rules: ClassVar[dict[str, rules.Rule]] = RULES
    _records: tuple[str, ...] = ("loss_curve_", "mistakes_")
    _memory: Memory

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from `X` in epochs, from the given weights on. A row's weight scales its step."""
        control = self._start()
        X = as_matrix(X, self, reset=True, finite=False)
        classes, codes = as_classes(y, X.shape[0], self)
        if self.warm_start and "coef_" in vars(self):
            coef_init = self._dense_coef() if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        self.classes_, self._memory = classes, {}
        if coef_init is not None:
            coef_init = _epochs.starting_values("coef_init", coef_init, self._shape)
        if intercept_init is not None:
            shape = self._shape[:1]
            intercept_init = _epochs.starting_values("intercept_init", intercept_init, shape)
        examples = self._examples(X, codes, sample_weight, chunk=False)
        learner = self._learner(examples, self._rule(examples), coef_init, intercept_init)
        records = self._train(learner, control, chunk=False)
        self.coef_, self.intercept_ = self._finish(learner)
        self.__dict__.update(records)
        return self

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Go on learning, for one epoch of `X`. The first call lists all the `classes`."""
        control = self._start()
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit.")
        first = "classes_" not in vars(self)
        X = as_matrix(X, self, reset=first, finite=False)
        self.classes_, codes = chunk_classes(y, X.shape[0], classes, self)
        self._memory = dict(vars(self).get("_memory", {}))
        examples = self._examples(X, codes, sample_weight, chunk=True)
        rule = self._rule(examples)
        if not first and self._is_narrow(X, rule):
            records = self._learn_in_place(examples, rule, control)
        else:
            start = (None, None) if first else (self._dense_coef(), self.intercept_)
            learner = self._learner(examples, rule, *start)
            records = self._train(learner, control, chunk=True)
            self.coef_, self.intercept_ = self._finish(learner)
        for name, record in records.items():
            self.__dict__.setdefault(name, []).extend(record)
        return self

    def _is_narrow(self, X: Matrix, rule: Rule) -> bool:
        """Whether the chunk leaves most weights as they are, but for a common factor."""
        if not sp.issparse(X) or 2 * X.nnz >= X.shape[1] or math.prod(self._shape) < FEW_WEIGHTS:
            return False
        if rule.average_from < math.inf or "frame" in self._memory:
            return False
        return _is_editable(self.coef_) and (not rule.l1 or _is_editable(self._memory.get("paid")))

    def _learn_in_place(self, examples: Examples, rule: Rule, control: RunControl) -> Records:
        """Learn on a copy of the weights that the chunk uses, and then put them back."""
        columns, X = _used_columns(examples.X)
        coef = self.coef_[:, columns]
        coef[:, -1] = 1  # this shrinks as every unused weight does
        if rule.l1:
            paid = self._memory["paid"]
            self._memory["paid"] = paid[:, columns]
        learner = self._learner(examples._replace(X=X), rule, coef, self.intercept_)
        records = self._train(learner, control, chunk=True)
        coef, self.intercept_ = self._finish(learner)
        if rule.l2:
            self.coef_ *= coef[0, -1]
        self.coef_[:, columns[:-1]] = coef[:, :-1]
        if rule.l1:
            paid[:, columns] = learner.paid
            self._memory["paid"] = paid
        return records

    @property
    def _shape(self) -> tuple[int, int]:
        return 1 if len(self.classes_) == 2 else len(self.classes_), self.n_features_in_

    def _dense_coef(self) -> Any:
        return dense(self.coef_, "coef_")

    def _start(self) -> RunControl:
        rules.check_parameters(self, self._rules)
        name = type(self).__name__
        return RunControl(name, max_time=self.max_time, verbose=self.verbose, measure="loss")

    def _examples(self, X: Matrix, codes: Array, sample_weight: Any, *, chunk: bool) -> Examples:
        weights = as_weights(sample_weight, X.shape[0])
        factors = _epochs.class_factors(self, self.classes_, codes, weights, chunk=chunk)
        given = None if sample_weight is None else weights
        return Examples(_epochs.in_row_order(X), codes.astype(np.intc), given, factors)

    def _learner(self, examples: Examples, rule: Rule, coef: Any, intercept: Any) -> Learner:
        rule.intercept_rate *= self.fit_intercept
        intercept = np.zeros(self._shape[0]) if intercept is None else intercept
        return self._learner_type()(examples, rule, coef, intercept, self._memory)

    def _hold_out(self, learner: Learner) -> tuple[Array, float]:
        """Take validation rows from those that the learner uses; return them and their weight."""
        _, codes, weights, _ = learner.examples
        split = StratifiedShuffleSplit(
            1, test_size=self.validation_fraction, random_state=_epochs.generator(self.random_state)
        )
        held = np.sort(next(split.split(codes, codes))[1]).astype(np.intc)
        weight = len(held) if weights is None else weights[held].sum()
        learner.used[held] = False
        if not (weight and learner.used.any()):
            raise ValueError(
                "The sample weights for the validation set or the training set are all zero; "
                "change random_state or validation_fraction."
            )
        return held, weight

    def _train(self, learner: Learner, control: RunControl, *, chunk: bool) -> Records:
        """Run epochs until every class has stopped, or a limit is reached."""
        X, n_epochs = learner.examples.X, 1 if chunk else self.max_iter
        with np.errstate(all="ignore"), control.team(self._threads(learner, n_epochs)) as team:
            progress = team.run(partial(self._run_epochs, learner, control, n_epochs))
        out_of_time = control.time_left < 0
        if out_of_time or not learner.used.all():  # else NaN would have shown in a score
            require_finite(X, self)
        if out_of_time or (progress.learning and self.tol is not None and not chunk):
            _epochs.warn_of_limit(self, out_of_time)
        records: Records = {"loss_curve_": progress.loss_curve, "mistakes_": progress.mistakes}
        return {name: records[name] for name in self._records}

    def _threads(self, learner: Learner, n_epochs: int) -> int:
        """Each thread reads every row, so they share only the work of the further classes."""
        X, n_scores = learner.examples.X, len(learner.raw)
        cycles = (X.size / 16 + 2 * X.shape[0]) * (n_scores - 1) * min(n_epochs, FEWEST_EPOCHS)
        return min(threads_for(cycles, self.n_jobs), n_scores)

    def _run_epochs(
        self, learner: Learner, control: RunControl, n_epochs: int, worker: Worker
    ) -> Progress:
        if self.early_stopping:
            held, held_weight = self._hold_out(learner)
        seed = _epochs.order_seed(self.random_state) if self.shuffle else None
        orders = _epochs.orders(learner.used, seed)
        progress = Progress(
            learner.ledger,
            tol=self.tol or 0,
            max_strikes=self.n_iter_no_change,
            least_rate=self._least_rate(learner.rule),
        )
        for self.n_iter_ in range(1, n_epochs + 1):
            learner.epoch(next(orders), worker)
            if self._has_diverged(learner):
                require_finite(learner.examples.X, self)
                raise self._divergence()
            if control.tick(self.n_iter_ / n_epochs, progress.record()):
                break
            for c in self._finished(learner):
                progress.stop(c)
            if self.tol is not None and self.early_stopping:
                progress.judge(learner.missed_weight(held, worker) / held_weight)
            elif self.tol is not None and n_epochs > 1:
                self._judge(learner, progress)
            if not progress.learning:
                break
        return progress

    def _divergence(self) -> ValueError:
        return ValueError(
            f"{type(self).__name__} diverged at epoch {self.n_iter_}, towards a floating-point "
            "overflow. Lower the learning rate, or scale the columns of X."
        )

    def _finish(self, learner: Learner) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            coef, intercept = learner.finish()
            if not (all_finite(coef) and all_finite(intercept)):
                raise self._divergence()
        self.t_ = learner.t
        return coef, intercept

    @abstractmethod
    def _rule(self, examples: Examples) -> Rule:
        """The update rule. What it takes from the data goes in `_memory`, for later chunks."""

    def _learner_type(self) -> type[Learner]:
        return Learner

    def _has_diverged(self, learner: Learner) -> bool:
        return learner.has_diverged()

    def _finished(self, learner: Learner) -> Iterable[int]:
        """The classes for which more epochs have nothing to add."""
        return ()

    def _judge(self, learner: Learner, progress: Progress) -> None:
        """Show `progress` what must fall by `tol` for a class to go on learning."""
        progress.judge(learner.objective())

    def _least_rate(self, rule: Rule) -> float:
        """Down to this, a class that has stalled slows down instead of stopping."""
        return math.inf
