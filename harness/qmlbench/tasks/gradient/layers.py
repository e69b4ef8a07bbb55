"""The quantum layer that a trial runs, compiled and warmed up off the clock."""

from typing import Any, TypeAlias

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.errors import OverBudgetError
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.tasks.gradient.suite import GradientSuite
from qmlbench.tasks.task import Context

GradientContext: TypeAlias = Context[GradientSuite]


def suite_layer(suite: GradientSuite, backend: str, **settings: Any) -> QuantumLayer:
    return QuantumLayer(
        backend=backend, noise=suite.noise, shots=settings.pop("shots", suite.shots), **settings
    )


def warm_layer(context: GradientContext, **settings: Any) -> QuantumLayer:
    """Call it with the clock running, so that the time is recorded as compilation."""
    suite = context.suite
    layer = suite_layer(suite, context.trial.backend, **settings)
    if suite.noise.depolarizing and layer.qubits > suite.max_noisy_qubits:
        raise OverBudgetError(
            f"needs noise on {layer.qubits} qubits, and max_noisy_qubits is {suite.max_noisy_qubits}"
        )
    with unrecorded(compiling=True):
        warm_up = layer.derivatives if layer.method == "adjoint" else layer.values
        warm_up(np.zeros((1, layer.qubits + layer.weight_count)), 0)
    return layer
