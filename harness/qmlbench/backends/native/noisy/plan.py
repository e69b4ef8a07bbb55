"""Groups transfer matrices into passes over the state, in the format that `kernel.py` gives.

A pass works on a few qubits. For each setting of the other qubits it copies those coefficients, a *tile*,
into the first cache, applies every step that needs no other qubit, and copies them back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from qmlbench.backends.native.noisy import kernel
from qmlbench.backends.native.noisy.transfer import Transfer
from qmlbench.circuits.circuit import Angle
from qmlbench.records.base import Array

TILE_QUBITS = 4  # which is also the widest gate that a plan can hold
_MOST_STEPS = 32  # in a pass. The backward sweep keeps a tile for each.

# From a step with an angle to the terms that a backward sweep tries in its place.
Probe: TypeAlias = Callable[[Transfer], Array]


class NoisyPlan(NamedTuple):
    code: Array
    numbers: Array
    strides: tuple[int, ...]  # of each qubit's digit in a state
    size: int  # of a state, with its padding
    passes: int
    cost: int  # roughly, processor cycles per LANES rows
    scratch_vectors: int  # besides the states


def make_plan(steps: list[Transfer], columns: int, probes: Sequence[Probe] = ()) -> NoisyPlan:
    """Every qubit must have a step. With `probes`, the plan can also be swept backwards."""
    qubits = 1 + max(max(step.qubits) for step in steps)
    writer = _Writer(qubits, columns, probes)
    for tile, taken in _passes(steps, qubits):
        writer.add_pass(tile, taken)
    return writer.finish()


def offsets(strides: Iterable[int], digits: Sequence[int] = range(4)) -> Array:
    """The position of every combination of digits, the last one changing fastest."""
    positions = np.zeros(1, np.int64)
    for stride in strides:
        positions = np.add.outer(positions, np.multiply(digits, stride)).ravel()
    return positions


def _passes(steps: list[Transfer], qubits: int) -> Iterator[tuple[list[int], list[Transfer]]]:
    while steps:
        tile = _next_tile(steps, qubits)
        free, taken, waiting = set(tile), list[Transfer](), list[Transfer]()
        for step in steps:
            if len(taken) < _MOST_STEPS and free.issuperset(step.qubits):
                taken.append(step)
            else:
                waiting.append(step)
                free.difference_update(step.qubits)
        yield tile, taken
        steps = waiting


def _next_tile(steps: list[Transfer], qubits: int) -> list[int]:
    """The qubits of the earliest entangling steps that fit together, then others that have work waiting."""
    tile, blocked = set[int](), set[int]()
    for step in steps:
        if len(tile) == min(qubits, TILE_QUBITS):
            break
        if len(step.qubits) > 1:
            fits = blocked.isdisjoint(step.qubits) and len(tile.union(step.qubits)) <= TILE_QUBITS
            (tile if fits else blocked).update(step.qubits)
    by_urgency = dict.fromkeys([*tile, *(step.qubits[0] for step in steps[:_MOST_STEPS]), *range(qubits)])
    return sorted(list(by_urgency)[:TILE_QUBITS])


class _Writer:
    def __init__(self, qubits: int, columns: int, probes: Sequence[Probe]) -> None:
        self._probes, self._columns = probes, columns
        self._forms = kernel.FIRST_PROBE + len(probes) if probes else 1
        # Strides are padded, since powers of two would put a whole tile into one set of the cache.
        self._strides, self._size = list[int](), 1
        for place in range(qubits):
            self._strides.insert(0, self._size)
            self._size = 4 * self._size + 2 * (place >= 2)
        self._tile_size = 4 ** min(qubits, TILE_QUBITS)
        self._code = [np.zeros(kernel.HEADER, np.int64)]
        self._length = kernel.HEADER
        self._terms: list[Array] = []
        self._entries = 0
        self._angles = {Angle(): 0}  # constant matrices take the first
        self._matrices: list[int] = []
        self._passes: list[int] = []
        self._touched: set[int] = set()  # the other qubits' digits are still 0, so passes leave them out
        self._cost = self._size

    def add_pass(self, tile: list[int], steps: list[Transfer]) -> None:
        origins = offsets(self._strides[qubit] for qubit in sorted(self._touched.difference(tile)))
        places = offsets(self._strides[qubit] for qubit in tile)
        records = []
        for step in steps:
            self._touched.update(step.qubits)
            forms = [step.terms]
            if self._probes:
                forms += [step.terms.swapaxes(1, 2), *(probe(step) for probe in self._probes if step.angle)]
            records += [self._matrix(tile, step, terms) for terms in forms]
            records += [0] * (self._forms - len(forms))
        self._passes.append(self._write([self._list(origins), self._write(places), len(steps), *records]))
        self._cost += len(origins) * len(places) * (4 + 2 * len(steps))

    def finish(self) -> NoisyPlan:
        columns = [[len(angle.terms), *(column for column, _ in angle.terms)] for angle in self._angles]
        scales = [[angle.offset, *(scale for _, scale in angle.terms)] for angle in self._angles]
        header = self._code[0]
        header[kernel.SIZE], header[kernel.TILE] = self._size, self._tile_size
        header[kernel.ENTRIES], header[kernel.FORMS] = self._entries, self._forms
        header[kernel.ANGLES_AT] = self._write(np.concatenate([[len(columns)], *columns]))
        header[kernel.MATRICES_AT] = self._list(self._matrices)
        header[kernel.PASSES_AT] = self._list(self._passes)
        header[kernel.TILES] = tiles = _MOST_STEPS + 4 if self._probes else 2
        angle_vectors = (2 + len(self._probes)) * len(columns)
        return NoisyPlan(
            np.concatenate(self._code),
            np.concatenate([*self._terms, np.concatenate(scales) / 2]),
            tuple(self._strides),
            self._size,
            len(self._passes),
            self._cost + 4 * self._entries,
            angle_vectors + self._columns + self._entries + tiles * (self._tile_size + kernel.STAGGER),
        )

    def _matrix(self, tile: list[int], step: Transfer, terms: Array) -> int:
        strides = {qubit: 4**place for place, qubit in enumerate(reversed(tile))}
        positions = offsets([strides.pop(qubit) for qubit in step.qubits])
        spare, *others = strides.values() or [0]
        rows, columns = np.nonzero(terms.any(axis=0))
        ends = np.searchsorted(rows, np.arange(len(positions)), side="right")
        angle = self._angles.setdefault(step.angle or Angle(), len(self._angles))
        rows_at = self._list(np.column_stack([positions, ends]))
        fields = (
            angle,
            self._entries,
            spare,
            self._list(offsets(others)),
            rows_at,
            self._list(positions[columns]),
        )
        self._terms.append(terms[:, rows, columns].T.ravel())
        self._entries += len(rows)
        self._matrices.append(self._write(fields))
        return self._matrices[-1]

    def _list(self, entries: Sequence[int] | Array) -> int:
        position = self._write([len(entries)])
        self._write(entries)
        return position

    def _write(self, values: Sequence[int] | Array) -> int:
        self._code.append(np.asarray(values, np.int64).ravel())
        self._length += len(self._code[-1])
        return self._length - len(self._code[-1])
