"""Writes each round as an ordinary plan on its inner qubits, and says where its blocks lie in the state.

Each value of the outer qubits is then one row for that plan. They reach it through its parameters alone:
an outer control switches an angle off, and an outer target of `rz` or `rzz` changes the angle's sign.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import pi
from typing import NamedTuple

import numpy as np

from qmlbench.backends.native.blocked.schedule import Use, bits_of, mask_of, schedule, uses_of
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.lanes import LANES
from qmlbench.backends.native.plan import Plan, make_plan
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.records.base import Array

INNER_QUBITS = 12  # a block then takes 256 kB with four lanes and 512 kB with eight: half the second cache
_LANE_QUBITS = LANES.bit_length() - 1
_VECTOR_QUBITS = _LANE_QUBITS - 1  # a vector of the state holds LANES / 2 amplitudes, which stay together
_HALF_TURN = Angle(offset=pi)


class Angles(NamedTuple):
    """The angles of a round's columns, before the outer qubits act on them: a sparse affine map."""

    offsets: Array
    places: Array
    columns: Array
    scales: Array

    def at(self, row: Array) -> Array:
        return self.offsets + np.bincount(self.places, row[self.columns] * self.scales, len(self.offsets))


class Round(NamedTuple):
    plan: Plan  # works in place on a block
    angles: Angles
    conditions: Array  # for each column, the outer qubits that must be 1 and those whose parity is its sign
    blocks: list[int]  # the first index of each block that is not all zero
    lanes: Array  # what each lane adds to that index
    # Routes, as `kernels.transpose` takes them.
    in_state: Array
    into_block: Array
    out_of_block: Array


def make_rounds(circuit: Circuit) -> list[Round] | None:
    """None if some gate is too wide for a block."""
    width = min(INNER_QUBITS, circuit.qubits - _LANE_QUBITS)
    uses, always_inner = uses_of(circuit), (1 << _VECTOR_QUBITS) - 1
    if any((use.moved | always_inner).bit_count() > width for use in uses):
        return None
    rounds, touched = [], 0
    for inner, taken in schedule(uses, always_inner, width):
        rounds.append(_round(circuit.qubits, inner, taken, touched))
        for use in taken:
            touched |= use.moved
    return rounds


def _round(qubits: int, inner: int, uses: Sequence[Use], touched: int) -> Round:
    """Qubits that are not `touched` are still 0."""
    writer = _InnerCircuit(qubits, inner)
    for use in uses:
        writer.add(use.gate)
    circuit = Circuit(qubits=len(writer.places), gates=tuple(writer.gates), columns=len(writer.angles))
    at_zero = [place for qubit, place in writer.places.items() if not mask_of([qubit], qubits) & touched]
    plans = [make_plan(circuit, "complex", split_phases, at_zero=at_zero) for split_phases in (False, True)]
    plan, placement = _in_place(min(plans, key=lambda plan: plan.cost))

    outer = (1 << qubits) - 1 & ~inner
    lanes = (bits_of(outer & touched) + bits_of(outer & ~touched))[:_LANE_QUBITS]
    vectors = [bit >> _VECTOR_QUBITS for bit in lanes + bits_of(inner)[_VECTOR_QUBITS:]]
    return Round(
        plan,
        _sparse(writer.angles),
        np.array(writer.conditions, np.int64).reshape(-1, 2),
        blocks=_span(bits_of(outer & touched & ~sum(lanes))).tolist(),
        lanes=_span(lanes),
        in_state=_route(vectors),
        into_block=_route([1, *(2 * flip for flip in placement)]),
        out_of_block=_route(bits_of((2 << plan.qubits) - 1)),
    )


class _InnerCircuit:
    """Rewrites gates on the inner qubits alone, with a column for each angle."""

    def __init__(self, qubits: int, inner: int) -> None:
        self._qubits = qubits
        chosen = [qubit for qubit in range(qubits) if mask_of([qubit], qubits) & inner]
        self.places = {qubit: place for place, qubit in enumerate(chosen)}
        self.gates: list[Gate] = []
        self.angles: list[Angle] = []
        self.conditions: list[tuple[int, int]] = []

    def add(self, gate: Gate) -> None:
        if not gate.angle and not self._outer(gate.qubits):
            self.gates.append(gate.moved_to(self.places))
        elif gate.name == "x":  # X = H Z H, and the controls can switch the Z off
            for part in (Gate("h", gate.targets), replace(gate, name="z"), Gate("h", gate.targets)):
                self.add(part)
        elif gate.name in ("z", "phase"):
            self._rotate("global_phase", (), gate.qubits, gate.angle or _HALF_TURN)
        else:
            assert gate.angle
            self._rotate(gate.name, gate.targets, gate.controls, gate.angle)

    def _rotate(self, name: str, targets: Sequence[int], controls: Sequence[int], angle: Angle) -> None:
        scale, signs = 1.0, self._outer(targets)
        if signs:  # only `rz` and `rzz` get here, and each outer Z of theirs is a sign
            name, scale = ("rz", 1.0) if self._inner(targets) else ("global_phase", -0.5)
        column = Angle.of(len(self.angles), scale)
        self.gates.append(Gate(name, self._inner(targets), column, self._inner(controls)))
        self.angles.append(angle)
        self.conditions.append((self._outer(controls), signs))

    def _inner(self, qubits: Sequence[int]) -> tuple[int, ...]:
        return tuple(self.places[qubit] for qubit in qubits if qubit in self.places)

    def _outer(self, qubits: Sequence[int]) -> int:
        return mask_of((qubit for qubit in qubits if qubit not in self.places), self._qubits)


def _in_place(plan: Plan) -> tuple[Plan, list[int]]:
    """The plan without the walk that loads its states, and where that walk puts each bit of an index."""
    code, start_at = plan.code.copy(), plan.code[layout.START_AT]
    code[start_at] = 0  # its number of visits
    jumps = code[start_at + 3 : start_at + 3 + plan.qubits].tolist()
    return plan._replace(code=code), [jump ^ last for jump, last in zip(jumps, [0, *jumps], strict=False)]


def _sparse(angles: Sequence[Angle]) -> Angles:
    terms = [(place, *term) for place, angle in enumerate(angles) for term in angle.terms]
    places, columns, scales = np.array(terms).reshape(-1, 3).T
    offsets = np.array([angle.offset for angle in angles])
    return Angles(offsets, places.astype(np.intp), columns.astype(np.intp), scales)


def _span(directions: Sequence[int]) -> Array:
    """The XOR of each combination, the first direction changing fastest."""
    span = np.zeros(1 << len(directions), np.int64)
    for place, direction in enumerate(directions):
        span[1 << place : 2 << place] = span[: 1 << place] ^ direction
    return span


def _route(directions: Sequence[int]) -> Array:
    return np.concatenate([_span(directions[:_LANE_QUBITS]), _span(directions[_LANE_QUBITS:])])
