# Some columns of some rows, each followed by a 1 that stands for the intercept.

cimport cython

from fastsvm._engine.rows cimport Row, Rows, Span
from fastsvm._engine.team cimport Worker


@cython.final
cdef class Picker:
    cdef Rows rows
    cdef Worker worker
    cdef Span ids, members
    cdef tuple owners
    cdef int* slots  # by column of sparse rows: its place among the members, plus one
    cdef int* places
    cdef double* values
    cdef char* scratch

    # The row at this place among the `ids`, valid until the next one is read.
    cdef int read(self, Py_ssize_t index, Row* out) except -1 nogil
    # The entries in each of the picked columns.
    cdef counts(self)
