"""Respelling of text beyond ASCII, a cluster at a time."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.hashing cimport spread
from fastsvm._engine.lexicon cimport HEAD, put, term_of
from fastsvm._engine.memory cimport extend, release, reserve

cdef enum:
    # Normalising takes quadratic time in a run of marks. Unicode's stream-safe form allows 30.
    LONGEST_CLUSTER = 64
    SHORT = 7  # bytes in the spelling of a shortcut
    FEW = 3  # code points of 21 bits in its key


cdef class Folder:
    def __cinit__(self, respell, const uint8_t[::1] kinds not None):
        require(kinds.shape[0] == 0x110000, "One kind for each code point.")
        self.respell, self.kinds, self.clusters, self.learnt = respell, kinds, Lexicon(), []

    def __dealloc__(self):
        release(&self.spellings)

    cdef Py_ssize_t fold(
        self, const uint32_t* points, Py_ssize_t count, Block* out
    ) except -1 nogil:
        # Whether a mark comes next cannot be predicted. So a cluster is written as far as it has
        # got, and overwritten if it goes on.
        cdef uint8_t* text = <uint8_t*>reserve(out, SHORT * count + 2 * HEAD)
        cdef const uint8_t* kinds = &self.kinds[0]
        cdef Py_ssize_t i = 0, first = 0, start = 0, size = 0, joins
        cdef uint64_t cluster = 0
        cdef Shortcut* shortcut
        cdef Piece spelling
        while i < count:
            joins = -<Py_ssize_t>(kinds[points[i]] == JOINING)  # a mask of ones, or of zeros
            first = i + ((first - i) & joins)  # where the cluster starts in `points`
            start = size + ((start - size) & joins)  # and in `text`
            cluster = ((cluster << 21) & joins) | (points[i] + 1)
            i += 1
            shortcut = &self.shortcuts[spread(cluster) >> (64 - SHORTCUT_BITS)]
            if shortcut.cluster == cluster and i - first <= FEW:
                memcpy(text + start, shortcut.spelling, SHORT + 1)
                size = start + shortcut.size
                continue
            while FEW < i - first < LONGEST_CLUSTER and i < count and kinds[points[i]] == JOINING:
                i += 1
            self.spell(points + first, i - first, &spelling)
            size = start + spelling.size
            text = <uint8_t*>extend(out, start, size + SHORT * (count - i) + 2 * HEAD)
            put(text + start, spelling)
            if i - first > FEW:
                first, start, cluster = i, size, 0
            elif spelling.size <= SHORT:
                shortcut.cluster, shortcut.size = cluster, spelling.size
                memcpy(shortcut.spelling, spelling.text, SHORT)
        return size

    cdef int spell(self, const uint32_t* points, Py_ssize_t count, Piece* out) except -1 nogil:
        """The spelling of a cluster, which is empty until it is learnt."""
        cdef Piece cluster = Piece(<const uint8_t*>points, count * sizeof(uint32_t))
        cdef int32_t number
        self.clusters.look_up(&cluster, 1, &number, True)
        cluster.size = 0
        out[0] = (<Piece*>self.spellings.data)[number] if number < self.n_learnt else cluster
        return 0

    cdef int learn(self) except -1:
        cdef Piece* spellings = <Piece*>extend(
            &self.spellings, self.n_learnt * sizeof(Piece), self.clusters.size * sizeof(Piece)
        )
        cdef Piece cluster
        cdef Py_ssize_t k
        cdef bytes spelling, padding = bytes(HEAD)
        memset(self.shortcuts, 0, sizeof(self.shortcuts))
        while self.n_learnt < self.clusters.size:
            cluster = term_of(self.clusters, self.n_learnt)
            points = [(<const uint32_t*>cluster.text)[k] for k in range(cluster.size // 4)]
            spelling = self.respell("".join(map(chr, points))) + padding
            self.learnt.append(spelling)
            spellings[self.n_learnt] = Piece(spelling, len(spelling) - HEAD)
            self.n_learnt += 1
        return 0
