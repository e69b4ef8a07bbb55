"""Chooses how a network is run."""

from dataclasses import dataclass

from qmlbench.backends.gradients import GradientChoice
from qmlbench.backends.program import Noise
from qmlbench.backends.registry import compiled_program, get_backend
from qmlbench.circuits.circuit import Circuit
from qmlbench.models.variational.compiled import CompiledEngine
from qmlbench.models.variational.network import Network
from qmlbench.models.variational.stepwise import StepwiseEngine
from qmlbench.models.variational.training import Engine


@dataclass(frozen=True, kw_only=True)
class Execution:
    """Where circuits run, and how they are measured and differentiated."""

    backend: str = "native"
    gradient: GradientChoice = "auto"
    shots: int | None = None
    noise: Noise | None = None

    @property
    def is_compiled(self) -> bool:
        """Whether whole runs of steps can stay in compiled code."""
        is_exact = self.shots is None and not self.noise
        return is_exact and self.backend == "native" and self.gradient in ("auto", "adjoint")

    def require_room(self, qubits: int) -> None:
        get_backend(self.backend).require_room(Circuit(qubits=qubits, gates=()), self.noise or Noise())

    def engine(self, network: Network) -> Engine:
        return CompiledEngine(network) if self.is_compiled else self.stepwise_engine(network)

    def stepwise_engine(self, network: Network) -> StepwiseEngine:
        program = compiled_program(network.lean_circuit(), self.backend, self.noise or None)
        return StepwiseEngine(network, program, self.gradient, self.shots)
