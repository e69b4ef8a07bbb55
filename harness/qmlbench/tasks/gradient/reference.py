"""The layer's Jacobian by complex-step differentiation, sharing no code with any backend or method.

Every gate of the layer is real, so f(x + ih) = f(x) + ih f'(x) to rounding when h is tiny.
"""

from functools import reduce

import numpy as np

from qmlbench.backends.program import Noise
from qmlbench.records.base import Array

_STEP = 1e-30
_BLOCK_AMPLITUDES = 1 << 15


def reference_jacobian(angles: Array, qubits: int, noise: Noise) -> Array:
    """Of the entangled layer, for (rows, columns) angles."""
    rows, columns = angles.shape
    size = max(1, _BLOCK_AMPLITUDES >> qubits * (2 if noise.on_gates else 1))
    slopes = []
    for start in range(0, rows * columns, size):
        row, column = np.divmod(np.arange(start, min(start + size, rows * columns)), columns)
        stepped = angles[row] + 1j * _STEP * (column[:, None] == np.arange(columns))
        slopes.append(_parity(stepped, qubits, noise).imag / _STEP)
    return np.concatenate(slopes).reshape(rows, columns) * (1 - 2 * noise.readout) ** qubits


def _parity(angles: Array, qubits: int, noise: Noise) -> Array:
    """A density matrix has two axes for each qubit, and every gate acts on both."""
    sides = (0, qubits) if noise.on_gates else (0,)
    state = np.zeros((len(angles), 1 << qubits * len(sides)), dtype=complex)
    state[:, 0] = 1
    for column in range(angles.shape[1]):
        layer, qubit = divmod(column, qubits)
        for control in range(qubits - 1 if layer >= 2 and qubit == 0 else 0):
            for side in sides:
                pairs = state.reshape(len(state), 1 << side + control, 4, -1)
                pairs[:, :, [2, 3]] = pairs[:, :, [3, 2]]
            _apply_noise(state, qubits, (control, control + 1), noise)
        cos, sin = (trig(angles[:, column, None, None] / 2) for trig in (np.cos, np.sin))
        for side in sides:
            zero, one = np.moveaxis(state.reshape(len(state), 1 << side + qubit, 2, -1), 2, 0)
            zero[:], one[:] = cos * zero - sin * one, sin * zero + cos * one
        _apply_noise(state, qubits, (qubit,), noise)
    probabilities = state[:, :: (1 << qubits) + 1] if noise.on_gates else state * state
    return (probabilities * reduce(np.kron, [np.array([1, -1])] * qubits)).sum(axis=1)


def _apply_noise(density: Array, qubits: int, touched: tuple[int, ...], noise: Noise) -> None:
    """Depolarise each touched qubit, then damp it."""
    if not noise.on_gates:
        return
    # X, Y or Z with probability p / 3 each amounts to a fully mixed qubit with probability 4 p / 3.
    mixing, damping = 4 * noise.depolarizing_after(len(touched)) / 3, noise.amplitude_damping
    for qubit in touched:
        blocks = density.reshape(len(density), 1 << qubit, 2, 1 << qubits - 1, 2, -1)
        mixed = (blocks[:, :, 0, :, 0] + blocks[:, :, 1, :, 1]) / 2
        blocks *= 1 - mixing
        for bit in (0, 1):
            blocks[:, :, bit, :, bit] += mixing * mixed
        blocks[:, :, 0, :, 0] += damping * blocks[:, :, 1, :, 1]
        blocks[:, :, 1] *= (1 - damping) ** 0.5
        blocks[:, :, :, :, 1] *= (1 - damping) ** 0.5
