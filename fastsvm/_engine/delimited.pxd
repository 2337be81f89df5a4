# What Arrow's CSV reader leaves to its caller: where to cut a file, and what its cells are worth.

from libc.stdint cimport uint64_t

cdef struct Cut:
    Py_ssize_t end  # of the last whole row
    bint sound  # if not, a quoted cell in the row after `end` has text after it

# How numbers are written.
cdef struct Notation:
    char mark  # before the decimals
    const uint64_t* missing  # the words for no number, in lower case and padded with NUL
    Py_ssize_t n_missing

# `text` starts with a row. Spaces before a quoted cell are moved inside it, since Arrow would take
# its quotes for text.
cdef Cut cut_rows(char* text, Py_ssize_t size, char separator) noexcept nogil
# NaN if the cell is missing, and infinity if it is anything but a plain, finite number.
# `room` is the number of bytes that may be read.
cdef double cell_number(
    const char* cell, Py_ssize_t size, Py_ssize_t room, const Notation* notation
) noexcept nogil
