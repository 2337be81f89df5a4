# A batch of documents in the form that a `Scanner` reads, valid while the batch lives.

from fastsvm._engine.memory cimport Block


cdef class Batch:
    cdef Block documents  # a Document for each
    cdef readonly Py_ssize_t count, size  # of documents, and bytes with their overhead
    cdef list owners
    cdef Block scratch

    cdef int append(self, owner, const void* text, Py_ssize_t size, bint wide) except -1
    cdef bytes framed(self, tokens, alias)
