"""Probabilities from margins, by temperature scaling: softmax(sharpness * scores).

With one parameter it barely overfits a few dozen rows, and the likeliest class stays the predicted one.
Scores have shape (classes, ..., rows), so many candidates are calibrated at once.
"""

import numpy as np

from qmlbench.records.base import Array

_PRIOR = 1e-4  # a weak pull towards zero, or scores that are mere rounding error would be blown up


def softmax(scores: Array, sharpness: Array) -> Array:
    chances = np.exp((scores - scores.max(axis=0)) * sharpness[..., None])
    return chances / chances.sum(axis=0)


def fit_sharpness(scores: Array, labels: Array) -> Array:
    """The non-negative value of least log loss. Labels are smoothed, as Platt does, to keep it finite."""
    rows, classes = len(labels), len(scores)
    truth = np.moveaxis(scores, 0, -1)[..., np.arange(rows), labels].sum(axis=-1)
    wanted = (rows * truth + scores.sum(axis=(0, -1))) / (rows + classes)
    sharpness = np.zeros(wanted.shape)
    low, high = sharpness, np.full(wanted.shape, np.inf)
    for _ in range(100):
        weighted = softmax(scores, sharpness) * scores
        mean = weighted.sum(axis=0)
        slope = mean.sum(axis=-1) - wanted + _PRIOR * sharpness
        curvature = ((weighted * scores).sum(axis=0) - mean * mean).sum(axis=-1) + _PRIOR
        low, high = np.where(slope <= 0, sharpness, low), np.where(slope > 0, sharpness, high)
        newton, previous = sharpness - slope / curvature, sharpness
        sharpness = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        if (np.abs(sharpness - previous) <= 1e-7 * (1 + sharpness)).all():
            break
    return sharpness
