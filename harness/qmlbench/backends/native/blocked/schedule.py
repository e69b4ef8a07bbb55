"""Cuts a circuit into rounds, in each of which gates move amplitudes along a few qubits only.

Those are the round's *inner* qubits. Every other qubit keeps its value through the round, so it may still
control a gate or take part in a phase. Sets of qubits are masks over the bits of a state's index.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qmlbench.backends.native.fusion import DIAGONAL_GATES, simplified
from qmlbench.circuits.circuit import Circuit, Gate

_LOOK_AHEAD_GATES = 4096  # keeps the time to schedule linear in a circuit's depth


class Use(NamedTuple):
    gate: Gate
    moved: int  # the qubits that must be inner
    read: int  # the gate's other qubits, on which it is diagonal


def mask_of(chosen: Iterable[int], qubits: int) -> int:
    return sum(1 << qubits - 1 - qubit for qubit in chosen)


def bits_of(mask: int) -> list[int]:
    """Its powers of two, the lowest first."""
    return [1 << place for place in range(mask.bit_length()) if mask >> place & 1]


def uses_of(circuit: Circuit) -> list[Use]:
    uses = []
    for gate in simplified(circuit.gates):
        if gate.name in DIAGONAL_GATES:
            moved: tuple[int, ...] = ()
        elif gate.angle or gate.name == "x":
            moved = gate.targets
        else:  # no angle can switch it off, so its controls must be inner too
            moved = gate.qubits
        mask = mask_of(moved, circuit.qubits)
        uses.append(Use(gate, mask, mask_of(gate.qubits, circuit.qubits) & ~mask))
    return uses


def schedule(uses: list[Use], always_inner: int, width: int) -> Iterator[tuple[int, list[Use]]]:
    """Each round's `width` inner qubits and its gates. Every gate must fit beside `always_inner`."""
    while uses:
        ahead, later = uses[:_LOOK_AHEAD_GATES], uses[_LOOK_AHEAD_GATES:]
        inner = _wanted_qubits(ahead, always_inner, width)
        while inner.bit_count() < width:
            inner |= inner + 1  # the lowest bit left, which makes for the longest runs of memory
        taken, waiting = _split(ahead, inner)
        if not any(use.moved for use in waiting):
            taken, waiting = taken + waiting, []
        yield inner, taken
        uses = waiting + later


class _Waiting:
    """The gates left for a later round. Another gate may overtake them if they only read what they share."""

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self._moved = self._read = 0

    def holds_up(self, use: Use) -> bool:
        return bool(use.moved & (self._moved | self._read) or use.read & self._moved)

    def add(self, use: Use) -> None:
        self.uses.append(use)
        self._moved |= use.moved
        self._read |= use.read


def _wanted_qubits(uses: Sequence[Use], inner: int, width: int) -> int:
    """Those of the earliest gates, for as long as there is room."""
    waiting = _Waiting()
    for use in uses:
        if waiting.holds_up(use) or (inner | use.moved).bit_count() > width:
            waiting.add(use)
        else:
            inner |= use.moved
    return inner


def _split(uses: Sequence[Use], inner: int) -> tuple[list[Use], list[Use]]:
    """A phase on outer qubits alone waits too, since it may fuse for free with a later gate."""
    taken, waiting = [], _Waiting()
    for use in uses:
        if waiting.holds_up(use) or use.moved & ~inner or not (use.moved | use.read) & inner:
            waiting.add(use)
        else:
            taken.append(use)
    return taken, waiting.uses
