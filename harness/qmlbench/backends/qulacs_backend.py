"""Qulacs: one parametric circuit, whose angles are set anew for each row.

Qulacs counts qubit 0 as the least significant bit, so our qubits are laid out backwards. Its rotations
turn the other way.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.backends.plain_rotations import PlainRotations
from qmlbench.backends.program import Backend, Noise, Program, marginal
from qmlbench.backends.threads import brief_spinning
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.circuits.gate_matrices import gate_matrices
from qmlbench.circuits.pauli import PauliWord
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

with brief_spinning():  # it shares even the smallest density matrix among threads
    import qulacs

# By name and number of controls: the gates that have kernels of their own.
_FIXED = {("h", 0): "H", ("x", 0): "X", ("y", 0): "Y", ("z", 0): "Z", ("swap", 0): "SWAP"}
_FIXED |= {("x", 1): "CNOT", ("z", 1): "CZ"}
_PAULI_IDS = {"x": 1, "y": 2, "z": 3}


class QulacsBackend(Backend):
    name = "qulacs"
    applies_noise = True

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        return QulacsProgram(self, circuit, noise)


class QulacsProgram(Program):
    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self.mixed = noise.on_gates
        self.has_adjoint = not self.mixed  # its backward sweep cannot undo a channel
        self._plain = PlainRotations(circuit)
        self._program = qulacs.ParametricQuantumCircuit(circuit.qubits)
        for step, noisy in zip(self._plain.steps, circuit.noisy_qubits, strict=True):
            for gate in step:
                self._add(gate)
            for wire in self._wires(noisy):
                if error := noise.depolarizing_after(len(noisy)):
                    self._program.add_gate(qulacs.gate.DepolarizingNoise(wire, error))
                if noise.amplitude_damping:
                    self._program.add_gate(qulacs.gate.AmplitudeDampingNoise(wire, noise.amplitude_damping))

    def jacobian(self, params: ArrayLike, observable: str) -> Array:
        """Qulacs's backward sweep does not return the expectation, so `adjoint` simulates once more."""
        return self.gradient(params, [observable], [1.0])

    def _states(self, rows: Array) -> Array:
        states = np.empty((len(rows), 1 << self.circuit.qubits), np.complex128)
        for index, state in enumerate(self._simulate(rows)):
            states[index] = state.get_vector()
        return self._plain.with_global_phase(states, rows)

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        table = np.empty((len(rows), 1 << len(qubits)))
        for index, state in enumerate(self._simulate(rows)):
            chances = state.get_matrix().diagonal().real if self.mixed else np.abs(state.get_vector()) ** 2
            table[index] = marginal(chances[None], qubits)
        return table

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        operators = [qulacs.PauliOperator(self._text(word), 1.0) for word in words]
        values = [[each.get_expectation_value(state) for each in operators] for state in self._simulate(rows)]
        return np.reshape(np.real(values), (len(rows), len(words)))

    def _sample(self, rows: Array, qubits: tuple[int, ...], shots: int, rng: np.random.Generator) -> Array:
        if self.noise.readout:
            return super()._sample(rows, qubits, shots, rng)
        wires, places = self._wires(qubits), 1 << np.arange(len(qubits))[::-1]
        counts = np.empty((len(rows), 1 << len(qubits)), np.int64)
        for index, state in enumerate(self._simulate(rows)):
            readings = np.array(state.sampling(shots, int(rng.integers(2**31))))
            counts[index] = np.bincount((readings[:, None] >> wires & 1) @ places, minlength=counts.shape[1])
        return counts

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        slopes = self._weighted_adjoint(rows, [word], np.ones((len(rows), 1)), None)
        return self._expectations(rows, [word])[:, 0], slopes

    def _weighted_adjoint(
        self, rows: Array, words: Sequence[PauliWord], weights: Array, initial: Array | None
    ) -> Array:
        if self.mixed:
            raise UnavailableError("Backend 'qulacs' has no adjoint differentiation under noise. Use native.")
        if initial is not None:
            return super()._weighted_adjoint(rows, words, weights, initial)
        scales, texts = self._plain.circuit.angle_map[0], [self._text(word) for word in words]
        slopes, observable, weighted_by = np.empty((len(rows), scales.shape[1])), None, None
        for index, (program, factors) in enumerate(zip(self._bound(rows), weights.tolist(), strict=True)):
            if factors != weighted_by:
                observable, weighted_by = qulacs.Observable(self.circuit.qubits), factors
                for factor, text in zip(factors, texts, strict=True):
                    observable.add_operator(factor, text)
            slopes[index] = program.backprop(observable)
        return -slopes @ scales.T

    def _bound(self, rows: Array) -> Iterator[Any]:
        """The circuit with each row's angles. It is a copy, since threads may share this program."""
        program = self._program.copy()
        for angles in (-self._plain.circuit.gate_angles(rows)).tolist():
            for index, angle in enumerate(angles):
                program.set_parameter(index, angle)
            yield program

    def _simulate(self, rows: Array) -> Iterator[Any]:
        state = (qulacs.DensityMatrix if self.mixed else qulacs.QuantumState)(self.circuit.qubits)
        for program in self._bound(rows):
            state.set_zero_state()
            program.update_quantum_state(state)
            yield state

    def _add(self, gate: Gate) -> None:
        wires, axes = self._wires(gate.qubits), gate.name[1:]
        if gate.is_parametric and len(wires) == 1:
            getattr(self._program, f"add_parametric_R{axes.upper()}_gate")(*wires, 0.0)
        elif gate.is_parametric:
            paulis = [_PAULI_IDS[axis] for axis in axes]
            self._program.add_parametric_multi_Pauli_rotation_gate(wires, paulis, 0.0)
        elif name := _FIXED.get((gate.name, len(gate.controls))):
            self._program.add_gate(getattr(qulacs.gate, name)(*wires))
        else:
            matrix = gate_matrices(gate, np.empty((1, 0))).astype(np.complex128)
            dense = qulacs.gate.DenseMatrix(self._wires(gate.targets[::-1]), matrix)
            for wire in self._wires(gate.controls):
                dense.add_control_qubit(wire, 1)
            self._program.add_gate(dense)

    def _wires(self, qubits: Sequence[int]) -> list[int]:
        return [self.circuit.qubits - 1 - qubit for qubit in qubits]

    def _text(self, word: PauliWord) -> str:
        return " ".join(f"{axis} {self.circuit.qubits - 1 - qubit}" for qubit, axis in word)
