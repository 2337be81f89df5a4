# Newton steps on the free variables, for problems so ill-conditioned that SMO crawls.
#
# With the other variables held, a step solves (K + λI) d = g subject to Σd = 0 on each side,
# and goes as far along d as the box allows. A variable that blocks the way is fixed at its
# bound and leaves the Cholesky factor R. λ just covers the rounding in K, so that along
# directions of no curvature the step runs on to the next bound.

from libc.math cimport hypot, sqrt
from libc.string cimport memmove

cdef enum:
    MAX_BLOCKED_STEPS = 300  # on one factor, after which SMO may free other variables

cdef struct Face:
    Py_ssize_t size
    Py_ssize_t stride
    Py_ssize_t* members  # places in the pool
    double* R  # upper triangle, by rows
    double* g
    double* d
    double* normal  # of each side's equality


cdef inline void subtract_multiple(
    double* values, const double* other, double factor, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        values[k] -= factor * other[k]


cdef inline int side_in(const Descent* state, Py_ssize_t k) noexcept nogil:
    return state.n_sides == 2 and state.low[k] < 0


cdef bint factorise(const Descent* state, Face* face, double ridge) noexcept nogil:
    """RᵀR = K + λI on the face; false if that is not positive definite."""
    cdef Py_ssize_t i, j, n = face.size
    cdef double* row
    cdef double* above
    cdef double inverse
    for i in range(n):
        row = face.R + i * face.stride
        for j in range(i, n):
            row[j] = (<const real*>state.block[face.members[i]])[face.members[j]]
        row[i] += ridge
        for j in range(i):
            above = face.R + j * face.stride + i
            subtract_multiple(row + i, above, above[0], n - i)
        if not row[i] > 0.1 * ridge:
            return False
        inverse = 1 / sqrt(row[i])
        for j in range(i, n):
            row[j] *= inverse
    return True


cdef void solve_forwards(const Face* face, double* x) noexcept nogil:
    cdef Py_ssize_t i
    cdef const double* diagonal
    for i in range(face.size):
        diagonal = face.R + i * (face.stride + 1)
        x[i] /= diagonal[0]
        subtract_multiple(x + i + 1, diagonal + 1, x[i], face.size - i - 1)


cdef void find_direction(const Descent* state, Face* face) noexcept nogil:
    cdef Py_ssize_t i, count, n = face.size
    cdef double* d = face.d
    cdef double* normal
    cdef const double* diagonal
    cdef double total, length, first_length = 0
    cdef int side
    memmove(d, face.g, n * sizeof(double))
    solve_forwards(face, d)
    for side in range(state.n_sides):  # in these coordinates, an equality is a projection
        normal = face.normal + side * face.stride
        for i in range(n):
            normal[i] = side_in(state, face.members[i]) == side
        solve_forwards(face, normal)
        if first_length > 0:
            subtract_multiple(normal, face.normal, dot(normal, face.normal, n) / first_length, n)
        length = first_length = dot(normal, normal, n)
        if length > 0:
            subtract_multiple(d, normal, dot(d, normal, n) / length, n)
    for i in range(n - 1, -1, -1):
        diagonal = face.R + i * (face.stride + 1)
        d[i] = (d[i] - dot(diagonal + 1, d + i + 1, n - i - 1)) / diagonal[0]
    for side in range(state.n_sides):  # remove what rounding left of Σd
        total, count = 0, 0
        for i in range(n):
            if side_in(state, face.members[i]) == side:
                total, count = total + d[i], count + 1
        for i in range(n):
            if side_in(state, face.members[i]) == side:
                d[i] -= total / count


cdef void remove_member(Face* face, Py_ssize_t gone) noexcept nogil:
    """Delete a column of R, and restore the triangle by plane rotations."""
    cdef Py_ssize_t i, j, first, n = face.size - 1
    cdef double* upper
    cdef double* lower
    cdef double length, c, s
    for i in range(n + 1):
        first = max(gone, i - 1)
        upper = face.R + i * face.stride + first
        memmove(upper, upper + 1, (n - first) * sizeof(double))
    for i in range(gone, n):
        face.members[i], face.g[i] = face.members[i + 1], face.g[i + 1]
        upper = face.R + i * face.stride
        lower = upper + face.stride
        length = hypot(upper[i], lower[i])
        c, s = upper[i] / length, lower[i] / length
        for j in range(i, n):
            upper[j], lower[j] = c * upper[j] + s * lower[j], c * lower[j] - s * upper[j]
    face.size = n


cdef bint step_on_face(Descent* state, Face* face, double ridge) noexcept nogil:
    """Take one step, and say whether a bound cut it short."""
    cdef Py_ssize_t i, k, blocker = -1
    cdef double room, length = 1
    find_direction(state, face)
    if not dot(face.d, face.d, face.size) < INFINITY:
        return False
    for i in range(face.size):
        k = face.members[i]
        room = (state.high[k] if face.d[i] > 0 else state.low[k]) - state.beta[k]
        if face.d[i] != 0 and room / face.d[i] < length:
            length, blocker = room / face.d[i], i
    for i in range(face.size):
        k = face.members[i]
        state.beta[k] = min(max(state.beta[k] + length * face.d[i], state.low[k]), state.high[k])
        face.g[i] += length * (ridge * face.d[i] - face.g[i])  # up to a constant on each side
    if blocker < 0:
        return False
    k = face.members[blocker]
    state.beta[k] = state.high[k] if face.d[blocker] > 0 else state.low[k]
    remove_member(face, blocker)
    return True


cdef void descend_face(Descent* state, Py_ssize_t n_free, double* scratch) noexcept nogil:
    cdef double* before = scratch
    cdef double* rest = scratch + state.size
    cdef Face face = Face(
        size=0, stride=n_free, members=<Py_ssize_t*>rest, g=rest + n_free, d=rest + 2 * n_free,
        normal=rest + 3 * n_free, R=rest + 5 * n_free,
    )
    cdef real* g = <real*>state.g
    cdef double amount, ridge = 0
    cdef Py_ssize_t j, k
    for k in range(state.size):
        before[k] = state.beta[k]
        if state.low[k] < state.beta[k] < state.high[k]:
            face.members[face.size], face.g[face.size] = k, g[k]
            face.size += 1
            ridge = max(ridge, (<const real*>state.diagonal)[k])
    ridge *= (8 + 4 * sqrt(n_free)) / (<long long>1 << MANTISSA_BITS)
    if not factorise(state, &face, ridge):
        ridge *= 30
        if not factorise(state, &face, ridge):
            return
    for k in range(MAX_BLOCKED_STEPS):
        if face.size < 2 or not step_on_face(state, &face, ridge):
            break
    for k in range(state.size):
        amount = state.beta[k] - before[k]
        if amount != 0:
            mark_bounds(state, side_in(state, k), k)
            for j in range(state.size):
                g[j] -= <real>(amount * (<const real*>state.block[k])[j])
