"""Splits a circuit into parts that share no qubit, so that each can be simulated on its own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from qmlbench.circuits.circuit import Gate, as_one_gate, written_gates


class CircuitPart(NamedTuple):
    qubits: list[int]  # of the whole circuit, in rising order
    gates: list[Gate]  # on their places in `qubits`


def independent_parts(gates: Sequence[Gate], together: Sequence[Iterable[int]]) -> list[CircuitPart]:
    """The sets of qubits that no gate joins, in the order of their first qubits, and without global phases.

    Each group of `together` lies within one part, even if no gate touches it. A written gate whose pieces
    fall in several parts becomes a gate in each, which is exact only if gates have no noise.
    """
    links = [tuple(qubits) for qubits in chain(together, (gate.qubits for gate in gates))]
    groups = DisjointSet(sorted(set(chain(*links))))
    for qubits in links:
        for qubit in qubits[1:]:
            groups.merge(qubits[0], qubit)
    parts = [CircuitPart(qubits, []) for qubits in sorted(map(sorted, groups.subsets()))]
    part_of = {qubit: index for index, part in enumerate(parts) for qubit in part.qubits}
    places = {qubit: place for part in parts for place, qubit in enumerate(part.qubits)}
    for pieces in written_gates(gates):
        by_part = defaultdict(list)
        for gate in pieces:
            if gate.qubits:
                by_part[part_of[gate.qubits[0]]].append(gate.moved_to(places))
        for index, own in by_part.items():
            parts[index].gates.extend(as_one_gate(own))
    return parts
