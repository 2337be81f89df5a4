# A matrix A with a line for each variable of a `Lasso`, for coordinate descent to walk along.

from fastsvm._engine.memory cimport Block
from fastsvm._engine.picker cimport Picker
from fastsvm._engine.rows cimport Row


cdef class Lines:
    cdef Row* lines
    cdef Py_ssize_t n_lines, length
    cdef object values, places, starts  # as in a CSR matrix, with no `places` if all are full
    cdef Block memory


cdef Lines lines_of(values)
# Line m holds roots × (column m - centre[m]), given the `counts` of the picker. A line that is
# mostly zeros needs a centre least, and stays sparse: its centre is set to zero.
cdef Lines transposed(Picker picker, counts, const double* roots, double* centre)
