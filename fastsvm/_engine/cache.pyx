"""The kernel cache.

Whether a row counts as kept never depends on what other threads have done, so the order of
every sum, and with it the model, is the same from run to run.
"""

from libc.string cimport memcpy, memset

from fastsvm._engine.memory cimport LINE, carve, release, reserve, round_up
from fastsvm._engine.platform cimport atomic_set, atomic_swap
from fastsvm._engine.rows cimport address
from fastsvm._engine.simd cimport SINGLE, loops_for

cdef enum:
    GATHERS_PER_TASK = 16
    COLUMNS_PER_TASK = 1024

cdef double READ_COST = 0.4  # cycles to read a kept value back from main memory
# A survey of districts takes about as long as this many values, and this many more for each row.
cdef double SURVEY_COST = 5e7
cdef double SURVEY_ROW_COST = 3000


cdef inline Py_ssize_t segment_bytes(Py_ssize_t size) noexcept nogil:
    return round_up(size * sizeof(float), LINE) | LINE  # an odd stride spreads over cache sets


cdef class Part:
    """Rows of the data that stay together in every problem."""

    def __cinit__(self, ids, bint shared=False):
        self.ids = ids.astype("intc", order="C", casting="no", copy=False)
        self.span.ids, self.span.size = <const int*>address(self.ids), len(ids)
        self.greatest = self.ids.view("uintc").max(initial=0)
        self.shared = shared
        if shared:
            reserve(&self.values, self.bytes_to_share(self.span.size))
            reserve(&self.table, self.span.size * sizeof(void*))
            memset(self.table.data, 0, self.span.size * sizeof(void*))

    def __dealloc__(self):
        release(&self.table)
        release(&self.values)

    @staticmethod
    def bytes_to_share(Py_ssize_t size):
        return size * segment_bytes(size)


cdef struct Reading:
    void** segments[2]  # by part and source
    Py_ssize_t n_sources
    Py_ssize_t sizes[2]
    Span targets
    void** out
    const double* weights
    double* sums


cdef int gather_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Reading* job = <Reading*>context
    cdef Py_ssize_t s
    for s in range(index * GATHERS_PER_TASK, min((index + 1) * GATHERS_PER_TASK, job.n_sources)):
        loops_for(SINGLE).gather(
            job.segments[0][s], job.segments[1][s], job.sizes[0], job.targets, job.out[s]
        )
    return 0


cdef inline Py_ssize_t tasks_for(Py_ssize_t n_columns) noexcept nogil:
    return (n_columns + COLUMNS_PER_TASK - 1) // COLUMNS_PER_TASK


cdef int add_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Reading* job = <Reading*>context
    cdef int part = index >= tasks_for(job.sizes[0])
    cdef Py_ssize_t start = (index - part * tasks_for(job.sizes[0])) * COLUMNS_PER_TASK
    loops_for(SINGLE).add_rows(
        job.segments[part], job.weights, job.n_sources, start,
        min(<Py_ssize_t>COLUMNS_PER_TASK, job.sizes[part] - start),
        job.sums + part * job.sizes[0] + start,
    )
    return 0


cdef class Gram:
    """A kernel matrix that keeps at most `budget` bytes of values. Bind it before use."""

    def __cinit__(self, Py_ssize_t budget):
        self.given_budget = budget // LINE * LINE

    def __dealloc__(self):
        release(&self.arena)
        release(&self.tables)
        release(&self.lists)

    def bind(self, Kernel kernel, tuple parts, bint keep_rows, bint reused=False):
        """Turn to the rows of one or two `parts`, and forget those before."""
        cdef Part part
        for part in parts:
            if part is None or part.greatest >= kernel.n_rows:
                raise ValueError("A part has rows that the kernel lacks.")
        self.kernel, self.owners = kernel, parts
        cdef void* second = <void*>parts[1] if len(parts) > 1 else NULL
        self.turn_to(<void*>parts[0], second, keep_rows, reused)

    cdef int turn_to(self, void* first, void* second, bint keep_rows, bint reused) except -1 nogil:
        cdef Py_ssize_t split = (<Part>first).span.size
        cdef Py_ssize_t n = split + ((<Part>second).span.size if second else 0)
        self.n_rows = 0  # until there is room
        cdef char* cursor = reserve(&self.tables, n * (sizeof(int) + 2 * sizeof(void*)) + 3 * LINE)
        self.ids = <int*>carve(&cursor, n * sizeof(int))
        self.kept[0] = <void**>carve(&cursor, n * sizeof(void*))
        self.kept[1] = <void**>carve(&cursor, n * sizeof(void*))
        self.parts[0], self.parts[1], self.n_parts = first, second, 2 if second else 1
        memcpy(self.ids, (<Part>first).span.ids, split * sizeof(int))
        if second:
            memcpy(self.ids + split, (<Part>second).span.ids, (n - split) * sizeof(int))
        reserve(&self.lists, 128 * (n + 64))
        self.n_rows, self.split = n, split
        self.widen(self.given_budget)
        self.admitting, self.reused = keep_rows, reused
        self.surveyed, self.n_summed = False, 0
        return 0

    cdef int widen(self, Py_ssize_t budget) except -1 nogil:
        # Address space only, and no more than kept rows, block and scratch could fill.
        cdef double most = 48.0 * (self.n_rows + 64) * (self.n_rows + 64)
        reserve(&self.arena, <Py_ssize_t>min(<double>budget, most))
        self.budget, self.block_bytes = budget, 0
        self.forget()
        return 0

    cdef void forget(self) noexcept nogil:
        memset(self.kept[0], 0, self.n_rows * sizeof(void*))
        memset(self.kept[1], 0, self.n_rows * sizeof(void*))
        self.kept_bytes = 0
        self.admitting = False

    cdef char* claim_block(self, Py_ssize_t size) except NULL nogil:
        if size + self.kept_bytes > self.budget:
            self.forget()
        self.block_bytes = size
        return self.arena.data

    cdef char* borrow(self, Py_ssize_t size) noexcept nogil:
        if self.block_bytes + size + self.kept_bytes > self.budget:
            return NULL
        return self.arena.data + self.block_bytes

    cdef Py_ssize_t private_bytes(self, Py_ssize_t row, int part) noexcept nogil:
        """What the segment of `row` over `part` takes of the arena."""
        if (<Part>self.parts[part]).shared and (row >= self.split) == part:
            return 0
        return segment_bytes((<Part>self.parts[part]).span.size)

    cdef int admit(self, Span sources, Worker worker) except -1 nogil:
        """Keep the rows of `sources`; if they do not all fit, stop keeping new rows."""
        cdef char* cursor = self.lists.data
        cdef int* missing = <int*>carve(&cursor, sources.size * sizeof(int))
        cdef Py_ssize_t k, row, size = 0, count = 0
        cdef int part
        cdef bint mirrored, filled = False
        if not self.admitting or worker.out_of_time():
            return 0
        for k in range(sources.size):
            row = sources.ids[k]
            if self.kept[0][row] == NULL:
                self.kept[0][row] = <void*>self  # a mark, in case the row is listed twice
                missing[count] = <int>row
                count += 1
                for part in range(self.n_parts):
                    size += self.private_bytes(row, part)
        try:
            if self.block_bytes + self.kept_bytes + size > self.budget:
                self.admitting = False
                return 0
            # With every row of two parts, the block of one against the other is computed once.
            mirrored = self.n_parts == 2 and count == self.n_rows
            for part in range(self.n_parts if count else 0):
                self.fill_segments(part, Span(missing, count, 0), mirrored, &cursor, worker)
            if mirrored:
                self.mirror(<void**>carve(&cursor, count * sizeof(void*)))
            filled = True
        finally:
            for k in range(0 if filled else count):
                self.kept[0][missing[k]] = NULL
        return 0

    cdef int fill_segments(
        self, int part, Span missing, bint mirrored, char** cursor, Worker worker
    ) except -1 nogil:
        cdef void* owner = self.parts[part]
        cdef void** table = <void**>(<Part>owner).table.data - part * self.split
        cdef int* ids = <int*>carve(cursor, missing.size * sizeof(int))
        cdef void** out = <void**>carve(cursor, missing.size * sizeof(void*))
        cdef Py_ssize_t k, row, n_kept, count = 0, size = segment_bytes((<Part>owner).span.size)
        cdef char* top = self.arena.data + min(self.budget, self.arena.size // LINE * LINE)
        while (<Part>owner).shared and atomic_swap(&(<Part>owner).lock, True):
            worker.assist()
        try:
            n_kept = (<Part>owner).n_kept
            for k in range(missing.size):
                row = missing.ids[k]
                if self.private_bytes(row, part):
                    self.kept_bytes += size
                    self.kept[part][row] = top - self.kept_bytes
                elif table[row] == NULL:
                    self.kept[part][row] = (<Part>owner).values.data + n_kept * size
                    n_kept += 1
                else:
                    self.kept[part][row] = table[row]
                    continue
                ids[count], out[count] = self.ids[row], self.kept[part][row]
                count += not (mirrored and part == 1 and row < self.split)
            self.kernel.store(SINGLE, Span(ids, count, 0), (<Part>owner).span, out, worker)
            if (<Part>owner).shared:
                (<Part>owner).n_kept = n_kept
                for k in range(missing.size):
                    if not self.private_bytes(missing.ids[k], part):
                        table[missing.ids[k]] = self.kept[part][missing.ids[k]]
        finally:
            atomic_set(&(<Part>owner).lock, False)
        return 0

    cdef void mirror(self, void** lines) noexcept nogil:
        """Fill the first part's segments over the second from the second's over the first."""
        cdef Py_ssize_t row
        for row in range(self.split):
            lines[row] = <float*>self.kept[1][row] - self.split
        for row in range(self.split, self.n_rows):
            lines[row] = self.kept[0][row]
        loops_for(SINGLE).mirror(lines, 0, self.split, self.split, self.n_rows)

    cdef Span in_data(self, Span span, int* out) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(span.size):
            out[k] = self.ids[span.ids[k]]
        return Span(out, span.size, 0)

    cdef int store(
        self, Precision precision, Span sources, Span targets, void** out, Worker worker
    ) except -1 nogil:
        cdef char* cursor = self.lists.data
        cdef int* ids = <int*>carve(&cursor, sources.size * sizeof(int))
        cdef void** rest = <void**>carve(&cursor, sources.size * sizeof(void*))
        cdef Py_ssize_t k, row, count = 0
        cdef Reading job
        # Some members of a pool never move, so their whole rows may go unused.
        if precision == SINGLE and (self.reused or 4 * targets.size > self.n_rows):
            self.admit(sources, worker)
        job.segments[0] = <void**>carve(&cursor, sources.size * sizeof(void*))
        job.segments[1] = <void**>carve(&cursor, sources.size * sizeof(void*))
        job.out = <void**>carve(&cursor, sources.size * sizeof(void*))
        job.n_sources, job.sizes[0], job.targets = 0, self.split, targets
        for k in range(sources.size):
            row = sources.ids[k]
            if precision == SINGLE and self.kept[0][row] != NULL:
                job.segments[0][job.n_sources] = self.kept[0][row]
                job.segments[1][job.n_sources] = self.kept[1][row]
                job.out[job.n_sources] = out[k]
                job.n_sources += 1
            else:
                ids[count], rest[count] = self.ids[row], out[k]
                count += 1
        worker.split(
            gather_task, &job, (job.n_sources + GATHERS_PER_TASK - 1) // GATHERS_PER_TASK,
            job.n_sources * targets.size,
        )
        if count:
            targets = self.in_data(targets, <int*>carve(&cursor, targets.size * sizeof(int)))
            self.kernel.store(precision, Span(ids, count, 0), targets, rest, worker)
        return 0

    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil:
        cdef char* cursor = self.lists.data
        cdef int* ids = <int*>carve(&cursor, sources.size * sizeof(int))
        cdef double* rest = <double*>carve(&cursor, sources.size * sizeof(double))
        cdef double* kept_weights = <double*>carve(&cursor, sources.size * sizeof(double))
        cdef Py_ssize_t k, row, count = 0
        cdef bint reading = precision == SINGLE and not self.kernel.cheap_sums and (
            self.admitting or READ_COST * self.n_rows < self.kernel.cost * targets.size
        )
        cdef Reading job
        if reading:
            self.admit(sources, worker)
        job.segments[0] = <void**>carve(&cursor, sources.size * sizeof(void*))
        job.segments[1] = <void**>carve(&cursor, sources.size * sizeof(void*))
        job.n_sources, job.weights = 0, kept_weights
        for k in range(sources.size):
            row = sources.ids[k]
            if reading and self.kept[0][row] != NULL:
                job.segments[0][job.n_sources] = self.kept[0][row]
                job.segments[1][job.n_sources] = self.kept[1][row]
                kept_weights[job.n_sources] = weights[k]
                job.n_sources += 1
            else:
                ids[count], rest[count] = self.ids[row], weights[k]
                count += 1
        if job.n_sources:
            job.sizes[0], job.sizes[1] = self.split, self.n_rows - self.split
            job.sums = <double*>carve(&cursor, self.n_rows * sizeof(double))
            memset(job.sums, 0, self.n_rows * sizeof(double))
            worker.split(
                add_task, &job, tasks_for(job.sizes[0]) + tasks_for(job.sizes[1]),
                READ_COST * job.n_sources * self.n_rows,
            )
            for k in range(targets.size):
                sums[k] += job.sums[targets.ids[k]]
        if count:
            targets = self.in_data(targets, <int*>carve(&cursor, targets.size * sizeof(int)))
            self.sum_afresh(precision, Span(ids, count, 0), rest, targets, sums, worker)
        return 0

    cdef int sum_afresh(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil:
        """Compute the values, by district once enough have been computed to repay a survey."""
        cdef double survey = SURVEY_COST + SURVEY_ROW_COST * self.kernel.n_rows
        self.n_summed += <double>sources.size * targets.size
        if not self.surveyed and self.n_summed > 2 * survey:
            with gil:
                self.districts = self.kernel.surveyor and self.kernel.surveyor(self.kernel, worker)
            self.surveyed = True
        if self.surveyed and self.districts is not None:
            return self.districts.accumulate(precision, sources, weights, targets, sums, worker)
        return self.kernel.accumulate(precision, sources, weights, targets, sums, worker)
