# Gram matrices Σ h (x - centre)(x - centre)ᵀ of sampled rows, for several columns of h at once.

from fastsvm._engine.rows cimport Rows
from fastsvm._engine.square cimport Triangle, stride_for
from fastsvm._engine.team cimport Worker

# `plans` has a line for each matrix: these fields, then its centre, then a power of two for each
# column of X that brings it near 1, and so within the range of single precision.
cdef enum Plan:
    COLUMN  # of h
    SHARE  # of the curved rows to draw by `leverages`; 1 for all
    SINGLE  # whether to multiply in single precision
    N_FIELDS


# The upper triangles, one matrix below the other.
cdef grams_of(Rows rows, h, leverages, plans, Worker worker)


cdef inline Triangle triangle_at(double* grams, Py_ssize_t index, Py_ssize_t side) noexcept nogil:
    cdef Py_ssize_t stride = stride_for(side, sizeof(double))
    return Triangle(grams + index * side * stride, side, stride)
