# Rough seconds on one core, by which the linear solvers choose among their methods.

cdef enum:
    AMPLE_ROWS_PER_COLUMN = 200  # such a sample needs no conjugate gradients
    GRAM_BYTES = 1 << 28  # for all Gram matrices, unless a float32 copy of X would take more


cdef class Pace:
    cdef Py_ssize_t n_rows, n_columns
    cdef double n_entries
    cdef double call  # what a pass takes beside its rows and weights
    cdef double row  # in a pass with one vector
    cdef double gram_row

    # To multiply a share of the rows by `width` vectors.
    cdef double pass_seconds(self, Py_ssize_t width, double share) noexcept
    # Rows for each of `count` Gram matrices.
    cpdef Py_ssize_t sample_size(self, Py_ssize_t count) except -1
    # To form and factorise `count` Gram matrices of `n_rows` or a sample; ∞ if they do not fit.
    cdef double gram_seconds(self, Py_ssize_t count, double n_rows) except -1


# Whether so many cycles of coordinate descent on `side` lines of a `length`, with these entries in
# all, take longer than on the factor of their Gram matrix, and forming that.
cdef bint gram_pays(double side, double length, double n_entries, double cycles) except -1


# What a row adds to the time of a Gram matrix, if all its columns are multiplied ...
cdef inline double dense_row_seconds(double n_columns) noexcept nogil:
    return n_columns * (n_columns * 1.1e-11 + 5e-10)


# ... or only its entries.
cdef inline double sparse_row_seconds(double n_entries) noexcept nogil:
    return n_entries * (n_entries * 2.5e-10 + 2.5e-9)


cdef inline double factor_seconds(double side) noexcept nogil:
    """To make room for a Gram matrix, and to factorise it."""
    return side * side * (side * 5e-12 + 3e-9)
