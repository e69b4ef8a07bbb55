"""One gradient of the whole network: what it costs, and how far it is from the reference."""

from collections.abc import Callable
from functools import lru_cache
from math import inf
from timeit import repeat

import numpy as np

from qmlbench.backends.gradients import default_step
from qmlbench.backends.ledger import Ledger
from qmlbench.backends.program import Noise
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.models.hybrid.networks import HybridNetwork
from qmlbench.models.variational.stepwise import Gradients
from qmlbench.records.base import Array
from qmlbench.records.trial import Check
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.gradient.layers import GradientContext, warm_layer
from qmlbench.tasks.gradient.reference import reference_jacobian
from qmlbench.tasks.gradient.suite import Cost

FEATURES = 2
# By precision: for a method that is exact but for rounding, and for one that divides by a small step.
EXACT_TOLERANCE = {"double": 1e-12, "single": 1e-5}
DIFFERENCE_TOLERANCE = {"double": 1e-8, "single": 1e-3}
_WITHOUT_ADJOINT = ("numpy", "cupy", "cirq", "cudaq", "mps", "aer")
_SIGMAS = 7  # by Hoeffding's bound, an entry strays further once in 20 billion times
_MORE_TIMINGS, _TIMING_SECONDS = 5, 0.005


def can_be_measured(spec: Cost, backend: str, method: str, qubits: int, depth: int) -> bool:
    """False where the backend is known to lack the method, or the gradient passes its circuit budget."""
    if method == "adjoint" and backend.partition(":")[0] in _WITHOUT_ADJOINT:
        return False
    circuits_a_row = 3 if method == "spsa" else 1 + 2 * qubits * (depth + 2)
    return spec.rows * circuits_a_row <= spec.circuit_budgets.get(backend, inf)


def run_cost(context: GradientContext, spec: Cost) -> Outcome:
    trial = context.trial
    with context.timed():
        layer = warm_layer(context, gradient=trial.method, **trial.params)
    network, rng = HybridNetwork(FEATURES, layer), context.rng("point", paired=True)
    parameters, inputs = rng.normal(0, 0.5, (1, network.size)), rng.normal(size=(spec.rows, FEATURES))
    targets, draws = np.arange(spec.rows) % 2, context.rng("draws")

    def backward() -> Gradients:
        return network.backward(parameters, inputs, targets, draws)

    counted = Ledger()
    with context.timed(), counted.recording():
        result = backward()
    seconds = _fastest(backward, counted.seconds)
    jacobian = np.asarray(result.jacobian)
    reference = _reference(
        _angles(network, parameters[0], inputs).tobytes(), spec.rows, layer.qubits, layer.noise
    )
    random = layer.shots is not None or layer.method == "spsa"
    measured = {
        f"norm_{name}": np.linalg.norm(result.gradient[0, part]) for name, part in network.groups.items()
    }
    measured["relative_error"] = np.linalg.norm(jacobian - reference) / (np.linalg.norm(reference) or 1)
    check = _check(layer, jacobian, reference)
    return Outcome(
        metrics={
            **measured,
            **({"max_error": check.error, "tolerance": check.tolerance} if check else {}),
            "reference": "complex-step differentiation",
            "per_gradient_s": seconds,
            "per_circuit_s": seconds / counted.circuits,
        },
        checks=[check] if check else [],
        watched={} if random else {"gradient": result.gradient, "jacobian": jacobian},
        sampled=list(measured) if random else [],
        uncompared=["max_error"] if random else ["max_error", "relative_error"],
        precision=layer.program.backend.precision,
    )


def _angles(network: HybridNetwork, parameters: Array, inputs: Array) -> Array:
    """The rows that the circuit should have been given, worked out without the network's own code."""
    *matrix, bias = parameters[network.encoder].reshape(-1, network.width)
    weights = np.tile(parameters[network.groups["quantum"]], (len(inputs), 1))
    return np.hstack([np.pi * np.tanh(inputs @ np.array(matrix) + bias), weights])


def _fastest(work: Callable[[], object], first_seconds: float) -> float:
    """Quick work is timed a few times more, since one timing of it is mostly noise."""
    again = min(_MORE_TIMINGS, int(_TIMING_SECONDS / first_seconds))
    return min([first_seconds, *repeat(work, number=1, repeat=again)])


@lru_cache(maxsize=64)
def _reference(angles: bytes, rows: int, qubits: int, noise: Noise) -> Array:
    return reference_jacobian(np.frombuffer(angles).reshape(rows, -1), qubits, noise)


def _check(layer: QuantumLayer, jacobian: Array, reference: Array) -> Check | None:
    precision, shifted = layer.program.backend.precision, layer.method in ("adjoint", "parameter-shift")
    tolerance = (EXACT_TOLERANCE if shifted else DIFFERENCE_TOLERANCE)[precision]
    if layer.method == "spsa":
        if layer.shots is not None:
            return None  # its error is all chance, and has no useful bound
        # What SPSA measures exactly is the slope along its own direction, which its signs give away.
        signs = np.where(jacobian < 0, -1, 1)
        reference = signs * (signs * reference).sum(axis=1, keepdims=True)
    elif layer.shots is not None:
        step = default_step(layer.program, layer.shots)
        spread = _SIGMAS / (2 * layer.shots) ** 0.5
        tolerance += spread if shifted else spread / step + step**2 / 6
    return Check(name="jacobian", error=float(np.abs(jacobian - reference).max()), tolerance=tolerance)
