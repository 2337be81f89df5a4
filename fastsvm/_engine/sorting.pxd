# The values of a tree's column become keys, which rise with them and are equal only where they are.

from libc.stdint cimport int64_t

from fastsvm._engine.team cimport Worker

cdef enum:
    MISSING = 0  # the key of NaN
    ABOVE = 1 << 30  # added to the keys of values above the usual one
    POLL_ENTRIES = 1 << 18  # some milliseconds of work

cdef struct Entry:
    int key
    int place  # of its row, in the current order of the rows

cdef union Item:  # a value, until its column is sorted
    double value
    int64_t bits
    Entry entry

cdef struct Items:
    Item* values
    int* places

# Turn `items.values` into entries by rising key. Raises OverflowError on infinity.
cdef int sort_column(Items items, Py_ssize_t size, double usual, Worker worker) except -1 nogil


cdef inline Items items_from(Items items, Py_ssize_t start) noexcept nogil:
    return Items(items.values + start, items.places + start)
