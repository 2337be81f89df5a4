"""Number the distinct objects in an array, such as the strings of a column."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from libc.string cimport memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.hashing cimport spread
from fastsvm._engine.rows cimport address

import numpy as np

cdef enum:
    RECENT = 512  # slots, which take 8 KB of the first-level cache
    ROWS_PER_SIGNAL = 1 << 16


def number_objects(values):
    """Each object's place in a list of the distinct ones, and that list.

    Readers of files mostly reuse one object for equal strings, so recent ones are known by address.
    """
    require(values.dtype == object and values.ndim == 1, "Expected one column of objects.")
    cdef const char* cells = address(values)
    cdef Py_ssize_t size = len(values), stride = values.strides[0], row, slot
    cdef PyObject* recent[RECENT]
    cdef Py_ssize_t recent_places[RECENT]
    cdef PyObject* item
    cdef dict places = {}
    codes = np.empty(size, np.intp)
    cdef Py_ssize_t[::1] out = codes
    memset(recent, 0, sizeof(recent))
    for row in range(size):
        item = (<PyObject**>(cells + row * stride))[0]
        slot = (spread(<size_t>item) >> 32) % RECENT
        if recent[slot] != item:
            value = <object>item
            place = places.get(value)
            if place is None:
                place = places[value] = len(places)
            recent[slot], recent_places[slot] = item, place
        out[row] = recent_places[slot]
        if row % ROWS_PER_SIGNAL == 0:
            PyErr_CheckSignals()
    return codes, list(places)
