"""Respelling of text beyond ASCII, a cluster at a time."""

from libc.stdint cimport int32_t

from fastsvm._engine.checks cimport require
from fastsvm._engine.lexicon cimport BATCH, HEAD, eight_bytes, extend, put, term_of
from fastsvm._engine.memory cimport release

cdef enum:
    # Normalising takes quadratic time in a run of marks. Unicode's stream-safe form allows 30.
    LONGEST_CLUSTER = 256


cdef class Folder:
    def __cinit__(self, respell, const uint8_t[::1] kinds not None):
        require(kinds.shape[0] == 0x110000, "One kind for each code point.")
        self.respell, self.kinds, self.clusters, self.learnt = respell, kinds, Lexicon(), []

    def __dealloc__(self):
        release(&self.spellings)

    cdef Py_ssize_t fold(self, Piece text, Block* out) except -1 nogil:
        cdef const uint8_t* at = text.text
        cdef const uint8_t* end = at + text.size
        cdef const uint8_t* copied = at
        cdef const Piece* spellings = <Piece*>self.spellings.data
        cdef Piece pieces[BATCH]
        cdef int32_t numbers[BATCH]
        cdef Py_ssize_t size = 0, count, room, k
        cdef uint8_t* cursor
        while at < end:
            count = 0
            while count < BATCH:
                pieces[count] = next_cluster(self, at, end)
                at = pieces[count].text + pieces[count].size
                if pieces[count].size == 0:
                    break
                count += 1
            self.clusters.look_up(pieces, count, numbers, True)
            if self.clusters.size > self.n_learnt:
                continue
            room = size + (at - copied) + 2 * HEAD
            for k in range(count):
                room += spellings[numbers[k]].size
            cursor = <uint8_t*>extend(out, size, room) + size
            for k in range(count):
                cursor = put(cursor, Piece(copied, pieces[k].text - copied))
                cursor = put(cursor, spellings[numbers[k]])
                copied = pieces[k].text + pieces[k].size
            size = put(cursor, Piece(copied, at - copied)) - <uint8_t*>out.data
            copied = at
        return size

    cdef int learn(self) except -1:
        cdef Piece* spellings = <Piece*>extend(
            &self.spellings, self.n_learnt * sizeof(Piece), self.clusters.size * sizeof(Piece)
        )
        cdef Piece cluster
        cdef bytes spelling, padding = bytes(HEAD)
        while self.n_learnt < self.clusters.size:
            cluster = term_of(self.clusters, self.n_learnt)
            spelling = self.respell(cluster.text[: cluster.size]) + padding
            self.learnt.append(spelling)
            spellings[self.n_learnt] = Piece(spelling, len(spelling) - HEAD)
            self.n_learnt += 1
        return 0


cdef inline Piece next_cluster(Folder folder, const uint8_t* at, const uint8_t* end) noexcept nogil:
    """The first cluster from `at` on that is not all ASCII, or an empty one at `end`."""
    cdef const uint8_t* start = at
    while at < end and at[0] < 0x80:
        at += 1 if eight_bytes(at) & 0x8080808080808080ULL else 8
    if at >= end:
        return Piece(end, 0)
    start = at - (at > start and kind_at(folder, at) == JOINING)
    at += width_of(at[0])
    while (
        at < end and at[0] >= 0x80 and kind_at(folder, at) == JOINING
        and at - start < LONGEST_CLUSTER
    ):
        at += width_of(at[0])
    return Piece(start, at - start)
