"""The gates of a circuit as a converter meets them, with the rules for measurements and resets."""

from collections.abc import Iterable

from qmlbench.circuits.circuit import Gate
from qmlbench.circuits.lifting import unconvertible


class Timeline:
    """Collects gates. A reset may only open a qubit's life and a measurement only close it."""

    def __init__(self) -> None:
        self.gates: list[Gate] = []
        self._touched: set[int] = set()
        self._measured: set[int] = set()

    @property
    def used_qubits(self) -> list[int]:
        return sorted(self._touched | self._measured)

    def add(self, gates: Iterable[Gate]) -> None:
        for gate in gates:
            if self._measured.intersection(gate.qubits):
                raise unconvertible("the circuit", "a gate acts on a qubit after its measurement")
            self._touched.update(gate.qubits)
            self.gates.append(gate)

    def measure(self, qubits: Iterable[int]) -> None:
        self._measured.update(qubits)

    def reset(self, qubits: Iterable[int]) -> None:
        if self._touched.intersection(qubits):
            raise unconvertible("reset after a gate on the same qubit", "it is not unitary")

    def on_qubits(self, qubits: Iterable[int]) -> list[Gate]:
        """The gates, renumbered so that the given qubits become 0, 1, 2 and so on."""
        place = {qubit: number for number, qubit in enumerate(qubits)}
        return [gate.moved_to(place) for gate in self.gates]
