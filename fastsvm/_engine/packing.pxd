# Rows in the form that the hot loops read: centred, scaled, and split into a dense and a sparse
# part. Storage ends here: equal matrices pack to the same bits, however they were stored.

from fastsvm._engine.memory cimport Block
from fastsvm._engine.rows cimport Rows, Span
from fastsvm._engine.simd cimport Formula, Loops, Packed, Panel, Precision, get_number
from fastsvm._engine.team cimport Worker

# The greatest squared length among some packed rows, and of the part that is multiplied out
# (the rest enters through differences).
cdef struct Extent:
    double whole
    double multiplied


cdef class Packer:
    cdef Formula formulas[2]  # by precision; they differ only in how rows are packed
    cdef readonly object plan  # owns the arrays that they point into
    cdef double sparse_size  # mean entries in the sparse part of a row

    # Pack `span` of `rows`, numbered from 0, into `index` and `values`, which own the result.
    # Pass `shared` to use the team; a task must not.
    cdef int pack(
        self, const Loops* loops, Rows rows, Span span, Packed* out,
        Block* index, Block* values, Worker worker, bint shared,
    ) except -1 nogil
    # A panel lives in the worker's scratch, and must be closed before another is opened.
    cdef int open_panel(
        self, const Loops* loops, const Packed* packed, Span span, Panel* panel, Worker worker
    ) except -1 nogil
    # Bounds for two rows within `extent`: on the size of their kernel value, and on its error
    # in units of roundoff. Under GAUSSIAN the error is also relative to the value.
    cdef double peak(self, Extent extent) noexcept nogil
    cdef double error(self, Extent extent, Precision precision) noexcept nogil


# Consecutive rows of a matrix, packed in one precision.
cdef class PackedRows:
    cdef Packed packed
    cdef Block index, values
    cdef Extent extent


cdef inline void close_panel(Panel* panel) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(panel.n_occupied):
        panel.slots[panel.occupied[k]] = 0


cdef inline Extent extend(
    Extent extent, const Loops* loops, const Packed* packed, Py_ssize_t row
) noexcept nogil:
    return Extent(
        max(extent.whole, packed.norms[row]),
        max(extent.multiplied, -2 * get_number(loops, packed.offsets, row)),
    )
