"""The choice of a node's cut among its columns.

Ties go by a priority that depends only on the seed, the path to the node and the column. So
neither threads nor the storage of X change the tree.
"""

from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, int64_t

from fastsvm._engine.columns cimport Column
from fastsvm._engine.draws cimport Draw, draw_columns
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.nodes cimport (
    GAIN_RATIO, GINI, Cut, Node, Search, cut_information, is_better, priority_of, tasks_for,
)
from fastsvm._engine.sorting cimport MISSING
from fastsvm._engine.subsets cimport adopt_subset, search_subsets
from fastsvm._engine.team cimport PANEL_SUMS, SOURCE_VALUES
from fastsvm._engine.thresholds cimport STACK_COUNTS, adopt_threshold, search_thresholds

cdef double ROUNDING = 1e-9  # far above the relative error of a cost

cdef struct Contest:
    const Census* census
    const Column* columns
    Py_ssize_t n_columns, n_tasks
    Cut* cuts  # the best that each thread has found, or for the gain ratio each column
    double reach


cdef inline void clear(Cut* cut) noexcept nogil:
    cut.grade = cut.cost = INFINITY
    cut.priority = UINT64_MAX
    cut.column.entries = NULL


cdef double reach_of(const Census* census) noexcept nogil:
    """The greatest squared distance between the node's shares of the classes and any others."""
    cdef double total = census.totals[census.n_slots], reach = 0, share, least
    cdef Py_ssize_t output, slot
    for output in range(census.shared.n_outputs):
        least = 1
        for slot in range(census.first_slots[output], census.first_slots[output + 1]):
            share = census.totals[slot] / total
            reach += share * share
            least = min(least, share)
        reach += 1 - 2 * least
    return reach


cdef inline bint is_hopeless(const Contest* job, Py_ssize_t size, double gain) noexcept nogil:
    """Whether no cut that takes at most `size` rows from the rest can come near `gain`."""
    cdef const Census* census = job.census
    cdef double units = <double>size * census.heaviest, total = census.totals[census.n_slots]
    gain -= ROUNDING * total * census.shared.n_outputs
    if 2 * units > total:
        return False
    if census.shared.criterion == GINI:
        return units * total * job.reach < gain * (total - units)
    return cut_information(census, <int64_t>units) * census.shared.n_outputs < gain


cdef int search_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef const Contest* job = <Contest*>context
    cdef const Census* census = job.census
    cdef bint apart = census.shared.criterion == GAIN_RATIO
    cdef int64_t* stack = <int64_t*>reserve(
        &worker.scratch[<int>PANEL_SUMS], STACK_COUNTS * (census.n_slots + 1) * sizeof(int64_t)
    )
    cdef Py_ssize_t k, n = job.n_columns
    cdef Search search
    search.census = census
    if not apart:
        search.best = job.cuts[worker.index]
    for k in range(n * index // job.n_tasks, n * (index + 1) // job.n_tasks):
        if apart:
            clear(&search.best)
        if is_hopeless(job, job.columns[k].size, census.cost - search.best.cost):
            continue
        search.trial.column = job.columns[k]
        search.trial.priority = priority_of(census.node, job.columns[k].number)
        if search.best.cost <= 0 and search.trial.priority > search.best.priority:
            continue
        if census.shared.categorical[job.columns[k].number]:
            search_subsets(&search, stack, worker)
        else:
            search_thresholds(&search, stack, worker)
        if apart:
            job.cuts[k] = search.best
    if not apart:
        job.cuts[worker.index] = search.best
    return 0


cdef void grade_by_ratio(const Census* census, Cut* cuts, Py_ssize_t size) noexcept nogil:
    """C4.5's rule: the highest ratio among the columns whose gain is at least the average."""
    cdef double total = 0, gain
    cdef Py_ssize_t k, n_found = 0
    for k in range(size):
        if cuts[k].column.entries != NULL:
            total += census.cost - cuts[k].cost
            n_found += 1
    for k in range(size):
        gain = census.cost - cuts[k].cost
        if cuts[k].column.entries != NULL and (gain + ROUNDING * census.cost) * n_found >= total:
            # Single precision makes ties of what differs only by rounding.
            cuts[k].grade = <float>(-1 - gain / cut_information(census, cuts[k].left_units))
        else:
            cuts[k].grade = 0 if cuts[k].column.entries != NULL else INFINITY


cdef int find_best(const Census* census, Draw draw, Cut* best, Worker worker) except -1 nogil:
    cdef bint apart = census.shared.criterion == GAIN_RATIO
    cdef Py_ssize_t k, n_cuts = draw.n_columns if apart else worker.team.size
    cdef Cut* cuts = <Cut*>reserve(&worker.scratch[<int>SOURCE_VALUES], n_cuts * sizeof(Cut))
    cdef Contest job = Contest(
        census=census, columns=draw.columns, n_columns=draw.n_columns,
        n_tasks=tasks_for(draw.n_columns, draw.n_entries), cuts=cuts, reach=reach_of(census),
    )
    for k in range(n_cuts):
        clear(&cuts[k])
    worker.split(search_task, &job, job.n_tasks, 4.0 * draw.n_entries)
    if apart:
        grade_by_ratio(census, cuts, n_cuts)
    for k in range(n_cuts):
        if cuts[k].column.entries != NULL and is_better(&cuts[k], best):
            best[0] = cuts[k]
    return 0


cdef int choose_cut(const Census* census, Worker worker) except -1 nogil:
    cdef Node* node = census.node
    cdef Draw draw
    cdef Cut best
    clear(&best)
    draw_columns(census.shared, node, &draw, worker)
    if draw.n_columns:
        find_best(census, draw, &best, worker)
    if best.column.entries == NULL:
        return 0
    node.column, node.middle = best.column.number, best.middle
    node.saw_missing = best.column.entries[0].key == MISSING
    node.decrease = max(census.cost - best.cost, 0) * census.unit / census.shared.n_outputs
    if census.shared.categorical[node.column]:
        return adopt_subset(census, &best, worker)
    adopt_threshold(census, &best)
    return 0
