# Samples of rows whose weighted Gram matrix stands for that of all rows.

from libc.stdint cimport uint64_t

from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker

cdef struct Sample:
    Py_ssize_t size
    int* ids
    double* weights  # each row's curvature over its chance


# How far out each row lies: Σ scales (x - centre)², with a floor that gives every row a chance.
cdef leverages_of(Rows rows, centre, scales, Worker worker)
# About `share` of the rows whose h is positive, with chances in proportion to h × leverage; or all
# of them, if `leverages` is NULL. The sample needs room for every row.
cdef void draw_into(
    Sample* sample, const double* h, Py_ssize_t stride, Py_ssize_t n_rows, const double* leverages,
    double share,
) noexcept nogil
cdef void shuffle(int* order, Py_ssize_t size, uint64_t* random) noexcept nogil
