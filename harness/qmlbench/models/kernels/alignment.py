"""The gradient of centred kernel-target alignment (Cortes, Mohri and Rostamizadeh, 2012)."""

import numpy as np

from qmlbench.backends.gram import measure_gram
from qmlbench.backends.overlap_gradients import OverlapGradient
from qmlbench.backends.program import Noise
from qmlbench.backends.registry import get_backend
from qmlbench.circuits.ansatz import Ansatz
from qmlbench.models.kernels.diagnostics import target_alignment
from qmlbench.records.base import Array


def alignment_slopes(gram: Array, targets: Array, alignment: float) -> Array:
    """The derivative of `target_alignment` by each entry of the Gram matrix, given its value."""
    if not alignment or not np.ptp(targets, axis=0).any():  # the matrix or the targets are constant
        return np.zeros(gram.shape)
    kernel, ideal = _centred(gram), _centred(targets @ targets.T)
    size = np.linalg.norm(kernel)
    return (ideal / np.linalg.norm(ideal) - alignment * kernel / size) / size


class Alignment:
    """The alignment of an ansatz's fidelity kernel, as a function of its weights."""

    def __init__(
        self, model: Ansatz, backend: str, shots: int | None, noise: Noise | None, rng: np.random.Generator
    ) -> None:
        self.model, self.shots, self.rng = model, shots, rng
        self.program = get_backend(backend).compile(model.circuit.unshared(), noise)
        scales = model.circuit.angle_map[0]
        trainable_gates = np.flatnonzero(scales[model.trainable_columns].any(axis=0)).tolist()
        self.scales = scales[:, trainable_gates]
        self.by_gate = OverlapGradient(self.program, trainable_gates, shots, rng)

    def __call__(self, rows: Array, targets: Array, weights: Array) -> tuple[float, Array]:
        """The alignment on these rows, and its gradient, (weights,)."""
        parameters = self.model.parameters(rows, weights)
        angles = self.model.circuit.gate_angles(parameters)
        gram = measure_gram(self.program, angles, None, self.shots, self.rng)
        value = target_alignment(gram, targets)
        slopes = alignment_slopes(gram, targets, value)
        # An entry moves with the gates of both its rows. The matrix is symmetric, so it is enough to
        # differentiate those of the first row and count them twice.
        by_column = self.by_gate(angles, 2 * slopes) @ self.scales.T
        by_symbol = self.model.lifted.parameters.pull_back(parameters, by_column)
        return value, by_symbol[:, self.model.features :].sum(axis=0)


def _centred(matrix: Array) -> Array:
    rowwise = matrix - matrix.mean(axis=1, keepdims=True)
    return rowwise - rowwise.mean(axis=0)
