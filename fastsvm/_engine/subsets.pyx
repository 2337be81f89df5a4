"""The best subset of a column's categories.

With two classes, it is among the prefixes of the categories in the order of one class's share
(Breiman, Friedman, Olshen and Stone 1984). With more, or with limits on the leaves, all subsets
of a few categories are tried; many are put in that order for each of the heaviest classes.
"""

from libc.math cimport NAN
from libc.stdlib cimport qsort
from libc.string cimport memset

from fastsvm._engine.columns cimport Column, Columns, count_below
from fastsvm._engine.hashing cimport uniform
from fastsvm._engine.memory cimport reserve
from fastsvm._engine.nodes cimport Costs, Node, allocate, count, grade_of, measure, offer
from fastsvm._engine.sorting cimport MISSING, Entry
from fastsvm._engine.team cimport TARGET_INDEX

cdef enum:
    MAX_TRIED = 10  # categories whose every subset is tried: 511 cuts
    QUICKLY_TRIED = 4  # the same where prefixes would do: seven cuts cost less than a sort
    MAX_ORDERS = 16  # classes whose order is tried, which bounds the work on each entry
    # A cut's `order` is the slot whose share sorts the groups, minus a mask of groups, or:
    SHUFFLED = -(1 << MAX_TRIED)

cdef struct Group:  # the entries of one category
    const Entry* entries
    Py_ssize_t size
    double rank

cdef struct Groups:
    Group* each
    Py_ssize_t size


cdef int find_groups(Column column, Groups* groups, Worker worker) except -1 nogil:
    cdef Py_ssize_t size
    groups.each = <Group*>reserve(&worker.scratch[<int>TARGET_INDEX], column.size * sizeof(Group))
    groups.size = 0
    while column.size:
        size = count_below(column, column.entries[0].key + 1)
        groups.each[groups.size] = Group(column.entries, size, 0)
        groups.size += 1
        column.entries, column.size = column.entries + size, column.size - size
    return 0


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Group* a = <const Group*>first
    cdef const Group* b = <const Group*>second
    if a.rank != b.rank:
        return -1 if a.rank < b.rank else 1
    return (a.entries > b.entries) - (a.entries < b.entries)


cdef double share_of(const Census* census, Group group, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t output = census.shared.n_outputs - 1, k, place
    cdef int64_t part = 0, total = 0, units
    while census.first_slots[output] > slot:
        output -= 1
    slot -= census.first_slots[output]
    for k in range(group.size):
        place = group.entries[k].place
        units = 1 if census.shared.units == NULL else census.shared.units[place]
        part += units * (census.shared.slots[output * census.shared.n_rows + place] == slot)
        total += units
    return <double>part / total


cdef void arrange(const Census* census, Groups groups, const Cut* cut) noexcept nogil:
    """Put the groups in the cut's order, in which its left side comes first."""
    cdef Py_ssize_t k
    for k in range(groups.size):
        if cut.order == SHUFFLED:
            groups.each[k].rank = uniform(cut.priority, k + 1)
        elif cut.order < 0:
            groups.each[k].rank = -(-cut.order >> k & 1)
        else:
            groups.each[k].rank = share_of(census, groups.each[k], cut.order)
    qsort(groups.each, groups.size, sizeof(Group), compare)


cdef void try_prefixes(Search* search, Groups groups, int order, int64_t* counts) noexcept nogil:
    cdef const Census* census = search.census
    cdef Py_ssize_t k, drawn = <Py_ssize_t>(uniform(search.trial.priority, 0) * (groups.size - 1))
    search.trial.order, search.trial.n_low = order, 0
    arrange(census, groups, &search.trial)
    memset(counts, 0, (census.n_slots + 1) * sizeof(int64_t))
    for k in range(groups.size - 1):
        count(census, groups.each[k].entries, 1, groups.each[k].size, counts)
        search.trial.n_low += groups.each[k].size
        if order != SHUFFLED or k == drawn:
            try_subset(search, counts)


cdef inline void try_subset(Search* search, int64_t* counts) noexcept nogil:
    cdef Costs costs = measure(search.census, counts, counts)
    if search.best.column.entries == search.trial.column.entries:
        # Within a column the first of equal cuts stays, since `n_low` would let weights decide.
        if grade_of(search.census, costs.part + costs.rest) >= search.best.grade:
            return
    offer(search, counts, search.trial.n_low, True, costs.part + costs.rest)


cdef void try_all(Search* search, Groups groups, int64_t* counts) noexcept nogil:
    """Visit the subsets without the last group in Gray's order, which moves one at a time."""
    cdef Py_ssize_t width = search.census.n_slots + 1, group, slot
    cdef int64_t* table = counts + width
    cdef int step, sign, mask = 0
    memset(counts, 0, groups.size * width * sizeof(int64_t))
    for group in range(groups.size - 1):
        count(
            search.census, groups.each[group].entries, 1, groups.each[group].size,
            table + group * width,
        )
    search.trial.n_low = 0
    for step in range(1, 1 << (groups.size - 1)):
        group = 0
        while not step >> group & 1:
            group += 1
        mask ^= 1 << group
        sign = 1 if mask >> group & 1 else -1
        for slot in range(width):
            counts[slot] += sign * table[group * width + slot]
        search.trial.n_low += sign * groups.each[group].size
        search.trial.order = -mask
        try_subset(search, counts)


cdef bint is_heavy(const Census* census, Py_ssize_t slot) noexcept nogil:
    """Whether the class is among the MAX_ORDERS heaviest; ties go to the first."""
    cdef Py_ssize_t other, n_heavier = 0
    for other in range(census.n_slots):
        n_heavier += census.totals[other] + (other < slot) > census.totals[slot]
        if n_heavier == MAX_ORDERS:
            return False
    return True


cdef int search_subsets(Search* search, int64_t* stack, Worker worker) except -1 nogil:
    cdef const Census* census = search.census
    cdef bint limited = census.shared.min_leaf > 1 or census.min_units > 1
    cdef Groups groups
    cdef int slot
    find_groups(search.trial.column, &groups, worker)
    search.trial.missing_left = False
    if census.shared.random:
        try_prefixes(search, groups, SHUFFLED, stack)
    elif groups.size <= (<int>MAX_TRIED if census.n_slots > 2 or limited else <int>QUICKLY_TRIED):
        try_all(search, groups, stack)
    else:
        for slot in range(census.n_slots if census.n_slots > 2 else 1):
            if is_heavy(census, slot):
                try_prefixes(search, groups, slot, stack)
                worker.poll()
    return 0


cdef int adopt_subset(const Census* census, const Cut* cut, Worker worker) except -1 nogil:
    cdef Node* node = census.node
    cdef int* sides = census.shared.sides
    cdef bint flipped = 2 * cut.left_units > census.totals[census.n_slots]
    cdef Py_ssize_t group, k, n_before = 0, n_listed = 0
    cdef Groups groups
    cdef Entry first
    cdef bint right
    find_groups(cut.column, &groups, worker)
    arrange(census, groups, cut)
    for group in range(groups.size):
        right = (n_before >= cut.n_low) != flipped
        for k in range(groups.each[group].size):
            sides[groups.each[group].entries[k].place] = right
        n_before += groups.each[group].size
        n_listed += not right
        groups.each[group].rank = right
    qsort(groups.each, groups.size, sizeof(Group), compare)
    node.categories = <int*>allocate(n_listed * sizeof(int))
    for group in range(n_listed):
        first = groups.each[group].entries[0]
        if first.key == MISSING:
            node.missing_left = True
        else:
            node.categories[node.n_categories] = <int>(<Columns>census.shared.columns).value(
                census.shared.rows[first.place], cut.column.number
            )
            node.n_categories += 1
    node.threshold = NAN
    node.n_left = node.size - cut.n_low if flipped else cut.n_low
    return 0
