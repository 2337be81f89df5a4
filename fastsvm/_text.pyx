"""The door to the compiled code for text and feature dictionaries."""

cimport cython
from cpython.dict cimport PyDict_SetItem
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from fastsvm._engine.checks cimport require
from fastsvm._engine.documents cimport Batch as BatchType
from fastsvm._engine.folding cimport JOINING, SPACE
from fastsvm._engine.lexicon cimport TERMS_PER_SIGNAL, Piece, decoded
from fastsvm._engine.rows cimport index_at
from fastsvm._engine.team cimport Worker
from fastsvm._engine.tokens cimport Document, Scanner

import numpy as np

from fastsvm._engine import (
    alphabetical, count_table, counters, dictionaries, documents, lexicon, tokens,
)

Batch, CountTable = documents.Batch, count_table.CountTable
Entries = dictionaries.Entries
HashCounter, TermCounter = counters.HashCounter, counters.TermCounter
Lexicon, pack, unpack = lexicon.Lexicon, lexicon.pack, lexicon.unpack
Recipe, Unit = tokens.Recipe, tokens.Unit
alphabetical_order = alphabetical.alphabetical_order
JOINING_KIND, SPACE_KIND = <int>JOINING, <int>SPACE

ctypedef fused Index:
    int32_t
    int64_t

cdef enum:
    ROWS_PER_TASK = 128
    CYCLES_PER_VALUE = 8

cdef struct Weighing:
    char* values
    const char* columns
    const int64_t* starts
    const char* factors  # or NULL
    Py_ssize_t n_rows
    bint wide_values, wide_columns, wide_factors
    int norm


cdef class Lister(Scanner):
    cdef list terms
    cdef object other

    cdef int take(self, const Piece* terms, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t k
        with gil:
            for k in range(count):
                self.terms.append(decoded(terms[k], self.other))
        return 0


def list_terms(BatchType batch not None, recipe, other):
    """The terms of a batch of one document; `other` is as in `unpack`."""
    require(batch.count == 1, "One document at a time.")
    cdef Lister lister = Lister(recipe)
    lister.terms, lister.other = [], other
    lister.scan(<Document*>batch.documents.data, 1)
    return lister.terms


def number_terms(terms, mapping):
    """Give each term its place in a dict, whose own `__setitem__` is passed by; return that."""
    cdef Py_ssize_t k
    for k, term in enumerate(terms):
        PyDict_SetItem(mapping, term, k)
        if k % TERMS_PER_SIGNAL == 0:
            PyErr_CheckSignals()
    return mapping


def terms_by_column(mapping):
    """The inverse of `number_terms`, for a dict that gives each column from 0 on a term."""
    cdef Py_ssize_t size = len(mapping), at
    require(isinstance(mapping, dict), "Expected a dict.")
    vacant = object()
    cdef list terms = [vacant] * size
    for term, column in (<dict>mapping).items():
        try:
            at = column
        except (TypeError, OverflowError):
            continue
        if 0 <= at < size:
            require(terms[at] is vacant, "Vocabulary contains repeated indices.")
            terms[at] = term
    for at in range(size):
        if terms[at] is vacant:
            raise ValueError(f"Vocabulary of size {size} doesn't contain index {at}.")
    return terms


def count_columns(const Index[::1] columns not None, Py_ssize_t n_columns):
    """How many entries each column of a sound CSR matrix has."""
    counts = np.zeros(n_columns, np.int32 if Index is int32_t else np.int64)
    cdef Index[::1] out = counts
    cdef Py_ssize_t k
    with nogil:
        for k in range(columns.shape[0]):
            out[columns[k]] += 1
    return counts


cdef inline void weigh_row(
    cython.floating* values, const Weighing* job, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double length = 0
    cdef Py_ssize_t j, k
    if job.factors != NULL:
        for k in range(start, stop):
            j = index_at(job.columns, job.wide_columns, k)
            values[k] *= (<double*>job.factors)[j] if job.wide_factors else (<float*>job.factors)[j]
    if job.norm:
        for k in range(start, stop):
            length += fabs(values[k]) if job.norm == 1 else values[k] * values[k]
        length = length if job.norm == 1 else sqrt(length)
    if length:
        for k in range(start, stop):
            values[k] /= length


cdef int weigh_rows(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef const Weighing* job = <Weighing*>context
    cdef Py_ssize_t i
    for i in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.n_rows)):
        if job.wide_values:
            weigh_row(<double*>job.values, job, job.starts[i], job.starts[i + 1])
        else:
            weigh_row(<float*>job.values, job, job.starts[i], job.starts[i + 1])
    return 0


def weigh(X, factors, int norm, Worker worker not None):
    """Scale the columns of a sound CSR matrix in place, then its rows to a unit 1- or 2-norm."""
    require(X.dtype in (np.float64, np.float32), "Weights are float32 or float64.")
    cdef char[::1] values = X.data.view(np.int8)
    cdef const char[::1] columns = X.indices.view(np.int8), scales
    cdef const int64_t[::1] starts = X.indptr.astype(np.int64)
    cdef Weighing job
    if values.shape[0] == 0:
        return
    job.values, job.columns, job.starts = &values[0], &columns[0], &starts[0]
    job.factors = NULL
    if factors is not None:
        require(factors.shape == X.shape[1:] and factors.dtype.char in "fd", "A float a column.")
        scales = factors.view(np.int8)
        job.factors, job.wide_factors = &scales[0], factors.itemsize == 8
    job.n_rows, job.norm = starts.shape[0] - 1, norm
    job.wide_values, job.wide_columns = X.data.itemsize == 8, X.indices.itemsize == 8
    with nogil:
        worker.split(
            weigh_rows, &job, job.n_rows // ROWS_PER_TASK + 1, CYCLES_PER_VALUE * starts[job.n_rows]
        )


def in_windows(
    const int32_t[:, ::1] features not None, const Py_ssize_t[::1] words not None,
    Py_ssize_t window, int32_t n_features,
):
    """CSR columns and row starts: for each word but 0, the `features` of those around it.

    `words` are rows of `features`, in which -1 is none. Each place has `n_features` columns.
    """
    cdef Py_ssize_t size = 0, n_rows = 0, i, place, k
    require(-1 <= np.min(features) and np.max(features) < n_features, "No such feature.")
    require(not len(words) or 0 <= np.min(words) <= np.max(words) < len(features), "No such word.")
    cdef Py_ssize_t capacity = np.count_nonzero(words)
    starts = np.zeros(capacity + 1, np.int64)
    columns = np.empty(capacity * (2 * window + 1) * features.shape[1] + 1, np.int32)
    cdef int64_t[::1] ends = starts
    cdef int32_t[::1] out = columns
    cdef const int32_t* row
    with nogil:
        for i in range(window, words.shape[0] - window):
            if words[i]:
                for place in range(2 * window + 1):
                    row = &features[words[i - window + place], 0]
                    for k in range(features.shape[1]):
                        out[size] = place * n_features + row[k]
                        size += row[k] >= 0
                n_rows += 1
                ends[n_rows] = size
                if n_rows % TERMS_PER_SIGNAL == 0:
                    with gil:
                        PyErr_CheckSignals()
    return columns[:size], starts
