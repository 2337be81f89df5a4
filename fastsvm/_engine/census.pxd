# One pass over the caller's rows, for their moments and their duplicates.

from fastsvm._engine.rows cimport Rows
from fastsvm._engine.simd cimport Summary
from fastsvm._engine.team cimport Worker

cdef int summarise_rows(Rows rows, Summary* out, Worker worker) except -1 nogil
# firsts[row] is the first row with the same values and the same key.
cdef int find_firsts(
    Rows rows, const Summary* summaries, const long long* keys, int* firsts, Worker worker
) except -1 nogil
