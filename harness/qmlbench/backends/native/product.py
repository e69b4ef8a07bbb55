"""Circuits with no entangling gate, in time linear in their qubits: each few qubits run on their own."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.backends.memory import require_memory
from qmlbench.backends.program import Backend, Noise, Program, marginal
from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.parts import independent_parts
from qmlbench.circuits.pauli import PauliWord
from qmlbench.records.base import Array


class _Factor(NamedTuple):
    program: Program
    columns: list[int]  # those of the whole circuit's columns that it reads

    def rows(self, rows: Array) -> Array:
        return rows.take(self.columns, axis=1)


def is_wide_product(circuit: Circuit, noise: Noise) -> bool:
    """Whether the circuit's widest gates have one qubit, and it is wide enough that splitting saves time."""
    touched = circuit.noisy_qubits if noise.on_gates else [gate.qubits for gate in circuit.gates]
    widest = max(map(len, touched), default=0)
    return widest == 1 and circuit.qubits >= (5 if noise else 10)


def _factor_qubits(noise: Noise) -> int:
    return 2 if noise else 5


class ProductProgram(Program):
    """`compile_whole` simulates all the qubits together, which only states need."""

    has_adjoint = True
    has_noisy_overlaps = True

    def __init__(
        self, backend: Backend, circuit: Circuit, noise: Noise, compile_whole: Callable[[], Program]
    ) -> None:
        super().__init__(backend, circuit, noise)
        self._compile_whole, self._width = compile_whole, _factor_qubits(noise)
        compile_once = cache(backend.compile)  # most factors are the same circuit, on other columns
        self._factors = [_Factor(compile_once(part, noise), columns) for part, columns in self._parts()]

    def _parts(self) -> Iterator[tuple[Circuit, list[int]]]:
        every = range(self.circuit.qubits)
        blocks = [every[first : first + self._width] for first in every[:: self._width]]
        for qubits, gates in independent_parts(self.circuit.gates, blocks):
            # In the order of first use, so that like parts become equal circuits.
            columns = list(dict.fromkeys(c for gate in gates if gate.angle for c, _ in gate.angle.terms))
            part = Circuit(qubits=len(qubits), gates=tuple(gates), columns=self.circuit.columns)
            yield part.on_columns(columns), columns

    @cached_property
    def _whole(self) -> Program:
        with unrecorded(compiling=True):
            return self._compile_whole()

    def _states(self, rows: Array) -> Array:
        return self._whole._states(rows)

    def _expectations_from(self, initial: Array, rows: Array, words: Sequence[PauliWord]) -> Array:
        return self._whole._expectations_from(initial, rows, words)

    def _overlaps(self, left: Array, right: Array | None) -> Array:
        gram = np.ones((len(left), len(left if right is None else right)))
        require_memory(2 * gram.nbytes, "This Gram matrix")
        for factor in self._factors:
            charge()
            gram *= factor.program._overlaps(factor.rows(left), None if right is None else factor.rows(right))
        return gram

    def _probabilities(self, rows: Array, qubits: tuple[int, ...]) -> Array:
        table, rising = np.ones((len(rows), 1)), sorted(qubits)
        for index, part in self._split(tuple((qubit, "Z") for qubit in rising)).items():
            factor = self._factors[index]
            own = factor.program._probabilities(factor.rows(rows), tuple(qubit for qubit, _ in part))
            table = (table[:, :, None] * own[:, None]).reshape(len(rows), table.shape[1] * own.shape[1])
        return marginal(table, tuple(map(rising.index, qubits)))

    def _expectations(self, rows: Array, words: Sequence[PauliWord]) -> Array:
        values = np.ones((len(rows), len(words)))
        for factor, places, parts in self._requests(words):
            values[:, places] *= factor.program._expectations(factor.rows(rows), parts)
        return values

    def _adjoint(self, rows: Array, word: PauliWord) -> tuple[Array, Array]:
        slopes = self._weighted_adjoint(rows, [word], np.ones((len(rows), 1)), None)
        return self._expectations(rows, [word])[:, 0], slopes

    def _weighted_adjoint(
        self, rows: Array, words: Sequence[PauliWord], weights: Array, initial: Array | None
    ) -> Array:
        """By the product rule, a factor's part of a word is weighted by the parts before it and after it."""
        if initial is not None:
            return self._whole._weighted_adjoint(rows, words, weights, initial)
        requests, running, forward = self._requests(words), weights.copy(), []
        for factor, places, parts in requests:
            values = factor.program._expectations(factor.rows(rows), parts)
            forward.append((running[:, places], values))
            running[:, places] *= values
        slopes, after = np.zeros(rows.shape), np.ones(weights.shape)
        for (factor, places, parts), (before, values) in zip(requests[::-1], forward[::-1], strict=True):
            own_weights = np.ascontiguousarray(before * after[:, places])
            own = factor.program._weighted_adjoint(factor.rows(rows), parts, own_weights, None)
            slopes[:, factor.columns] += own
            after[:, places] *= values
        return slopes

    def _requests(self, words: Sequence[PauliWord]) -> list[tuple[_Factor, list[int], list[PauliWord]]]:
        """For each factor that the words touch: their places among `words`, and its part of each."""
        found: dict[int, dict[int, PauliWord]] = {}
        for place, word in enumerate(words):
            for index, part in self._split(word).items():
                found.setdefault(index, {})[place] = part
        return [(self._factors[index], list(parts), list(parts.values())) for index, parts in found.items()]

    def _split(self, word: PauliWord) -> dict[int, PauliWord]:
        parts: dict[int, PauliWord] = {}
        for qubit, axis in word:
            index, own_qubit = divmod(qubit, self._width)
            parts[index] = (*parts.get(index, ()), (own_qubit, axis))
        return parts
