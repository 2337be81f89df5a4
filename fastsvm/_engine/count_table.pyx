"""The rows that a team's counters make, kept until their columns are settled."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fastsvm._engine.cells cimport Cell, merge_cells
from fastsvm._engine.checks cimport require
from fastsvm._engine.counters cimport Counter, Counts
from fastsvm._engine.documents cimport Batch
from fastsvm._engine.memory cimport Block, extend, release, reserve
from fastsvm._engine.team cimport ROW_SCRATCH, Task, Worker
from fastsvm._engine.tokens cimport Document

import numpy as np

cdef enum:
    # Tasks of about a tenth of a millisecond.
    BYTES_PER_TASK = 1 << 16
    CELLS_PER_TASK = 1 << 14
    ROW_OVERHEAD = 8  # in items
    CYCLES_PER_ITEM = 10  # a byte or a cell

cdef struct Job:
    Counts* rows
    const Py_ssize_t* bounds  # of each task's rows
    void** by_counter  # the counters, or the new columns of each
    const Document* documents
    uint32_t largest
    const int64_t* starts
    int32_t* columns  # to write; or for thinning, each column's new number or -1
    char* values
    char kind  # of the values, as NumPy's type character
    bint binary

ctypedef fused Number:
    int64_t
    float
    double


cdef int count_rows(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t stop = job.bounds[index + 1], i
    for i in range(job.bounds[index], stop):
        (<Counter>job.by_counter[worker.index]).count(job.documents + i, stop - i, job.rows + i)
    return 0


cdef int rename_rows(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef const int32_t* columns
    cdef Counts* row
    cdef Cell* spare
    cdef Py_ssize_t i, k
    for i in range(job.bounds[index], job.bounds[index + 1]):
        row = job.rows + i
        columns = <int32_t*>job.by_counter[row.counter]
        for k in range(<Py_ssize_t>row.size):
            row.cells[k].key = columns[row.cells[k].key]
        spare = <Cell*>reserve(&worker.scratch[<int>ROW_SCRATCH], row.size * sizeof(Cell))
        row.size = merge_cells(row.cells, spare, row.size, job.largest)
    return 0


cdef int thin_rows(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t size, i, k
    cdef Cell* cells
    for i in range(job.bounds[index], job.bounds[index + 1]):
        cells, size = job.rows[i].cells, 0
        for k in range(job.rows[i].size):
            cells[size] = Cell(cells[k].value, job.columns[cells[k].key])
            size += <int32_t>cells[size].key >= 0
        job.rows[i].size = size
    return 0


cdef inline void write_row(
    Counts row, int32_t* columns, Number* values, bint binary
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(row.size):
        columns[k] = row.cells[k].key
        values[k] = 1 if binary else row.cells[k].value


cdef int write_rows(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, at
    for i in range(job.bounds[index], job.bounds[index + 1]):
        at = job.starts[i]
        if job.kind == c"d":
            write_row(job.rows[i], job.columns + at, <double*>job.values + at, job.binary)
        elif job.kind == c"f":
            write_row(job.rows[i], job.columns + at, <float*>job.values + at, job.binary)
        else:
            write_row(job.rows[i], job.columns + at, <int64_t*>job.values + at, job.binary)
    return 0


cdef class CountTable:
    """A row for each document added, made by `counters`, one for each worker of a team."""

    cdef tuple counters
    cdef list sizes  # of their lexicons, once those are taken
    cdef Block rows, bounds, by_counter
    cdef readonly Py_ssize_t n_rows
    cdef Py_ssize_t n_columns  # once renamed

    def __cinit__(self, counters):
        self.counters = tuple(counters)
        reserve(&self.by_counter, len(self.counters) * sizeof(void*))

    def __dealloc__(self):
        release(&self.rows)
        release(&self.bounds)
        release(&self.by_counter)

    def add(self, Batch batch not None, Worker worker not None):
        cdef Job job
        cdef Py_ssize_t kept = self.n_rows * sizeof(Counts)
        require(worker.team.size == len(self.counters), "One counter for each worker.")
        require(self.sizes is None, "The counting has ended.")
        for k, counter in enumerate(self.counters):
            (<void**>self.by_counter.data)[k] = <void*><Counter?>counter
        job.rows = <Counts*>(extend(&self.rows, kept, kept + batch.count * sizeof(Counts)) + kept)
        job.documents = <Document*>batch.documents.data
        self.run(count_rows, &job, batch.count, worker)
        self.n_rows += batch.count

    def take_lexicons(self):
        """End the counting, and hand over the lexicon that each counter grew."""
        cdef Counter counter
        require(all([counter.grows for counter in self.counters]), "No lexicons were grown.")
        lexicons = [counter.lexicon for counter in self.counters]
        self.sizes = [lexicon.size for lexicon in lexicons]
        for counter in self.counters:
            counter.lexicon = None
        return lexicons

    def rename(self, columns, Py_ssize_t n_columns, Worker worker not None):
        """Move the terms of each lexicon to `columns[lexicon][term]`, and sort the rows."""
        cdef Job job
        cdef const int32_t[::1] new
        require(list(map(len, columns)) == self.sizes, "One column for each term.")
        for k, new in enumerate(columns):
            (<const int32_t**>self.by_counter.data)[k] = &new[0] if new.shape[0] else NULL
        job.rows, job.documents = <Counts*>self.rows.data, NULL
        job.largest = self.n_columns = n_columns
        self.run(rename_rows, &job, self.n_rows, worker)

    def keep(self, kept, Worker worker not None):
        """Of the renamed columns, keep those with these rising numbers."""
        cdef Job job
        columns = np.full(self.n_columns, -1, np.int32)
        columns[kept] = np.arange(len(kept))
        cdef int32_t[::1] new = columns
        require(self.n_columns > 0, "Rename the columns first.")
        job.rows, job.documents, job.columns = <Counts*>self.rows.data, NULL, &new[0]
        self.run(thin_rows, &job, self.n_rows, worker)

    def frequencies(self):
        """For each renamed column: the number of rows that have it, and its total."""
        require(self.n_columns > 0, "Rename the columns first.")
        result = np.zeros((self.n_columns, 2), np.int64)
        cdef int64_t[:, ::1] sums = result
        cdef const Counts* rows = <Counts*>self.rows.data
        cdef Py_ssize_t i, k
        with nogil:
            for i in range(self.n_rows):
                for k in range(rows[i].size):
                    sums[rows[i].cells[k].key, 0] += 1
                    sums[rows[i].cells[k].key, 1] += rows[i].cells[k].value
        return result.T

    def arrays(self, dtype, bint binary, Worker worker not None):
        """CSR values, columns and row starts. Values are in `dtype` if it is float32 or float64."""
        cdef Job job
        cdef Py_ssize_t i, size
        job.rows, job.documents, job.binary = <Counts*>self.rows.data, NULL, binary
        starts = np.zeros(self.n_rows + 1, np.int64)
        cdef int64_t[::1] ends = starts
        for i in range(self.n_rows):
            ends[i + 1] = ends[i] + job.rows[i].size
        size = ends[self.n_rows]
        values = np.empty(size, dtype if dtype in (np.float64, np.float32) else np.int64)
        columns = np.empty(size, np.int32)
        cdef char[::1] value_bytes = values.view(np.int8)
        cdef int32_t[::1] out = columns
        if size:
            job.starts, job.columns, job.values = &ends[0], &out[0], &value_bytes[0]
            job.kind = ord(values.dtype.char)
            self.run(write_rows, &job, self.n_rows, worker)
        return values, columns, starts

    cdef int run(self, Task task, Job* job, Py_ssize_t n_rows, Worker worker) except -1:
        """Share the rows out evenly: by their text if the job has documents, else by cells."""
        cdef Py_ssize_t* bounds = <Py_ssize_t*>reserve(
            &self.bounds, (n_rows + 1) * sizeof(Py_ssize_t)
        )
        cdef Py_ssize_t share = CELLS_PER_TASK if job.documents == NULL else BYTES_PER_TASK
        cdef Py_ssize_t n_tasks = 0, total = 0, done = 0, i
        job.bounds, job.by_counter = bounds, <void**>self.by_counter.data
        bounds[0] = 0
        with nogil:
            for i in range(n_rows):
                total += ROW_OVERHEAD
                total += job.rows[i].size if job.documents == NULL else job.documents[i].size
                if total - done >= share or i == n_rows - 1:
                    n_tasks += 1
                    bounds[n_tasks], done = i + 1, total
            return worker.split(task, job, n_tasks, CYCLES_PER_ITEM * total)
