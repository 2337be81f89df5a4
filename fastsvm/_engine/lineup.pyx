"""A fitted model's sums for one row at a time.

A lone target fills one lane of a panel and wastes the others. So here the support vectors wait
in panels, and the row visits them as a source. Values and sums have the same bits either way.
"""

from fastsvm._engine.checks cimport require
from fastsvm._engine.expansion cimport Expansion
from fastsvm._engine.formula_kernel cimport FormulaKernel
from fastsvm._engine.memory cimport Block, release, reserve, round_up
from fastsvm._engine.packing cimport Packer, extend
from fastsvm._engine.rows cimport Rows, Span, address, part_of
from fastsvm._engine.simd cimport (
    DOUBLE, SINGLE, TERMS_AT_ONCE, TILE, Formula, Group, Loops, Packed, Panel, Precision,
    loops_for,
)
from fastsvm._engine.team cimport PANEL_DENSE, Worker

import numpy as np


cdef Py_ssize_t list_groups(Expansion model, Group* groups) noexcept nogil:
    """Cut the runs of terms where `add_tile` does, into zeroed `groups` unless that is NULL."""
    cdef Py_ssize_t tile, run, term, place, count = 0
    for tile in range((model.sources.size + TILE - 1) // TILE):
        for run in range(model.tile_runs[tile], model.tile_runs[tile + 1]):
            for term in range(model.run_terms[run], model.run_terms[run + 1]):
                place = (term - model.run_terms[run]) % TERMS_AT_ONCE
                count += place == 0
                if groups != NULL:
                    groups[count - 1].output = model.run_outputs[run]
                    groups[count - 1].weights[place] = model.weights[term]
                    groups[count - 1].places[place] = (
                        model.sources.ids[tile * TILE + model.lines[term]] + 1
                    )
    return count


cdef class Lineup(FormulaKernel):
    """`model` on the `rows` that `packer` must leave no sparse parts of, in `bits` bits."""

    cdef Precision precision
    cdef const Formula* formula
    cdef Block panels  # each is a line of offsets, then its dense lines
    cdef Py_ssize_t line, stride  # bytes
    cdef object memory  # of the groups
    cdef const Group* groups
    cdef Py_ssize_t n_groups, n_outputs

    def __init__(self, Expansion model not None, Packer packer, Rows rows, int bits, Worker worker):
        self.precision = SINGLE if bits == 32 else DOUBLE
        self.formula = &packer.formulas[<int>self.precision]
        require(self.formula.position == NULL, "A lineup is for dense rows.")
        require(model.n_rows == rows.n_rows, "The model is for other rows.")
        FormulaKernel.__init__(self, packer, rows, 0, worker)
        cdef const Loops* loops = loops_for(self.precision)
        cdef Py_ssize_t start, size = loops.panel_size
        cdef Packed packed
        cdef Panel panel
        cdef Span some
        self.line = size * loops.itemsize
        self.stride = self.line * (1 + round_up(self.formula.width, loops.lanes))
        reserve(&self.panels, (self.n_rows // size + 1) * self.stride)
        for start in range(0, self.n_rows, size):
            some, panel = part_of(Span(NULL, self.n_rows, 0), start, size), self.panel(start)
            self.obtain(self.precision, rows, &some, &packed, worker, False)
            loops.fill_panel(self.formula, &packed, some, &panel)
        self.n_groups, self.n_outputs = list_groups(model, NULL), model.n_outputs
        self.memory = np.zeros(1 + self.n_groups * sizeof(Group) // 8)
        self.groups = <const Group*>address(self.memory)
        list_groups(model, <Group*>self.groups)

    def __dealloc__(self):
        release(&self.panels)

    def evaluate(self, Rows matrix not None, Worker worker not None):
        """As `_core.evaluate`, for the only row of `matrix`."""
        require(matrix.n_rows == 1 and matrix.n_columns == self.rows.n_columns, "Wrong shape.")
        sums, errors = np.zeros((1, self.n_outputs)), np.empty(1)
        cdef double* out = <double*>address(sums)
        cdef double* error = <double*>address(errors)
        cdef const Loops* loops = loops_for(self.precision)
        cdef Span row = Span(NULL, 1, 0)
        cdef Py_ssize_t start = 0
        cdef Packed packed
        cdef Panel panel
        # A line that ends in a zero for the groups' padding, the values, and room to run over.
        cdef char* values = self.line + reserve(
            &worker.scratch[<int>PANEL_DENSE], TILE * self.line + self.n_rows * loops.itemsize
        )
        with nogil:
            (<double*>values - 1)[0] = 0
            self.obtain(self.precision, matrix, &row, &packed, worker, False)
            while start < self.n_rows:
                panel = self.panel(start)
                panel.tile = values + start * loops.itemsize
                loops.fill_tile(self.formula, &packed, row, &panel)
                start += loops.panel_size
            loops.add_groups(self.groups, self.n_groups, values - loops.itemsize, out)
            extent = extend(self.extent, loops, &packed, 0)
            error[0] = loops.roundoff * self.packer.error(extent, self.precision)
        return sums, errors

    cdef Panel panel(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t size = loops_for(self.precision).panel_size
        cdef char* first = self.panels.data + start // size * self.stride
        return Panel(
            size=min(size, self.n_rows - start), dense=first + self.line, sparse=NULL, slots=NULL,
            occupied=NULL, n_occupied=0, offsets=first, tile=NULL,
        )
