"""The columns of a matrix: count their entries, gather them, then sort each."""

from libc.math cimport INFINITY, NAN, isfinite
from libc.string cimport memset

from fastsvm._engine.memory cimport LINE, release, reserve
from fastsvm._engine.platform cimport prefetch
from fastsvm._engine.rows cimport Row, address, column_at, index_at, row_at
from fastsvm._engine.sorting cimport POLL_ENTRIES, Item, items_from, sort_column
from fastsvm._engine.team cimport ROW_SCRATCH, TARGET_VALUES

import numpy as np

cdef enum:
    VOTERS = 64  # rows that choose the usual values; a poor choice costs only time
    TASK_ENTRIES = 1 << 14  # some hundreds of microseconds of sorting
    # Up to here, reusing the heap's pages saves a tenth of a fit; beyond, huge pages save more.
    RECYCLED_ENTRIES = 1 << 20


cdef inline Items items_of(Columns columns) noexcept nogil:
    return Items(<Item*>columns.entries, columns.places)


cdef inline Py_ssize_t cursor_stride(Columns columns) noexcept nogil:
    """Padded, so that chunks share no cache line."""
    return columns.matrix.n_columns + LINE // 4


cdef int sort_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Py_ssize_t d = (<Columns>context).matrix.n_columns, n_tasks = (<Columns>context).n_tasks
    cdef Py_ssize_t* starts = (<Columns>context).starts
    cdef Items items = items_of(<Columns>context)
    cdef Py_ssize_t column
    for column in range(d * index // n_tasks, d * (index + 1) // n_tasks):
        if starts[column] < starts[column + 1]:
            sort_column(
                items_from(items, starts[column]), starts[column + 1] - starts[column],
                (<Columns>context).usual[column], worker,
            )
    return 0


cdef int gather_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    """Move a chunk's entries to their columns, or only count them while there is no room yet."""
    cdef void* matrix = <void*>(<Columns>context).matrix
    cdef Span rows = (<Columns>context).rows
    cdef const double* usual = (<Columns>context).usual
    cdef Items out = items_of(<Columns>context)
    cdef Py_ssize_t* cursors = (<Columns>context).cursors + index * cursor_stride(<Columns>context)
    cdef Py_ssize_t n_chunks = (<Columns>context).n_chunks, place, k, n_kept, target, work = 0
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>matrix).scratch_size)
    cdef int* kept = <int*>reserve(
        &worker.scratch[<int>TARGET_VALUES], ((<Rows>matrix).longest + 1) * sizeof(int)
    )
    cdef Row row
    for place in range(rows.size * index // n_chunks, rows.size * (index + 1) // n_chunks):
        row = (<Rows>matrix).read(row_at(rows, place), scratch)
        if out.values == NULL:
            for k in range(row.size):
                cursors[column_at(row, k)] += row.values[k] != usual[column_at(row, k)]
        else:
            n_kept = 0
            for k in range(row.size):
                kept[n_kept] = k
                n_kept += row.values[k] != usual[column_at(row, k)]
            for k in range(n_kept):
                target = cursors[column_at(row, kept[k])]
                cursors[column_at(row, kept[k])] = target + 1
                out.values[target].value = row.values[kept[k]] + 0.0  # -0.0 becomes 0.0
                out.places[target] = place
                prefetch(<char*>(out.values + target) + LINE)
                prefetch(<char*>(out.places + target) + LINE)
        work += row.size + 1
        if work > POLL_ENTRIES:
            work = worker.poll()
    return 0


cdef double usual_value(Columns columns, int column) noexcept nogil:
    """The value of most of a sample of rows (by Boyer and Moore's vote), or else their least."""
    cdef Py_ssize_t n_voters = min(columns.rows.size, <Py_ssize_t>VOTERS), voter, lead = 0
    cdef double votes[VOTERS]
    cdef double leader = 0, least = INFINITY
    for voter in range(n_voters):
        votes[voter] = columns.value(
            row_at(columns.rows, columns.rows.size * voter // n_voters), column
        )
    for voter in range(n_voters):
        leader, least = leader if lead else votes[voter], min(least, votes[voter])
        lead += 1 if votes[voter] == leader else -1 if lead else 0
    lead = 0
    for voter in range(n_voters):
        lead += (votes[voter] == leader) - (votes[voter] == least)
    leader = leader if lead > 0 else least
    return leader if isfinite(leader) else 0


cdef class Columns:
    def __cinit__(self, Rows matrix not None):
        self.matrix = matrix

    def __dealloc__(self):
        release(&self.memory)
        release(&self.entry_memory)
        release(&self.cursor_memory)

    cdef int fill(
        self, Span rows, const unsigned char* categorical, Worker worker
    ) except -1 nogil:
        cdef Py_ssize_t column, d = self.matrix.n_columns
        cdef double stored = rows.size * self.matrix.mean_size
        self.rows = rows
        self.leave_unsorted()
        for column in range(d):
            if not categorical[column]:
                self.usual[column] = 0 if self.matrix.columns != NULL else usual_value(self, column)
        # A chunk has a cursor for each column, which should be few beside its entries.
        self.n_chunks = max(1, min(worker.team.size, <Py_ssize_t>(stored / (4 * d))))
        cdef Py_ssize_t size = self.n_chunks * cursor_stride(self) * sizeof(Py_ssize_t)
        self.cursors = <Py_ssize_t*>memset(reserve(&self.cursor_memory, size), 0, size)
        worker.split(gather_task, <void*>self, self.n_chunks, stored)
        self.make_room()
        worker.split(gather_task, <void*>self, self.n_chunks, stored)
        release(&self.cursor_memory)
        self.n_tasks = min(d, 1 + self.starts[d] // TASK_ENTRIES)
        return worker.split(sort_task, <void*>self, self.n_tasks, 20.0 * self.starts[d])

    cdef int leave_unsorted(self) except -1 nogil:
        cdef Py_ssize_t column, d = self.matrix.n_columns
        self.usual = <double*>reserve(&self.memory, (2 * d + 1) * sizeof(double))
        self.starts = <Py_ssize_t*>(self.usual + d)
        for column in range(d):
            self.usual[column] = NAN
        return 0

    cdef int make_room(self) except -1 nogil:
        """Turn each chunk's counts into the places where its entries go."""
        cdef Py_ssize_t column, chunk, total = 0, d = self.matrix.n_columns
        cdef Py_ssize_t* cursor
        for column in range(d):
            self.starts[column] = total
            for chunk in range(self.n_chunks):
                cursor = self.cursors + chunk * cursor_stride(self) + column
                cursor[0], total = total, total + cursor[0]
        self.starts[d] = total
        if total > RECYCLED_ENTRIES:
            self.entries = <Entry*>reserve(
                &self.entry_memory, total * (sizeof(Entry) + sizeof(int))
            )
        else:
            with gil:
                self.storage = np.empty(2 * total + 1, np.int64)
                self.entries = <Entry*>address(self.storage)
        self.places = <int*>(self.entries + total)
        return 0

    cdef void read(
        self, int column, const int* rows, Py_ssize_t start, Py_ssize_t size, Items out
    ) noexcept nogil:
        cdef const char* first = self.matrix.values + column * self.matrix.value_stride
        cdef Py_ssize_t k, stride = self.matrix.row_stride
        cdef Number kind = self.matrix.value_type
        for k in range(size):
            out.values[k].value = number_at(first + rows[start + k] * stride, kind) + 0.0
            out.places[k] = start + k

    cdef double value(self, Py_ssize_t row, int column) noexcept nogil:
        cdef const char* values = self.matrix.values + row * self.matrix.row_stride
        cdef Py_ssize_t entry = column, low, high, found
        if self.matrix.columns != NULL:
            low = index_at(self.matrix.starts, self.matrix.wide_starts, row)
            high = index_at(self.matrix.starts, self.matrix.wide_starts, row + 1)
            while True:
                if low == high:
                    return 0
                entry = (low + high) // 2
                found = index_at(self.matrix.columns, self.matrix.wide_columns, entry)
                if found == column:
                    break
                low, high = (entry + 1, high) if found < column else (low, entry)
        return number_at(values + entry * self.matrix.value_stride, self.matrix.value_type)
