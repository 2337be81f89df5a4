"""The hot loops. `setup.py` compiles this file once per instruction set and precision."""

from cpython.pycapsule cimport PyCapsule_New

from fastsvm._engine.simd cimport Loops

include "vector.pxi"
include "packing.pxi"
include "tiles.pxi"
include "blocks.pxi"
include "steps.pxi"
include "face.pxi"

cdef Loops table = Loops(
    itemsize=sizeof(real),
    lanes=LANES,
    panel_size=LINE_VECTORS * LANES,
    roundoff=0.5 / (<long long>1 << MANTISSA_BITS),
    summarise=summarise,
    pack=pack,
    add_packed=add_packed,
    dot_packed=dot_packed,
    fill_panel=fill_panel,
    fill_tile=fill_tile,
    look_up_tile=look_up_tile,
    finish_tile=finish_tile,
    store_tile=store_tile,
    add_tile=add_tile,
    add_groups=add_groups,
    add_rows=add_rows,
    gather=gather,
    mirror=mirror,
    descend=descend,
    descend_face=descend_face,
)
TABLE = PyCapsule_New(&table, "Loops", NULL)
