"""The quantum layer: a circuit, what is measured, and how it is run and differentiated."""

from dataclasses import dataclass
from functools import cached_property

from qmlbench.backends.gradients import GradientChoice, GradientMethod, chosen_method, differentiate
from qmlbench.backends.program import Noise, Program, Seed
from qmlbench.backends.registry import compiled_program
from qmlbench.circuits.circuit import Angle, Circuit, Gate
from qmlbench.records.base import Array

MAX_QUBITS, MAX_DEPTH = 30, 200


def layered_circuit(qubits: int, depth: int, entangle: bool = True) -> Circuit:
    """RY(inputs), RY(weights), then `depth` times a chain of CNOTs and RY(weights). Each RY has a column."""
    columns, gates = qubits * (depth + 2), []
    for first in range(0, columns, qubits):
        if entangle and first >= 2 * qubits:
            gates += [Gate("x", (qubit + 1,), controls=(qubit,)) for qubit in range(qubits - 1)]
        gates += [Gate("ry", (qubit,), Angle.of(first + qubit)) for qubit in range(qubits)]
    return Circuit(qubits=qubits, gates=tuple(gates), columns=columns)


@dataclass(frozen=True, kw_only=True)
class QuantumLayer:
    """The mean of Z on all qubits after `layered_circuit`. A row of angles holds inputs, then weights."""

    qubits: int
    depth: int
    entangle: bool = True
    backend: str = "native"
    gradient: GradientChoice = "auto"
    shots: int | None = None
    noise: Noise | None = None

    @property
    def weight_count(self) -> int:
        return self.qubits * (self.depth + 1)

    @cached_property
    def observable(self) -> str:
        return " ".join(f"Z{qubit}" for qubit in range(self.qubits))

    @cached_property
    def circuit(self) -> Circuit:
        return layered_circuit(self.qubits, self.depth, self.entangle)

    @property
    def program(self) -> Program:
        return compiled_program(self.circuit, self.backend, self.noise or None)

    @cached_property
    def method(self) -> GradientMethod:
        return chosen_method(self.gradient, self.program, self.shots)

    def values(self, angles: Array, seed: Seed = None) -> Array:
        return self.program.expectation(angles, self.observable, self.shots, seed)

    def derivatives(self, angles: Array, seed: Seed = None) -> tuple[Array, Array]:
        """(values, Jacobian), with a column for each input and each weight."""
        return differentiate(self.method, self.program, angles, self.observable, self.shots, seed)
