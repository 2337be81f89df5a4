"""Run the epoch loop over groups of classes, a thread for each, and shuffle the rows."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.memory cimport LINE, reserve, round_up
from fastsvm._engine.rows cimport Rows, address
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.team cimport ROW_SCRATCH, Worker

import numpy as np

from fastsvm._engine.passes import lined_zeros

cdef enum:
    WIDEST = 8  # doubles in a vector of any build
    ROW_OVERHEAD = 32  # the work on a row's loss and step, counted in products

# Products between two meetings of the threads: some milliseconds.
cdef double STRETCH_PRODUCTS = 2e7
cdef const EpochLoops* loops = <const EpochLoops*>import_table("epochs", 64)
cdef Py_ssize_t N_FIELDS = sizeof(Ledger) // (GROUP * sizeof(double))

cdef struct Stretch:
    Lesson lesson
    Tables tables
    double* ledger
    Py_ssize_t group_size
    Span order
    Py_ssize_t start, stop
    double t  # of the first row of `order`


cdef inline double* shifted(double* table, Py_ssize_t offset) noexcept nogil:
    return table + offset if table != NULL else NULL


cdef double* first_of(table) except? NULL:
    return NULL if table is None else <double*>address(table)


cdef Tables tables_of_group(const Stretch* job, Py_ssize_t first) noexcept nogil:
    cdef Tables tables = job.tables
    tables.n_classes = min(job.group_size, tables.n_classes - first)
    tables.raw += first * tables.class_stride
    tables.shadow = shifted(tables.shadow, first * tables.class_stride)
    tables.paid = shifted(tables.paid, first * tables.class_stride)
    return tables


cdef int group_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    """Take one group of classes through the stretch, on a ledger that is padded for vectors."""
    cdef Stretch* job = <Stretch*>context
    cdef Py_ssize_t k, at = job.start, first = index * job.group_size
    cdef Tables tables = tables_of_group(job, first)
    cdef Py_ssize_t room = (<Rows>job.lesson.rows).scratch_size + LINE
    if job.lesson.centre != NULL:
        room += tables.n_columns * sizeof(double)
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], sizeof(Ledger) + room)
    cdef Ledger* ledger = <Ledger*>memset(scratch, 0, sizeof(Ledger))
    cdef double* shared = job.ledger + first
    cdef size_t size = tables.n_classes * sizeof(double)
    cdef bint learning = False
    for k in range(GROUP):
        ledger.scale[k] = 1
    for k in range(N_FIELDS):
        memcpy(<double*>ledger + k * GROUP, shared + k * job.tables.n_classes, size)
    for k in range(tables.n_classes):
        learning |= ledger.rate[k] > 0
    while learning and at < job.stop:
        at = loops.learn(
            &job.lesson, &tables, ledger, Span(job.order.ids, job.stop, 0), at, job.t + at,
            scratch + sizeof(Ledger),
        )
        worker.poll()
    for k in range(N_FIELDS):
        memcpy(shared + k * job.tables.n_classes, <double*>ledger + k * GROUP, size)
    return 0


cdef int run_pass(Stretch* job, Worker worker) except -1 nogil:
    """Take `job.order` in stretches, until `job.stop` is at its end or time is up."""
    cdef Py_ssize_t k, n_classes = job.tables.n_classes
    cdef Py_ssize_t n_groups = round_up(n_classes, GROUP * worker.team.size) // GROUP
    cdef Py_ssize_t unit = 1 if job.tables.column_stride == 1 else WIDEST  # a cache line each
    cdef double row_size = (<Rows>job.lesson.rows).mean_size
    if job.lesson.centre != NULL:
        row_size = job.tables.n_columns
    cdef double products = (ROW_OVERHEAD + row_size) * n_classes  # for each row
    cdef Py_ssize_t stride = MAX_RUN * (1 + <Py_ssize_t>(STRETCH_PRODUCTS / (MAX_RUN * products)))
    cdef double* sums = job.ledger + (N_FIELDS - N_SUMS) * n_classes
    job.group_size = round_up(n_classes, n_groups * unit) // n_groups
    n_groups = (n_classes - 1) // job.group_size + 1
    memset(sums, 0, N_SUMS * n_classes * sizeof(double))
    while job.stop < job.order.size and not (job.stop and worker.out_of_time()):
        job.start, job.stop = job.stop, min(job.stop + stride, job.order.size)
        worker.split(group_task, job, n_groups, (job.stop - job.start) * products / 4)
    for k in range(N_MEANS * n_classes):
        sums[k] /= job.stop
    return 0


def zero_table(Py_ssize_t n_classes, Py_ssize_t n_columns, bint across):
    """Zeros by class and column, padded for the loop. `across` keeps each column together."""
    lines, used = (n_columns, n_classes) if across else (n_classes, n_columns)
    width = WIDEST // 2 if across and used <= WIDEST // 2 else round_up(used, WIDEST)
    spare = across  # a line, since a vector overruns one of half its width
    table = lined_zeros(lines + spare, width)[:lines, :used]
    table.base.fill(0)  # pages that are read before they are written would not stay huge
    return table.T if across else table


cdef class EpochLoop:
    """The loop on given rows and tables, which it changes in place, as it does the `ledger`.

    `tables` are the raw weights, the shadow and the penalty paid, made alike by `zero_table`;
    those that the rule does not use are None. `frame`, if any, holds a centre and a factor.
    """

    cdef Stretch job
    cdef Rows rows
    cdef object arrays  # that `job` points into

    def __cinit__(
        self, dict rule, Rows rows not None, const int[::1] codes not None,
        const double[::1] weights, const double[:, ::1] frame, tuple tables,
        double[:, ::1] ledger not None,
    ):
        cdef Lesson* lesson = &self.job.lesson
        raw, shadow, paid = tables
        self.rows, self.arrays = rows, (codes, weights, frame, tables, ledger)
        require(codes.shape[0] == rows.n_rows, "One code for each row.")
        require(ledger.shape[0] == N_FIELDS, "Wrong ledger.")
        for table in tables:
            require(
                table is None
                or (table.shape, table.strides) == ((ledger.shape[1], rows.n_columns), raw.strides),
                "The tables differ.",
            )
        lesson.rule, lesson.rows, lesson.codes = rule, <void*>rows, &codes[0]
        require(shadow is not None or lesson.rule.update != GATHER, "The rule needs a shadow.")
        require(paid is not None or not lesson.rule.l1, "The rule needs the penalty paid.")
        if weights is not None:
            require(weights.shape[0] == rows.n_rows, "One weight for each row.")
            lesson.weights = &weights[0]
        if frame is not None:
            require(frame.shape[0] == 2 and frame.shape[1] == rows.n_columns, "Wrong frame.")
            lesson.centre, lesson.factor = &frame[0, 0], &frame[1, 0]
        self.job.ledger = &ledger[0, 0]
        self.job.tables = Tables(
            raw=first_of(raw), shadow=first_of(shadow), paid=first_of(paid),
            column_stride=raw.strides[1] // sizeof(double),
            class_stride=raw.strides[0] // sizeof(double),
            n_classes=ledger.shape[1], n_columns=rows.n_columns,
        )

    def run(self, const int[::1] order, double t, Worker worker not None, bint learn=True):
        """Take the rows `order`, the first being step `t`; returns how many there was time for."""
        cdef Stretch job = self.job
        job.order, job.t = span_of(order, self.rows.n_rows), t
        if not learn:
            job.lesson.rule.update, job.lesson.rule.l1 = NONE, 0
            job.lesson.rule.average_from = INFINITY
        with nogil:
            run_pass(&job, worker)
        return job.stop


def permutation(Py_ssize_t size, uint32_t seed):
    """A Fisher-Yates shuffle by Marsaglia's xorshift, which gives scikit-learn's order of rows."""
    order = np.arange(size)
    cdef Py_ssize_t[::1] ids = order
    cdef Py_ssize_t i, j
    seed = seed or 1
    with nogil:
        for i in range(size - 1):
            seed ^= seed << 13
            seed ^= seed >> 17
            seed ^= seed << 5
            j = i + (seed & 0x7fffffff) % <uint32_t>(size - i)
            ids[i], ids[j] = ids[j], ids[i]
    return order
