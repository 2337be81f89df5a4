"""One-vs-one voting."""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memset

from fastsvm._engine.memory cimport reserve
from fastsvm._engine.team cimport PANEL_SUMS

cdef enum:
    ROWS_PER_TASK = 64


cdef void tally(
    const double* scores, Py_ssize_t n, double zero_wins, double error, double* votes, double* sums
) noexcept nogil:
    """Count, for each class, the pairs that it does not lose by more than `error`."""
    cdef Py_ssize_t first, second, wins, ties
    cdef double score, total
    cdef double[3] shares = [0, 1 - zero_wins, 1]
    memset(votes, 0, n * sizeof(double))
    memset(sums, 0, n * sizeof(double))
    for first in range(n):
        total = wins = ties = 0
        for second in range(first + 1, n):  # with no branch, since scores are unpredictable
            score = scores[second - first - 1]
            wins += score > -error
            ties += score == -error
            votes[second] += shares[(score < error) + (score <= error)]
            total += score
            sums[second] -= score
        votes[first] += wins + zero_wins * ties
        sums[first] += total
        scores += n - first - 1


cdef bint is_certain(
    const double* scores, Py_ssize_t n, Py_ssize_t winner, double error, double* votes, double* sums
) noexcept nogil:
    """Whether `winner` leads outright even if it loses, and the others win, every close call."""
    cdef Py_ssize_t other, first, second
    cdef double score, sure = 0
    tally(scores, n, 0.5, error, votes, sums)
    for other in range(n):
        if other != winner:
            first, second = min(other, winner), max(other, winner)
            score = scores[first * (2 * n - first - 3) // 2 + second - 1]
            sure += (score if first == winner else -score) > error
    for other in range(n):
        if not fabs(sums[other]) < INFINITY or (other != winner and not votes[other] < sure):
            return False
    return True


cdef int vote_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Ballot* ballot = <Ballot*>context
    cdef Py_ssize_t row, c, winner, n = ballot.n_classes
    cdef double* votes = <double*>reserve(&worker.scratch[<int>PANEL_SUMS], 2 * n * sizeof(double))
    cdef double* sums = votes + n
    cdef const double* scores
    for row in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, ballot.n_rows)):
        scores = ballot.scores + row * (n * (n - 1) // 2)
        tally(scores, n, ballot.break_ties, 0, votes, sums)
        winner = 0
        for c in range(n):
            if ballot.break_ties:
                votes[c] += sums[c] / (3 * (fabs(sums[c]) + 1))
            if votes[c] > votes[winner]:
                winner = c
        if ballot.standings != NULL:
            memcpy(ballot.standings + row * n, votes, n * sizeof(double))
        if ballot.errors != NULL and not is_certain(
            scores, n, winner, ballot.errors[row], votes, sums
        ):
            winner = UNDECIDED
        ballot.winners[row] = winner
    return 0


cdef int count_votes(Ballot* ballot, Worker worker) except -1 nogil:
    return worker.split(
        vote_task, ballot, (ballot.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK,
        ballot.n_rows * (20.0 + 3.0 * ballot.n_classes * ballot.n_classes),
    )
