"""Rows in the form that the hot loops read."""

from libc.math cimport INFINITY, M_LOG2E, fabs, pow, sqrt
from libc.string cimport memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.memory cimport LINE, carve, release, reserve, reserve_zeros, round_up
from fastsvm._engine.rows cimport Row, address, row_at
from fastsvm._engine.simd cimport (
    DOUBLE, GAUSSIAN, GRID_TERMS, POLYNOMIAL, SIGMOID, SINGLE, TILE, Grid, has_grid, loops_for,
)
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SLOTS, PANEL_SPARSE, ROW_SCRATCH, Task

import numpy as np

from fastsvm._engine.simd import BYTE_PRODUCTS

cdef enum:
    ROWS_PER_TASK = 128
    # The first entries of rows are fetched early, to hide memory's latency.
    ROWS_AHEAD = 6
    ENTRIES_AHEAD = 64
    ROWS_MEASURED = 1024  # at a time, so that their packed copy stays in the processor's caches

cdef double FULL_EXPONENT = 80  # beyond which single precision takes a Gaussian to be nil

cdef struct Packing:
    const Formula* formula
    const Loops* loops
    void* rows
    Span span
    Packed* out


cdef inline Row read_in_turn(const Packing* job, Py_ssize_t at, char* scratch) noexcept nogil:
    cdef Py_ssize_t later = min(at + ROWS_AHEAD, job.span.size - 1)
    (<Rows>job.rows).fetch(row_at(job.span, later), ENTRIES_AHEAD)
    return (<Rows>job.rows).read(row_at(job.span, at), scratch)


cdef int count_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    """Leave the size of each row's sparse part in `starts`, one place on."""
    cdef Packing* job = <Packing*>context
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef const int* position = job.formula.position
    cdef Py_ssize_t at, k, size
    cdef Row row
    for at in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.span.size)):
        row = read_in_turn(job, at, scratch)
        size = 0
        if row.columns == NULL:  # a loop of its own vectorises
            for k in range(row.size):
                size += (row.values[k] != 0) & (position[k] == 0)
        else:
            for k in range(row.size):
                size += (row.values[k] != 0) & (position[row.columns[k]] == 0)
        job.out.starts[at + 1] = size
    return 0


cdef int pack_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Packing* job = <Packing*>context
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef Py_ssize_t at
    for at in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, job.span.size)):
        job.loops.pack(job.formula, read_in_turn(job, at, scratch), job.out, at)
    return 0


cdef int run(Task task, Packing* job, Worker worker, bint shared) except -1 nogil:
    cdef Py_ssize_t index, count = (job.span.size + ROWS_PER_TASK - 1) // ROWS_PER_TASK
    if shared:
        return worker.split(task, job, count, job.span.size * ((<Rows>job.rows).mean_size + 30))
    for index in range(count):
        task(job, index, worker)
    return 0


cdef Formula formula_of(plan, Precision precision, bint raw) except *:
    cdef Py_ssize_t itemsize = loops_for(precision).itemsize
    cdef Formula formula = Formula(
        n_columns=plan.n_columns,
        n_dense=len(plan.centre),
        width=len(plan.centre),
        grid=Grid(0, 0, 0, 0, 0),
        dense_columns=<const Py_ssize_t*>address(plan.dense_columns),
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
        formula.position = <const int*>address(plan.position)
    if plan.formula.name == "rbf":
        formula.shape = GAUSSIAN
        formula.slope *= 2 * M_LOG2E
    if plan.grid is not None:
        require(BYTE_PRODUCTS, "This processor cannot multiply levels on a grid.")
        origin, step, slack = plan.grid
        formula.grid = Grid(
            origin, 1 / step, (step * plan.scale) ** 2, slack, min(abs(origin / step), 256)
        )
        formula.width = GRID_TERMS + (formula.n_dense + itemsize - 1) // itemsize
    return formula


cdef class Packer:
    """Packs rows by a `fastsvm.svm._plan.Plan`; `raw` makes its kernel P itself."""

    def __cinit__(self, plan, bint raw=False):
        self.plan, self.sparse_size = plan, plan.sparse_size
        self.formulas[<int>SINGLE] = formula_of(plan, SINGLE, raw)
        self.formulas[<int>DOUBLE] = formula_of(plan.in_double or plan, DOUBLE, raw)

    def squared_lengths(self, Rows rows not None, Worker worker not None):
        """Of the rows as single precision packs them."""
        require(rows.n_columns == self.plan.n_columns, "The numbers of columns differ.")
        cdef double[::1] lengths = np.empty(rows.n_rows)
        cdef Py_ssize_t start, k
        cdef PackedRows some
        for start in range(0, rows.n_rows, ROWS_MEASURED):
            stop = min(start + ROWS_MEASURED, rows.n_rows)
            some = PackedRows(self, rows, SINGLE, worker, start, stop)
            for k in range(stop - start):
                lengths[start + k] = some.packed.norms[k]
        return np.asarray(lengths)

    cdef int pack(
        self, const Loops* loops, Rows rows, Span span, Packed* out,
        Block* index, Block* values, Worker worker, bint shared,
    ) except -1 nogil:
        cdef const Formula* formula = &self.formulas[<int>loops.precision]
        cdef Packing job = Packing(formula, loops, <void*>rows, span, out)
        cdef Py_ssize_t k, n = span.size
        cdef Py_ssize_t dense_size = (n * formula.width + loops.lanes) * loops.itemsize
        cdef char* cursor = reserve(index, 3 * (8 * n + 8 + LINE))
        out.starts = <Py_ssize_t*>carve(&cursor, (n + 1) * sizeof(Py_ssize_t))
        out.norms = <double*>carve(&cursor, n * sizeof(double))
        out.offsets = carve(&cursor, n * loops.itemsize)
        memset(out.starts, 0, (n + 1) * sizeof(Py_ssize_t))
        if formula.position != NULL:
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
        cdef const Formula* formula = &self.formulas[<int>loops.precision]
        cdef Py_ssize_t k, row, entries = 0, line = loops.panel_size * loops.itemsize
        cdef Py_ssize_t n_lines = TILE + 1 + round_up(formula.width, loops.lanes)
        panel.tile = reserve(&worker.scratch[<int>PANEL_DENSE], n_lines * line)
        panel.offsets = <char*>panel.tile + TILE * line
        panel.dense = <char*>panel.offsets + line
        panel.n_occupied = 0
        if formula.position != NULL:
            for k in range(span.size):
                row = row_at(span, k)
                entries += packed.starts[row + 1] - packed.starts[row]
            n_lines = 1 + min(entries, formula.n_columns)
            panel.sparse = reserve(
                &worker.scratch[<int>PANEL_SPARSE], n_lines * (line + sizeof(int))
            )
            panel.occupied = <int*>(<char*>panel.sparse + n_lines * line)
            panel.slots = <int*>reserve_zeros(
                &worker.scratch[<int>PANEL_SLOTS], formula.n_columns * sizeof(int)
            )
        loops.fill_panel(formula, packed, span, panel)
        return 0

    cdef double peak(self, Extent extent) noexcept nogil:
        cdef const Formula* formula = &self.formulas[<int>SINGLE]
        if formula.shape != POLYNOMIAL:
            return 1
        return pow(formula.slope * extent.whole + fabs(formula.shift), formula.degree)

    cdef double error(self, Extent extent, Precision precision) noexcept nogil:
        cdef const Formula* formula = &self.formulas[<int>precision]
        cdef double reach = formula.slope * extent.whole
        # Four roundoffs cover the kernel function, a sum, and the values that districts skip.
        # Errors in a sum of many terms add up like a random walk. Levels make none, but their
        # values may stray from them by a few roundoffs.
        cdef double n_terms = self.sparse_size + (64 if has_grid(formula) else formula.n_dense)
        cdef double spread = 2 + sqrt(n_terms) / 2
        cdef double products = spread * formula.slope * extent.multiplied
        if has_grid(formula) and extent.whole == INFINITY:
            return INFINITY
        if formula.shape == POLYNOMIAL:
            return self.peak(extent) * (4 + formula.degree * spread)
        if formula.shape == SIGMOID:
            return 4 + spread * reach + fabs(formula.shift)
        # The square roots are for the rounding of the input.
        if has_grid(formula):
            return 4 + products + 2 * min(2 * reach, FULL_EXPONENT) + 8 * sqrt(reach)
        if formula.differences:
            return 4 + products + 2 * spread + 2 * sqrt(reach)
        return 4 + spread * reach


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
