"""Qiskit Aer: all rows in one job, bound inside Aer, with no transpiler.

Qiskit counts qubit 0 as the least significant bit, so our qubits are laid out backwards.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from qiskit.circuit import ClassicalRegister, Instruction, ParameterVector, QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Pauli
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

from qmlbench.backends.memory import require_memory
from qmlbench.backends.plain_rotations import PlainRotations
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.backends.threads import thread_count
from qmlbench.circuits.circuit import Circuit, Gate
from qmlbench.circuits.gate_matrices import controlled_matrices
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array

# The gates that both its state vector and its density matrix take.
_NATIVE = {"h", "x", "y", "z", "swap", "cx", "cy", "cz", "ccx", "rx", "ry", "rz", "rxx", "ryy", "rzz"}
# Its state vector also takes these under any number of controls.
_MULTI_CONTROLLED = {name: f"mc{name}" for name in ("x", "y", "z", "swap", "rx", "ry", "rz")} | {
    "phase": "mcp"
}
_JOB_ROWS = 4096  # a job holds every row's result as Python objects
_JOB_AMPLITUDES = 1 << 24


class AerBackend(Backend):
    name = "aer"
    applies_noise = True

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        return AerProgram(self, circuit, noise)


class AerProgram(Program):
    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self.mixed = noise.on_gates
        self._bits = circuit.qubits * (1 + self.mixed)
        self._plain = PlainRotations(circuit, () if self.mixed else _MULTI_CONTROLLED)
        self._symbols = ParameterVector("a", self._plain.circuit.angle_map[1].size)
        self._program, self._noise_model = QuantumCircuit(circuit.qubits), NoiseModel()
        self._labels: set[str] = set()
        self._endings: dict[Hashable, Any] = {}
        symbols = iter(self._symbols)
        for step, noisy, rates in zip(self._plain.steps, circuit.noisy_qubits, self._rates(), strict=True):
            # A noise model finds its gates by their labels, and acts on just their qubits.
            is_own_noise = bool(step) and step[-1].qubits == noisy and len(noisy) <= 2
            for place, gate in enumerate(step, 1):
                label = self._label(rates) if is_own_noise and place == len(step) else None
                self._append(gate, symbols, label)
            for wire, rate in zip(self._wires(noisy), rates, strict=True):
                if not is_own_noise and (label := self._label((rate,))):
                    self._program.append(Instruction("id", 1, 0, [], label), [wire])
        self._simulator = AerSimulator(
            method="density_matrix" if self.mixed else "statevector",
            noise_model=self._noise_model if self.mixed else None,
            max_parallel_experiments=0 if self._bits <= 20 else 1,
            runtime_parameter_bind_enable=circuit.qubits <= (8 if self.mixed else 14),  # no gain on more
            zero_threshold=0.0,
        )

    def _rates(self) -> list[tuple[float, ...]]:
        """After each gate, the probability of an error on each of its noisy qubits."""
        return [(self.noise.depolarizing_after(len(each)),) * len(each) for each in self.circuit.noisy_qubits]

    def _states(self, rows: Array) -> Array:
        states = np.empty((len(rows), 1 << self.circuit.qubits), np.complex128)
        for index, saved in enumerate(self.run(rows, _save_state)):
            states[index] = saved["statevector"].data
        return self._plain.with_global_phase(states, rows)

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        results = self.run(rows, _save_probabilities, self._wires(qubits[::-1]))
        return np.reshape([saved["probabilities"] for saved in results], (len(rows), 1 << len(qubits)))

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        results = self.run(rows, _save_expectations, tuple(words))
        values = [[saved[str(place)] for place in range(len(words))] for saved in results]
        return np.reshape(values, (len(rows), len(words)))

    def _sample(self, rows: Array, qubits: tuple[int, ...], shots: int, rng: np.random.Generator) -> Array:
        if self.noise.readout:
            return super()._sample(rows, qubits, shots, rng)
        counts = np.zeros((len(rows), 1 << len(qubits)), np.int64)
        for index, saved in enumerate(
            self.run(rows, _measure, self._wires(qubits[::-1]), shots=shots, rng=rng)
        ):
            for reading, count in saved["counts"].items():
                counts[index, int(reading, 16)] = count
        return counts

    def run(
        self,
        rows: Array,
        finish: Callable[..., object],
        *arguments: Hashable,
        shots: int = 1,
        rng: np.random.Generator | None = None,
    ) -> Iterator[dict[str, Any]]:
        """What each row saved, once `finish(circuit, *arguments)` has added the instructions to save it."""
        if (finish, arguments) not in self._endings:
            finish(ended := self._program.copy(), *arguments)
            self._endings[finish, arguments] = ended
        program, angles = self._endings[finish, arguments], self._plain.circuit.gate_angles(rows)
        step = max(1, min(_JOB_ROWS, _JOB_AMPLITUDES >> self._bits))
        for start in range(0, len(rows), step):
            block = angles[start : start + step]
            bindings = dict(zip(self._symbols, block.T.tolist(), strict=True))
            result = self._simulator.run(
                program if bindings else [program] * len(block),
                parameter_binds=[bindings] if bindings else None,
                shots=shots,
                seed_simulator=int(rng.integers(2**31)) if rng else 0,
                max_parallel_threads=thread_count(),
            ).result()
            if not result.success:
                raise RuntimeError(f"Aer failed: {result.status}")
            yield from (each.data.to_dict() for each in result.results)

    def _append(self, gate: Gate, symbols: Iterator[Any], label: str | None) -> None:
        name, wires = "c" * len(gate.controls) + gate.name, self._wires(gate.qubits)
        if name in _NATIVE or (gate.name in _MULTI_CONTROLLED and not self.mixed):
            angles = [next(symbols)] if gate.is_parametric else [gate.angle.offset] if gate.angle else []
            known_as = name if name in _NATIVE else _MULTI_CONTROLLED[gate.name]
            operation = Instruction(known_as, len(wires), 0, angles, label)  # Aer goes by the name alone
        else:
            require_memory(4 * 16 << 2 * len(wires), f"Aer's matrix for a gate on {len(wires)} qubits")
            # Qiskit's matrices have their first qubit as the least significant bit.
            order = np.arange(1 << len(wires)).reshape([2] * len(wires)).T.ravel()
            matrix = controlled_matrices(gate, np.empty((1, 0)))[0][np.ix_(order, order)]
            operation = UnitaryGate(matrix, label=label, check_input=False)
        self._program.append(operation, wires, copy=False)

    def _label(self, rates: tuple[float, ...]) -> str | None:
        """The label of the gates that these errors follow, which the noise model then knows."""
        if not (any(rates) or self.noise.amplitude_damping):
            return None
        label = f"errors {rates}"
        if label not in self._labels:
            self._noise_model.add_all_qubit_quantum_error(_error(rates, self.noise.amplitude_damping), label)
            self._labels.add(label)
        return label

    def _wires(self, qubits: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.circuit.qubits - 1 - qubit for qubit in qubits)


@lru_cache(maxsize=64)
def _error(rates: tuple[float, ...], damping: float) -> Any:
    # Aer's parameter is the probability of complete mixing, which is 4/3 of that of an error.
    errors = [depolarizing_error(4 / 3 * rate, 1) for rate in rates]
    if damping:
        errors = [error.compose(amplitude_damping_error(damping, canonical_kraus=False)) for error in errors]
    return reduce(lambda low, high: low.expand(high), errors)


def _save_state(program: Any) -> None:
    program.save_statevector()


def _save_probabilities(program: Any, wires: tuple[int, ...]) -> None:
    program.save_probabilities(wires)


def _save_expectations(program: Any, words: tuple[PauliWord, ...]) -> None:
    for place, word in enumerate(words):
        wires = [program.num_qubits - 1 - qubit for qubit, _ in word[::-1]]
        program.save_expectation_value(Pauli("".join(axis for _, axis in word)), wires, label=str(place))


def _measure(program: Any, wires: tuple[int, ...]) -> None:
    program.add_register(bits := ClassicalRegister(len(wires)))
    program.measure(wires, bits)
