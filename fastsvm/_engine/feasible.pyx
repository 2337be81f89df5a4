"""Feasible starting points."""

from libc.math cimport fabs

cdef double SNAP = 1 - 1e-13  # scaling leaves what was at a bound a rounding error short of it
cdef double ROUNDING = 1e-13  # of Σ|β|: a smaller excess is not worth freeing a variable for


cdef inline double clipped(double value, double low, double high) noexcept nogil:
    return high if value >= high * SNAP else low if value <= low * SNAP else value


cdef Py_ssize_t scattering_step(Py_ssize_t size) noexcept nogil:
    """A step near `size` over the golden ratio that visits every place."""
    cdef Py_ssize_t a, b, step = <Py_ssize_t>(0.618 * size)
    while True:
        step += 1
        a, b = size, step
        while b:
            a, b = b, a % b
        if a == 1:
            return step


cdef void make_feasible(
    double* beta, const double* low, const double* high, Py_ssize_t size, double total
) noexcept nogil:
    cdef double excess = -total, mass = fabs(total), room = 0, need, before
    cdef Py_ssize_t k, step, turn
    for k in range(size):
        beta[k] = clipped(beta[k], low[k], high[k])
        excess += beta[k]
        mass += fabs(beta[k])
    need = fabs(excess)
    if need <= ROUNDING * mass:
        return
    cdef const double* end = low if excess > 0 else high
    for k in range(size):
        if low[k] < beta[k] < high[k]:
            room += min(fabs(end[k] - beta[k]), need)
    if room > need:  # the free variables can share the change
        for k in range(size):
            if low[k] < beta[k] < high[k]:
                beta[k] -= min(fabs(end[k] - beta[k]), need) * (excess / room)
        return
    # Whole variables move in turn: first those in use, from all over the data, then the others.
    step, k = scattering_step(size), 0
    for turn in range(2 * size):
        if turn >= size or beta[k] != 0:
            before = beta[k]
            beta[k] = clipped(before - excess, low[k], high[k])
            excess -= before - beta[k]
            if fabs(excess) <= ROUNDING * mass:
                return
        k = (k + step) % size
