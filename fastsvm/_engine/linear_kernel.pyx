"""The linear kernel, whose sums over sources collapse into one weight vector."""

from libc.string cimport memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.formula_kernel cimport FormulaKernel
from fastsvm._engine.memory cimport reserve_zeros
from fastsvm._engine.packing cimport Packer
from fastsvm._engine.rows cimport Rows, Span, part_of, row_at
from fastsvm._engine.simd cimport Formula, Loops, Packed, Precision, loops_for
from fastsvm._engine.team cimport WEIGHT_VECTOR, Worker

cdef enum:
    ROWS_PER_TASK = 256

cdef enum Action:
    ADD  # w += weight row
    DOT  # sum += w . row
    CLEAR  # zero the entries of w that ADD touched

cdef struct Pass:
    void* kernel
    Precision precision
    Action action
    Span span
    double* numbers  # by position in `span`: weights or sums
    double* w  # the dense part, then the sparse part by column


cdef int pass_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Pass* job = <Pass*>context
    cdef const Loops* loops = loops_for(job.precision)
    cdef const Formula* formula = &(<FormulaKernel>job.kernel).packer.formulas[<int>job.precision]
    cdef Span span = part_of(job.span, index * ROWS_PER_TASK, ROWS_PER_TASK)
    cdef double* numbers = job.numbers + index * ROWS_PER_TASK
    cdef Packed packed
    cdef Py_ssize_t k, entry, row
    (<FormulaKernel>job.kernel).obtain(
        job.precision, (<FormulaKernel>job.kernel).rows, &span, &packed, worker, False
    )
    for k in range(span.size):
        row = row_at(span, k)
        if job.action == ADD:
            loops.add_packed(formula, &packed, row, numbers[k] * formula.slope, job.w)
        elif job.action == DOT:
            numbers[k] += loops.dot_packed(formula, &packed, row, job.w)
        else:
            for entry in range(packed.starts[row], packed.starts[row + 1]):
                job.w[formula.width + packed.columns[entry]] = 0
    return 0


cdef int run_in_order(Pass* job, Worker worker) except -1 nogil:
    cdef Py_ssize_t index
    for index in range((job.span.size + ROWS_PER_TASK - 1) // ROWS_PER_TASK):
        pass_task(job, index, worker)
    return 0


cdef class LinearKernel(FormulaKernel):
    def __init__(self, Packer packer, Rows rows, int resident, Worker worker):
        require(packer.plan.grid is None, "A weight vector needs values, not levels.")
        FormulaKernel.__init__(self, packer, rows, resident, worker)
        self.cheap_sums = True

    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil:
        cdef const Formula* formula = &self.packer.formulas[<int>precision]
        cdef Py_ssize_t size = formula.width + (formula.position != NULL) * formula.n_columns
        cdef double* w = <double*>reserve_zeros(
            &worker.scratch[<int>WEIGHT_VECTOR], size * sizeof(double)
        )
        cdef Pass gather = Pass(<void*>self, precision, ADD, sources, <double*>weights, w)
        cdef Pass score = Pass(<void*>self, precision, DOT, targets, sums, w)
        try:
            run_in_order(&gather, worker)
            worker.split(
                pass_task, &score, (targets.size + ROWS_PER_TASK - 1) // ROWS_PER_TASK,
                targets.size * self.cost * 20,
            )
        finally:
            memset(w, 0, formula.width * sizeof(double))
            if formula.position != NULL:
                gather.action = CLEAR
                run_in_order(&gather, worker)
        return 0
