"""Rows in the form that the hot loops read."""

from libc.math cimport M_LOG2E, fabs, pow, sqrt
from libc.string cimport memset

from fastsvm._engine.memory cimport LINE, carve, release, reserve, reserve_zeros, round_up
from fastsvm._engine.rows cimport Row, address, column_at, row_at
from fastsvm._engine.simd cimport GAUSSIAN, POLYNOMIAL, SIGMOID, TILE, Precision, loops_for
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SLOTS, PANEL_SPARSE, ROW_SCRATCH, Task

cdef enum:
    ROWS_PER_TASK = 128
    ROWS_AHEAD = 6

cdef struct Packing:
    const Formula* formula
    const Loops* loops
    void* rows
    Span span
    Packed* out


cdef int count_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    """Leave the size of each row's sparse part in `starts`, one place on."""
    cdef Packing* job = <Packing*>context
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef const int* position = job.formula.position
    cdef Py_ssize_t at, k, size
    cdef Row row
    for at in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.span.size)):
        row = (<Rows>job.rows).read(row_at(job.span, at), scratch)
        size = 0
        for k in range(row.size):
            size += (row.values[k] != 0) & (position[column_at(row, k)] == 0)
        job.out.starts[at + 1] = size
    return 0


cdef int pack_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Packing* job = <Packing*>context
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef Py_ssize_t at
    for at in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.span.size)):
        (<Rows>job.rows).fetch(row_at(job.span, min(at + ROWS_AHEAD, job.span.size - 1)), 8)
        job.loops.pack(
            job.formula, (<Rows>job.rows).read(row_at(job.span, at), scratch), job.out, at
        )
    return 0


cdef int run(Task task, Packing* job, Worker worker, bint shared) except -1 nogil:
    cdef Py_ssize_t index, count = (job.span.size + ROWS_PER_TASK - 1) // ROWS_PER_TASK
    if shared:
        return worker.split(task, job, count, job.span.size * ((<Rows>job.rows).mean_size + 30))
    for index in range(count):
        task(job, index, worker)
    return 0


cdef class Packer:
    """Packs rows by a `fastsvm.svm._plan.Plan`; `raw` makes its kernel P itself."""

    def __cinit__(self, plan, bint raw=False):
        self.plan = plan
        self.sparse_size = plan.sparse_size
        self.formula = Formula(
            n_columns=plan.n_columns,
            width=len(plan.centre),
            position=NULL,
            centre=<const double*>address(plan.centre),
            scale=plan.scale,
            differences=plan.differences,
            raw=raw,
            shape=SIGMOID if plan.formula.name == "sigmoid" else POLYNOMIAL,
            slope=plan.formula.gamma / plan.scale / plan.scale,
            shift=plan.formula.coef0,
            degree=plan.formula.degree,
        )
        if plan.position is not None:
            self.formula.position = <const int*>address(plan.position)
        if plan.formula.name == "rbf":
            self.formula.shape = GAUSSIAN
            self.formula.slope *= 2 * M_LOG2E

    cdef int pack(
        self, const Loops* loops, Rows rows, Span span, Packed* out,
        Block* index, Block* values, Worker worker, bint shared,
    ) except -1 nogil:
        cdef Packing job = Packing(&self.formula, loops, <void*>rows, span, out)
        cdef Py_ssize_t k, n = span.size
        cdef Py_ssize_t dense_size = (n * self.formula.width + loops.lanes) * loops.itemsize
        cdef char* cursor = reserve(index, 3 * (8 * n + 8 + LINE))
        out.starts = <Py_ssize_t*>carve(&cursor, (n + 1) * sizeof(Py_ssize_t))
        out.norms = <double*>carve(&cursor, n * sizeof(double))
        out.offsets = carve(&cursor, n * loops.itemsize)
        memset(out.starts, 0, (n + 1) * sizeof(Py_ssize_t))
        if self.formula.position != NULL:
            run(count_task, &job, worker, shared)
            for k in range(n):
                out.starts[k + 1] += out.starts[k]
        cursor = reserve(
            values, dense_size + out.starts[n] * (sizeof(int) + loops.itemsize) + 3 * LINE
        )
        out.dense = carve(&cursor, dense_size)
        out.columns = <int*>carve(&cursor, out.starts[n] * sizeof(int))
        out.values = carve(&cursor, out.starts[n] * loops.itemsize)
        return run(pack_task, &job, worker, shared)

    cdef int open_panel(
        self, const Loops* loops, const Packed* packed, Span span, Panel* panel, Worker worker
    ) except -1 nogil:
        cdef Py_ssize_t k, row, entries = 0, line = loops.panel_size * loops.itemsize
        cdef Py_ssize_t n_lines = TILE + 1 + round_up(self.formula.width, loops.lanes)
        panel.tile = reserve(&worker.scratch[<int>PANEL_DENSE], n_lines * line)
        panel.offsets = <char*>panel.tile + TILE * line
        panel.dense = <char*>panel.offsets + line
        if self.formula.position != NULL:
            for k in range(span.size):
                row = row_at(span, k)
                entries += packed.starts[row + 1] - packed.starts[row]
            n_lines = 1 + min(entries, self.formula.n_columns)
            panel.sparse = reserve(&worker.scratch[<int>PANEL_SPARSE], n_lines * line)
            panel.slots = <int*>reserve_zeros(
                &worker.scratch[<int>PANEL_SLOTS], self.formula.n_columns * sizeof(int)
            )
        loops.fill_panel(&self.formula, packed, span, panel)
        return 0

    cdef void close_panel(self, const Packed* packed, Span span, Panel* panel) noexcept nogil:
        cdef Py_ssize_t target, row, k
        if self.formula.position != NULL:
            for target in range(span.size):
                row = row_at(span, target)
                for k in range(packed.starts[row], packed.starts[row + 1]):
                    panel.slots[packed.columns[k]] = 0

    cdef double peak(self, Extent extent) noexcept nogil:
        cdef const Formula* formula = &self.formula
        if formula.shape != POLYNOMIAL:
            return 1
        return pow(formula.slope * extent.whole + fabs(formula.shift), formula.degree)

    cdef double error(self, Extent extent) noexcept nogil:
        cdef const Formula* formula = &self.formula
        # Errors in a sum of many terms add up like a random walk.
        cdef double spread = 2 + sqrt(formula.width + self.sparse_size) / 2
        cdef double products = spread * formula.slope * extent.multiplied
        if formula.shape == POLYNOMIAL:
            return self.peak(extent) * (4 + formula.degree * spread)
        if formula.shape == SIGMOID:
            return 4 + spread * formula.slope * extent.whole + fabs(formula.shift)
        if formula.differences:  # the last term is the rounding of the input
            return 4 + products + 2 * spread + 2 * sqrt(formula.slope * extent.whole)
        return 4 + products


cdef class PackedRows:
    def __cinit__(
        self, Packer packer, Rows rows, Precision precision, Worker worker,
        Py_ssize_t start=0, stop=None,
    ):
        cdef Span span = Span(NULL, (rows.n_rows if stop is None else stop) - start, start)
        cdef const Loops* loops = loops_for(precision)
        cdef Py_ssize_t row
        with nogil:
            packer.pack(loops, rows, span, &self.packed, &self.index, &self.values, worker, True)
            for row in range(span.size):
                self.extent = extend(self.extent, loops, &self.packed, row)

    def __dealloc__(self):
        release(&self.index)
        release(&self.values)
