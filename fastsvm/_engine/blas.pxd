# SciPy's BLAS and LAPACK, for symmetric matrices of `side` × `side` numbers in row-major order.
# Only the triangle on and above the diagonal is read or written.

from scipy.linalg.cython_blas cimport dtrsv
from scipy.linalg.cython_lapack cimport dpotrf


cdef inline bint factorise(double* matrix, int side) noexcept nogil:
    """Put the Cholesky factor in place of a matrix. Returns whether it was positive definite."""
    cdef int failure
    dpotrf("L", &side, matrix, &side, &failure)
    return failure == 0


cdef inline void solve_factored(double* factor, int side, double* x, int stride) noexcept nogil:
    """Divide x by the matrix that has this Cholesky factor."""
    dtrsv("L", "N", "N", &side, factor, &side, x, &stride)
    dtrsv("L", "T", "N", &side, factor, &side, x, &stride)
