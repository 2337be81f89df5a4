"""The door to the compiled core: arrays in, shapes checked, the GIL released."""

from libc.math cimport INFINITY

from fastsvm._engine.calibration cimport Coupling, Sigmoid, couple, fit_sigmoid as fit_platt
from fastsvm._engine.census cimport find_firsts, summarise_rows
from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.expansion cimport Expansion as ExpansionType
from fastsvm._engine.feasible cimport make_feasible
from fastsvm._engine.formula_kernel cimport FormulaKernel as FormulaKernelType
from fastsvm._engine.kernel_perceptron cimport Perception, perceive
from fastsvm._engine.kernels cimport Kernel as KernelType
from fastsvm._engine.margins cimport Margins, Record
from fastsvm._engine.memory cimport Block, release, reserve
from fastsvm._engine.problem cimport Problem, pose
from fastsvm._engine.rows cimport Rows as RowsType, Span
from fastsvm._engine.simd cimport DOUBLE, SINGLE, Summary
from fastsvm._engine.smo cimport Rules, Solver
from fastsvm._engine.team cimport Worker as WorkerType
from fastsvm._engine.voting cimport UNDECIDED as NO_WINNER, Ballot, count_votes

from collections import namedtuple
from enum import IntEnum

import numpy as np

from fastsvm._engine import (
    cache, districts, expansion, formula_kernel, given_kernels, kernels, linear_kernel, lineup,
    packing, remote_kernel, rows, simd, small_pairs, team,
)

Districts, N_DISTRICTS = districts.Districts, districts.COUNT
lower_leads = districts.lower_leads
Expansion = expansion.Expansion
Kernel = kernels.Kernel
FormulaKernel, LinearKernel = formula_kernel.FormulaKernel, linear_kernel.LinearKernel
CallableKernel, MatrixKernel = given_kernels.CallableKernel, given_kernels.MatrixKernel
Lineup, TabulatedKernel = lineup.Lineup, given_kernels.TabulatedKernel
RemoteKernel = remote_kernel.RemoteKernel
RECORD, SmallPairs = small_pairs.RECORD, small_pairs.SmallPairs
Packer = packing.Packer
Part = cache.Part
Rows, NUMBERS = rows.Rows, frozenset(rows.NUMBERS)
Team, Worker, OutOfTime = team.Team, team.Worker, team.OutOfTime
INSTRUCTION_SET, INSTRUCTION_SETS = simd.CHOSEN, simd.SUPPORTED
BYTE_PRODUCTS = simd.BYTE_PRODUCTS
UNDECIDED = NO_WINNER

SUMMARY = np.dtype([("mean", "f8"), ("scatter", "f8"), ("digest", "u8")])
Status = IntEnum(
    "Status", "OPTIMAL STEP_LIMIT TIME_LIMIT IMPRECISE UNBOUNDED OVERFLOW", start=0, module=__name__
)
Outcome = namedtuple("Outcome", "status levels gap objective steps exact", module=__name__)
cdef tuple STATUSES = tuple(Status)


def summarise(RowsType matrix not None, WorkerType worker not None):
    """Each row's mean, scatter about that mean and digest, as a record array."""
    summaries = np.empty(matrix.n_rows, SUMMARY)
    cdef unsigned char[::1] out = summaries.view(np.uint8)
    with nogil:
        summarise_rows(matrix, <Summary*>&out[0], worker)
    return summaries


def first_equal_rows(
    RowsType matrix not None, summaries, const long long[::1] keys, WorkerType worker not None
):
    """For each row, the first row with the same values and the same key."""
    require(len(summaries) == keys.shape[0] == matrix.n_rows, "One key and summary for each row.")
    firsts = np.empty(matrix.n_rows, np.intc)
    cdef const unsigned char[::1] known = summaries.view(np.uint8)
    cdef int[::1] out = firsts
    with nogil:
        find_firsts(matrix, <const Summary*>&known[0], &keys[0], &out[0], worker)
    return firsts


def feasible(beta, const double[::1] low, const double[::1] high, double total):
    """A point of the box near `beta` that sums to `total`."""
    point = np.array(beta, np.float64)
    cdef double[::1] out = point
    require(out.shape[0] == low.shape[0] == high.shape[0], "Lengths differ.")
    if out.shape[0]:
        make_feasible(&out[0], &low[0], &high[0], out.shape[0], total)
    return point


cdef class KernelSolver:
    """Solves one problem at a time, within `budget` bytes of kernel values."""

    cdef Solver solver
    cdef Margins margins

    def __cinit__(self, Py_ssize_t budget):
        self.solver = Solver(budget)
        self.margins = Margins(self.solver)

    def bind(self, kernel, tuple parts, *, bint keep_rows, bint reused=False):
        """Turn to the rows of one or two parts; `reused` if several problems on them follow."""
        require(1 <= len(parts) <= 2, "A problem has one or two parts.")
        self.solver.gram.bind(kernel, parts, keep_rows, reused)

    def solve(
        self, const double[::1] p, const double[::1] low, const double[::1] high, double[::1] beta,
        WorkerType worker not None, *, double tol, Py_ssize_t max_steps, int n_sides=1,
        double floor=-INFINITY, observer=None,
    ):
        """Minimise ½ βᵀKβ - pᵀβ over the box from the feasible `beta`, in place.

        `observer(beta)` is called between rounds, and must not keep the array.
        """
        cdef Py_ssize_t size = beta.shape[0], n_rows = self.solver.gram.n_rows
        require(p.shape[0] == low.shape[0] == high.shape[0] == size, "Lengths differ.")
        require(size > 0 and size in (n_rows, 2 * n_rows), "One or two variables for each row.")
        require(n_sides in (1, 2), "A problem has one or two sides.")
        cdef Problem problem = pose(n_rows, size, n_sides, &p[0], &low[0], &high[0], &beta[0])
        self.solver.observer, self.solver.observed = observer, observer is not None
        with nogil:
            self.solver.solve(problem, Rules(tol, max_steps, floor, False), worker)
        outcome = &self.solver.outcome
        return Outcome(
            STATUSES[<int>outcome.status], (outcome.level[0], outcome.level[1]), outcome.gap,
            outcome.objective, outcome.steps, outcome.exact,
        )

    def classify(
        self, const double[::1] signs, const double[::1] weights, const double[:, :] folds,
        double[::1] beta, dict terms, WorkerType worker not None, *, observer=None,
    ):
        """Fit a two-class machine from near `beta`, in place; see `_engine/margins.pxd`.

        Returns the outcome, the limit, the squared norm and the sigmoid.
        """
        cdef Py_ssize_t k, fold, n = self.solver.gram.n_rows
        cdef Py_ssize_t n_folds = 0 if folds is None else folds.shape[0]
        cdef Margins margins = self.margins
        cdef Record record
        require(signs.shape[0] == weights.shape[0] == beta.shape[0] == n, "Lengths differ.")
        require(folds is None or folds.shape[1] == n, "Lengths differ.")
        margins.terms = terms
        self.solver.observer, self.solver.observed = observer, observer is not None
        with nogil:
            margins.prepare(n_folds)
            for k in range(n):
                margins.signs[k], margins.weights[k] = signs[k], weights[k]
                margins.beta[k] = beta[k]
                for fold in range(n_folds):
                    margins.folds[fold * n + k] = folds[fold, k]
            margins.fit(&record, worker)
            for k in range(n):
                beta[k] = margins.beta[k]
        outcome = Outcome(
            STATUSES[record.status], (record.intercept, 0.0), record.gap, record.objective,
            record.steps, record.exact != 0,
        )
        return outcome, record.limit, record.squared_norm, (record.slope, record.shift)

    def multiply(
        self, const int[::1] sources, const double[::1] weights, const int[::1] targets,
        WorkerType worker not None,
    ):
        """`weights @ K[sources][:, targets]` on the bound rows, in double precision."""
        cdef Py_ssize_t n_rows = self.solver.gram.n_rows
        cdef Span used = span_of(sources, n_rows), wanted = span_of(targets, n_rows)
        require(weights.shape[0] == used.size <= n_rows >= wanted.size, "Lengths differ.")
        sums = np.zeros(wanted.size)
        cdef double[::1] out = sums
        if used.size and wanted.size:
            with nogil:
                self.solver.gram.accumulate(DOUBLE, used, &weights[0], wanted, &out[0], worker)
        return sums

    def perceive(
        self, const int[::1] order, const double[::1] steps, double[::1] sums, double[::1] coef,
        double intercept, WorkerType worker not None, *, double margin, double intercept_rate,
        bint exact, double share,
    ):
        """A kernel perceptron's epoch, in place; returns the intercept, mistakes and updates.

        All the kernel's rows must be bound, in order. See `_engine/kernel_perceptron.pxd`.
        `share` is how much of the job the progress bar then shows as done.
        """
        cdef Py_ssize_t n_rows = self.solver.gram.n_rows
        require(steps.shape[0] == sums.shape[0] == coef.shape[0] == n_rows > 0, "Lengths differ.")
        require(n_rows == self.solver.gram.kernel.n_rows, "Some rows are not bound.")
        cdef Span span = span_of(order, n_rows)
        cdef Perception state = Perception(
            precision=DOUBLE if exact else SINGLE, margin=margin, intercept_rate=intercept_rate,
            steps=&steps[0], sums=&sums[0], coef=&coef[0], intercept=intercept, mistakes=0,
            updates=0,
        )
        with nogil:
            perceive(self.solver.gram, &state, span, worker)
        worker.share, worker.gap = share, state.mistakes
        return state.intercept, state.mistakes, state.updates


def fill_block(
    KernelType kernel not None, const int[::1] sources, const int[::1] targets,
    float[:, ::1] out not None, WorkerType worker not None, *, bint interruptible=False,
):
    """Write `K[sources][:, targets]` to `out`; if interruptible, this may raise OutOfTime."""
    cdef Span down = span_of(sources, kernel.n_rows), across = span_of(targets, kernel.n_rows)
    require(out.shape[0] == down.size and out.shape[1] == across.size > 0, "Wrong block shape.")
    cdef Block memory = Block(NULL, 0, NULL, 0)
    cdef void** lines = <void**>reserve(&memory, down.size * sizeof(void*))
    cdef bint was_interruptible = worker.interruptible
    try:
        for k in range(down.size):
            lines[k] = &out[k, 0]
        worker.interruptible |= interruptible
        with nogil:
            kernel.store(SINGLE, down, across, lines, worker)
    finally:
        worker.interruptible = was_interruptible
        release(&memory)


def evaluate(
    ExpansionType model not None, KernelType kernel not None, RowsType matrix, const int[::1] ids,
    WorkerType worker not None, *, bint exact,
):
    """The model's sums on rows `ids`, and a bound on the error of each row's kernel values.

    The rows are those of `matrix`, or the kernel's own if that is None.
    """
    require(model.n_rows == kernel.n_rows, "The model is for other rows.")
    if matrix is not None:
        require(
            matrix.n_columns == (<FormulaKernelType?>kernel).rows.n_columns,
            "The numbers of columns differ.",
        )
    cdef Span targets = span_of(ids, kernel.n_rows if matrix is None else matrix.n_rows)
    sums, errors = np.empty((targets.size, model.n_outputs)), np.empty(targets.size)
    cdef double[:, ::1] sums_out = sums
    cdef double[::1] errors_out = errors
    if sums.size:
        with nogil:
            model.evaluate(
                kernel, DOUBLE if exact else SINGLE, matrix, targets,
                &sums_out[0, 0], &errors_out[0], worker,
            )
    return sums, errors


def vote(
    const double[:, ::1] scores, Py_ssize_t n_classes, WorkerType worker not None, *,
    bint break_ties, const double[::1] errors=None, double[:, ::1] standings=None,
):
    """Each row's winner by one-vs-one `scores`; see `_engine/voting.pxd`."""
    cdef Py_ssize_t n = scores.shape[0]
    require(scores.shape[1] == n_classes * (n_classes - 1) // 2 > 0, "One score for each pair.")
    winners = np.empty(n, np.intp)
    if n == 0:
        return winners
    cdef Py_ssize_t[::1] out = winners
    cdef Ballot ballot = Ballot(
        scores=&scores[0, 0], n_rows=n, n_classes=n_classes, break_ties=break_ties, errors=NULL,
        winners=&out[0], standings=NULL,
    )
    if errors is not None:
        require(errors.shape[0] == n, "One error for each row.")
        ballot.errors = &errors[0]
    if standings is not None:
        require(standings.shape[0] == n and standings.shape[1] == n_classes, "Wrong standings.")
        ballot.standings = &standings[0, 0]
    with nogil:
        count_votes(&ballot, worker)
    return winners


def fit_sigmoid(const double[::1] scores, const double[::1] weights, double smoothing):
    """Platt's slope and shift, where the sign of each weight gives its row's class."""
    require(scores.shape[0] == weights.shape[0] > 0, "One weight for each score.")
    cdef Sigmoid sigmoid
    with nogil:
        sigmoid = fit_platt(&scores[0], &weights[0], scores.shape[0], smoothing)
    return sigmoid.slope, sigmoid.shift


def couple_pairs(const double[:, ::1] logits, Py_ssize_t n_classes, WorkerType worker not None):
    """Class probabilities from the log odds within each pair."""
    cdef Py_ssize_t n = logits.shape[0]
    require(n > 0 and logits.shape[1] == n_classes * (n_classes - 1) // 2 > 0, "Wrong shape.")
    probabilities = np.empty((n, n_classes))
    cdef double[:, ::1] out = probabilities
    cdef Coupling job = Coupling(&logits[0, 0], n, n_classes, &out[0, 0])
    with nogil:
        couple(&job, worker)
    return probabilities
