# Cuts of a categorical column: some categories go left. Missing values are one more category.

from libc.stdint cimport int64_t

from fastsvm._engine.nodes cimport Census, Cut, Search
from fastsvm._engine.team cimport Worker

# Offer the best cut of `search.trial.column`, or a random one. `stack` as for thresholds.
cdef int search_subsets(Search* search, int64_t* stack, Worker worker) except -1 nogil
# Set the node's categories, `missing_left` and `n_left`, and the sides of its rows. The left side
# is the lighter, so that categories which the node never saw go with most of its weight.
cdef int adopt_subset(const Census* census, const Cut* cut, Worker worker) except -1 nogil
