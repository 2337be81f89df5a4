# The columns that compete for a node's cut: those that vary among `max_features` of all, or else
# one that does. Whether they are read on demand does not change which they are.

from fastsvm._engine.columns cimport Column
from fastsvm._engine.nodes cimport Node, Shared
from fastsvm._engine.team cimport Worker

cdef struct Draw:
    Column* columns  # valid until the worker's next draw
    Py_ssize_t n_columns, n_entries

cdef int draw_columns(
    const Shared* shared, const Node* node, Draw* draw, Worker worker
) except -1 nogil
