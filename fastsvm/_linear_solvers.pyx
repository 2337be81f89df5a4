"""The door to the solvers of batch linear models."""

from enum import IntEnum

from fastsvm._engine import (
    ascent, batch, centring, cholesky, conjugate, gram_sum, lasso, newton, pace, picker, sampling
)

Kind = IntEnum("Kind", "MARGIN LOGISTIC SOFTMAX WORST_RIVAL", start=0, module=__name__)
Batch, Pace, Factor, gram = batch.Batch, pace.Pace, cholesky.Factor, gram_sum.gram
ascend, epochs_worth_trying = ascent.ascend, ascent.epochs_worth_trying
descend_by_newton, ConjugateGradients = newton.newton, conjugate.ConjugateGradients
Centring, share_for, draw = centring.Centring, centring.share_for, sampling.draw
Subproblem, Picker, working_set = lasso.Subproblem, picker.Picker, lasso.working_set
