"""The quantum layer that a trial runs, compiled and warmed up off the clock."""

from typing import Any, TypeAlias

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.errors import OverBudgetError
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.tasks.context import Context
from qmlbench.tasks.gradient.suite import GradientSuite
from qmlbench.tasks.supervised_suite import SupervisedSuite

GradientContext: TypeAlias = Context[GradientSuite]


def warm_layer(context: GradientContext, **settings: Any) -> QuantumLayer:
    """With the suite's noise and, unless `settings` gives others, its shots."""
    suite = context.suite
    settings.setdefault("shots", suite.shots)
    layer = QuantumLayer(backend=context.trial.backend, noise=suite.noise, **settings)
    warm_up_layer(suite, layer)
    return layer


def warm_up_layer(suite: SupervisedSuite, layer: QuantumLayer) -> None:
    """Call it with the clock running, so that the time is recorded as compilation."""
    if suite.noise.on_gates and layer.qubits > suite.max_noisy_qubits:
        raise OverBudgetError(
            f"needs noise on {layer.qubits} qubits, and max_noisy_qubits is {suite.max_noisy_qubits}"
        )
    with unrecorded(compiling=True):
        warm_up = layer.derivatives if layer.method == "adjoint" else layer.values
        warm_up(np.zeros((1, layer.qubits + layer.weight_count)), 0)
