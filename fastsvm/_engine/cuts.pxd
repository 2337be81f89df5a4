# The choice of a node's cut among its columns.

from fastsvm._engine.nodes cimport Census
from fastsvm._engine.team cimport Worker

cdef enum:
    MAX_TASKS = 256
    TASK_ENTRIES = 1 << 12

# Give the node its best cut and its rows their sides, unless no cut is allowed.
cdef int choose_cut(const Census* census, Worker worker) except -1 nogil


cdef inline Py_ssize_t tasks_for(Py_ssize_t n_columns, Py_ssize_t n_entries) noexcept nogil:
    return min(n_columns, 1 + n_entries // TASK_ENTRIES, <Py_ssize_t>MAX_TASKS)
