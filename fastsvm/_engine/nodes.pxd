# A tree while it grows, and the arithmetic that every search for a cut shares.
#
# A node's rows are a range of places. Weights are counted in whole units, so sums are exact in
# any order. The cost of some rows is their units times their impurity, summed over the outputs;
# adding rows never lowers it. A cut costs what its two sides do.

from libc.math cimport log2
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.stdlib cimport malloc

from fastsvm._engine.columns cimport Column, Entry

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
    Column* columns  # those that vary in it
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


cdef inline void* allocate(Py_ssize_t size) except NULL nogil:
    """Memory for a node to own."""
    cdef void* memory = malloc(size + 1)
    if memory == NULL:
        with gil:
            raise MemoryError("Unable to allocate a node of the tree.")
    return memory


cdef inline uint64_t scramble(uint64_t seed, uint64_t number) noexcept nogil:
    """A random number for each pair, by SplitMix64's mixer."""
    seed += (number + 1) * 0x9E3779B97F4A7C15ULL
    seed = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9ULL
    seed = (seed ^ (seed >> 27)) * 0x94D049BB133111EBULL
    return seed ^ (seed >> 31)


cdef inline double uniform(uint64_t seed, uint64_t number) noexcept nogil:
    return <int64_t>(scramble(seed, number) >> 11) / 9007199254740992.0


cdef inline double x_log_x(const Shared* shared, int64_t x) noexcept nogil:
    return shared.logs[x] if x < shared.n_logs else x * log2(x)


cdef inline double cut_information(const Census* census, int64_t units) noexcept nogil:
    """The node's units times the entropy of which side a row is on."""
    cdef int64_t total = census.totals[census.n_slots]
    return x_log_x(census.shared, total) - (
        x_log_x(census.shared, units) + x_log_x(census.shared, total - units)
    )


cdef inline void count_in_bytes(
    const uint16_t* slots, Py_ssize_t n_slots, const Entry* entries, Py_ssize_t step,
    Py_ssize_t size, int64_t* out,
) noexcept nogil:
    """Up to eight counts in one register, which is twice as fast as memory when a class repeats."""
    cdef Py_ssize_t k
    cdef uint64_t packed
    while size > 0:
        packed = 0
        for k in range(min(size, 255)):
            packed += <uint64_t>1 << 8 * slots[entries[k * step].place]
        for k in range(n_slots):
            out[k] += packed >> 8 * k & 255
        entries, size = entries + 255 * step, size - 255


cdef inline void count(
    const Census* census, const Entry* entries, Py_ssize_t step, Py_ssize_t size, int64_t* counts
) noexcept nogil:
    """Add the rows of some entries to `counts`. A `step` of -1 reads them backwards."""
    cdef const Shared* shared = census.shared
    cdef const int64_t* units = shared.units
    cdef const uint16_t* slots
    cdef int64_t* own
    cdef int64_t total = size
    cdef Py_ssize_t output, k, n_slots
    for output in range(shared.n_outputs):
        slots, own = shared.slots + output * shared.n_rows, counts + census.first_slots[output]
        n_slots = census.first_slots[output + 1] - census.first_slots[output]
        if units == NULL and n_slots <= 8 and size > 4 * n_slots:
            count_in_bytes(slots, n_slots, entries, step, size, own)
        elif units == NULL:
            for k in range(size):
                own[slots[entries[k * step].place]] += 1
        else:
            total = 0
            for k in range(size):
                total += units[entries[k * step].place]
                own[slots[entries[k * step].place]] += units[entries[k * step].place]
    counts[census.n_slots] += total


cdef inline Costs measure(const Census* census, const int64_t* counts) noexcept nogil:
    """The costs of the rows in `counts` and of the node's other rows."""
    cdef const Shared* shared = census.shared
    cdef const int64_t* totals = census.totals
    cdef Py_ssize_t k, n_slots = census.n_slots
    cdef int64_t part = counts[n_slots], rest = totals[n_slots] - part
    cdef double a = 0, b = 0, x, y, n_outputs = shared.n_outputs
    if shared.criterion == GINI:
        for k in range(n_slots):
            x, y = counts[k], totals[k] - counts[k]
            a += x * x
            b += y * y
        return Costs(n_outputs * part - a / max(part, 1), n_outputs * rest - b / max(rest, 1))
    for k in range(n_slots):
        a += x_log_x(shared, counts[k])
        b += x_log_x(shared, totals[k] - counts[k])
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


cdef inline void offer(
    Search* search, const int64_t* counts, Py_ssize_t n_rows, bint is_left, Costs costs
) noexcept nogil:
    """Keep the trial if it is allowed and the best so far. `counts` are of one side's rows."""
    cdef const Census* census = search.census
    cdef Cut* cut = &search.trial
    cut.cost = max(costs.part + costs.rest, 0)
    cut.grade = grade_of(census, cut.cost)
    if not is_better(cut, &search.best):
        return
    cdef int64_t part = counts[census.n_slots], rest = census.totals[census.n_slots] - part
    if min(n_rows, census.node.size - n_rows) < census.shared.min_leaf:
        return
    if min(part, rest) < census.min_units:
        return
    cdef int direction = census.shared.monotonic[cut.column.number]
    cdef double own, other
    if direction:
        own, other = <double>counts[0] / part, <double>(census.totals[0] - counts[0]) / rest
        if min(own, other) < census.node.low or max(own, other) > census.node.high:
            return
        if (own - other if is_left else other - own) * direction > 0:
            return
        cut.middle = (own + other) / 2
    cut.left_units = part if is_left else rest
    search.best = cut[0]
