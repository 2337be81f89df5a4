# Scanners that count a document's terms: by their numbers in a lexicon, or by their hashes.

from libc.stdint cimport int32_t, uint32_t

from fastsvm._engine.cells cimport Cell
from fastsvm._engine.lexicon cimport Lexicon
from fastsvm._engine.memory cimport Block
from fastsvm._engine.team cimport Worker
from fastsvm._engine.tokens cimport Document, Scanner

cdef enum:
    RECENT = 8192

# Columns and their counts, in memory that lives as long as the counter that made them.
cdef struct Row:
    Cell* cells
    int32_t size
    int32_t counter  # the index of its worker


cdef class Counter(Scanner):
    cdef Worker worker
    cdef Block cells, spare
    cdef Py_ssize_t n_cells, capacity, n_terms
    cdef uint32_t recent[<int>RECENT]  # by a column's low bits: its cell, unless displaced
    cdef Block slab  # holds rows, after the Block of the slab before it
    cdef Py_ssize_t slab_used
    cdef Lexicon lexicon
    cdef bint grows  # if so, rows are left unsorted, and may repeat a column
    cdef uint32_t largest  # column

    # The row of the first of `count` documents; see `Scanner.scan`.
    cdef int count(self, const Document* documents, Py_ssize_t count, Row* row) except -1 nogil
    # Count each of at most BATCH columns, but for -1, by the value of its cell.
    cdef int tally(self, const Cell* terms, Py_ssize_t count) except -1 nogil
    cdef Cell* allot(self, Py_ssize_t count) except NULL nogil
