"""Arrays that depend on one gate's angle t, as sums of five constant *terms*.

The terms multiply the *waves* 1, cos(t / 2), sin(t / 2), cos(t) and sin(t). That describes every gate under
any controls, its product with constant matrices, and its action on a density matrix.
"""

import numpy as np

from qmlbench.records.base import Array

TERMS = 5
SAMPLE_ANGLES = 4 * np.pi * np.arange(TERMS) / TERMS
_ROUNDING = 2e-15


def waves(angles: Array) -> Array:
    """(TERMS, *angles.shape)."""
    cosine, sine = np.cos(angles / 2), np.sin(angles / 2)
    return np.array([np.ones(angles.shape), cosine, sine, 1 - 2 * sine * sine, 2 * sine * cosine])


def wave_terms(samples: Array) -> Array:
    """The terms, (TERMS, ...), of an array from its values at SAMPLE_ANGLES, or from its one value."""
    if len(samples) == 1:
        return without_rounding(np.multiply.outer(np.eye(TERMS)[0], samples[0]))
    return without_rounding(np.tensordot(np.linalg.inv(waves(SAMPLE_ANGLES).T), samples, 1))


def derivative_terms(terms: Array) -> Array:
    """The terms of the derivative by the angle."""
    constant, half_cosine, half_sine, cosine, sine = terms
    return np.array([0 * constant, half_sine / 2, -half_cosine / 2, sine, -cosine])


def shifted_terms(terms: Array, amount: float) -> Array:
    """The terms of the array at the angle plus `amount`."""
    return wave_terms(np.tensordot(waves(SAMPLE_ANGLES + amount).T, terms, 1))


def without_rounding(entries: Array) -> Array:
    """Restores the zeros that rounding has blurred among entries of size about 1. Zeros cost no work."""
    return np.where(np.abs(entries) < _ROUNDING, 0, entries)
