"""Readout mitigation, which inverts each qubit's own errors."""

import numpy as np

from qmlbench.errors import InputError, UnavailableError
from qmlbench.records.base import Array

CALIBRATION_CIRCUITS = 2  # every qubit at 0, and every qubit at 1


def measured_flips(flips: Array, shots: int, rng: np.random.Generator) -> Array:
    """What the calibration circuits would find of the true rates, (qubits, 2)."""
    if shots == 1:
        raise UnavailableError(
            "+readout corrects the counts of many shots, and this method takes one of each."
        )
    found = rng.binomial(shots, flips) / shots
    if (found.sum(axis=1) >= 1).any():
        raise InputError(
            f"With {shots:,} shots, a qubit's readings did not tell 0 from 1, so its errors cannot be "
            "inverted. Give more shots, or leave out +readout."
        )
    return found


def unflipped(counts: Array, flips: Array) -> Array:
    """The counts, (rows, 2**qubits), that these flips would turn into those given. Some may be negative."""
    bits = counts.reshape(len(counts), *[2] * len(flips))
    for axis, (zero_as_one, one_as_zero) in enumerate(flips, start=1):
        undo = np.linalg.inv([[1 - zero_as_one, one_as_zero], [zero_as_one, 1 - one_as_zero]])
        bits = np.moveaxis(np.tensordot(undo, bits, (1, axis)), 0, axis)
    return bits.reshape(counts.shape)
