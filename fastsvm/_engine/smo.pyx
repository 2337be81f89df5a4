"""The kernel solver: rounds of SMO on a pool, each followed by a scan of the other rows.

It stops by LIBSVM's rule, when the largest violating pair over all rows is within `tol`
(Chang and Lin, ACM TIST 2, 2011).
"""

from cpython.buffer cimport PyBUF_READ
from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport INFINITY, fabs, isfinite, log
from libc.string cimport memset

from fastsvm._engine.pool cimport MIN_BUDGET, step_cycles
from fastsvm._engine.problem cimport (
    active_variable, gap_of, is_free, middle_of, n_active_variables, side_of, slope_of,
)
from fastsvm._engine.simd cimport DOUBLE, SINGLE

import numpy as np

from fastsvm._engine.team import OutOfTime

# A call that leaves its exception pending, since `try` would need the GIL for every problem.
ctypedef int (*Attempt)(Solver, Worker) noexcept nogil
cdef object OUT_OF_TIME = OutOfTime  # looking a name up is not allowed while one is pending

cdef enum:
    STEPS_PER_MEMBER = 20  # in one round, after which the pool is due for renewal
    MAX_STIFF_ROUNDS = 3  # that even Newton steps do not finish in single precision
    # An ill-conditioned problem may never finish in a tiny pool. After this many steps for each
    # variable, it gets this many bytes.
    STALLED_STEPS = 100
    STALLED_BUDGET = 4 << 20

# Shares of the gap, chosen on the main benchmark suite.
cdef double ROUND_TARGET = 0.2  # a round ends when the pool's own gap is down to this
cdef double WHOLE_TARGET = 3e-4  # or to this, if it holds every variable and so misses nothing
cdef double WAITING_MARGIN = 0.2  # rows this far from violating are set aside
cdef double RECALL_FALL = 1.0 / 3  # and looked at again no sooner than the gap is down to this

cdef double LONG_START = 1e8  # cycles, beyond which the first gradient may not outlast max_time


cdef class Solver:
    def __cinit__(self, Py_ssize_t budget):
        self.gram = Gram(max(budget, <Py_ssize_t>MIN_BUDGET))
        self.pool = Pool(self.gram)
        self.selector = Selector()
        self.gradient = Gradient(self.gram, self.pool)

    cdef int solve(self, Problem problem, Rules rules, Worker worker) except -1 nogil:
        self.problem, self.rules = problem, rules
        cdef int failed = (<Attempt>Solver.iterate)(self, worker)
        worker.interruptible = False
        if failed:
            with gil:
                if not PyErr_ExceptionMatches(OUT_OF_TIME):
                    return -1
                PyErr_Clear()
            if self.gradient.rounds == 0:  # the start has no gradient yet
                self.gradient.estimate(worker)
                self.take_bearings()
            self.conclude(TIME_LIMIT)
        if self.outcome.status == UNBOUNDED and not rules.exact:  # rounding may have misled it
            memset(problem.beta, 0, problem.n_variables * sizeof(double))
            rules.exact = True
            return self.solve(problem, rules, worker)
        return 0

    cdef int iterate(self, Worker worker) except -1 nogil:
        cdef const Rules* rules = &self.rules
        cdef double gap, goal
        self.begin(worker)
        while True:
            gap = self.outcome.gap = gap_of(&self.gradient.extremes)
            if rules.floor > -INFINITY and not self.gradient.objective > rules.floor:
                return self.conclude(UNBOUNDED)
            goal = max(rules.tol, self.gradient.resolution())
            if gap <= goal or self.outcome.steps >= rules.max_steps or self.recall_is_due(gap):
                self.recalled_gap, self.effort = gap, 0
                self.gradient.recall(worker)
                gap = self.outcome.gap = gap_of(&self.gradient.extremes)
            self.report(gap, worker)
            if self.gradient.keep_precise(gap, rules.tol, worker):
                continue
            if not isfinite(self.gradient.objective):
                return self.conclude(OVERFLOW)
            if gap <= goal and self.gradient.stale:
                self.gradient.recompute(worker)
                self.gradient.stale = False
                continue
            if gap <= goal:
                return self.conclude(OPTIMAL if goal == rules.tol else IMPRECISE)
            if self.outcome.steps >= rules.max_steps:
                return self.conclude(STEP_LIMIT)
            self.advance(gap, worker)
            self.adapt(gap, worker)
            if self.observed:
                with gil:
                    self.observer(np.frombuffer(PyMemoryView_FromMemory(
                        <char*>self.problem.beta, self.problem.n_variables * sizeof(double),
                        PyBUF_READ,
                    )))

    cdef int begin(self, Worker worker) except -1 nogil:
        self.outcome.steps = self.stiff_rounds = 0
        self.recalled_gap, self.effort = INFINITY, 0
        self.gradient.reset(&self.problem, self.rules.exact)
        worker.poll()
        worker.interruptible = (
            self.gram.kernel.cost * self.gradient.support().size * self.problem.n_rows > LONG_START
        )
        self.gradient.recompute(worker)
        worker.interruptible = False  # until the first round has made a model
        self.take_bearings()
        return 0

    cdef void take_bearings(self) noexcept nogil:
        cdef int side
        self.outcome.gap = self.gradient.first_gap = gap_of(&self.gradient.extremes)
        for side in range(2):
            self.pool.level[side] = middle_of(&self.gradient.extremes, side)

    cdef bint recall_is_due(self, double gap) noexcept nogil:
        """Precision on the active rows is wasted if waiting rows have come to violate, so look
        at those whenever the gap has fallen and the look costs little beside the work done."""
        cdef Py_ssize_t n_waiting = self.problem.n_rows - self.problem.n_active
        if n_waiting == 0 or gap > RECALL_FALL * self.recalled_gap:
            return False
        cdef double sources = 20 if self.gram.kernel.cheap_sums else self.gradient.support().size
        return self.effort > n_waiting * (60 + sources * self.gram.kernel.cost / 2)

    cdef int advance(self, double gap, Worker worker) except -1 nogil:
        """One round: renew the pool, optimise it, and bring the active rows up to date."""
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t limit
        cdef double share
        self.selector.choose(problem, self.pool, &self.gradient.extremes)
        worker.poll()
        self.pool.change(problem, self.selector.stay, self.selector.join, worker)
        limit = STEPS_PER_MEMBER * (self.pool.size + 50)
        limit = min(limit, self.rules.max_steps - self.outcome.steps)
        share = WHOLE_TARGET if self.pool.size == problem.n_variables else ROUND_TARGET
        self.pool.optimise(problem, max(share * gap, 0.9 * self.rules.tol), limit, worker)
        self.outcome.steps += max(self.pool.move.steps, 1)
        self.effort += self.pool.move.steps * step_cycles(self.pool.size)
        self.effort += self.pool.move.rows.size * problem.n_active * self.gram.kernel.cost / 2
        worker.interruptible = True
        return self.gradient.follow_move(worker)

    cdef int adapt(self, double gap, Worker worker) except -1 nogil:
        """Suit the pool's precision and size, and the active rows, to how the last round went."""
        cdef Problem* problem = &self.problem
        cdef bint stalled = self.outcome.steps > STALLED_STEPS * (problem.n_variables + 200)
        cdef double margin
        if self.pool.precision == SINGLE and self.block_is_too_rough(gap):
            self.pool.reset(problem, DOUBLE)
            self.gradient.stale = True
            if self.gradient.precision == SINGLE:
                self.gradient.refine(INFINITY, gap, worker)
        if stalled and self.gram.budget < STALLED_BUDGET:
            self.gram.widen(STALLED_BUDGET)
            self.pool.reset(problem, self.pool.precision)
        if not (self.gram.admitting and self.gradient.precision == SINGLE):  # kept rows are whole
            margin = WAITING_MARGIN * gap_of(&self.gradient.extremes)
            self.gradient.waiting.dismiss(problem, self.pool.level, margin, self.pool.holds)
        return 0

    cdef bint block_is_too_rough(self, double gap) noexcept nogil:
        """Whether single precision misled the last round, or hides what Newton steps need."""
        cdef Py_ssize_t k
        cdef double error, allowed = 2 * self.gradient.bearable_error(gap)
        self.stiff_rounds += self.pool.move.newton and not self.pool.descent.converged
        if self.stiff_rounds >= MAX_STIFF_ROUNDS or self.pool.move.steps == 0:
            return True
        for k in range(self.pool.size if self.gradient.precision == DOUBLE else 0):
            error = slope_of(&self.problem, self.pool.members[k])
            error -= self.pool.believed_slope(&self.problem, k)
            if not fabs(error) <= allowed:
                return True
        return False

    cdef void report(self, double gap, Worker worker) noexcept nogil:
        """Publish progress: the share of the way from the first gap to `tol`, in logarithms."""
        cdef double first = max(self.gradient.first_gap, gap)
        self.gradient.first_gap, worker.gap = first, gap
        if gap > self.rules.tol:
            worker.share = max(worker.share, log(first / gap) / log(first / self.rules.tol))

    cdef int conclude(self, Status status) noexcept nogil:
        cdef Problem* problem = &self.problem
        cdef double totals[2]
        cdef Py_ssize_t counts[2]
        cdef Py_ssize_t k, v
        cdef int side
        self.outcome.status, self.outcome.objective = status, self.gradient.objective
        self.outcome.exact = self.gradient.precision == DOUBLE
        self.outcome.gap = max(self.outcome.gap, 0.0)
        for side in range(2):
            totals[side], counts[side] = 0, 0
        for k in range(n_active_variables(problem)):
            v = active_variable(problem, k)
            if is_free(problem, v):
                totals[side_of(problem, v)] += slope_of(problem, v)
                counts[side_of(problem, v)] += 1
        for side in range(2):
            if status == TIME_LIMIT:  # Kβ may be half updated
                self.outcome.level[side] = self.pool.level[side]
            elif counts[side]:
                self.outcome.level[side] = totals[side] / counts[side]
            else:
                self.outcome.level[side] = middle_of(&self.gradient.extremes, side)
        return 0
