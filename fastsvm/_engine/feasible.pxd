# Move `beta` to a nearby point of the box that sums to `total`, which the box must allow.
# Few variables leave their bounds, since each free one takes a place in the pool.
cdef void make_feasible(
    double* beta, const double* low, const double* high, Py_ssize_t size, double total
) noexcept nogil
