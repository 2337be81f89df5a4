# Passes of linear models over all rows, shared out among a team. See `linear.pxd` for the layout.

from fastsvm._engine.linear cimport LinearLoops, Loss
from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker


cdef class Losses:
    cdef Loss loss
    cdef readonly object costs, targets
    cdef readonly Py_ssize_t n_rows, width


cdef const LinearLoops* linear_loops() noexcept nogil
# The numbers of a C-contiguous float64 array of this shape, or NULL for None.
cdef double* numbers(array, Py_ssize_t n_rows, Py_ssize_t width) except? NULL
cdef char* row_scratch(Rows rows, Py_ssize_t width, Worker worker) except NULL nogil
