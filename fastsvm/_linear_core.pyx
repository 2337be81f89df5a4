"""The door to products of rows with weights, and to quick checks of arrays."""

from fastsvm._engine.linear cimport GROUP as GROUP_WIDTH

from fastsvm._engine import inspection, passes

GROUP = GROUP_WIDTH
scores, moments = passes.scores, passes.moments
any_exponent_full, rows_are_ordered = inspection.any_exponent_full, inspection.rows_are_ordered
highest_columns = inspection.highest_columns
