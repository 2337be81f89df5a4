"""A sample of the rows, column by column."""

from fastsvm._engine.memory cimport release, reserve
from fastsvm._engine.passes cimport numbers
from fastsvm._engine.rows cimport address, column_at

import numpy as np
import scipy.sparse as sp

cdef double DENSE_SHARE = 0.25  # with more non-zeros than this, vector loops pay


cdef class Lines:
    def __cinit__(self, Py_ssize_t n_lines, Py_ssize_t length):
        self.n_lines, self.length = n_lines, length
        self.lines = <Row*>reserve(&self.memory, n_lines * sizeof(Row))

    def __dealloc__(self):
        release(&self.memory)

    def matrix(self):
        if self.places is None:
            return self.values
        return sp.csr_array((self.values, self.places, self.starts), (self.n_lines, self.length))


cdef Lines lines_of(values):
    cdef Lines A = Lines(*values.shape)
    cdef const double* first = numbers(values, A.n_lines, A.length)
    cdef Py_ssize_t m
    A.values = values
    for m in range(A.n_lines):
        A.lines[m] = Row(first + m * A.length, NULL, A.length)
    return A


cdef Lines sparse_lines(counts, Py_ssize_t length):
    """Empty lines with room for so many entries. Those that are over half full get all."""
    cdef Lines A = Lines(len(counts), length)
    cdef const Py_ssize_t* sizes = <const Py_ssize_t*>address(counts)
    cdef Py_ssize_t m, i
    A.starts = np.zeros(A.n_lines + 1, np.intp)
    cdef Py_ssize_t* starts = <Py_ssize_t*>address(A.starts)
    for m in range(A.n_lines):
        starts[m + 1] = starts[m] + (length if 2 * sizes[m] > length else sizes[m])
    A.values, A.places = np.empty(starts[A.n_lines]), np.empty(starts[A.n_lines], np.intc)
    cdef double* values = <double*>address(A.values)
    cdef int* places = <int*>address(A.places)
    for m in range(A.n_lines):
        A.lines[m] = Row(values + starts[m], places + starts[m], 0)
        if 2 * sizes[m] > length:
            A.lines[m].columns, A.lines[m].size = NULL, length
            for i in range(length):
                places[starts[m] + i] = <int>i
    return A


cdef int fill(Row* lines, Picker picker, const double* roots, double* centre) except -1 nogil:
    cdef Py_ssize_t i, k, m, at
    cdef Row row
    for m in range(picker.members.size):
        if lines[m].columns != NULL:
            centre[m] = 0
        elif picker.rows.columns != NULL:
            for i in range(picker.ids.size):
                (<double*>lines[m].values)[i] = -roots[i] * centre[m]
    for i in range(picker.ids.size):
        picker.read(i, &row)
        for k in range(row.size):
            m, at = column_at(row, k), i
            if lines[m].columns != NULL:
                at, lines[m].size = lines[m].size, lines[m].size + 1
                (<int*>lines[m].columns)[at] = <int>i
            (<double*>lines[m].values)[at] = roots[i] * (row.values[k] - centre[m])
    return 0


cdef Lines transposed(Picker picker, counts, const double* roots, double* centre):
    cdef Py_ssize_t n_lines = len(counts), length = picker.ids.size
    cdef Lines A
    if counts.sum() > DENSE_SHARE * n_lines * length:
        A = lines_of(np.empty((n_lines, length)))
    else:
        A = sparse_lines(counts, length)
    with nogil:
        fill(A.lines, picker, roots, centre)
    return A
