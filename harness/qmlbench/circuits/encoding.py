"""Amplitude encoding and conditions on a register, in elementary gates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import hadamard

from qmlbench.circuits.circuit import Angle, Gate
from qmlbench.records.base import Array

Gates = tuple[Gate, ...]


def register_size(states: int) -> int:
    """The qubits that can number so many states."""
    return max(1, (states - 1).bit_length())


def undone(gates: Sequence[Gate]) -> Gates:
    return tuple(gate.inverse() for gate in reversed(gates))


def encode(vectors: Array, register: Sequence[int], selectors: Sequence[int] = ()) -> Gates:
    """Turn |i>|0> into |i>|vectors[i] / its length>, for real vectors. `selectors` hold i.

    Missing entries count as zero, and a vector of zeros leaves the register at |0>.
    """
    table = np.zeros((1 << len(selectors), 1 << len(register)))
    table[: len(vectors), : vectors.shape[1]] = vectors + 0.0  # the angle of -0.0 would be a half turn
    gates: Gates = ()
    for level in reversed(range(len(register))):
        low, high = table.reshape(-1, 2).T
        gates = (
            _multiplexed_ry(2 * np.arctan2(high, low), (*selectors, *register[:level]), register[level])
            + gates
        )
        table = np.hypot(low, high)
    return gates


def when_reading(value: int, register: Sequence[int], gate: Gate) -> Gates:
    """Apply `gate` to the part of the state where `register` reads `value`."""
    flips = flip_zeros(value, register)
    return (*flips, replace(gate, controls=(*gate.controls, *register)), *flips)


def flip_zeros(value: int, register: Sequence[int]) -> Gates:
    """X on each qubit where `value` has a 0, the first being the most significant."""
    return tuple(
        Gate("x", (qubit,)) for place, qubit in enumerate(reversed(register)) if not value >> place & 1
    )


def phase_on_ones(angle: Angle, register: Sequence[int]) -> Gate:
    return Gate("phase", (register[-1],), angle, controls=tuple(register[:-1]))


def phase_on_zeros(angle: Angle, register: Sequence[int], controls: Sequence[int] = ()) -> Gates:
    flips = flip_zeros(0, register)
    return (*flips, phase_on_ones(angle, (*controls, *register)), *flips)


def gray_code(index: int) -> int:
    return index ^ index >> 1


def _multiplexed_ry(angles: Array, controls: Sequence[int], target: int) -> Gates:
    """RY(angles[i]) where the controls read i, as plain rotations between CNOTs in Gray-code order."""
    turns = hadamard(len(angles)) @ angles / len(angles)
    gates = []
    for step in range(len(angles)):
        gates.append(Gate("ry", (target,), Angle(offset=float(turns[gray_code(step)]))))
        if changed := gray_code(step) ^ gray_code((step + 1) % len(angles)):
            gates.append(Gate("x", (target,), controls=(controls[-changed.bit_length()],)))
    return tuple(gates)
