"""Programs under gate noise: shares rows among threads, within a bound on memory."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from qmlbench.backends.gradients import Shifts
from qmlbench.backends.jit import load_kernel
from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.native.execution import NO_TABLE, scratch, share_rows
from qmlbench.backends.native.kernels import gram
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.noisy import kernel
from qmlbench.backends.native.noisy.parities import probabilities_from_parities
from qmlbench.backends.native.noisy.plan import TILE_QUBITS, NoisyPlan, Probe, make_plan, offsets
from qmlbench.backends.native.noisy.transfer import Transfer, transfers
from qmlbench.backends.native.overlaps import dot_product, gram_matrix
from qmlbench.backends.numpy_backend import ArrayProgram, NumpyBackend
from qmlbench.backends.program import Backend, Noise, Program
from qmlbench.backends.waves import derivative_terms, shifted_terms
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.pauli import PauliWord
from qmlbench.errors import UnavailableError
from qmlbench.records.base import Array

KEPT_BYTES = 512 << 20  # of the states that each thread keeps for its backward sweep
_RUNS_PER_SWEEP = 5  # forward runs that cost as much as a sweep back with two probes
_DIGITS = {"X": 1, "Y": 2, "Z": 3}
_NO_POSITIONS = np.zeros(0, np.int64)


def noisy_program(backend: Backend, circuit: Circuit, noise: Noise) -> Program:
    """A simulation of the density matrix, whatever the noise."""
    if any(len(gate.qubits) > TILE_QUBITS for gate in circuit.gates):
        return WideGateProgram(NumpyBackend(), circuit, noise)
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
    has_shift_shortcut = True

    def __init__(self, backend: Backend, circuit: Circuit, noise: Noise) -> None:
        super().__init__(backend, circuit, noise)
        load_kernel(kernel.simulate, kernel.SIGNATURE)
        self._shifting_plans: dict[tuple[float, ...], NoisyPlan] = {}

    @cached_property
    def _steps(self) -> list[Transfer]:
        """Those that lead to the vector from which expectations are read."""
        return transfers(self.circuit, self.noise, reading=False)

    @cached_property
    def _plan(self) -> NoisyPlan:
        return self._planned()

    @cached_property
    def _backward_plan(self) -> NoisyPlan:
        return self._planned(lambda step: derivative_terms(step.terms))

    @cached_property
    def _overlap_plans(self) -> tuple[NoisyPlan, NoisyPlan]:
        """Of a row's state, and of the observable that its inverse circuit measures."""
        with unrecorded(compiling=True):
            reading = transfers(self.circuit, self.noise, reading=True)
            return self._plan, make_plan(reading, self.circuit.columns)

    def _planned(self, *probes: Probe) -> NoisyPlan:
        with unrecorded(compiling=True):
            return make_plan(self._steps, self.circuit.columns, probes)

    def _states(self, rows: Array) -> Array:
        raise NotImplementedError("A noisy circuit has no state vector.")

    def _overlaps(self, left: Array, right: Array | None) -> Array:
        states, readings = (partial(_pack, plan) for plan in self._overlap_plans)
        # The earlier row of a square matrix gives the state, and it is the lower triangle that is computed.
        sides = (readings, states) if right is None else (states, readings)
        entries = gram_matrix(dot_product(self._overlap_plans[0].size, gram.REAL, *sides), left, right)
        return np.maximum(entries, 0, out=entries)

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        positions = self._parity_positions(tuple((qubit, "Z") for qubit in qubits))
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

    def _shortens(self, rows: int, words: int, shifts: Shifts) -> Array:
        is_swept = self._turns_one_step[shifts.columns]
        return is_swept & (np.count_nonzero(is_swept) > _RUNS_PER_SWEEP * words)

    def _by_shortcut(self, rows: Array, words: Sequence[PauliWord], shifts: Shifts) -> Array:
        """A sweep back holds a step's state and observable, and so the value of any other step between."""
        values = np.empty((len(rows), len(shifts.columns), len(words)))
        amounts, probes = np.unique(shifts.amounts, return_inverse=True)
        key = tuple(amounts.tolist())
        if key not in self._shifting_plans:
            self._shifting_plans[key] = self._planned(*(partial(_change, amount) for amount in key))
        places, ones = probes * rows.shape[1] + shifts.columns, np.ones((len(rows), 1))
        out = np.empty((len(rows), len(amounts) * rows.shape[1] + 1))
        for index, word in enumerate(words):
            _execute(self._shifting_plans[key], rows, ones, kernel.ADJOINT, self._positions([word]), out)
            values[:, :, index] = out[:, -1:] + out[:, places]
        return values

    @cached_property
    def _turns_one_step(self) -> Array:
        """For each column. A device builds a controlled rotation from several steps, which shift together."""
        steps = Counter(column for step in self._steps if step.angle for column, _ in step.angle.terms)
        return np.array([steps[column] == 1 for column in range(self.circuit.columns)], bool)

    def _coefficients(self, rows: Array, positions: Array) -> Array:
        out = np.empty((len(rows), len(positions)))
        return _execute(self._plan, rows, NO_TABLE, kernel.COEFFICIENTS, positions, out)

    def _sweep_back(self, rows: Array, words: Sequence[PauliWord], weights: Array) -> Array:
        out = np.empty((len(rows), rows.shape[1] + len(words)))
        return _execute(self._backward_plan, rows, weights, kernel.ADJOINT, self._positions(words), out)

    def _parity_positions(self, word: PauliWord) -> Array:
        """Of every part of the word, in the order that `probabilities_from_parities` takes."""
        return offsets([self._plan.strides[qubit] * _DIGITS[axis] for qubit, axis in word], digits=(0, 1))

    def _positions(self, words: Sequence[PauliWord]) -> Array:
        strides = self._plan.strides
        return np.array([sum(strides[q] * _DIGITS[axis] for q, axis in word) for word in words], np.int64)


def _change(amount: float, step: Transfer) -> Array:
    """What a shift of its one column adds to a step, over the scale by which the kernel then multiplies."""
    assert step.angle is not None
    ((_, scale),) = step.angle.terms
    return (shifted_terms(step.terms, scale * amount) - step.terms) / scale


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
