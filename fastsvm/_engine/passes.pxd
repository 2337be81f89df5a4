# Passes of linear models over all rows, shared out among a team. See `linear.pxd` for the layout.

from fastsvm._engine.linear cimport LinearLoops, Loss, Point, RowPass
from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker


cdef const LinearLoops* linear_loops() noexcept nogil
# The numbers of a C-contiguous float64 array that has so many, or NULL for None.
cdef double* numbers(array, Py_ssize_t n_rows, Py_ssize_t width) except? NULL
cdef char* row_scratch(Rows rows, Py_ssize_t width, Worker worker) except NULL nogil
cpdef lined_zeros(Py_ssize_t n_rows, Py_ssize_t width)

cpdef scores(Rows rows, W, intercepts, Worker worker, out=*)
cpdef moments(Rows rows, T, bint squares, Worker worker)
# The Hessian with the curvatures h, times the table V.
cdef curve(Rows rows, V, h, bint coupled, Worker worker)
# Visit every row. Returns the two lines of sums, with `n_sums` numbers each: 1, or the width.
cdef add_up(
    RowPass visit, const Loss* loss, Point point, Py_ssize_t n_rows, Py_ssize_t n_sums,
    Worker worker,
)
