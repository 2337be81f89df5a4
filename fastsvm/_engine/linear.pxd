# The hot loops of linear models, compiled once per instruction set from `loops/linear.pyx`.
#
# Several problems on the same rows sit side by side: every array here has `width` numbers for
# each row or column of the data. Scores take any width; the rest take 1, or a multiple of GROUP.
# For row i, z = x·w + b is its score, u the slope of its loss at z, and h the curvature.

from fastsvm._engine.rows cimport Row, Span

cdef enum:
    GROUP = 8  # doubles in a cache line
    HEIGHT = 4  # dense rows that share each load of the weights

cdef enum Kind:
    MARGIN  # hinge or, given targets, ε-insensitive; either may be squared
    LOGISTIC
    # These two are coupled: their columns are the classes of one problem.
    SOFTMAX
    WORST_RIVAL  # Crammer and Singer's hinge

cdef struct Loss:
    Kind kind
    bint squared
    double epsilon
    Py_ssize_t width
    const double* costs  # the factor of each loss, negated for a negative class; 0 for none
    const double* targets  # NULL unless this is regression

# For each row: t = x W + intercept, or else t = T[i]. Then t is written to T, or else multiplied
# by the row's Hessian if there is an h. Rows whose t is sure to be zero are never read.
cdef struct Sweep:
    void* rows
    Py_ssize_t width
    const double* W
    const double* intercept
    double* T
    const double* h
    bint coupled  # the Hessian is diag(h) - h hᵀ / Σh, not diag(h)
    double* sums  # += x tᵀ, with Σt in a last row; or NULL
    double* squares  # the same for the squares of x, but for the last row

# The scores z + step dz. A hinge is smoothed over `smoothing` units of score around the slopes
# `anchor`, which gives its augmented Lagrangian. `dz` and `anchor` may be NULL.
cdef struct Point:
    const double* z
    const double* dz
    const double* step  # at least GROUP numbers, as for `smoothing`
    const double* anchor
    const double* smoothing
    double* u
    double* h

# `sums` are two lines of max(width, GROUP) numbers. With a width of 1, each line must be added up.
ctypedef void (*RowPass)(
    const Loss* loss, const Point* point, Span span, double* sums
) noexcept nogil

# Dual coordinate ascent keeps W = -Σ x uᵀ, with the intercept in a last row.
cdef struct Ascent:
    void* rows
    Loss loss
    double* W
    double* U
    double* norms  # by row: its squared length, or -1 until its first visit
    double stiffness  # the squared value of the constant column that stands for the intercept
    # These two have at least GROUP numbers.
    double* gaps  # += each visited row's share of the duality gap, roughly
    const double* scales  # what a gap counts for in each column
    double trifle  # a visit to a row whose gaps count for no more is idle
    unsigned char* idle  # by row: idle visits in a row, up to a limit
    double* scratch  # 4 max(width, GROUP) numbers

# `scratch` is for HEIGHT rows, each of `scratch_size` bytes, and then HEIGHT + 1 lines of scores.
cdef struct LinearLoops:
    void (*sweep)(const Sweep* job, Span span, char* scratch) noexcept nogil
    # Σ scales (row - centre)², which is `empty` for a row of zeros.
    double (*distance)(
        Row row, const double* centre, const double* scales, double empty
    ) noexcept nogil
    double (*square)(Row row) noexcept nogil  # of its length
    RowPass derive  # sets u and h, and adds up the first and second derivatives along dz
    RowPass assess  # adds up the loss at z and, unless u is NULL, the gap in Fenchel's inequality
    RowPass move  # sets u = z + step dz
    RowPass diagonals  # sets u to the diagonal of each coupled Hessian, whose curvatures are z
    RowPass add_sizes  # adds up |z|, and z
    RowPass count_positive  # in z
    void (*ascend)(Ascent* state, Span span, char* scratch) noexcept nogil
    # One cycle of coordinate descent; see `lasso.pyx`.
    double (*shrink)(const Lasso* job, Span span) noexcept nogil

# ½ |Aᵀ(w - w₀)|² + gᵀ(w - w₀) + Σ l1 |w| + ½ Σ l2 (w - w₀)², with a row of A for each variable.
cdef struct Lasso:
    const Row* A
    const double* g
    const double* l1
    const double* l2
    const double* norms  # of the rows of A, squared
    const double* start  # w₀
    double* w
    double* residual  # Aᵀ(w - w₀)
