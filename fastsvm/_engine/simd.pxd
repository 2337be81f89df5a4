# The hot loops, as a table of functions for each precision. `loops/loops.pyx` is compiled once
# per instruction set and precision; `void*` below points at numbers of the table's precision.

from fastsvm._engine.rows cimport Row, Span

cdef enum:
    TILE = 48  # sources in a tile: with a panel of targets, 12 KB at most
    MAX_PANEL = 64  # the widest panel of any build
    # Terms summed in the table's precision before each widening. With more, the rounding of a
    # sum of like signs outgrows the error of the kernel values.
    TERMS_AT_ONCE = 8
    GRID_TERMS = 2  # numbers that stand before a row's levels; see `loops/grid.pxi`

cdef enum Precision:
    SINGLE
    DOUBLE

cdef enum Shape:
    POLYNOMIAL  # (slope P + shift) ** degree, with P the inner product of packed rows
    GAUSSIAN  # 2 ** (slope P), with P minus half the squared distance
    SIGMOID  # tanh(slope P + shift)

# Values that are a whole number of steps, from 0 to 255, above `origin`.
cdef struct Grid:
    double origin
    double inverse_step  # 0 if there is no grid
    double squared_step  # after scaling
    # A value counts as on its level if it is within slack (level + base) steps.
    double slack
    double base

# How rows are packed, and how a kernel value follows from two packed rows. Columns that are
# often non-zero form the dense part; the other entries of a row form its sparse part.
cdef struct Formula:
    Py_ssize_t n_columns
    Py_ssize_t n_dense  # columns in the dense part
    Py_ssize_t width  # numbers that hold them: fewer on a grid
    Grid grid
    const Py_ssize_t* dense_columns  # by place
    const int* position  # by column: 1 + its place in the dense part, or 0; NULL if all dense
    const double* centre  # by place: subtracted from the dense part
    double scale  # multiplies every value, to keep it in single-precision range
    bint differences  # sum squared differences of dense parts, where products would cancel
    bint raw  # stop at P
    Shape shape
    double slope
    double shift
    Py_ssize_t degree

cdef struct Packed:
    void* dense  # `width` numbers a row, then a vector of padding
    Py_ssize_t* starts  # of each row's sparse part, and the end of the last
    int* columns
    void* values
    void* offsets  # by row: its own term of P under GAUSSIAN
    double* norms  # by row: its squared length, or infinity if it is off the grid

# Up to `Loops.panel_size` packed rows, column by column, so that each row has a lane.
cdef struct Panel:
    Py_ssize_t size
    void* dense  # one line of lanes for each dense column, in whole vectors of lines
    void* sparse  # a line of zeros, then a line for each sparse column that occurs
    int* slots  # by column: its line of `sparse`; all zero between panels
    int* occupied  # the columns that have a line
    Py_ssize_t n_occupied
    void* offsets
    void* tile  # a line of kernel values for each source in hand

# Terms of one sum, padded with zeros.
cdef struct Group:
    double weights[<int>TERMS_AT_ONCE]
    int places[<int>TERMS_AT_ONCE]
    Py_ssize_t output

# A float32 or float64 matrix, with strides in bytes.
cdef struct Table:
    const char* values
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    Py_ssize_t itemsize

# The state of SMO on a pool; see `loops/steps.pxi`. Arrays are padded to whole vectors.
cdef struct Descent:
    Py_ssize_t size
    void** block  # kernel rows
    void* diagonal
    void* g
    void* rise[2]  # by side: 0 where a variable may rise, else -inf
    void* fall[2]  # by side: 0 where it may fall, else +inf
    double* beta
    double* low
    double* high
    int n_sides
    double flat  # curvature below this counts as this
    double target  # the gap to stop at
    bint converged

cdef struct Summary:
    double mean  # over all columns
    double scatter  # sum of squared deviations from the mean
    unsigned long long digest

cdef struct Loops:
    Precision precision
    Py_ssize_t itemsize
    Py_ssize_t lanes
    Py_ssize_t panel_size
    double roundoff

    Summary (*summarise)(Row row, Py_ssize_t n_columns) noexcept nogil
    # Fill in row `at`, whose `starts` are set.
    void (*pack)(const Formula* formula, Row row, Packed* out, Py_ssize_t at) noexcept nogil
    # w += weight row, and w . row; w holds the dense part, then the sparse part by column.
    void (*add_packed)(
        const Formula* formula, const Packed* packed, Py_ssize_t row, double weight, double* w
    ) noexcept nogil
    double (*dot_packed)(
        const Formula* formula, const Packed* packed, Py_ssize_t row, const double* w
    ) noexcept nogil

    void (*fill_panel)(
        const Formula* formula, const Packed* packed, Span rows, Panel* panel
    ) noexcept nogil
    # Kernel values of up to TILE sources.
    void (*fill_tile)(
        const Formula* formula, const Packed* packed, Span sources, Panel* panel
    ) noexcept nogil
    void (*look_up_tile)(
        const Table* table, Span sources, Span targets, Panel* panel
    ) noexcept nogil
    # Turn a tile of P into kernel values.
    void (*finish_tile)(const Formula* formula, Py_ssize_t n_sources, Panel* panel) noexcept nogil
    # rows[s][offset:offset + size] = tile[s][:size]
    void (*store_tile)(
        const Panel* panel, Py_ssize_t n_sources, void** rows, Py_ssize_t offset
    ) noexcept nogil
    # sums[:size] += Σ weights[k] tile[lines[k]][:size]; `sums` has room for a whole line.
    void (*add_tile)(
        const Panel* panel, Span lines, const double* weights, double* sums
    ) noexcept nogil
    # sums[output] += Σ weights[k] values[places[k]] for each group, rounded as by `add_tile`
    void (*add_groups)(
        const Group* groups, Py_ssize_t count, const void* values, double* sums
    ) noexcept nogil

    # sums[:size] += Σ weights[k] rows[k][offset:offset + size]
    void (*add_rows)(
        void** rows, const double* weights, Py_ssize_t count,
        Py_ssize_t offset, Py_ssize_t size, double* sums,
    ) noexcept nogil
    # out[k] = the row made of `head` (of `split` numbers) and `tail`, at `picks[k]`
    void (*gather)(
        const void* head, const void* tail, Py_ssize_t split, Span picks, void* out
    ) noexcept nogil
    # rows[i][j] = rows[j][i] for `first` <= i < `last` and `start` <= j < `stop`
    void (*mirror)(
        void** rows, Py_ssize_t first, Py_ssize_t last, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil

    # out[k] = 1 / (1 + exp(-logits[k]))
    void (*logistic)(const void* logits, Py_ssize_t size, void* out) noexcept nogil

    # Take at most `limit` steps, and return how many.
    Py_ssize_t (*descend)(Descent* state, Py_ssize_t limit) noexcept nogil

cdef const Loops* loops_for(Precision precision) noexcept nogil
# What the capsule `TABLE` of `loops/<family>.pyx` points at, in the build for this processor.
cdef const void* import_table(str family, int bits) except NULL


cdef inline bint has_grid(const Formula* formula) noexcept nogil:
    return formula.grid.inverse_step != 0


cdef inline Py_ssize_t place_of(const Formula* formula, Py_ssize_t column) noexcept nogil:
    """The place of a column in the dense part, or -1."""
    return column if formula.position == NULL else formula.position[column] - 1


cdef inline double get_number(const Loops* loops, const void* array, Py_ssize_t k) noexcept nogil:
    return (<const float*>array)[k] if loops.itemsize == 4 else (<const double*>array)[k]


cdef inline void set_number(
    const Loops* loops, void* array, Py_ssize_t k, double value
) noexcept nogil:
    if loops.itemsize == 4:
        (<float*>array)[k] = <float>value
    else:
        (<double*>array)[k] = value
