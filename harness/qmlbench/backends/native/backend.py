"""A gate-by-gate Numba simulator."""

from collections.abc import Sequence

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array


@jit()
def _pauli(states: Array, flips: int, signs: int, controls: int, keep: Array, turn: Array) -> None:
    """state = keep * state + turn * X^flips Z^signs state, where the controls are set."""
    parity = np.ones(states.shape[1])
    for i in range(1, len(parity)):
        parity[i] = -parity[i & (i - 1)] if i & -i & signs else parity[i & (i - 1)]
    for row in range(len(states)):
        state, a, b = states[row], keep[row], turn[row]
        for i in range(len(state)):
            j = i ^ flips
            if j >= i and i & controls == controls:
                u, v = state[i], state[j]
                state[i], state[j] = a * u + b * parity[j] * v, a * v + b * parity[i] * u


class NativeBackend(Backend):
    name = "native"

    def _compile(self, circuit: Circuit, noise: Noise) -> Program:
        _pauli(np.ones((1, 2), complex), 0, 0, 0, np.ones(1, complex), np.ones(1, complex))
        return NativeProgram(self, circuit, noise)


class NativeProgram(Program):
    has_adjoint = True

    def _mask(self, qubits):
        return sum(1 << self.circuit.qubits - 1 - qubit for qubit in qubits)

    def _mix(self, states, word, controls, keep, turn):
        flips, signs = (self._mask(q for q, axis in word if axis != other) for other in "ZX")
        ones = np.ones(len(states), complex)
        _pauli(
            states,
            flips,
            signs,
            self._mask(controls),
            keep * ones,
            turn * ones * 1j ** (flips & signs).bit_count(),
        )
        return states

    def _generator(self, gate):
        if gate.name[0] == "r":
            return tuple(zip(gate.targets, gate.name[1:].upper())), gate.controls, 0.5
        return (), gate.qubits, -1.0

    def _apply(self, states, gate, angle):
        if gate.angle is not None:
            word, controls, rate = self._generator(gate)
            self._mix(states, word, controls, np.cos(rate * angle), -1j * np.sin(rate * angle))
        elif gate.name in "xyz":
            self._mix(states, ((gate.targets[0], gate.name.upper()),), gate.controls, 0, 1)
        elif gate.name == "h":
            self._mix(states, ((gate.targets[0], "Z"),), gate.controls, 0, 1)
            self._mix(states, ((gate.targets[0], "Y"),), gate.controls, 0.5**0.5, -1j * 0.5**0.5)
        else:
            matrix = np.eye(4)[[0, 2, 1, 3]] if gate.unitary is None else gate.unitary.matrix
            cube = states.reshape(len(states), *[2] * self.circuit.qubits)
            view = np.moveaxis(cube, [1 + q for q in gate.qubits], range(-len(gate.qubits), 0))
            view = view[(..., *[1] * len(gate.controls), *[slice(None)] * len(gate.targets))]
            view[...] = (view.reshape(-1, len(matrix)) @ matrix.T).reshape(view.shape)

    def _angle(self, gate, rows):
        return gate.angle and gate.angle.offset + sum(scale * rows[:, c] for c, scale in gate.angle.terms)

    def _states(self, rows: Array) -> Array:
        states = np.zeros((len(rows), 1 << self.circuit.qubits), complex)
        states[:, 0] = 1
        for gate in self.circuit.gates:
            self._apply(states, gate, self._angle(gate, rows))
        return states

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        values, step = np.empty((len(rows), len(words))), max(1, 2**18 >> self.circuit.qubits)
        for start in range(0, len(rows), step):
            kets = self._states(rows[start : start + step])
            for index, word in enumerate(words):
                values[start : start + step, index] = np.vecdot(
                    kets, self._mix(kets.copy(), word, (), 0, 1)
                ).real
        return values

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        kets = self._states(rows)
        bras = self._mix(kets.copy(), word, (), 0, 1)
        values, slopes = np.vecdot(bras, kets).real, np.zeros(rows.shape)
        for gate in reversed(self.circuit.gates):
            if gate.is_parametric:
                generator, controls, rate = self._generator(gate)
                moved = self._mix(kets.copy(), generator, controls, 0, -1j * rate)
                moved -= self._mix(kets.copy(), (), controls, 0, 0)
                for column, scale in gate.angle.terms:
                    slopes[:, column] += 2 * scale * np.vecdot(bras, moved).real
            inverse = gate.inverse()
            for states in kets, bras:
                self._apply(states, inverse, self._angle(inverse, rows))
        return values, slopes
