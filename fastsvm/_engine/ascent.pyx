"""Dual coordinate ascent, for as long as it looks faster than Newton's method."""

from libc.math cimport INFINITY, ceil, exp, log

from fastsvm._engine.batch cimport Batch, Standing, check_finite
from fastsvm._engine.dual_cd cimport DualAscent
from fastsvm._engine.linear cimport MARGIN
from fastsvm._engine.passes cimport linear_loops, numbers
from fastsvm._engine.weights cimport Each, Table, WeightSpace, each, ratio

# A free intercept's column, squared, as a share of a row's squared length. It moves the intercept
# about this share of the way in an epoch, or more; a larger one slows the other weights.
cdef double STIFFNESS = 0.03
cdef double SPARE_SECONDS = 0.01  # over so long, the goal is eased from `aim` to `tol`
cdef double FINEST_AIM = 1e-8  # beyond this, Newton's method gains digits far faster
cdef double LOOK_SECONDS = 3e-5  # of epochs, at least, between looks at their rate


# The next three functions model both methods' times on eleven data sets, at two values of C.

cdef double epoch_seconds(Batch batch) except -1:
    cdef double visit = 2e-8 if batch.loss.kind == MARGIN else 1e-7 if batch.coupled else 5e-8
    cdef bint scattered = not batch.data.sparse and not batch.data.X.flags.c_contiguous
    cdef double rows = batch.pace.pass_seconds(batch.width, 1) - batch.pace.call
    return batch.n_rows * visit + (6 if scattered else 1.3) * rows


cdef double newton_seconds(Batch batch) except -1:
    cdef double one_pass = batch.pace.pass_seconds(batch.width, 1)
    cdef bint very_tall = batch.n_rows > 500 * batch.space.n_columns
    cdef double n_steps = 5 if not batch.kinked else 13 if very_tall else 25
    cdef double direction = min(
        batch.pace.gram_seconds(len(batch.used), batch.n_rows),
        (40 if batch.kinked else 20) * one_pass,  # with a diagonal in place of the Gram matrices
    )
    cdef double threads = batch.worker.team.size
    return n_steps * (6 * batch.pace.call + (4 * one_pass + direction) / threads**0.8)


cdef double epochs_needed(Batch batch) except -1:
    """On tall data, a few and then more in proportion to C |x|². Else nobody can tell."""
    if batch.n_rows <= 2 * batch.space.n_columns:
        return 0
    cdef double hardness = batch.mean_cost * batch.data.mean_square
    if batch.logits:
        return 8 + 0.7 * hardness
    return 6 + hardness * (10 / batch.unit if batch.kinked else 3)


def epochs_worth_trying(Batch batch not None):
    """As many as cost about what Newton's method would, or 0 if they stand no chance."""
    if batch.space.l1 or not batch.space.l2 or batch.rows is None:
        return 0
    cdef double epochs = newton_seconds(batch) / epoch_seconds(batch)
    return epochs if epochs > epochs_needed(batch) else 0


cdef double stiffness_for(Batch batch) except -1:
    if batch.space.constant < INFINITY:
        return batch.space.constant**2
    cdef double least_mass = min([batch.mass[k] for k in batch.used])
    cdef double least = 10 * (batch.unit if batch.kinked else 1) / least_mass
    return STIFFNESS * batch.data.mean_square + least


cdef slopes_at(Batch batch, Table W, double stiffness):
    """Dual variables to go with W, which then changes to go with them."""
    cdef WeightSpace space = batch.space
    cdef Py_ssize_t k
    no_step, smoothing = space.array_of(each(0)), space.array_of(each(batch.unit * batch.kinked))
    U = batch.derive(batch.scores(W.array), None, no_step, batch.blank(), smoothing)[0]
    cdef Table sums = space.view(batch.moments(U, False))
    for k in range(space.n_columns * space.width):
        W.values[k] = -sums.values[k]
    for k in range(space.width if space.constant < INFINITY else 0):
        W.intercepts[k] = -stiffness * sums.intercepts[k]
    return U


cdef Each least_objective(Batch batch, U) except *:
    """About the objective at the optimum, or somewhat less, from the dual variables alone."""
    cdef double factor = 0.5 if not batch.logits else 1 if batch.coupled else 2
    sizes = batch.tally(U, linear_loops().add_sizes)[0] * (factor * batch.unit)
    return batch.space.total(numbers(sizes, 1, batch.width))


cdef double rescale(DualAscent ascent, Each objectives) noexcept:
    """Count gaps against these objectives from now on. Returns the last epoch's gap so."""
    cdef double change = 1e-3
    cdef Py_ssize_t k
    for k in range(ascent.batch.space.n_problems):
        if objectives.of[k] > 0:
            change = max(change, ratio(1 / objectives.of[k], ascent.scales.of[k]))
            ascent.scales.of[k] = 1 / objectives.of[k]
    return ascent.gap * change


cdef Each true_gaps(Batch batch, Standing now, U, double stiffness) except *:
    cdef Each gaps = each(0), slack = now.slack, imbalance
    cdef Py_ssize_t k
    if batch.space.constant == INFINITY:
        squares = batch.tally(U, linear_loops().add_sizes)[1] ** 2
        imbalance = batch.space.total(numbers(squares, 1, batch.width))
        for k in range(batch.space.n_problems):
            slack.of[k] += stiffness / STIFFNESS * imbalance.of[k]
    for k in range(batch.space.n_problems):
        check_finite(now.best.of[k] + slack.of[k])
        gaps.of[k] = ratio(max(slack.of[k] + now.best.of[k] - now.value.of[k], 0.0), now.best.of[k])
    return gaps


cdef double recent_rate(list history, double epochs, double gap) except? -1:
    """By how many factors of e the gap has fallen in an epoch, over the last third of them."""
    cdef double earlier, before
    earlier, before = history[len(history) * 2 // 3]
    history.append((epochs, gap))
    return log(before / gap) / max(epochs - earlier, 1e-9) if gap and before else 0


def ascend(Batch batch not None, W not None, bint warm, double budget, limits):
    """Improve W in place, from its intercepts or, if it is `warm`, from its slopes.

    Stops after `budget` epochs, or once as many again seem too few. Returns what `newton` does,
    and whether that is good enough.
    """
    cdef WeightSpace space = batch.space
    cdef Table weights = space.view(W)
    cdef double aim = max(limits.aim, FINEST_AIM), tol = limits.tol, caution = 1
    cdef double epoch = epoch_seconds(batch), stride = LOOK_SECONDS / epoch
    cdef double stiffness = stiffness_for(batch)
    cdef double rough, rate, expected, worst
    cdef Standing now
    cdef bint assessed = False, slow, stop
    U = slopes_at(batch, weights, stiffness) if warm else batch.blank()
    cdef DualAscent ascent = DualAscent(batch, W, U, stiffness, limits.seed)
    cdef Each masses = space.total(batch.mass)
    for k in range(space.n_problems):
        ascent.scales.of[k] = ratio(1, masses.of[k] * batch.unit)
    history, z, budget = [(0.0, INFINITY)], None, min(budget, limits.max_iter)
    while True:
        with nogil:
            ascent.run(min(1.1 * ascent.epochs + stride, budget), aim / caution)
        aim = max(aim, tol * min(ascent.epochs * epoch / SPARE_SECONDS, 1.0))
        rough = rescale(ascent, now.best if assessed else least_objective(batch, U))
        check_finite(rough)
        rate = recent_rate(history, ascent.epochs, rough)
        expected = rough * exp(-min(max(rate, 0.0), 1.5))  # the estimate is half an epoch old
        slow = ascent.epochs > budget / 4 and rough > 10 * aim and log(rough / aim) > rate * budget
        stop = limits.tick(rough) or slow or ascent.epochs >= budget
        if not stop and expected * caution > aim:
            continue
        z = batch.scores(W, z)
        now, assessed = batch.standing(weights, z, U), True
        gaps = space.array_of(true_gaps(batch, now, U, stiffness))
        worst = gaps.max()
        if stop or worst <= aim:
            space.mix(now.stretch, weights, each(0), weights)
            n_iter = min(int(ceil(ascent.epochs)), limits.max_iter)
            enough = worst <= min(max(aim, tol / 10), tol)
            return (U, space.array_of(now.best), gaps, n_iter), enough
        caution = worst / max(expected, 1e-300)
