"""The door to the compiled reader and writer of LIBSVM lines, and to the cells of tables."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from fastsvm._engine.checks cimport require
from fastsvm._engine.decimals cimport MAX_NUMBER_SIZE, write_number
from fastsvm._engine.delimited cimport Cut, Notation, cell_number, cut_rows
from fastsvm._engine.rows cimport Rows, address
from fastsvm._engine.svmlight cimport Fault, Heads, Parsed, count_byte, parse_lines, write_line

from collections import namedtuple

import numpy as np

cdef enum:
    MAX_WORD_SIZE = MAX_NUMBER_SIZE + 12  # with a space, an index and a colon

FAULTS = (None, "label", "query", "pair", "value", "index")
Lines = namedtuple(
    "Lines", "labels label_starts queries lines starts indices values n_lines ordered",
    module=__name__,
)


class LineError(Exception):
    """The arguments are one of FAULTS, its line from 0, and its offset in the text."""


def parse(bytes text not None, Py_ssize_t max_index, bint spaced):
    """The rows of whole lines of text. Labels have commas between them, unless `spaced`."""
    cdef const char* start = text
    cdef Py_ssize_t size = len(text), n_rows, n_entries, n_labels
    cdef Parsed out
    cdef Fault fault
    require(max(size, max_index) < 2**31, "The text or the largest index is too large.")
    out.heads.separator = c" " if spaced else c","
    with nogil:
        n_rows = 1 + count_byte(start, size, c"\n") + count_byte(start, size, c"\r")
        n_entries = count_byte(start, size, c":")
        n_labels = n_rows + count_byte(start, size, out.heads.separator)
    labels, label_starts = np.empty(n_labels), np.empty(n_rows + 1, np.int64)
    queries, lines = np.empty(n_rows, np.int64), np.empty(n_rows, np.intc)
    starts = np.empty(n_rows + 1, np.int64)
    indices, values = np.empty(n_entries, np.intc), np.empty(n_entries)
    out.heads.labels, out.heads.starts = <double*>address(labels), <int64_t*>address(label_starts)
    out.heads.queries, out.lines = <int64_t*>address(queries), <int*>address(lines)
    out.starts = <int64_t*>address(starts)
    out.indices, out.values = <int*>address(indices), <double*>address(values)
    with nogil:
        fault = parse_lines(start, size, max_index, &out)
    if fault:
        raise LineError(FAULTS[<int>fault], out.n_lines, out.word - start)
    n_rows, n_entries = out.n_rows, out.starts[out.n_rows]
    return Lines(
        labels[:label_starts[n_rows]], label_starts[:n_rows + 1],
        queries[:n_rows if out.n_queries == n_rows else 0], lines[:n_rows], starts[:n_rows + 1],
        indices[:n_entries], values[:n_entries], out.n_lines, out.ordered,
    )


def format_rows(
    Rows matrix not None, Py_ssize_t first, Py_ssize_t stop, const double[::1] labels,
    const int64_t[::1] label_starts, const int64_t[::1] queries, *, bint one_based, bint spaced,
):
    """Rows `first` to `stop` as an array of bytes. `queries` may be None."""
    cdef Py_ssize_t row, n_rows = matrix.n_rows
    require(0 <= first < stop <= n_rows == label_starts.shape[0] - 1, "Wrong rows.")
    require(queries is None or queries.shape[0] == n_rows, "One query for each row.")
    for row in range(first, stop):
        if not 0 <= label_starts[row] <= label_starts[row + 1] <= labels.shape[0]:
            raise ValueError("A row's labels are out of range.")
    cdef Heads heads = Heads(NULL, <int64_t*>&label_starts[0], NULL, c" " if spaced else c",")
    if labels.shape[0]:
        heads.labels = <double*>&labels[0]
    if queries is not None:
        heads.queries = <int64_t*>&queries[0]
    n_words = (stop - first) * matrix.n_columns
    if matrix.columns != NULL:
        n_words = int(matrix.matrix.indptr[stop] - matrix.matrix.indptr[first])
    n_words += label_starts[stop] - label_starts[first] + stop - first
    text = np.empty(n_words * <int>MAX_WORD_SIZE, np.uint8)
    scratch = np.empty(matrix.scratch_size, np.uint8)
    cdef char* start = <char*>address(text)
    cdef char* room = <char*>address(scratch)
    cdef char* end = start
    with nogil:
        for row in range(first, stop):
            end = write_line(end, &heads, matrix, row, one_based, room)
    return text[:end - start]


def format_cells(const double[:, ::1] numbers not None):
    """Rows of numbers with commas between them, as an array of bytes."""
    cdef Py_ssize_t row, column, width = numbers.shape[1]
    text = np.empty(numbers.shape[0] * width * (<int>MAX_NUMBER_SIZE + 1), np.uint8)
    cdef char* start = <char*>address(text)
    cdef char* end = start
    with nogil:
        for row in range(numbers.shape[0]):
            for column in range(width):
                end = write_number(end, numbers[row, column])
                end[0] = c"," if column + 1 < width else c"\n"
                end += 1
    return text[:end - start]


def whole_rows(unsigned char[::1] text not None, char separator):
    """The bytes and lines in the whole rows of delimited text, and whether the next may be sound.

    Padding before a quoted cell is moved inside its quotes.
    """
    cdef char* start = <char*>&text[0] if text.shape[0] else NULL
    cdef Py_ssize_t n_lines
    cdef Cut cut
    require(start != NULL, "There is no text.")
    with nogil:
        cut = cut_rows(start, text.shape[0], separator)
        n_lines = count_byte(start, cut.end, c"\n") or count_byte(start, cut.end, c"\r")
    return cut.end, n_lines, cut.sound


def plain_numbers(
    const int[::1] starts not None, const unsigned char[::1] text not None, Py_ssize_t n_columns,
    char mark, const uint64_t[::1] missing not None,
):
    """Cells that lie column after column, as a matrix; and which columns are not all plain.

    Those are left unfinished. `missing` has the words that become NaN, each in eight bytes.
    """
    require(n_columns > 0 and starts.shape[0] > 0 and missing.shape[0] > 0, "An empty argument.")
    cdef Py_ssize_t column, row, start, end, size = text.shape[0]
    cdef Py_ssize_t n_rows = (starts.shape[0] - 1) // n_columns
    cdef const char* letters = <const char*>&text[0] if size else <const char*>""
    cdef Notation notation = Notation(mark, &missing[0], missing.shape[0])
    cdef double number
    matrix, odd = np.empty((n_rows, n_columns)), np.zeros(n_columns, bool)
    cdef double* numbers = <double*>address(matrix)
    cdef char* is_odd = <char*>address(odd)
    with nogil:
        for column in range(n_columns):
            for row in range(n_rows):
                start, end = starts[column * n_rows + row], starts[column * n_rows + row + 1]
                number = INFINITY
                if 0 <= start <= end <= size:
                    number = cell_number(letters + start, end - start, size - start, &notation)
                if number == INFINITY:
                    is_odd[column] = True
                    break
                numbers[row * n_columns + column] = number
    return matrix, odd
