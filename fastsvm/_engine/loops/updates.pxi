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

cdef enum:
    SHORT_ROW = 64  # entries: adding zero along these takes less than a mispredicted branch

cdef struct Terms:  # of a change, by lane
    vec amount
    vec scale
    vec unscale
    vec owed
    vec span

# Where a vector of weights lies in a table: side by side from `first` on, or at `first` plus each
# of `count` columns.
cdef struct Spot:
    Py_ssize_t first
    const int* columns
    Py_ssize_t count
    bint scattered


cdef inline void score(
    Row row, const Tables* tables, const Ledger* ledger, const Outlook* outlook, vec* out
) noexcept nogil:
    """The products of the row with the raw weights."""
    cdef Py_ssize_t c, stride = tables.column_stride
    cdef double product
    cdef vec other
    if stride > 1:
        multiply_rows(&row, 1, tables.raw, stride, tables.n_classes, outlook, <double*>out)
    elif tables.n_classes == 1:
        multiply_rows(&row, 1, tables.raw, 1, 1, outlook, &product)
        out[0] = splat(<real>product)
    else:
        for c in range(tables.n_classes):
            if ledger.rate[c]:
                multiply_rows(
                    &row, 1, tables.raw + c * tables.class_stride, 1, 1, outlook, &product
                )
                # A whole vector is written, since loading one from single stores would stall.
                other = vabs(lane_numbers() - splat(<real>(c % LANES)))
                out[c // LANES] = if_positive(other, out[c // LANES], splat(<real>product))


cdef double dot_in_order(Row row, const Tables* tables, Py_ssize_t c) noexcept nogil:
    """One class's product. Unlike `multiply_rows`, it rounds alike in every storage and build."""
    cdef const double* w = tables.raw + c * tables.class_stride
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(row.size):
        total += row.values[k] * w[column_at(row, k) * tables.column_stride]
    return total


cdef inline vec get(const double* table, Spot spot) noexcept nogil:
    cdef double numbers[MAX_LANES]
    cdef int k
    if not spot.scattered:
        return load(table + spot.first)
    if spot.count == 1:
        return splat(<real>table[spot.first + spot.columns[0]])
    for k in range(LANES):
        numbers[k] = table[spot.first + spot.columns[k]]
    return load(numbers)


cdef inline void set_at(double* table, Spot spot, vec value) noexcept nogil:
    cdef int k
    if not spot.scattered:
        store(table + spot.first, value)
    else:
        for k in range(spot.count):
            table[spot.first + spot.columns[k]] = lane(value, k)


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


cdef inline vec truncate(
    const Tables* tables, Spot spot, vec old, vec wanted, const Terms* terms
) noexcept nogil:
    """The weights once those that are `wanted` have paid what they owe, as far as zero."""
    cdef vec paid = get(tables.paid, spot)
    cdef vec new = if_positive(
        old,
        vmax(splat(0), old - (terms.owed + paid) * terms.unscale),
        vmin(splat(0), old + (terms.owed - paid) * terms.unscale),
    )
    new = if_positive(wanted, new, old)
    set_at(tables.paid, spot, paid + terms.scale * (new - old))
    if tables.shadow != NULL:
        set_at(tables.shadow, spot, get(tables.shadow, spot) + terms.span * (new - old))
    return new


cdef inline void change_at(
    Change change, const Tables* tables, Spot spot, vec x, const Terms* terms
) noexcept nogil:
    cdef double* table = tables.shadow if change == SHADOW else tables.raw
    cdef vec old = get(table, spot), step = x * terms.amount
    if change == PLAIN or change == SHADOW:
        set_at(table, spot, old + step)
    elif change == TRUNCATE:
        set_at(table, spot, truncate(tables, spot, old, vabs(step), terms))
    else:
        set_at(table, spot, grow(old, step, change == GROW_BALANCED))


cdef inline Spot side_by_side(Py_ssize_t first) noexcept nogil:
    return Spot(first, NULL, LANES, False)


cdef inline void sweep_class(
    Change change, Row row, const Tables* tables, Py_ssize_t first, const Terms* terms
) noexcept nogil:
    """Change the weights of one class, which lie side by side from `first` on."""
    cdef const real* x = <const real*>row.values
    cdef Py_ssize_t k = 0
    if row.columns == NULL:
        while k + LANES <= row.size:
            change_at(change, tables, side_by_side(first + k), load(x + k), terms)
            k += LANES
        if k < row.size:
            change_at(
                change, tables, side_by_side(first + k), load_part(x + k, row.size - k), terms
            )
        return
    if change != PLAIN and change != SHADOW:  # a sum is too little work to gather a vector for
        while k + LANES <= row.size:
            change_at(change, tables, Spot(first, row.columns + k, LANES, True), load(x + k), terms)
            k += LANES
    while k < row.size:
        change_at(change, tables, Spot(first, row.columns + k, 1, True), splat(x[k]), terms)
        k += 1


cdef inline vec by_lane(const double* numbers, Py_ssize_t c, bint across) noexcept nogil:
    return load(numbers + c) if across else splat(<real>numbers[c])


cdef inline void sweep(
    Change change, Row row, const Tables* given, const Ledger* ledger, const vec* amounts
) noexcept nogil:
    """Make the change for each class whose amount is not zero."""
    cdef Tables tables = given[0]  # a copy that the stores cannot alias
    cdef bint across = tables.column_stride != 1
    cdef bint cheap = (change == PLAIN or change == SHADOW) & (not across) & (row.size <= SHORT_ROW)
    cdef Py_ssize_t k, c = 0
    cdef Terms terms
    cdef Spot spot
    while c < tables.n_classes:
        terms.amount = by_lane(<const double*>amounts, c, across)
        if (cheap and ledger.rate[c]) or any_positive(vabs(terms.amount)):
            if change == TRUNCATE:
                terms.scale = by_lane(ledger.scale, c, across)
                terms.owed = by_lane(ledger.owed, c, across)
                terms.span = by_lane(ledger.span, c, across)
                terms.unscale = splat(1) / terms.scale
            if across:
                for k in range(row.size):
                    spot = side_by_side(c + column_at(row, k) * tables.column_stride)
                    change_at(change, &tables, spot, splat(<real>row.values[k]), &terms)
            else:
                sweep_class(change, row, &tables, c * tables.class_stride, &terms)
        c += LANES if across else 1


cdef void fold(const Tables* tables, Ledger* ledger, Py_ssize_t c) noexcept nogil:
    """Move one class's scale into its raw weights."""
    cdef Py_ssize_t column, at
    for column in range(tables.n_columns):
        at = c * tables.class_stride + column * tables.column_stride
        if tables.shadow != NULL:
            tables.shadow[at] -= ledger.span[c] * tables.raw[at]
        tables.raw[at] *= ledger.scale[c]
    ledger.scale[c], ledger.span[c] = 1, 0
