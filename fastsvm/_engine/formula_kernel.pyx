"""A kernel that is computed from packed rows."""

from fastsvm._engine.kernels cimport Visit
from fastsvm._engine.packing cimport close_panel, extend
from fastsvm._engine.rows cimport row_at
from fastsvm._engine.simd cimport DOUBLE, GAUSSIAN, POLYNOMIAL, SINGLE, TILE, Formula, loops_for
from fastsvm._engine.team cimport SOURCE_INDEX, SOURCE_VALUES, TARGET_INDEX, TARGET_VALUES

cdef double SWEEP_BYTES = 8e6  # of sources in one sweep: they stay in the last-level cache


cdef class FormulaKernel(Kernel):
    """The kernel of `packer` on `rows`, keeping a packed copy in `resident` bits (0 for none)."""

    def __init__(self, Packer packer, Rows rows, int resident, Worker worker):
        cdef const Formula* formula = &packer.formulas[<int>DOUBLE]
        cdef double row_bytes = 8 * (4 + formula.width + 2 * packer.sparse_size)
        cdef Precision precision = DOUBLE if resident == 64 else SINGLE
        self.packer, self.rows, self.n_rows, self.cost = packer, rows, rows.n_rows, packer.plan.cost
        self.batch = TILE * (1 + <Py_ssize_t>(SWEEP_BYTES / (TILE * row_bytes)))
        if resident:
            self.resident_precision = precision
            self.resident = PackedRows(packer, rows, precision, worker)
            self.extent = self.resident.extent
        else:  # as if it were resident in single precision, so that both give the same bits
            self._measure(SINGLE, worker)
        if packer.plan.grid is None and not 1e-30 < self.extent.whole < 1e30:
            self._measure(DOUBLE, worker)  # since single precision may have lost it
        self.peak = packer.peak(self.extent)
        self.error = max(packer.error(self.extent, SINGLE), packer.error(self.extent, DOUBLE))
        self.definite = formula.shape == GAUSSIAN or (
            formula.shape == POLYNOMIAL and formula.shift >= 0
        )

    def overlook(self, double squared_length):
        """Leave rows longer than this out of the errors that `evaluate` reports.

        Under RBF, a row that is λ times as long, squared, has at most λ times that error.
        """
        self.extent.whole = min(self.extent.whole, squared_length)
        self.extent.multiplied = min(self.extent.multiplied, squared_length)

    def _measure(self, Precision precision, Worker worker):
        self.extent = Extent(0, 0)
        for start in range(0, self.n_rows, self.batch):
            stop = min(start + self.batch, self.n_rows)
            some = PackedRows(self.packer, self.rows, precision, worker, start, stop).extent
            self.extent.whole = max(self.extent.whole, some.whole)
            self.extent.multiplied = max(self.extent.multiplied, some.multiplied)

    cdef int obtain(
        self, Precision precision, Rows rows, Span* span, Packed* out, Worker worker,
        bint as_sources,
    ) except -1 nogil:
        if rows is self.rows and self.resident is not None and precision == self.resident_precision:
            out[0] = self.resident.packed
            return 0
        self.packer.pack(
            loops_for(precision), rows, span[0], out,
            &worker.scratch[<int>(SOURCE_INDEX if as_sources else TARGET_INDEX)],
            &worker.scratch[<int>(SOURCE_VALUES if as_sources else TARGET_VALUES)],
            worker, as_sources,
        )
        span[0] = Span(NULL, span.size, 0)
        return 0

    cdef int prepare(self, Visit* visit, Span* sources, Worker worker) except -1 nogil:
        return self.obtain(visit.precision, self.rows, sources, &visit.sources, worker, True)

    cdef int open(self, Visit* visit, Worker worker) except -1 nogil:
        cdef void* rows = <void*>self.rows if visit.strangers == NULL else visit.strangers
        self.obtain(
            visit.precision, <Rows>rows, &visit.targets, &visit.packed_targets, worker, False
        )
        return self.packer.open_panel(
            loops_for(visit.precision), &visit.packed_targets, visit.targets, &visit.panel, worker
        )

    cdef void fill(self, Visit* visit, Span sources) noexcept nogil:
        loops_for(visit.precision).fill_tile(
            &self.packer.formulas[<int>visit.precision], &visit.sources, sources, &visit.panel
        )

    cdef void close(self, Visit* visit) noexcept nogil:
        close_panel(&visit.panel)

    cdef double error_at(self, const Visit* visit, Py_ssize_t target) noexcept nogil:
        cdef Extent extent = extend(
            self.extent, loops_for(visit.precision), &visit.packed_targets,
            row_at(visit.targets, target),
        )
        return self.packer.error(extent, visit.precision)
