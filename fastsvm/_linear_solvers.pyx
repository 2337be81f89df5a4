"""The door to the solvers of batch linear models."""

from enum import IntEnum

from fastsvm._engine import (
    ascent, batch, centring, conjugate, lasso, newton, pace, sampling, transposition
)

Kind = IntEnum("Kind", "MARGIN LOGISTIC SOFTMAX WORST_RIVAL", start=0, module=__name__)
Batch, Pace, MAX_GRAM_SIDE = batch.Batch, pace.Pace, pace.MAX_GRAM_SIDE
ascend, epochs_worth_trying = ascent.ascend, ascent.epochs_worth_trying
descend_by_newton, ConjugateGradients = newton.newton, conjugate.ConjugateGradients
Centring, share_for, draw = centring.Centring, centring.share_for, sampling.draw
Subproblem, Transposed, working_set = lasso.Subproblem, transposition.Transposed, lasso.working_set
