"""Run a network over rows, on a team of threads; `network.pxd` describes the work."""

from libc.math cimport pow, sqrt
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require, span_of
from fastsvm._engine.memory cimport LINE, Block, carve, release, reserve, round_up
from fastsvm._engine.rows cimport Row, Rows, address, part_of, row_at
from fastsvm._engine.simd cimport import_table
from fastsvm._engine.team cimport PANEL_DENSE, PANEL_SPARSE, ROW_SCRATCH, Worker

import numpy as np

cdef enum:
    MAX_CHUNK = 512  # rows
    PREDICTED_AT_ONCE = 96
    MIN_PART = 12  # rows for a thread

cdef double MAX_CHUNK_PRODUCTS = 2e10  # some tenths of a second, between looks at Ctrl-C
cdef const NetworkLoops* single_loops = <const NetworkLoops*>import_table("layers", 32)
cdef const NetworkLoops* double_loops = <const NetworkLoops*>import_table("layers", 64)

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


cdef inline Lines carve_lines(char** cursor, Py_ssize_t n_lines, Py_ssize_t size) noexcept nogil:
    cdef Lines lines
    lines.starts = <Py_ssize_t*>carve(cursor, (n_lines + 2) * sizeof(Py_ssize_t))
    lines.places = <int*>carve(cursor, size * sizeof(int))
    lines.values = carve(cursor, size * sizeof(double))
    return lines


cdef int gather_sparse(const Job* job, Chunk* chunk, Worker worker) except -1 nogil:
    """Copy a chunk's rows, and sort them by column too if they are for training."""
    cdef char* scratch = scratch_of(job, worker)
    cdef Py_ssize_t r, k, size = 0, n_rows = chunk.span.size
    cdef Py_ssize_t n_columns = chunk.layers[0].n_in if chunk.losses != NULL else 0
    cdef Row row
    for r in range(n_rows):
        size += (<Rows>chunk.rows).read(row_at(chunk.span, r), scratch).size
    cdef char* cursor = reserve(
        &worker.scratch[<int>PANEL_SPARSE], 24 * size + 8 * (n_rows + n_columns) + 8 * LINE
    )
    chunk.by_row = carve_lines(&cursor, n_rows, size)
    chunk.by_column = carve_lines(&cursor, n_columns, size)
    cdef Py_ssize_t* starts = chunk.by_row.starts
    cdef Py_ssize_t* ends = chunk.by_column.starts + 1  # of what each column has so far
    starts[0] = 0
    for r in range(n_rows):
        row = (<Rows>chunk.rows).read(row_at(chunk.span, r), scratch)
        for k in range(row.size):
            put(job, &chunk.by_row, starts[r] + k, row.columns[k], row.values[k])
        starts[r + 1] = starts[r] + row.size
    if n_columns:
        memset(ends - 1, 0, (n_columns + 2) * sizeof(Py_ssize_t))
        for k in range(size):
            ends[chunk.by_row.places[k] + 1] += 1
        for k in range(n_columns):
            ends[k + 1] += ends[k]
        for r in range(n_rows):
            row = (<Rows>chunk.rows).read(row_at(chunk.span, r), scratch)
            for k in range(row.size):
                put(job, &chunk.by_column, ends[row.columns[k]], r, row.values[k])
                ends[row.columns[k]] += 1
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
    """Where a part of `size` things starts; whole tiles are six high."""
    return size if part == job.n_parts else min(size, (size * part // job.n_parts + 3) // 6 * 6)


cdef int propagate_task(void* context, Py_ssize_t part, Worker worker) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t size = job.chunk.span.size
    if border(job, size, part) < border(job, size, part + 1):
        job.loops.propagate(
            &job.chunk, border(job, size, part), border(job, size, part + 1),
            scratch_of(job, worker),
        )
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
    cdef Py_ssize_t n_layers, n_parameters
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
        out = np.empty((span.size, self.arrays[self.n_layers - 1][1].size), self.dtype)
        try:
            job = self.plan(rows, min(span.size, <Py_ssize_t>PREDICTED_AT_ONCE), False, &memory)
            job.chunk.span, job.out = span, <char*>address(out)
            with nogil:
                worker.split(
                    predict_task, &job, (span.size + PREDICTED_AT_ONCE - 1) // PREDICTED_AT_ONCE,
                    span.size * (self.n_parameters / 16.0),
                )
        finally:
            release(&memory)
        return out

    def train(
        self, Rows rows not None, targets, const double[::1] weights, const int[::1] order,
        Worker worker not None, *, Py_ssize_t batch_size, Method method, state, double alpha=0,
        double rate=0, double beta_1=0, double beta_2=0, double epsilon=0, Py_ssize_t n_steps=0,
        double dropout=0, unsigned int seed=0,
    ):
        """Take a step for each batch of the rows `order`, after `n_steps` earlier ones.

        `targets` are codes under softmax, else a byte for each row and output. `state` has a row
        of parameters for each moment, or for the total under SUM. Returns the mean loss of the
        batches, and the number of rows that there was time for.
        """
        cdef Span batch, span = span_of(order, rows.n_rows)
        cdef Py_ssize_t k, at, done = 0, n_out = self.arrays[self.n_layers - 1][1].size
        cdef const int[::1] codes
        cdef const unsigned char[:, ::1] marks
        require(weights.shape[0] == len(targets) == rows.n_rows, "Lengths differ.")
        require(batch_size > 0 < span.size and 0 <= dropout < 1, "Wrong batches.")
        require(
            state.shape == (1 + (method == ADAM), self.n_parameters) and state.dtype == self.dtype
            and state.flags.carray, "The optimiser's state is for another network.",
        )
        cdef Py_ssize_t n_rows = min(batch_size, span.size, <Py_ssize_t>MAX_CHUNK)
        n_rows = min(n_rows, MIN_PART + <Py_ssize_t>(MAX_CHUNK_PRODUCTS / self.n_parameters))
        total = None
        if method == SUM or min(batch_size, span.size) > n_rows:
            total = state if method == SUM else np.zeros(self.n_parameters, self.dtype)
        cdef double[::1] sums = np.empty(n_rows + worker.team.size)
        cdef double loss, weight, all_losses = 0, cycles = n_rows * (self.n_parameters / 16.0)
        cdef Block memory = Block(NULL, 0, NULL, 0)
        cdef Job job
        try:
            job = self.plan(rows, n_rows, True, &memory)
            if self.output == SOFTMAX:
                codes = targets
                job.chunk.codes = span_of(codes, n_out).ids
            else:
                marks = targets
                require(marks.shape[1] == n_out, "One mark for each output.")
                job.chunk.marks = &marks[0, 0]
            job.chunk.room = reserve(&worker.scratch[<int>PANEL_DENSE], job.room_bytes)
            job.chunk.weights, job.chunk.losses, job.chunk.dropout = &weights[0], &sums[0], dropout
            job.n_parts, job.squares = worker.team.size, &sums[n_rows]
            job.step = Step(method, rate, beta_1, beta_2, epsilon, alpha, 1, NULL, NULL, NULL)
            job.step.first_moments = <void*>address(state)
            job.step.second_moments = <void*>address(state[len(state) - 1])
            if total is not None:
                job.step.total = <void*>address(total)
            with nogil:
                while done < span.size and not (done and worker.out_of_time()):
                    batch, loss, weight, at = part_of(span, done, batch_size), 0, 0, 0
                    n_steps += 1
                    for k in range(batch.size):
                        weight += weights[batch.ids[k]]
                    job.step.share, job.chunk.seed = 1 / weight, seed + n_steps * self.n_layers
                    if method == ADAM:
                        job.step.rate = rate * sqrt(1 - pow(beta_2, n_steps))
                        job.step.rate /= 1 - pow(beta_1, n_steps)
                    while at < batch.size:
                        job.chunk.span = part_of(batch, at, n_rows)
                        at += n_rows
                        job.step.method = method if at >= batch.size else SUM
                        if rows.columns != NULL:
                            gather_sparse(&job, &job.chunk, worker)
                        worker.split(propagate_task, &job, job.n_parts, cycles)
                        worker.split(adjust_task, &job, job.n_parts, cycles)
                        for k in range(job.chunk.span.size):
                            loss += job.chunk.losses[k]
                    for k in range(job.n_parts):
                        loss += alpha / 2 * job.squares[k]
                    all_losses += loss / weight * batch.size
                    done += batch.size
        finally:
            release(&memory)
        return all_losses / done, done
