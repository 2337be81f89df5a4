"""Takes documents from Python, a bounded batch at a time."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_AsUCS4, PyUnicode_Check, PyUnicode_GetLength
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from fastsvm._engine.lexicon cimport HEAD, utf8_of
from fastsvm._engine.memory cimport extend, release
from fastsvm._engine.tokens cimport GIVEN, Document, Recipe

cdef enum:
    BATCH_BYTES = 8 << 20  # enough for many threads' tasks, and little beside the counts
    DOCUMENT_OVERHEAD = 64  # so that empty documents fill a batch too

cdef object is_ascii = str.isascii


cdef class Batch:
    """The next documents of an iterator.

    `prepare` turns each into its text, or its tokens; `plain` says that strings need no such step.
    `alias` gives the bytes that stand for a token which is not a string.
    """

    def __cinit__(self, iterator, Recipe recipe not None, prepare, bint plain, alias):
        cdef const char* text
        cdef Py_ssize_t size
        cdef bytes copy
        self.owners = []
        for document in iterator:
            if not (plain and PyUnicode_Check(document)):
                document = prepare(document)
                PyErr_CheckSignals()
            if recipe.unit == GIVEN:
                copy = self.framed(document, alias)
                self.append(copy, <char*>copy, len(copy), False)
            elif is_ascii(document):
                text = utf8_of(document, &size)
                self.append(document, text, size, False)
            else:
                if recipe.lowercase and "Σ" in document:  # the one case that depends on context
                    document = str.lower(document)
                size = PyUnicode_GetLength(document)
                copy = PyBytes_FromStringAndSize(NULL, 4 * size + HEAD)
                PyUnicode_AsUCS4(document, <Py_UCS4*><char*>copy, size, False)
                self.append(copy, <char*>copy, 4 * size, True)
            if self.size >= BATCH_BYTES:
                break

    def __dealloc__(self):
        release(&self.documents)
        release(&self.scratch)

    cdef int append(self, owner, const void* text, Py_ssize_t size, bint wide) except -1:
        cdef Py_ssize_t used = self.count * sizeof(Document)
        self.owners.append(owner)
        extend(&self.documents, used, used + sizeof(Document))
        (<Document*>self.documents.data)[self.count] = Document(<const uint8_t*>text, size, wide)
        self.count += 1
        self.size += size + DOCUMENT_OVERHEAD
        return 0

    cdef bytes framed(self, tokens, alias):
        """Each token after its size. Sizes that overflow are in a document too long to scan."""
        cdef Py_ssize_t used = 0, size = 0
        cdef uint32_t prefix
        cdef const char* text
        cdef char* out = NULL
        cdef bytes spelling
        for token in tokens:
            text = utf8_of(token, &size)
            if text == NULL:
                spelling = alias(token)
                text, size = spelling, len(spelling)
            out = extend(&self.scratch, used, used + 4 + size)
            prefix = size
            memcpy(out + used, &prefix, 4)
            memcpy(out + used + 4, text, size)
            used += 4 + size
        return PyBytes_FromStringAndSize(out, used)
