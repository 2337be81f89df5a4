"""The hot loops of linear models. `setup.py` compiles this file once per instruction set."""

from cpython.pycapsule cimport PyCapsule_New

from fastsvm._engine.linear cimport GROUP, LinearLoops

include "vector.pxi"
include "lanes.pxi"
include "fetching.pxi"
include "row_math.pxi"
include "products.pxi"
include "losses.pxi"
include "coupled.pxi"
include "primal.pxi"
include "coordinates.pxi"

cdef LinearLoops table = LinearLoops(
    sweep=sweep, distance=distance, square=square_of, derive=derive, assess=assess, move=move,
    diagonals=diagonals, add_sizes=add_sizes, count_positive=count_positive, ascend=ascend,
    shrink=shrink,
)
TABLE = PyCapsule_New(&table, "Loops", NULL)
