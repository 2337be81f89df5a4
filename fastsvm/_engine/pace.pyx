"""How long the steps of a linear solver take. The figures are from the `linear` contests."""

from libc.math cimport INFINITY

cdef double CALL_SECONDS = 2e-6
cdef double ROW_SECONDS = 1e-8
cdef double DENSE_ENTRY_SECONDS = 2.5e-10
cdef double SPARSE_ENTRY_SECONDS = 8e-10
cdef double WEIGHT_SECONDS = 5e-9  # the vector arithmetic around one pass, for each weight
# For each entry of a line: in a cycle of coordinate descent, and to copy it there.
cdef double DENSE_CYCLE_SECONDS = 2.5e-10
cdef double SPARSE_CYCLE_SECONDS = 8e-10
cdef double TRANSPOSING_SECONDS = 3e-9
cdef double TRIFLING_GRAM_SECONDS = 1.2e-4  # no sample is made smaller to save less than this

cdef enum:
    ROWS_PER_COLUMN = 8  # in a sample: conjugate gradients then gain a digit in three steps
    SPARED_PASSES = 6  # what the conjugate gradients after a small sample cost

MAX_GRAM_SIDE = 3000  # a factor takes one thread, and this one a fifth of a second


cdef bint gram_pays(double side, double length, double n_entries, double cycles) except -1:
    cdef double row = min(dense_row_seconds(side), sparse_row_seconds(n_entries / length))
    cdef double gram = 10 * CALL_SECONDS + length * row + 2 * factor_seconds(side)
    cdef double cycle = min(side * length * DENSE_CYCLE_SECONDS, n_entries * SPARSE_CYCLE_SECONDS)
    cdef double saved = n_entries * TRANSPOSING_SECONDS
    saved += cycles * (cycle - side * side * DENSE_CYCLE_SECONDS)
    return cycles > 0 and side <= MAX_GRAM_SIDE and gram < saved


cdef class Pace:
    """For a matrix whose rows answer after `latency` seconds."""

    def __cinit__(self, X, bint sparse, double latency=0):
        self.n_rows, self.n_columns = X.shape
        self.n_entries, self.call = X.size, CALL_SECONDS + latency
        self.row = ROW_SECONDS + self.n_entries / self.n_rows * (
            SPARSE_ENTRY_SECONDS if sparse else DENSE_ENTRY_SECONDS
        )
        self.gram_row = dense_row_seconds(self.n_columns)
        if sparse:
            self.gram_row = min(self.gram_row, sparse_row_seconds(self.n_entries / self.n_rows))
        self.gram_row += ROW_SECONDS

    cdef double pass_seconds(self, Py_ssize_t width, double share) noexcept:
        cdef double rows = share * self.n_rows * self.row * (1 + width / 12.0)
        return self.call + rows + self.n_columns * width * WEIGHT_SECONDS

    cpdef Py_ssize_t sample_size(self, Py_ssize_t count) except -1:
        cdef double one_pass = self.pass_seconds(count, 1) / count / self.gram_row
        cdef double trifle = TRIFLING_GRAM_SECONDS / self.gram_row
        cdef double ample = max(2 * AMPLE_ROWS_PER_COLUMN * self.n_columns, trifle)
        if min(ample, self.n_rows) < trifle + SPARED_PASSES * one_pass:
            return <Py_ssize_t>ample
        return <Py_ssize_t>max(ROWS_PER_COLUMN * self.n_columns, trifle + one_pass)

    cdef double gram_seconds(self, Py_ssize_t count, double n_rows) except -1:
        cdef double side = self.n_columns
        if side > MAX_GRAM_SIDE or 8 * count * side * side > max(GRAM_BYTES, 4 * self.n_entries):
            return INFINITY
        n_rows = min(n_rows, self.sample_size(count))
        return count * (CALL_SECONDS + n_rows * self.gram_row + factor_seconds(side))
