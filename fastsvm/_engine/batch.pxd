# Problems on the same rows, side by side. Each is to minimise, over weights w and an intercept b,
#
#     Σ cᵢ loss(xᵢ·w + b) + penalty(w, b).
#
# Newton's method reaches the rows only through the `cpdef` methods, and never looks into the
# arrays by row that they return. So a subclass may keep those with remote rows.

from fastsvm._engine.linear cimport Loss, Point, RowPass
from fastsvm._engine.pace cimport Pace
from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker
from fastsvm._engine.weights cimport Each, Table, WeightSpace

cdef struct Standing:  # of each problem at W
    Each loss
    Each slack  # the gap in Fenchel's inequality, if slopes are given
    Each value  # the objective
    Each stretch  # a factor for W that leaves its objective no higher ...
    Each best  # ... but this


cdef class Batch:
    cdef readonly object objective, data
    cdef readonly object costs  # by row and column: cᵢ, negated in a negative class, or 0
    cdef readonly object targets  # None unless this is regression
    cdef readonly object masses, balances  # by column: Σ |costs|, and Σ costs
    cdef readonly object used  # the columns that have any mass
    cdef readonly double mean_target
    cdef public Worker worker
    cdef Rows rows  # None if they are remote
    cdef Py_ssize_t n_rows, width
    cdef Loss loss
    cdef WeightSpace space
    cdef Pace pace
    cdef bint coupled, kinked, logits
    cdef const double* mass  # the numbers of `masses`
    cdef double mean_cost  # of a row, in the heaviest column
    cdef double known_least_cost
    cdef double unit  # the size of a typical residual

    cpdef blank(self)
    cpdef scores(self, W, out=*)
    # z + step dz, which may use up z.
    cpdef move(self, z, dz, step)
    cpdef choose(self, problems, chosen, others)
    # The slopes u and curvatures h at a `Point`, perhaps in the arrays `out`; and by problem, the
    # slope and curvature along dz.
    cpdef derive(self, z, dz, step, anchor, smoothing, out=*)
    # By problem: the loss and, given slopes `scale` u, the gap in Fenchel's inequality.
    cpdef assess(self, z, u, scale=*)
    cpdef moments(self, T, bint squares)
    # The Hessian of the losses, times V.
    cpdef curve(self, V, h)
    # The diagonal of each row's Hessian, where classes are coupled.
    cpdef diagonals(self, h)
    # By column: the rows whose h is positive.
    cpdef count_curved(self, h)
    cpdef leverages(self, centre, scales)
    cpdef grams(self, h, leverages, plans)

    cdef Standing standing(self, Table W, z, u) except *
    # By column: the two sums of a pass over `values`.
    cdef tally(self, values, RowPass visit)
    cdef visit(self, RowPass visit, Point point)
    cdef Point point_at(self, z, dz, u) except *
    cdef double least_cost(self) noexcept


cdef int check_finite(double value) except -1
