"""The order of a lexicon's terms by their bytes, which in UTF-8 is Python's order of strings.

Terms are sorted by their first four bytes, those that tie by the next four, and so on.
"""

from libc.stdint cimport int32_t, uint32_t

from fastsvm._engine.cells cimport Cell, sort_cells
from fastsvm._engine.lexicon cimport HEAD, Lexicon, Piece, Term, term_of
from fastsvm._engine.platform cimport prefetch
from fastsvm._engine.team cimport Worker

import numpy as np

cdef enum:
    CYCLES_PER_TERM = 100
    TERMS_PER_TASK = 8192  # a quarter of a millisecond
    AHEAD = 32  # terms from a hint to its use

cdef struct Job:
    void* lexicon
    Cell* cells
    Cell* spare
    const Py_ssize_t* bounds  # of the tasks; none divides a tie


cdef bint sort_at(
    Lexicon lexicon, Cell* cells, Cell* spare, Py_ssize_t count, Py_ssize_t depth
) noexcept nogil:
    """Sort by the four bytes from `depth` on, or else by length; return whether there were any."""
    cdef Py_ssize_t k, i, longest = 0
    cdef Piece term
    cdef uint32_t key
    for k in range(count):
        term = term_of(lexicon, cells[k].value)
        longest = max(longest, term.size)
        key = 0
        if depth + 4 <= max(term.size, HEAD):  # a head is padded with zeros
            for i in range(4):
                key |= <uint32_t>term.text[depth + i] << (24 - 8 * i)
        else:
            for i in range(term.size - depth):
                key |= <uint32_t>term.text[depth + i] << (24 - 8 * i)
        cells[k].key = key
    if longest <= depth:  # they differ only in trailing zero bytes
        for k in range(count):
            cells[k].key = term_of(lexicon, cells[k].value).size
    sort_cells(cells, spare, count, 0xFFFFFFFFU)
    return longest > depth


cdef void break_ties(
    Lexicon lexicon, Cell* cells, Cell* spare, Py_ssize_t count, Py_ssize_t depth
) noexcept nogil:
    """Finish cells that are sorted by the bytes before `depth`, and keyed by the last of them."""
    cdef Py_ssize_t start, stop, major, major_count, fetched
    while True:
        start = major = major_count = fetched = 0
        while start < count:
            stop = start + 1
            while stop < count and cells[stop].key == cells[start].key:
                stop += 1
            while fetched < min(start + AHEAD, count):
                prefetch(<Term*>lexicon.terms.data + cells[fetched].value)
                fetched += 1
            if stop - start > 1 and sort_at(lexicon, cells + start, spare, stop - start, depth):
                if 2 * (stop - start) > count:  # left to the loop, so that recursion is shallow
                    major, major_count = start, stop - start
                else:
                    break_ties(lexicon, cells + start, spare, stop - start, depth + 4)
            start = stop
        if major_count == 0:
            return
        cells, count, depth = cells + major, major_count, depth + 4


cdef int finish_part(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = job.bounds[index], count = job.bounds[index + 1] - start
    break_ties(<Lexicon>job.lexicon, job.cells + start, job.spare + start, count, 4)
    return 0


def alphabetical_order(Lexicon lexicon not None, Worker worker not None):
    """The numbers of the terms, from first to last."""
    cdef Py_ssize_t size = lexicon.size, n_tasks = size // TERMS_PER_TASK + 1, k, at = 0
    pairs = np.empty((size + 1, 2), np.int32)
    cdef int32_t[:, ::1] cells = pairs, spare = np.empty_like(pairs)
    cdef Py_ssize_t[::1] bounds = np.zeros(n_tasks + 1, np.intp)
    cdef Job job = Job(<void*>lexicon, <Cell*>&cells[0, 0], <Cell*>&spare[0, 0], &bounds[0])
    with nogil:
        for k in range(size):
            job.cells[k].value = k
        sort_at(lexicon, job.cells, job.spare, size, 0)
        for k in range(1, n_tasks + 1):
            at = max(at, min(k * TERMS_PER_TASK, size))
            while at < size and job.cells[at].key == job.cells[at - 1].key:
                at += 1
            bounds[k] = at
        worker.split(finish_part, &job, n_tasks, CYCLES_PER_TERM * size)
    return pairs[:size, 0].copy()
