"""A model as the trainer sees it: formulas, then a circuit, then more formulas that end in a loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from qmlbench.circuits.circuit import Circuit
from qmlbench.circuits.formulas.columns import Step, columns_read, depending_on
from qmlbench.records.base import Array

ALL_ZEROS = "all zeros"  # in place of Pauli words: the probability that every qubit reads 0
Initialiser: TypeAlias = Callable[[np.random.Generator, int], Array]  # draws so many starting weights


class Input(NamedTuple):
    """A slot that is filled from the table of data. An example is one row of it, or a pair of rows."""

    slot: int
    member: int  # 0, or 1 for the second row of a pair
    column: int


class Linear(NamedTuple):
    """A linear layer on the table's first `width` columns, whose sums fill `units` slots in a row.

    Its matrix, (units, width), starts the vector of weights. Its entries have no slots, so it may be large.
    """

    first_slot: int = 0
    units: int = 0
    width: int = 0

    @property
    def slots(self) -> slice:
        return slice(self.first_slot, self.first_slot + self.units)

    @property
    def size(self) -> int:
        return self.units * self.width


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    """Every number that an example involves has a *slot*: inputs, weights, readings and steps' results.

    The circuit's columns are the first slots. Steps in those slots run before it, and the others after.
    """

    slots: int
    inputs: tuple[Input, ...]
    linear: Linear
    weights: tuple[int, ...]  # the slots of the weights that follow the linear layer's
    steps: Mapping[int, Step]  # by slot, in the order in which they run
    circuit: Circuit
    observables: tuple[str, ...]
    readings: tuple[int, ...]  # the slot of each observable's expectation
    outputs: tuple[int, ...]
    loss: int
    encode: Callable[[Array], Array]  # from scaled features to the table's first columns; targets follow
    initialisers: tuple[tuple[int, Initialiser], ...]  # each with its number of weights

    @property
    def weight_count(self) -> int:
        return self.linear.size + len(self.weights)

    def initial_weights(self, rng: np.random.Generator) -> Array:
        return np.concatenate([draw(rng, count) for count, draw in self.initialisers])

    def table(self, features: Array, targets: Array | None = None) -> Array:
        """What the engines read, (rows, inputs + targets). Targets are left at zero for prediction."""
        encoded = self.encode(features)
        width = max([encoded.shape[1], *(each.column + 1 for each in self.inputs)])
        table = np.zeros((len(encoded), width))
        table[:, : encoded.shape[1]] = encoded
        if targets is not None:
            table[:, encoded.shape[1] :] = targets
        return table

    @cached_property
    def trainable(self) -> frozenset[int]:
        """The slots that change with a weight."""
        return depending_on([*self._sums, *self.weights, *self.readings], self.steps)

    @cached_property
    def varying(self) -> frozenset[int]:
        """The slots before the circuit that change with the example."""
        return depending_on([*self._sums, *(each.slot for each in self.inputs)], self.steps)

    @cached_property
    def turning_columns(self) -> list[int]:
        """The circuit's columns that turn a gate."""
        return sorted(columns_read(gate.angle for gate in self.circuit.gates))

    @cached_property
    def trainable_columns(self) -> list[int]:
        """Those of them that change with a weight."""
        return [column for column in self.turning_columns if column in self.trainable]

    def lean_circuit(self) -> Circuit:
        """The circuit with `turning_columns` as its only columns."""
        return self.circuit.on_columns(self.turning_columns)

    @property
    def _sums(self) -> range:
        return range(self.slots)[self.linear.slots]
