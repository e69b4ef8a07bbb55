"""Grover-Long search: Grover's rounds with a matched phase, certain when the number marked is known."""

from math import asin, floor, pi, sin, sqrt

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.encoding import (
    Gates,
    encode,
    flip_zeros,
    gray_code,
    phase_on_ones,
    phase_on_zeros,
    register_size,
    undone,
)
from qmlbench.errors import InputError
from qmlbench.records.base import Array


def grover_long_schedule(items: int, marked: int) -> tuple[int, float]:
    """(rounds, phase) that find one of `marked` among `items` with certainty.

    >>> rounds, phase = grover_long_schedule(8, 1)
    >>> rounds, round(phase, 6)
    (2, 2.12688)
    """
    if not 1 <= marked <= items:
        raise InputError(f"Cannot search for {marked} marked among {items} items.")
    beta = asin(sqrt(marked / items))
    # The nudge settles a quarter marked, where the ratio is exactly 1, the same way on every machine.
    fewer = floor((pi / 2 - beta) / (2 * beta) + 1e-9)
    return fewer + 1, 2 * asin(min(1.0, sin(pi / (4 * fewer + 6)) / sin(beta)))


def grover_circuit(items: int, rounds: int) -> Circuit:
    """Rounds of oracle and diffusion on an even superposition of `items`. It runs on `grover_params`."""
    register = tuple(range(register_size(items)))
    if items == 1 << len(register):
        spread = tuple(Gate("h", (qubit,)) for qubit in register)
    else:
        spread = encode(np.ones((1, items)), register)
    diffusion = undone(spread) + phase_on_zeros(Angle.of(items), register) + spread
    gates = spread + (_oracle(items, register) + diffusion) * rounds
    return Circuit(qubits=len(register), gates=gates, columns=items + 1)


def grover_params(marks: Array, phases: Array) -> Array:
    """A row for each search: the oracle's phase on each item, then the diffusion's."""
    return np.column_stack([marks * phases[:, None], phases])


def _oracle(items: int, register: tuple[int, ...]) -> Gates:
    """A controlled phase for each item. In Gray-code order, one X leads from an item to the next."""
    gates: list[Gate] = []
    ones = selected = (1 << len(register)) - 1
    for item in map(gray_code, range(ones + 1)):
        if item < items:
            gates += [*flip_zeros(ones ^ item ^ selected, register), phase_on_ones(Angle.of(item), register)]
            selected = item
    return (*gates, *flip_zeros(selected, register))
