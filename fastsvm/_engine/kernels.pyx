"""The sweep that every kernel shares."""

from libc.string cimport memset

from fastsvm._engine.platform cimport atomic_add
from fastsvm._engine.rows cimport part_of
from fastsvm._engine.simd cimport MAX_PANEL, TILE, Loops, loops_for

cdef enum:
    TASK_CYCLES = 20000  # enough that handing a task out costs little
    PANEL_SOURCES = 12  # opening a panel costs about as much as this many sources
    PAGE = 4096  # bytes
    TOUCH_BYTES = 2 << 20  # a huge page for each task

cdef struct Sweep:
    void* kernel
    Visit visit
    Span sources
    Span targets
    Py_ssize_t task_size
    void** out  # store here, if not NULL
    const double* weights
    double* sums


cdef int sweep_panel(Kernel kernel, Sweep* job, Py_ssize_t start, Worker worker) except -1 nogil:
    cdef Visit visit = job.visit
    cdef const Loops* loops = loops_for(visit.precision)
    cdef Span some
    cdef double sums[MAX_PANEL]
    cdef Py_ssize_t k, first = 0
    memset(sums, 0, sizeof(sums))
    visit.targets = part_of(job.targets, start, loops.panel_size)
    kernel.open(&visit, worker)
    while first < job.sources.size:
        some = part_of(job.sources, first, TILE)
        kernel.fill(&visit, some)
        if job.out != NULL:
            loops.store_tile(&visit.panel, some.size, job.out + first, start)
        else:
            loops.add_tile(&visit.panel, Span(NULL, some.size, 0), job.weights + first, sums)
        first += TILE
    kernel.close(&visit)
    if job.out == NULL:
        for k in range(visit.targets.size):
            job.sums[start + k] += sums[k]
    return 0


cdef int sweep_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Sweep* job = <Sweep*>context
    cdef Py_ssize_t start = index * job.task_size
    while start < min((index + 1) * job.task_size, job.targets.size):
        sweep_panel(<Kernel>job.kernel, job, start, worker)
        start += loops_for(job.visit.precision).panel_size
    return 0


cdef int touch_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    """Fault in some lines of `out`. A panel writes to all of them, so without this the first
    tasks would wait for the same pages, in one long stretch with no poll."""
    cdef Sweep* job = <Sweep*>context
    cdef Py_ssize_t line, page, size = job.targets.size * loops_for(job.visit.precision).itemsize
    for line in range(index * job.task_size, min((index + 1) * job.task_size, job.sources.size)):
        for page in range((size + PAGE - 1) // PAGE):
            (<char*>job.out[line])[page * PAGE] = 0
    return 0


cdef int touch(Sweep* job, Worker worker) except -1 nogil:
    cdef Py_ssize_t size = job.targets.size * loops_for(job.visit.precision).itemsize
    if size * job.sources.size <= TOUCH_BYTES:
        return 0
    job.task_size = 1 + TOUCH_BYTES // size
    return worker.split(
        touch_task, job, (job.sources.size + job.task_size - 1) // job.task_size,
        size * job.sources.size,
    )


cdef class Kernel:
    """The base of every kernel; on its own it has no rows."""

    cdef int store(
        self, Precision precision, Span sources, Span targets, void** out, Worker worker
    ) except -1 nogil:
        return self.sweep(precision, sources, NULL, targets, out, NULL, worker)

    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil:
        return self.sweep(precision, sources, weights, targets, NULL, sums, worker)

    cdef int sweep(
        self, Precision precision, Span sources, const double* weights, Span targets,
        void** out, double* sums, Worker worker,
    ) except -1 nogil:
        cdef Py_ssize_t first = 0, width = loops_for(precision).panel_size
        cdef double cycles
        cdef Sweep job
        job.kernel, job.targets, job.sums = <void*>self, targets, sums
        job.visit.precision, job.visit.strangers = precision, NULL
        atomic_add(&self.n_computed, sources.size * targets.size)
        while first < sources.size and targets.size:
            job.sources = part_of(sources, first, self.batch)
            job.out = out + first if out != NULL else NULL
            job.weights = weights + first
            if out != NULL:
                touch(&job, worker)
            self.prepare(&job.visit, &job.sources, worker)
            cycles = (job.sources.size + PANEL_SOURCES) * self.cost
            job.task_size = width * (1 + <Py_ssize_t>(TASK_CYCLES / (MAX_PANEL * cycles)))
            worker.split(
                sweep_task, &job, (targets.size + job.task_size - 1) // job.task_size,
                cycles * targets.size,
            )
            first += self.batch
        return 0

    cdef int prepare(self, Visit* visit, Span* sources, Worker worker) except -1 nogil:
        return 0

    cdef int open(self, Visit* visit, Worker worker) except -1 nogil:
        with gil:
            raise TypeError(f"{type(self).__name__} does not fill tiles.")

    cdef void fill(self, Visit* visit, Span sources) noexcept nogil:
        pass

    cdef void close(self, Visit* visit) noexcept nogil:
        pass

    cdef double error_at(self, const Visit* visit, Py_ssize_t target) noexcept nogil:
        return self.error
