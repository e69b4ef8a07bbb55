"""Takes one row at a time through the rounds, with the threads sharing its blocks."""

from functools import partial

import numpy as np

from qmlbench.backends.jit import load_kernel
from qmlbench.backends.ledger import charge
from qmlbench.backends.memory import require_memory
from qmlbench.backends.native.blocked import kernels
from qmlbench.backends.native.blocked.rounds import Round, make_rounds
from qmlbench.backends.native.execution import (
    CYCLES_PER_THREAD,
    NO_REQUEST,
    NO_TABLE,
    aligned_floats,
    scratch,
)
from qmlbench.backends.native.kernels import layout, simulate
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.threads import in_parallel
from qmlbench.circuits.circuit import Circuit
from qmlbench.records.base import Array

LEAST_QUBITS = 16
LEAST_QUBITS_FOR_BATCHES = 20  # from here on, even full lanes lose by waiting for main memory
CHUNK_FLOATS = 1 << 15  # read by every observable in turn, while it is in the second cache
# The (flips, signs) whose signed sums are the real and the imaginary part of an inner product.
_INNER_PRODUCT = np.array([[0, 0], [1, 1]], np.int64)


def is_worth_blocking(qubits: int, rows: int) -> bool:
    """It leaves out the number of threads, so that results do not depend on it."""
    return rows > 0 and qubits >= (LEAST_QUBITS if rows < LANES else LEAST_QUBITS_FOR_BATCHES)


def blocked_simulator(circuit: Circuit) -> "BlockedSimulator | None":
    """None if some gate is too wide for a block."""
    rounds = make_rounds(circuit)
    if rounds is None:
        return None
    for kernel, signature in kernels.SIGNATURES.items():
        load_kernel(kernel, signature)
    return BlockedSimulator(circuit.qubits, rounds)


class BlockedSimulator:
    def __init__(self, qubits: int, rounds: list[Round]) -> None:
        self._floats, self._rounds = 2 << qubits, rounds

    def states(self, rows: Array) -> Array:
        return self._all_states(rows).view(np.complex128)

    def probabilities(self, rows: Array, readings: Array, out: Array) -> Array:
        """Fill and return `out`. `readings` is the walk that gives the reading of each index."""
        state = self._spare_state()
        out.fill(0.0)
        for row, totals in zip(rows, out, strict=True):
            kernels.add_probabilities(self._run(row, state), readings, totals)
        return out

    def expectations(self, rows: Array, request: Array) -> Array:
        """Of the words in a `pauli_request`. An imaginary word pairs real parts with imaginary ones."""
        flips, signs, real, imag = request[1:].reshape(-1, 4).T
        terms, state = np.column_stack([2 * flips + abs(imag), 2 * signs + abs(imag)]), self._spare_state()
        return np.array([_signed_sums(self._run(row, state), state, terms) for row in rows]) * (real - imag)

    def overlaps(self, left: Array, right: Array | None) -> Array:
        """Holds the states of the shorter side, and passes the others by them."""
        if right is not None and len(right) > len(left):
            return np.ascontiguousarray(self.overlaps(right, left).T)
        held = len(left if right is None else right)
        require_memory(8 * self._floats * (held + (right is not None)), "This Gram matrix")
        out = np.empty((len(left), held))
        if right is None:
            kets = self._all_states(left)
            for row, column in zip(*np.tril_indices(held), strict=True):
                out[row, column] = out[column, row] = _fidelity(kets[row], kets[column])
            return out
        kets, bra = self._all_states(right), self._spare_state()
        for row, entries in zip(left, out, strict=True):
            self._run(row, bra)
            entries[:] = [_fidelity(bra, ket) for ket in kets]
        return out

    def _spare_state(self) -> Array:
        return scratch("state", self._floats)[: self._floats]

    def _all_states(self, rows: Array) -> Array:
        states = aligned_floats(len(rows) * self._floats).reshape(len(rows), self._floats)
        for row, state in zip(rows, states, strict=True):
            self._run(row, state)
        return states

    def _run(self, row: Array, state: Array) -> Array:
        charge()  # checks the time budget
        is_large = len(state) > 2 * CYCLES_PER_THREAD
        in_parallel(lambda start, stop: state[start:stop].fill(0.0), len(state), worthwhile=is_large)
        state[0] = 1.0
        for each in self._rounds:
            in_parallel(partial(_run_blocks, each, each.angles.at(row), state), len(each.blocks))
        return state


def _run_blocks(current: Round, angles: Array, state: Array, first: int, last: int) -> None:
    plan, params = current.plan, np.empty((LANES, len(angles)))
    floats = 2 * LANES << plan.qubits
    block, memory = scratch("block", floats)[:floats], scratch("kernel", plan.scratch_floats)
    arguments = params, NO_TABLE, NO_TABLE, layout.PACKED, NO_REQUEST, memory, block[None]
    for start in current.blocks[first:last]:
        home = state[2 * start :]
        kernels.fill_parameters(angles, current.conditions, start, current.lanes, params)
        kernels.transpose(home, current.in_state, block, current.into_block)
        simulate.simulate(plan.code, plan.numbers, *arguments)
        kernels.transpose(block, current.out_of_block, home, current.in_state)


def _signed_sums(bra: Array, ket: Array, terms: Array) -> Array:
    sums = np.empty((max(1, len(ket) // CHUNK_FLOATS), len(terms)))

    def work(first: int, last: int) -> None:
        kernels.signed_sums(bra, ket, terms, first, last, scratch("kernel", LANES), sums)

    in_parallel(work, len(sums), worthwhile=len(ket) * len(terms) > 4 * CYCLES_PER_THREAD)
    return sums.sum(axis=0)


def _fidelity(bra: Array, ket: Array) -> float:
    real, imag = _signed_sums(bra, ket, _INNER_PRODUCT)
    return float(real * real + imag * imag)
