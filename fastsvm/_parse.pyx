"""The door to the compiled reader and writer of LIBSVM lines."""

from libc.stdint cimport int64_t

from fastsvm._engine.checks cimport require
from fastsvm._engine.decimals cimport MAX_NUMBER_SIZE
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
