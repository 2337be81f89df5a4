"""Rows far from the margin, set aside so that scans skip them."""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.problem cimport falling_slope, list_support, rising_slope, row_weight, side_of
from fastsvm._engine.rows cimport Span

cdef enum:
    MIN_COHORT = 256  # fewer rows do not repay a scan of their own
    FIXED = 255  # the mark of a row that cannot move, and never returns

cdef double MIN_SHARE = 0.2  # of the active rows; fewer would soon use up the cohorts


cdef inline double slack(
    const Problem* problem, Py_ssize_t row, const double* lowest, const double* highest
) noexcept nogil:
    """How far Kβ must move before a variable of `row` reaches the band of its side."""
    cdef double least = INFINITY
    cdef Py_ssize_t v = row
    cdef int side
    while v < problem.n_variables:
        side = side_of(problem, v)
        least = min(least, lowest[side] - rising_slope(problem, v))
        least = min(least, falling_slope(problem, v) - highest[side])
        v += problem.n_rows
    return least


cdef class Waiting:
    def __cinit__(self, Gram gram):
        self.gram = gram

    def __dealloc__(self):
        release(&self.memory)
        release(&self.lists)
        for c in range(<int>MAX_COHORTS):
            release(&self.cohorts[c].snapshot)

    cdef int reset(self, Problem* problem) except -1 nogil:
        cdef Py_ssize_t row, twin = problem.n_variables - problem.n_rows
        cdef int c
        self.cohort_of = <unsigned char*>reserve(&self.memory, problem.n_rows)
        reserve(&self.lists, problem.n_rows * 24 + 4 * LINE)
        for row in range(problem.n_rows):
            self.cohort_of[row] = FIXED * (
                (problem.low[row] == problem.high[row])
                & (problem.low[row + twin] == problem.high[row + twin])
            )
        for c in range(<int>MAX_COHORTS):
            self.cohorts[c].size = 0
        self.list_active(problem)
        return 0

    cdef void list_active(self, Problem* problem) noexcept nogil:
        cdef Py_ssize_t row, count = 0
        for row in range(problem.n_rows):
            problem.active[count] = <int>row
            count += self.cohort_of[row] == 0
        problem.n_active = count

    cdef int dismiss(
        self, Problem* problem, const double* level, double margin, const unsigned char* holds
    ) except -1 nogil:
        cdef unsigned char* leaving = <unsigned char*>self.lists.data
        cdef Py_ssize_t k, row, count = 0, twin = problem.n_variables - problem.n_rows
        cdef int c = 0
        while c < MAX_COHORTS and self.cohorts[c].size:
            c += 1
        if c == MAX_COHORTS or problem.n_active < MIN_COHORT:
            return 0
        for k in range(problem.n_active):
            row = problem.active[k]
            leaving[k] = slack(problem, row, level, level) > margin
            leaving[k] &= not (holds[row] | holds[row + twin])
            count += leaving[k]
        if count < max(<double>MIN_COHORT, MIN_SHARE * problem.n_active):
            return 0
        take_snapshot(problem, &self.cohorts[c])
        self.cohorts[c].size, self.cohorts[c].drift = count, 0
        self.cohorts[c].blurred = False
        for k in range(problem.n_active):
            self.cohort_of[problem.active[k]] = leaving[k] * (c + 1)
        self.list_active(problem)
        return 0

    cdef void note_move(self, double length) noexcept nogil:
        cdef int c
        for c in range(<int>MAX_COHORTS):
            self.cohorts[c].drift += length

    cdef void blur(self, double error) noexcept nogil:
        cdef int c
        self.note_move(error / sqrt(self.gram.kernel.peak))
        for c in range(<int>MAX_COHORTS):
            self.cohorts[c].blurred, self.cohorts[c].n_support = True, 0

    cdef Py_ssize_t recall(
        self, Problem* problem, const Extremes* extremes, Precision precision, Worker worker
    ) except -1 nogil:
        cdef int* rows = <int*>self.lists.data
        cdef Py_ssize_t row, count, total = 0
        cdef double lowest[2]
        cdef double highest[2]
        cdef double reach = INFINITY
        cdef int c, side
        for side in range(2):
            lowest[side] = highest[side] = 0
            if extremes != NULL:
                lowest[side] = min(extremes.top[side], extremes.bottom[side])
                highest[side] = max(extremes.top[side], extremes.bottom[side])
        for c in range(<int>MAX_COHORTS):
            if self.cohorts[c].size == 0:
                continue
            # By Cauchy-Schwarz, Kβ has moved by at most drift sqrt(K[row, row]).
            if extremes != NULL and self.gram.kernel.definite:
                reach = 1.01 * self.cohorts[c].drift * sqrt(self.gram.kernel.peak)
            count = 0
            for row in range(problem.n_rows):
                if self.cohort_of[row] == c + 1:
                    rows[count] = <int>row
                    count += not slack(problem, row, lowest, highest) > reach
            if count:
                self.catch_up(problem, &self.cohorts[c], rows, count, precision, worker)
            total += count
        if total:
            self.list_active(problem)
        return total

    cdef int catch_up(
        self, Problem* problem, Cohort* cohort, int* rows, Py_ssize_t count,
        Precision precision, Worker worker,
    ) except -1 nogil:
        cdef char* cursor = <char*>rows
        carve(&cursor, count * sizeof(int))
        cdef double* sums = <double*>carve(&cursor, count * sizeof(double))
        cdef double* changes = <double*>carve(&cursor, problem.n_rows * sizeof(double))
        cdef int* sources = <int*>carve(&cursor, problem.n_rows * sizeof(int))
        cdef Py_ssize_t k, n_changed = 0
        for k in range(problem.n_rows):
            changes[k] = row_weight(problem, k)
        for k in range(cohort.n_support):
            changes[cohort.support[k]] -= cohort.weights[k]
        for k in range(problem.n_rows):
            sources[n_changed], changes[n_changed] = <int>k, changes[k]
            n_changed += changes[k] != 0
        memset(sums, 0, count * sizeof(double))
        self.gram.accumulate(
            precision, Span(sources, n_changed, 0), changes, Span(rows, count, 0), sums, worker
        )
        for k in range(count):
            problem.f[rows[k]] = sums[k] if cohort.blurred else problem.f[rows[k]] + sums[k]
            self.cohort_of[rows[k]] = 0
        cohort.size -= count
        return 0


cdef int take_snapshot(const Problem* problem, Cohort* cohort) except -1 nogil:
    cdef Py_ssize_t row, room = 1
    for row in range(problem.n_rows):
        room += row_weight(problem, row) != 0
    cohort.weights = <double*>reserve(&cohort.snapshot, room * (sizeof(double) + sizeof(int)))
    cohort.support = <int*>(cohort.weights + room)
    cohort.n_support = list_support(problem, cohort.support, cohort.weights)
    return 0
