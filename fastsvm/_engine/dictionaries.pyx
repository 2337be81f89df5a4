"""From feature dictionaries to the entries of a sparse matrix."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastsvm._engine.memory cimport Block, extend, release
from fastsvm._engine.rows cimport address

from collections.abc import Iterable, Mapping
from numbers import Number

import numpy as np

cdef tuple NUMBERS = (Number, np.bool_)


cdef inline void* next_item(Block* block, Py_ssize_t count, size_t itemsize) except NULL:
    return extend(block, count * itemsize, (count + 1) * itemsize) + count * itemsize


cdef copy_of(Block block, Py_ssize_t count, dtype):
    array = np.empty(count, dtype)
    if count:
        memcpy(<char*>address(array), block.data, array.nbytes)
    return array


cdef class Entries:
    """The columns of `rows`' features in `vocabulary`, to which new ones are added if it `grows`.

    A string, alone or in an iterable, is a feature "name=string" with the value 1.
    """

    cdef dict vocabulary
    cdef dict known  # by name and then string: the column, which saves joining and hashing them
    cdef str separator
    cdef bint grows
    cdef Block columns
    cdef Block places  # of the entries that have `numbers`; the others are 1
    cdef Py_ssize_t size
    cdef list numbers, starts

    def __cinit__(self, rows, dict vocabulary not None, str separator not None, bint grows):
        self.vocabulary, self.separator, self.grows = vocabulary, separator, grows
        self.known, self.numbers, self.starts = {}, [], [0]
        for row in rows:
            if type(row) is dict:
                for name, value in (<dict>row).items():
                    self.add(name, value)
            elif hasattr(row, "items"):
                for name, value in row.items():
                    self.add(name, value)
            else:
                raise TypeError(
                    f"Row {len(self.starts) - 1} of X is a {type(row).__name__}, not a dictionary."
                )
            self.starts.append(self.size)
            PyErr_CheckSignals()

    def __dealloc__(self):
        release(&self.columns)
        release(&self.places)

    def arrays(self, dtype):
        """CSR values, columns and row starts; a row is unsorted, and may repeat a column."""
        values = np.ones(self.size, dtype)
        values[copy_of(self.places, len(self.numbers), np.intp)] = np.array(self.numbers, dtype)
        return values, copy_of(self.columns, self.size, np.int32), np.array(self.starts)

    cdef int add(self, name, value) except -1:
        if isinstance(value, str):
            return self.append(self.column_of_string(name, value), True)
        if isinstance(value, (int, float)) or value is None or isinstance(value, NUMBERS):
            return self.append(self.column_of(name), value)
        if isinstance(value, Mapping) or not isinstance(value, Iterable):
            raise TypeError(
                f"Unsupported value type {type(value)} for {name}: {value}. Give a number, a "
                "string or an iterable of strings."
            )
        for string in value:
            if not isinstance(string, str):
                raise TypeError(
                    f"Unsupported type {type(string)} in iterable value of {name}. Only iterables "
                    "of string are supported."
                )
            self.append(self.column_of_string(name, string), True)
        return 0

    cdef object column_of(self, feature):
        column = self.vocabulary.get(feature, -1)
        if self.grows and <Py_ssize_t>column < 0:
            column = self.vocabulary[feature] = len(self.vocabulary)
        return column

    cdef object column_of_string(self, name, string):
        if type(name) is not str or type(string) is not str:  # equal ones may print differently
            return self.column_of(f"{name!s}{self.separator}{string!s}")
        cdef dict columns = self.known.get(name)
        if columns is None:
            columns = self.known[name] = {}
        column = columns.get(string)
        if column is None:
            column = self.column_of(name + self.separator + string)
            if <Py_ssize_t>column >= 0:
                columns[string] = column
        return column

    cdef int append(self, int32_t column, value) except -1:
        if column < 0:
            return 0
        (<int32_t*>next_item(&self.columns, self.size, sizeof(int32_t)))[0] = column
        cdef Py_ssize_t* place
        if value is not True:
            place = <Py_ssize_t*>next_item(&self.places, len(self.numbers), sizeof(Py_ssize_t))
            place[0] = self.size
            self.numbers.append(value)
        self.size += 1
        return 0
