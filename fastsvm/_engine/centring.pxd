# The rows as the curvatures h see them, for each column of h. Eliminating the intercept from
# Newton's equations centres the rows on their mean, so nothing here changes with an offset.

from fastsvm._engine.batch cimport Batch
from fastsvm._engine.weights cimport Each, Table


cdef class Centring:
    cdef Batch batch
    cdef Table means  # with the total curvatures in place of intercepts
    cdef Table spread  # the diagonals of the centred Gram matrices
    cdef Table noise  # of rounding in the spreads and gradients
    cdef bint known  # whether the means are
    cdef object measured  # the leverages, once asked for

    # Move to the curvatures h. Returns the diagonal of each row's Hessian.
    cpdef update(self, h)
    cpdef leverages(self)
    # The gradient for the weights, if the intercept moves with them, with G's own last row.
    cdef void reduce(self, Table G, Table out) noexcept
    # The most that moving the intercept alone would gain.
    cdef Each gain(self, Table G) noexcept


# The share of the curved rows that a sample of `size` takes; 1 if it may as well take all.
cpdef double share_for(double size, double n_curved) noexcept
