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

cdef struct Scoring:
    void* expansion
    void* kernel
    Visit visit
    Span sources
    Span targets
    double* sums
    double* errors


cdef void add_runs(
    Expansion expansion, const Loops* loops, Panel* panel, Py_ssize_t tile, double* sums
) noexcept nogil:
    cdef Py_ssize_t run, term
    for run in range(expansion.tile_runs[tile], expansion.tile_runs[tile + 1]):
        term = expansion.run_terms[run]
        loops.add_tile(
            panel, Span(expansion.lines + term, expansion.run_terms[run + 1] - term, 0),
            expansion.weights + term, sums + expansion.run_outputs[run] * loops.panel_size,
        )


cdef int score_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Scoring* job = <Scoring*>context
    cdef Visit visit = job.visit
    cdef const Loops* loops = loops_for(visit.precision)
    cdef Py_ssize_t tile, t, o, first = index * loops.panel_size
    cdef Py_ssize_t n_outputs = (<Expansion>job.expansion).n_outputs
    cdef Py_ssize_t size = n_outputs * loops.panel_size * sizeof(double)
    cdef double* sums = <double*>memset(reserve(&worker.scratch[<int>PANEL_SUMS], size), 0, size)
    visit.targets = part_of(job.targets, first, loops.panel_size)
    (<Kernel>job.kernel).open(&visit, worker)
    for tile in range((job.sources.size + TILE - 1) // TILE):
        (<Kernel>job.kernel).fill(&visit, part_of(job.sources, tile * TILE, TILE))
        add_runs(<Expansion>job.expansion, loops, &visit.panel, tile, sums)
    (<Kernel>job.kernel).close(&visit)
    for t in range(visit.targets.size):
        job.errors[first + t] = loops.roundoff * (<Kernel>job.kernel).error_at(&visit, t)
        for o in range(n_outputs):
            job.sums[(first + t) * n_outputs + o] = sums[o * loops.panel_size + t]
    return 0


cdef class Expansion:
    """`weights` is a SciPy sparse matrix of outputs by rows of the kernel."""

    def __cinit__(self, weights):
        self.n_outputs, self.n_rows = weights.shape
        terms = weights.tocoo()
        used = np.zeros(self.n_rows, bool)
        used[terms.col] = True
        sources, places = np.flatnonzero(used), (np.cumsum(used) - 1)[terms.col]
        keys = places // <int>TILE * self.n_outputs + terms.row
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        tiles, outputs = np.divmod(keys[starts], self.n_outputs)
        self.arrays = (
            np.searchsorted(tiles, np.arange(len(sources) // <int>TILE + 2)),
            np.append(starts, len(keys)),
            outputs,
            (places[order] % <int>TILE).astype(np.intc),
            terms.data[order].astype(np.float64),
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
            targets.size * (self.sources.size + 50) * kernel.cost,
        )
