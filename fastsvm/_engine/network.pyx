"""Run a network over rows, on a team of threads; `network.pxd` describes the work."""

from libc.math cimport pow, sqrt
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.matrices cimport PANEL_BYTES
from fastsvm._engine.memory cimport LINE, Block, carve, release, reserve, round_up
from fastsvm._engine.rows cimport Row, Rows, address, part_of, row_at
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SPARSE, ROW_SCRATCH, Worker

import numpy as np

cdef enum:
    MAX_CHUNK = 512  # rows; it bounds the room that a batch of any size takes
    MIN_CHUNK = 2 * HEIGHT
    PREDICTED_AT_ONCE = 16 * HEIGHT
    PRODUCTS_PER_CYCLE = 16

cdef double MAX_CHUNK_PRODUCTS = 2e10  # some tenths of a second, between looks at Ctrl-C
cdef const NetworkLoops* single_loops = <const NetworkLoops*>import_table("layers", 32)
cdef const NetworkLoops* double_loops = <const NetworkLoops*>import_table("layers", 64)

# How to train; `Recipe` in `neural_network/_training.py` lists the same fields.
cdef struct Recipe:
    Method method
    Py_ssize_t batch_size
    double alpha, beta_1, beta_2, epsilon, dropout
    unsigned int seed

cdef struct Job:
    const NetworkLoops* loops
    Py_ssize_t itemsize
    Py_ssize_t room_bytes, scratch_bytes
    Chunk chunk
    Step step
    Py_ssize_t n_parts
    double* squares  # by part
    char* out


cdef inline Py_ssize_t stride_for(Py_ssize_t size, Py_ssize_t itemsize) noexcept nogil:
    return (round_up(size * itemsize, LINE) | LINE) // itemsize  # odd, to spread over cache sets


cdef inline char* scratch_of(const Job* job, Worker worker) except NULL nogil:
    return reserve(&worker.scratch[<int>ROW_SCRATCH], job.scratch_bytes)


cdef inline void put(
    const Job* job, Lines* lines, Py_ssize_t at, Py_ssize_t place, double value
) noexcept nogil:
    lines.places[at] = <int>place
    if job.itemsize == 4:
        (<float*>lines.values)[at] = <float>value
    else:
        (<double*>lines.values)[at] = value


cdef inline Py_ssize_t lines_bytes(Py_ssize_t n_lines, Py_ssize_t size) noexcept nogil:
    return (n_lines + 2) * sizeof(Py_ssize_t) + size * (sizeof(int) + sizeof(double)) + 3 * LINE


cdef inline Lines carve_lines(char** cursor, Py_ssize_t n_lines, Py_ssize_t size) noexcept nogil:
    cdef Lines lines
    lines.starts = <Py_ssize_t*>carve(cursor, (n_lines + 2) * sizeof(Py_ssize_t))
    lines.places = <int*>carve(cursor, size * sizeof(int))
    lines.values = carve(cursor, size * sizeof(double))
    return lines


cdef void sort_by_column(const Job* job, Chunk* chunk, char* scratch) noexcept nogil:
    """Fill `by_column`, given `by_row`."""
    cdef Py_ssize_t r, k, n_columns = chunk.layers[0].n_in
    cdef Py_ssize_t* ends = chunk.by_column.starts + 1  # of what each column has so far
    cdef Row row
    memset(chunk.by_column.starts, 0, (n_columns + 2) * sizeof(Py_ssize_t))
    for k in range(chunk.by_row.starts[chunk.span.size]):
        ends[chunk.by_row.places[k] + 1] += 1
    for k in range(n_columns):
        ends[k + 1] += ends[k]
    for r in range(chunk.span.size):
        row = (<Rows>chunk.rows).read(row_at(chunk.span, r), scratch)
        for k in range(row.size):
            put(job, &chunk.by_column, ends[row.columns[k]], r, row.values[k])
            ends[row.columns[k]] += 1


cdef int gather_sparse(const Job* job, Chunk* chunk, Worker worker) except -1 nogil:
    """Copy a chunk's rows, and sort them by column too if they are for training."""
    cdef char* scratch = scratch_of(job, worker)
    cdef Py_ssize_t r, k, size = 0, n_rows = chunk.span.size
    cdef Py_ssize_t n_columns = chunk.layers[0].n_in if chunk.losses != NULL else 0
    cdef Row row
    for r in range(n_rows):
        size += (<Rows>chunk.rows).read(row_at(chunk.span, r), scratch).size
    cdef char* cursor = reserve(
        &worker.scratch[<int>PANEL_SPARSE], lines_bytes(n_rows, size) + lines_bytes(n_columns, size)
    )
    chunk.by_row = carve_lines(&cursor, n_rows, size)
    chunk.by_column = carve_lines(&cursor, n_columns, size)
    cdef Py_ssize_t* starts = chunk.by_row.starts
    starts[0] = 0
    for r in range(n_rows):
        row = (<Rows>chunk.rows).read(row_at(chunk.span, r), scratch)
        for k in range(row.size):
            put(job, &chunk.by_row, starts[r] + k, row.columns[k], row.values[k])
        starts[r + 1] = starts[r] + row.size
    if n_columns:
        sort_by_column(job, chunk, scratch)
    return 0


cdef int predict_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Chunk chunk = job.chunk
    cdef const Layer* last = chunk.layers + chunk.n_layers - 1
    cdef Py_ssize_t r, first = index * PREDICTED_AT_ONCE, size = last.n_out * job.itemsize
    chunk.span = part_of(chunk.span, first, PREDICTED_AT_ONCE)
    chunk.room = reserve(&worker.scratch[<int>PANEL_DENSE], job.room_bytes)
    if (<Rows>chunk.rows).columns != NULL:
        gather_sparse(job, &chunk, worker)
    job.loops.propagate(&chunk, 0, chunk.span.size, scratch_of(job, worker))
    for r in range(chunk.span.size):
        memcpy(
            job.out + (first + r) * size,
            <char*>chunk.room + (last.outputs + r * last.stride) * job.itemsize, size,
        )
    return 0


cdef inline Py_ssize_t border(const Job* job, Py_ssize_t size, Py_ssize_t part) noexcept nogil:
    """Where a part of `size` things starts: at the nearest whole tile."""
    if part == job.n_parts:
        return size
    return min(size, (size * part // job.n_parts + HEIGHT // 2) // HEIGHT * HEIGHT)


cdef int propagate_task(void* context, Py_ssize_t part, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t start = border(job, job.chunk.span.size, part)
    cdef Py_ssize_t stop = border(job, job.chunk.span.size, part + 1)
    if start < stop:
        job.loops.propagate(&job.chunk, start, stop, scratch_of(job, worker))
    return 0


cdef int adjust_task(void* context, Py_ssize_t part, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t index, size
    cdef double squares = 0
    for index in range(job.chunk.n_layers):
        size = job.chunk.layers[index].n_in + 1
        squares += job.loops.adjust(
            &job.chunk, &job.step, index, border(job, size, part), border(job, size, part + 1),
            scratch_of(job, worker),
        )
    job.squares[part] = squares
    return 0


cdef class Network:
    """Layers on the arrays `coefs` and `intercepts`, which training changes in place."""

    cdef tuple arrays
    cdef object dtype
    cdef Py_ssize_t n_layers, n_parameters, n_outputs
    cdef Activation hidden, output

    def __cinit__(self, coefs, intercepts, Activation hidden, Activation output):
        require(len(coefs) == len(intercepts) > 0, "Each layer needs weights and a bias.")
        require(hidden != SOFTMAX and output in (LOGISTIC, SOFTMAX), "Wrong activations.")
        self.arrays, self.dtype = tuple(zip(coefs, intercepts)), coefs[0].dtype
        self.n_layers, self.hidden, self.output = len(coefs), hidden, output
        n_in = len(coefs[0])
        for coef, bias in self.arrays:
            require(
                coef.shape == (n_in, bias.size) and coef.size > 0 and bias.ndim == 1,
                "The shapes of the layers do not fit together.",
            )
            for array in (coef, bias):
                require(
                    array.dtype == self.dtype in (np.float32, np.float64)
                    and array.flags.c_contiguous and array.flags.aligned,
                    "The layers must be contiguous arrays, all float32 or all float64.",
                )
            n_in, self.n_parameters = bias.size, self.n_parameters + coef.size + bias.size
        self.n_outputs = n_in

    cdef Job plan(self, Rows rows, Py_ssize_t n_rows, bint training, Block* memory) except *:
        """A job with room for `n_rows` at a time, whose layers live in `memory`."""
        cdef Layer* layers = <Layer*>reserve(memory, self.n_layers * sizeof(Layer))
        cdef Layer* layer = layers
        cdef Py_ssize_t first = 0, widest = 0
        cdef Job job
        require(rows.n_columns == len(self.arrays[0][0]), "The numbers of columns differ.")
        memset(&job, 0, sizeof(Job))
        job.itemsize = self.dtype.itemsize
        job.loops = single_loops if job.itemsize == 4 else double_loops
        job.chunk.layers, job.chunk.n_layers, job.chunk.rows = layers, self.n_layers, <void*>rows
        job.chunk.stride = stride_for(rows.n_columns, job.itemsize) if rows.columns == NULL else 0
        cdef Py_ssize_t used = n_rows * job.chunk.stride
        for coef, bias in self.arrays:
            (layer.n_in, layer.n_out), layer.activation = coef.shape, self.hidden
            layer.weights, layer.bias = <void*>address(coef), <void*>address(bias)
            layer.first, layer.stride = first, stride_for(layer.n_out, job.itemsize)
            layer.outputs, layer.slopes = used, used + training * n_rows * layer.stride
            layer.deltas = layer.slopes + training * n_rows * layer.stride
            used = layer.deltas + n_rows * layer.stride
            first, widest = first + (layer.n_in + 1) * layer.n_out, max(widest, layer.stride)
            layer += 1
        layers[self.n_layers - 1].activation = self.output
        job.room_bytes = used * job.itemsize
        job.scratch_bytes = PANEL_BYTES + LINE + max(
            rows.scratch_size, training * BLOCK * widest * job.itemsize
        )
        return job

    def predict(self, Rows rows not None, const int[::1] ids, Worker worker not None):
        """The outputs for the rows `ids`, or for all if that is None."""
        cdef Span span = Span(NULL, rows.n_rows, 0) if ids is None else span_of(ids, rows.n_rows)
        cdef Block memory = Block(NULL, 0, NULL, 0)
        cdef Job job
        out = np.empty((span.size, self.n_outputs), self.dtype)
        try:
            job = self.plan(rows, min(span.size, <Py_ssize_t>PREDICTED_AT_ONCE), False, &memory)
            job.chunk.span, job.out = span, <char*>address(out)
            with nogil:
                worker.split(
                    predict_task, &job, (span.size + PREDICTED_AT_ONCE - 1) // PREDICTED_AT_ONCE,
                    <double>span.size * self.n_parameters / PRODUCTS_PER_CYCLE,
                )
        finally:
            release(&memory)
        return out


cdef class Trainer:
    """Steps a network's weights in place, by the `rate` and the fields of a `recipe`.

    `targets` are codes under softmax, else a byte for each row and output. `state` has a row of
    parameters for each of the optimiser's moments, or for the total under SUM.
    """

    cdef public double rate
    cdef public Py_ssize_t n_steps  # so far
    cdef Recipe recipe
    cdef Rows rows
    cdef Job job
    cdef Py_ssize_t chunk_rows, n_parameters
    cdef Block memory, sums
    cdef list arrays  # that `job` points into

    def __cinit__(
        self, Network network not None, Rows rows not None, targets,
        const double[::1] weights not None, Recipe recipe, state,
    ):
        require(weights.shape[0] == len(targets) == rows.n_rows > 0, "Lengths differ.")
        require(recipe.batch_size > 0 and 0 <= recipe.dropout < 1, "Wrong recipe.")
        self.recipe, self.rows, self.n_parameters = recipe, rows, network.n_parameters
        self.arrays = [network, targets, weights, state]
        self.chunk_rows = min(
            recipe.batch_size, <Py_ssize_t>MAX_CHUNK,
            MIN_CHUNK + <Py_ssize_t>(MAX_CHUNK_PRODUCTS / network.n_parameters),
        )
        self.job = network.plan(rows, self.chunk_rows, True, &self.memory)
        self.job.chunk.weights, self.job.chunk.dropout = &weights[0], recipe.dropout
        self.set_targets(network, targets)
        self.set_step(network, state)

    def __dealloc__(self):
        release(&self.memory)
        release(&self.sums)

    cdef set_targets(self, Network network, targets):
        cdef const unsigned char[:, ::1] marks
        if network.output == SOFTMAX:
            self.job.chunk.codes = span_of(targets, network.n_outputs).ids
        else:
            marks = targets
            require(marks.shape[1] == network.n_outputs, "One mark for each output.")
            self.job.chunk.marks = &marks[0, 0]

    cdef set_step(self, Network network, state):
        cdef Step* step = &self.job.step
        require(
            state.shape == (1 + (self.recipe.method == ADAM), self.n_parameters)
            and state.dtype == network.dtype and state.flags.carray,
            "The optimiser's state is for another network.",
        )
        step.alpha, step.epsilon = self.recipe.alpha, self.recipe.epsilon
        step.beta_1, step.beta_2 = self.recipe.beta_1, self.recipe.beta_2
        step.first_moments = <void*>address(state)
        step.second_moments = <void*>address(state[len(state) - 1])
        if self.recipe.method == SUM:
            step.total = step.first_moments
        elif self.recipe.batch_size > self.chunk_rows:
            total = np.zeros(self.n_parameters, network.dtype)
            self.arrays.append(total)
            step.total = <void*>address(total)

    def epoch(self, const int[::1] order not None, Worker worker not None):
        """Take a step for each batch of the rows `order`.

        Returns the mean loss of the batches, and the number of rows that there was time for.
        """
        cdef Span batch, span = span_of(order, self.rows.n_rows)
        cdef Job* job = &self.job
        cdef Py_ssize_t done = 0
        cdef double loss, total = 0
        require(span.size > 0, "There are no rows to train on.")
        with nogil:
            job.n_parts = worker.team.size
            job.chunk.room = reserve(&worker.scratch[<int>PANEL_DENSE], job.room_bytes)
            job.squares = <double*>reserve(
                &self.sums, (job.n_parts + self.chunk_rows) * sizeof(double)
            )
            job.chunk.losses = job.squares + job.n_parts
            while done < span.size and not (done and worker.out_of_time()):
                batch = part_of(span, done, self.recipe.batch_size)
                self.take_step(batch, &loss, worker)
                total += loss * batch.size
                done += batch.size
        return total / done, done

    cdef int take_step(self, Span batch, double* mean_loss, Worker worker) except -1 nogil:
        cdef Job* job = &self.job
        cdef Py_ssize_t k, at = 0
        cdef double weight = 0, loss = 0
        cdef double cycles = <double>self.chunk_rows * self.n_parameters / PRODUCTS_PER_CYCLE
        for k in range(batch.size):
            weight += job.chunk.weights[batch.ids[k]]
        self.n_steps += 1
        job.chunk.seed = self.recipe.seed + self.n_steps * job.chunk.n_layers
        job.step.share, job.step.rate = 1 / weight, self.rate
        if self.recipe.method == ADAM:  # whose moments start biased towards zero
            job.step.rate *= sqrt(1 - pow(job.step.beta_2, self.n_steps))
            job.step.rate /= 1 - pow(job.step.beta_1, self.n_steps)
        while at < batch.size:
            job.chunk.span = part_of(batch, at, self.chunk_rows)
            at += self.chunk_rows
            job.step.method = self.recipe.method if at >= batch.size else SUM
            if self.rows.columns != NULL:
                gather_sparse(job, &job.chunk, worker)
            worker.split(propagate_task, job, job.n_parts, cycles)
            worker.split(adjust_task, job, job.n_parts, cycles)
            for k in range(job.chunk.span.size):
                loss += job.chunk.losses[k]
        for k in range(job.n_parts):
            loss += job.step.alpha / 2 * job.squares[k]
        mean_loss[0] = loss / weight
        return 0
