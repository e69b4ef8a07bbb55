"""Programs under gate noise: shares rows among threads, within a bound on memory."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.native.execution import NO_TABLE, load_kernel, scratch, share_rows
from qmlbench.backends.native.kernels import gram
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.noisy import kernel
from qmlbench.backends.native.noisy.parities import probabilities_from_parities
from qmlbench.backends.native.noisy.plan import TILE_QUBITS, NoisyPlan, make_plan, offsets
from qmlbench.backends.native.overlaps import dot_product, gram_matrix
from qmlbench.backends.numpy_backend import ArrayProgram, NumpyBackend
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.pauli import PauliWord
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

KEPT_BYTES = 512 << 20  # of the states that each thread keeps for its backward sweep
_DIGITS = {"X": 1, "Y": 2, "Z": 3}
_NO_POSITIONS = np.zeros(0, np.int64)


def noisy_program(backend: Backend, circuit: Circuit, noise: Noise) -> Program:
    """A simulation of the density matrix, whatever the noise."""
    if any(len(gate.qubits) > TILE_QUBITS for gate in circuit.gates):
        return WideGateProgram(NumpyBackend(), circuit, noise)
    load_kernel(kernel.simulate, kernel.SIGNATURE)
    return PauliProgram(backend, circuit, noise)


class WideGateProgram(ArrayProgram):
    """The transfer matrix of a gate on k qubits has 16**k entries, so wide ones take the plain route."""

    def __init__(self, backend: NumpyBackend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise, mixed=True)

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        raise UnavailableError(
            f"Under noise, adjoint differentiation takes gates on up to {TILE_QUBITS} qubits. "
            "Use parameter shift."
        )


class PauliProgram(Program):
    has_adjoint = True
    has_noisy_overlaps = True

    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        self._plan = make_plan(circuit, noise)

    @cached_property
    def _reading_plan(self) -> NoisyPlan:
        with unrecorded(compiling=True):
            return make_plan(self.circuit, self.noise, reading=True)

    @cached_property
    def _backward_plan(self) -> NoisyPlan:
        with unrecorded(compiling=True):
            return make_plan(self.circuit, self.noise, backward=True)

    def _states(self, rows: Array) -> Array:
        raise NotImplementedError("A noisy circuit has no state vector.")

    def _overlaps(self, left: Array, right: Array | None) -> Array:
        states, readings = partial(_pack, self._plan), partial(_pack, self._reading_plan)
        # The earlier row of a square matrix gives the state, and it is the lower triangle that is computed.
        sides = (readings, states) if right is None else (states, readings)
        entries = gram_matrix(dot_product(self._plan.size, gram.REAL, *sides), left, right)
        return np.maximum(entries, 0, out=entries)

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        positions = offsets([self._plan.strides[qubit] for qubit in qubits], digits=(0, _DIGITS["Z"]))
        return probabilities_from_parities(self._coefficients(rows, positions))

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        return self._coefficients(rows, self._positions(words))

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        out = self._sweep_back(rows, [word], np.ones((len(rows), 1)))
        return out[:, -1], out[:, :-1]

    def _weighted_adjoint(
        self, rows: Array, words: Sequence[PauliWord], weights: Array, initial: Array | None
    ) -> Array:
        if initial is not None:
            return super()._weighted_adjoint(rows, words, weights, initial)
        return self._sweep_back(rows, words, weights)[:, : rows.shape[1]]

    def _coefficients(self, rows: Array, positions: Array) -> Array:
        out = np.empty((len(rows), len(positions)))
        return _execute(self._plan, rows, NO_TABLE, kernel.COEFFICIENTS, positions, out)

    def _sweep_back(self, rows: Array, words: Sequence[PauliWord], weights: Array) -> Array:
        out = np.empty((len(rows), rows.shape[1] + len(words)))
        return _execute(self._backward_plan, rows, weights, kernel.ADJOINT, self._positions(words), out)

    def _positions(self, words: Sequence[PauliWord]) -> Array:
        strides = self._plan.strides
        return np.array([sum(strides[q] * _DIGITS[axis] for q, axis in word) for word in words], np.int64)


def _pack(plan: NoisyPlan, rows: Array, store: Array) -> None:
    _execute(plan, rows, NO_TABLE, kernel.PACKED, _NO_POSITIONS, store)


def _execute(plan: NoisyPlan, rows: Array, weights: Array, task: int, positions: Array, out: Array) -> Array:
    vectors, cycles, spacing, rows_per_result = plan.scratch_vectors, plan.cost, plan.passes, 1
    if task == kernel.PACKED:
        rows_per_result = LANES
    else:
        vectors += out.shape[1] + plan.size
    if task == kernel.ADJOINT:
        room = max(1, KEPT_BYTES // (8 * LANES * plan.size))
        spacing = -(-plan.passes // room)
        vectors += (1 + -(-plan.passes // spacing)) * plan.size
        cycles *= 4

    def work(start: int, stop: int) -> None:
        tables, results = (rows[start:stop], weights[start:stop]), out[start // rows_per_result :]
        memory = scratch("kernel", LANES * vectors)
        kernel.simulate(plan.code, plan.numbers, *tables, task, positions, spacing, memory, results)

    share_rows(work, len(rows), cycles, LANES * vectors, f"Noise on {len(plan.strides)} qubits")
    return out
