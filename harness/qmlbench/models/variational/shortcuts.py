"""Less circuit to simulate for the same exact, noiseless expectations."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qmlbench.backends.native.fusion import DIAGONAL_GATES
from qmlbench.circuits.circuit import Gate
from qmlbench.circuits.pauli import PauliWord


def light_cone(gates: Sequence[Gate], words: Sequence[PauliWord]) -> list[Gate]:
    """The gates that can change these words' expectations.

    Going backwards, a gate is left out if it commutes with all that comes after it: if nothing later
    touches its qubits, or if it and everything later are diagonal on the qubits that they share.
    """
    touched = {qubit for word in words for qubit, _ in word}
    mixed = {qubit for word in words for qubit, axis in word if axis != "Z"}
    kept = []
    for gate in reversed(gates):
        moved = () if gate.name in DIAGONAL_GATES else gate.targets
        if touched.isdisjoint(moved) and mixed.isdisjoint(gate.qubits):
            continue
        kept.append(replace(gate, piece="whole"))  # the other pieces of its gate may be left out
        touched.update(gate.qubits)
        if gate.name != "x" or not mixed.isdisjoint(gate.qubits):  # flips of bits keep a diagonal diagonal
            mixed.update(moved)
    return kept[::-1]


def fixed_start(gates: Sequence[Gate], varies: Callable[[Gate], bool]) -> tuple[list[Gate], list[Gate]]:
    """The gates that can run before any that varies, and then the rest."""
    fixed, rest = [], []
    reached: set[int] = set()
    for gate in gates:
        if varies(gate) or not reached.isdisjoint(gate.qubits):
            rest.append(gate)
            reached.update(gate.qubits)
        else:
            fixed.append(gate)
    return fixed, rest
