"""A model as the trainer sees it: formulas, then a circuit, then more formulas that end in a loss."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit
from qmlbench.circuits.columns import Step
from qmlbench.records.base import Array

ALL_ZEROS = "all zeros"  # in place of Pauli words: the probability that every qubit reads 0
Initialiser: TypeAlias = Callable[[np.random.Generator, int], Array]  # draws so many starting weights


class Input(NamedTuple):
    """A slot that is filled from the table of data. An example is one row of it, or a pair of rows."""

    slot: int
    member: int  # 0, or 1 for the second row of a pair
    column: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    """Every number that an example involves has a *slot*: inputs, weights, readings and steps' results.

    The circuit's columns are the first slots. Steps in those slots run before it, and the others after.
    """

    slots: int
    inputs: tuple[Input, ...]
    weights: tuple[int, ...]
    steps: Mapping[int, Step]  # by slot, in the order in which they run
    circuit: Circuit
    observables: tuple[str, ...]
    readings: tuple[int, ...]  # the slot of each observable's expectation
    outputs: tuple[int, ...]
    loss: int
    encode: Callable[[Array], Array]  # from scaled features to the table's first columns; targets follow
    initialisers: tuple[tuple[int, Initialiser], ...]  # each with its number of weights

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
        return depending_on([*self.weights, *self.readings], self.steps)

    @cached_property
    def varying(self) -> frozenset[int]:
        """The slots before the circuit that change with the example."""
        return depending_on([each.slot for each in self.inputs], self.steps)

    @cached_property
    def trainable_columns(self) -> list[int]:
        """The circuit's columns that turn a gate and change with a weight."""
        return sorted(self.trainable & slots_read(gate.angle for gate in self.circuit.gates))


def slots_read(angles: Iterable[Angle | None]) -> set[int]:
    return {slot for angle in angles if angle for slot, _ in angle.terms}


def depending_on(slots: Iterable[int], steps: Mapping[int, Step]) -> frozenset[int]:
    """These slots, and every step that reads one of them, directly or not."""
    found = set(slots)
    for slot, step in steps.items():
        if not found.isdisjoint(slots_read(step.arguments)):
            found.add(slot)
    return frozenset(found)


def needed_for(slots: Iterable[int], steps: Mapping[int, Step]) -> set[int]:
    """These slots, and every slot that their values are computed from."""
    found = set(slots)
    for slot in reversed(list(steps)):
        if slot in found:
            found |= slots_read(steps[slot].arguments)
    return found
