# Grows a tree a node at a time. Threads may work on different nodes at once.
#
# A node is open if it has a cut but no children yet. The grower owns every node.

from libc.stdint cimport uint16_t, uint64_t

from fastsvm._engine.columns cimport Columns
from fastsvm._engine.memory cimport Block
from fastsvm._engine.nodes cimport Node, Shared
from fastsvm._engine.rows cimport Span
from fastsvm._engine.team cimport Worker


cdef class Grower:
    # For the caller to set, with the rules in `shared`; the arrays stay the caller's.
    cdef Columns columns
    cdef Shared shared
    cdef const uint16_t* labels  # by output, then by row of the matrix
    cdef const double* weights  # by row of the matrix; NULL if all are 1
    cdef bint whole  # whether the weights are integers whose sum float64 holds exactly
    cdef Py_ssize_t n_classes  # the most in any output
    cdef Py_ssize_t max_depth, min_split
    cdef double min_decrease

    cdef Node* root
    cdef Block memory

    # Sort the columns of `rows`, unless they are read on demand, and find the root's cut.
    cdef int plant(self, Span rows, uint64_t seed, Worker worker) except -1 nogil
    # Give an open node its children, and them their cuts. Does nothing once time is up.
    cdef int divide(self, Node* node, Worker worker) except -1 nogil
    # Divide every open node from `top` down.
    cdef int complete(self, Node* top, Worker worker) except -1 nogil
    cdef int lay_out(self, Span rows) except -1 nogil
    cdef int examine(self, Node* node, Worker worker) except -1 nogil


cdef inline Node* next_node(Node* node, const Node* top) noexcept nogil:
    """The node after this one in `top`'s subtree, parents and left sides first, or NULL."""
    if node.left != NULL:
        return node.left
    while node != top and node == node.parent.right:
        node = node.parent
    return NULL if node == top else node.parent.right
