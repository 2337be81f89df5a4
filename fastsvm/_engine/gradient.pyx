"""Kβ and the objective of one problem, in the precision that its gap needs."""

from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.problem cimport list_support, row_weight
from fastsvm._engine.simd cimport DOUBLE, SINGLE, loops_for
from fastsvm._engine.working_set cimport survey

cdef enum:
    AUDIT_SIZE = 16  # rows of the pool, and as many others: together half a panel
    ESTIMATE_SIZE = 127  # rows: two panels, and prime so that no period in the data matches
    AUDIT_FALL = 8  # an audit holds until the gap has fallen by this factor, or rounds have doubled

# Chosen on the main benchmark suite.
cdef double ERROR_SHARE = 0.125  # of the gap, which errors in Kβ may reach
cdef double UNSAMPLED_ERROR = 16  # the worst row may be this much worse than the worst audited
cdef double NEAR_END = 0.03  # of the first gap
cdef double BLOCK_OVER_SUM = 50  # block reads that one product with w costs, by kernel cost

# Kernel values start in double precision if they are beyond this range, either way, or if single
# precision could be wrong by this share of the largest.
cdef double SINGLE_RANGE = 1e15
cdef double SINGLE_ERROR = 0.01


cdef Py_ssize_t sample_evenly(
    const int* rows, Py_ssize_t size, Py_ssize_t most, int* out
) noexcept nogil:
    cdef Py_ssize_t k, count = min(size, most)
    for k in range(count):
        out[k] = rows[k * size // count]
    return count


cdef class Gradient:
    def __cinit__(self, Gram gram, Pool pool):
        self.gram, self.pool, self.waiting = gram, pool, Waiting(gram)

    def __dealloc__(self):
        release(&self.memory)

    cdef int reset(self, Problem* problem, bint exact) except -1 nogil:
        cdef Py_ssize_t n = problem.n_variables + 1
        cdef char* cursor = reserve(&self.memory, 3 * n * (sizeof(double) + sizeof(int)) + 6 * LINE)
        cdef double peak = self.gram.kernel.peak
        problem.f = <double*>carve(&cursor, n * sizeof(double))
        problem.active = <int*>carve(&cursor, n * sizeof(int))
        self.rows = <int*>carve(&cursor, n * sizeof(int))
        self.targets = <int*>carve(&cursor, n * sizeof(int))
        self.sums = <double*>carve(&cursor, n * sizeof(double))
        self.weights = <double*>carve(&cursor, n * sizeof(double))
        self.problem, self.stale = problem, False
        self.rounds, self.audited_round, self.audited_gap = 0, 0, INFINITY
        self.precision = DOUBLE
        if not exact and 1 / SINGLE_RANGE < peak < SINGLE_RANGE:
            if self.gram.kernel.error * loops_for(SINGLE).roundoff < SINGLE_ERROR * peak:
                self.precision = SINGLE
        self.pool.reset(problem, self.precision)
        return self.waiting.reset(problem)

    cdef Span support(self) noexcept nogil:
        return Span(self.rows, list_support(self.problem, self.rows, self.weights), 0)

    cdef int compute_at(
        self, Precision precision, Span targets, double* out, Worker worker
    ) except -1 nogil:
        memset(out, 0, targets.size * sizeof(double))
        return self.gram.accumulate(precision, self.support(), self.weights, targets, out, worker)

    cdef int recompute(self, Worker worker) except -1 nogil:
        cdef Problem* problem = self.problem
        cdef Span support = self.support()
        cdef Py_ssize_t k, n_targets = problem.n_active
        memcpy(self.targets, problem.active, n_targets * sizeof(int))
        for k in range(support.size):  # the objective also needs those that wait
            self.targets[n_targets] = support.ids[k]
            n_targets += self.waiting.cohort_of[support.ids[k]] != 0
        self.compute_at(self.precision, Span(self.targets, n_targets, 0), self.sums, worker)
        for k in range(problem.n_active):
            problem.f[problem.active[k]] = self.sums[k]
        self.squared_norm = self.objective = 0
        for k in range(n_targets if support.size else 0):
            self.objective += 0.5 * row_weight(problem, self.targets[k]) * self.sums[k]
        for k in range(problem.n_variables):
            self.squared_norm += problem.beta[k] * problem.beta[k]
            self.objective -= problem.p[k] * problem.beta[k]
        self.extremes = survey(problem)
        return 0

    cdef int estimate(self, Worker worker) except -1 nogil:
        cdef Problem* problem = self.problem
        cdef int* sample = self.targets
        cdef Py_ssize_t k
        problem.n_active = sample_evenly(problem.active, problem.n_active, ESTIMATE_SIZE, sample)
        self.compute_at(self.precision, Span(sample, problem.n_active, 0), self.sums, worker)
        for k in range(problem.n_active):
            problem.active[k], problem.f[sample[k]] = sample[k], self.sums[k]
        self.objective, self.extremes = NAN, survey(problem)
        return 0

    cdef int follow_move(self, Worker worker) except -1 nogil:
        self.rounds += 1
        self.objective -= self.pool.move.gain
        self.squared_norm += self.pool.move.growth
        self.waiting.note_move(self.pool.move.length)
        worker.poll()
        self.scan(worker)
        self.extremes = survey(self.problem)
        return 0

    cdef int scan(self, Worker worker) except -1 nogil:
        """Add the pool's last move to Kβ on the active rows."""
        cdef Problem* problem = self.problem
        cdef Py_ssize_t k, row, count = 0, twin = problem.n_variables - problem.n_rows
        cdef const unsigned char* holds = self.pool.holds
        cdef bint from_block = self.precision == self.pool.precision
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
                self.precision, self.pool.move.rows, self.pool.move.amounts,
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

    cdef int recall(self, Worker worker) except -1 nogil:
        if self.waiting.recall(self.problem, &self.extremes, self.precision, worker):
            self.extremes = survey(self.problem)
        return 0

    cdef double noise(self, Precision precision) noexcept nogil:
        """A generous estimate of the error in Kβ from kernel values of that precision."""
        cdef double error = loops_for(precision).roundoff * self.gram.kernel.error
        # No audit follows in double precision, so there a few long rows that are not support
        # vectors must not inflate the estimate.
        if precision == DOUBLE and self.gram.kernel.definite and self.rounds:
            error *= self.pool.longest / max(self.gram.kernel.peak, 1e-300)
        return error * sqrt(fabs(self.squared_norm))

    cdef double bearable_error(self, double gap) noexcept nogil:
        return ERROR_SHARE * gap

    cdef double resolution(self) noexcept nogil:
        return ERROR_SHARE * self.noise(DOUBLE)

    cdef int keep_precise(self, double gap, double tol, Worker worker) except -1 nogil:
        cdef double error, allowed = self.bearable_error(max(gap, tol))
        if self.precision == DOUBLE or self.noise(SINGLE) <= allowed:
            return False
        if gap > max(tol, self.audited_gap / AUDIT_FALL) and self.rounds < 2 * self.audited_round:
            return False
        self.audited_gap, self.audited_round = gap, self.rounds
        error = self.audit(worker)
        if error <= allowed:
            return False
        self.refine(UNSAMPLED_ERROR * error, gap, worker)
        return True

    cdef double audit(self, Worker worker) except -1 nogil:
        """The largest error of Kβ on a sample of the active rows and of the pool."""
        cdef const Problem* problem = self.problem
        cdef int sample[2 * AUDIT_SIZE]
        cdef double exact[2 * AUDIT_SIZE]
        cdef Py_ssize_t k, count = sample_evenly(self.pool.rows, self.pool.size, AUDIT_SIZE, sample)
        cdef double worst = 0
        count += sample_evenly(problem.active, problem.n_active, AUDIT_SIZE, &sample[count])
        self.compute_at(DOUBLE, Span(&sample[0], count, 0), exact, worker)
        for k in range(count):
            if not isfinite(problem.f[sample[k]]):
                return INFINITY
            worst = max(worst, fabs(exact[k] - problem.f[sample[k]]))
        return worst

    cdef int refine(self, double error, double gap, Worker worker) except -1 nogil:
        if gap + error < NEAR_END * self.first_gap:
            self.waiting.recall(self.problem, &self.extremes, SINGLE, worker)
            self.waiting.dismiss(self.problem, self.pool.level, gap + 2 * error, self.pool.holds)
            self.waiting.blur(error)
        else:
            self.waiting.reset(self.problem)
            self.stale = True
        self.precision = DOUBLE
        return self.recompute(worker)
