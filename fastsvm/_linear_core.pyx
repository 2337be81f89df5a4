"""The door to the compiled loops of linear models, which check the shapes that they are given."""

from fastsvm._engine.linear cimport GROUP as GROUP_WIDTH

from enum import IntEnum

from fastsvm._engine import dual_cd, inspection, lasso, passes, sampling

GROUP = GROUP_WIDTH
Kind = IntEnum("Kind", "MARGIN LOGISTIC SOFTMAX WORST_RIVAL", start=0, module=__name__)
DualAscent, descend, draw = dual_cd.DualAscent, lasso.descend, sampling.draw
Losses, lined_zeros = passes.Losses, passes.lined_zeros
distances, gather, sweep = passes.distances, passes.gather, passes.sweep
any_exponent_full, rows_are_ordered = inspection.any_exponent_full, inspection.rows_are_ordered
