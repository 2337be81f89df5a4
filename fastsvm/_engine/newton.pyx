"""Newton's method on the primal problems of a `Batch`.

A hinge is smoothed, and the smoothing is made exact by the method of multipliers: each time the
smooth problem is nearly solved, it is centred anew on the current slopes, and sharpened. A squared
hinge is treated likewise if it is very sharp.

The fit stops on the duality gap. That bound is far too cautious on columns in large units, and
there is none without a penalty, so two Newton decrements in a row that are far below the goal also
end it. One may be small only because rows that are about to leave a hinge hold the step back.
"""

from libc.math cimport INFINITY, fabs, fmax

from fastsvm._engine.batch cimport Batch, Standing, check_finite
from fastsvm._engine.centring cimport Centring
from fastsvm._engine.line_search cimport Position
from fastsvm._engine.weights cimport Each, Table, WeightSpace, each, ratio

# These two took the fewest steps over eleven problems, from separable to very noisy ones.
cdef double NEARLY_SOLVED = 0.1  # a decrement of this share of the smoothing's gap ...
cdef double WHOLE_STEP = 0.8  # ... and a step this long
# A shorter step suggests that a sample missed rows whose leverage has grown, so that is renewed.
cdef double SHORT_STEP = 0.5
# Where a hinge loses less than this share of the objective, its rows pin the step however far off
# the optimum is. Only the duality gap can end such a fit.
cdef double HARD_MARGIN = 1e-4


cdef class Newton:
    cdef Batch batch
    cdef WeightSpace space
    cdef object finder
    cdef Centring centring
    cdef Position position
    cdef Table W, G, reduced
    cdef Standing now
    cdef double aim
    cdef double floor  # the least that an objective counts for in its gap
    cdef Each lower  # than the optimum
    cdef Each gap
    cdef Each distance  # to the optimum, by the last decrement

    def __cinit__(self, Batch batch not None, finder, W, U, bint warm, double aim):
        self.batch, self.space, self.aim = batch, batch.space, aim
        self.finder, self.centring = finder, <Centring?>finder.centring
        self.position = Position(batch, W, U, warm)
        self.W, self.reduced, self.distance = self.space.view(W), self.space.zeros(), each(INFINITY)
        # With no penalty the objective may tend to zero, so gaps count against the total cost.
        self.floor = 0 if self.space.l1 or self.space.l2 else batch.masses.max()

    cdef double measure(self) except -1:
        """Find the gradients and the gaps. Returns the largest gap."""
        cdef WeightSpace space = self.space
        cdef Position position = self.position
        cdef Py_ssize_t k
        cdef double worst = 0
        self.G = space.view(self.batch.moments(position.u, False))
        space.add_ridge(self.G, self.W)
        self.now = self.batch.standing(
            self.W, position.z, None if position.anchor is None else position.u
        )
        for k in range(space.width):
            self.now.slack.of[k % space.n_problems] += (
                fabs(self.G.intercepts[k]) * position.smoothing.of[k % space.n_problems]
            )
        cdef Each steepness = space.inner(self.G, self.G), rest = self.penalty_gap()
        for k in range(space.n_problems):
            check_finite(self.now.value.of[k] + steepness.of[k])
            self.raise_lower(k, rest.of[k])
            self.gap.of[k] = ratio(max(self.now.best.of[k] - self.lower.of[k], 0.0), self.size(k))
            worst = max(worst, self.gap.of[k])
        return worst

    cdef inline double size(self, Py_ssize_t k) noexcept:
        return max(self.now.best.of[k], self.floor)

    cdef inline void raise_lower(self, Py_ssize_t k, double distance) noexcept:
        """`distance` is to the optimum of the smooth problem."""
        self.lower.of[k] = fmax(
            self.lower.of[k], self.now.value.of[k] - self.now.slack.of[k] - distance
        )

    cdef Each penalty_gap(self) except *:
        """The duality gap, but for the part that the smoothing of a hinge leaves."""
        cdef WeightSpace space = self.space
        cdef double l1 = space.l1, l2 = space.l2, w, pull
        if not self.centring.known or not (l1 or l2) or l1 and 0 < space.constant < INFINITY:
            return each(INFINITY)
        self.centring.reduce(self.G, self.reduced)
        cdef double* slopes = self.reduced.values
        cdef Py_ssize_t at, k, size = space.n_columns * space.width, lanes = space.n_problems - 1
        cdef Each gaps = self.centring.gain(self.G), scale = each(1), more
        if l2 == 0:  # all the rows' slopes shrink, until the penalty can balance their pull
            for at in range(size):
                scale.of[at & lanes] = min(scale.of[at & lanes], l1 / fabs(slopes[at]))
        if l1:
            for at in range(size):
                w = self.W.values[at]
                pull = min(max(scale.of[at & lanes] * (slopes[at] - l2 * w), -l1), l1)
                gaps.of[at & lanes] += l1 * fabs(w) + w * pull
                slopes[at] -= pull
        if l2:
            for k in range(space.width):
                self.reduced.intercepts[k] = 0
            more = space.inner(self.reduced, self.reduced)
        else:
            sums = self.batch.assess(self.position.z, self.position.u, space.array_of(scale))
            more = space.each_of(sums[1])
        for k in range(space.n_problems):
            gaps.of[k] += more.of[k] / (2 * l2 or 1)
        return gaps

    cdef int step(self, Each live) except -1:
        cdef WeightSpace space = self.space
        cdef Py_ssize_t k
        cdef Each goals
        for k in range(space.n_problems):
            goals.of[k] = self.aim * self.size(k)
        columns = [k for k in self.batch.used if live.of[k % space.n_problems]]
        direction, doubt_array = self.finder.direction(
            self.W.array, self.G.array, self.position.h, columns, space.array_of(goals)
        )
        cdef Each doubts = space.each_of(doubt_array)
        cdef Table D = space.view(direction)
        cdef Each kinks = space.lasso(self.W, 1, D), before = space.lasso(self.W, 0, D)
        cdef Each fall = space.inner(self.G, D)
        for k in range(space.n_problems):
            kinks.of[k] -= before.of[k]
            fall.of[k] = -fall.of[k] - kinks.of[k]
            check_finite(fall.of[k])
            self.trust(k, fabs(fall.of[k]) / 2, doubts.of[k] if live.of[k] else INFINITY)
        cdef Each lengths = self.position.advance(self.W, D, fall, kinks), ready = each(0)
        cdef bint any_ready = False
        for k in range(0 if self.position.anchor is None else space.n_problems):
            if live.of[k] and self.nearly_solved(k, fall.of[k], lengths.of[k], doubts.of[k]):
                ready.of[k], any_ready, self.distance.of[k] = True, True, INFINITY
        for k in range(space.n_problems if self.position.anchor is None else 0):
            if live.of[k] and lengths.of[k] < SHORT_STEP:
                self.centring.measured = None
        if any_ready:
            self.position.recentre(ready, self.now.slack)
        return 0

    cdef void trust(self, Py_ssize_t k, double decrement, double doubt) noexcept:
        """Bound the optimum by this decrement and the last."""
        cdef double loss = self.now.loss.of[k] - self.now.slack.of[k], last = self.distance.of[k]
        cdef bint telling = self.batch.logits or loss > HARD_MARGIN * self.now.value.of[k]
        self.distance.of[k] = doubt * decrement if telling and doubt < INFINITY else INFINITY
        self.raise_lower(k, max(self.distance.of[k], last))

    cdef bint nearly_solved(self, Py_ssize_t k, double fall, double length, double doubt) noexcept:
        """Whether the smoothing is now most of what keeps a problem from its goal."""
        cdef double slack = self.now.slack.of[k], value = self.now.value.of[k]
        if not slack > self.aim / 2 * value:
            return False
        # The slack counts by the costs, but near a hard margin the multipliers are far below them.
        cdef double held = value - min(slack, self.now.loss.of[k])
        cdef double n_free = min(self.space.n_columns, self.batch.n_rows)
        slack *= min(held / (n_free * self.batch.mean_cost * self.batch.unit), 1.0)
        return fall / 2 <= NEARLY_SOLVED * slack and (length > WHOLE_STEP or doubt * fall < slack)


def newton(Batch batch not None, finder, W not None, U, bint warm, limits):
    """Improve W in place, in at least one step. U is a guess at the slopes of a hinge, or None.

    `finder.direction(W, G, h, columns, goals)` gives a step for these columns from the gradient G,
    and for each problem its doubt: how many decrements the optimum may be away. A gap below its
    goal ends a problem.

    Returns the slopes of the losses, each problem's objective and gap, and the steps taken.
    """
    cdef Newton fit = Newton(batch, finder, W, U, warm, limits.aim)
    cdef Py_ssize_t k, n_live, n_iter = 0, max_iter = min(limits.max_iter, 1 << 62)
    cdef Each live = each(0)
    while True:
        late, n_live = limits.tick(fit.measure()), 0
        for k in range(fit.space.n_problems):
            live.of[k] = fit.gap.of[k] > fit.aim or n_iter == 0 and fit.now.value.of[k] > 0
            n_live += live.of[k] > 0
        if late and n_iter or not n_live or n_iter == max_iter:
            break
        fit.step(live)
        n_iter += 1
    fit.space.mix(fit.now.stretch, fit.W, each(0), fit.W)
    return fit.position.u, fit.space.array_of(fit.now.best), fit.space.array_of(fit.gap), n_iter
