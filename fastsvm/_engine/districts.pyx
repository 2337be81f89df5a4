"""Sums of kernel values that skip distant rows.

Sources and targets are sorted by district. A panel of targets then spans few districts, and only
the sources near to one of those visit it.
"""

from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.kernels cimport Visit
from fastsvm._engine.memory cimport LINE, Block, carve, release, reserve
from fastsvm._engine.platform cimport atomic_add
from fastsvm._engine.rows cimport part_of, row_at
from fastsvm._engine.simd cimport MAX_PANEL, TILE, loops_for

cdef enum:
    TARGETS_PER_TASK = 2 * MAX_PANEL

COUNT = N_DISTRICTS

cdef struct Tour:
    void* kernel
    Visit visit
    const unsigned char* homes
    const unsigned char* near
    # Both spans are sorted, and so are the numbers that go with them.
    Span sources
    Span targets
    Py_ssize_t source_starts[N_DISTRICTS + 1]
    double* weights
    double* sums

# The sources of the next tile.
cdef struct Queue:
    int rows[<int>TILE]
    double weights[<int>TILE]
    Py_ssize_t size


cdef Py_ssize_t list_near(const Tour* tour, Span targets, int* districts) noexcept nogil:
    """List and count the districts that hold sources and are near to any of `targets`."""
    cdef unsigned char marks[N_DISTRICTS]
    cdef const unsigned char* near = tour.near
    cdef Py_ssize_t k, district, home, previous = -1, count = 0
    memset(marks, 0, N_DISTRICTS)
    for k in range(targets.size):
        home = tour.homes[targets.ids[k]]
        if home != previous:
            for district in range(N_DISTRICTS):
                marks[district] |= near[home * N_DISTRICTS + district]
        previous = home
    for district in range(N_DISTRICTS):
        districts[count] = <int>district
        count += (marks[district] != 0) & (
            tour.source_starts[district] < tour.source_starts[district + 1]
        )
    return count


cdef void serve(Kernel kernel, Visit* visit, Queue* queue, double* sums) noexcept nogil:
    kernel.fill(visit, Span(&queue.rows[0], queue.size, 0))
    loops_for(visit.precision).add_tile(
        &visit.panel, Span(NULL, queue.size, 0), queue.weights, sums
    )
    queue.size = 0


cdef int tour_panel(Kernel kernel, Tour* tour, Py_ssize_t start, Worker worker) except -1 nogil:
    cdef Visit visit = tour.visit
    cdef int districts[N_DISTRICTS]
    cdef double sums[MAX_PANEL]
    cdef Py_ssize_t turn, district, k, n_near, n_sources = 0
    cdef Queue queue
    visit.targets = part_of(tour.targets, start, loops_for(visit.precision).panel_size)
    n_near = list_near(tour, visit.targets, districts)
    if n_near == 0:
        memset(tour.sums + start, 0, visit.targets.size * sizeof(double))
        return 0
    queue.size = 0
    memset(sums, 0, sizeof(sums))
    kernel.open(&visit, worker)
    for turn in range(n_near):
        district = districts[turn]
        for k in range(tour.source_starts[district], tour.source_starts[district + 1]):
            queue.rows[queue.size] = <int>row_at(tour.sources, k)
            queue.weights[queue.size] = tour.weights[k]
            queue.size += 1
            n_sources += 1
            if queue.size == TILE:
                serve(kernel, &visit, &queue, sums)
    if queue.size:
        serve(kernel, &visit, &queue, sums)
    kernel.close(&visit)
    atomic_add(&kernel.n_computed, n_sources * visit.targets.size)
    memcpy(tour.sums + start, sums, visit.targets.size * sizeof(double))
    return 0


cdef int tour_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Tour* tour = <Tour*>context
    cdef Py_ssize_t start = index * TARGETS_PER_TASK
    while start < min((index + 1) * TARGETS_PER_TASK, tour.targets.size):
        tour_panel(<Kernel>tour.kernel, tour, start, worker)
        start += loops_for(tour.visit.precision).panel_size
    return 0


def lower_leads(
    const float[:, ::1] distances not None, const unsigned char[::1] homes not None, float error,
    float[:, ::1] leads not None,
):
    """Lower `leads[A, B]` to how much further from centre B than from its own A each row is.

    `distances` are by row and centre, and each may be off by `error` times one more than itself.
    """
    require(distances.shape[0] == homes.shape[0], "One district for each row.")
    require(distances.shape[1] == leads.shape[0] == leads.shape[1] == COUNT, "Wrong shape.")
    cdef Py_ssize_t row, other
    cdef float own, lead, shrink = 1 - error
    cdef float* least
    for row in range(homes.shape[0]):
        own, least = distances[row, homes[row]] * (1 + error) + 2 * error, &leads[homes[row], 0]
        for other in range(N_DISTRICTS):
            lead = distances[row, other] * shrink - own
            least[other] = min(least[other], lead)


cdef class Districts:
    def __cinit__(self, Kernel kernel not None, homes, near):
        require(len(homes) == kernel.n_rows, "One district for each row.")
        require(near.shape == (2, COUNT, COUNT), "A table of nearness for each precision.")
        self.kernel, self.homes, self.near = kernel, homes, near

    cdef void sort(self, Span span, int* rows, int* places, Py_ssize_t* starts) noexcept nogil:
        """List the rows of `span` by district, with their places in it."""
        cdef Py_ssize_t ends[N_DISTRICTS]
        cdef Py_ssize_t k, row, at
        memset(starts, 0, (N_DISTRICTS + 1) * sizeof(Py_ssize_t))
        for k in range(span.size):
            starts[self.homes[row_at(span, k)] + 1] += 1
        for k in range(N_DISTRICTS):
            ends[k] = starts[k]
            starts[k + 1] += starts[k]
        for k in range(span.size):
            row = row_at(span, k)
            at = ends[self.homes[row]]
            rows[at], places[at], ends[self.homes[row]] = <int>row, <int>k, at + 1

    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil:
        cdef Py_ssize_t size = (sources.size + targets.size) * (2 * sizeof(int) + sizeof(double))
        cdef Block memory = Block(NULL, 0, NULL, 0)
        cdef char* cursor = reserve(&memory, size + 6 * LINE)
        cdef int* source_rows = <int*>carve(&cursor, sources.size * sizeof(int))
        cdef int* source_places = <int*>carve(&cursor, sources.size * sizeof(int))
        cdef int* target_rows = <int*>carve(&cursor, targets.size * sizeof(int))
        cdef int* target_places = <int*>carve(&cursor, targets.size * sizeof(int))
        cdef Py_ssize_t target_starts[N_DISTRICTS + 1]
        cdef Py_ssize_t k, first = 0
        cdef Span some
        cdef Tour tour
        self.sort(targets, target_rows, target_places, target_starts)
        tour.kernel, tour.targets = <void*>self.kernel, Span(target_rows, targets.size, 0)
        tour.visit.precision, tour.visit.strangers = precision, NULL
        tour.homes, tour.near = &self.homes[0], &self.near[<int>precision, 0, 0]
        tour.weights = <double*>carve(&cursor, sources.size * sizeof(double))
        tour.sums = <double*>carve(&cursor, targets.size * sizeof(double))
        try:
            while first < sources.size:
                some = part_of(sources, first, self.kernel.batch)
                self.sort(some, source_rows, source_places, tour.source_starts)
                for k in range(some.size):
                    tour.weights[k] = weights[first + source_places[k]]
                tour.sources = Span(source_rows, some.size, 0)
                self.kernel.prepare(&tour.visit, &tour.sources, worker)
                worker.split(
                    tour_task, &tour, (targets.size + TARGETS_PER_TASK - 1) // TARGETS_PER_TASK,
                    self.kernel.cost * some.size * targets.size,
                )
                for k in range(targets.size):  # here, since threads would share cache lines
                    sums[target_places[k]] += tour.sums[k]
                first += some.size
        finally:
            release(&memory)
        return 0
