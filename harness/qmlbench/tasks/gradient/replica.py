"""A few plain steps on a few rows, to show that the gradient reaches every layer."""

import numpy as np

from qmlbench.backends.gradients import default_step
from qmlbench.errors import UnavailableError
from qmlbench.models.hybrid.networks import HybridNetwork
from qmlbench.records.base import Array
from qmlbench.records.trial import Check
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.gradient.cost import DIFFERENCE_TOLERANCE
from qmlbench.tasks.gradient.layers import GradientContext, warm_layer
from qmlbench.tasks.gradient.suite import Replica

_MOVED = 1e-6  # well above rounding in either precision


def run_replica(context: GradientContext, spec: Replica) -> Outcome:
    if context.suite.shots is not None:
        raise UnavailableError("The replica checks exact derivatives, so it cannot run with shots.")
    inputs, targets = np.array(spec.features), np.array(spec.labels, dtype=float)
    with context.timed():
        layer = warm_layer(context, qubits=spec.qubits, depth=spec.depth, gradient="parameter-shift")
        network = HybridNetwork(inputs.shape[1], layer)
        start = np.random.default_rng(context.trial.seed).normal(0, spec.spread, (1, network.size))
        start[0, -2] = spec.head_scale
        parameters, history = start, [network.backward(start, inputs, targets)]
        for _ in range(spec.steps):
            parameters = parameters - spec.learning_rate * history[-1].gradient
            history.append(network.backward(parameters, inputs, targets))
    losses, gradients = (
        np.hstack([each.loss for each in history]),
        np.vstack([each.gradient for each in history]),
    )
    moved = {
        f"moved_{name}": np.linalg.norm((parameters - start)[0, at]) for name, at in network.groups.items()
    }
    ends = ((start, gradients[0]), (parameters, gradients[-1]))
    error = max(np.abs(_differences(network, at, inputs, targets) - slope).max() for at, slope in ends)
    precision = layer.program.backend.precision
    check = Check(name="finite differences", error=error, tolerance=DIFFERENCE_TOLERANCE[precision])
    outputs = network.outputs(parameters, inputs)[0]
    return Outcome(
        metrics={
            "loss": losses[-1],
            "initial_loss": losses[0],
            **{f"output_{row}": output for row, output in enumerate(outputs, 1)},
            **moved,
            "groups_moved": sum(int(distance > _MOVED) for distance in moved.values()),
            **_cut_off(network, start, inputs, targets),
            "max_error": check.error,
            "tolerance": check.tolerance,
        },
        checks=[check],
        arrays={
            "losses": losses,
            **{
                f"norm_{name}": np.linalg.norm(gradients[:, at], axis=1)
                for name, at in network.groups.items()
            },
        },
        watched={"gradients": gradients, "parameters": parameters},
        uncompared=["max_error"],
        precision=precision,
    )


def _differences(network: HybridNetwork, parameters: Array, inputs: Array, targets: Array) -> Array:
    """Central differences of the whole loss, which need no chain rule."""
    step = default_step(network.layer.program, None)
    moves = step * np.eye(network.size)
    outputs = network.outputs(np.vstack([parameters + moves, parameters - moves]), inputs)
    up, down = np.square(outputs - targets).mean(axis=1).reshape(2, -1)
    return (up - down) / (2 * step)


def _cut_off(network: HybridNetwork, start: Array, inputs: Array, targets: Array) -> dict[str, float]:
    """With the head's scale at zero, no gradient should get past the head."""
    silenced = start.copy()
    silenced[0, -2] = 0.0
    sizes = np.abs(network.backward(silenced, inputs, targets).gradient[0])
    return {"cut_off_upstream": sizes[:-2].max(), "cut_off_bias_moves": int(sizes[-1] > _MOVED)}
