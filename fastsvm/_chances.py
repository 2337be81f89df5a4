"""From log odds to probabilities, in place. NumPy's own reductions are slow along short rows."""

from functools import reduce

import numpy as np

from fastsvm._typing import Floats

FEW_CLASSES = 12


def both_classes(logits: Floats) -> Floats:
    """A column for each class, where one column stands for the second of two."""
    return logits if logits.shape[1] > 1 else np.hstack([np.zeros(logits.shape), logits])


def _level(logits: Floats) -> Floats:
    narrow = logits.shape[1] <= FEW_CLASSES < len(logits)
    logits -= (reduce(np.maximum, logits.T) if narrow else logits.max(axis=1))[:, None]
    return logits


def softmax(logits: Floats) -> Floats:
    shares = np.exp(_level(logits), out=logits)
    return np.divide(shares, np.einsum("ij->i", shares)[:, None], out=shares)


def log_softmax(logits: Floats) -> Floats:
    totals = np.einsum("ij->i", np.exp(_level(logits)))
    return np.subtract(logits, np.log(totals)[:, None], out=logits)


def log_sigmoid(logits: Floats) -> Floats:
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
