"""Backpropagation and the optimisers' steps; `network.pxd` has the contract.

The steps are those of scikit-learn's SGD with momentum, and of Adam (Kingma and Ba).
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, M_LOG2E, log
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fastsvm._engine.hashing cimport avalanche
from fastsvm._engine.network cimport (
    ADAM, BLOCK, LOGISTIC, NESTEROV, RELU, SOFTMAX, SUM, TANH, Activation, Chunk, Layer, Lines,
    NetworkLoops, Step,
)
from fastsvm._engine.rows cimport FLOAT32, FLOAT64, Row, Rows, row_at

include "vector.pxi"
include "lanes.pxi"
include "matrices.pxi"

cdef enum:
    ENTRIES_AHEAD = 8  # of a sparse row, from a hint about their weights to its use
    VALUES_AHEAD = 512  # the row that is fetched lies two rows and about this many values on
    FETCHED_VALUES = 1024  # of that row; the processor follows a longer one by itself


cdef inline real* place(
    const Chunk* chunk, const Layer* layer, Py_ssize_t start, Py_ssize_t row
) noexcept nogil:
    return <real*>chunk.room + start + row * layer.stride


cdef inline Py_ssize_t vectors_in(const Layer* layer) noexcept nogil:
    return (layer.n_out + LANES - 1) // LANES


cdef inline vec exponential(vec x) noexcept nogil:
    cdef double limit = 125 if sizeof(real) == 4 else 1021  # the result stays a normal number
    return power_of_two(clip(x * splat(M_LOG2E), -limit, limit))


cdef inline vec activate(Activation activation, vec x, vec* slope) noexcept nogil:
    cdef vec one = splat(1)
    slope[0] = one
    if activation == RELU:
        x, slope[0] = vmax(splat(0), x), only_if(x, one)
    elif activation == LOGISTIC:
        x = one / (one + exponential(-x))
        slope[0] = x * (one - x)
    elif activation == TANH:
        x = one - splat(2) / (one + exponential(x + x))
        slope[0] = one - x * x
    return x


cdef inline void softmax(vec* line, const Layer* layer) noexcept nogil:
    cdef Py_ssize_t v, last = vectors_in(layer) - 1
    cdef vec inside = splat(<real>(layer.n_out - last * LANES)) - lane_numbers()
    cdef vec peak = if_positive(inside, line[last], splat(-INFINITY)), total = splat(0)
    for v in range(last):
        peak = vmax(peak, line[v])
    peak = spread_max(peak)
    for v in range(last + 1):
        line[v] = exponential(line[v] - peak)
        total += line[v] if v < last else only_if(inside, line[v])
    total = splat(1) / spread_sum(total)
    for v in range(last + 1):
        line[v] *= total


cdef inline void drop(
    real* outputs, real* slopes, uint32_t count, double dropout, uint32_t key
) noexcept nogil:
    """Zero the units that a hash of `key` picks, and scale up the others."""
    cdef uint32_t unit, limit = <uint32_t>(dropout * 4294967296.0)
    cdef real factor, gain = <real>(1 / (1 - dropout))
    for unit in range(count):
        factor = gain * <real>(avalanche(key + unit * <uint32_t>0x9e3779b9U) >= limit)
        outputs[unit] *= factor
        slopes[unit] *= factor


cdef void copy_rows(
    const Chunk* chunk, Py_ssize_t start, Py_ssize_t stop, char* scratch
) noexcept nogil:
    cdef Py_ssize_t r, k, i, soon, n_columns = chunk.layers[0].n_in
    cdef bint alike = (<Rows>chunk.rows).value_stride == sizeof(real) and (
        (<Rows>chunk.rows).value_type == (FLOAT32 if sizeof(real) == 4 else FLOAT64)
    )
    cdef real* out
    cdef Row row
    for r in range(start, stop):
        i, out = row_at(chunk.span, r), <real*>chunk.room + r * chunk.stride
        soon = row_at(chunk.span, min(r + 2 + VALUES_AHEAD // n_columns, stop - 1))
        (<Rows>chunk.rows).fetch(soon, FETCHED_VALUES)
        if alike:
            memcpy(
                out, (<Rows>chunk.rows).values + i * (<Rows>chunk.rows).row_stride,
                n_columns * sizeof(real),
            )
        else:
            row = (<Rows>chunk.rows).read(i, scratch)
            for k in range(n_columns):
                out[k] = <real>row.values[k]


cdef inline Strided inputs_of(const Chunk* chunk, Py_ssize_t index, Py_ssize_t row) noexcept nogil:
    if index == 0:
        return Strided(<const real*>chunk.room + row * chunk.stride, chunk.stride, 1)
    cdef const Layer* below = chunk.layers + index - 1
    return Strided(place(chunk, below, below.outputs, row), below.stride, 1)


cdef void add_sparse_product(
    const Lines* a, Py_ssize_t first, Strided b, real* c, Py_ssize_t stride, Py_ssize_t n_rows,
    Py_ssize_t n_columns,
) noexcept nogil:
    """C += A B. A is the lines of `a` from `first` on, and the rows of `b` are contiguous."""
    cdef const real* line
    cdef vec value
    cdef Py_ssize_t r, k, j, last = a.starts[first + n_rows] - 1
    for r in range(n_rows):
        for k in range(a.starts[first + r], a.starts[first + r + 1]):
            line, value = b.first + a.places[k] * b.down, splat((<const real*>a.values)[k])
            j = 0
            while j < n_columns:
                prefetch(b.first + a.places[min(k + ENTRIES_AHEAD, last)] * b.down + j)
                store(c + j, madd(value, load_part(line + j, n_columns - j), load(c + j)))
                j += LANES
        c += stride


cdef void add_up(
    const Chunk* chunk, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop, vec* panel
) noexcept nogil:
    """A layer's sums: its bias, plus its inputs times its weights."""
    cdef const Layer* layer = chunk.layers + index
    cdef Strided weights = Strided(<const real*>layer.weights, layer.n_out, 1)
    cdef real* out = place(chunk, layer, layer.outputs, start)
    cdef Py_ssize_t r, v, n_rows = stop - start, n_out = layer.n_out, stride = layer.stride
    cdef vec bias
    for v in range(vectors_in(layer)):
        bias = load_part(<const real*>layer.bias + v * LANES, n_out - v * LANES)
        for r in range(n_rows):
            store(out + r * stride + v * LANES, bias)
    if index == 0 and chunk.by_row.starts != NULL:
        add_sparse_product(&chunk.by_row, start, weights, out, stride, n_rows, n_out)
    else:
        add_product(
            inputs_of(chunk, index, start), weights, out, stride, n_rows, layer.n_in, n_out, panel
        )


cdef void activate_rows(
    const Chunk* chunk, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Turn a layer's sums into its outputs. In training, a hidden layer keeps its slopes too."""
    cdef const Layer* layer = chunk.layers + index
    cdef Activation activation = layer.activation
    cdef bint sloped = chunk.losses != NULL and index < chunk.n_layers - 1
    cdef Py_ssize_t r, v, n_vectors = vectors_in(layer)
    cdef uint32_t key
    cdef vec* line
    cdef vec* slopes
    cdef vec slope
    for r in range(start, stop):
        line = <vec*>place(chunk, layer, layer.outputs, r)
        slopes = <vec*>place(chunk, layer, layer.slopes, r)
        if activation == SOFTMAX:
            softmax(line, layer)
            continue
        for v in range(n_vectors):
            line[v] = activate(activation, line[v], &slope)
            if sloped:
                slopes[v] = slope
        if sloped and chunk.dropout:
            key = avalanche(avalanche(chunk.seed + index) + row_at(chunk.span, r))
            drop(<real*>line, <real*>slopes, n_vectors * LANES, chunk.dropout, key)


cdef inline double surprise(double p) noexcept nogil:
    """-log(p), with scikit-learn's limits on p."""
    cdef double least = 1.0 / (<long long>1 << MANTISSA_BITS)
    return -log(least if p < least else 1 - least if p > 1 - least else p)


cdef void judge(const Chunk* chunk, Py_ssize_t r) noexcept nogil:
    """The loss of one row, and its slope at the last layer's sums."""
    cdef const Layer* layer = chunk.layers + chunk.n_layers - 1
    cdef const real* p = place(chunk, layer, layer.outputs, r)
    cdef real* delta = place(chunk, layer, layer.deltas, r)
    cdef Py_ssize_t k, i = row_at(chunk.span, r)
    cdef real weight = <real>chunk.weights[i]
    cdef double loss = 0
    cdef bint marked
    for k in range(vectors_in(layer)):
        (<vec*>delta)[k] = (<const vec*>p)[k] * splat(weight)
    if layer.activation == SOFTMAX:
        k = chunk.codes[i]
        loss, delta[k] = surprise(p[k]), (p[k] - 1) * weight
    else:
        for k in range(layer.n_out):
            marked = chunk.marks[i * layer.n_out + k] != 0
            loss += surprise(p[k] if marked else 1 - p[k])
            delta[k] = (p[k] - marked) * weight
    chunk.losses[r] = loss * chunk.weights[i]


cdef void backward(
    const Chunk* chunk, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop, vec* panel
) noexcept nogil:
    """The deltas of the layer below `index`."""
    cdef const Layer* layer = chunk.layers + index
    cdef const Layer* below = layer - 1
    cdef real* out = place(chunk, below, below.deltas, start)
    cdef const vec* slopes = <const vec*>place(chunk, below, below.slopes, start)
    cdef Py_ssize_t v, size = (stop - start) * below.stride
    memset(out, 0, size * sizeof(real))
    add_product(
        Strided(place(chunk, layer, layer.deltas, start), layer.stride, 1),
        Strided(<const real*>layer.weights, 1, layer.n_out),
        out, below.stride, stop - start, layer.n_out, layer.n_in, panel,
    )
    for v in range(size // LANES):
        (<vec*>out)[v] *= slopes[v]


cdef void propagate(
    const Chunk* chunk, Py_ssize_t start, Py_ssize_t stop, char* scratch
) noexcept nogil:
    cdef unsigned mode = flush_subnormals()
    cdef Py_ssize_t index, r
    if chunk.by_row.starts == NULL:
        copy_rows(chunk, start, stop, scratch + PANEL_BYTES)
    for index in range(chunk.n_layers):
        add_up(chunk, index, start, stop, <vec*>scratch)
        activate_rows(chunk, index, start, stop)
    if chunk.losses != NULL:
        for r in range(start, stop):
            judge(chunk, r)
        for index in range(chunk.n_layers - 1, 0, -1):
            backward(chunk, index, start, stop, <vec*>scratch)
    restore_subnormals(mode)


cdef inline vec step_part(
    const Step* step, const real* gradient, real* weights, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """Step up to a vector of weights, from parameter `at` on; returns them as they were."""
    cdef real* total = <real*>step.total + at
    cdef real* first = <real*>step.first_moments + at
    cdef real* second = <real*>step.second_moments + at
    cdef vec m, v, change, w = load_part(weights, count), g = load_part(gradient, count)
    cdef vec rate = splat(<real>step.rate), beta_1 = splat(<real>step.beta_1)
    if step.total != NULL:
        g += load_part(total, count)
        store_part(total, g if step.method == SUM else splat(0), count)
    if step.method == SUM:
        return w
    g = madd(splat(<real>step.alpha), w, g) * splat(<real>step.share)
    if step.method == ADAM:
        m = madd(beta_1, load_part(first, count), splat(<real>(1 - step.beta_1)) * g)
        v = splat(<real>step.beta_2) * load_part(second, count)
        v = madd(splat(<real>(1 - step.beta_2)) * g, g, v)
        store_part(second, v, count)
        change = -rate * m / (vsqrt(v) + splat(<real>step.epsilon))
    else:
        change = m = beta_1 * load_part(first, count) - rate * g
        if step.method == NESTEROV:
            change = beta_1 * m - rate * g
    store_part(first, m, count)
    store_part(weights, w + change, count)
    return w


cdef double step_block(
    Step step, const real* gradient, real* weights, Py_ssize_t at, Py_ssize_t size
) noexcept nogil:
    cdef vec w, squares = splat(0)
    cdef Py_ssize_t k = 0
    while k + LANES <= size:
        w = step_part(&step, gradient + k, weights + k, at + k, LANES)
        squares = madd(w, w, squares)
        k += LANES
    w = step_part(&step, gradient + k, weights + k, at + k, size - k)
    return lane(spread_sum(madd(w, w, squares)), 0)


cdef double adjust(
    const Chunk* chunk, const Step* step, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop,
    char* scratch,
) noexcept nogil:
    cdef unsigned mode = flush_subnormals()
    cdef const Layer* layer = chunk.layers + index
    cdef real* gradient = <real*>(scratch + PANEL_BYTES)
    cdef Strided deltas = Strided(place(chunk, layer, layer.deltas, 0), layer.stride, 1)
    cdef Strided inputs = inputs_of(chunk, index, 0)
    cdef Py_ssize_t r, v, count, n_out = layer.n_out, stride = layer.stride, depth = chunk.span.size
    cdef Py_ssize_t n_vectors = vectors_in(layer)
    cdef Step unpenalised = step[0]
    cdef double squares = 0
    cdef real one = 1
    while start < min(stop, layer.n_in):
        count = min(<Py_ssize_t>BLOCK, min(stop, layer.n_in) - start)
        memset(gradient, 0, count * stride * sizeof(real))
        if index == 0 and chunk.by_column.starts != NULL:
            add_sparse_product(&chunk.by_column, start, deltas, gradient, stride, count, n_out)
        else:
            add_product(
                Strided(inputs.first + start, 1, inputs.down), deltas, gradient, stride, count,
                depth, n_out, NULL,
            )
        for r in range(1, count):  # close up the padding
            for v in range(n_vectors):
                store(gradient + r * n_out + v * LANES, load(gradient + r * stride + v * LANES))
        squares += step_block(
            step[0], gradient, <real*>layer.weights + start * n_out, layer.first + start * n_out,
            count * n_out,
        )
        start += count
    if start < stop:
        unpenalised.alpha = 0
        memset(gradient, 0, stride * sizeof(real))
        add_product(Strided(&one, 0, 0), deltas, gradient, stride, 1, depth, n_out, NULL)
        step_block(unpenalised, gradient, <real*>layer.bias, layer.first + start * n_out, n_out)
    restore_subnormals(mode)
    return squares


cdef NetworkLoops table = NetworkLoops(propagate=propagate, adjust=adjust)
TABLE = PyCapsule_New(&table, "Loops", NULL)
