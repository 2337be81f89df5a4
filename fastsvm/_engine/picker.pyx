"""Picks the columns of a working set out of rows."""

cimport cython

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.passes cimport numbers, row_scratch
from fastsvm._engine.rows cimport address

import numpy as np

cdef enum:
    POLL_ROWS = 256


@cython.final
cdef class Picker:
    """`members` rise."""

    def __cinit__(self, Rows rows not None, ids, members, Worker worker not None):
        cdef Py_ssize_t m, room = len(members) + 1
        self.rows, self.worker, self.scratch = rows, worker, row_scratch(rows, 1, worker)
        self.ids, self.members = span_of(ids, rows.n_rows), span_of(members, rows.n_columns)
        require(self.ids.size > 0, "The sample is empty.")
        places, values = np.zeros(room + rows.n_columns, np.intc), np.empty(room)
        self.owners = ids, members, places, values
        self.places, self.values = <int*>address(places), numbers(values, room, 1)
        self.slots = self.places + room
        for m in range(self.members.size):
            self.slots[self.members.ids[m]] = <int>(m + 1)

    cdef int read(self, Py_ssize_t index, Row* out) except -1 nogil:
        cdef Py_ssize_t k, count = 0, last = self.members.size
        cdef int* places = self.places
        cdef double* values = self.values
        if index % POLL_ROWS == 0:
            self.worker.poll()
        self.rows.fetch(self.ids.ids[min(index + 2, self.ids.size - 1)], 64)
        cdef Row row = self.rows.read(self.ids.ids[index], self.scratch)
        if row.columns == NULL:
            for k in range(last):
                values[k] = row.values[self.members.ids[k]]
            places, count = NULL, last
        else:
            for k in range(row.size):
                places[count], values[count] = self.slots[row.columns[k]] - 1, row.values[k]
                count += places[count] >= 0
            places[count] = <int>last
        values[count] = 1
        out.values, out.columns, out.size = values, places, count + 1
        return 0

    cdef counts(self):
        if self.rows.columns == NULL:
            return np.full(self.members.size + 1, self.ids.size, np.intp)
        counts = np.zeros(self.members.size + 1, np.intp)
        cdef Py_ssize_t* sizes = <Py_ssize_t*>address(counts)
        cdef Py_ssize_t i, k
        cdef Row row
        with nogil:
            for i in range(self.ids.size):
                self.read(i, &row)
                for k in range(row.size):
                    sizes[row.columns[k]] += 1
        return counts
