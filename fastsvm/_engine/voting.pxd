# One-vs-one voting. Scores come in the order (0, 1), (0, 2), ... (1, 2), ..., and a positive
# score favours the first class of its pair.

from fastsvm._engine.team cimport Worker

cdef enum:
    UNDECIDED = -1

cdef struct Ballot:
    const double* scores  # by row and pair
    Py_ssize_t n_rows
    Py_ssize_t n_classes
    # Ties go to the greater sum of scores, and a score of zero to the first class. Otherwise
    # LIBSVM's rule holds: ties go to the first class, and a score of zero to the second.
    bint break_ties
    const double* errors  # by row, or NULL: if errors this large could matter, UNDECIDED wins
    Py_ssize_t* winners  # out, by row
    double* standings  # out, by row and class, or NULL: votes, plus under 1/3 for the scores

cdef int count_votes(Ballot* ballot, Worker worker) except -1 nogil
