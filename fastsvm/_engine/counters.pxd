# Scanners that count a document's terms: by their numbers in a lexicon, or by their hashes.

from libc.stdint cimport int32_t, uint32_t

from fastsvm._engine.cells cimport Cell
from fastsvm._engine.lexicon cimport Lexicon
from fastsvm._engine.memory cimport Block
from fastsvm._engine.team cimport Worker
from fastsvm._engine.tokens cimport Document, Scanner

cdef enum:
    RECENT = 2048  # more than the distinct terms of most documents, in 32 KB

cdef struct Recent:
    Cell cell
    Py_ssize_t place

# Columns and their counts, in memory that lives as long as the counter that made them.
cdef struct Counts:
    Cell* cells
    int32_t size
    int32_t counter  # the index of its worker


cdef class Counter(Scanner):
    cdef Worker worker
    cdef Block cells, spare
    cdef Py_ssize_t n_cells, capacity, n_terms
    # By a column's low bits: a copy of its cell, unless displaced, with its place plus `base`.
    # Raising `base` forgets them all.
    cdef Recent recent[<int>RECENT]
    cdef Py_ssize_t base
    cdef Block slab  # holds rows, after the Block of the slab before it
    cdef Py_ssize_t slab_used
    cdef Lexicon lexicon
    cdef bint grows  # if so, rows are left unsorted, and may repeat a column
    cdef uint32_t largest  # column

    # The row of the first of `count` documents; see `Scanner.scan`.
    cdef int count(self, const Document* documents, Py_ssize_t count, Counts* row) except -1 nogil
    # Add `count` cells to the row, for those of `n_terms` terms that have a column.
    cdef int tally(self, const Cell* terms, Py_ssize_t count, Py_ssize_t n_terms) except -1 nogil
    cdef Cell* allot(self, Py_ssize_t count) except NULL nogil
