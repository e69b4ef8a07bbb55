"""Reduce an array to a few numbers that move when any entry does."""

import numpy as np

from qmlbench.records.base import Array
from qmlbench.records.trial import Fingerprint

# Irrational steps give weights that never repeat and, unlike a random stream, never change with NumPy.
_STEPS = (0.6180339887498949, 0.41421356237309515, 0.7320508075688772)


def fingerprint(array: Array) -> Fingerprint:
    """Weights have unit length, so a probe moves by about as much as a typical entry does."""
    values = np.asarray(array)
    parts = [values.real, values.imag] if np.iscomplexobj(values) else [values]
    flat = np.concatenate([part.ravel() for part in parts], dtype=np.float64)
    position = np.arange(1.0, flat.size + 1.0)
    probes = []
    for step in _STEPS:
        turns = position * step
        weights = turns - np.floor(turns) - 0.5
        probes.append(float((flat * weights).sum() / (np.sqrt((weights * weights).sum()) or 1.0)))
    return Fingerprint(shape=values.shape, largest=float(np.abs(flat).max(initial=0.0)), probes=tuple(probes))
