"""One problem's quadratic model in a working set of columns; see `Lasso` in `linear.pxd`."""

from libc.math cimport INFINITY, fabs

from fastsvm._engine.centring cimport Centring
from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.linear cimport Lasso
from fastsvm._engine.passes cimport linear_loops, numbers
from fastsvm._engine.rows cimport Span, address
from fastsvm._engine.team cimport Worker
from fastsvm._engine.transposition cimport Transposed
from fastsvm._engine.weights cimport Table, WeightSpace

import numpy as np

cdef enum:
    NEWCOMERS = 100  # columns that may join a working set at once, or as many as it has
    INNER_CYCLES = 8  # over the variables that are not zero, after each cycle over all

cdef double LEAST_CURVATURE = 1e-12  # of l1, so that every step is finite
cdef double JITTER = 1e-10  # of a variable's own curvature


cdef inline double centre_of(Centring centring, Py_ssize_t at) noexcept:
    """Only a free intercept can take up a column's mean."""
    return centring.means.values[at] if centring.batch.space.constant == INFINITY else 0


def working_set(Centring centring not None, W, G, Py_ssize_t column):
    """The non-zero weights in one column of W, and those that most want to join them."""
    cdef WeightSpace space = centring.batch.space
    cdef Table weights = space.view(W), slopes = space.view(G)
    cdef Py_ssize_t j, at, count = 0, n_held = 0
    cdef double excess, least = LEAST_CURVATURE * space.l1
    require(0 <= column < space.width, "The column is out of range.")
    members, gains = np.empty(space.n_columns, np.intc), np.empty(space.n_columns)
    cdef int* chosen = <int*>address(members)
    cdef double* gain = numbers(gains, space.n_columns, 1)
    for j in range(space.n_columns):
        at = j * space.width + column
        excess = fabs(slopes.values[at] - centre_of(centring, at) * slopes.intercepts[column])
        excess -= space.l1
        chosen[count] = <int>j
        if weights.values[at] != 0:
            gain[count], count, n_held = INFINITY, count + 1, n_held + 1
        elif excess > 0:
            gain[count], count = excess * excess / (centring.spread.values[at] + least), count + 1
    cdef Py_ssize_t room = n_held + max(<Py_ssize_t>NEWCOMERS, n_held)
    if count <= room:
        return members[:count]
    return np.sort(members[np.argpartition(gains[:count], count - room)[count - room:]])


cdef class Subproblem:
    """The variables are the weights of `members`, and then the intercept.

    `sample(centre)` gives the `Transposed` rows whose Gram matrix stands for the Hessian.
    """

    cdef readonly Transposed A
    cdef readonly object terms  # g, l1, l2, the norms and w₀
    cdef public object w, residual
    cdef WeightSpace space
    cdef object members
    cdef Py_ssize_t column

    def __cinit__(self, Centring centring not None, W, G, Py_ssize_t column, members, sample):
        cdef WeightSpace space = centring.batch.space
        cdef Span chosen = span_of(members, space.n_columns)
        cdef Py_ssize_t m
        require(0 <= column < space.width, "The column is out of range.")
        self.space, self.members, self.column = space, members, column
        centre = np.empty(chosen.size)
        cdef double* middle = numbers(centre, chosen.size, 1)
        for m in range(chosen.size):
            middle[m] = centre_of(centring, chosen.ids[m] * space.width + column)
        self.A = sample(centre)
        require(self.A.n_lines == chosen.size + 1, "The sample has the wrong width.")
        self.terms = np.empty((5, chosen.size + 1))
        self.state_terms(centring, space.view(W), space.view(G), chosen)
        self.w, self.residual = self.terms[4].copy(), np.zeros(self.A.length)

    cdef int state_terms(self, Centring centring, Table W, Table G, Span chosen) except -1:
        cdef WeightSpace space = self.space
        cdef Py_ssize_t m, at, last = chosen.size, n = last + 1
        cdef const double* centre = numbers(self.A.centre, last, 1)
        cdef double* g = numbers(self.terms, 5, n)
        cdef double* l1 = g + n
        cdef double* l2 = l1 + n
        cdef double* norms = l2 + n
        cdef double* start = norms + n
        cdef double spread
        for m in range(n):
            norms[m] = linear_loops().square(self.A.lines[m])
            l2[m] = JITTER * norms[m] + LEAST_CURVATURE * space.l1
        g[last], start[last] = G.intercepts[self.column], W.intercepts[self.column]
        l1[last] = space.l1 / space.constant if space.constant else INFINITY
        l2[last] += space.intercept_ridge
        for m in range(last):
            at = chosen.ids[m] * space.width + self.column
            g[m], l1[m], start[m] = G.values[at] - centre[m] * g[last], space.l1, W.values[at]
            l2[m] += space.l2
            spread = centring.spread.values[at] - centring.noise.values[at]
            if norms[m] < spread / 2:  # the sample has missed the few rows with this column
                l2[m] += spread - norms[m]
        return 0

    def shorten(self, gram):
        """Before any step: use the Cholesky factor of A's Gram matrix, which serves as well."""
        self.terms[3] = self.terms[3] * (1 + JITTER) + 1e-200
        np.fill_diagonal(gram, self.terms[3])
        self.A.use(np.linalg.cholesky(gram))
        self.residual = np.zeros(self.A.length)

    def descend(self, double share, Py_ssize_t max_cycles, Worker worker not None):
        """Improve w until a cycle gains at most `share` of what all have gained.

        Returns the gain, and whether it stopped so.
        """
        cdef Py_ssize_t j, cycle, n = self.A.n_lines
        cdef const double* terms = numbers(self.terms, 5, n)
        cdef Lasso job = Lasso(
            self.A.lines, terms, terms + n, terms + 2 * n, terms + 3 * n, terms + 4 * n,
            numbers(self.w, n, 1), numbers(self.residual, self.A.length, 1),
        )
        nonzero = np.empty(n, np.intc)
        cdef int* busy = <int*>address(nonzero)
        cdef Span every = Span(NULL, n, 0), some = Span(busy, 0, 0)
        cdef double gain, total = 0
        cdef bint whole = True, done = False
        with nogil:
            for cycle in range(1, max_cycles + 1):
                gain = linear_loops().shrink(&job, every if whole else some)
                total += gain
                done = whole and not gain > share * total
                worker.poll()
                if done or worker.out_of_time():
                    break
                if whole:
                    some.size = 0
                    for j in range(n):
                        busy[some.size] = <int>j
                        some.size += job.w[j] != 0
                whole = gain <= share * total or cycle % INNER_CYCLES == 0
        return total, done

    def write(self, D):
        """Put the step into its column of D."""
        cdef Table steps = self.space.view(D)
        cdef Span chosen = span_of(self.members, self.space.n_columns)
        cdef Py_ssize_t m, last = chosen.size
        cdef const double* w = numbers(self.w, last + 1, 1)
        cdef const double* start = numbers(self.terms, 5, last + 1) + 4 * (last + 1)
        cdef const double* centre = numbers(self.A.centre, last, 1)
        steps.intercepts[self.column] = w[last] - start[last]
        for m in range(last):
            steps.values[chosen.ids[m] * self.space.width + self.column] = w[m] - start[m]
            steps.intercepts[self.column] -= centre[m] * (w[m] - start[m])
