"""From class scores to decisions, and to probabilities by temperature scaling.

With one parameter, temperature scaling barely overfits a few dozen rows, and it leaves the likeliest class
as it was. Scores have shape (classes, ..., rows), so many candidates are calibrated at once.
"""

import numpy as np

from qmlbench.records.base import Array

_TIE = 1e-9  # scores this close count as equal, so that rounding decides nothing
_PRIOR = 1e-4  # a weak pull towards zero, or scores that are mere rounding error would be blown up


def likeliest(scores: Array) -> Array:
    """Each row's class of highest score, and of tied classes the last."""
    is_highest = scores >= scores.max(axis=0) - _TIE
    return len(scores) - 1 - is_highest[::-1].argmax(axis=0)


def softmax(scores: Array, inverse_temperature: Array) -> Array:
    """Probabilities of the same shape as `scores`."""
    weights = np.exp((scores - scores.max(axis=0)) * inverse_temperature[..., None])
    return weights / weights.sum(axis=0)


def fit_inverse_temperature(scores: Array, labels: Array) -> Array:
    """The non-negative value of least log loss. Labels are smoothed, as Platt does, to keep it finite."""
    rows, classes = len(labels), len(scores)
    truth = np.moveaxis(scores, 0, -1)[..., np.arange(rows), labels].sum(axis=-1)
    wanted = (rows * truth + scores.sum(axis=(0, -1))) / (rows + classes)
    value = np.zeros(wanted.shape)
    low, high = value, np.full(wanted.shape, np.inf)
    for _ in range(100):  # Newton's method, kept inside a bracket of the root
        weighted = softmax(scores, value) * scores
        mean = weighted.sum(axis=0)
        slope = mean.sum(axis=-1) - wanted + _PRIOR * value
        curvature = ((weighted * scores).sum(axis=0) - mean * mean).sum(axis=-1) + _PRIOR
        low, high = np.where(slope <= 0, value, low), np.where(slope > 0, value, high)
        newton, previous = value - slope / curvature, value
        value = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        if (np.abs(value - previous) <= 1e-7 * (1 + value)).all():
            break
    return value
