"""The objectives of linear models, in plain NumPy, to judge any library's weights by."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

MARGIN_LOSSES = {
    "hinge": lambda margins: np.maximum(0, 1 - margins),
    "squared_hinge": lambda margins: np.maximum(0, 1 - margins) ** 2,
    "logistic": lambda margins: np.logaddexp(0, -margins),
}


def objective(
    loss: str,
    X: Any,
    y: Any,
    coef: Any,
    intercept: Any,
    *,
    costs: Any = 1.0,
    l1_ratio: float = 0.0,
    epsilon: float = 0.0,
) -> Any:
    """The value of each problem. `costs` is C times the weight of each row."""
    W = np.atleast_2d(coef).astype(float).T
    scores = X @ W + intercept
    penalties = (l1_ratio * np.abs(W) + (1 - l1_ratio) * W**2 / 2).sum(axis=0)
    own = np.asarray(y)[:, None] == np.unique(y)[-W.shape[1] :]
    if loss in MARGIN_LOSSES:
        losses = MARGIN_LOSSES[loss](np.where(own, scores, -scores))
    elif loss.endswith("epsilon_insensitive"):
        losses = np.maximum(np.abs(scores - np.asarray(y)[:, None]) - epsilon, 0)
        losses **= 2 if loss.startswith("squared") else 1
    else:
        top = logsumexp(scores, axis=1) if loss == "multinomial" else (scores + ~own).max(axis=1)
        losses, penalties = (top - scores[own])[:, None], penalties.sum()
    return (np.reshape(costs, (-1, 1)) * losses).sum(axis=0) + penalties
