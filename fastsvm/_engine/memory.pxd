# Growable blocks of memory for code that runs without the GIL.
#
# A block belongs to the object that embeds it, which releases it in `__dealloc__`.
# An all-zero struct is an empty block. Pages count against the process only once written.

from libc.string cimport memcpy

cdef enum:
    LINE = 64  # bytes in a cache line; every block is aligned to it

cdef struct Block:
    char* data
    Py_ssize_t size
    void* allocation
    Py_ssize_t mapped  # bytes to unmap, or 0 for heap memory

# At least `size` bytes. Growing drops the contents and invalidates earlier pointers.
cdef char* reserve(Block* block, Py_ssize_t size) except NULL nogil
# The same for tables with few entries in use: zeroed on growth, and held in small pages.
cdef char* reserve_zeros(Block* block, Py_ssize_t size) except NULL nogil
cdef void release(Block* block) noexcept nogil


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit * unit


cdef inline void* carve(char** cursor, Py_ssize_t size) noexcept nogil:
    """Take the next `size` bytes of a block; this uses up to LINE bytes more."""
    cdef char* start = cursor[0]
    cursor[0] += round_up(size, LINE)
    return start


cdef inline char* extend(Block* block, Py_ssize_t kept, Py_ssize_t size) except NULL nogil:
    """As `reserve`, but keeping the first `kept` bytes, and at least doubling when it grows."""
    cdef Block larger = Block(NULL, 0, NULL, 0)
    if block.data == NULL or size > block.size:
        reserve(&larger, max(size, 2 * block.size))
        if kept:
            memcpy(larger.data, block.data, kept)
        release(block)
        block[0] = larger
    return block.data
