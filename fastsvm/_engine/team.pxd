# The threads of one call. Each runs Python jobs (pairs, folds); a job may split compiled work
# into tasks, which any thread without a job helps to run.
#
# No task's result may depend on the thread that runs it, so that runs repeat to the bit.

from fastsvm._engine.memory cimport Block

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass

# A worker's scratch blocks. The first group lives for one task, the second for one `split`.
cdef enum Scratch:
    ROW_SCRATCH
    TARGET_INDEX
    TARGET_VALUES
    PANEL_DENSE
    PANEL_SPARSE
    PANEL_SLOTS
    PANEL_SUMS

    SOURCE_INDEX
    SOURCE_VALUES
    WEIGHT_VECTOR
    N_SCRATCH

cdef class Worker

ctypedef int (*Task)(void* context, Py_ssize_t index, Worker worker) except -1 nogil


cdef class Team:
    cdef readonly list workers
    cdef list threads
    cdef object control, error, job, results
    cdef void** roster  # the workers, for use without the GIL
    cdef Block roster_memory
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t n_jobs, unclaimed, unfinished, in_turn
    cdef Py_ssize_t cancelled, expired, closing  # flags that any thread may read
    cdef Py_ssize_t news, sleepers  # announcements so far, and threads that wait for the next
    cdef double next_tick
    cdef pthread_mutex_t mutex
    cdef pthread_cond_t signal

    cdef void announce(self) noexcept nogil
    cdef void doze(self, Py_ssize_t news) noexcept nogil
    cdef int tick(self) except -1 nogil


cdef class Worker:
    cdef Team team
    cdef readonly Py_ssize_t index  # 0 is the calling thread
    cdef Block scratch[<int>N_SCRATCH]
    cdef bint interruptible  # whether the time limit may stop the work in hand
    cdef readonly double share, gap  # progress of the job in hand
    # The tasks that this worker has on offer.
    cdef Task task
    cdef void* context
    cdef Py_ssize_t n_tasks, next_task, offering, guests

    # Run `task` for each index below `count`. `cycles` estimates the total work: little of it
    # is not worth sharing. Tasks must not call `split` themselves.
    cdef int split(
        self, Task task, void* context, Py_ssize_t count, double cycles
    ) except -1 nogil
    # Raise if the call was cancelled, or OutOfTime if interruptible and past the time limit.
    # Call it at least every few tens of milliseconds.
    cdef int poll(self) except -1 nogil
    cdef bint out_of_time(self) noexcept nogil
    # Help other workers for a moment; returns whether there was anything to do.
    cdef int assist(self) except -1 nogil
    cdef int visit(self, Worker owner) except -1 nogil
    cdef int run_tasks(self, Worker owner) except -1 nogil
    cdef int idle(self) except -1 nogil
