# Where Newton's method stands, as the rows see it: scores z, with the slopes u and curvatures h
# of their losses. A hinge is smoothed around the slopes `anchor`.

from fastsvm._engine.batch cimport Batch
from fastsvm._engine.weights cimport Each, Table


cdef class Position:
    cdef Batch batch
    cdef object z, dz, u, h, anchor
    cdef Each smoothing
    cdef Each slack  # the gap that the smoothing left when it was last centred

    # Move W to about the lowest point along D, where the objective starts to `fall` so fast.
    # `kinks` is what the whole step adds to the L1 penalty. Returns the lengths of the steps.
    cdef Each advance(self, Table W, Table D, Each fall, Each kinks) except *
    # Update the multipliers of the `chosen` problems, whose smoothing leaves such gaps.
    cdef int recentre(self, Each chosen, Each slack) except -1
    cdef derive(self, dz, Each step)
