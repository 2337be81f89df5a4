"""Read access to the caller's matrix: dense with any strides, or canonical CSR."""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from fastsvm._engine.memory cimport LINE
from fastsvm._engine.platform cimport prefetch

ctypedef fused number:
    double
    float
    int64_t
    int32_t
    int16_t
    uint8_t

# The dtypes that are read in place, as NumPy spells them.
NUMBERS = {"f8": FLOAT64, "f4": FLOAT32, "i8": INT64, "i4": INT32, "i2": INT16, "u1": UINT8}


cdef const char* address(array) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef const char* start = <const char*>view.buf
    PyBuffer_Release(&view)
    return start


cdef inline void widen(
    const number* first, Py_ssize_t stride, Py_ssize_t size, double* out
) noexcept nogil:
    cdef Py_ssize_t k
    if stride == sizeof(number):
        for k in range(size):
            out[k] = first[k]
    else:
        for k in range(size):
            out[k] = (<const number*>(<const char*>first + k * stride))[0]


cdef inline void fetch_bytes(const char* first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // LINE + 1):
        prefetch(first + line * LINE)


@cython.final
cdef class Rows:
    """A view of `matrix`, which must have passed through `fastsvm._input.as_matrix`."""

    def __cinit__(self, matrix):
        cdef Py_ssize_t row
        self.matrix = matrix
        self.n_rows, self.n_columns = matrix.shape
        self.value_type = NUMBERS[matrix.dtype.str[1:]]
        if hasattr(matrix, "indptr"):
            self.values, self.value_stride = address(matrix.data), matrix.data.strides[0]
            self.columns, self.wide_columns = address(matrix.indices), matrix.indices.itemsize == 8
            self.starts, self.wide_starts = address(matrix.indptr), matrix.indptr.itemsize == 8
            for row in range(self.n_rows):
                self.longest = max(
                    self.longest,
                    index_at(self.starts, self.wide_starts, row + 1)
                    - index_at(self.starts, self.wide_starts, row),
                )
            self.mean_size = matrix.nnz / max(self.n_rows, 1.0)
        else:
            self.values = address(matrix)
            self.row_stride, self.value_stride = matrix.strides
            self.mean_size = self.longest = self.n_columns
        self.scratch_size = self.longest * (sizeof(double) + sizeof(int))
        self.in_place = self.value_type == FLOAT64 and self.value_stride == sizeof(double)

    cdef int* narrow_columns(self, Py_ssize_t start, Py_ssize_t size, char* scratch) noexcept nogil:
        cdef int* columns = <int*>(<double*>scratch + self.longest)
        cdef Py_ssize_t k
        for k in range(size):
            columns[k] = <int>(<const int64_t*>self.columns)[start + k]
        return columns

    cdef void widen_values(self, const char* first, Py_ssize_t size, double* values) noexcept nogil:
        cdef Py_ssize_t stride = self.value_stride
        if self.value_type == FLOAT64:
            widen(<const double*>first, stride, size, values)
        elif self.value_type == FLOAT32:
            widen(<const float*>first, stride, size, values)
        elif self.value_type == INT64:
            widen(<const int64_t*>first, stride, size, values)
        elif self.value_type == INT32:
            widen(<const int32_t*>first, stride, size, values)
        elif self.value_type == INT16:
            widen(<const int16_t*>first, stride, size, values)
        else:
            widen(<const uint8_t*>first, stride, size, values)

    cdef void fetch(self, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t start, size = self.n_columns, index_size = 8 if self.wide_columns else 4
        cdef const char* first = self.values + row * self.row_stride
        if self.columns != NULL:
            start = index_at(self.starts, self.wide_starts, row)
            size = index_at(self.starts, self.wide_starts, row + 1) - start
            first = self.values + start * self.value_stride
            fetch_bytes(self.columns + start * index_size, min(size, count) * index_size)
        fetch_bytes(first, min(size, count) * min(self.value_stride, 8))
