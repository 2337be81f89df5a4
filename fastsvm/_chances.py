"""From log odds to probabilities. NumPy's own reductions are slow along short rows.

A lone column stands for the second of two classes. Wider arguments are overwritten.
"""

from functools import reduce

import numpy as np

from fastsvm._typing import Floats

FEW_CLASSES = 12


def _level(logits: Floats) -> Floats:
    narrow = logits.shape[1] <= FEW_CLASSES < len(logits)
    logits -= (reduce(np.maximum, logits.T) if narrow else logits.max(axis=1))[:, None]
    return logits


def softmax(logits: Floats) -> Floats:
    if logits.shape[1] == 1:
        shares = np.hstack([logits, -logits])
        with np.errstate(over="ignore"):
            return np.reciprocal(np.add(np.exp(shares, out=shares), 1, out=shares), out=shares)
    shares = np.exp(_level(logits), out=logits)
    return np.divide(shares, np.einsum("ij->i", shares)[:, None], out=shares)


def log_softmax(logits: Floats) -> Floats:
    if logits.shape[1] == 1:
        return log_sigmoid(np.hstack([-logits, logits]))
    totals = np.einsum("ij->i", np.exp(_level(logits)))
    return np.subtract(logits, np.log(totals)[:, None], out=logits)


def log_sigmoid(logits: Floats) -> Floats:
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
