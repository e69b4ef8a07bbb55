"""Probabilities of readings, for simulators whose natural output is expectations."""

import numpy as np

from qmlbench.records.base import Array


def probabilities_from_parities(parities: Array) -> Array:
    """Both tables are (rows, 2**measured qubits). Parity j is the mean product of Z over the set bits of j.

    >>> probabilities_from_parities(np.array([[1, 0.5]]))
    array([[0.75, 0.25]])
    """
    rows, size = parities.shape
    table = parities / size
    for bit in range(size.bit_length() - 1):  # a Walsh-Hadamard transform
        pairs = table.reshape(rows, size >> bit + 1, 2, 1 << bit)
        pairs[:, :, 0], pairs[:, :, 1] = pairs[:, :, 0] + pairs[:, :, 1], pairs[:, :, 0] - pairs[:, :, 1]
    return np.maximum(table, 0)
