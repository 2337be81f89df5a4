"""Newton directions under an L2 penalty, by preconditioned conjugate gradients."""

from libc.math cimport INFINITY

from fastsvm._engine.batch cimport Batch
from fastsvm._engine.centring cimport Centring
from fastsvm._engine.metric cimport Metric
from fastsvm._engine.passes cimport numbers
from fastsvm._engine.weights cimport Each, Table, WeightSpace, each, ratio

cdef double FORCING = 0.1  # the share of the residual that is left
cdef double FINAL_FORCING = 0.01  # for a step so small that it may end the fit
# The distance to the optimum is taken to be at most this many decrements.
cdef double GRAM_DOUBT = 1e2
cdef double DIAGONAL_DOUBT = 1e4
cdef double RUNAWAY = 1e12  # a residual that grows so much is made of rounding errors

cdef enum:
    ROUGH_STEPS = 40  # more than this, and the Gram matrices may need double precision
    MAX_STEPS = 500
    FIRST_PASSES = 40  # Gram matrices that cost less are formed at once
    IMPATIENCE = 4  # others are formed once steps have cost this many times less than they would
    FRESH_PASSES = 4  # those that cost less are formed for every direction


cdef class ConjugateGradients:
    cdef Batch batch
    cdef readonly Centring centring
    cdef Metric metric
    cdef Table D, residual, search, solved
    cdef double step_seconds, gram_seconds
    cdef double spent  # seconds of steps since the last Gram matrices

    def __cinit__(self, Batch batch not None):
        cdef WeightSpace space = batch.space
        self.batch, self.centring = batch, Centring(batch)
        self.metric = Metric(batch, self.centring)
        self.D, self.residual = space.zeros(), space.zeros()
        self.search, self.solved = space.zeros(), space.zeros()

    def direction(self, W, G, h, list columns, goals):
        """A step for these columns, and each problem's doubt in it; see `newton`."""
        cdef WeightSpace space = self.batch.space
        cdef Each signs = each(0), doubts
        cdef Py_ssize_t k
        cdef bint fresh = self.precondition(h, columns)
        for k in columns:
            signs.of[k % space.n_problems] = -1
        space.mix(each(0), self.residual, signs, space.view(G))
        self.metric.solve(self.residual, self.search)
        if fresh and self.metric.close:
            return self.search.array, space.array_of(each(GRAM_DOUBT))
        doubts = self.iterate(h, numbers(goals, 1, space.n_problems))
        self.metric.precise |= fresh and (
            self.spent > ROUGH_STEPS * self.step_seconds
            or any([doubts.of[k] == INFINITY for k in range(space.n_problems)])
        )
        return self.D.array, space.array_of(doubts)

    cdef bint precondition(self, h, list columns) except -1:
        """Bring the metric up to date, if that pays. Returns whether it has new Gram matrices."""
        cdef Batch batch = self.batch
        counts = batch.count_curved(h)
        cdef const double* curved = numbers(counts, 1, batch.width)
        cdef double mean = 0, cheap, whole = batch.pace.pass_seconds(batch.width, 1)
        cdef Py_ssize_t k
        for k in range(batch.width):
            mean += curved[k] / len(batch.used)
        self.step_seconds = batch.pace.pass_seconds(batch.width, min(1.0, 2 * mean / batch.n_rows))
        self.gram_seconds = batch.pace.gram_seconds(len(columns), mean)
        if self.metric.factors is None:
            cheap = FIRST_PASSES * whole
        else:
            cheap = INFINITY if batch.kinked else FRESH_PASSES * whole
        if self.gram_seconds < max(cheap, IMPATIENCE * self.spent):
            self.metric.renew(self.centring.update(h), columns, curved)
            self.spent = 0
            return True
        if self.metric.factors is None:
            self.centring.update(h)
        return False

    cdef Each iterate(self, h, const double* goals) except *:
        """Set D, starting from the residual and its first search direction. Returns the doubts."""
        cdef WeightSpace space = self.batch.space
        cdef double doubt = DIAGONAL_DOUBT if self.metric.factors is None else GRAM_DOUBT
        cdef Each first = space.inner(self.residual, self.search), size = first, busy = each(1)
        cdef Each gain = each(0), step = each(0), turn = each(0), doubts = each(INFINITY)
        cdef Each curvature, before
        cdef Py_ssize_t k, _turn, n_busy
        cdef double forcing
        cdef Table bent
        space.clear(self.D)
        for _turn in range(<int>min(MAX_STEPS, 20 + 2 * self.gram_seconds / self.step_seconds)):
            bent = space.view(self.batch.curve(self.search.array, h))
            space.add_ridge(bent, self.search)
            curvature = space.inner(self.search, bent)
            for k in range(space.n_problems):
                # With no curvature at all, the line search must find the length of the step.
                step.of[k] = size.of[k] / curvature.of[k] if curvature.of[k] > 0 else not gain.of[k]
                step.of[k] *= busy.of[k]
                gain.of[k] += step.of[k] * size.of[k] / 2
                turn.of[k] = -step.of[k]
            space.mix(each(1), self.D, step, self.search)
            space.mix(each(1), self.residual, turn, bent)
            self.metric.solve(self.residual, self.solved)
            size, before, n_busy = space.inner(self.residual, self.solved), size, 0
            self.spent += self.step_seconds
            for k in range(space.n_problems):
                forcing = FORCING if gain.of[k] * doubt > goals[k] else FINAL_FORCING
                if size.of[k] <= forcing * forcing * first.of[k]:
                    busy.of[k], doubts.of[k] = False, doubt
                elif not (curvature.of[k] > 0 and size.of[k] < RUNAWAY * first.of[k]):
                    busy.of[k] = False
                turn.of[k] = ratio(size.of[k], before.of[k]) if busy.of[k] else 0
                n_busy += busy.of[k] > 0
            if not n_busy or self.batch.worker.out_of_time():
                break
            space.mix(turn, self.search, each(1), self.solved)
        return doubts
