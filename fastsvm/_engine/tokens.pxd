# Cuts documents into terms, without a Python object for any of them.
#
# A document's units are laid end to end, so that every n-gram is a piece of one buffer.

from libc.stdint cimport int32_t, uint8_t

from fastsvm._engine.folding cimport Folder
from fastsvm._engine.lexicon cimport BATCH, Lexicon, Piece
from fastsvm._engine.memory cimport Block

cpdef enum Unit:
    WORDS
    CHARACTERS
    CHARACTERS_IN_WORDS
    GIVEN

cdef enum:
    MAX_DOCUMENT = 1 << 30  # bytes of UTF-8

# ASCII; or if `wide`, four-byte code points padded as a Piece is; or for GIVEN units, tokens that
# each follow their size in four bytes.
cdef struct Document:
    const uint8_t* text
    Py_ssize_t size  # in bytes
    bint wide


cdef class Recipe:
    cdef readonly Unit unit
    cdef readonly bint lowercase
    cdef Py_ssize_t min_n, max_n, shortest
    cdef uint8_t in_word[256]
    cdef uint8_t barred[256]  # a word with any of these bytes is dropped
    cdef bint bars
    cdef Lexicon stop_words
    cdef object respell, kinds
    cdef Folder spare  # left by an earlier scanner, so that a short document need not teach one


# One thread's buffers. A subclass says what becomes of the terms.
cdef class Scanner:
    cdef Recipe recipe
    cdef Folder folder  # made when the first document beyond ASCII is met
    cdef Block folded, joined, starts, letters
    cdef Piece text  # the document in hand, folded
    cdef bint ascii
    cdef Py_ssize_t n_units, n_pieces
    cdef Piece pieces[<int>BATCH]

    # Receives the document's terms, at most BATCH at a time, valid during the call.
    cdef int take(self, const Piece* terms, Py_ssize_t count) except -1 nogil
    # Scan the first of `count` documents. The rest are only glanced at.
    cdef int scan(self, const Document* documents, Py_ssize_t count) except -1 nogil

    cdef bint read(self, Document document) except -1 nogil
    cdef int find_words(self) except -1 nogil
    cdef int find_given(self) except -1 nogil
    cdef void find_characters(self) noexcept nogil
    cdef int accept(self, Piece* words, Py_ssize_t count) except -1 nogil
    cdef int cut_words(self) except -1 nogil
    cdef int emit(
        self, const int32_t* starts, Py_ssize_t n_units, Py_ssize_t min_n, int gap
    ) except -1 nogil
