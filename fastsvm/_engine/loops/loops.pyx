"""The hot loops. `setup.py` compiles this file once per instruction set and precision."""

from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport memset

from fastsvm._engine.rows cimport Row, Span, column_at, row_at
from fastsvm._engine.simd cimport (
    DOUBLE, GAUSSIAN, SINGLE, Formula, Grid, Loops, Packed, Panel, has_grid, place_of,
)

cdef enum:
    LINE_VECTORS = 4  # vectors in a line of a panel or tile

include "vector.pxi"
include "grid.pxi"
include "packing.pxi"
include "tiles.pxi"
include "blocks.pxi"
include "steps.pxi"

cdef Loops table = Loops(
    precision=SINGLE if sizeof(real) == 4 else DOUBLE,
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
    logistic=logistic,
    descend=descend,
)
TABLE = PyCapsule_New(&table, "Loops", NULL)
