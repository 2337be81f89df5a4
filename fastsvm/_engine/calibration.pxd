# From scores to probabilities.

from fastsvm._engine.team cimport Worker

# P(positive) = 1 / (1 + exp(-(slope score + shift)))
cdef struct Sigmoid:
    double slope
    double shift

# The sign of a weight is its row's class. `smoothing` is the number of rows of each class that
# Platt's targets imagine on the other side. The slope is never negative.
cdef Sigmoid fit_sigmoid(
    const double* scores, const double* weights, Py_ssize_t size, double smoothing
) noexcept nogil

cdef struct Coupling:
    const double* logits  # by row and pair, in the order of `voting.pxd`
    Py_ssize_t n_rows
    Py_ssize_t n_classes
    double* probabilities  # out, by row and class

cdef int couple(Coupling* job, Worker worker) except -1 nogil
