# Cuts of a numeric column: the rows up to a threshold go left, and missing values either way.

from libc.stdint cimport int64_t, uint64_t

from fastsvm._engine.hashing cimport uniform
from fastsvm._engine.nodes cimport Census, Cut, Search
from fastsvm._engine.team cimport Worker

cdef enum:
    BATCH = 16  # blocks that are measured before any is looked into
    STACK_COUNTS = 17 * (BATCH + 1)  # each level has at most a quarter of the 2**30 rows before

# Offer the best cut of `search.trial.column`, or a random one. `stack` holds STACK_COUNTS counts.
cdef int search_thresholds(Search* search, int64_t* stack, Worker worker) except -1 nogil
# Set the node's threshold, `missing_left` and `n_left`, and the sides of its rows.
cdef void adopt_threshold(const Census* census, const Cut* cut) noexcept nogil


cdef inline double random_threshold(uint64_t priority, double least, double most) noexcept nogil:
    """From `least` on, and below `most` if they differ."""
    cdef double share = uniform(priority, 0), threshold = least * (1 - share) + most * share
    return threshold if least <= threshold < most else least
