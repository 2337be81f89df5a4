# Some columns of some rows, copied column by column, so that coordinate descent can walk them.

from fastsvm._engine.memory cimport Block
from fastsvm._engine.rows cimport Row


# Line m holds roots × (X[ids, members[m]] - centre[m]), and a last line the roots themselves.
cdef class Transposed:
    cdef Row* lines
    cdef Py_ssize_t n_lines, length
    cdef readonly Py_ssize_t n_entries
    cdef readonly object centre  # zero where a line is mostly zeros, which need it least
    cdef object values, places, starts  # as in a CSR matrix, with no `places` if all are full
    cdef Block memory

    cdef int allot(self, counts) except -1
    cdef int use(self, values) except -1
