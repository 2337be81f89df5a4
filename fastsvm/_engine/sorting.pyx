"""Sort a column's values by spreading them into buckets, and those into more."""

from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport INT64_MAX, uint16_t, uint64_t
from libc.string cimport memset

from fastsvm._engine.memory cimport LINE, carve, reserve
from fastsvm._engine.team cimport TARGET_VALUES

cdef enum:
    FEW = 12  # values that are sorted by insertion
    MAX_BUCKETS = 1 << 14  # whose counts stay in the processor's caches
    LINEAR_LEVELS = 2  # below these, buckets divide the bit patterns, which bounds the depth
    DEEP_BUCKETS = 256
    MAX_ENDS = LINEAR_LEVELS * MAX_BUCKETS + 32 * DEEP_BUCKETS

cdef struct Sorting:
    Item* out
    double usual
    uint16_t* buckets  # of the items being spread


cdef inline int key_of(const Sorting* job, double value, Py_ssize_t n_smaller) noexcept nogil:
    return <int>(1 + n_smaller + (<int>ABOVE if value > job.usual else 0))


cdef inline uint64_t ordered_bits(Item item) noexcept nogil:
    return item.bits ^ ((item.bits >> 63) & INT64_MAX)


cdef inline void finish(
    const Sorting* job, Items items, Py_ssize_t size, Py_ssize_t offset
) noexcept nogil:
    """Sort items that are each near their place by insertion, and write their entries."""
    cdef Py_ssize_t i, j, first = 0
    cdef double value, last = -INFINITY
    cdef int place
    for i in range(1, size):
        value, place, j = items.values[i].value, items.places[i], i
        if value < items.values[i - 1].value:
            while j and value < items.values[j - 1].value:
                items.values[j], items.places[j] = items.values[j - 1], items.places[j - 1]
                j -= 1
            items.values[j].value, items.places[j] = value, place
    for i in range(size):
        value = items.values[i].value
        first, last = i if value > last else first, value
        job.out[offset + i].entry = Entry(key_of(job, value, offset + first), items.places[i])


cdef inline Py_ssize_t choose_buckets(
    const Item* values, Py_ssize_t size, Item low, Item high, int level, uint16_t* buckets
) noexcept nogil:
    """Give each value a bucket, in the order of the values; return how many there are."""
    cdef Py_ssize_t k, n_buckets = MAX_BUCKETS if level < LINEAR_LEVELS else DEEP_BUCKETS
    n_buckets = min(n_buckets, 2 * size)
    cdef double scale = (n_buckets - 0.5) / (high.value - low.value)
    cdef uint64_t first = ordered_bits(low), span = ordered_bits(high) - first
    cdef int shift = 0
    if level < LINEAR_LEVELS and 1e-300 < scale < INFINITY:
        for k in range(size):
            buckets[k] = <int>((values[k].value - low.value) * scale)
        return n_buckets
    while span >> shift >= <uint64_t>n_buckets:
        shift += 1
    for k in range(size):
        buckets[k] = (ordered_bits(values[k]) - first) >> shift
    return n_buckets


cdef int sort_items(
    const Sorting* job, Items items, Items spare, Py_ssize_t size, Py_ssize_t offset, int level,
    int* ends, Worker worker,
) except -1 nogil:
    """Write the entries of `items`, which follow `offset` smaller ones. `ends` is a stack."""
    cdef Item low = items.values[0], high = low
    cdef Py_ssize_t k = 1, start = 0, done = 0, n_buckets
    cdef int key, target
    while k < size and items.values[k].bits == low.bits:
        k += 1
    if k == size:
        key = key_of(job, low.value, offset)
        for k in range(size):
            job.out[offset + k].entry = Entry(key, items.places[k])
        return 0
    if size <= FEW:
        finish(job, items, size, offset)
        return 0
    for k in range(size):
        low.value = min(low.value, items.values[k].value)
        high.value = max(high.value, items.values[k].value)
    n_buckets = choose_buckets(items.values, size, low, high, level, job.buckets)
    memset(ends, 0, (n_buckets + 1) * sizeof(int))
    for k in range(size):
        ends[job.buckets[k] + 1] += 1
    for k in range(n_buckets):
        ends[k + 1] += ends[k]
    for k in range(size):
        target = ends[job.buckets[k]]
        ends[job.buckets[k]] = target + 1
        spare.values[target], spare.places[target] = items.values[k], items.places[k]
    for k in range(n_buckets):
        if ends[k] - start > FEW:
            finish(job, items_from(spare, done), start - done, offset + done)
            sort_items(
                job, items_from(spare, start), items_from(items, start), ends[k] - start,
                offset + start, level + 1, ends + n_buckets, worker,
            )
            if done // POLL_ENTRIES != ends[k] // POLL_ENTRIES:
                worker.poll()
            done = ends[k]
        start = ends[k]
    finish(job, items_from(spare, done), size - done, offset + done)
    return 0


cdef int sort_column(Items items, Py_ssize_t size, double usual, Worker worker) except -1 nogil:
    cdef char* cursor = reserve(
        &worker.scratch[<int>TARGET_VALUES],
        size * (sizeof(uint16_t) + sizeof(Item) + sizeof(int)) + MAX_ENDS * sizeof(int) + 4 * LINE,
    )
    cdef uint16_t* buckets = <uint16_t*>carve(&cursor, size * sizeof(uint16_t))
    cdef Sorting job = Sorting(items.values, usual, buckets)
    cdef Items spare
    spare.values = <Item*>carve(&cursor, size * sizeof(Item))
    spare.places = <int*>carve(&cursor, size * sizeof(int))
    cdef Py_ssize_t k, n_missing = 0, n_known = 0
    cdef bint finite = True
    cdef double value
    for k in range(size):
        finite &= isfinite(items.values[k].value)
    if finite:
        return sort_items(&job, items, spare, size, 0, 0, <int*>cursor, worker)
    for k in range(size):
        value = items.values[k].value
        if fabs(value) == INFINITY:
            with gil:
                raise OverflowError
        if value == value:
            spare.values[n_known].value, spare.places[n_known] = value, items.places[k]
            n_known += 1
        else:
            items.values[n_missing].entry = Entry(MISSING, items.places[k])
            n_missing += 1
    if n_known:
        items = items_from(items, n_missing)
        sort_items(&job, spare, items, n_known, n_missing, 0, <int*>cursor, worker)
    return 0
