"""Rewrite a circuit for an SDK that can vary only the angles of Pauli rotations without controls."""

from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np

from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.circuits.gate_matrices import gate_matrices
from qmlbench.records.base import Array


class PlainRotations:
    """`steps` has a list of gates for each of the circuit's, and `circuit` has them all in a row.

    Each gate in them is either fixed or a rotation without controls, unless its name is among those that the
    SDK `controls` itself. Global phases are kept apart.
    """

    def __init__(self, circuit: Circuit, controls: Container[str] = ()) -> None:
        rewritten = [list(_rewritten(gate, controls)) for gate in circuit.gates]
        self.steps = [[gate for gate in step if gate.qubits] for step in rewritten]
        gates = tuple(gate for step in self.steps for gate in step)
        self.circuit = Circuit(qubits=circuit.qubits, gates=gates, columns=circuit.columns)
        self._phases = [gate for step in rewritten for gate in step if not gate.qubits]

    def with_global_phase(self, states: Array, rows: Array) -> Array:
        """The states of the original circuit, from those of `circuit`, which are overwritten."""
        if self._phases:
            factors = np.ones((len(rows), 1, 1), np.complex128)
            for gate in self._phases:
                factors *= gate_matrices(gate, rows)
            states *= factors[:, 0]
        return states


def _rewritten(gate: Gate, kept: Container[str]) -> Iterator[Gate]:
    if gate.angle and gate.name == "global_phase" and gate.controls:
        gate = replace(gate, name="phase", targets=gate.controls[-1:], controls=gate.controls[:-1])
    is_plain = gate.name in kept or not (gate.controls or gate.name == "phase")
    if gate.angle is None or not gate.is_parametric or is_plain:
        yield gate
        return
    half = Angle(tuple((column, scale / 2) for column, scale in gate.angle.terms), gate.angle.offset / 2)
    if gate.name == "phase":
        yield from _rewritten(replace(gate, name="rz"), kept)
        yield from _rewritten(Gate("global_phase", (), half, gate.controls), kept)
    else:
        # The flip anticommutes with the rotation's axis, so the halves add up just where the controls are 1.
        flip = Gate("z" if gate.name in ("rx", "rxx") else "x", gate.targets[:1], controls=gate.controls)
        yield from (Gate(gate.name, gate.targets, half), flip, Gate(gate.name, gate.targets, -half), flip)
