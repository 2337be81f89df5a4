# The sizes of the products in `loops/matrices.pxi`, which their callers plan by.

cdef enum:
    HEIGHT = 6  # rows of a tile, whose sums stay in registers
    PANEL_BYTES = 32768  # of the right side, packed for the first-level cache
