"""Classes as regression targets, and back."""

import numpy as np

from qmlbench.records.base import Array


def indicators(labels: Array, classes: int) -> Array:
    """A 0/1 column for each class, or for the second of two."""
    return labels[:, None] == np.arange(1 if classes == 2 else 0, classes)


def probabilities(outputs: Array) -> Array:
    """(rows, classes) from fitted indicators, which may stray outside [0, 1]."""
    if outputs.shape[1] == 1:
        second = np.clip(outputs, 0.0, 1.0)
        return np.hstack([1 - second, second])
    positive = np.maximum(outputs, 1e-12)
    return positive / positive.sum(axis=1, keepdims=True)
