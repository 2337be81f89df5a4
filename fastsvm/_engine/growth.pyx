"""Grow a tree on sorted columns.

Dividing a node moves its rows to new places, the left side first, and divides each column in
place without changing its order. So nothing is sorted twice, and a small node's rows and columns
stay in the cache.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport log2
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memmove, memset

from fastsvm._engine.columns cimport Column, varies
from fastsvm._engine.cuts cimport choose_cut
from fastsvm._engine.hashing cimport scramble
from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.nodes cimport GINI, MAX_TASKS, Census, allocate, measure, tasks_for
from fastsvm._engine.rows cimport row_at
from fastsvm._engine.sorting cimport Entry
from fastsvm._engine.team cimport SOURCE_INDEX, TARGET_VALUES

cdef enum:
    MAX_LOGS = 1 << 14  # a table of 128 KB, which stays in the second-level cache
    FIRST_CHILD = 1 << 30  # numbers that seed a node's children, beyond those of any column

cdef double NODE_UNITS = 2.0 ** 52  # shared among a node's rows, unless weights are whole

cdef struct Tally:
    Py_ssize_t n_columns, n_entries

cdef struct Division:
    Node* node
    const int* places  # where each row has moved to
    Py_ssize_t n_tasks
    Tally kept[MAX_TASKS][2]  # by task and side


cdef int sprout(Node** link, Node* parent, Py_ssize_t start, Py_ssize_t size) except -1 nogil:
    cdef Node* node = <Node*>allocate(sizeof(Node))
    link[0] = <Node*>memset(node, 0, sizeof(Node))
    node.parent, node.start, node.size, node.low, node.high = parent, start, size, 0, 1
    if parent != NULL:
        node.depth, node.low, node.high = parent.depth + 1, parent.low, parent.high
        node.seed = scramble(parent.seed, FIRST_CHILD + (start > parent.start))
    return 0


cdef inline void drop_columns(Node* node) noexcept nogil:
    free(node.columns)
    node.columns, node.n_columns = NULL, 0


cdef inline void keep(Column column, Py_ssize_t n_rows, Column* out, Tally* tally) noexcept nogil:
    cdef bint wanted = varies(column, n_rows)
    out[tally.n_columns] = column
    tally.n_columns += wanted
    tally.n_entries += wanted * column.size


cdef int divide_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    """Divide a run of columns. Each side lists those that vary from the start of the run."""
    cdef Division* job = <Division*>context
    cdef const Node* node = job.node
    cdef const int* places = job.places
    cdef Py_ssize_t first = node.n_columns * index // job.n_tasks, number, k, n_left, n_right
    cdef int middle = node.right.start
    cdef Entry* spare = <Entry*>reserve(
        &worker.scratch[<int>TARGET_VALUES], (node.right.size + 1) * sizeof(Entry)
    )
    cdef Tally left = Tally(0, 0), right = Tally(0, 0)
    cdef Column column
    cdef Entry entry
    for number in range(first, node.n_columns * (index + 1) // job.n_tasks):
        column = node.left.columns[number]
        n_left = 0
        for k in range(column.size):
            entry = Entry(column.entries[k].key, places[column.entries[k].place])
            column.entries[n_left] = spare[k - n_left] = entry
            n_left += entry.place < middle
        n_right, column.size = column.size - n_left, n_left
        keep(column, node.left.size, node.left.columns + first, &left)
        if n_right:
            column.entries, column.size = column.entries + n_left, n_right
            memcpy(column.entries, spare, n_right * sizeof(Entry))
            keep(column, node.right.size, node.right.columns + first, &right)
    job.kept[index][0], job.kept[index][1] = left, right
    return 0


cdef int divide_columns(Node* node, const int* places, Worker worker) except -1 nogil:
    cdef Division job
    cdef Py_ssize_t side, task
    cdef Node* child
    cdef void* smaller
    job.node, job.places, job.n_tasks = node, places, tasks_for(node.n_columns, node.n_entries)
    node.left.columns, node.columns = node.columns, NULL
    node.right.columns = <Column*>allocate(node.n_columns * sizeof(Column))
    worker.split(divide_task, &job, job.n_tasks, 3.0 * node.n_entries)
    for side in range(2):
        child = node.right if side else node.left
        for task in range(job.n_tasks):
            memmove(
                child.columns + child.n_columns,
                child.columns + node.n_columns * task // job.n_tasks,
                job.kept[task][side].n_columns * sizeof(Column),
            )
            child.n_columns += job.kept[task][side].n_columns
            child.n_entries += job.kept[task][side].n_entries
        if 2 * child.n_columns < node.n_columns:
            smaller = realloc(child.columns, child.n_columns * sizeof(Column) + 1)
            if smaller != NULL:
                child.columns = <Column*>smaller
    return 0


cdef int move_rows(const Shared* shared, const Node* node, Worker worker) except -1 nogil:
    """Move the left side's rows first, and replace each row's side by its new place."""
    cdef int* spare = <int*>reserve(&worker.scratch[<int>SOURCE_INDEX], node.size * sizeof(int))
    cdef int* sides = shared.sides
    cdef int* rows = shared.rows
    cdef Py_ssize_t start = node.start, n_left = node.n_left, n_right = 0, k, side, place
    for k in range(node.size):
        side = sides[start + k]
        place = k - n_right + side * (n_left + 2 * n_right - k)  # n_left + n_right on the right
        spare[place], sides[start + k] = rows[start + k], start + place
        n_right += side
    memcpy(rows + start, spare, node.size * sizeof(int))
    return 0


cdef int64_t weigh(Grower grower, Census* census) noexcept nogil:
    """Set the node's weight and the units of its rows, and return the sum of those."""
    cdef Node* node = census.node
    cdef const int* rows = grower.shared.rows
    cdef const double* weights = grower.weights
    cdef Py_ssize_t place, stop = node.start + node.size
    cdef double weight = 0
    cdef int64_t units, total = 0, heaviest = 1
    census.unit, census.min_units = 1, grower.shared.min_leaf_weight
    if weights == NULL:
        weight = total = node.size
    else:
        for place in range(node.start, stop):
            weight += weights[rows[place]]
        for place in range(node.start, stop):
            if grower.whole:
                units = <int64_t>weights[rows[place]]
            else:
                units = max(1, <int64_t>(weights[rows[place]] / weight * NODE_UNITS + 0.5))
            grower.shared.units[place] = units
            total, heaviest = total + units, max(heaviest, units)
        if not grower.whole:
            census.unit = weight / NODE_UNITS
            census.min_units = census.min_units / weight * NODE_UNITS * (1 - 1e-9)
    node.weight, census.heaviest = weight, heaviest
    return total


cdef void count_classes(
    Grower grower, Census* census, Py_ssize_t output, int64_t* by_class
) noexcept nogil:
    """Give the next slots to the classes of `output` that the node has. `by_class` is scratch."""
    cdef const Shared* shared = census.shared
    cdef const int* rows = shared.rows
    cdef const int64_t* units = shared.units
    cdef const uint16_t* labels = grower.labels + output * grower.columns.matrix.n_rows
    cdef uint16_t* slots = shared.slots + output * shared.n_rows
    cdef Py_ssize_t start = census.node.start, stop = start + census.node.size
    cdef Py_ssize_t place, label, n_present = 0
    memset(by_class, 0, grower.n_classes * sizeof(int64_t))
    for place in range(start, stop):
        slots[place] = label = labels[rows[place]]
        by_class[label] += 1 if units == NULL else units[place]
    for label in range(grower.n_classes):  # each count makes way for its class's slot
        if by_class[label]:
            census.totals[census.n_slots + n_present] = by_class[label]
            by_class[label] = n_present
            n_present += 1
    if n_present < grower.n_classes:
        for place in range(start, stop):
            slots[place] = by_class[slots[place]]
    census.n_slots += n_present
    census.first_slots[output + 1] = census.n_slots


cdef int take_census(Grower grower, Census* census, Worker worker) except -1 nogil:
    """Number the classes that the node has, count them, and find its impurity."""
    cdef Py_ssize_t output, n_outputs = census.shared.n_outputs, n_classes = grower.n_classes
    cdef char* cursor = reserve(
        &worker.scratch[<int>SOURCE_INDEX],
        (n_outputs + 1) * (n_classes + 2) * sizeof(int64_t) + 3 * LINE,
    )
    cdef int64_t total = weigh(grower, census)
    census.first_slots = <Py_ssize_t*>carve(&cursor, (n_outputs + 1) * sizeof(Py_ssize_t))
    census.totals = <int64_t*>carve(&cursor, (n_outputs * n_classes + 1) * sizeof(int64_t))
    census.n_slots = census.first_slots[0] = 0
    for output in range(n_outputs):
        count_classes(grower, census, output, <int64_t*>cursor)
    census.totals[census.n_slots] = total
    census.cost = 0
    if census.n_slots > n_outputs:
        census.cost = max(measure(census, census.totals, census.totals).part, 0)
    census.node.impurity = census.cost / total / n_outputs
    return 0


cdef int list_columns(Columns columns, Node* root) except -1 nogil:
    cdef const Py_ssize_t* starts = columns.starts
    cdef Py_ssize_t k, d = columns.matrix.n_columns
    cdef Tally tally = Tally(0, 0)
    cdef Column column
    root.columns = <Column*>allocate(min(d, starts[d] + 1) * sizeof(Column))
    for k in range(d):
        column = Column(columns.entries + starts[k], starts[k + 1] - starts[k], k)
        keep(column, root.size, root.columns, &tally)
    root.n_columns, root.n_entries = tally.n_columns, tally.n_entries
    return 0


cdef inline bint may_divide(Grower grower, const Node* node) noexcept nogil:
    return node.depth < grower.max_depth and node.size >= grower.min_split


cdef class Grower:
    def __dealloc__(self):
        cdef Node* node = self.root
        cdef Node* following
        while node != NULL:
            if node.left != NULL:
                following, node.left = node.left, NULL
            elif node.right != NULL:
                following, node.right = node.right, NULL
            else:
                following = node.parent
                free(node.columns)
                free(node.categories)
                free(node)
            node = following
        release(&self.memory)

    cdef int plant(self, Span rows, uint64_t seed, Worker worker) except -1 nogil:
        sprout(&self.root, NULL, 0, rows.size)
        self.root.seed = scramble(seed, 0)
        if self.shared.on_demand:
            self.columns.leave_unsorted()
        else:
            self.columns.fill(rows, self.shared.categorical, worker)
            list_columns(self.columns, self.root)
        self.lay_out(rows)
        return self.examine(self.root, worker)

    cdef int lay_out(self, Span rows) except -1 nogil:
        """Make the tables of `shared`."""
        cdef Shared* shared = &self.shared
        cdef Py_ssize_t k, n = rows.size, n_slots = shared.n_outputs * n
        shared.columns, shared.n_rows = <void*>self.columns, n
        shared.n_logs = min(n + 1, <Py_ssize_t>MAX_LOGS) if shared.criterion != GINI else 1
        cdef char* cursor = reserve(
            &self.memory,
            shared.n_logs * sizeof(double) + n * (2 * sizeof(int) + sizeof(int64_t))
            + n_slots * sizeof(uint16_t) + 5 * LINE,
        )
        cdef double* logs = <double*>carve(&cursor, shared.n_logs * sizeof(double))
        for k in range(shared.n_logs):
            logs[k] = k * log2(max(k, 1))
        shared.logs = logs
        shared.rows = <int*>carve(&cursor, n * sizeof(int))
        shared.sides = <int*>carve(&cursor, n * sizeof(int))
        shared.slots = <uint16_t*>carve(&cursor, n_slots * sizeof(uint16_t))
        if self.weights != NULL:
            shared.units = <int64_t*>cursor
        for k in range(n):
            shared.rows[k] = row_at(rows, k)
        return 0

    cdef int examine(self, Node* node, Worker worker) except -1 nogil:
        """Find a new node's impurity, and its cut if it is to have one."""
        cdef Census census
        census.shared, census.node = &self.shared, node
        take_census(self, &census, worker)
        if self.shared.on_demand:
            node.n_entries = node.size * self.shared.max_features
        if node.n_entries and may_divide(self, node) and node.impurity > DBL_EPSILON:
            choose_cut(&census, worker)
        if node.decrease + DBL_EPSILON * self.root.weight < self.min_decrease:
            node.n_left = 0
        if not node.n_left:
            drop_columns(node)
        return 0

    cdef int divide(self, Node* node, Worker worker) except -1 nogil:
        if worker.out_of_time():
            return 0
        sprout(&node.left, node, node.start, node.n_left)
        sprout(&node.right, node, node.start + node.n_left, node.size - node.n_left)
        if self.shared.monotonic[node.column] > 0:
            node.left.high = node.right.low = node.middle
        elif self.shared.monotonic[node.column] < 0:
            node.left.low = node.right.high = node.middle
        move_rows(&self.shared, node, worker)
        if node.n_columns and (may_divide(self, node.left) or may_divide(self, node.right)):
            divide_columns(node, self.shared.sides, worker)
        drop_columns(node)
        self.examine(node.right, worker)
        return self.examine(node.left, worker)

    cdef int complete(self, Node* top, Worker worker) except -1 nogil:
        cdef Node* node = top
        while node != NULL:
            if node.n_left:
                self.divide(node, worker)
            node = next_node(node, top)
        return 0
