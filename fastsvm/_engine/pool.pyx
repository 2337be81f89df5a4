"""The variables that SMO works on, with their square block of kernel values.

The block is never rebuilt. Members that leave free their lines and have their columns squeezed
out; members that join get new lines, which are mirrored into the old ones.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memmove, memset

from fastsvm._engine.face cimport descend_face, face_bytes
from fastsvm._engine.memory cimport LINE, carve, release, reserve, round_up
from fastsvm._engine.problem cimport (
    Extremes, middle_of, no_extremes, row_of, side_of, slope_of,
)
from fastsvm._engine.simd cimport SINGLE, get_number, loops_for, set_number

cdef enum:
    LINES_PER_TASK = 32
    COLUMNS_PER_TASK = 1024
    VALUES_BETWEEN_POLLS = 1 << 22
    N_ARRAYS = 16  # that `reset` carves
    MAX_FACE = 1500  # free variables; Newton steps on more would hold up Ctrl-C

cdef double RESIDUE = 1e-11  # of the largest |β|; a smaller distance from a bound is rounding

cdef struct Edit:
    const Loops* loops
    void** block
    Span stay
    Py_ssize_t size


cdef int squeeze_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Edit* job = <Edit*>context
    cdef Py_ssize_t k
    for k in range(index * LINES_PER_TASK, min((index + 1) * LINES_PER_TASK, job.stay.size)):
        job.loops.gather(job.block[k], NULL, 0, job.stay, job.block[k])
    return 0


cdef int mirror_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Edit* job = <Edit*>context
    job.loops.mirror(
        job.block, index * LINES_PER_TASK, min((index + 1) * LINES_PER_TASK, job.stay.size),
        job.stay.size, job.size,
    )
    return 0


cdef struct Addition:
    const Loops* loops
    const Move* move
    Py_ssize_t size
    double* sums


cdef int add_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Addition* job = <Addition*>context
    cdef Py_ssize_t start = index * COLUMNS_PER_TASK
    job.loops.add_rows(
        job.move.lines, job.move.amounts, job.move.rows.size, start,
        min(<Py_ssize_t>COLUMNS_PER_TASK, job.size - start), job.sums + start,
    )
    return 0


cdef inline Py_ssize_t stride_for(Py_ssize_t size, const Loops* loops) noexcept nogil:
    """Room for `size` values and a vector more, odd in cache lines to spread over cache sets."""
    return (round_up(size * loops.itemsize, LINE) + LINE) | LINE


cdef class Pool:
    def __cinit__(self, Gram gram):
        self.gram = gram

    def __dealloc__(self):
        release(&self.memory)

    cdef int reset(self, const Problem* problem, Precision precision) except -1 nogil:
        cdef Py_ssize_t size, side
        cdef char* cursor
        self.precision, self.loops = precision, loops_for(precision)
        self.capacity = min(
            problem.n_variables, <Py_ssize_t>sqrt(<double>self.gram.budget / self.loops.itemsize)
        )
        while self.capacity * stride_for(self.capacity, self.loops) > self.gram.budget:
            self.capacity -= 1
        self.size = self.stride = self.n_slots = 0
        self.effort = 0
        size = round_up(self.capacity * sizeof(double), 2 * LINE)
        cursor = reserve(&self.memory, N_ARRAYS * size + problem.n_variables)
        self.members, self.rows = <int*>carve(&cursor, size), <int*>carve(&cursor, size)
        self.slots = <int*>carve(&cursor, size)
        self.move.rows.ids = <int*>carve(&cursor, size)
        self.move.amounts = <double*>carve(&cursor, size)
        self.move.lines = <void**>carve(&cursor, size)
        self.descent.block = <void**>carve(&cursor, size)
        self.descent.diagonal, self.descent.g = carve(&cursor, size), carve(&cursor, size)
        for side in range(2):
            self.descent.rise[side] = carve(&cursor, size)
            self.descent.fall[side] = carve(&cursor, size)
        self.descent.beta = <double*>carve(&cursor, size)
        self.descent.low = <double*>carve(&cursor, size)
        self.descent.high = <double*>carve(&cursor, size)
        self.holds = <unsigned char*>cursor
        memset(self.holds, 0, problem.n_variables)
        return 0

    cdef int change(
        self, const Problem* problem, Span stay, Span join, Worker worker
    ) except -1 nogil:
        cdef Py_ssize_t k, size = stay.size + join.size, itemsize = self.loops.itemsize
        cdef Edit job = Edit(self.loops, self.descent.block, stay, size)
        if stay.size < self.size:
            self.compact(stay, worker)
        self.make_room(size, worker)
        for k in range(stay.size, size):
            self.members[k] = join.ids[k - stay.size]
            self.rows[k] = <int>row_of(problem, self.members[k])
            self.holds[self.members[k]] = True
        self.size = size
        self.gram.store(
            self.precision, Span(self.rows + stay.size, join.size, 0), Span(self.rows, size, 0),
            self.descent.block + stay.size, worker,
        )
        worker.split(
            mirror_task, &job, (stay.size + LINES_PER_TASK - 1) // LINES_PER_TASK,
            stay.size * join.size,
        )
        for k in range(stay.size, size):
            memmove(
                <char*>self.descent.diagonal + k * itemsize,
                <char*>self.descent.block[k] + k * itemsize, itemsize,
            )
        for k in range(size):
            memset(<char*>self.descent.block[k] + size * itemsize, 0, LINE)
        return 0

    cdef int compact(self, Span stay, Worker worker) except -1 nogil:
        cdef Edit job = Edit(self.loops, self.descent.block, stay, stay.size)
        cdef Py_ssize_t k, old
        for k in range(self.size):
            self.holds[self.members[k]] = False
        for k in range(stay.size):
            old = stay.ids[k]
            self.members[k], self.rows[k] = self.members[old], self.rows[old]
            self.slots[k], self.slots[old] = self.slots[old], self.slots[k]
            self.descent.block[k] = self.descent.block[old]
            self.holds[self.members[k]] = True
        self.size = stay.size
        self.loops.gather(self.descent.diagonal, NULL, 0, stay, self.descent.diagonal)
        return worker.split(
            squeeze_task, &job, (stay.size + LINES_PER_TASK - 1) // LINES_PER_TASK,
            stay.size * stay.size,
        )

    cdef int make_room(self, Py_ssize_t size, Worker worker) except -1 nogil:
        """Give the block `size` lines that are long enough, widening it in place if need be."""
        cdef Py_ssize_t k, slot, stride = self.stride, n_slots = max(self.n_slots, size)
        cdef char* base
        cdef int* used = <int*>self.move.rows.ids  # by slot; the last move is no longer needed
        if stride_for(size, self.loops) > stride:
            stride = stride_for(min(self.capacity, size + size // 2), self.loops)
        base = self.gram.claim_block(n_slots * stride)
        if stride != self.stride:
            memset(used, 0, self.n_slots * sizeof(int))
            for k in range(self.size):
                used[self.slots[k]] = True
            for slot in range(self.n_slots - 1, 0, -1):
                if slot % LINES_PER_TASK == 0:
                    worker.poll()
                if used[slot]:
                    memmove(
                        base + slot * stride, base + slot * self.stride,
                        self.size * self.loops.itemsize,
                    )
        for slot in range(self.n_slots, n_slots):
            self.slots[slot] = <int>slot
        self.stride, self.n_slots = stride, n_slots
        for k in range(size):
            self.descent.block[k] = base + self.slots[k] * stride
        return 0

    cdef void load(self, const Problem* problem) noexcept nogil:
        """Copy the members in, with g measured from its level so that few digits are lost."""
        cdef Descent* state = &self.descent
        cdef Py_ssize_t k, v
        cdef int side, own
        self.longest = 0
        for k in range(round_up(self.size, self.loops.lanes)):
            for side in range(problem.n_sides):
                set_number(self.loops, state.rise[side], k, -INFINITY)
                set_number(self.loops, state.fall[side], k, INFINITY)
            if k >= self.size:
                set_number(self.loops, state.g, k, 0)
                set_number(self.loops, state.diagonal, k, 0)
                continue
            v = self.members[k]
            own = side_of(problem, v)
            state.beta[k], state.low[k] = problem.beta[v], problem.low[v]
            state.high[k] = problem.high[v]
            set_number(self.loops, state.g, k, slope_of(problem, v) - self.level[own])
            if state.beta[k] < state.high[k]:
                set_number(self.loops, state.rise[own], k, 0)
            if state.beta[k] > state.low[k]:
                set_number(self.loops, state.fall[own], k, 0)
            self.longest = max(self.longest, fabs(get_number(self.loops, state.diagonal, k)))
        state.size, state.n_sides = self.size, problem.n_sides
        state.flat = self.longest * self.loops.roundoff / 4
        state.flat = max(state.flat, 1e-30 if self.precision == SINGLE else 1e-290)

    cdef int optimise(
        self, Problem* problem, double target, Py_ssize_t limit, Worker worker
    ) except -1 nogil:
        cdef Py_ssize_t steps, batch = 64 + min(2 * self.size, VALUES_BETWEEN_POLLS // self.size)
        cdef bint interruptible = worker.interruptible
        self.load(problem)
        self.descent.target = target
        self.move.steps, self.move.newton = 0, False
        worker.interruptible = False  # the steps taken so far are worth keeping
        while True:
            steps = self.loops.descend(&self.descent, min(batch, limit - self.move.steps))
            self.move.steps += steps
            self.effort += steps * step_cycles(self.size)
            if self.descent.converged or self.move.steps == limit or worker.out_of_time():
                break
            self.try_newton()
            worker.poll()
        worker.interruptible = interruptible
        self.drop_residue()
        self.unload(problem)
        return 0

    cdef int try_newton(self) except -1 nogil:
        """Take Newton steps once SMO has spent about what they cost, if memory allows."""
        cdef Descent* state = &self.descent
        cdef Py_ssize_t k, n_free = 0
        cdef char* scratch
        for k in range(self.size):
            n_free += (state.low[k] < state.beta[k]) & (state.beta[k] < state.high[k])
        if not 2 <= n_free <= MAX_FACE or self.effort < (n_free / 6.0 + 20) * n_free * n_free:
            return 0
        scratch = self.gram.borrow(face_bytes(self.size, n_free))
        if scratch != NULL:
            descend_face(self.loops, state, n_free, scratch)
            self.effort, self.move.newton = 0, True
        return 0

    cdef void drop_residue(self) noexcept nogil:
        """Send free variables to their bounds if rounding alone keeps every one of them off.

        They would pin the intercept to one end of its range, where it belongs in the middle.
        """
        cdef Descent* state = &self.descent
        cdef Py_ssize_t k, n_free = 0
        cdef double distance, furthest = 0, largest = 0
        for k in range(self.size):
            distance = min(state.beta[k] - state.low[k], state.high[k] - state.beta[k])
            n_free += distance > 0
            furthest, largest = max(furthest, distance), max(largest, fabs(state.beta[k]))
        if 0 < n_free <= state.n_sides and furthest < RESIDUE * largest:
            for k in range(self.size):
                distance = state.beta[k] - state.low[k]
                state.beta[k] = state.low[k] if distance <= furthest else state.high[k]

    cdef void unload(self, Problem* problem) noexcept nogil:
        cdef Move* move = &self.move
        cdef Extremes extremes = no_extremes()
        cdef Py_ssize_t k, v, count = 0
        cdef int side
        cdef double amount, before, after, squared_length = 0
        move.gain = move.growth = 0
        for k in range(self.size):
            v = self.members[k]
            side = side_of(problem, v)
            after = get_number(self.loops, self.descent.g, k)
            amount = self.descent.beta[k] - problem.beta[v]
            if amount != 0:
                before = slope_of(problem, v) - self.level[side]
                move.gain += 0.5 * amount * (before + after)
                squared_length += amount * (before - after)
                move.growth += amount * (self.descent.beta[k] + problem.beta[v])
                problem.beta[v] = self.descent.beta[k]
                (<int*>move.rows.ids)[count] = self.rows[k]
                move.amounts[count], move.lines[count] = amount, self.descent.block[k]
                count += 1
            if problem.beta[v] < problem.high[v]:
                extremes.top[side] = max(extremes.top[side], after)
            if problem.beta[v] > problem.low[v]:
                extremes.bottom[side] = min(extremes.bottom[side], after)
        move.rows.size, move.length = count, sqrt(fabs(squared_length))
        for side in range(2):
            self.origin[side] = self.level[side]
            self.level[side] += middle_of(&extremes, side)

    cdef double believed_slope(self, const Problem* problem, Py_ssize_t k) noexcept nogil:
        cdef int side = side_of(problem, self.members[k])
        return get_number(self.loops, self.descent.g, k) + self.origin[side]

    cdef int add_move(self, double* sums, Worker worker) except -1 nogil:
        cdef Addition job = Addition(self.loops, &self.move, self.size, sums)
        return worker.split(
            add_task, &job, (self.size + COLUMNS_PER_TASK - 1) // COLUMNS_PER_TASK,
            0.3 * self.size * self.move.rows.size,
        )
