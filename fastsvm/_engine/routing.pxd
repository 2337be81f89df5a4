# Takes rows to their leaves. The arrays may come from a file, so each step checks what it reads.

from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker

cdef struct Routes:
    Py_ssize_t n_nodes
    const Py_ssize_t* children[2]  # a leaf's left child is negative
    const Py_ssize_t* columns
    const double* thresholds  # NaN for a categorical column
    const unsigned char* missing_left
    const Py_ssize_t* category_starts  # by node, and one more
    const int* categories  # those that go left, rising within a node
    Py_ssize_t n_categories

cdef int route(
    const Routes* routes, Rows rows, Py_ssize_t* leaves, Worker worker
) except -1 nogil
