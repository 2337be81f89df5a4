# The problem that every kernel machine reduces to:
#
#     minimise ½ βᵀKβ - pᵀβ   subject to   low <= β <= high,   Σβ fixed at its starting value.
#
# There are one or two variables for each row of K (two in regression): variable v belongs to
# row v mod n_rows. With two sides, the variables that may be negative and the others each keep
# their own sum. Writing g = p - Kβ, the gap of a side is the largest g that may rise minus the
# smallest g that may fall, and β is optimal when no gap is positive.

from libc.math cimport INFINITY

cdef struct Problem:
    Py_ssize_t n_rows
    Py_ssize_t n_variables
    int n_sides
    const double* p
    const double* low
    const double* high
    double* beta
    double* f  # Kβ by row; up to date on the active rows only
    int* active  # rows, ascending
    Py_ssize_t n_active

# The extremes of g over some variables, by side.
cdef struct Extremes:
    double top[2]
    double bottom[2]


cdef inline Problem pose(
    Py_ssize_t n_rows, Py_ssize_t n_variables, int n_sides,
    const double* p, const double* low, const double* high, double* beta,
) noexcept nogil:
    """A problem without the parts that its solver supplies."""
    return Problem(n_rows, n_variables, n_sides, p, low, high, beta, NULL, NULL, 0)


cdef inline Py_ssize_t row_of(const Problem* problem, Py_ssize_t v) noexcept nogil:
    return v if v < problem.n_rows else v - problem.n_rows


cdef inline int side_of(const Problem* problem, Py_ssize_t v) noexcept nogil:
    return problem.n_sides == 2 and problem.low[v] < 0


cdef inline double slope_of(const Problem* problem, Py_ssize_t v) noexcept nogil:
    return problem.p[v] - problem.f[row_of(problem, v)]


cdef inline double rising_slope(const Problem* problem, Py_ssize_t v) noexcept nogil:
    """g if v may rise, else -inf."""
    cdef double[2] barriers = [-INFINITY, 0]  # a table, since this branch is unpredictable
    return slope_of(problem, v) + barriers[problem.beta[v] < problem.high[v]]


cdef inline double falling_slope(const Problem* problem, Py_ssize_t v) noexcept nogil:
    """g if v may fall, else +inf."""
    cdef double[2] barriers = [INFINITY, 0]
    return slope_of(problem, v) + barriers[problem.beta[v] > problem.low[v]]


cdef inline bint is_free(const Problem* problem, Py_ssize_t v) noexcept nogil:
    return (problem.low[v] < problem.beta[v]) & (problem.beta[v] < problem.high[v])


cdef inline double row_weight(const Problem* problem, Py_ssize_t row) noexcept nogil:
    """The sum of a row's variables."""
    if problem.n_variables == problem.n_rows:
        return problem.beta[row]
    return problem.beta[row] + problem.beta[row + problem.n_rows]


cdef inline Py_ssize_t list_support(
    const Problem* problem, int* rows, double* weights
) noexcept nogil:
    """List and count the rows with non-zero weight. The lists need room for one more."""
    cdef Py_ssize_t row, count = 0
    for row in range(problem.n_rows):
        rows[count], weights[count] = <int>row, row_weight(problem, row)
        count += weights[count] != 0
    return count


cdef inline Py_ssize_t n_active_variables(const Problem* problem) noexcept nogil:
    return problem.n_active if problem.n_variables == problem.n_rows else 2 * problem.n_active


cdef inline Py_ssize_t active_variable(const Problem* problem, Py_ssize_t k) noexcept nogil:
    if k < problem.n_active:
        return problem.active[k]
    return problem.active[k - problem.n_active] + problem.n_rows


cdef inline Extremes no_extremes() noexcept nogil:
    cdef Extremes extremes
    extremes.top[0] = extremes.top[1] = -INFINITY
    extremes.bottom[0] = extremes.bottom[1] = INFINITY
    return extremes


cdef inline double gap_of(const Extremes* extremes) noexcept nogil:
    return max(extremes.top[0] - extremes.bottom[0], extremes.top[1] - extremes.bottom[1])


cdef inline double middle_of(const Extremes* extremes, int side) noexcept nogil:
    cdef double top = extremes.top[side], bottom = extremes.bottom[side]
    if top == -INFINITY:
        return 0 if bottom == INFINITY else bottom
    return top if bottom == INFINITY else 0.5 * (top + bottom)
