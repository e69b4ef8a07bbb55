"""The `native` backend: any circuit, in double precision, with rows side by side in vector lanes."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from qmlbench.backends.gradients import Shifts
from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.native.blocked.simulator import BlockedSimulator, blocked_simulator, is_worth_blocking
from qmlbench.backends.native.execution import NO_REQUEST, NO_TABLE, execute, load_kernels
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.noisy.program import noisy_program
from qmlbench.backends.native.overlaps import overlaps
from qmlbench.backends.native.plan import Plan, Start, make_plan, walk
from qmlbench.backends.native.product import ProductProgram, is_wide_product
from qmlbench.backends.native.shifts import first_alike, half_turn_values
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.gate_matrices import GENERATORS
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array

# Under readout error alone, on more qubits a pure state for each pair beats two density matrices a row.
_MOST_MISREAD_QUBITS = 8


class NativeBackend(Backend):
    name = "native"
    applies_noise = True

    def require_room(self, circuit: Circuit, noise: Noise) -> None:
        if not is_wide_product(circuit, noise):
            super().require_room(circuit, noise)

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        if is_wide_product(circuit, noise):
            return ProductProgram(self, circuit, noise, lambda: self._compile_whole(circuit, noise))
        return self._compile_whole(circuit, noise)

    def _compile_whole(self, circuit: Circuit, noise: Noise) -> Program:
        super().require_room(circuit, noise)
        load_kernels()
        if noise.on_gates:
            return noisy_program(self, circuit, noise)
        return NativeProgram(self, circuit, noise)


class NativeProgram(Program):
    has_adjoint = True
    has_shift_shortcut = True

    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self._plan = make_plan(circuit)
        self.has_noisy_overlaps = circuit.qubits <= _MOST_MISREAD_QUBITS
        self._plans_from_states: dict[Start, Plan] = {}

    def _blocked(self, rows: int) -> BlockedSimulator | None:
        """The simulator of one wide state at a time, where that beats rows in lanes."""
        return self._blocked_simulator if is_worth_blocking(self.circuit.qubits, rows) else None

    @cached_property
    def _blocked_simulator(self) -> BlockedSimulator | None:
        with unrecorded(compiling=True):
            return blocked_simulator(self.circuit)

    def _states(self, rows: Array) -> Array:
        if blocked := self._blocked(len(rows)):
            return blocked.states(rows)
        out = np.empty((len(rows), 2 << self.circuit.qubits))
        return execute(self._plan, rows, layout.STATES, NO_REQUEST, out).view(np.complex128)

    def _overlaps(self, left: Array, right: Array | None) -> Array:
        if self.noise:
            return self._with_density_matrices._overlaps(left, right)
        rows = max(len(left), 0 if right is None else len(right))
        if rows < LANES and (blocked := self._blocked(rows)):  # more rows need the Gram product's layout
            return blocked.overlaps(left, right)
        return overlaps(self._plan, left, right)

    @cached_property
    def _with_density_matrices(self) -> Program:
        with unrecorded(compiling=True):
            return noisy_program(self.backend, self.circuit, self.noise)

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        request, out = _readings(qubits, self.circuit.qubits), np.empty((len(rows), 1 << len(qubits)))
        if blocked := self._blocked(len(rows)):
            return blocked.probabilities(rows, request, out)
        return execute(self._plan, rows, layout.PROBABILITIES, request, out)

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        request, out = pauli_request(tuple(words), self.circuit.qubits), np.empty((len(rows), len(words)))
        if blocked := self._blocked(len(rows)):
            return blocked.expectations(rows, request)
        return execute(self._plan, rows, layout.EXPECTATIONS, request, out)

    def _shortens(self, rows: int, words: int, shifts: Shifts) -> Array:
        return self._is_plain_rotation[shifts.columns] & (not is_worth_blocking(self.circuit.qubits, rows))

    @cached_property
    def _is_plain_rotation(self) -> Array:
        turned = (gate for gate in self.circuit.gates if gate.is_parametric)
        return np.array([gate.name in GENERATORS and not gate.controls for gate in turned], bool)

    @cached_property
    def _first_alike(self) -> Array:
        return first_alike(self.circuit)

    def _by_shortcut(self, rows: Array, words: Sequence[PauliWord], shifts: Shifts) -> Array:
        request = pauli_request(tuple(words), self.circuit.qubits)
        columns = shifts.columns[::2]  # each has +pi/2 and then -pi/2
        turned = half_turn_values(self._plan, rows, request, self._first_alike[columns])
        values = np.empty((len(rows), len(columns), 2, len(words)))
        for index, word in enumerate(words):
            value, slopes = self._adjoint(rows, word)
            middle, slopes = (value[:, None] + turned[:, :, index]) / 2, slopes[:, columns]
            values[:, :, 0, index], values[:, :, 1, index] = middle + slopes, middle - slopes
        return values.reshape(len(rows), len(shifts.columns), len(words))

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        request, out = (
            pauli_request((word,), self.circuit.qubits),
            np.empty((len(rows), self.circuit.columns + 1)),
        )
        execute(
            self._plan, rows, layout.ADJOINT if self.circuit.columns else layout.EXPECTATIONS, request, out
        )
        return out[:, -1], out[:, :-1]

    def _expectations_from(self, initial: Array, rows: Array, words: Sequence[PauliWord]) -> Array:
        plan, states = self._starting_from(initial)
        request, out = pauli_request(tuple(words), self.circuit.qubits), np.empty((len(rows), len(words)))
        return execute(plan, rows, layout.EXPECTATIONS, request, out, states)

    def _weighted_adjoint(
        self, rows: Array, words: Sequence[PauliWord], weights: Array, initial: Array | None
    ) -> Array:
        plan, states = (self._plan, NO_TABLE) if initial is None else self._starting_from(initial)
        request, out = (
            pauli_request(tuple(words), plan.qubits),
            np.empty((len(rows), rows.shape[1] + len(words))),
        )
        return execute(plan, rows, layout.ADJOINT, request, out, states, weights)[:, : rows.shape[1]]

    def _starting_from(self, initial: Array) -> tuple[Plan, Array]:
        start: Start = "complex" if np.iscomplexobj(initial) else "real"
        if start not in self._plans_from_states:
            self._plans_from_states[start] = make_plan(self.circuit, start)
        plan = self._plans_from_states[start]
        return plan, as_floats(initial, plan)


def as_floats(states: Array, plan: Plan) -> Array:
    """States as the plan reads them: a float for each amplitude, or two if it has two planes."""
    return np.ascontiguousarray(states, np.complex128 if plan.planes == 2 else np.float64).view(np.float64)


@lru_cache(maxsize=256)
def _readings(measured: tuple[int, ...], qubits: int) -> Array:
    bits = {qubit: 1 << place for place, qubit in enumerate(reversed(measured))}
    return np.array(walk(0, [bits.get(qubit, 0) for qubit in reversed(range(qubits))]), np.int64)


@lru_cache(maxsize=256)
def pauli_request(words: tuple[PauliWord, ...], qubits: int) -> Array:
    """The words as the kernels read them: their number, then (flips, signs, re, im) for each."""
    request = [len(words)]
    for word in words:
        flips, signs = (
            sum(1 << qubits - 1 - qubit for qubit, axis in word if axis != other) for other in "ZX"
        )
        phase = (-1j) ** ((flips & signs).bit_count() % 4)  # Y = -i Z X
        request += flips, signs, round(phase.real), round(phase.imag)
    return np.array(request, np.int64)
