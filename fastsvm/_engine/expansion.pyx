"""Weighted sums of kernel values, with a lane for each row to be scored.

Lanes never mix, so a row's scores do not depend on the rows scored with it.
"""

from libc.string cimport memset

from fastsvm._engine.kernels cimport Visit
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.rows cimport address, part_of
from fastsvm._engine.simd cimport TILE, Loops, Panel, loops_for
from fastsvm._engine.team cimport PANEL_SUMS

import numpy as np

cdef enum:
    OUTPUTS_AT_ONCE = 32  # whose lines of sums stay in the first-level cache while they are read

cdef struct Scoring:
    void* expansion
    void* kernel
    Visit visit
    Span sources
    Span targets
    double* sums
    double* errors


cdef void add_runs(
    Expansion expansion, const Loops* loops, Panel* panel, Py_ssize_t tile, double* sums,
    Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t run, term
    for run in range(expansion.tile_runs[tile], expansion.tile_runs[tile + 1]):
        term = expansion.run_terms[run]
        loops.add_tile(
            panel, Span(expansion.lines + term, expansion.run_terms[run + 1] - term, 0),
            expansion.weights + term, sums + expansion.run_outputs[run] * stride,
        )


cdef int score_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Scoring* job = <Scoring*>context
    cdef Visit visit = job.visit
    cdef const Loops* loops = loops_for(visit.precision)
    cdef Py_ssize_t tile, block, t, o, first = index * loops.panel_size
    cdef Py_ssize_t n_outputs = (<Expansion>job.expansion).n_outputs
    visit.targets = part_of(job.targets, first, loops.panel_size)
    cdef Py_ssize_t stride = loops.lanes if visit.targets.size <= loops.lanes else loops.panel_size
    cdef Py_ssize_t size = n_outputs * stride * sizeof(double)
    cdef double* sums = <double*>memset(reserve(&worker.scratch[<int>PANEL_SUMS], size), 0, size)
    (<Kernel>job.kernel).open(&visit, worker)
    for tile in range((job.sources.size + TILE - 1) // TILE):
        (<Kernel>job.kernel).fill(&visit, part_of(job.sources, tile * TILE, TILE))
        add_runs(<Expansion>job.expansion, loops, &visit.panel, tile, sums, stride)
    (<Kernel>job.kernel).close(&visit)
    for t in range(visit.targets.size):
        job.errors[first + t] = loops.roundoff * (<Kernel>job.kernel).error_at(&visit, t)
    for block in range((n_outputs + OUTPUTS_AT_ONCE - 1) // OUTPUTS_AT_ONCE):
        for t in range(visit.targets.size):
            for o in range(block * OUTPUTS_AT_ONCE, min((block + 1) * OUTPUTS_AT_ONCE, n_outputs)):
                job.sums[(first + t) * n_outputs + o] = sums[o * stride + t]
    return 0


cdef class Expansion:
    """`weights` is a SciPy sparse matrix of outputs by rows of the kernel."""

    def __cinit__(self, weights):
        self.n_outputs, self.n_rows = weights.shape
        terms = weights.tocoo()
        used = np.zeros(self.n_rows, bool)
        used[terms.col] = True
        sources, places = np.flatnonzero(used), (np.cumsum(used) - 1).take(terms.col)
        tiles, lines = np.divmod(np.arange(len(sources), dtype=np.intc), <int>TILE)
        tiles = tiles.astype(np.min_scalar_type(len(sources) // <int>TILE)).take(places)
        order = np.argsort(terms.row, kind="stable")  # both sorts usually take linear time
        order = order.take(np.argsort(tiles.take(order), kind="stable"))
        tiles, outputs = tiles.take(order), terms.row.take(order)
        changes = np.ones(len(order), bool)
        changes[1:] = (tiles[1:] != tiles[:len(order) - 1]) | (np.diff(outputs) != 0)
        starts = np.flatnonzero(changes)
        self.arrays = (
            np.searchsorted(tiles[starts], np.arange(len(sources) // <int>TILE + 2)),
            np.append(starts, len(order)),
            outputs[starts].astype(np.intp),
            lines.take(places.take(order)),
            terms.data.take(order).astype(np.float64, copy=False),
            sources.astype(np.intc),
        )
        self.tile_runs = <const Py_ssize_t*>address(self.arrays[0])
        self.run_terms = <const Py_ssize_t*>address(self.arrays[1])
        self.run_outputs = <const Py_ssize_t*>address(self.arrays[2])
        self.lines = <const int*>address(self.arrays[3])
        self.weights = <const double*>address(self.arrays[4])
        self.sources.ids, self.sources.size = <const int*>address(self.arrays[5]), len(sources)

    cdef int evaluate(
        self, Kernel kernel, Precision precision, Rows strangers, Span targets,
        double* sums, double* errors, Worker worker,
    ) except -1 nogil:
        cdef Py_ssize_t width = loops_for(precision).panel_size
        cdef Scoring job
        job.expansion, job.kernel, job.sums, job.errors = <void*>self, <void*>kernel, sums, errors
        job.sources, job.targets, job.visit.precision = self.sources, targets, precision
        job.visit.strangers = NULL if strangers is None else <void*>strangers
        kernel.prepare(&job.visit, &job.sources, worker)
        return worker.split(
            score_task, &job, (targets.size + width - 1) // width,
            targets.size * ((self.sources.size + 50) * kernel.cost + self.n_outputs),
        )
