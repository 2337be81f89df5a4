# Operations on stored kernel rows.


cdef inline void add_some_rows(
    void** rows, const double* weights, int count, Py_ssize_t offset, Py_ssize_t size, double* sums
) noexcept nogil:
    cdef const real* firsts[TERMS_AT_ONCE]
    cdef vec factors[TERMS_AT_ONCE]
    cdef vec partial
    cdef Py_ssize_t k, whole = size // LANES
    cdef int r
    for r in range(count):
        firsts[r] = <const real*>rows[r] + offset
        factors[r] = splat(<real>weights[r])
    for k in range(whole):
        partial = splat(0)
        for r in range(count):
            partial = madd(load(firsts[r] + k * LANES), factors[r], partial)
        add_widened(sums + k * LANES, partial)
    for k in range(whole * LANES, size):
        for r in range(count):
            sums[k] += weights[r] * firsts[r][k]


cdef void add_rows(
    void** rows, const double* weights, Py_ssize_t count,
    Py_ssize_t offset, Py_ssize_t size, double* sums,
) noexcept nogil:
    cdef Py_ssize_t first = 0
    while first + TERMS_AT_ONCE <= count:
        add_some_rows(rows + first, weights + first, TERMS_AT_ONCE, offset, size, sums)
        first += TERMS_AT_ONCE
    while first < count:
        add_some_rows(rows + first, weights + first, 1, offset, size, sums)
        first += 1


cdef void gather(
    const void* head, const void* tail, Py_ssize_t split, Span picks, void* out
) noexcept nogil:
    cdef const real* halves[2]
    cdef Py_ssize_t k
    if tail == NULL:
        for k in range(picks.size):
            (<real*>out)[k] = (<const real*>head)[picks.ids[k]]
        return
    halves[0], halves[1] = <const real*>head, <const real*>tail - split
    for k in range(picks.size):
        (<real*>out)[k] = halves[picks.ids[k] >= split][picks.ids[k]]


cdef void mirror(
    void** rows, Py_ssize_t first, Py_ssize_t last, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Reads and writes run over by less than a vector, into the rows' padding."""
    cdef vec square[MAX_LANES]
    cdef Py_ssize_t i, k, j = start
    while j < stop:
        i = first
        while i < last:
            for k in range(LANES):
                square[k] = load(<real*>rows[min(j + k, stop - 1)] + i)
            transpose(square)
            for k in range(LANES):
                if i + k < last:
                    store(<real*>rows[i + k] + j, square[k])
            i += LANES
        j += LANES
