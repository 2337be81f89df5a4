# A tree while it grows, and the arithmetic that every search for a cut shares.
#
# A node's rows are a range of places. Weights are counted in whole units, so sums are exact in
# any order. The cost of some rows is their units times their impurity, summed over the outputs;
# adding rows never lowers it. A cut costs what its two sides do.

from libc.math cimport log2
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.stdlib cimport malloc

from fastsvm._engine.columns cimport Column
from fastsvm._engine.hashing cimport scramble
from fastsvm._engine.sorting cimport Entry

cdef enum:
    MAX_TASKS = 256  # among which a node's columns are shared
    TASK_ENTRIES = 1 << 12  # some microseconds, which outweigh handing the task over

cdef enum Criterion:
    GINI
    ENTROPY
    GAIN_RATIO

cdef struct Node:
    Node* parent
    Node* left
    Node* right
    Py_ssize_t start, size, depth, index
    uint64_t seed
    double weight, impurity
    double low, high  # bounds on the first class's share, from monotonic columns
    # Until it is divided, or found to be a leaf:
    Column* columns  # those that vary in it, unless they are read on demand
    Py_ssize_t n_columns, n_entries
    # Its best cut, if `n_left` is not zero:
    Py_ssize_t n_left
    int column
    bint missing_left, saw_missing
    double threshold  # NaN if the column is categorical
    int* categories  # those that go left, rising
    Py_ssize_t n_categories
    double decrease  # of weight times impurity
    double middle  # between the sides' shares of the first class

# What all nodes share.
cdef struct Shared:
    void* columns  # `Columns`
    Criterion criterion
    bint random
    bint few_drawn  # whether `max_features` is a small share of the columns
    bint on_demand  # whether each node then reads and sorts the columns that it draws
    Py_ssize_t max_features, min_leaf
    double min_leaf_weight
    const unsigned char* categorical  # by column
    const signed char* monotonic  # by column: which way the first class's share may move
    Py_ssize_t n_rows, n_outputs
    # By place:
    int* rows
    uint16_t* slots  # by output first: the row's class, among those of its node
    int64_t* units  # NULL if every row has one
    int* sides  # of the node's best cut: 0 is left and 1 is right
    const double* logs  # x log2 x for each x below `n_logs`
    Py_ssize_t n_logs

# The classes of one node. Counts have the units in each slot, and then those of all rows.
cdef struct Census:
    const Shared* shared
    Node* node
    Py_ssize_t n_slots
    Py_ssize_t* first_slots  # by output
    int64_t* totals
    int64_t heaviest  # row
    double unit, min_units, cost

cdef struct Costs:
    double part, rest

# Of two cuts, the better has the lower (grade, priority, missing_left, n_low), whichever way
# they are found.
cdef struct Cut:
    double grade  # the cost, rounded so that rounding errors break no ties
    uint64_t priority  # of the column
    bint missing_left
    Py_ssize_t n_low  # rows on the left, but for missing values in a numeric column
    Column column
    double cost, middle
    int64_t left_units
    int order  # of a categorical column's groups

cdef struct Search:
    const Census* census
    Cut best  # `column.entries` is NULL if there is none yet
    Cut trial  # the fields that describe the cut in hand

# Add the rows of some entries to `counts`. A `step` of -1 reads them backwards.
cdef void count(
    const Census* census, const Entry* entries, Py_ssize_t step, Py_ssize_t size, int64_t* counts
) noexcept nogil
# Keep the trial if it is allowed and the best so far. `counts` are of one side's `n_rows`.
cdef void offer(
    Search* search, const int64_t* counts, Py_ssize_t n_rows, bint is_left, double cost
) noexcept nogil


cdef inline void* allocate(Py_ssize_t size) except NULL nogil:
    """Memory for a node to own."""
    cdef void* memory = malloc(size + 1)
    if memory == NULL:
        with gil:
            raise MemoryError("Unable to allocate a node of the tree.")
    return memory


cdef inline Py_ssize_t tasks_for(Py_ssize_t n_columns, Py_ssize_t n_entries) noexcept nogil:
    return min(n_columns, 1 + n_entries // TASK_ENTRIES, <Py_ssize_t>MAX_TASKS)


cdef inline uint64_t priority_of(const Node* node, Py_ssize_t column) noexcept nogil:
    """It breaks ties between columns, and seeds a column's random cut."""
    return scramble(node.seed, column)


cdef inline double x_log_x(const Shared* shared, int64_t x) noexcept nogil:
    return shared.logs[x] if x < shared.n_logs else x * log2(x)


cdef inline double cut_information(const Census* census, int64_t units) noexcept nogil:
    """The node's units times the entropy of which side a row is on."""
    cdef int64_t total = census.totals[census.n_slots]
    return x_log_x(census.shared, total) - (
        x_log_x(census.shared, units) + x_log_x(census.shared, total - units)
    )


cdef inline Costs measure(
    const Census* census, const int64_t* counts, int64_t* copy
) noexcept nogil:
    """The costs of the rows in `counts` and of the node's other rows.

    It also makes a `copy`, which may be `counts`: wide loads of fresh counts would stall.
    """
    cdef const Shared* shared = census.shared
    cdef const int64_t* totals = census.totals
    cdef Py_ssize_t k, n_slots = census.n_slots
    cdef int64_t part = counts[n_slots], rest = totals[n_slots] - part
    cdef double a = 0, b = 0, x, y, n_outputs = shared.n_outputs
    copy[n_slots] = part
    if shared.criterion == GINI:
        for k in range(n_slots):
            x, y = counts[k], totals[k] - counts[k]
            a += x * x
            b += y * y
            copy[k] = counts[k]
        return Costs(n_outputs * part - a / max(part, 1), n_outputs * rest - b / max(rest, 1))
    for k in range(n_slots):
        a += x_log_x(shared, counts[k])
        b += x_log_x(shared, totals[k] - counts[k])
        copy[k] = counts[k]
    return Costs(n_outputs * x_log_x(shared, part) - a, n_outputs * x_log_x(shared, rest) - b)


cdef inline double grade_of(const Census* census, double cost) noexcept nogil:
    return cost + 65536 * census.cost  # which keeps 36 bits


cdef inline bint is_better(const Cut* cut, const Cut* other) noexcept nogil:
    if cut.grade != other.grade:
        return cut.grade < other.grade
    if cut.priority != other.priority:
        return cut.priority < other.priority
    if cut.missing_left != other.missing_left:
        return other.missing_left
    return cut.n_low < other.n_low
