# A kernel that is computed from packed rows.

from fastsvm._engine.kernels cimport Kernel
from fastsvm._engine.packing cimport Extent, PackedRows, Packer
from fastsvm._engine.rows cimport Rows, Span
from fastsvm._engine.simd cimport Packed, Precision
from fastsvm._engine.team cimport Worker


cdef class FormulaKernel(Kernel):
    cdef Rows rows
    cdef Packer packer
    cdef PackedRows resident  # every row in one precision, or None to pack on demand
    cdef Precision resident_precision
    cdef Extent extent

    # Find or pack the rows of `span`, which is renumbered to match `out`. Targets are obtained
    # within a task and last as long as it; sources are obtained before a split.
    cdef int obtain(
        self, Precision precision, Rows rows, Span* span, Packed* out, Worker worker,
        bint as_sources,
    ) except -1 nogil
