# The kernel matrix of one problem, with single-precision rows kept where that pays.
#
# A problem's rows are one or two parts of the data (a class each, under one-vs-one), numbered
# from 0 in that order. A kept row has one segment for each part. Its segment over its own part
# may live with that part, where every problem on the part finds it.

from fastsvm._engine.districts cimport Districts
from fastsvm._engine.kernels cimport Kernel
from fastsvm._engine.memory cimport Block
from fastsvm._engine.rows cimport Span
from fastsvm._engine.simd cimport Precision
from fastsvm._engine.team cimport Worker


cdef class Part:
    cdef readonly object ids
    cdef Span span
    cdef readonly bint shared  # keeps its own square block, for which there is always room
    cdef Block table, values  # a pointer for each row, and what they point at
    cdef Py_ssize_t greatest, n_kept, lock


cdef class Gram:
    cdef Kernel kernel
    cdef tuple owners
    cdef void* parts[2]
    cdef int n_parts
    cdef Py_ssize_t n_rows, split  # `split` rows are in the first part
    cdef int* ids  # row numbers in the data
    cdef void** kept[2]  # by part and row: a segment, or NULL
    cdef bint admitting  # whether new rows are still being kept
    cdef bint reused  # whether several problems will be solved on these rows
    cdef Districts districts  # in use only while `surveyed`
    cdef bint surveyed
    cdef double n_summed  # kernel values that were computed for sums on these rows
    # One arena holds all kernel values: the pool's block from the bottom, kept rows from the top.
    cdef Block arena, tables, lists
    cdef Py_ssize_t given_budget, budget, block_bytes, kept_bytes

    # `bind` without checks, to parts that the caller keeps alive; `second` may be NULL.
    cdef int turn_to(self, void* first, void* second, bint keep_rows, bint reused) except -1 nogil
    # Drop the block and all kept rows, and use `budget` until the next `bind`.
    cdef int widen(self, Py_ssize_t budget) except -1 nogil
    # The bottom `size` bytes of the arena, contents intact. Kept rows give way if they must.
    cdef char* claim_block(self, Py_ssize_t size) except NULL nogil
    # Scratch just above the block, until the next call on this object; NULL if there is no room.
    cdef char* borrow(self, Py_ssize_t size) noexcept nogil
    # As for Kernel, in this problem's row numbers; the spans must have `ids`.
    cdef int store(
        self, Precision precision, Span sources, Span targets, void** out, Worker worker
    ) except -1 nogil
    cdef int accumulate(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil

    cdef int sum_afresh(
        self, Precision precision, Span sources, const double* weights, Span targets,
        double* sums, Worker worker,
    ) except -1 nogil
    cdef void forget(self) noexcept nogil
    cdef Py_ssize_t private_bytes(self, Py_ssize_t row, int part) noexcept nogil
    cdef int admit(self, Span sources, Worker worker) except -1 nogil
    cdef int fill_segments(
        self, int part, Span missing, bint mirrored, char** cursor, Worker worker
    ) except -1 nogil
    cdef void mirror(self, void** lines) noexcept nogil
    cdef Span in_data(self, Span span, int* out) noexcept nogil
