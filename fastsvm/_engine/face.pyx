"""Newton steps on the free variables of a pool.

With the other variables held, a step solves (K + λI) d = g subject to Σd = 0 on each side,
and goes as far along d as the box allows. A variable that blocks the way is fixed at its
bound and leaves the Cholesky factor R. λ just covers the rounding in K, so that along
directions of no curvature the step runs on to the next bound.
"""

from libc.math cimport INFINITY, hypot, sqrt
from libc.string cimport memmove, memset

from fastsvm._engine.cholesky cimport factorise, solve_backwards, solve_forwards
from fastsvm._engine.memory cimport LINE, carve
from fastsvm._engine.simd cimport get_number, set_number
from fastsvm._engine.square cimport Triangle, row_of, stride_for

cdef enum:
    MAX_BLOCKED_STEPS = 300  # on one factor, after which SMO may free other variables

cdef struct Face:
    Triangle R  # its side is the number of members
    Py_ssize_t* members  # places in the pool
    double* g
    double* d
    double* normals[2]  # of each side's equality


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(size):
        total += a[k] * b[k]
    return total


cdef inline void subtract_multiple(
    double* values, const double* other, double factor, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        values[k] -= factor * other[k]


cdef inline int side_in(const Descent* state, Py_ssize_t k) noexcept nogil:
    return state.n_sides == 2 and state.low[k] < 0


cdef int factorise_face(
    const Loops* loops, const Descent* state, Face* face, double ridge
) except -1 nogil:
    """RᵀR = K + λI on the face; false if that is not positive definite."""
    cdef Py_ssize_t i, j
    cdef double* row
    for i in range(face.R.side):
        row = <double*>memset(row_of(face.R, i), 0, face.R.stride * sizeof(double))
        for j in range(i, face.R.side):
            row[j] = get_number(loops, state.block[face.members[i]], face.members[j])
        row[i] += ridge
    return factorise(face.R, 0.1 * ridge, None)


cdef void find_direction(const Descent* state, Face* face) noexcept nogil:
    cdef Py_ssize_t i, count, n = face.R.side
    cdef double* d = face.d
    cdef double* normal
    cdef const double* first = face.normals[0]
    cdef double total, length, first_length = 0
    cdef int side
    memmove(d, face.g, n * sizeof(double))
    solve_forwards(face.R, d)
    for side in range(state.n_sides):  # in these coordinates, an equality is a projection
        normal = face.normals[side]
        for i in range(n):
            normal[i] = side_in(state, face.members[i]) == side
        solve_forwards(face.R, normal)
        if first_length > 0:
            subtract_multiple(normal, first, dot(normal, first, n) / first_length, n)
        length = first_length = dot(normal, normal, n)
        if length > 0:
            subtract_multiple(d, normal, dot(d, normal, n) / length, n)
    solve_backwards(face.R, d)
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
    cdef Py_ssize_t i, j, first, n = face.R.side - 1
    cdef double* upper
    cdef double* lower
    cdef double length, c, s
    for i in range(n + 1):
        first = max(gone, i - 1)
        upper = row_of(face.R, i) + first
        memmove(upper, upper + 1, (n - first) * sizeof(double))
    for i in range(gone, n):
        face.members[i], face.g[i] = face.members[i + 1], face.g[i + 1]
        upper, lower = row_of(face.R, i), row_of(face.R, i + 1)
        length = hypot(upper[i], lower[i])
        c, s = upper[i] / length, lower[i] / length
        for j in range(i, n):
            upper[j], lower[j] = c * upper[j] + s * lower[j], c * lower[j] - s * upper[j]
    face.R.side = n


cdef bint step_on_face(Descent* state, Face* face, double ridge) noexcept nogil:
    """Take one step, and say whether a bound cut it short."""
    cdef Py_ssize_t i, k, blocker = -1
    cdef double room, length = 1
    find_direction(state, face)
    if not dot(face.d, face.d, face.R.side) < INFINITY:
        return False
    for i in range(face.R.side):
        k = face.members[i]
        room = (state.high[k] if face.d[i] > 0 else state.low[k]) - state.beta[k]
        if face.d[i] != 0 and room / face.d[i] < length:
            length, blocker = room / face.d[i], i
    for i in range(face.R.side):
        k = face.members[i]
        state.beta[k] = min(max(state.beta[k] + length * face.d[i], state.low[k]), state.high[k])
        face.g[i] += length * (ridge * face.d[i] - face.g[i])  # up to a constant on each side
    if blocker < 0:
        return False
    k = face.members[blocker]
    state.beta[k] = state.high[k] if face.d[blocker] > 0 else state.low[k]
    remove_member(face, blocker)
    return True


cdef void settle(
    const Loops* loops, Descent* state, const double* before, double* changes
) noexcept nogil:
    """Bring SMO's g and marks up to date with the move from `before`."""
    cdef Py_ssize_t k
    cdef double amount
    cdef int side
    memset(changes, 0, state.size * sizeof(double))
    for k in range(state.size):
        amount, side = state.beta[k] - before[k], side_in(state, k)
        if amount != 0:
            loops.add_rows(state.block + k, &amount, 1, 0, state.size, changes)
            if state.beta[k] == state.high[k]:
                set_number(loops, state.rise[side], k, -INFINITY)
            if state.beta[k] == state.low[k]:
                set_number(loops, state.fall[side], k, INFINITY)
    for k in range(state.size):
        set_number(loops, state.g, k, get_number(loops, state.g, k) - changes[k])


cdef Py_ssize_t face_bytes(Py_ssize_t size, Py_ssize_t n_free) noexcept nogil:
    cdef Py_ssize_t numbers = n_free * (stride_for(n_free, sizeof(double)) + 5) + 2 * size
    return numbers * sizeof(double) + 7 * LINE


cdef int descend_face(
    const Loops* loops, Descent* state, Py_ssize_t n_free, char* scratch
) except -1 nogil:
    cdef Py_ssize_t k, _step
    cdef Py_ssize_t line = n_free * sizeof(double), stride = stride_for(n_free, sizeof(double))
    cdef double* before = <double*>carve(&scratch, state.size * sizeof(double))
    cdef double* changes = <double*>carve(&scratch, state.size * sizeof(double))
    cdef double ridge = 0
    cdef Face face
    face.R = Triangle(carve(&scratch, stride * line), 0, stride)
    face.members = <Py_ssize_t*>carve(&scratch, line)
    face.g, face.d = <double*>carve(&scratch, line), <double*>carve(&scratch, line)
    for k in range(2):
        face.normals[k] = <double*>carve(&scratch, line)
    for k in range(state.size):
        before[k] = state.beta[k]
        if state.low[k] < state.beta[k] < state.high[k]:
            face.members[face.R.side], face.g[face.R.side] = k, get_number(loops, state.g, k)
            face.R.side += 1
            ridge = max(ridge, get_number(loops, state.diagonal, k))
    ridge *= (16 + 8 * sqrt(n_free)) * loops.roundoff
    if not factorise_face(loops, state, &face, ridge):
        ridge *= 30
        if not factorise_face(loops, state, &face, ridge):
            return 0
    for _step in range(MAX_BLOCKED_STEPS):
        if face.R.side < 2 or not step_on_face(state, &face, ridge):
            break
    settle(loops, state, before, changes)
    return 0
