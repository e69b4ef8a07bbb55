"""One circuit that prepares any state, and the angles that make it prepare given ones.

The construction is that of Möttönen et al., "Transformation of quantum states using uniformly controlled
rotations" (2004): each qubit in turn is rotated by an angle that depends on all the qubits before it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.encoding import gray_code
from qmlbench.circuits.formulas.expression import Expression, Formulas, angle_of
from qmlbench.records.base import Array


@lru_cache(maxsize=16)
def preparation_circuit(qubits: int, real: bool) -> Circuit:
    """Rotations between CNOTs: 2**qubits - 1 about Y, and as many about Z unless the states are real.

    >>> preparation_circuit(3, real=True).columns
    7
    """
    gates: list[Gate] = []
    columns = 0
    for rotation in ("ry",) if real else ("ry", "rz"):
        for target in range(qubits):
            count = 1 << target
            for step in range(count):
                gates.append(Gate(rotation, (target,), Angle.of(columns + gray_code(step))))
                changed = gray_code(step) ^ gray_code((step + 1) % count)
                if changed:
                    gates.append(Gate("x", (target,), controls=(target - changed.bit_length(),)))
            columns += count
    return Circuit(qubits=qubits, gates=tuple(gates), columns=columns)


def preparation_angles(states: Array) -> Array:
    """The parameters with which `preparation_circuit` gives each of the (rows, 2**qubits) states.

    States of a real type are met exactly, and complex ones up to a global phase. Their lengths are ignored.
    """
    is_complex = np.iscomplexobj(states)
    sizes = np.abs(states) if is_complex else states + 0.0  # the angle of -0.0 would be a half turn
    phases = np.angle(states) if is_complex else states
    about_y: list[Array] = []
    about_z: list[Array] = []
    while sizes.shape[1] > 1:
        about_y.insert(0, _between_cnots(2 * np.arctan2(sizes[:, 1::2], sizes[:, ::2])))
        sizes = np.hypot(sizes[:, ::2], sizes[:, 1::2])
        if is_complex:
            about_z.insert(0, _between_cnots(phases[:, 1::2] - phases[:, ::2]))
            phases = (phases[:, ::2] + phases[:, 1::2]) / 2
    return np.hstack(about_y + about_z)


def preparation_gates(formulas: Formulas, amplitudes: Iterable[Angle], qubits: Sequence[int]) -> list[Gate]:
    """Gates whose angles are formulas of real amplitudes. The first qubit is the most significant."""
    state = np.array([[Expression(formulas, amplitude) for amplitude in amplitudes]])
    angles = [angle_of(entry) for entry in preparation_angles(state)[0]]
    gates = [gate.moved_to(qubits) for gate in preparation_circuit(len(qubits), real=True).gates]
    return [replace(gate, angle=angles[gate.angle.terms[0][0]]) if gate.angle else gate for gate in gates]


def _between_cnots(angles: Array) -> Array:
    """The plain rotations that add up to angles[:, i] where the controls read i: a Hadamard transform."""
    for _ in range(angles.shape[1].bit_length() - 1):
        even, odd = angles[:, ::2], angles[:, 1::2]
        angles = np.hstack([even + odd, even - odd]) / 2
    return angles
