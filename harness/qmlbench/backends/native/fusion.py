"""Regroups a circuit into alternating stages: fused gates on separate qubits, then CNOTs and phases."""

from cmath import phase
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import pi
from typing import Literal, NamedTuple

from qmlbench.circuits.circuit import Angle, Circuit, Gate

DIAGONAL_GATES = frozenset({"z", "rz", "rzz", "phase", "global_phase"})
_MOST_PHASE_CONTROLS = 2  # each control doubles the terms of a phase, but halves the work of a turn


class Node(NamedTuple):
    """A `turn` is gates with one target and the same controls. Every other kind holds a single gate."""

    kind: Literal["turn", "dense", "cnot", "phase"]
    gates: list[Gate]


def stages(circuit: Circuit, split_phases: bool = False) -> list[list[Node]]:
    """Each stage holds turns and dense gates that share no qubit, or else CNOTs and phases in order.

    With `split_phases`, diagonal gates at the ends of a run leave it even where that costs a pass of phases.
    What remains of RZ RY RZ is then real, which repays that pass on many qubits.
    """
    schedule = _Schedule(circuit.qubits, split_phases)
    for gate in simplified(circuit.gates):
        schedule.add(gate)
    for qubit in range(circuit.qubits):
        schedule.close_run(qubit, before_phase=False)
    return [schedule.levels[level] for level in sorted(schedule.levels)]


class _Schedule:
    """Puts each node in the earliest stage that its qubits allow: even for turns, odd for the rest."""

    def __init__(self, qubits: int, split_phases: bool) -> None:
        self._split_phases = split_phases
        self.levels: defaultdict[int, list[Node]] = defaultdict(list)
        self._reached = [-1] * qubits
        self._latest: list[Node | None] = [None] * qubits
        self._runs: list[list[Gate]] = [[] for _ in range(qubits)]

    def add(self, gate: Gate) -> None:
        qubits = gate.qubits
        if len(qubits) == 1:
            self._runs[qubits[0]].append(gate)
            return
        is_phase = gate.name in DIAGONAL_GATES and len(gate.controls) <= _MOST_PHASE_CONTROLS
        for qubit in qubits:
            self.close_run(qubit, before_phase=is_phase)
        if is_phase:
            self._place(Node("phase", [gate]))
        elif _is_cnot(gate):
            self._place(Node("cnot", [gate]))
        elif len(gate.targets) != 1:
            self._place(Node("dense", [gate]))
        elif turn := self._turn_ending_at(qubits):
            turn.gates.append(gate)
        else:
            self._place(Node("turn", [gate]))

    def close_run(self, qubit: int, *, before_phase: bool) -> None:
        """Diagonal gates at either end of the run join neighbouring phases, which take them for free."""
        run, latest = self._runs[qubit], self._latest[qubit]
        if not run:
            return
        self._runs[qubit] = []
        mixing = [index for index, gate in enumerate(run) if gate.name not in DIAGONAL_GATES]
        start = stop = len(run)
        if mixing:
            start = mixing[0] if self._split_phases or (latest and latest.kind == "phase") else 0
            stop = mixing[-1] + 1 if self._split_phases or before_phase else len(run)
        for gate in run[:start]:
            self._place(Node("phase", [gate]))
        if mixing:
            self._place(Node("turn", run[start:stop]))
        for gate in run[stop:]:
            self._place(Node("phase", [gate]))

    def _turn_ending_at(self, qubits: tuple[int, ...]) -> Node | None:
        node = self._latest[qubits[0]]
        if node and node.kind == "turn" and node.gates[0].qubits == qubits:
            return node if all(self._latest[qubit] is node for qubit in qubits) else None
        return None

    def _place(self, node: Node) -> None:
        qubits = node.gates[0].qubits
        level = max([self._reached[qubit] for qubit in qubits] or self._reached) | 1
        level += node.kind in ("turn", "dense")
        self.levels[level].append(node)
        for qubit in qubits:
            self._reached[qubit], self._latest[qubit] = level, node


def _is_cnot(gate: Gate) -> bool:
    return gate.name == "x" and len(gate.controls) == 1


def _cnot(control: int, target: int) -> Gate:
    return Gate("x", (target,), controls=(control,))


def simplified(gates: Sequence[Gate]) -> Iterator[Gate]:
    """The same unitary, with CNOT-RZ-CNOT as `rzz`, and other two-target gates as one between CNOTs."""
    index = 0
    while index < len(gates):
        gate = gates[index]
        if _is_cnot(gate) and _is_zz(gates[index : index + 3]):
            yield Gate("rzz", gate.qubits, gates[index + 1].angle)
            index += 2
        elif not gate.targets:
            angle = Angle(offset=phase(gate.unitary.matrix[0, 0])) if gate.unitary else gate.angle
            yield Gate(
                "phase" if gate.controls else "global_phase", gate.controls[-1:], angle, gate.controls[:-1]
            )
        elif gate.name in ("swap", "rxx", "ryy") or (gate.name == "rzz" and gate.controls):
            yield from _between_cnots(gate)
        else:
            yield gate
        index += 1


def _is_zz(three: Sequence[Gate]) -> bool:
    return (
        len(three) == 3
        and three[1].name == "rz"
        and three[1].qubits == three[0].targets
        and _is_cnot(three[2])
        and three[2].qubits == three[0].qubits
    )


def _between_cnots(gate: Gate) -> list[Gate]:
    first, second = gate.targets
    outer = _cnot(first, second)
    if gate.name == "swap":
        return [outer, Gate("x", (first,), controls=(*gate.controls, second)), outer]
    target = second if gate.name == "rzz" else first
    gates = [outer, replace(gate, name=gate.name[:2], targets=(target,)), outer]
    if gate.name != "ryy":
        return gates
    quarter = Gate("rz", (second,), Angle(offset=pi / 2))  # turns the CNOTs' Y X into Y Y
    return [quarter.inverse(), *gates, quarter]
