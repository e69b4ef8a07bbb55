"""Writes a circuit's stages as a plan for the kernels. See `kernels.layout` for the format.

CNOTs move no data. They change a *frame*, the linear map over GF(2) between qubits and positions in memory:
flipping qubit q is XOR with `flips[q]`, and its value is the parity of position & `reads[q]`.
"""

from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import accumulate, chain
from math import pi
from operator import xor
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from qmlbench.backends.native.fusion import Node, stages
from qmlbench.backends.native.kernels import layout
from qmlbench.backends.native.kernels.simulate import scratch_floats
from qmlbench.circuits.circuit import Angle, Circuit, Gate, Unitary
from qmlbench.records.base import Array

Start: TypeAlias = Literal["zero", "real", "complex"]
_AngleKey: TypeAlias = tuple[tuple[tuple[int, float], ...], float, float]  # terms, offset and rate

_ROOT = 0.5**0.5
_FACTORS = {
    "h": (0, _ROOT, 0, _ROOT, 0, 1),
    "x": (0, 1, 0, 0, 0, 1),
    "y": (0, 0, 1, 0, 0, 1),
    "z": (0, 0, 0, 1, 0, 1),
    "rx": (0, 1, 0, 0, 0, 0),
    "ry": (0, 0, 1, 0, 0, 0),
    "rz": (0, 0, 0, 1, 0, 0),
    "phase": (1, 0, 0, 1, 0, 0),
}
_FACTOR_AT = {name: 6 * index for index, name in enumerate(_FACTORS)}
_NAMED_NUMBERS = np.array(list(_FACTORS.values())).ravel()
_REAL_GATES = frozenset({"h", "x", "z", "ry", "swap"})
_HALF_TURN = Angle(offset=pi)
_CACHED_BITS = 8  # a walk this short stays in the first cache in any order
_NEARBY_BITS = 10  # and this one in the second, so it needs no prefetching


class Plan(NamedTuple):
    code: Array
    numbers: Array
    qubits: int
    planes: int
    cost: int  # roughly, processor cycles per LANES rows
    has_wide_gates: bool
    scratch_floats: int
    varying_angles: int  # so many come first in the list of angles, and the others read no varying column
    column_places: Array  # (columns, 2): for a column that turns one gate, its step and its angle


def make_plan(
    circuit: Circuit,
    start: Start = "zero",
    split_phases: bool = False,
    varying: Set[int] | None = None,
    at_zero: Sequence[int] = (),
) -> Plan:
    """`start` says whether each row begins in |0...0>, or in a given state with real or complex entries.

    `varying` names the columns that differ from row to row, for a caller that holds the others steady.
    `at_zero` lists the qubits that are known to be 0 in every given state.
    """
    layers = stages(circuit, split_phases)
    writer = _written(circuit, layers, start, at_zero, [])
    if varying is None:
        return writer.finish(len(writer.angles))
    first = [key for key in writer.angles if any(column in varying for column, _ in key[0])]
    return _written(circuit, layers, start, at_zero, first).finish(len(first))


def _written(
    circuit: Circuit, layers: list[list[Node]], start: Start, at_zero: Sequence[int], first: list[_AngleKey]
) -> "_Writer":
    writer = _Writer(circuit, planes=1 if all_real(circuit.gates) and start != "complex" else 2)
    writer.angles = {key: index for index, key in enumerate(first)}
    # Any frame keeps |0...0> in place, so start from the one that the CNOTs turn into the plain order.
    for node in reversed([node for layer in layers for node in layer if node.kind == "cnot"]):
        writer.cnot(*node.gates[0].qubits)
    if start != "zero":
        writer.start_from_given_states(at_zero)
    for layer in layers:
        if layer[0].kind in ("cnot", "phase"):
            writer.cnots_and_phases(layer)
        else:
            writer.turns_and_dense(layer)
    return writer


def walk(first: int, directions: Sequence[int]) -> list[int]:
    """Visits first ^ (each combination of directions), the first direction changing fastest."""
    ahead = first ^ directions[layout.LOOK_AHEAD.bit_length() - 1] if len(directions) > _NEARBY_BITS else 0
    return [1 << len(directions), first, ahead, *accumulate(directions, xor), 0]


class _Writer:
    def __init__(self, circuit: Circuit, planes: int) -> None:
        self._qubits = qubits = circuit.qubits
        self._columns = circuit.columns
        self._planes = planes
        self._start_at = 0
        self._flips = [1 << qubits - 1 - qubit for qubit in range(qubits)]
        self._reads = list(self._flips)
        self._touched: set[int] = set()  # the other qubits are still |0>, so walks leave them out
        self._code = [0] * layout.HEADER
        self._steps: list[int] = []
        self.angles: dict[_AngleKey, int] = {}
        self._column_places = np.zeros((circuit.columns, 2), np.int64)
        self._numbers = [_NAMED_NUMBERS]
        self._number_count = len(_NAMED_NUMBERS)
        self._unitaries: dict[Unitary, int] = {}
        self._widest = max([1 << len(gate.targets) for gate in circuit.gates], default=0)
        self._workspace = max(2 * layout.DIAGONAL_BLOCK, 2 * self._widest + 3)
        self._cost = 8 << qubits

    def start_from_given_states(self, at_zero: Sequence[int]) -> None:
        self._touched = set(range(self._qubits)).difference(at_zero)
        self._start_at = self._write(walk(0, self._flips[::-1]))
        self._cost += 12 * self._planes << self._qubits

    def cnot(self, control: int, target: int) -> None:
        self._flips[control] ^= self._flips[target]
        self._reads[target] ^= self._reads[control]
        if control in self._touched:
            self._touched.add(target)

    def cnots_and_phases(self, layer: list[Node]) -> None:
        terms: list[tuple[int, int]] = []
        parametric = False
        for kind, (gate,) in layer:
            if kind == "cnot":
                self.cnot(*gate.qubits)
            else:
                terms += self._phase_terms(gate)
                parametric |= gate.is_parametric
        if terms:
            low = layout.DIAGONAL_BLOCK - 1
            terms.sort(key=lambda term: term[0] & low)
            period, merges = _merges(frozenset(mask & low for mask, _ in terms))
            self._step(layout.DIAGONAL, parametric, period, self._list(terms), self._list(merges))
            table_cost = 4 * (len(terms) + sum(half for _, half, _, _ in merges))
            self._cost += (6 << self._qubits) + table_cost * max(
                1, (1 << self._qubits) // layout.DIAGONAL_BLOCK
            )

    def turns_and_dense(self, layer: list[Node]) -> None:
        real: list[list[Gate]] = []
        others: list[list[Gate]] = []
        for kind, gates in layer:
            if kind == "dense":
                self._dense(gates[0])
            elif gates[0].controls:
                self._turns([gates])
            else:
                (real if all_real(gates) else others).append(gates)
        if len(real) % layout.REAL_GATES_PER_TURN == 1 and len(others) % 2:
            others.append(real.pop())  # two lone gates share a pass
        for runs, most in ((real, layout.REAL_GATES_PER_TURN), (others, layout.COMPLEX_GATES_PER_TURN)):
            passes = -(-len(runs) // most)
            for index in range(passes):
                self._turns(runs[len(runs) * index // passes : len(runs) * (index + 1) // passes])

    def finish(self, varying_angles: int) -> Plan:
        steps_at = self._list([(step,) for step in self._steps])
        angles_at = self._list(
            [(len(terms), *[column for column, _ in terms]) for terms, _, _ in self.angles]
        )
        scales = []
        for terms, offset, rate in self.angles:
            scales += [offset * rate, *[scale * rate for _, scale in terms]]
        header = [self._qubits, self._planes, angles_at, self._number_count, self._workspace, steps_at]
        self._code[: layout.HEADER] = [*header, self._start_at]
        return Plan(
            np.array(self._code, np.int64),
            np.concatenate([*self._numbers, scales]),
            self._qubits,
            self._planes,
            self._cost + 60 * len(self.angles),
            self._widest >= layout.WIDE,
            scratch_floats(self._workspace, len(self.angles), self._columns),
            varying_angles,
            self._column_places,
        )

    def _turns(self, runs: list[list[Gate]]) -> None:
        targets = [gates[0].targets[0] for gates in runs]
        is_real = all(map(all_real, runs))
        split = is_real and self._planes == 2  # real and imaginary parts then count as one more qubit
        fields: list[int] = []
        for target, gates in zip(targets, runs, strict=True):
            fields += self._flips[target] << split, self._list(list(map(self._factor, gates)))
        walk_at = self._walk(targets, runs[0][0].controls, split)
        self._step(layout.TURN, is_real, walk_at, self._workspace, len(runs), *fields)
        self._workspace += 4 * len(runs)
        self._cost += ((self._code[walk_at] * (3 if is_real else 14) << len(runs) - 1) + 40) * len(runs)

    def _factor(self, gate: Gate) -> tuple[int, int]:
        if gate.unitary:
            return self._matrix(gate.unitary), layout.FIXED
        return _FACTOR_AT[gate.name], self._angle(gate.angle, 0.5) if gate.angle else layout.FIXED

    def _phase_terms(self, gate: Gate) -> list[tuple[int, int]]:
        """Expands exp(i rate angle Z...Z) under controls, each a factor (1 - Z) / 2 in the exponent."""
        terms, controls = [(0, 1.0)], gate.qubits
        if gate.name in ("rz", "rzz"):
            first, last = self._reads[gate.targets[0]], self._reads[gate.targets[-1]]
            terms, controls = [(first ^ last or first, -0.5)], gate.controls
        for control in controls:
            read = self._reads[control]
            terms = [term for mask, rate in terms for term in ((mask, rate / 2), (mask ^ read, -rate / 2))]
        return [(mask, self._angle(gate.angle or _HALF_TURN, rate)) for mask, rate in terms]

    def _dense(self, gate: Gate) -> None:
        assert gate.unitary
        offsets = [0]
        for target in reversed(gate.targets):
            offsets += [offset ^ self._flips[target] for offset in offsets]
        walk_at, offsets_at = (
            self._walk(gate.targets, gate.controls, False),
            self._write([len(offsets), *offsets]),
        )
        self._step(layout.DENSE, walk_at, offsets_at, self._matrix(gate.unitary))
        self._cost += 2 * self._code[walk_at] * len(offsets) ** 2

    def _walk(self, targets: Sequence[int], controls: Sequence[int], split: bool) -> int:
        """Over the positions where every target is 0 and every control is 1."""
        first = 0
        for control in controls:
            first ^= self._flips[control] << split
        directions = [self._flips[qubit] << split for qubit in self._touched.difference(targets, controls)]
        self._touched.update(targets)
        if len(directions) > _CACHED_BITS:
            directions = _nearest_first(directions)
        return self._write(walk(first, [1, *directions] if split else directions))

    def _angle(self, angle: Angle, rate: float) -> int:
        index = self.angles.setdefault((angle.terms, angle.offset, rate), len(self.angles))
        for column, _ in angle.terms:
            self._column_places[column] = len(self._steps), index
        return index

    def _matrix(self, unitary: Unitary) -> int:
        if unitary not in self._unitaries:
            self._unitaries[unitary] = self._number_count
            entries = np.frombuffer(unitary.entries)
            self._numbers.append(_as_factor(unitary.matrix) if len(entries) == 8 else entries)
            self._number_count += len(self._numbers[-1])
        return self._unitaries[unitary]

    def _write(self, values: Iterable[int]) -> int:
        position = len(self._code)
        self._code += values
        return position

    def _list(self, entries: Sequence[tuple[int, ...]]) -> int:
        return self._write(chain((len(entries),), *entries))

    def _step(self, *fields: int) -> None:
        self._steps.append(self._write(fields))


def all_real(gates: Sequence[Gate]) -> bool:
    return _REAL_GATES.issuperset([gate.name for gate in gates])


def _as_factor(matrix: Array) -> Array:
    phase = np.sqrt(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0])
    upper, lower = matrix[:, 0] / phase
    return np.array([upper.real, -lower.imag, lower.real, -upper.imag, phase.real, phase.imag])


def _nearest_first(directions: list[int]) -> list[int]:
    """Another basis of the same space, in reduced echelon form, so that the walk runs along memory."""
    basis: list[int] = []
    while directions:
        largest = max(directions)
        top = 1 << largest.bit_length() - 1
        directions = [other ^ largest if other & top else other for other in directions if other != largest]
        basis = [largest] + [other ^ largest if other & top else other for other in basis]
    return basis


@lru_cache(maxsize=1024)
def _merges(masks: frozenset[int], position: int = 0) -> tuple[int, tuple[tuple[int, ...], ...]]:
    """The period of the table of these masks' phases, and the doublings that build it at `position`."""
    if masks <= {0}:
        return len(masks), ()
    half = 1 << max(masks).bit_length() - 1
    lower_period, lower = _merges(frozenset(mask for mask in masks if mask < half), position)
    upper_period, upper = _merges(frozenset(mask - half for mask in masks if mask >= half), position + half)
    return 2 * half, (*lower, *upper, (position, half, lower_period, upper_period))
