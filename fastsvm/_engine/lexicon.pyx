"""A hash table of terms, with linear probing."""

from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcmp, memcpy, memset

from fastsvm._engine.checks cimport require
from fastsvm._engine.hashing cimport spread
from fastsvm._engine.memory cimport extend, release, reserve, round_up
from fastsvm._engine.platform cimport prefetch

from secrets import randbits

import numpy as np

cdef extern from *:
    ctypedef unsigned long long uint128 "__uint128_t"

cdef enum:
    MAX_TERMS = 1 << 30  # twice as many slots can be numbered by a 32-bit hash
    AHEAD = 16  # terms from a hint to its use
    CACHED_TERMS = 1 << 14  # up to this many stay in the processor's cache without prefetching

# No text can be written to make terms collide, and no result depends on the hashes.
cdef Head SEED
SEED.low, SEED.high = randbits(64), randbits(64)


cdef inline uint64_t mix(uint64_t low, uint64_t high) noexcept nogil:
    cdef uint128 product = <uint128>(low ^ SEED.low) * (high ^ SEED.high)
    return <uint64_t>product ^ <uint64_t>(product >> 64)


cdef inline uint32_t hash_of(Piece piece, Head head) noexcept nogil:
    cdef uint64_t state = mix(head.low, head.high) + piece.size
    cdef Py_ssize_t done = HEAD
    cdef const uint8_t* text
    while done < piece.size:
        text = piece.text + min(done, piece.size - HEAD)
        state = mix(eight_bytes(text), eight_bytes(text + 8) ^ state)
        done += HEAD
    return spread(state) >> 32


cdef inline bint is_same(Lexicon lexicon, const Term* term, Piece piece, Head head) noexcept nogil:
    if term.size != piece.size or term.head.low != head.low or term.head.high != head.high:
        return False
    return term.size <= HEAD or not memcmp(
        term_of(lexicon, term - <Term*>lexicon.terms.data).text, piece.text, term.size
    )


cdef class Lexicon:
    """Terms travel in and out packed: their bytes end to end, and the bounds between them."""

    def __cinit__(self):
        self.shift = 32
        self.make_room(1)

    def __dealloc__(self):
        release(&self.slots)
        release(&self.terms)
        release(&self.long_terms)

    @staticmethod
    def of(const uint8_t[::1] text not None, const long long[::1] bounds not None):
        """The lexicon of packed terms, which must be distinct."""
        check_packed(text, bounds)
        cdef Lexicon lexicon = Lexicon()
        cdef const uint8_t[::1] padded = np.append(text, np.zeros(HEAD, np.uint8))
        cdef Py_ssize_t size = bounds.shape[0] - 1, batch, first, k
        cdef Piece pieces[BATCH]
        cdef int32_t numbers[BATCH]
        with nogil:
            lexicon.make_room(size)
            for batch in range((size + BATCH - 1) // BATCH):
                first = batch * BATCH
                for k in range(first, min(first + BATCH, size)):
                    pieces[k - first] = Piece(&padded[bounds[k]], bounds[k + 1] - bounds[k])
                lexicon.look_up(pieces, min(BATCH, size - first), numbers, True)
        require(lexicon.size == size, "The vocabulary repeats a term.")
        return lexicon

    def packed(self, const int32_t[::1] numbers not None):
        """The terms with these distinct numbers."""
        cdef Py_ssize_t count = numbers.shape[0], k
        require(count == 0 or 0 <= np.min(numbers) <= np.max(numbers) < self.size, "No such term.")
        bounds = np.zeros(count + 1, np.longlong)
        text = np.empty(HEAD * (count + 1) + self.long_size, np.uint8)  # the excess is not touched
        cdef long long[::1] ends = bounds
        cdef uint8_t[::1] out = text
        cdef const Term* terms = <Term*>self.terms.data
        with nogil:
            for k in range(count):
                prefetch(terms + numbers[min(k + 2 * AHEAD, count - 1)])
                prefetch(term_of(self, numbers[min(k + AHEAD, count - 1)]).text)
                if ends[k] + terms[numbers[k]].size + HEAD > out.shape[0]:
                    with gil:
                        raise ValueError("A term is asked for twice.")
                ends[k + 1] = put(&out[ends[k]], term_of(self, numbers[k])) - &out[0]
        return text[: ends[count]], bounds

    def absorb(self, Lexicon other not None):
        """Add another lexicon's terms, and return their numbers in this one."""
        result = np.empty(other.size, np.int32)
        cdef int32_t[::1] numbers = result
        cdef Piece pieces[BATCH]
        cdef Py_ssize_t first = 0, count, k
        require(other is not self, "A lexicon cannot absorb itself.")
        with nogil:
            while first < other.size:
                count = min(BATCH, other.size - first)
                for k in range(count):
                    pieces[k] = term_of(other, first + k)
                self.look_up(pieces, count, &numbers[first], True)
                first += count
        return result

    cdef int look_up(
        self, const Piece* pieces, Py_ssize_t count, int32_t* numbers, bint grow
    ) except -1 nogil:
        if grow:
            self.make_room(self.size + count)
        cdef Head heads[BATCH]
        cdef uint32_t hashes[BATCH]
        cdef Slot* slots = <Slot*>self.slots.data
        cdef const Term* terms = <Term*>self.terms.data
        cdef const Term* term
        cdef int shift = self.shift
        cdef uint32_t last = 0xFFFFFFFFU >> shift, at
        cdef Py_ssize_t k
        for k in range(count):
            heads[k] = head_of(pieces[k])
            hashes[k] = hash_of(pieces[k], heads[k])
            prefetch(slots + (hashes[k] >> shift))
        if self.size > CACHED_TERMS:
            for k in range(count):
                prefetch(terms + slots[hashes[k] >> shift].number)
        for k in range(count):
            at = hashes[k] >> shift
            while slots[at].number >= 0:
                term = terms + slots[at].number
                if slots[at].hash == hashes[k] and is_same(self, term, pieces[k], heads[k]):
                    break
                at = (at + 1) & last
            else:
                if grow:
                    self.store(pieces[k], heads[k])
                    slots[at] = Slot(hashes[k], self.size - 1)
            numbers[k] = slots[at].number
        return 0

    cdef int make_room(self, Py_ssize_t size) except -1 nogil:
        """Be ready for `size` terms in all, with at least half the slots empty."""
        cdef int shift = self.shift
        cdef Py_ssize_t n_slots = 0 if shift == 32 else 1LL << (32 - shift), k
        if size > MAX_TERMS:
            with gil:
                raise ValueError(f"The limit is {<int>MAX_TERMS:,} terms; use HashingVectorizer.")
        extend(&self.terms, self.size * sizeof(Term), size * sizeof(Term) + HEAD)
        if 2 * size <= n_slots:
            return 0
        while 1LL << (32 - shift) < 2 * size:
            shift -= 1
        cdef Block larger = Block(NULL, 0, NULL, 0)
        cdef Slot* slots = <Slot*>reserve(&larger, sizeof(Slot) << (32 - shift))
        cdef const Slot* old = <Slot*>self.slots.data
        cdef uint32_t at
        memset(slots, -1, sizeof(Slot) << (32 - shift))
        for k in range(n_slots):
            if old[k].number >= 0:
                at = old[k].hash >> shift
                while slots[at].number >= 0:
                    at = (at + 1) & (0xFFFFFFFFU >> shift)
                slots[at] = old[k]
        release(&self.slots)
        self.slots, self.shift = larger, shift
        return 0

    cdef int store(self, Piece piece, Head head) except -1 nogil:
        cdef Py_ssize_t start = self.long_size
        cdef Term* term = <Term*>self.terms.data + self.size
        if piece.size > HEAD:
            if start >> 35:
                with gil:
                    raise ValueError("The limit is 32 GB of terms; use HashingVectorizer.")
            put(<uint8_t*>extend(&self.long_terms, start, start + piece.size + 8) + start, piece)
            self.long_size += round_up(piece.size, 8)
        term.head, term.size, term.place = head, piece.size, start // 8
        self.size += 1
        return 0


cdef check_packed(const uint8_t[::1] text, const long long[::1] bounds):
    cdef Py_ssize_t size = bounds.shape[0] - 1, k
    cdef bint sound = size >= 0 and bounds[0] == 0 and bounds[size] == text.shape[0]
    for k in range(size):
        sound &= 0 <= bounds[k] <= bounds[k + 1] and bounds[k + 1] - bounds[k] <= 0x7FFFFFFF
    require(sound, "The vocabulary is damaged: its bounds do not fit its text.")


def pack(tuple terms not None, alias):
    """The text and bounds of terms. `alias` gives the bytes of any that `utf8_of` does not."""
    bounds = np.zeros(len(terms) + 1, np.longlong)
    cdef long long[::1] ends = bounds
    cdef Block joined = Block(NULL, 0, NULL, 0)
    cdef Py_ssize_t k, size = 0
    cdef const char* text
    cdef bytes spelling
    try:
        reserve(&joined, 0)
        for k, term in enumerate(terms):
            text = utf8_of(term, &size)
            if text == NULL:
                spelling = alias(term)
                text, size = spelling, len(spelling)
            memcpy(extend(&joined, ends[k], ends[k] + size) + ends[k], text, size)
            ends[k + 1] = ends[k] + size
        return np.frombuffer(joined.data[: ends[len(terms)]], np.uint8), bounds
    finally:
        release(&joined)


def unpack(
    const uint8_t[::1] text not None, const long long[::1] bounds not None, other,
    const Py_ssize_t[::1] chosen=None,
):
    """Packed terms as a list, or just those with the `chosen` numbers; see `decoded`."""
    check_packed(text, bounds)
    cdef bytes joined = bytes(text)
    cdef const uint8_t* start = joined
    cdef Py_ssize_t k, number, size = bounds.shape[0] - 1
    cdef list terms = []
    for k in range(size if chosen is None else chosen.shape[0]):
        number = k if chosen is None else chosen[k]
        require(0 <= number < size, "No such term.")
        terms.append(
            decoded(Piece(start + bounds[number], bounds[number + 1] - bounds[number]), other)
        )
        if k % TERMS_PER_SIGNAL == 0:
            PyErr_CheckSignals()
    return terms
