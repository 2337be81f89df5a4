"""One pass over the caller's rows, for their moments and their duplicates."""

from libc.string cimport memset

from fastsvm._engine.memory cimport LINE, reserve, round_up
from fastsvm._engine.rows cimport Row, column_at
from fastsvm._engine.simd cimport DOUBLE, loops_for
from fastsvm._engine.team cimport ROW_SCRATCH, SOURCE_INDEX

cdef enum:
    ROWS_PER_TASK = 256

cdef struct Census:
    void* rows
    Summary* out


cdef int summary_task(void* context, Py_ssize_t index, Worker worker) except -1 nogil:
    cdef Census* job = <Census*>context
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], (<Rows>job.rows).scratch_size)
    cdef Py_ssize_t row, n = (<Rows>job.rows).n_rows
    for row in range(index * ROWS_PER_TASK, min((index + 1) * ROWS_PER_TASK, n)):
        job.out[row] = loops_for(DOUBLE).summarise(
            (<Rows>job.rows).read(row, scratch), (<Rows>job.rows).n_columns
        )
    return 0


cdef int summarise_rows(Rows rows, Summary* out, Worker worker) except -1 nogil:
    cdef Census job = Census(<void*>rows, out)
    return worker.split(
        summary_task, &job, (rows.n_rows + ROWS_PER_TASK - 1) // ROWS_PER_TASK,
        rows.n_rows * (rows.mean_size + 30),
    )


cdef bint equal(Row a, Row b) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0
    while True:
        while i < a.size and a.values[i] == 0:
            i += 1
        while j < b.size and b.values[j] == 0:
            j += 1
        if i == a.size or j == b.size:
            return i == a.size and j == b.size
        if a.values[i] != b.values[j] or column_at(a, i) != column_at(b, j):
            return False
        i, j = i + 1, j + 1


cdef int find_firsts(
    Rows rows, const Summary* summaries, const long long* keys, int* firsts, Worker worker
) except -1 nogil:
    cdef Py_ssize_t row, other, half = round_up(rows.scratch_size, LINE)
    cdef char* scratch = reserve(&worker.scratch[<int>ROW_SCRATCH], 2 * half)
    cdef unsigned long long place, mixed
    cdef int bits = 4
    while (<Py_ssize_t>1 << bits) < 2 * rows.n_rows:
        bits += 1
    cdef int* table = <int*>reserve(&worker.scratch[<int>SOURCE_INDEX], sizeof(int) << bits)
    memset(table, -1, sizeof(int) << bits)
    for row in range(rows.n_rows):
        if row % 4096 == 0:
            worker.poll()
        mixed = <unsigned long long>keys[row] * 0xD6E8FEB86659FD93ULL
        mixed = (summaries[row].digest + (mixed ^ (mixed >> 32))) * 0x9E3779B97F4A7C15ULL
        place = mixed >> (64 - bits)
        while True:
            other = table[place]
            if other < 0:
                table[place] = firsts[row] = <int>row
                break
            if summaries[other].digest == summaries[row].digest and keys[other] == keys[row] and (
                equal(rows.read(row, scratch), rows.read(other, scratch + half))
            ):
                firsts[row] = <int>other
                break
            place = (place + 1) & ((1ULL << bits) - 1)
    return 0
