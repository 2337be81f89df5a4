# A set of byte strings, numbered in the order in which they were added.
#
# Any number of threads may read a lexicon that none is adding to.

from cpython.exc cimport PyErr_Clear
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastsvm._engine.memory cimport Block

cdef extern from "Python.h":
    const char* utf8_or_null "PyUnicode_AsUTF8AndSize"(object text, Py_ssize_t* size)

cdef enum:
    HEAD = 16  # bytes of a term that are compared as two numbers
    BATCH = 256  # pieces that are handled together, so that their cache misses overlap
    TERMS_PER_SIGNAL = 1 << 16  # Python objects between looks at Ctrl-C: some milliseconds

# Borrowed bytes. HEAD bytes from `text` on must be readable, however short the piece is.
cdef struct Piece:
    const uint8_t* text
    Py_ssize_t size

cdef struct Head:
    uint64_t low, high  # the first HEAD bytes, padded with zeros

cdef struct Term:
    Head head
    uint32_t size
    uint32_t place  # of a term longer than HEAD: where it is among the long terms, over 8

cdef struct Slot:
    uint32_t hash
    int32_t number  # -1 in an empty slot


cdef class Lexicon:
    cdef readonly Py_ssize_t size
    cdef Block slots, terms, long_terms
    cdef Py_ssize_t long_size
    cdef int shift  # from a hash to its first slot

    # The number of each of at most BATCH pieces. An unknown one is added if `grow`, or gets -1.
    cdef int look_up(
        self, const Piece* pieces, Py_ssize_t count, int32_t* numbers, bint grow
    ) except -1 nogil
    cdef int make_room(self, Py_ssize_t size) except -1 nogil
    cdef int store(self, Piece piece, Head head) except -1 nogil


cdef inline Piece term_of(Lexicon lexicon, Py_ssize_t number) noexcept nogil:
    """Valid until the lexicon grows."""
    cdef const Term* term = <Term*>lexicon.terms.data + number
    if term.size <= HEAD:
        return Piece(<const uint8_t*>&term.head, term.size)
    return Piece(<const uint8_t*>lexicon.long_terms.data + 8 * <Py_ssize_t>term.place, term.size)


cdef inline uint64_t eight_bytes(const uint8_t* text) noexcept nogil:
    cdef uint64_t number
    memcpy(&number, text, 8)
    return number


cdef inline Head head_of(Piece piece) noexcept nogil:
    cdef const uint8_t* mask = (
        b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
        b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    )
    mask += HEAD - min(piece.size, HEAD)
    return Head(
        eight_bytes(piece.text) & eight_bytes(mask),
        eight_bytes(piece.text + 8) & eight_bytes(mask + 8),
    )


cdef inline uint8_t* put(uint8_t* out, Piece piece) noexcept nogil:
    """Copy a piece, spoiling up to HEAD bytes beyond it, and return its end."""
    if piece.size <= HEAD:
        memcpy(out, piece.text, HEAD)
    else:
        memcpy(out, piece.text, piece.size)
    return out + piece.size


cdef inline const char* utf8_of(term, Py_ssize_t* size) noexcept:
    """The bytes that a string keeps of itself; NULL for another term, or a lone surrogate."""
    cdef const char* text = utf8_or_null(term, size)
    if text == NULL:
        PyErr_Clear()
    return text


cdef inline object decoded(Piece term, other):
    """A term as a string. Any other kind of term has an alias, from which `other` recovers it."""
    if term.size and term.text[0] == 0xFF:
        return other(term.text[: term.size])
    return (<const char*>term.text)[: term.size].decode("utf-8", "surrogatepass")
