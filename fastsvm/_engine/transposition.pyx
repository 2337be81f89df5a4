"""A sample of the rows, column by column."""

cimport cython

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.memory cimport release, reserve
from fastsvm._engine.passes cimport numbers, row_scratch
from fastsvm._engine.rows cimport Rows, Span, address
from fastsvm._engine.team cimport Worker

import numpy as np
import scipy.sparse as sp

cdef double DENSE_SHARE = 0.25  # with more non-zeros than this, vector loops and BLAS pay

cdef enum:
    POLL_ROWS = 256


@cython.final
cdef class Picker:
    """Reads the entries of some rows that lie in some columns."""

    cdef Rows rows
    cdef Worker worker
    cdef Span ids, members
    cdef tuple owners
    cdef int* slots  # by column of sparse rows: its place among the members, plus one
    cdef int* places
    cdef double* values
    cdef char* scratch

    def __cinit__(self, Rows rows not None, ids, members, Worker worker not None):
        cdef Py_ssize_t m, room = len(members) + 1
        self.rows, self.worker, self.scratch = rows, worker, row_scratch(rows, 1, worker)
        self.ids, self.members = span_of(ids, rows.n_rows), span_of(members, rows.n_columns)
        places, values = np.zeros(room + rows.n_columns, np.intc), np.empty(room)
        self.owners = ids, members, places, values
        self.places, self.values = <int*>address(places), numbers(values, room, 1)
        self.slots = self.places + room
        for m in range(self.members.size):
            self.slots[self.members.ids[m]] = <int>(m + 1)

    cdef inline Py_ssize_t read(self, Py_ssize_t index) except -1 nogil:
        """Put one row's entries in `places` and `values`. Returns how many there are."""
        cdef Row row = self.rows.read(self.ids.ids[index], self.scratch)
        cdef Py_ssize_t k, count = 0
        if index % POLL_ROWS == 0:
            self.worker.poll()
        if row.columns == NULL:
            for k in range(self.members.size):
                self.places[k], self.values[k] = <int>k, row.values[self.members.ids[k]]
            return self.members.size
        for k in range(row.size):
            self.places[count], self.values[count] = self.slots[row.columns[k]] - 1, row.values[k]
            count += self.places[count] >= 0
        return count

    cdef counts(self):
        """The entries in each column, and then the rows."""
        cdef Py_ssize_t i, k
        counts = np.empty(self.members.size + 1, np.intp)
        cdef Py_ssize_t* sizes = <Py_ssize_t*>address(counts)
        counts.fill(0 if self.rows.columns != NULL else self.ids.size)
        sizes[self.members.size] = self.ids.size
        if self.rows.columns != NULL:
            with nogil:
                for i in range(self.ids.size):
                    for k in range(self.read(i)):
                        sizes[self.places[k]] += 1
        return counts


cdef int fill(Row* lines, Picker picker, const double* roots, double* centre) except -1 nogil:
    cdef Py_ssize_t i, k, m, at, last = picker.members.size
    for m in range(last):
        if lines[m].columns != NULL:
            lines[m].size, centre[m] = 0, 0
        elif picker.rows.columns != NULL:
            for i in range(picker.ids.size):
                (<double*>lines[m].values)[i] = -roots[i] * centre[m]
    for i in range(picker.ids.size):
        (<double*>lines[last].values)[i] = roots[i]
        for k in range(picker.read(i)):
            m, at = picker.places[k], i
            if lines[m].columns != NULL:
                at, lines[m].size = lines[m].size, lines[m].size + 1
                (<int*>lines[m].columns)[at] = <int>i
            (<double*>lines[m].values)[at] = roots[i] * (picker.values[k] - centre[m])
    return 0


cdef class Transposed:
    def __cinit__(self, Rows rows not None, ids, members, roots, centre, Worker worker not None):
        cdef Picker picker = Picker(rows, ids, members, worker)
        self.n_lines, self.length, self.centre = len(members) + 1, len(ids), np.array(centre)
        require(self.length > 0, "The sample is empty.")
        self.allot(picker.counts())
        cdef const double* factors = numbers(roots, self.length, 1)
        cdef double* middle = numbers(self.centre, self.n_lines - 1, 1)
        with nogil:
            fill(self.lines, picker, factors, middle)

    def __dealloc__(self):
        release(&self.memory)

    cdef int allot(self, counts) except -1:
        """Make room for so many entries in each line, or for all in one that is over half full."""
        cdef const Py_ssize_t* sizes = <const Py_ssize_t*>address(counts)
        cdef Py_ssize_t m, i, total = 0
        self.lines = <Row*>reserve(&self.memory, self.n_lines * sizeof(Row))
        for m in range(self.n_lines):
            total += sizes[m]
        if total > DENSE_SHARE * self.n_lines * self.length:
            return self.use(np.empty((self.n_lines, self.length)))
        self.starts = np.zeros(self.n_lines + 1, np.intp)
        cdef Py_ssize_t* starts = <Py_ssize_t*>address(self.starts)
        for m in range(self.n_lines):
            starts[m + 1] = starts[m] + (self.length if 2 * sizes[m] > self.length else sizes[m])
        self.n_entries = starts[self.n_lines]
        self.values, self.places = np.empty(self.n_entries), np.empty(self.n_entries, np.intc)
        cdef double* values = <double*>address(self.values)
        cdef int* places = <int*>address(self.places)
        for m in range(self.n_lines):
            self.lines[m] = Row(values + starts[m], places + starts[m], starts[m + 1] - starts[m])
            if self.lines[m].size == self.length:
                self.lines[m].columns = NULL
                for i in range(self.length):
                    places[starts[m] + i] = <int>i
        return 0

    cdef int use(self, values) except -1:
        """Let the lines be those of a dense matrix."""
        cdef const double* first = numbers(values, self.n_lines, values.shape[1])
        cdef Py_ssize_t m
        self.values, self.places, self.length = values, None, values.shape[1]
        self.n_entries = self.n_lines * self.length
        for m in range(self.n_lines):
            self.lines[m] = Row(first + m * self.length, NULL, self.length)
        return 0

    def matrix(self):
        if self.places is None:
            return self.values
        return sp.csr_array((self.values, self.places, self.starts), (self.n_lines, self.length))
