"""The line search of Newton's method, and the multipliers that make a smoothed hinge exact."""

from libc.math cimport INFINITY, sqrt

from fastsvm._engine.linear cimport GROUP
from fastsvm._engine.weights cimport WeightSpace, each, ratio

import numpy as np

# In units of a typical residual. The first smoothing spans all rows, as least squares does.
cdef double COLD_SMOOTHING = 2.5
cdef double WARM_SMOOTHING = 0.3
cdef double LEAST_SMOOTHING = 1e-7
# These two took the fewest steps over eleven problems, from separable to very noisy ones.
cdef double SLOW_GAIN = 0.25  # if a new centre leaves more of the gap, the smoothing is cut ...
cdef double SHARPENING = 0.4  # ... to this share

# Where C |x|² is large and the rows may be separable, a sharp loss lets each step meet only a few
# of them. Starting as if that product were this took a fifth of the steps on digits, dna and usps.
cdef double EASY_HARDNESS = 30
cdef double SEPARABLE_ROWS = 100  # for each column
cdef double SQUARED_SMOOTHING = 10  # a squared hinge is smoothed only if it needs more than this

cdef enum:
    MAX_TRIALS = 40

cdef struct Bracket:
    double low
    double high


cdef bint acceptable(
    double step, double slope, double curvature, double fall, bint lasso
) noexcept:
    """Under an L1 penalty the whole step is preferred, since only that leaves exact zeros."""
    if lasso and step == 1 and slope < 0:
        return True
    if step * curvature <= 0.3 * fall:  # here even a small rise may follow a steep one
        return -0.15 * fall <= slope <= 0
    return -0.15 * fall <= slope <= (0.6 if lasso else 0.1) * fall


cdef double next_trial(
    Bracket* bracket, double step, double slope, double curvature, int trial
) noexcept:
    """Newton's guess if it is safe, but every fourth time a point that narrows the bracket."""
    cdef double guess = step - ratio(slope, curvature)
    if slope < 0:
        bracket.low = step
    else:
        bracket.high = step
    if trial == MAX_TRIALS - 1:
        return bracket.low
    if bracket.low < guess < min(bracket.high, 8 * step) and trial % 4 < 3:
        return guess
    if bracket.low > 0:
        return sqrt(bracket.low * min(bracket.high, 16 * bracket.low))
    return bracket.high / 8


cdef double easy_smoothing(Batch batch) except -1:
    """One that makes the problem as easy as `EASY_HARDNESS`, judged by its typical column."""
    cdef Py_ssize_t n = batch.n_rows, d = batch.space.n_columns
    if batch.logits or batch.space.l1 or batch.rows is None or n > SEPARABLE_ROWS * d:
        return 0
    if batch.mean_cost * batch.data.mean_square < COLD_SMOOTHING * EASY_HARDNESS * batch.unit:
        return 0
    moments = batch.moments(np.ones((n, 1)), True)[:, 0] / n
    means, squares = moments[:d], moments[d + 1:2 * d + 1]
    variances = squares - means * means
    variances = variances[variances > 1e-13 * squares]  # of the columns that are not constant
    return batch.mean_cost * d * np.median(variances) / EASY_HARDNESS if len(variances) else 0


cdef class Position:
    """At the weights W. U is a guess at the slopes of a hinge, or None."""

    def __cinit__(self, Batch batch not None, W, U, bint warm):
        self.batch, self.z = batch, batch.scores(W)
        cdef bint resuming = warm and U is None and not batch.kinked  # easing would undo that
        cdef double easy = 0 if resuming else easy_smoothing(batch)
        if batch.kinked or easy > SQUARED_SMOOTHING * batch.unit:
            self.anchor = batch.blank() if U is None else U
            self.smoothing = each(
                max(easy, batch.unit * (WARM_SMOOTHING if warm else COLD_SMOOTHING))
            )
        self.derive(None, each(0))

    cdef derive(self, dz, Each step):
        cdef WeightSpace space = self.batch.space
        self.u, self.h, along = self.batch.derive(
            self.z, dz, space.array_of(step), self.anchor, space.array_of(self.smoothing),
            None if self.u is None else (self.u, self.h),
        )
        return along

    cdef int recentre(self, Each chosen, Each slack) except -1:
        cdef WeightSpace space = self.batch.space
        cdef double least = LEAST_SMOOTHING * self.batch.unit
        cdef Py_ssize_t k
        self.anchor = self.batch.choose(space.array_of(chosen) > 0, self.u, self.anchor)
        for k in range(space.n_problems):
            if chosen.of[k]:
                if slack.of[k] > SLOW_GAIN * self.slack.of[k]:
                    self.smoothing.of[k] = max(SHARPENING * self.smoothing.of[k], least)
                self.slack.of[k] = slack.of[k]
        self.derive(None, each(0))
        return 0

    cdef Each advance(self, Table W, Table D, Each fall, Each kinks) except *:
        cdef WeightSpace space = self.batch.space
        cdef Py_ssize_t k, n_busy, count = space.n_problems
        cdef Each tilt = space.ridge(W, D), bend = space.ridge(D, D), step = each(0), busy
        cdef Each slopes, curvatures
        cdef Bracket brackets[GROUP]
        cdef double slope, curvature
        cdef int trial
        for k in range(count):
            step.of[k] = busy.of[k] = fall.of[k] > 0
            brackets[k] = Bracket(0, INFINITY)
        self.dz = self.batch.scores(D.array, self.dz)
        for trial in range(MAX_TRIALS + 1):
            along = self.derive(self.dz, step)
            slopes, curvatures, n_busy = space.each_of(along[0]), space.each_of(along[1]), 0
            for k in range(count):
                slope = slopes.of[k] + tilt.of[k] + kinks.of[k] + step.of[k] * bend.of[k]
                curvature = curvatures.of[k] + bend.of[k]
                if acceptable(step.of[k], slope, curvature, fall.of[k], space.l1 > 0):
                    busy.of[k] = False
                if busy.of[k] and trial < MAX_TRIALS:
                    step.of[k] = next_trial(&brackets[k], step.of[k], slope, curvature, trial)
                    n_busy += 1
            if not n_busy:
                break
        space.mix(each(1), W, step, D)
        self.z = self.batch.move(self.z, self.dz, space.array_of(step))
        return step
