"""Derivatives of a weighted sum of a Gram matrix's entries, with which a kernel's circuit is trained."""

from dataclasses import dataclass, replace

import numpy as np

from qmlbench.backends.gradients import Objective, from_forward_runs, shifted_circuit_count
from qmlbench.backends.gram import measure_gram
from qmlbench.backends.ledger import charge
from qmlbench.backends.program import Program
from qmlbench.records.base import Array

_MOST_QUBITS = 18  # the backward sweep holds a whole state for each row, even of a product circuit


class OverlapGradient:
    """For each row i, the derivative of sum_j factors[i, j] |<state j|state i>|^2 by row i's `columns`.

    Each of the program's columns must turn one gate, as after `Circuit.unshared`. Hardware would shift every
    such gate for every pair of rows, and that is what is charged. Without shots or noise, `native` gets the
    same numbers from one backward sweep a row.
    """

    def __init__(
        self, program: Program, columns: list[int], shots: int | None, rng: np.random.Generator
    ) -> None:
        self.program, self.columns, self.shots, self.rng = program, columns, shots, rng
        self._shifts = shifted_circuit_count(program.circuit, columns)
        self._controlled: Program | None = None
        circuit = program.circuit
        if (
            program.backend.name == "native"
            and circuit.qubits <= _MOST_QUBITS
            and not (shots or program.noise)
        ):
            moved = (gate.moved_to(range(1, circuit.qubits + 1)) for gate in circuit.gates)
            gates = tuple(replace(gate, controls=(0, *gate.controls)) for gate in moved)
            self._controlled = program.backend.compile(
                replace(circuit, qubits=circuit.qubits + 1, gates=gates)
            )

    def __call__(self, rows: Array, factors: Array) -> Array:
        """From parameters and factors of shape (rows, rows) to derivatives, (rows, columns)."""
        rows = self.program.checked_rows(rows)
        if self._controlled is not None:
            return self._by_hadamard_test(self._controlled, rows, factors)
        objective = _WeightedOverlaps([], self.shots, self.rng, others=rows, factors=factors)
        return from_forward_runs("parameter-shift", self.program, rows, objective, self.columns)

    def _by_hadamard_test(self, controlled: Program, rows: Array, factors: Array) -> Array:
        """Row i's derivative is that of 2 Re <v|U|0>, holding v = sum_j factors[i, j] <j|i> |j> fixed.

        That is the expectation of X on a control qubit, after a controlled U on |0>|v> + |1>|0>.
        """
        charge(circuits=self._shifts * len(rows) ** 2, simulations=2 * len(rows))
        states = self.program._states(rows)
        size = states.shape[1]
        initial = np.zeros((len(rows), 2 * size), dtype=np.complex128)
        initial[:, :size] = (factors * (states @ states.conj().T)) @ states
        initial[:, size] = 1.0
        words = controlled.checked_words(["X0"])
        return controlled._weighted_adjoint(rows, words, np.ones((len(rows), 1)), initial)[:, self.columns]


@dataclass(frozen=True, kw_only=True)
class _WeightedOverlaps(Objective):
    """For a shifted copy of row i, the sum over j of factors[i, j] times its overlap with row j."""

    others: Array
    factors: Array

    def __call__(self, program: Program, batch: Array, rows: Array) -> Array:
        overlaps = measure_gram(program, batch, self.others, self.shots, self.rng)
        return np.einsum("ij,ij->i", overlaps, self.factors[rows])
