"""Which variables the pool should hold next.

Free variables stay for as long as there is room, and those that have settled at a bound leave.
Violators join in numbers that grow with the pool, so that few rounds reach any size.
"""

from libc.math cimport INFINITY

from fastsvm._engine.memory cimport LINE, carve, release, reserve
from fastsvm._engine.problem cimport (
    active_variable, falling_slope, is_free, n_active_variables, no_extremes, rising_slope,
    side_of,
)

# These were chosen on the main benchmark suite, where halving or doubling any moves the mean
# time by less than a tenth.
cdef enum:
    MIN_INTAKE = 200
    MAX_INTAKE = 4000
    SMALL_POOL = 1000
    WHOLE_PROBLEM = 400  # so few variables join at once: a fifth faster on digits
    # A bit for the top and the bottom of each side. Those extremes always get a place in the pool.
    N_EXTREMES = 4
    ALL_EXTREMES = (1 << N_EXTREMES) - 1

cdef double INTAKE_OF_ROWS = 0.02
cdef double INTAKE_OF_POOL = 0.7
cdef double WORST_SHARE = 0.75  # of the intake; the rest is a sample of the other violators
cdef double REVISITS = 1.3  # steps for each variable moved, above which a large pool pays
cdef double CHEAP_KERNEL = 1.6  # cycles a value


cdef Extremes survey(const Problem* problem) noexcept nogil:
    cdef Extremes extremes = no_extremes()
    cdef Py_ssize_t k, v
    cdef int side
    cdef double top, bottom
    for side in range(problem.n_sides):
        top, bottom = -INFINITY, INFINITY
        for k in range(n_active_variables(problem)):
            v = active_variable(problem, k)
            if side_of(problem, v) == side:
                top = max(top, rising_slope(problem, v))
                bottom = min(bottom, falling_slope(problem, v))
        extremes.top[side], extremes.bottom[side] = top, bottom
    return extremes


cdef void bring_worst_forward(Candidate* items, Py_ssize_t size, Py_ssize_t count) noexcept nogil:
    """Reorder so that the `count` greatest violations come first: a branch-free quickselect."""
    cdef Py_ssize_t k, greater, equal
    cdef unsigned long long random = 1
    cdef Candidate item
    cdef float pivot
    while 0 < count < size:
        random = random * 6364136223846793005ULL + 1442695040888963407ULL
        pivot = items[(random >> 33) % size].violation
        greater = 0
        for k in range(size):
            item = items[k]
            items[k], items[greater] = items[greater], item
            greater += item.violation > pivot
        if greater >= count:
            size = greater
            continue
        equal = greater
        for k in range(greater, size):
            item = items[k]
            items[k], items[equal] = items[equal], item
            equal += item.violation == pivot
        items, size, count = items + equal, size - equal, count - equal


cdef Py_ssize_t take(Candidate* items, Py_ssize_t size, Py_ssize_t count, int* out) noexcept nogil:
    """Write out up to `count` variables: the worst, then an even sample of the others.

    The worst violators tend to lie close together and say the same thing.
    """
    cdef Py_ssize_t k, n_worst
    count = min(count, size)
    n_worst = count if count == size else min(count, 2 + <Py_ssize_t>(count * WORST_SHARE))
    bring_worst_forward(items, size, n_worst)
    for k in range(n_worst):
        out[k] = items[k].variable
    for k in range(count - n_worst):
        out[n_worst + k] = items[n_worst + k * (size - n_worst) // (count - n_worst)].variable
    return count


cdef inline double violation(const Problem* problem, Py_ssize_t v, double level) noexcept nogil:
    return max(rising_slope(problem, v) - level, level - falling_slope(problem, v))


cdef inline bint is_extreme(
    const Problem* problem, Py_ssize_t v, const Extremes* extremes, int* wanted
) noexcept nogil:
    """Whether v is the first variable met at the top or the bottom of its side."""
    cdef int side = side_of(problem, v)
    cdef int found = (rising_slope(problem, v) == extremes.top[side]) << (2 * side)
    found |= (falling_slope(problem, v) == extremes.bottom[side]) << (2 * side + 1)
    found &= wanted[0]
    wanted[0] &= ~found
    return found != 0


cdef class Selector:
    def __dealloc__(self):
        release(&self.memory)

    cdef int choose(
        self, const Problem* problem, Pool pool, const Extremes* extremes
    ) except -1 nogil:
        cdef Py_ssize_t k, v, n = n_active_variables(problem), count = 0
        cdef Py_ssize_t n_free = 0, n_loose = 0  # free variables inside and outside the pool
        cdef char* cursor = reserve(&self.memory, 4 * LINE + problem.n_variables * 24 + 16)
        cdef int* join = <int*>carve(&cursor, n * sizeof(int))
        cdef Candidate* rising = <Candidate*>carve(&cursor, (n + 1) * sizeof(Candidate))
        cdef Candidate* falling = <Candidate*>carve(&cursor, (n + 1) * sizeof(Candidate))
        cdef Py_ssize_t n_rising = 0, n_falling = 0, quota, share, capacity
        cdef double level, up, down
        cdef int wanted = ALL_EXTREMES
        self.stay.ids = <int*>carve(&cursor, pool.size * sizeof(int))
        for k in range(n):
            v = active_variable(problem, k)
            if pool.holds[v]:
                n_free += is_free(problem, v)
                continue
            if is_extreme(problem, v, extremes, &wanted):
                join[count] = <int>v
                count += 1
                continue
            level = pool.level[side_of(problem, v)]
            up, down = rising_slope(problem, v) - level, level - falling_slope(problem, v)
            n_loose += is_free(problem, v)
            rising[n_rising] = Candidate(<float>up, <int>v)
            falling[n_falling] = Candidate(<float>down, <int>v)
            n_rising += (up >= down) & (up > 0)
            n_falling += (up < down) & (down > 0)
        quota = <Py_ssize_t>max(INTAKE_OF_ROWS * problem.n_rows, INTAKE_OF_POOL * pool.size)
        quota = n_loose + min(max(quota, <Py_ssize_t>MIN_INTAKE), <Py_ssize_t>MAX_INTAKE)
        quota = min(n if problem.n_variables <= WHOLE_PROBLEM else quota, n_rising + n_falling)
        capacity = self.capacity_for(pool, n_free + n_loose)
        self.stay.size = self.choose_stayers(
            problem, pool, extremes, capacity - count - min(quota, capacity // 2)
        )
        quota = min(quota, capacity - count - self.stay.size)
        share = take(rising, n_rising, max(quota // 2, quota - n_falling), join + count)
        count += share + take(falling, n_falling, quota - share, join + count + share)
        self.join = Span(join, count, 0)
        return 0

    cdef Py_ssize_t capacity_for(self, Pool pool, Py_ssize_t n_free) noexcept nogil:
        """All of the pool's capacity, or a size that stays in the processor's caches.

        A large block pays only if it holds every free variable, and SMO returns to each several
        times in a round or kernel values are dear. Otherwise members take turns in a small one,
        and the work moves to the scan, which every thread shares.
        """
        cdef Py_ssize_t small = min(pool.capacity, <Py_ssize_t>SMALL_POOL)
        if pool.gram.kernel.turn:
            return min(pool.capacity, pool.gram.kernel.turn)
        if pool.size == 0:
            self.revisiting = False
        elif pool.size > small // 2 and pool.move.steps > REVISITS * pool.move.rows.size:
            self.revisiting = True
        if n_free > pool.capacity:
            return min(pool.capacity, 2 * small)
        return pool.capacity if self.revisiting or pool.gram.kernel.cost > CHEAP_KERNEL else small

    cdef Py_ssize_t choose_stayers(
        self, const Problem* problem, Pool pool, const Extremes* extremes, Py_ssize_t room
    ) noexcept nogil:
        """List at most `room` members by position, preferring the newest, and count them."""
        cdef int* stay = <int*>self.stay.ids
        cdef Py_ssize_t k, v, count = 0, spare = room if pool.size <= room else room - N_EXTREMES
        cdef int wanted = ALL_EXTREMES
        for k in range(pool.size - 1, -1, -1):
            v = pool.members[k]
            stay[k] = is_extreme(problem, v, extremes, &wanted)
            if not stay[k] and spare > 0:
                stay[k] = violation(problem, v, pool.level[side_of(problem, v)]) >= 0
                spare -= stay[k]
            count += stay[k]
        # Squeezing the block costs more than carrying a few settled members along.
        cdef bint everyone = pool.size <= room and count > pool.size * 0.9
        count = 0
        for k in range(pool.size):
            if stay[k] or everyone:
                stay[count] = <int>k
                count += 1
        return count
