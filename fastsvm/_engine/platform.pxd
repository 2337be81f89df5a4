# Atomics (all sequentially consistent), hints and processor features.

cdef extern from "platform.h" nogil:
    Py_ssize_t atomic_get(Py_ssize_t* cell)
    void atomic_set(Py_ssize_t* cell, Py_ssize_t value)
    Py_ssize_t atomic_add(Py_ssize_t* cell, Py_ssize_t value)  # returns the old value
    Py_ssize_t atomic_swap(Py_ssize_t* cell, Py_ssize_t value)
    void prefetch(const void* address)
    void spin_pause()
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    void prefer_huge_pages(void* address, size_t size)
