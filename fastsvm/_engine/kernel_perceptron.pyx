"""The kernel perceptron of Aizerman, Braverman and Rozonoer."""

from fastsvm._engine.memory cimport Block, release, reserve
from fastsvm._engine.rows cimport part_of
from fastsvm._engine.simd cimport SINGLE, Loops, get_number, loops_for

cdef enum:
    BLOCK = 128  # rows visited together, and updates that wait for a sweep

cdef struct Waiting:
    int rows[2 * BLOCK]
    double steps[2 * BLOCK]
    Py_ssize_t size


cdef int visit(
    Gram gram, Perception* state, Span block, Waiting* waiting, double* values, Worker worker
) except -1 nogil:
    """`values` has room for the kernel values among the rows of `block`."""
    cdef const Loops* loops = loops_for(state.precision)
    cdef double sums[BLOCK]
    cdef void* lines[BLOCK]
    cdef Py_ssize_t k, later, row, first = -1
    cdef double step, margin
    cdef Span rest
    for k in range(block.size):
        sums[k], lines[k] = state.sums[block.ids[k]], values + k * BLOCK
    if waiting.size:
        gram.kernel.accumulate(
            state.precision, Span(&waiting.rows[0], waiting.size, 0), waiting.steps, block, sums,
            worker,
        )
    for k in range(block.size):
        row = block.ids[k]
        step = state.steps[row]
        margin = (sums[k] + state.intercept) * (1 if step > 0 else -1)
        if margin > state.margin:
            continue
        state.coef[row] += step
        state.intercept += step * state.intercept_rate
        state.mistakes += margin <= 0
        state.updates += 1
        if state.precision == SINGLE and gram.kept[0][row] != NULL:
            loops.add_rows(gram.kept[0] + row, &step, 1, 0, gram.n_rows, state.sums)
            for later in range(k + 1, block.size):
                sums[later] += step * get_number(loops, gram.kept[0][row], block.ids[later])
            continue
        if first < 0:
            first, rest = k, part_of(block, k, BLOCK)
            gram.kernel.store(state.precision, rest, rest, lines + k, worker)
        for later in range(k + 1, block.size):
            sums[later] += step * get_number(loops, lines[k], later - first)
        waiting.rows[waiting.size], waiting.steps[waiting.size] = <int>row, step
        waiting.size += 1
    return 0


cdef int perceive(Gram gram, Perception* state, Span order, Worker worker) except -1 nogil:
    cdef Block memory = Block(NULL, 0, NULL, 0)
    cdef double* values = <double*>reserve(&memory, BLOCK * BLOCK * sizeof(double))
    cdef Py_ssize_t start = 0
    cdef Waiting waiting
    waiting.size = 0
    try:
        while start < order.size and not (start and worker.out_of_time()):
            visit(gram, state, part_of(order, start, BLOCK), &waiting, values, worker)
            start += BLOCK
            if waiting.size >= BLOCK or (waiting.size and start >= order.size):
                gram.accumulate(
                    state.precision, Span(&waiting.rows[0], waiting.size, 0), waiting.steps,
                    Span(gram.ids, gram.n_rows, 0), state.sums, worker,
                )
                waiting.size = 0
            worker.poll()
    finally:
        release(&memory)
    return 0
