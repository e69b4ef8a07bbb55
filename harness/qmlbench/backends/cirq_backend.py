"""Cirq's state-vector and density-matrix simulators.

Operations act on the simulator's state directly, with numeric angles. That skips the symbol resolution
and moment building which take half the time of `Simulator.simulate_sweep` on a small circuit.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

import cirq
import numpy as np

from qmlbench.backends.program import Backend, Noise, Program, marginal
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array

_FIXED = {"h": cirq.H, "x": cirq.X, "y": cirq.Y, "z": cirq.Z, "swap": cirq.SWAP}
_BY_ANGLE: dict[str, Callable[[float], Any]] = {
    "rx": cirq.rx,
    "ry": cirq.ry,
    "rz": cirq.rz,
    "rxx": lambda angle: cirq.XXPowGate(exponent=angle / np.pi, global_shift=-0.5),
    "ryy": lambda angle: cirq.YYPowGate(exponent=angle / np.pi, global_shift=-0.5),
    "rzz": lambda angle: cirq.ZZPowGate(exponent=angle / np.pi, global_shift=-0.5),
    "phase": lambda angle: cirq.ZPowGate(exponent=angle / np.pi),
    "global_phase": lambda angle: cirq.GlobalPhaseGate(np.exp(1j * angle)),
}
# From this many index bits, keeping unentangled qubits apart saves more than its bookkeeping costs.
_SPLIT_FROM_BITS = 13


class CirqBackend(Backend):
    name = "cirq"
    applies_noise = True

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        return CirqProgram(self, circuit, noise)


class _DenseGate(cirq.MatrixGate):
    """Applied as one matrix product: Cirq's `einsum` avoids BLAS, and it decomposes inexactly."""

    def _apply_unitary_(self, args: Any) -> Array:
        width = len(args.axes)
        matrix = cirq.unitary(self).reshape((2,) * 2 * width)
        product = np.tensordot(matrix, args.target_tensor, (range(width, 2 * width), args.axes))
        args.available_buffer[...] = np.moveaxis(product, range(width), args.axes)
        return args.available_buffer


class CirqProgram(Program):
    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self.register = cirq.LineQubit.range(circuit.qubits)
        self.mixed = noise.on_gates
        self._steps: list[Any] = []  # operations, and functions from an angle to one
        kept = []
        for gate, noisy in zip(circuit.gates, circuit.noisy_qubits, strict=True):
            # A global phase does nothing to a density matrix, and Cirq fails on it when qubits are apart.
            if gate.qubits or not self.mixed:
                kept.append(gate)
                make, fixed_angle = self._maker(gate), gate.angle.offset if gate.angle else 0
                self._steps.append(make if gate.is_parametric else make(fixed_angle))
            # `with_noise` would hit idle qubits too, so each gate carries its own channels.
            if error := noise.depolarizing_after(len(noisy)):
                self._steps += cirq.depolarize(error).on_each(self._wires(noisy))
            if noise.amplitude_damping:
                self._steps += cirq.amplitude_damp(noise.amplitude_damping).on_each(self._wires(noisy))
        self._kept = replace(circuit, gates=tuple(kept))

    def _states(self, rows: Array) -> Array:
        states = np.empty((len(rows), 1 << self.circuit.qubits), dtype=np.complex128)
        for index, tensor in enumerate(self._simulate(rows)):
            states[index].reshape(tensor.shape)[...] = tensor
        return states

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        table, size = np.empty((len(rows), 1 << len(qubits))), 1 << self.circuit.qubits
        for index, tensor in enumerate(self._simulate(rows)):
            chances = tensor.reshape(size, size).diagonal().real if self.mixed else np.abs(tensor) ** 2
            table[index] = marginal(chances.reshape(1, size), qubits)
        return table

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        strings = [cirq.PauliString({self.register[q]: axis for q, axis in word}) for word in words]
        pauli, order = cirq.PauliString, {qubit: qubit.x for qubit in self.register}
        measure = pauli.expectation_from_density_matrix if self.mixed else pauli.expectation_from_state_vector
        values = [
            [measure(string, tensor, order, check_preconditions=False).real for string in strings]
            for tensor in self._simulate(rows)
        ]
        return np.reshape(values, (len(rows), len(words)))

    def _sample(self, rows: Array, qubits: tuple[int, ...], shots: int, rng: np.random.Generator) -> Array:
        if self.noise.readout:
            return super()._sample(rows, qubits, shots, rng)
        draw = cirq.sample_density_matrix if self.mixed else cirq.sample_state_vector
        stream = np.random.RandomState(rng.integers(2**32))  # Cirq refuses larger seeds
        places = 1 << np.arange(len(qubits))[::-1]
        counts = np.empty((len(rows), 1 << len(qubits)), dtype=np.int64)
        shape = (2,) * self.circuit.qubits
        for index, tensor in enumerate(self._simulate(rows)):
            bits = draw(tensor, qubits, qid_shape=shape, repetitions=shots, seed=stream)
            counts[index] = np.bincount(bits @ places, minlength=counts.shape[1])
        return counts

    def _simulate(self, rows: Array) -> Iterator[Array]:
        """Each row's final state or density matrix, with an axis for each qubit."""
        for row in self._kept.gate_angles(rows).tolist():
            state, angles = self._blank_state(), iter(row)
            operations = [s(next(angles)) if isinstance(s, FunctionType) else s for s in self._steps]
            for operation in operations:
                cirq.act_on(operation, state)
            yield state.create_merged_state().target_tensor

    def _blank_state(self) -> Any:
        kind = cirq.DensityMatrixSimulationState if self.mixed else cirq.StateVectorSimulationState
        if self.circuit.qubits * (1 + self.mixed) < _SPLIT_FROM_BITS:
            return kind(qubits=self.register, dtype=np.complex128)
        parts = {qubit: kind(qubits=[qubit], dtype=np.complex128) for qubit in self.register}
        parts[None] = kind(qubits=[], dtype=np.complex128)
        return cirq.SimulationProductState(parts, self.register, split_untangled_states=True)

    def _maker(self, gate: Gate) -> Callable[[float], Any]:
        targets, controls = self._wires(gate.targets), self._wires(gate.controls)
        dense = _DenseGate(gate.unitary.matrix, unitary_check=False) if gate.unitary else None
        action = _BY_ANGLE.get(gate.name, lambda _: _FIXED.get(gate.name, dense))
        if controls:
            return lambda angle: action(angle).on(*targets).controlled_by(*controls)
        return lambda angle: action(angle).on(*targets)

    def _wires(self, qubits: tuple[int, ...]) -> list[Any]:
        return [self.register[qubit] for qubit in qubits]
