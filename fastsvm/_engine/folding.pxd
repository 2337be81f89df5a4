# Respells what is not ASCII in UTF-8 text: case, accents, composition and word boundaries.
#
# Text is cut into clusters: a character with the marks that follow it. A Python function
# respells each distinct cluster once, so no rule of Unicode is repeated here.

from libc.stdint cimport uint8_t, uint32_t

from fastsvm._engine.lexicon cimport Lexicon, Piece
from fastsvm._engine.memory cimport Block

cdef enum Kind:  # of a code point
    ORDINARY
    JOINING  # belongs to the cluster before it
    SPACE


cdef class Folder:
    cdef object respell
    cdef const uint8_t[::1] kinds
    cdef Lexicon clusters
    cdef list learnt  # owns the bytes of `spellings`
    cdef Block spellings  # a Piece for each of the first `n_learnt` clusters
    cdef Py_ssize_t n_learnt

    # Write padded `text` to `out`, padded too, and return the new size. The result counts only
    # if `n_learnt` is still the number of clusters; otherwise `learn` them, and fold again.
    cdef Py_ssize_t fold(self, Piece text, Block* out) except -1 nogil
    cdef int learn(self) except -1


cdef inline int width_of(uint8_t lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline uint8_t kind_at(Folder folder, const uint8_t* text) noexcept nogil:
    """The kind of the character here, which is not ASCII."""
    cdef uint32_t point = (text[0] & 0x1F) << 6 | text[1] & 0x3F
    if text[0] >= 0xE0:
        point = (point & 0x3FF) << 6 | text[2] & 0x3F
        if text[0] >= 0xF0:
            point = point << 6 | text[3] & 0x3F
    return folder.kinds[point]
