# Scoring a row against the weights of a group of classes, and changing them along it.
#
# A vector holds either neighbouring columns of one class or, `across`, the classes of one column.
# A change is the same operations on each weight either way, so storage leaves no mark on it.

cdef enum:
    AT_ONCE = 4  # running sums

cdef enum Change:
    PLAIN  # raw += x * amount
    SHADOW  # shadow += x * amount
    GROW
    GROW_BALANCED
    TRUNCATE  # pay the L1 penalty that is owed, where x * amount is not zero

# Bounds on a multiplied weight, so that its square is finite and it can always come back.
cdef double MAX_EXPONENT = 400, LARGEST = 2.0 ** 400


cdef inline double dense_dot(
    const double* x, const double* w, Py_ssize_t size, const Outlook* outlook
) noexcept nogil:
    cdef vec sums[AT_ONCE]
    cdef Py_ssize_t k = 0
    cdef int v
    for v in range(AT_ONCE):
        sums[v] = splat(0)
    while k + AT_ONCE * LANES <= size:
        for v in range(AT_ONCE):
            if v * LANES % STRIDE == 0:
                fetch_values(outlook, k)
            sums[v] = madd(load(x + k), load(w + k), sums[v])
            k += LANES
    while k + LANES <= size:
        fetch_values(outlook, k)
        sums[0] = madd(load(x + k), load(w + k), sums[0])
        k += LANES
    fetch_values(outlook, k)
    fetch_values(outlook, k + LANES)  # a masked load waits for the lanes that it leaves out, too
    sums[1] = madd(load_part(x + k, size - k), load_part(w + k, size - k), sums[1])
    return lane(spread_sum((sums[0] + sums[1]) + (sums[2] + sums[3])), 0)


cdef inline double square_of(Row row) noexcept nogil:
    return dense_dot(row.values, row.values, row.size, NULL)


cdef inline double dot_along(Row row, const double* w, const Outlook* outlook) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t _pair, k = 0
    if row.columns == NULL:
        return dense_dot(row.values, w, row.size, outlook)
    while k + STRIDE <= row.size:
        fetch(outlook, k)
        for _pair in range(STRIDE // 2):
            even += row.values[k] * w[row.columns[k]]
            odd += row.values[k + 1] * w[row.columns[k + 1]]
            k += 2
    fetch_from(outlook, k)
    while k < row.size:
        even += row.values[k] * w[row.columns[k]]
        k += 1
    return even + odd


cdef inline void dots_across(
    Row row, const double* w, Py_ssize_t stride, const Outlook* outlook, vec* out, int n_vectors
) noexcept nogil:
    cdef vec sums[AT_ONCE]
    cdef const real* line
    cdef Py_ssize_t k
    cdef int v
    for v in range(n_vectors):
        sums[v] = splat(0)
    for k in range(row.size):
        if k & (STRIDE - 1) == 0:
            fetch(outlook, k)
        line = <const real*>w + column_at(row, k) * stride
        for v in range(n_vectors):
            sums[v] = madd(load(line + v * LANES), splat(<real>row.values[k]), sums[v])
    fetch_from(outlook, round_up(row.size, STRIDE))
    for v in range(n_vectors):
        out[v] = sums[v]


cdef inline void score(
    Row row, const Tables* tables, const Ledger* ledger, const Outlook* outlook, vec* out
) noexcept nogil:
    """The products of the row with the raw weights."""
    cdef Py_ssize_t c, left, stride = tables.column_stride
    if tables.n_classes == 1 and stride == 1:
        out[0] = splat(<real>dot_along(row, tables.raw, outlook))
    elif stride == 1:
        for c in range(tables.n_classes):
            if ledger.rate[c]:
                (<double*>out)[c] = dot_along(row, tables.raw + c * tables.class_stride, outlook)
    else:
        c = 0
        while c < tables.n_classes:
            left = tables.n_classes - c
            if left <= LANES:
                dots_across(row, tables.raw + c, stride, outlook, out + c // LANES, 1)
            elif left <= 2 * LANES:
                dots_across(row, tables.raw + c, stride, outlook, out + c // LANES, 2)
            elif left <= 3 * LANES:
                dots_across(row, tables.raw + c, stride, outlook, out + c // LANES, 3)
            else:
                dots_across(row, tables.raw + c, stride, outlook, out + c // LANES, 4)
            c += AT_ONCE * LANES


cdef double dot_in_order(Row row, const Tables* tables, Py_ssize_t c) noexcept nogil:
    """One class's product, rounded alike for every storage and processor."""
    cdef const double* w = tables.raw + c * tables.class_stride
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(row.size):
        total += row.values[k] * w[column_at(row, k) * tables.column_stride]
    return total


cdef struct Terms:  # by lane
    vec amount
    vec scale
    vec unscale
    vec owed
    vec span


cdef inline vec get(const double* address, bint whole) noexcept nogil:
    return load(address) if whole else splat(<real>address[0])


cdef inline void put(double* address, bint whole, vec value) noexcept nogil:
    if whole:
        store(address, value)
    else:
        address[0] = lane(value, 0)


cdef inline vec grow(vec w, vec exponent, bint balanced) noexcept nogil:
    cdef vec sign = if_greater(splat(0), w, splat(-1), splat(1))
    cdef vec size = vabs(w)
    if balanced:
        size = (size + vsqrt(madd(w, w, splat(4)))) * splat(0.5)
    size = size * power_of_two(clip(sign * exponent, -MAX_EXPONENT, MAX_EXPONENT))
    size = clip(size, 1 / LARGEST, LARGEST)
    if balanced:
        size = size - splat(1) / size
    return if_positive(vabs(exponent), sign * size, w)


cdef inline void change_at(
    Change change, const Tables* tables, Py_ssize_t at, bint whole, vec x, const Terms* terms
) noexcept nogil:
    cdef double* target = (tables.shadow if change == SHADOW else tables.raw) + at
    cdef vec new, paid, old = get(target, whole), step = x * terms.amount
    if change == PLAIN or change == SHADOW:
        new = old + step
    elif change == TRUNCATE:
        paid = get(tables.paid + at, whole)
        new = if_positive(
            old,
            vmax(splat(0), old - (terms.owed + paid) * terms.unscale),
            vmin(splat(0), old + (terms.owed - paid) * terms.unscale),
        )
        new = if_positive(vabs(step), new, old)
        put(tables.paid + at, whole, paid + terms.scale * (new - old))
        if tables.shadow != NULL:
            step = terms.span * (new - old)
            put(tables.shadow + at, whole, get(tables.shadow + at, whole) + step)
    else:
        new = grow(old, step, change == GROW_BALANCED)
    put(target, whole, new)


cdef inline void sweep(
    Change change, Row row, const Tables* given, const Ledger* ledger, const vec* amounts
) noexcept nogil:
    """Make the change for each class whose amount is not zero."""
    cdef Tables tables = given[0]  # a copy that the stores cannot alias
    cdef bint across = tables.column_stride != 1
    cdef const real* x = <const real*>row.values
    cdef Py_ssize_t k, at, c = 0, whole = row.size // LANES * LANES
    cdef Terms terms
    while c < tables.n_classes:
        terms.amount = get(<const double*>amounts + c, across)
        at = c * tables.class_stride
        if any_positive(vabs(terms.amount)):
            if change == TRUNCATE:
                terms.scale = get(&ledger.scale[c], across)
                terms.owed, terms.span = get(&ledger.owed[c], across), get(&ledger.span[c], across)
                terms.unscale = splat(1) / terms.scale
            if across:
                for k in range(row.size):
                    at = c + column_at(row, k) * tables.column_stride
                    change_at(change, &tables, at, True, splat(x[k]), &terms)
            elif row.columns != NULL:
                for k in range(row.size):
                    change_at(change, &tables, at + row.columns[k], False, splat(x[k]), &terms)
            else:
                for k in range(row.size // LANES):
                    change_at(change, &tables, at + k * LANES, True, load(x + k * LANES), &terms)
                if whole < row.size:
                    change_at(
                        change, &tables, at + whole, True, load_part(x + whole, row.size - whole),
                        &terms,
                    )
        c += LANES if across else 1


cdef void fold(
    const Tables* tables, Ledger* ledger, Py_ssize_t c, Py_ssize_t n_columns
) noexcept nogil:
    """Move one class's scale into its raw weights."""
    cdef Py_ssize_t column, at
    for column in range(n_columns):
        at = c * tables.class_stride + column * tables.column_stride
        if tables.shadow != NULL:
            tables.shadow[at] -= ledger.span[c] * tables.raw[at]
        tables.raw[at] *= ledger.scale[c]
    ledger.scale[c], ledger.span[c] = 1, 0
