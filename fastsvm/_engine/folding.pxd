# Turns text beyond ASCII into UTF-8, respelt for case, accents, composition and word boundaries.
#
# Text is cut into clusters: a character with the marks that follow it. A Python function
# respells each distinct cluster once, so no rule of Unicode is repeated here.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fastsvm._engine.lexicon cimport Lexicon, Piece
from fastsvm._engine.memory cimport Block

cdef enum Kind:  # of a code point
    ORDINARY
    JOINING  # belongs to the cluster before it
    SPACE

cdef enum:
    SHORTCUT_BITS = 12  # 4,096 shortcuts, as many as there are common Chinese characters

cdef struct Shortcut:
    uint64_t cluster  # up to three code points, each plus one; 0 if unused
    uint8_t spelling[7]
    uint8_t size


cdef class Folder:
    cdef object respell
    cdef const uint8_t[::1] kinds
    cdef Lexicon clusters
    cdef list learnt  # owns the bytes of `spellings`
    cdef Block spellings  # a Piece for each of the first `n_learnt` clusters
    cdef Py_ssize_t n_learnt
    cdef Shortcut shortcuts[1 << SHORTCUT_BITS]  # to recent clusters, by their hashes

    # Write padded code points to `out`, padded too, and return its size. The result counts only
    # if `n_learnt` is still the number of clusters; otherwise `learn` them, and fold again.
    cdef Py_ssize_t fold(
        self, const uint32_t* points, Py_ssize_t count, Block* out
    ) except -1 nogil
    cdef int spell(self, const uint32_t* points, Py_ssize_t count, Piece* out) except -1 nogil
    cdef int learn(self) except -1


cdef inline int width_of(uint8_t lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline uint8_t kind_at(Folder folder, const uint8_t* text) noexcept nogil:
    """The kind of the UTF-8 character here, which is not ASCII."""
    cdef uint32_t point = (text[0] & 0x1F) << 6 | text[1] & 0x3F
    if text[0] >= 0xE0:
        point = (point & 0x3FF) << 6 | text[2] & 0x3F
        if text[0] >= 0xF0:
            point = point << 6 | text[3] & 0x3F
    return folder.kinds[point]
