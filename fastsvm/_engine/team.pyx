"""The threads of one call.

Threads start with the call and end with it, so nothing is shared between calls or left
behind for a forked child to trip over.
"""

from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, CLOCK_REALTIME, clock_gettime, timespec

from fastsvm._engine.memory cimport release, reserve
from fastsvm._engine.platform cimport atomic_add, atomic_get, atomic_set, spin_pause

from threading import Thread

cdef extern from "<pthread.h>" nogil:
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_destroy(pthread_mutex_t*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_destroy(pthread_cond_t*)
    int pthread_cond_broadcast(pthread_cond_t*)
    int pthread_cond_timedwait(pthread_cond_t*, pthread_mutex_t*, const timespec*)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef double TICK_SECONDS = 0.02  # between visits to Python's signal handlers and run control
cdef double SPIN_SECONDS = 3e-4  # waking a sleeping thread takes about a tenth of this
cdef double MIN_SHARED_CYCLES = 2e4  # less work is over before a spinning thread can join in


class OutOfTime(Exception):
    """The time limit passed during interruptible work."""


class Cancelled(Exception):
    """Another thread of the team failed; its exception is the one that the caller sees."""


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef class Team:
    """`size` threads, the caller's included, for the length of a `with` block.

    `control.tick(share, gap)` is called now and then on the caller's thread. It may raise to
    cancel the work, and returns whether time is up.
    """

    def __cinit__(self, Py_ssize_t size, control=None):
        pthread_mutex_init(&self.mutex, NULL)
        pthread_cond_init(&self.signal, NULL)
        self.size = size
        self.control = control
        self.threads = []
        self.workers = [Worker(self, index) for index in range(size)]
        self.roster = <void**>reserve(&self.roster_memory, size * sizeof(void*))
        for index in range(size):
            self.roster[index] = <void*>self.workers[index]

    def __dealloc__(self):
        pthread_cond_destroy(&self.signal)
        pthread_mutex_destroy(&self.mutex)
        release(&self.roster_memory)

    def __enter__(self):
        try:
            for index in range(1, self.size):
                thread = Thread(None, self._help, "fastsvm", (self.workers, index), daemon=True)
                thread.start()
                self.threads.append(thread)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        atomic_set(&self.cancelled, True)
        atomic_set(&self.closing, True)
        self.announce()
        self._await_helpers()
        self.workers = []  # they refer back to the team, and their scratch should go now
        error, self.job, self.results, self.error = self.error, None, None, None
        if error is not None and Cancelled in exception:  # a split outside any job
            raise error
        return False

    def map(self, job, Py_ssize_t count, bint in_turn=False):
        """Return `[job(index, worker) for index in range(count)]`, started in that order.

        `in_turn` leaves every job to the calling thread, with the others to help.
        """
        atomic_set(&self.in_turn, in_turn or count == 1)
        self.job, self.results, self.n_jobs = job, [None] * count, count
        atomic_set(&self.unfinished, count)
        atomic_set(&self.unclaimed, count)
        if not self.in_turn:
            self.announce()
        self._serve(self.workers[0])
        if atomic_get(&self.cancelled):
            self._await_helpers()
        if self.error is not None:
            raise self.error
        return self.results

    def run(self, job):
        """Return `job(worker)`, with the whole team to help."""
        return self.map(lambda _, worker: job(worker), 1)[0]

    def _help(self, list workers, Py_ssize_t index):
        """Holding `workers` keeps the roster valid, should Ctrl-C cut a start or a join short."""
        self._serve(workers[index])

    def _serve(self, Worker worker):
        """Take jobs while there are any. The GIL keeps `map` from starting anew meanwhile."""
        cdef bint more = True
        try:
            while more:
                left = 0 if self.in_turn and worker.index else atomic_add(&self.unclaimed, -1)
                if left <= 0:
                    with nogil:
                        more = worker.idle()
                    continue
                index = self.n_jobs - left
                self.results[index] = self.job(index, worker)
                worker.share = worker.gap = 0
                if atomic_add(&self.unfinished, -1) == 1:
                    self.announce()
                with nogil:
                    worker.poll()
        except Cancelled:
            pass
        except BaseException as error:
            if self.error is None:
                self.error = error
            atomic_set(&self.cancelled, True)
            self.announce()

    def _await_helpers(self):
        """Wait until a cancelled team has let go of the job's buffers and left its error."""
        for thread in self.threads:
            thread.join()

    cdef void announce(self) noexcept nogil:
        atomic_add(&self.news, 1)
        if atomic_get(&self.sleepers):
            pthread_mutex_lock(&self.mutex)
            pthread_cond_broadcast(&self.signal)
            pthread_mutex_unlock(&self.mutex)

    cdef void doze(self, Py_ssize_t news) noexcept nogil:
        """Wait for an announcement later than `news`, or for one tick."""
        cdef timespec until
        cdef double stop = now() + SPIN_SECONDS
        cdef int _spin
        while now() < stop:
            for _spin in range(64):
                if atomic_get(&self.news) != news:
                    return
                spin_pause()
            sched_yield()
        clock_gettime(CLOCK_REALTIME, &until)
        until.tv_nsec += <long>(1e9 * TICK_SECONDS)
        until.tv_sec += until.tv_nsec // 1000000000
        until.tv_nsec %= 1000000000
        pthread_mutex_lock(&self.mutex)
        atomic_add(&self.sleepers, 1)
        if atomic_get(&self.news) == news:
            pthread_cond_timedwait(&self.signal, &self.mutex, &until)
        atomic_add(&self.sleepers, -1)
        pthread_mutex_unlock(&self.mutex)

    cdef int tick(self) except -1 nogil:
        if now() >= self.next_tick:
            with gil:
                try:
                    self._consult()
                except BaseException:
                    atomic_set(&self.cancelled, True)  # so that long tasks end at their next poll
                    raise
            self.next_tick = now() + TICK_SECONDS
        return 0

    def _consult(self):
        PyErr_CheckSignals()
        if self.control is not None:
            done = self.n_jobs - atomic_get(&self.unfinished)
            done += sum([worker.share for worker in self.workers])
            gap = max([worker.gap for worker in self.workers])
            if self.control.tick(done / max(self.n_jobs, 1), gap):
                atomic_set(&self.expired, True)


cdef class Worker:
    """One thread of a team, with its scratch memory."""

    def __cinit__(self, Team team, Py_ssize_t index):
        self.team = team
        self.index = index

    def __dealloc__(self):
        for slot in range(<int>N_SCRATCH):
            release(&self.scratch[slot])

    cdef int split(
        self, Task task, void* context, Py_ssize_t count, double cycles
    ) except -1 nogil:
        self.task, self.context, self.n_tasks = task, context, count
        atomic_set(&self.next_task, 0)
        if count < 2 or cycles < MIN_SHARED_CYCLES or self.team.size == 1:
            return self.run_tasks(self)
        atomic_set(&self.offering, True)
        self.team.announce()
        try:
            self.run_tasks(self)
            atomic_set(&self.offering, False)
            while self.index == 0 and atomic_get(&self.guests):  # a guest's task may be long
                self.team.tick()
                sched_yield()
        finally:
            atomic_set(&self.next_task, count)
            atomic_set(&self.offering, False)
            while atomic_get(&self.guests):
                sched_yield()
        return self.poll()  # a guest that failed has cancelled the team

    cdef int run_tasks(self, Worker owner) except -1 nogil:
        cdef Py_ssize_t index = atomic_add(&owner.next_task, 1)
        while index < owner.n_tasks:
            owner.task(owner.context, index, self)
            if owner is self:
                self.poll()
            elif self.index == 0:
                self.team.tick()
            index = atomic_add(&owner.next_task, 1)
        return 0

    cdef int poll(self) except -1 nogil:
        if self.index == 0:
            self.team.tick()
        if atomic_get(&self.team.cancelled):
            with gil:
                raise Cancelled
        if self.interruptible and self.out_of_time():
            with gil:
                raise OutOfTime
        return 0

    def check(self):
        """`poll`, for long jobs in Python."""
        with nogil:
            self.poll()

    @property
    def expired(self):
        """Whether the time limit has passed."""
        return self.out_of_time()

    cdef bint out_of_time(self) noexcept nogil:
        return atomic_get(&self.team.expired)

    cdef int visit(self, Worker owner) except -1 nogil:
        """Run what `owner` has on offer; return whether there was anything."""
        cdef bint helped = False, failed = True
        if not atomic_get(&owner.offering):
            return False
        atomic_add(&owner.guests, 1)
        try:
            if atomic_get(&owner.offering):  # again, now that the owner must wait for this guest
                helped = atomic_get(&owner.next_task) < owner.n_tasks
                self.run_tasks(owner)
            failed = False
        finally:
            if failed:
                atomic_set(&self.team.cancelled, True)
            atomic_add(&owner.guests, -1)
        return helped

    cdef int assist(self) except -1 nogil:
        cdef Py_ssize_t step
        cdef bint helped = False
        for step in range(1, self.team.size):
            helped |= self.visit(<Worker>self.team.roster[(self.index + step) % self.team.size])
        self.poll()
        if not helped:
            sched_yield()
        return helped

    cdef int idle(self) except -1 nogil:
        """Help the others until there is a job to take (True) or none will come (False)."""
        cdef Py_ssize_t news
        while True:
            news = atomic_get(&self.team.news)
            if self.index == 0 and atomic_get(&self.team.unfinished) == 0:
                return False
            if atomic_get(&self.team.closing):
                return False
            if atomic_get(&self.team.unclaimed) > 0 and not atomic_get(&self.team.in_turn):
                return True
            if not self.assist():
                self.team.doze(news)
