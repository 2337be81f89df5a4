"""Growable blocks of memory for code that runs without the GIL."""

from libc.stdlib cimport calloc, free, malloc
from posix.mman cimport (
    MAP_ANONYMOUS, MAP_FAILED, MAP_NORESERVE, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap,
)

from fastsvm._engine.platform cimport prefer_huge_pages

cdef extern from * nogil:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define SANITIZED 1
    #else
    #define SANITIZED 0
    #endif
    """
    const bint SANITIZED
    void* aligned_alloc(size_t alignment, size_t size)

cdef enum:
    HUGE_PAGE = 2 << 20  # first touch costs a fifth of what it does in small pages
    RECYCLED = 28 << 20  # up to here, glibc's heap hands the same pages to the next call


cdef char* adopt(
    Block* block, void* allocation, Py_ssize_t size, Py_ssize_t alignment
) except NULL nogil:
    if allocation == NULL:
        with gil:
            raise MemoryError(f"Unable to allocate {size / 2.0 ** 20:.0f} MB.")
    block.allocation = allocation
    block.data = <char*>round_up(<Py_ssize_t>allocation, alignment)
    block.size = size
    return block.data


cdef char* reserve(Block* block, Py_ssize_t size) except NULL nogil:
    cdef void* pages
    if block.data != NULL and size <= block.size:
        return block.data
    release(block)
    if SANITIZED:  # room to grow, or mapped pages, would hide an overrun from AddressSanitizer
        return adopt(block, aligned_alloc(LINE, round_up(size, LINE)), size, LINE)
    if size < HUGE_PAGE // 2:
        size += size // 2
        return adopt(block, malloc(size + LINE), size, LINE)
    size = round_up(size, HUGE_PAGE)
    if size <= RECYCLED:
        adopt(block, malloc(size + HUGE_PAGE), size, HUGE_PAGE)
    else:
        pages = mmap(
            NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0,
        )
        adopt(block, NULL if pages == MAP_FAILED else pages, size, HUGE_PAGE)
        block.mapped = size + HUGE_PAGE
    prefer_huge_pages(block.data, size)
    return block.data


cdef char* reserve_zeros(Block* block, Py_ssize_t size) except NULL nogil:
    if block.data != NULL and size <= block.size:
        return block.data
    release(block)
    return adopt(block, calloc(size + LINE, 1), size, LINE)


cdef void release(Block* block) noexcept nogil:
    if block.mapped:
        munmap(block.allocation, block.mapped)
    else:
        free(block.allocation)
    block[0] = Block(NULL, 0, NULL, 0)
