"""PennyLane's `lightning.qubit`, through the compiled bindings that its device calls.

Building PennyLane's operations and tapes for each row would take far longer than simulating a small circuit.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from pennylane_lightning import lightning_qubit_ops as lightning

from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import Circuit, Gate, Unitary
from qmlbench.circuits.gate_matrices import controlled_matrices
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array

_NAMES = {"h": "Hadamard", "x": "PauliX", "y": "PauliY", "z": "PauliZ", "swap": "SWAP"}
_NAMES |= {"rx": "RX", "ry": "RY", "rz": "RZ", "rxx": "IsingXX", "ryy": "IsingYY", "rzz": "IsingZZ"}
_NAMES |= {"phase": "PhaseShift", "unitary": "QubitUnitary"}
# With one control, these have kernels of their own.
_CONTROLLED = {"x": "CNOT", "y": "CY", "z": "CZ", "rx": "CRX", "ry": "CRY", "rz": "CRZ"}
_CONTROLLED |= {"phase": "ControlledPhaseShift"}
_NO_MATRIX = np.empty(0, np.complex128)
_MOST_KEPT_QUBITS = 18


class LightningBackend(Backend):
    name = "lightning"

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        return LightningProgram(self, circuit, noise)


class _Operation(NamedTuple):
    name: str
    wires: list[int]
    controls: list[int]
    matrix: Array = _NO_MATRIX
    is_inverse: bool = False


class LightningProgram(Program):
    has_adjoint = True

    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        # A row of angles has those that vary, and then the fixed ones. Each gate takes a slice of it.
        self._fixed = [gate.angle.offset for gate in circuit.gates if gate.angle and not gate.is_parametric]
        starts = {True: count(), False: count(circuit.angle_map[1].size)}
        self._slices = [
            slice(start := next(starts[gate.is_parametric]), start + 1) if gate.angle else slice(0)
            for gate in circuit.gates
        ]
        self._kept = threading.local()

    def _states(self, rows: Array) -> Array:
        states = np.empty((len(rows), 1 << self.circuit.qubits), np.complex128)
        for index, (state, _) in enumerate(self._simulate(rows)):
            state.getState(states[index])
        return states

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        chances = [lightning.MeasurementsC128(state).probs(qubits) for state, _ in self._simulate(rows)]
        return np.reshape(chances, (len(rows), 1 << len(qubits)))

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        questions, values = list(map(_question, words)), []
        for state, _ in self._simulate(rows):
            reader = lightning.MeasurementsC128(state)
            for question in questions:
                values.append(reader.expval(*question))
        return np.array(values).reshape(len(rows), len(words))

    def _sample(self, rows: Array, qubits: tuple[int, ...], shots: int, rng: np.random.Generator) -> Array:
        places = 1 << np.arange(len(qubits))[::-1]
        counts = np.empty((len(rows), 1 << len(qubits)), np.int64)
        for index, (state, _) in enumerate(self._simulate(rows)):
            reader = lightning.MeasurementsC128(state)
            reader.set_random_seed(int(rng.integers(2**31)))
            bits = reader.generate_samples(qubits, shots).astype(np.int64)
            counts[index] = np.bincount(bits @ places, minlength=counts.shape[1])
        return counts

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        observable, question, scales = _observable(word), _question(word), self.circuit.angle_map[0]
        values, slopes = [], []
        for state, angles in self._simulate(rows):
            values.append(lightning.MeasurementsC128(state).expval(*question))
            slopes.append(self._sweep_back(state, angles, observable))
        return np.array(values), np.reshape(slopes, (len(rows), scales.shape[1])) @ scales.T

    def _weighted_adjoint(
        self, rows: Array, words: Sequence[PauliWord], weights: Array, initial: Array | None
    ) -> Array:
        if initial is not None:
            return super()._weighted_adjoint(rows, words, weights, initial)
        terms, scales = [_observable(word) for word in words], self.circuit.angle_map[0]
        slopes = np.empty((len(rows), scales.shape[1]))
        for index, (state, angles) in enumerate(self._simulate(rows)):
            total = lightning.observables.HamiltonianC128(weights[index].tolist(), terms)
            slopes[index] = self._sweep_back(state, angles, total)
        return slopes @ scales.T

    def _simulate(self, rows: Array) -> Iterator[tuple[Any, list[float]]]:
        """Each row's final state, and its angles."""
        state, steps = getattr(self._kept, "simulator", None) or self._new_simulator()
        for angles in self.circuit.gate_angles(rows).tolist():
            angles += self._fixed
            state.resetStateVector()
            for apply, own in steps:
                apply(angles[own])
            yield state, angles

    def _new_simulator(self) -> tuple[Any, list[tuple[Callable[[list[float]], None], slice]]]:
        """A state, with the call that applies each gate to it. Each thread keeps a small one."""
        state = lightning.StateVectorC128(self.circuit.qubits)
        calls = (_call(state, _operation(gate)) for gate in self.circuit.gates)
        simulator = state, list(zip(calls, self._slices, strict=True))
        if self.circuit.qubits <= _MOST_KEPT_QUBITS:
            self._kept.simulator = simulator
        return simulator

    def _sweep_back(self, state: Any, angles: list[float], observable: Any) -> Array:
        names, placing, trainable = self._tape
        if not trainable:
            return np.empty(0)
        by_gate = [angles[own] for own in self._slices]
        operations = lightning.algorithms.create_ops_listC128(names, by_gate, *placing)
        return lightning.algorithms.AdjointJacobianC128()(state, [observable], operations, trainable)

    @cached_property
    def _tape(self) -> tuple[Sequence[str], tuple[Any, ...], list[int]]:
        """The gates as the adjoint method takes them, and which of those that have an angle vary."""
        gates = self.circuit.gates
        operations = [_operation(_as_the_adjoint_takes(gate)) for gate in gates]
        names, wires, controls, matrices, inverses = zip(*operations, strict=True) if gates else [()] * 5
        placing = wires, inverses, matrices, controls, [[True] * len(each) for each in controls]
        with_angle = (gate for gate in gates if gate.angle)
        return names, placing, [index for index, gate in enumerate(with_angle) if gate.is_parametric]


def _operation(gate: Gate) -> _Operation:
    if gate.name == "global_phase":
        if not gate.controls:  # PennyLane's has the opposite sign
            return _Operation("GlobalPhase", [0], [], is_inverse=True)
        gate = replace(gate, name="phase", targets=gate.controls[-1:], controls=gate.controls[:-1])
    if len(gate.controls) == 1 and gate.name in _CONTROLLED:
        return _Operation(_CONTROLLED[gate.name], list(gate.qubits), [])
    matrix = gate.unitary.matrix.copy() if gate.unitary else _NO_MATRIX
    return _Operation(_NAMES[gate.name], list(gate.targets), list(gate.controls), matrix)


def _as_the_adjoint_takes(gate: Gate) -> Gate:
    """It fails on a matrix with controls, so those become part of the matrix."""
    if gate.unitary is None or not gate.controls:
        return gate
    return Gate("unitary", gate.qubits, unitary=Unitary.of(controlled_matrices(gate, np.empty((1, 0)))[0]))


def _call(state: Any, operation: _Operation) -> Callable[[list[float]], None]:
    """Applies the operation to this state, given its angles."""
    controls = (operation.controls, [True] * len(operation.controls)) if operation.controls else ()
    placing = (*controls, operation.wires, operation.is_inverse)
    if operation.matrix.size:
        apply = state.applyControlledMatrix if controls else state.applyMatrix
        return lambda _: apply(operation.matrix, *placing)
    return partial(getattr(state, operation.name), *placing)


def _question(word: PauliWord) -> tuple[Any, ...]:
    """The arguments of `expval`. A single Pauli, given by name, is measured without a copy of the state."""
    (qubit, axis), *others = word
    return (_observable(word),) if others else (f"Pauli{axis}", [qubit])


def _observable(word: PauliWord) -> Any:
    factors = [lightning.observables.NamedObsC128(f"Pauli{axis}", [qubit]) for qubit, axis in word]
    return lightning.observables.TensorProdObsC128(factors) if factors[1:] else factors[0]
