"""One problem's quadratic model in a working set of columns; see `Lasso` in `linear.pxd`."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t

from fastsvm._engine.centring cimport Centring
from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.cholesky cimport factorise
from fastsvm._engine.gram_sum cimport (
    Frame, GramSum, add_row, begin_sum, blank_triangles, end_sum, triangle_at, unit_for,
)
from fastsvm._engine.linear cimport Lasso
from fastsvm._engine.pace cimport gram_pays
from fastsvm._engine.passes cimport linear_loops, numbers
from fastsvm._engine.picker cimport Picker
from fastsvm._engine.rows cimport Row, Span, address
from fastsvm._engine.sampling cimport shuffle
from fastsvm._engine.square cimport Triangle, row_of
from fastsvm._engine.team cimport Worker
from fastsvm._engine.transposition cimport Lines, lines_of, transposed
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


cdef Lines factor_of(Picker picker, const double* roots, Frame frame):
    """The Cholesky factor of the Gram matrix, which serves as well as the rows; or else None."""
    cdef Py_ssize_t i, side = picker.members.size + 1
    values = blank_triangles(1, side)
    cdef Triangle gram = triangle_at(<double*>address(values), 0, side)
    cdef GramSum total
    cdef Row row
    cdef bint positive
    with nogil:
        begin_sum(&total, gram, frame, picker.worker)
        for i in range(picker.ids.size):
            picker.read(i, &row)
            add_row(&total, row, roots[i] * roots[i], picker.worker)
        end_sum(&total)
        for i in range(side):
            row_of(gram, i)[i] += JITTER * row_of(gram, i)[i] + 1e-200
        positive = factorise(gram, 0, picker.worker)
    return lines_of(np.triu(values[:, :side]).T.copy()) if positive else None


cdef class Subproblem:
    """The variables are the weights of `members`, and then the intercept.

    `picker` has those columns of a sample of rows, whose Gram matrix under the weights roots²
    stands for the Hessian. If the `expected_cycles` are many, A is a factor of that matrix.
    """

    cdef readonly Lines A
    cdef readonly object terms  # g, l1, l2, the norms and w₀
    cdef public object w, residual
    cdef readonly Py_ssize_t cycles  # so far
    cdef WeightSpace space
    cdef object members, centre
    cdef Py_ssize_t column
    cdef uint64_t random

    def __cinit__(
        self, Centring centring not None, W, G, Py_ssize_t column, members, Picker picker not None,
        roots, double expected_cycles,
    ):
        cdef WeightSpace space = centring.batch.space
        cdef Span chosen = span_of(members, space.n_columns)
        cdef Py_ssize_t m, at, side = chosen.size + 1, length = picker.ids.size
        require(0 <= column < space.width, "The column is out of range.")
        require(picker.members.size == chosen.size, "The sample has the wrong width.")
        self.space, self.members, self.column = space, members, column
        self.centre, units, counts = np.zeros(side), np.ones(side), picker.counts()
        cdef double* centre = numbers(self.centre, side, 1)
        cdef double* unit = numbers(units, side, 1)
        cdef const double* factors = numbers(roots, length, 1)
        for m in range(chosen.size):
            at = chosen.ids[m] * space.width + column
            centre[m] = centre_of(centring, at)
            unit[m] = unit_for(centring.spread.values[at] + centring.noise.values[at])
        if gram_pays(side, length, counts.sum(), expected_cycles):
            self.A = factor_of(
                picker, factors, Frame(centre, unit, False, centring.means.intercepts[column])
            )
        self.A = self.A or transposed(picker, counts, factors, centre)
        self.terms = np.empty((5, side))
        self.state_terms(centring, space.view(W), space.view(G), chosen)
        self.w, self.residual = self.terms[4].copy(), np.zeros(self.A.length)

    cdef int state_terms(self, Centring centring, Table W, Table G, Span chosen) except -1:
        cdef WeightSpace space = self.space
        cdef Py_ssize_t m, at, last = chosen.size, n = last + 1
        cdef const double* centre = numbers(self.centre, last + 1, 1)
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
        orders = np.arange(2 * n, dtype=np.intc)
        cdef int* every = <int*>address(orders)
        cdef int* busy = every + n
        cdef int* order
        cdef Py_ssize_t size, n_busy = 0
        cdef double gain, total = 0
        cdef bint whole = True, done = False
        with nogil:
            for cycle in range(1, max_cycles + 1):
                # In a fixed order, columns that all rise together take far more cycles.
                order, size = every if whole else busy, n if whole else n_busy
                shuffle(order, size, &self.random)
                gain = linear_loops().shrink(&job, Span(order, size, 0))
                total, self.cycles = total + gain, self.cycles + 1
                done = whole and not gain > share * total
                worker.poll()
                if done or worker.out_of_time():
                    break
                if whole:
                    n_busy = 0
                    for j in range(n):
                        busy[n_busy] = <int>j
                        n_busy += job.w[j] != 0
                whole = gain <= share * total or cycle % INNER_CYCLES == 0
        return total, done

    def write(self, D):
        """Put the step into its column of D."""
        cdef Table steps = self.space.view(D)
        cdef Span chosen = span_of(self.members, self.space.n_columns)
        cdef Py_ssize_t m, last = chosen.size
        cdef const double* w = numbers(self.w, last + 1, 1)
        cdef const double* start = numbers(self.terms, 5, last + 1) + 4 * (last + 1)
        cdef const double* centre = numbers(self.centre, last + 1, 1)
        steps.intercepts[self.column] = w[last] - start[last]
        for m in range(last):
            steps.values[chosen.ids[m] * self.space.width + self.column] = w[m] - start[m]
            steps.intercepts[self.column] -= centre[m] * (w[m] - start[m])
