# The choice of a node's cut among its columns.

from fastsvm._engine.nodes cimport Census
from fastsvm._engine.team cimport Worker

# Give the node its best cut and its rows their sides, unless no cut is allowed.
cdef int choose_cut(const Census* census, Worker worker) except -1 nogil
