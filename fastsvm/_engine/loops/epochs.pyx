"""The epoch loop of the online learners; `online.pxd` states the problem.

The L2 penalty and the average cost O(1) a row by Bottou's scaled weights. The L1 penalty is the
cumulative one of Tsuruoka, Tsujii and Ananiadou, paid by the columns where the row is not zero.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport log, pow, sqrt

from fastsvm._engine.memory cimport LINE, round_up
from fastsvm._engine.online cimport (
    ADD, AGGRESSIVE, BALANCE, GATHER, GROUP, HINGE, INVERSE, MAX_RUN, NONE, POWER,
    QUADRATIC, SOFT_AGGRESSIVE, EpochLoops, Ledger, Lesson, Rule, Tables,
)

include "vector.pxi"
include "lanes.pxi"
include "fetching.pxi"
include "row_math.pxi"
include "updates.pxi"

cdef enum:
    MAX_VECTORS = GROUP // 2  # in the narrowest build
    FETCH_BYTES = 6000  # of upcoming rows on their way from memory
    MAX_AHEAD = 16  # rows
    NEAR_WEIGHTS = 1 << 16  # this many stay in the second-level cache, and need no hints

cdef double MIN_SCALE = 1e-9  # a smaller one is folded into the weights, as in scikit-learn
cdef double SIZE_DECAY = 0.99  # so that `Ledger.size` stands for the last hundred rows
# A margin this near the hinge, beside `Ledger.size`, may owe its side to rounding.
cdef double CLOSE_CALL = 1e-11

cdef struct Example:
    Row row
    double code, weight
    double t
    double square  # |x|², or -1 until it is needed
    bint folded  # whether learning it took a pass over the weights


cdef inline double squared_length(Example* example) noexcept nogil:
    if example.square < 0:
        example.square = square_of(example.row)
    return example.square


cdef inline Row standardise(
    const Lesson* lesson, Row row, Py_ssize_t n_columns, double* out
) noexcept nogil:
    cdef const double* centre = lesson.centre
    cdef const double* factor = lesson.factor
    cdef Py_ssize_t k, column
    if row.columns == NULL:
        for k in range(n_columns):
            out[k] = (row.values[k] - centre[k]) * factor[k]
    else:
        for k in range(n_columns):
            out[k] = -centre[k] * factor[k]
        for k in range(row.size):
            column = row.columns[k]
            out[column] = (row.values[k] - centre[column]) * factor[column]
    return Row(out, NULL, n_columns)


cdef inline double largest(Row row) noexcept nogil:
    """max(1, |x|∞)"""
    cdef vec peak = splat(1)
    cdef Py_ssize_t k = 0
    while k < row.size:
        peak = vmax(peak, vabs(load_part(row.values + k, row.size - k)))
        k += LANES
    return lane(spread_max(peak), 0)


cdef inline vec pull_at(const Rule* rule, vec z, vec* loss, vec* odds) noexcept nogil:
    """Minus the loss's derivative. The loss is `loss`, plus the log of the growth of `odds`."""
    cdef vec pull, tail, shortfall = splat(<real>rule.margin) - z
    if rule.loss == HINGE:
        loss[0] = vmax(splat(0), shortfall)
        return if_greater(splat(0), shortfall, splat(<real>rule.least_pull), splat(1))
    if rule.loss == QUADRATIC:
        if rule.slack:
            shortfall = shortfall - clip(shortfall, -rule.slack, rule.slack)
        pull = clip(shortfall * splat(<real>rule.curvature), rule.least_pull, rule.most_pull)
        loss[0] = pull * (shortfall - pull * splat(<real>(0.5 / rule.curvature)))
        return pull
    tail = decay(vabs(z))
    loss[0], odds[0] = vmax(splat(0), -z), madd(odds[0], tail, odds[0])
    return if_positive(z, tail, splat(1)) / (splat(1) + tail)


cdef inline vec margins(
    const Rule* rule, Row row, const Tables* tables, const Ledger* ledger, Py_ssize_t v,
    vec products, vec y,
) noexcept nogil:
    """z for vector `v` of the classes, with close calls at the hinge summed again."""
    cdef vec scale = (<vec*>ledger.scale)[v], intercept = (<vec*>ledger.intercept)[v]
    cdef vec z = y * (products * scale + intercept)
    cdef vec doubt = (<vec*>ledger.size)[v] * splat(CLOSE_CALL) - vabs(z - splat(<real>rule.margin))
    cdef double exact[MAX_LANES]
    cdef int k
    if rule.loss != HINGE or not any_positive(vmin(doubt, (<vec*>ledger.rate)[v])):
        return z
    store(exact, products)
    for k in range(LANES):
        if lane(doubt, k) > 0 and ledger.rate[v * LANES + k]:
            exact[k] = dot_in_order(row, tables, v * LANES + k)
    return y * (load(exact) * scale + intercept)


cdef inline double slowing(const Rule* rule, double t) noexcept nogil:
    if rule.schedule == INVERSE:
        return rule.alpha * (rule.delay + t - 1)
    return sqrt(t) if rule.power == 0.5 else pow(t, rule.power)


cdef inline vec step_size(
    const Rule* rule, Example* example, vec rate, vec pull, vec loss, vec weight
) noexcept nogil:
    if rule.schedule < AGGRESSIVE:
        return rate * pull * weight
    cdef double square = squared_length(example)
    if rule.schedule == AGGRESSIVE:
        return weight * vmin(rate, loss / splat(<real>square)) if square else splat(0)
    if rule.schedule == SOFT_AGGRESSIVE:
        return weight * (loss / (splat(<real>square) + splat(0.5) / rate))
    rate = rate * weight
    return pull * (rate / madd(rate, splat(<real>(square + rule.intercept_rate)), splat(1)))


cdef inline void shrink(
    const Tables* tables, Ledger* ledger, Example* example, Py_ssize_t v, vec factor, vec products,
    vec step,
) noexcept nogil:
    """w *= factor, and |w|² becomes what it will be after the `step`."""
    cdef vec product = products * (<vec*>ledger.scale)[v] * factor
    cdef Py_ssize_t c
    (<vec*>ledger.penalty)[v] += (<vec*>ledger.square)[v]
    (<vec*>ledger.square)[v] *= factor * factor
    (<vec*>ledger.scale)[v] *= factor
    if any_positive(splat(MIN_SCALE) - (<vec*>ledger.scale)[v]):
        example.folded = True
        for c in range(v * LANES, min((v + 1) * LANES, tables.n_classes)):
            if ledger.scale[c] < MIN_SCALE:
                fold(tables, ledger, c)
    if any_positive(vabs(step)):
        product = madd(step, splat(<real>squared_length(example)), product + product)
        (<vec*>ledger.square)[v] += step * product


cdef inline vec judge(
    const Rule* rule, const Tables* tables, Ledger* ledger, Example* example, Py_ssize_t v,
    vec products, vec* odds,
) noexcept nogil:
    """Enter the example's loss and penalties for vector `v` of the classes; return their steps."""
    cdef vec zero = splat(0), one = splat(1), weight = splat(<real>example.weight), loss
    cdef vec other = vabs((<vec*>ledger.code)[v] - splat(<real>example.code))
    cdef vec y = if_positive(other, -one, one)
    cdef vec z = margins(rule, example.row, tables, ledger, v, products, y)
    cdef vec pull = pull_at(rule, z, &loss, odds)
    cdef vec weights = weight * if_positive(
        other, (<vec*>ledger.other_weight)[v], (<vec*>ledger.own_weight)[v]
    )
    (<vec*>ledger.size)[v] = madd((<vec*>ledger.size)[v], splat(SIZE_DECAY), vabs(z))
    (<vec*>ledger.loss)[v] += loss * weights if rule.update == GATHER else loss
    (<vec*>ledger.mistakes)[v] += if_positive(z, zero, one)
    if rule.update == NONE:
        (<vec*>ledger.missed_weight)[v] += if_positive(z, zero, weight)
        return zero
    cdef vec rate = (<vec*>ledger.rate)[v]
    if rule.schedule == INVERSE or rule.schedule == POWER:
        rate = rate / splat(<real>slowing(rule, example.t))
    cdef vec step = y * step_size(rule, example, rate, pull, loss, weights)
    if rule.l1:
        (<vec*>ledger.owed)[v] += rate * splat(<real>rule.l1)
    if rule.l2:
        shrink(
            tables, ledger, example, v, vmax(zero, one - rate * splat(<real>rule.l2)), products,
            step,
        )
    return step


cdef inline void take_steps(
    const Rule* rule, const Tables* tables, Ledger* ledger, Row row, vec* steps,
    Py_ssize_t n_vectors,
) noexcept nogil:
    cdef vec* intercepts = <vec*>(
        &ledger.shadow_intercept[0] if rule.update == GATHER else &ledger.intercept[0]
    )
    cdef bint additive = rule.update == ADD or rule.update == GATHER
    cdef vec step, unit = splat(1 if additive else <real>(1 / largest(row)))
    cdef Py_ssize_t v
    for v in range(n_vectors):
        (<vec*>ledger.updates)[v] += only_if(vabs(steps[v]), splat(1))
        step = steps[v] * splat(<real>rule.intercept_rate)
        if additive:
            intercepts[v] += step
            if rule.l2:
                steps[v] = steps[v] / (<vec*>ledger.scale)[v]
        else:
            intercepts[v] = grow(intercepts[v], step * unit, rule.update == BALANCE)
            steps[v] *= unit
    if rule.update == ADD:
        sweep(PLAIN, row, tables, ledger, steps)
        if tables.shadow == NULL:
            return
        for v in range(n_vectors):
            steps[v] *= (<vec*>ledger.span)[v]
    if additive:
        sweep(SHADOW, row, tables, ledger, steps)
    elif rule.update == BALANCE:
        sweep(GROW_BALANCED, row, tables, ledger, steps)
    else:
        sweep(GROW, row, tables, ledger, steps)


cdef inline void add_to_average(Ledger* ledger, Py_ssize_t v) noexcept nogil:
    cdef vec learning = only_if((<vec*>ledger.rate)[v], splat(1))
    (<vec*>ledger.n_averaged)[v] += learning
    (<vec*>ledger.span)[v] += learning * (<vec*>ledger.scale)[v]
    (<vec*>ledger.shadow_intercept)[v] += learning * (<vec*>ledger.intercept)[v]


cdef inline void learn_example(
    const Rule* rule, const Tables* tables, Ledger* ledger, Example* example, const vec* products,
    vec* odds, Py_ssize_t n_vectors,
) noexcept nogil:
    cdef vec steps[MAX_VECTORS]
    cdef Py_ssize_t v
    cdef bint moved = False
    for v in range(n_vectors):
        steps[v] = judge(rule, tables, ledger, example, v, products[v], odds + v)
        moved |= any_positive(vabs(steps[v]))
    if moved:
        take_steps(rule, tables, ledger, example.row, steps, n_vectors)
    if example.t >= rule.average_from:
        for v in range(n_vectors):
            add_to_average(ledger, v)
    if rule.l1:
        sweep(TRUNCATE, example.row, tables, ledger, <vec*>ledger.rate)


cdef inline Outlook outlook_on(const Lesson* lesson, const Tables* tables) noexcept nogil:
    """With hints for the weights too, where they are far apart."""
    cdef Outlook outlook = outlook_for(<Rows>lesson.rows)
    outlook.weights = tables.raw
    outlook.others = tables.shadow if lesson.rule.update == GATHER else tables.paid
    outlook.column_stride, outlook.n_classes = tables.column_stride, tables.n_classes
    # The processor looks far enough ahead by itself in a plain product with one vector.
    outlook.scattered = tables.n_columns * tables.column_stride > NEAR_WEIGHTS and (
        lesson.centre == NULL and (tables.column_stride > 1 or outlook.others != NULL)
    )
    return outlook


cdef inline Example read_example(
    const Lesson* lesson, Py_ssize_t i, double t, char* scratch
) noexcept nogil:
    cdef Py_ssize_t n_columns = (<Rows>lesson.rows).n_columns
    cdef Row row
    if lesson.centre == NULL:
        row = (<Rows>lesson.rows).read(i, scratch)
    else:
        row = (<Rows>lesson.rows).read(i, scratch + round_up(n_columns * sizeof(double), LINE))
        row = standardise(lesson, row, n_columns, <double*>scratch)
    cdef double weight = 1 if lesson.weights == NULL else lesson.weights[i]
    return Example(row, lesson.codes[i], weight, t, -1, False)


cdef inline Py_ssize_t learn_run(
    const Lesson* lesson, const Rule* rule, const Tables* tables, Ledger* ledger, Span order,
    Py_ssize_t start, double t, char* scratch, Py_ssize_t n_vectors,
) noexcept nogil:
    cdef vec products[MAX_VECTORS]
    cdef vec odds[MAX_VECTORS]
    cdef Py_ssize_t v, soon, at = start, stop = min(start + MAX_RUN, order.size)
    cdef Py_ssize_t ahead = 2 + <Py_ssize_t>min(
        MAX_AHEAD - 2.0, FETCH_BYTES / (8 * (<Rows>lesson.rows).mean_size + 1)
    )
    cdef Outlook outlook = outlook_on(lesson, tables)
    cdef Example example
    for v in range(n_vectors):
        products[v], odds[v] = splat(0), splat(1)
    while at < stop:
        look_ahead(&outlook, <Rows>lesson.rows, order, at, ahead)
        soon = order.ids[min(at + ahead, order.size - 1)]
        prefetch(lesson.codes + soon)
        if lesson.weights != NULL:
            prefetch(lesson.weights + soon)
        example = read_example(lesson, order.ids[at], t + (at - start), scratch)
        score(example.row, tables, ledger, &outlook, products)
        learn_example(rule, tables, ledger, &example, products, odds, n_vectors)
        at += 1
        if example.folded:  # which is slow, so let the caller look at Ctrl-C
            break
    for v in range(tables.n_classes):
        ledger.loss[v] += log((<double*>odds)[v])
    return at


cdef Py_ssize_t learn(
    const Lesson* lesson, const Tables* given, Ledger* ledger, Span order, Py_ssize_t start,
    double t, char* scratch,
) noexcept nogil:
    cdef Rule rule = lesson.rule  # copies that the stores cannot alias
    cdef Tables tables = given[0]
    cdef Py_ssize_t n_vectors = (tables.n_classes + LANES - 1) // LANES
    if n_vectors == 1:  # as a constant, which removes the loops over vectors
        return learn_run(lesson, &rule, &tables, ledger, order, start, t, scratch, 1)
    return learn_run(lesson, &rule, &tables, ledger, order, start, t, scratch, n_vectors)


cdef EpochLoops table = EpochLoops(learn=learn)
TABLE = PyCapsule_New(&table, "Loops", NULL)
