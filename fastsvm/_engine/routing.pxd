# Takes rows to their leaves. The arrays may come from a file, so a node is checked before use.

from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker

cdef struct Routes:
    Py_ssize_t n_nodes
    const Py_ssize_t* left  # negative at a leaf
    const Py_ssize_t* right
    const Py_ssize_t* columns
    const double* thresholds  # NaN for a categorical column
    const unsigned char* missing_left
    const Py_ssize_t* category_starts  # by node, and one more
    const int* categories  # those that go left, rising within a node
    Py_ssize_t n_categories

# Returns whether the rows may hold infinity, if it `inspects` them.
cdef int route(
    const Routes* routes, Rows rows, Py_ssize_t* leaves, bint inspects, Worker worker
) except -1 nogil
