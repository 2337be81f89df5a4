# Scoring a row against the weights of a group of classes, and changing them along it.
#
# A vector holds either neighbouring columns of one class or, `across`, the classes of one column.
# A change is the same operations on each weight either way, so storage leaves no mark on it.

cdef enum Change:
    PLAIN  # raw += x * amount
    SHADOW  # shadow += x * amount
    GROW
    GROW_BALANCED
    TRUNCATE  # pay the L1 penalty that is owed, where x * amount is not zero

# Bounds on a multiplied weight, so that its square is finite and it can always come back.
cdef double MAX_EXPONENT = 400, LARGEST = 2.0 ** 400


cdef inline void score(
    Row row, const Tables* tables, const Ledger* ledger, const Outlook* outlook, vec* out
) noexcept nogil:
    """The products of the row with the raw weights."""
    cdef Py_ssize_t c, stride = tables.column_stride
    cdef double* scores = <double*>out
    if stride > 1:
        multiply_rows(&row, 1, tables.raw, stride, tables.n_classes, outlook, scores)
    elif tables.n_classes == 1:
        multiply_rows(&row, 1, tables.raw, 1, 1, outlook, scores)
        out[0] = splat(<real>scores[0])
    else:
        for c in range(tables.n_classes):
            if ledger.rate[c]:
                multiply_rows(
                    &row, 1, tables.raw + c * tables.class_stride, 1, 1, outlook, scores + c
                )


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
