"""Sort each column of a matrix: count its entries, gather them, then sort them in buckets."""

from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stdint cimport INT64_MAX, uint16_t, uint64_t
from libc.string cimport memset

from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.platform cimport prefetch
from fastsvm._engine.rows cimport Row, address, column_at, index_at, row_at
from fastsvm._engine.team cimport ROW_SCRATCH, TARGET_VALUES

import numpy as np

cdef enum:
    VOTERS = 64  # rows that choose the usual values
    FEW = 12  # values that are sorted by insertion
    MAX_BUCKETS = 1 << 14
    LINEAR_LEVELS = 2  # below these, buckets divide the bit patterns, which bounds the depth
    DEEP_BUCKETS = 256
    MAX_ENDS = LINEAR_LEVELS * MAX_BUCKETS + 32 * DEEP_BUCKETS
    TASK_ENTRIES = 1 << 14
    # Up to here, reusing the heap's pages saves a tenth of a fit; beyond, huge pages save more.
    RECYCLED_ENTRIES = 1 << 20
    POLL_ENTRIES = 1 << 18

cdef union Cell:  # a value, until its column is sorted
    double value
    int64_t bits
    Entry entry

cdef struct Items:
    Cell* cells
    int* places

cdef struct Sorting:
    Cell* out
    double usual
    uint16_t* buckets  # of the items being spread


cdef inline Items items_from(Items items, Py_ssize_t start) noexcept nogil:
    return Items(items.cells + start, items.places + start)


cdef inline int key_of(const Sorting* job, double value, Py_ssize_t n_smaller) noexcept nogil:
    return <int>(1 + n_smaller + (<int>ABOVE if value > job.usual else 0))


cdef inline uint64_t ordered_bits(Cell cell) noexcept nogil:
    return cell.bits ^ ((cell.bits >> 63) & INT64_MAX)


cdef inline void finish(
    const Sorting* job, Items items, Py_ssize_t size, Py_ssize_t offset
) noexcept nogil:
    """Sort items that are each near their place by insertion, and write their entries."""
    cdef Py_ssize_t i, j, first = 0
    cdef double value, last = -INFINITY
    cdef int place
    for i in range(1, size):
        value, place, j = items.cells[i].value, items.places[i], i
        if value < items.cells[i - 1].value:
            while j and value < items.cells[j - 1].value:
                items.cells[j], items.places[j] = items.cells[j - 1], items.places[j - 1]
                j -= 1
            items.cells[j].value, items.places[j] = value, place
    for i in range(size):
        value = items.cells[i].value
        first, last = i if value > last else first, value
        job.out[offset + i].entry = Entry(key_of(job, value, offset + first), items.places[i])


cdef inline Py_ssize_t choose_buckets(
    const Cell* cells, Py_ssize_t size, Cell low, Cell high, int level, uint16_t* buckets
) noexcept nogil:
    """Give each value a bucket, in the order of the values; return how many there are."""
    cdef Py_ssize_t k, n_buckets = MAX_BUCKETS if level < LINEAR_LEVELS else DEEP_BUCKETS
    n_buckets = min(n_buckets, 2 * size)
    cdef double scale = (n_buckets - 0.5) / (high.value - low.value)
    cdef uint64_t first = ordered_bits(low), span = ordered_bits(high) - first
    cdef int shift = 0
    if level < LINEAR_LEVELS and 1e-300 < scale < INFINITY:
        for k in range(size):
            buckets[k] = <int>((cells[k].value - low.value) * scale)
        return n_buckets
    while span >> shift >= <uint64_t>n_buckets:
        shift += 1
    for k in range(size):
        buckets[k] = (ordered_bits(cells[k]) - first) >> shift
    return n_buckets


cdef int sort_items(
    const Sorting* job, Items items, Items spare, Py_ssize_t size, Py_ssize_t offset, int level,
    int* ends, Worker worker,
) except -1 nogil:
    """Write the entries of `items`, which follow `offset` smaller ones. `ends` is a stack."""
    cdef Cell low = items.cells[0], high = low
    cdef Py_ssize_t k = 1, start = 0, done = 0, n_buckets
    cdef int key, target
    while k < size and items.cells[k].bits == low.bits:
        k += 1
    if k == size:
        key = key_of(job, low.value, offset)
        for k in range(size):
            job.out[offset + k].entry = Entry(key, items.places[k])
        return 0
    if size <= FEW:
        finish(job, items, size, offset)
        return 0
    for k in range(size):
        low.value = min(low.value, items.cells[k].value)
        high.value = max(high.value, items.cells[k].value)
    n_buckets = choose_buckets(items.cells, size, low, high, level, job.buckets)
    memset(ends, 0, (n_buckets + 1) * sizeof(int))
    for k in range(size):
        ends[job.buckets[k] + 1] += 1
    for k in range(n_buckets):
        ends[k + 1] += ends[k]
    for k in range(size):
        target = ends[job.buckets[k]]
        ends[job.buckets[k]] = target + 1
        spare.cells[target], spare.places[target] = items.cells[k], items.places[k]
    for k in range(n_buckets):
        if ends[k] - start > FEW:
            finish(job, items_from(spare, done), start - done, offset + done)
            sort_items(
                job, items_from(spare, start), items_from(items, start), ends[k] - start,
                offset + start, level + 1, ends + n_buckets, worker,
            )
            if done // POLL_ENTRIES != ends[k] // POLL_ENTRIES:
                worker.poll()
            done = ends[k]
        start = ends[k]
    finish(job, items_from(spare, done), size - done, offset + done)
    return 0


cdef int sort_column(Items items, Py_ssize_t size, double usual, Worker worker) except -1 nogil:
    cdef char* cursor = reserve(
        &worker.scratch[<int>TARGET_VALUES], 14 * size + MAX_ENDS * sizeof(int) + 4 * LINE
    )
    cdef Sorting job = Sorting(items.cells, usual, <uint16_t*>carve(&cursor, 2 * size))
    cdef Items spare = Items(<Cell*>carve(&cursor, 8 * size), <int*>carve(&cursor, 4 * size))
    cdef Py_ssize_t k, n_missing = 0, n_known = 0
    cdef bint finite = True
    cdef double value
    for k in range(size):
        finite &= isfinite(items.cells[k].value)
    if finite:
        return sort_items(&job, items, spare, size, 0, 0, <int*>cursor, worker)
    for k in range(size):
        value = items.cells[k].value
        if fabs(value) == INFINITY:
            with gil:
                raise OverflowError
        if value == value:
            spare.cells[n_known].value, spare.places[n_known] = value, items.places[k]
            n_known += 1
        else:
            items.cells[n_missing].entry = Entry(MISSING, items.places[k])
            n_missing += 1
    if n_known:
        items = items_from(items, n_missing)
        sort_items(&job, spare, items, n_known, n_missing, 0, <int*>cursor, worker)
    return 0


cdef int sort_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Py_ssize_t d = (<Columns>context).matrix.n_columns, n_tasks = (<Columns>context).n_tasks
    cdef Py_ssize_t* starts = (<Columns>context).starts
    cdef Items items = Items(<Cell*>(<Columns>context).entries, (<Columns>context).places)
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
    cdef Items out = Items(<Cell*>(<Columns>context).entries, (<Columns>context).places)
    cdef Py_ssize_t* cursors = (<Columns>context).cursors + index * cursor_stride(<Columns>context)
    cdef Py_ssize_t n_chunks = (<Columns>context).n_chunks, place, k, n_kept, target, work = 0
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>matrix).scratch_size)
    cdef int* kept = <int*>reserve(
        &worker.scratch[<int>TARGET_VALUES], ((<Rows>matrix).longest + 1) * sizeof(int)
    )
    cdef Row row
    for place in range(rows.size * index // n_chunks, rows.size * (index + 1) // n_chunks):
        row = (<Rows>matrix).read(row_at(rows, place), scratch)
        if out.cells == NULL:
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
                out.cells[target].value = row.values[kept[k]] + 0.0  # -0.0 becomes 0.0
                out.places[target] = place
                prefetch(out.cells + target + 8)
                prefetch(out.places + target + 16)
        work += row.size + 1
        if work > POLL_ENTRIES:
            work = worker.poll()
    return 0


cdef inline Py_ssize_t cursor_stride(Columns columns) noexcept nogil:
    return columns.matrix.n_columns + LINE // 4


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
        cdef Py_ssize_t d = self.matrix.n_columns, stride = cursor_stride(self)
        cdef Py_ssize_t column, chunk, size, total = 0
        cdef double stored = rows.size * self.matrix.mean_size
        self.rows = rows
        self.usual = <double*>reserve(&self.memory, (2 * d + 1) * 8)
        self.starts = <Py_ssize_t*>(self.usual + d)
        for column in range(d):
            if categorical[column]:
                self.usual[column] = NAN
            else:
                self.usual[column] = 0 if self.matrix.columns != NULL else usual_value(self, column)
        self.n_chunks = max(1, min(worker.team.size, <Py_ssize_t>(stored / (4 * d))))
        self.cursors = <Py_ssize_t*>reserve(&self.cursor_memory, self.n_chunks * stride * 8)
        memset(self.cursors, 0, self.n_chunks * stride * 8)
        worker.split(gather_task, <void*>self, self.n_chunks, stored)
        for column in range(d):
            self.starts[column] = total
            for chunk in range(self.n_chunks):
                size = self.cursors[chunk * stride + column]
                self.cursors[chunk * stride + column] = total
                total += size
        self.starts[d] = total
        if total > RECYCLED_ENTRIES:
            self.entries = <Entry*>reserve(&self.entry_memory, 12 * total)
        else:
            with gil:
                self.storage = np.empty(2 * total + 1, np.int64)
                self.entries = <Entry*>address(self.storage)
        self.places = <int*>(self.entries + total)
        worker.split(gather_task, <void*>self, self.n_chunks, stored)
        release(&self.cursor_memory)
        self.n_tasks = min(d, 1 + total // TASK_ENTRIES)
        worker.split(sort_task, <void*>self, self.n_tasks, 20.0 * total)
        return 0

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
