"""Two-class machines on the rows that a solver is bound to.

The duals are those of Chang and Lin, "LIBSVM", ACM TIST 2, 2011, with each row's bound
multiplied by its weight. A variable β is LIBSVM's α times the sign of its class.
"""

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy, memset

from fastsvm._engine.calibration cimport Sigmoid, fit_sigmoid
from fastsvm._engine.feasible cimport make_feasible
from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.problem cimport pose
from fastsvm._engine.rows cimport Span
from fastsvm._engine.smo cimport IMPRECISE, OPTIMAL, OVERFLOW, UNBOUNDED, Outcome, Rules

cdef double LEAST_NU_SCALE = 1e-9  # of the largest Kβ; a margin level below this is no margin

cdef enum:
    LATE_SAMPLE = 1000  # rows that are scored for a sigmoid once time is up


cdef class Margins:
    def __cinit__(self, Solver solver):
        self.solver = solver

    def __dealloc__(self):
        release(&self.memory)

    cdef int prepare(self, Py_ssize_t n_folds) except -1 nogil:
        self.size, self.n_folds = self.solver.gram.n_rows, n_folds
        cdef Py_ssize_t line = self.size * sizeof(double)
        cdef char* cursor = reserve(&self.memory, (12 + 3 * n_folds) * line + 15 * LINE)
        self.signs, self.weights = <double*>carve(&cursor, line), <double*>carve(&cursor, line)
        self.beta = <double*>memset(carve(&cursor, line), 0, line)
        self.zeros = <double*>memset(carve(&cursor, line), 0, line)
        self.low, self.high = <double*>carve(&cursor, line), <double*>carve(&cursor, line)
        self.spare, self.trial = <double*>carve(&cursor, line), <double*>carve(&cursor, line)
        self.fitted, self.near = <double*>carve(&cursor, line), <double*>carve(&cursor, line)
        self.sources, self.targets = <int*>carve(&cursor, line), <int*>carve(&cursor, line)
        self.folds = <double*>carve(&cursor, n_folds * line)
        self.scores = <double*>carve(&cursor, n_folds * line)
        self.signed_weights = <double*>carve(&cursor, n_folds * line)
        return 0

    cdef int fit(self, Record* record, Worker worker) except -1 nogil:
        cdef Py_ssize_t k
        self.solve(self.beta, self.terms.tol, record, worker)
        for k in range(self.size):
            record.size += self.beta[k] != 0
        if self.n_folds and record.status != OVERFLOW:
            self.solver.observed = False
            self.calibrate(record, worker)
        return 0

    cdef int solve(self, double* beta, double tol, Record* record, Worker worker) except -1 nogil:
        """Solve with `weights`, from near `beta`."""
        cdef const Outcome* outcome = &self.solver.outcome
        cdef double C = 1 if self.terms.nu else self.terms.C
        cdef double bound, total, negative = 0, positive = 0
        cdef Py_ssize_t k, n = self.size
        for k in range(n):
            bound = self.signs[k] * C * self.weights[k] if self.weights[k] > 0 else 0
            self.low[k], self.high[k] = min(bound, 0.0), max(bound, 0.0)
            negative -= self.low[k]
            positive += self.high[k]
        memset(record, 0, sizeof(Record))
        record.limit, record.slope, record.shift = 1, NAN, NAN
        worker.poll()
        if not (positive and negative):  # a class is missing, so the score is constant
            memset(beta, 0, n * sizeof(double))
            record.intercept = (positive > 0) - (negative > 0)
            return 0
        if self.terms.nu:
            total = min(self.terms.nu * (positive + negative) / 2, positive, negative)
            return self.solve_nu(beta, tol, total, record, worker)
        make_feasible(beta, self.low, self.high, n, 0)
        self.solver.solve(
            pose(n, n, 1, self.signs, self.low, self.high, beta),
            Rules(tol, self.terms.max_steps, self.terms.floor, False), worker,
        )
        record.status, record.steps, record.exact = outcome.status, outcome.steps, outcome.exact
        record.gap, record.objective = outcome.gap, outcome.objective
        record.limit, record.intercept = C, outcome.level[0]
        record.squared_norm = 2 * outcome.objective
        for k in range(n):
            record.squared_norm += 2 * self.signs[k] * beta[k]
        return 0

    cdef int solve_nu(
        self, double* beta, double tol, double total, Record* record, Worker worker
    ) except -1 nogil:
        """Each class sums to `total`. The margin comes out at some level r, and the model is β / r.

        So the solver runs again until its tolerance is `tol` times r. Then `tol` means what it
        does for C-SVC.
        """
        cdef const Outcome* outcome = &self.solver.outcome
        cdef Py_ssize_t k, steps = 0, n = self.size
        cdef double r, peak = self.solver.gram.kernel.peak
        cdef double least = LEAST_NU_SCALE * total * max(peak, 1e-100)
        cdef double scale = min(1.0, total * peak) or 1.0
        memcpy(self.spare, beta, n * sizeof(double))
        make_feasible(beta, self.zeros, self.high, n, total)
        worker.poll()
        make_feasible(self.spare, self.low, self.zeros, n, -total)
        for k in range(n):
            beta[k] += self.spare[k]
        while True:
            self.solver.solve(
                pose(n, n, 2, self.zeros, self.low, self.high, beta),
                Rules(tol * scale, self.terms.max_steps - steps, -INFINITY, False), worker,
            )
            steps += outcome.steps
            r = (outcome.level[1] - outcome.level[0]) / 2
            if scale <= max(r, least) or outcome.status != OPTIMAL:
                break
            scale = max(least, min(0.9 * r, scale / 2), scale / 100)
        record.status = outcome.status
        if r < least:
            r = max(least, outcome.gap)
            if outcome.status == OPTIMAL or outcome.status == IMPRECISE:
                record.status = UNBOUNDED
        for k in range(n):
            beta[k] /= r
        record.steps, record.exact = steps, outcome.exact
        record.gap, record.objective = outcome.gap / r, outcome.objective / (r * r)
        record.limit, record.intercept = 1 / r, (outcome.level[0] + outcome.level[1]) / (2 * r)
        record.squared_norm = 2 * record.objective
        return 0

    cdef int calibrate(self, Record* whole, Worker worker) except -1 nogil:
        """Fit the sigmoid to held-out scores.

        Only support vectors are held out: leaving out any other row would not change the model,
        so its fitted score will do. So will all of them, if a class has too few rows.
        """
        cdef Py_ssize_t k, fold, count, n = self.size, n_positive = 0, n_negative = 0
        cdef bint holding
        for k in range(n):
            self.near[k] = 0
        for fold in range(self.n_folds):
            for k in range(n):
                self.near[k] += self.folds[fold * n + k]
                n_positive += (self.folds[fold * n + k] > 0) & (self.signs[k] > 0)
                n_negative += (self.folds[fold * n + k] > 0) & (self.signs[k] < 0)
        if not (n_positive and n_negative):
            whole.slope, whole.shift = 0, self.terms.certain * whole.intercept
            return 0
        if n > LATE_SAMPLE and worker.out_of_time():
            count = self.score_sample(whole, worker)
        else:
            holding = min(n_positive, n_negative) >= self.terms.min_class_rows
            count = self.score_fitted(whole, holding, worker)
            for fold in range(self.n_folds if holding else 0):
                count += self.score_fold(self.folds + fold * n, whole, count, worker)
        cdef Sigmoid sigmoid = fit_sigmoid(
            self.scores, self.signed_weights, count, self.terms.smoothing
        )
        whole.slope, whole.shift = sigmoid.slope, sigmoid.shift
        return 0

    cdef int score_sample(self, const Record* whole, Worker worker) except -1 nogil:
        """List the fitted scores of a few rows of each class, weighted up; count them."""
        cdef Py_ssize_t k, step, seen, size, count = 0
        cdef int positive
        for positive in range(2):
            size = seen = 0
            for k in range(self.size):
                size += (self.near[k] > 0) & ((self.signs[k] > 0) == positive)
            step = 1 + 2 * size // LATE_SAMPLE
            for k in range(self.size):
                if self.near[k] > 0 and (self.signs[k] > 0) == positive:
                    if seen % step == 0:
                        self.targets[count] = <int>k
                        self.signed_weights[count] = self.signs[k] * self.near[k] * step
                        count += 1
                    seen += 1
        self.score(self.beta, whole.intercept, count, self.scores, worker)
        return <int>count

    cdef int score_fitted(self, const Record* whole, bint holding, Worker worker) except -1 nogil:
        """List the fitted scores of the rows that will not be held out, and count them.

        This leaves in `near` only the weights of the rows that a fold's model could depend on.
        """
        cdef Py_ssize_t k, count = 0
        cdef bint support
        for k in range(self.size):
            self.targets[k] = <int>k
        self.score(self.beta, whole.intercept, self.size, self.fitted, worker)
        for k in range(self.size):
            support = self.beta[k] != 0
            if self.near[k] > 0 and not (holding and support):
                self.scores[count] = self.fitted[k]
                self.signed_weights[count] = self.signs[k] * self.near[k]
                count += 1
            if not (support or self.terms.nu):  # ν counts every row
                self.near[k] *= self.signs[k] * self.fitted[k] < self.terms.near_margin
        return <int>count

    cdef int score_fold(
        self, const double* held, const Record* whole, Py_ssize_t first, Worker worker
    ) except -1 nogil:
        """List a fold's support vectors from `first` on, scored without them; count them."""
        cdef Py_ssize_t k, count = 0
        cdef Record model
        for k in range(self.size):
            self.weights[k] = self.near[k]
            self.trial[k] = self.beta[k] / whole.limit if self.terms.nu else self.beta[k]
            if self.beta[k] != 0 and held[k] > 0:
                self.weights[k] -= held[k]
                self.targets[count] = <int>k
                self.scores[first + count] = self.fitted[k]  # which stands if time is up
                self.signed_weights[first + count] = self.signs[k] * held[k]
                count += 1
        if count and not worker.out_of_time():
            self.solve(self.trial, max(self.terms.tol, self.terms.fold_tol), &model, worker)
        if count and not worker.out_of_time():
            self.score(self.trial, model.intercept, count, self.scores + first, worker)
        return <int>count

    cdef int score(
        self, const double* coef, double intercept, Py_ssize_t count, double* out, Worker worker
    ) except -1 nogil:
        """Score the first `count` of `targets`, in the precision that the last solve needed."""
        cdef Py_ssize_t k, size = 0
        for k in range(self.size):
            if coef[k] != 0:
                self.sources[size], self.spare[size] = <int>k, coef[k]
                size += 1
        for k in range(count):
            out[k] = intercept
        return self.solver.gram.accumulate(
            self.solver.gradient.precision, Span(self.sources, size, 0), self.spare,
            Span(self.targets, count, 0), out, worker,
        )
