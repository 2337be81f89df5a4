# Gram matrices Σ h (x - centre)(x - centre)ᵀ of sampled rows, for several columns of h at once.

from fastsvm._engine.rows cimport Rows
from fastsvm._engine.team cimport Worker

# `plans` has a line for each matrix: these fields, then the centre and the units of its `Frame`.
cdef enum Plan:
    COLUMN  # of h
    SHARE  # of the curved rows to draw by `leverages`; 1 for all
    SINGLE
    MASS
    N_FIELDS


# The upper triangles, one matrix below the other.
cdef grams_of(Rows rows, h, leverages, plans, Worker worker)
