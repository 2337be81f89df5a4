# A kernel's rows divided into districts, so that sums can skip the values that vanish.
# Read-only once built, by `svm/_districts.py`.

from fastsvm._engine.kernels cimport Kernel
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker

cdef enum:
    N_DISTRICTS = 256


cdef class Districts:
    cdef Kernel kernel
    cdef const unsigned char[::1] homes  # by row: its district
    cdef const unsigned char[:, :, ::1] near  # by precision and two districts: whether values count

    # As `Kernel.accumulate`, without the values between districts that are not near.
    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil
    cdef void sort(self, Span span, int* rows, int* places, Py_ssize_t* starts) noexcept nogil
