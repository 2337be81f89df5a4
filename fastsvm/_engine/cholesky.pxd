# Cholesky factors RᵀR of symmetric matrices, held as upper triangles by rows.
#
# LAPACK would need its threads held back, which wakes them in a forked process; it cannot be
# interrupted; and it leaves AVX-512 unused on some processors.

from fastsvm._engine.square cimport Triangle
from fastsvm._engine.team cimport Worker


# Put R in place of the matrix. Returns whether every pivot was above `floor`. `worker` may be None.
cdef int factorise(Triangle matrix, double floor, Worker worker) except -1 nogil
# x = R⁻ᵀ x
cdef void solve_forwards(Triangle R, double* x) noexcept nogil
# x = R⁻¹ x
cdef void solve_backwards(Triangle R, double* x) noexcept nogil
