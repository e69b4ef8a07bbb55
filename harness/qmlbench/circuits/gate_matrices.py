"""Gates as dense matrices, for a batch of rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qmlbench.circuits.circuit import Angle, Gate
from qmlbench.records.base import Array

X, Y, Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
FIXED = {"x": X, "y": Y, "z": Z, "h": (X + Z) / np.sqrt(2), "swap": np.eye(4)[[0, 2, 1, 3]]}
GENERATORS = {"rx": X, "ry": Y, "rz": Z, "rxx": np.kron(X, X), "ryy": np.kron(Y, Y), "rzz": np.kron(Z, Z)}


def gate_matrices(gate: Gate, rows: Array) -> Array:
    """The gate on its targets, without its controls: one matrix, or one for each row."""
    if gate.unitary is not None:
        return gate.unitary.matrix
    if gate.angle is None:
        return FIXED[gate.name]
    angle = gate.angle.offset + sum(scale * rows[:, column, None, None] for column, scale in gate.angle.terms)
    if gate.name == "global_phase":
        return np.exp(1j * angle) * np.eye(1)
    if gate.name == "phase":
        return np.diag([1, 0]) + np.exp(1j * angle) * np.diag([0, 1])
    generator = GENERATORS[gate.name]
    return np.cos(angle / 2) * np.eye(len(generator)) - 1j * np.sin(angle / 2) * generator


def controlled_matrices(gate: Gate, rows: Array) -> Array:
    """The gate on all of `gate.qubits`, controls first: (rows, size, size), or one row if it is constant."""
    active, size = gate_matrices(gate, rows), 1 << len(gate.qubits)
    matrices = np.tile(np.eye(size, dtype=np.complex128), (len(rows) if gate.is_parametric else 1, 1, 1))
    matrices[:, -active.shape[-1] :, -active.shape[-1] :] = active
    return matrices


def widened(matrices: Array, own: Sequence[int], qubits: Sequence[int], levels: int = 2) -> Array:
    """A stack of matrices on their `own` qubits, as matrices on all of `qubits` in that order."""
    if own == qubits:
        return matrices
    order = [*own, *(qubit for qubit in qubits if qubit not in own)]
    indices = np.arange(levels ** len(qubits)).reshape([levels] * len(qubits))
    inner, outer = np.divmod(
        indices.transpose([order.index(qubit) for qubit in qubits]).ravel(),
        levels ** (len(qubits) - len(own)),
    )
    return matrices[:, inner[:, None], inner] * (outer[:, None] == outer)


def renumbered(gate: Gate, qubits: Sequence[int], column: int) -> Gate:
    """The gate on its places in `qubits`, with `column` as any angle that varies. Like gates become equal."""
    return replace(
        gate,
        targets=tuple(map(qubits.index, gate.targets)),
        controls=tuple(map(qubits.index, gate.controls)),
        angle=Angle.of(column) if gate.is_parametric else gate.angle,
        piece="whole",
    )
