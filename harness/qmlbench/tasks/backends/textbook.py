"""The referee: a simulator that is no backend, and shares no arithmetic with one.

If `native` or `numpy` were the reference, a fault in it would be blamed on all the others.
"""

from collections.abc import Sequence

import numpy as np

from qmlbench.backends.program import Noise
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.records.base import Array


class Textbook:
    """Answers as a `Program` does, for the gates of the workloads: H, CNOT and Pauli rotations.

    A state has an axis for each qubit. A density matrix has those of its rows, then those of its columns.
    """

    def __init__(self, circuit: Circuit, noise: Noise) -> None:
        self.circuit, self.noise = circuit, noise

    def states(self, rows: Array) -> Array:
        return np.array([self._state(row).ravel() for row in rows])

    def overlaps(self, rows: Array) -> Array:
        states = self.states(rows)
        return np.abs(states.conj() @ states.T) ** 2

    def probabilities(self, rows: Array, qubits: Sequence[int]) -> Array:
        every = list(range(self.circuit.qubits))
        return np.array([np.einsum(np.abs(self._state(row)) ** 2, every, qubits).ravel() for row in rows])

    def expectations(self, rows: Array, words: Sequence[str]) -> Array:
        if not self.noise:
            states = map(self._state, rows)
            return np.array([[np.vdot(s, _word(s, word)).real for word in words] for s in states])
        size, matrices = 2**self.circuit.qubits, map(self._density_matrix, rows)
        traces = [[_word(m, word).reshape(size, size).trace().real for word in words] for m in matrices]
        return np.array(traces) * [(1 - 2 * self.noise.readout) ** len(word.split()) for word in words]

    def jacobian(self, rows: Array, word: str) -> Array:
        """A rotation about P has the slope Im <observed|P|state>, once both are carried back to it."""
        slopes = np.zeros(rows.shape)
        for row, slope in zip(rows, slopes, strict=True):
            state = self._state(row)
            observed = _word(state, word)
            for gate in reversed(self.circuit.gates):
                for column, scale in gate.angle.terms if gate.angle else ():
                    slope[column] += scale * np.vdot(observed, _about_axis(state, gate)).imag
                state, observed = (_apply(each, gate, -_angle(gate, row)) for each in (state, observed))
        return slopes

    def gradient(self, rows: Array, words: Sequence[str], weights: Array, *, columns: Sequence[int]) -> Array:
        parts = [weights[:, [place]] * self.jacobian(rows, word) for place, word in enumerate(words)]
        return np.sum(parts, axis=0)[:, columns]

    def _state(self, row: Array) -> Array:
        state = _all_zeros(self.circuit.qubits)
        for gate in self.circuit.gates:
            state = _apply(state, gate, _angle(gate, row))
        return state

    def _density_matrix(self, row: Array) -> Array:
        qubits = self.circuit.qubits
        matrix = _all_zeros(2 * qubits)
        for gate in self.circuit.gates:
            on_columns, angle = gate.moved_to(range(qubits, 2 * qubits)), _angle(gate, row)
            matrix = _apply(_apply(matrix, gate, angle).conj(), on_columns, angle).conj()
            error, decay = self.noise.depolarizing_after(len(gate.qubits)), self.noise.amplitude_damping
            for qubit in gate.qubits:
                struck = (_pauli(_pauli(matrix, p, qubit).conj(), p, qubits + qubit).conj() for p in "xyz")
                matrix = (1 - error) * matrix + error / 3 * sum(struck)
                entries = np.moveaxis(matrix, (qubit, qubits + qubit), (0, 1))
                entries[0, 0] += decay * entries[1, 1]
                entries[1] *= (1 - decay) ** 0.5
                entries[:, 1] *= (1 - decay) ** 0.5
        return matrix


def _all_zeros(axes: int) -> Array:
    return np.eye(1, 2**axes, dtype=np.complex128).reshape([2] * axes)


def _angle(gate: Gate, row: Array) -> float:
    if gate.angle is None:
        return 0.0
    return gate.angle.offset + sum(scale * row[column] for column, scale in gate.angle.terms)


def _apply(state: Array, gate: Gate, angle: float) -> Array:
    if gate.angle:
        return np.cos(angle / 2) * state - 1j * np.sin(angle / 2) * _about_axis(state, gate)
    flipped = _pauli(state, "x", *gate.targets)
    if gate.name == "h":
        return (flipped + _pauli(state, "z", *gate.targets)) / 2**0.5
    (control,) = gate.controls
    return np.where(_along(control, state, [False, True]), flipped, state)


def _about_axis(state: Array, gate: Gate) -> Array:
    for axis, qubit in zip(gate.name[1:], gate.targets, strict=True):
        state = _pauli(state, axis, qubit)
    return state


def _word(state: Array, word: str) -> Array:
    for factor in word.split():
        state = _pauli(state, factor[0].lower(), int(factor[1:]))
    return state


def _pauli(state: Array, axis: str, qubit: int) -> Array:
    if axis == "z":
        return state * _along(qubit, state, [1, -1])
    flipped = np.flip(state, qubit)
    return flipped if axis == "x" else flipped * _along(qubit, state, [-1j, 1j])


def _along(qubit: int, state: Array, pair: Sequence[complex]) -> Array:
    """A value for each setting of this qubit, shaped to multiply the state."""
    return np.reshape(pair, [2] + [1] * (state.ndim - 1 - qubit))
