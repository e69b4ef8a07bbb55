"""Reduce an array to a few numbers that move when any entry does."""

import hashlib

import numpy as np

from qmlbench.records.base import Array
from qmlbench.records.trial import Fingerprint

# Irrational steps give weights that never repeat and, unlike a random stream, never change with NumPy.
_STEPS = (0.6180339887498949, 0.41421356237309515, 0.7320508075688772)


def fingerprint(array: Array, key: bytes = b"") -> Fingerprint:
    """Weights have unit length, so a probe moves by about as much as a typical entry does.

    Three known sums could be solved for a small array, or for a longer one of zeros and ones. With a `key`,
    the weights are known only to those who have it.
    """
    values = np.asarray(array)
    parts = [values.real, values.imag] if np.iscomplexobj(values) else [values]
    flat = np.concatenate([part.ravel() for part in parts], dtype=np.float64)
    position = np.arange(1.0, flat.size + 1.0)
    probes = []
    for step in _STEPS:
        turns = _secret_turns(key + str(step).encode(), flat.size) if key else position * step
        weights = turns - np.floor(turns) - 0.5
        probes.append(float((flat * weights).sum() / (np.sqrt((weights * weights).sum()) or 1.0)))
    largest = float(np.abs(flat).max(initial=0.0))
    return Fingerprint(shape=values.shape, largest=largest, probes=tuple(probes), keyed=bool(key))


def _secret_turns(key: bytes, count: int) -> Array:
    return np.frombuffer(hashlib.shake_128(key).digest(4 * count), dtype="<u4") / 2.0**32
