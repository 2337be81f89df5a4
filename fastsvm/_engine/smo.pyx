"""The kernel solver: rounds of SMO on a pool, each followed by a scan of the other rows.

It stops by LIBSVM's rule, when the largest violating pair over all rows is within `tol`
(Chang and Lin, ACM TIST 2, 2011). β and Kβ are double precision throughout. Kernel values
start in single precision; scans, and then the pool's block, move to double precision when
measured errors threaten `tol`.
"""

from cpython.buffer cimport PyBUF_READ
from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport INFINITY, NAN, fabs, isfinite, log, sqrt
from libc.string cimport memcpy, memset

from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.pool cimport MIN_BUDGET, step_cycles
from fastsvm._engine.problem cimport (
    active_variable, gap_of, is_free, middle_of, n_active_variables, row_weight, side_of, slope_of,
)
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport DOUBLE, SINGLE, loops_for
from fastsvm._engine.working_set cimport survey

import numpy as np

from fastsvm._engine.team import OutOfTime

# A call that leaves its exception pending, since `try` would need the GIL for every problem.
ctypedef int (*Attempt)(Solver, Problem, Rules, Worker) noexcept nogil
cdef object OUT_OF_TIME = OutOfTime  # looking a name up is not allowed while one is pending

cdef enum:
    AUDIT_SIZE = 16
    SALVAGE_SIZE = 127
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
cdef double ERROR_SHARE = 0.125  # errors in Kβ may reach this

cdef double UNSAMPLED_ERROR = 16  # the worst row may be this much worse than the worst audited
cdef double NEAR_END = 0.03  # of the first gap
cdef double BLOCK_OVER_SUM = 50  # block reads that one product with w costs, by kernel cost
cdef double LONG_START = 1e8  # cycles, beyond which the first gradient may not outlast max_time
cdef double SINGLE_RANGE = 1e15  # kernel values beyond this, either way, start in double precision


cdef Py_ssize_t sample_evenly(
    const int* rows, Py_ssize_t size, Py_ssize_t most, int* out
) noexcept nogil:
    cdef Py_ssize_t k, count = min(size, most)
    for k in range(count):
        out[k] = rows[k * size // count]
    return count


cdef class Solver:
    def __cinit__(self, Py_ssize_t budget):
        self.gram = Gram(max(budget, <Py_ssize_t>MIN_BUDGET))
        self.pool = Pool(self.gram)
        self.selector = Selector()
        self.waiting = Waiting(self.gram)

    def __dealloc__(self):
        release(&self.memory)

    cdef int solve(self, Problem problem, Rules rules, Worker worker) except -1 nogil:
        cdef int failed = (<Attempt>Solver.iterate)(self, problem, rules, worker)
        worker.interruptible = False
        if failed:
            with gil:
                if not PyErr_ExceptionMatches(OUT_OF_TIME):
                    return -1
                PyErr_Clear()
            self.salvage(worker)
        self.outcome.gap = max(self.outcome.gap, 0.0)
        if self.outcome.status == UNBOUNDED and not rules.exact:  # rounding may have misled it
            memset(problem.beta, 0, problem.n_variables * sizeof(double))
            rules.exact = True
            return self.solve(problem, rules, worker)
        return 0

    cdef int iterate(self, Problem problem, Rules rules, Worker worker) except -1 nogil:
        cdef double gap, goal
        self.begin(problem, rules, worker)
        while True:
            gap = self.outcome.gap = gap_of(&self.extremes)
            if rules.floor > -INFINITY and not self.outcome.objective > rules.floor:
                return self.conclude(UNBOUNDED)
            goal = max(rules.tol, ERROR_SHARE * self.noise(DOUBLE))
            if gap <= goal or self.outcome.steps >= rules.max_steps or self.recall_is_due(gap):
                self.recalled_gap, self.effort = gap, 0
                if self.waiting.recall(&self.problem, &self.extremes, self.scan_precision, worker):
                    self.extremes = survey(&self.problem)
                    self.outcome.gap = gap = gap_of(&self.extremes)
            self.report(gap, worker)
            if self.keep_precise(gap, worker):
                continue
            if not isfinite(self.outcome.objective):
                return self.conclude(OVERFLOW)
            if gap <= goal and self.stale:
                self.recompute(worker)
                self.stale = False
                continue
            if gap <= goal:
                return self.conclude(OPTIMAL if goal == rules.tol else IMPRECISE)
            if self.outcome.steps >= rules.max_steps:
                return self.conclude(STEP_LIMIT)
            self.advance(gap, worker)
            if self.observed:
                with gil:
                    self.observer(np.frombuffer(PyMemoryView_FromMemory(
                        <char*>problem.beta, problem.n_variables * sizeof(double), PyBUF_READ
                    )))

    cdef int begin(self, Problem problem, Rules rules, Worker worker) except -1 nogil:
        cdef Py_ssize_t n = problem.n_variables + 1
        cdef char* cursor = reserve(&self.memory, 36 * n + 6 * LINE)
        cdef double peak = self.gram.kernel.peak
        problem.f = <double*>carve(&cursor, n * sizeof(double))
        problem.active = <int*>carve(&cursor, n * sizeof(int))
        self.rows = <int*>carve(&cursor, n * sizeof(int))
        self.targets = <int*>carve(&cursor, n * sizeof(int))
        self.sums = <double*>carve(&cursor, n * sizeof(double))
        self.weights = <double*>carve(&cursor, n * sizeof(double))
        self.problem, self.rules, self.effort, self.stale = problem, rules, 0, False
        self.outcome.steps = self.outcome.rounds = self.audited_round = self.stiff_rounds = 0
        self.audited_gap = self.recalled_gap = INFINITY
        self.scan_precision = DOUBLE
        if not rules.exact and 1 / SINGLE_RANGE < peak < SINGLE_RANGE:
            if self.gram.kernel.error * loops_for(SINGLE).roundoff < 0.01 * peak:
                self.scan_precision = SINGLE
        self.pool.reset(&self.problem, self.scan_precision)
        self.waiting.reset(&self.problem)
        worker.interruptible = (
            self.gram.kernel.cost * self.list_support() * problem.n_rows > LONG_START
        )
        self.recompute(worker)
        worker.interruptible = False  # until the first round has made a model
        self.take_bearings()
        return 0

    cdef void take_bearings(self) noexcept nogil:
        cdef int side
        self.outcome.gap = self.first_gap = gap_of(&self.extremes)
        for side in range(2):
            self.pool.level[side] = middle_of(&self.extremes, side)

    cdef int salvage(self, Worker worker) except -1 nogil:
        cdef Problem* problem = &self.problem
        cdef int sample[SALVAGE_SIZE]
        cdef Py_ssize_t k, count
        if self.outcome.rounds == 0:  # the start has no gradient yet, so judge it by a few rows
            count = sample_evenly(problem.active, problem.n_active, SALVAGE_SIZE, sample)
            memset(self.sums, 0, count * sizeof(double))
            self.gram.accumulate(
                self.scan_precision, Span(self.rows, self.list_support(), 0), self.weights,
                Span(&sample[0], count, 0), self.sums, worker,
            )
            for k in range(count):
                problem.active[k], problem.f[sample[k]] = sample[k], self.sums[k]
            problem.n_active, self.outcome.objective = count, NAN
            self.extremes = survey(problem)
            self.take_bearings()
        return self.conclude(TIME_LIMIT)

    cdef bint recall_is_due(self, double gap) noexcept nogil:
        """Precision on the active rows is wasted if waiting rows have come to violate, so look
        at those whenever the gap has fallen and the look costs little beside the work done."""
        cdef Py_ssize_t n_waiting = self.problem.n_rows - self.problem.n_active
        if n_waiting == 0 or gap > self.recalled_gap / 3:
            return False
        cdef double sources = 20 if self.gram.kernel.cheap_sums else self.list_support()
        return self.effort > n_waiting * (60 + sources * self.gram.kernel.cost / 2)

    cdef Py_ssize_t list_support(self) noexcept nogil:
        """Put the rows with non-zero weight in `rows` and `weights`, and count them."""
        cdef Py_ssize_t row, count = 0
        for row in range(self.problem.n_rows):
            self.rows[count], self.weights[count] = <int>row, row_weight(&self.problem, row)
            count += self.weights[count] != 0
        return count

    cdef int recompute(self, Worker worker) except -1 nogil:
        """Compute the objective afresh, and Kβ on the active rows."""
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t k, n_targets = problem.n_active, n_support = self.list_support()
        memcpy(self.targets, problem.active, n_targets * sizeof(int))
        for k in range(n_support):
            self.targets[n_targets] = self.rows[k]
            n_targets += self.waiting.cohort_of[self.rows[k]] != 0
        memset(self.sums, 0, n_targets * sizeof(double))
        self.gram.accumulate(
            self.scan_precision, Span(self.rows, n_support, 0), self.weights,
            Span(self.targets, n_targets, 0), self.sums, worker,
        )
        for k in range(problem.n_active):
            problem.f[problem.active[k]] = self.sums[k]
        self.squared_norm = self.outcome.objective = 0
        for k in range(n_targets if n_support else 0):
            self.outcome.objective += 0.5 * row_weight(problem, self.targets[k]) * self.sums[k]
        for k in range(problem.n_variables):
            self.squared_norm += problem.beta[k] * problem.beta[k]
            self.outcome.objective -= problem.p[k] * problem.beta[k]
        self.extremes = survey(problem)
        return 0

    cdef double noise(self, Precision precision) noexcept nogil:
        """A generous estimate of the error in Kβ from kernel values of that precision."""
        cdef double error = loops_for(precision).roundoff * self.gram.kernel.error
        # No audit follows in double precision, so there a few long rows that are not support
        # vectors must not inflate the estimate.
        if precision == DOUBLE and self.gram.kernel.definite and self.outcome.rounds:
            error *= self.pool.longest / max(self.gram.kernel.peak, 1e-300)
        return error * sqrt(fabs(self.squared_norm))

    cdef int keep_precise(self, double gap, Worker worker) except -1 nogil:
        """Move scans to double precision if single no longer resolves the gap; say if so."""
        cdef double error, allowed = ERROR_SHARE * max(gap, self.rules.tol)
        if self.scan_precision == DOUBLE or self.noise(SINGLE) <= allowed:
            return False
        if (
            gap > self.rules.tol and gap > self.audited_gap / 8
            and self.outcome.rounds < 2 * self.audited_round
        ):
            return False
        self.audited_gap, self.audited_round = gap, self.outcome.rounds
        error = self.audit(worker)
        if error <= allowed:
            return False
        self.refine(UNSAMPLED_ERROR * error, gap, worker)
        return True

    cdef int refine(self, double error, double gap, Worker worker) except -1 nogil:
        """Recompute in double precision, sparing rows that `error` cannot bring to the margin."""
        cdef Problem* problem = &self.problem
        if gap + error < NEAR_END * self.first_gap:
            self.waiting.recall(problem, &self.extremes, SINGLE, worker)
            self.waiting.dismiss(problem, self.pool.level, gap + 2 * error, self.pool.holds)
            self.waiting.blur(error)
        else:
            self.waiting.reset(problem)
            self.stale = True
        self.scan_precision = DOUBLE
        return self.recompute(worker)

    cdef double audit(self, Worker worker) except -1 nogil:
        """The largest error of Kβ on a sample of the active rows and of the pool."""
        cdef int sample[2 * AUDIT_SIZE]
        cdef double exact[2 * AUDIT_SIZE]
        cdef Py_ssize_t k, count = sample_evenly(self.pool.rows, self.pool.size, AUDIT_SIZE, sample)
        cdef double worst = 0
        count += sample_evenly(
            self.problem.active, self.problem.n_active, AUDIT_SIZE, &sample[count]
        )
        memset(exact, 0, sizeof(exact))
        self.gram.accumulate(
            DOUBLE, Span(self.rows, self.list_support(), 0), self.weights,
            Span(&sample[0], count, 0), exact, worker,
        )
        for k in range(count):
            if not isfinite(self.problem.f[sample[k]]):
                return INFINITY
            worst = max(worst, fabs(exact[k] - self.problem.f[sample[k]]))
        return worst

    cdef int advance(self, double gap, Worker worker) except -1 nogil:
        """One round: renew the pool, optimise it, and bring the active rows up to date."""
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t limit
        cdef double share
        self.selector.choose(problem, self.pool, &self.extremes)
        self.pool.change(problem, self.selector.stay, self.selector.join, worker)
        limit = STEPS_PER_MEMBER * (self.pool.size + 50)
        limit = min(limit, self.rules.max_steps - self.outcome.steps)
        share = WHOLE_TARGET if self.pool.size == problem.n_variables else ROUND_TARGET
        self.pool.optimise(problem, max(share * gap, 0.9 * self.rules.tol), limit, worker)
        self.outcome.steps += max(self.pool.move.steps, 1)
        self.outcome.rounds += 1
        self.effort += self.pool.move.steps * step_cycles(self.pool.size)
        self.effort += self.pool.move.rows.size * problem.n_active * self.gram.kernel.cost / 2
        self.outcome.objective -= self.pool.move.gain
        self.squared_norm += self.pool.move.growth
        self.waiting.note_move(self.pool.move.length)
        worker.interruptible = True
        worker.poll()
        self.scan(worker)
        self.extremes = survey(problem)
        if self.pool.precision == SINGLE and self.block_is_too_rough(gap):
            self.pool.reset(problem, DOUBLE)
            self.stale = True
            if self.scan_precision == SINGLE:
                self.refine(INFINITY, gap, worker)
        if self.gram.budget < STALLED_BUDGET and (
            self.outcome.steps > STALLED_STEPS * (problem.n_variables + 200)
        ):
            self.gram.widen(STALLED_BUDGET)
            self.pool.reset(problem, self.pool.precision)
        if not (self.gram.admitting and self.scan_precision == SINGLE):
            self.waiting.dismiss(
                problem, self.pool.level, WAITING_MARGIN * gap_of(&self.extremes), self.pool.holds
            )
        return 0

    cdef bint block_is_too_rough(self, double gap) noexcept nogil:
        """Whether single precision misled the last round, or hides what Newton steps need."""
        cdef Py_ssize_t k
        cdef double error
        self.stiff_rounds += self.pool.move.newton and not self.pool.descent.converged
        if self.stiff_rounds >= MAX_STIFF_ROUNDS or self.pool.move.steps == 0:
            return True
        for k in range(self.pool.size if self.scan_precision == DOUBLE else 0):
            error = slope_of(&self.problem, self.pool.members[k])
            error -= self.pool.believed_slope(&self.problem, k)
            if not fabs(error) <= 2 * ERROR_SHARE * gap:
                return True
        return False

    cdef int scan(self, Worker worker) except -1 nogil:
        """Add the pool's last move to Kβ on the active rows."""
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t k, row, count = 0, twin = problem.n_variables - problem.n_rows
        cdef const unsigned char* holds = self.pool.holds
        cdef bint from_block = self.scan_precision == self.pool.precision
        if self.gram.kernel.cheap_sums:
            from_block &= self.pool.move.rows.size < BLOCK_OVER_SUM * self.gram.kernel.cost
        else:
            from_block &= not self.gram.admitting  # kept rows cover the pool anyway
        for k in range(problem.n_active):
            row = self.rows[count] = problem.active[k]
            count += not (from_block & (holds[row] | holds[row + twin]))
        if count:
            memset(self.sums, 0, count * sizeof(double))
            self.gram.accumulate(
                self.scan_precision, self.pool.move.rows, self.pool.move.amounts,
                Span(self.rows, count, 0), self.sums, worker,
            )
        for k in range(count):
            problem.f[self.rows[k]] += self.sums[k]
        if from_block:
            memset(self.sums, 0, self.pool.size * sizeof(double))
            self.pool.add_move(self.sums, worker)
            for k in range(self.pool.size):
                row = self.pool.rows[k]
                if self.pool.members[k] == row or not holds[row]:  # once for a row held twice
                    problem.f[row] += self.sums[k]
        return 0

    cdef void report(self, double gap, Worker worker) noexcept nogil:
        """Publish progress: the share of the way from the first gap to `tol`, in logarithms."""
        self.first_gap = max(self.first_gap, gap)
        worker.gap = gap
        if gap > self.rules.tol:
            worker.share = max(
                worker.share, log(self.first_gap / gap) / log(self.first_gap / self.rules.tol)
            )

    cdef int conclude(self, Status status) noexcept nogil:
        cdef Problem* problem = &self.problem
        cdef double totals[2]
        cdef Py_ssize_t counts[2]
        cdef Py_ssize_t k, v
        cdef int side
        self.outcome.status = status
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
                self.outcome.level[side] = middle_of(&self.extremes, side)
        return 0
