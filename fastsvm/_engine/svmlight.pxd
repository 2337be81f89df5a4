# Lines of the form `labels [qid:n] index:value ... [# comment]`.
#
# Data files put commas between a row's labels. Model files have coefficients in their place,
# with spaces between. The caller owns every buffer.

from libc.stdint cimport int64_t

from fastsvm._engine.rows cimport Rows

cdef enum Fault:
    NO_FAULT
    BAD_LABEL
    BAD_QUERY
    BAD_PAIR
    BAD_VALUE
    HUGE_INDEX

# What stands before each row's entries.
cdef struct Heads:
    double* labels
    int64_t* starts  # of each row's labels, and the end of the last
    int64_t* queries  # NULL for none
    char separator

cdef struct Parsed:
    Heads heads
    int* lines  # that each row was on, from 0
    int64_t* starts  # of each row's entries, and the end of the last
    int* indices
    double* values
    Py_ssize_t n_rows, n_lines, n_queries
    bint ordered  # whether indices rise within every row
    const char* word  # the last that was looked at, and so the place of a fault

cdef Py_ssize_t count_byte(const char* text, Py_ssize_t size, char byte) noexcept nogil
# `text[size]` must be NUL. `out` needs room for a row on each line, an entry for each colon, and
# a label for each row and separator.
cdef Fault parse_lines(
    const char* text, Py_ssize_t size, Py_ssize_t max_index, Parsed* out
) noexcept nogil
# Write one line, leaving out zeros, and return its end. Column 0 gets the index `base`.
cdef char* write_line(
    char* out, const Heads* heads, Rows matrix, Py_ssize_t row, int base, char* scratch
) noexcept nogil
