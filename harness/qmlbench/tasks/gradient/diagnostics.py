"""How many shots a gradient needs, and how fast gradients vanish as circuits widen."""

import numpy as np

from qmlbench.backends.gradients import parameter_shift
from qmlbench.records.base import Array
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.gradient.layers import GradientContext, warm_layer
from qmlbench.tasks.gradient.reference import reference_jacobian
from qmlbench.tasks.gradient.suite import Plateau, ShotSweep


def run_shots(context: GradientContext, spec: ShotSweep) -> Outcome:
    trial = context.trial
    # Not context.rng, whose stream changes with the number of shots: every trial gets the same points.
    angles = _random_angles(np.random.default_rng(trial.seed), spec.rows, spec.qubits, spec.depth)
    with context.timed() as ledger:
        shots = trial.params["shots_per_circuit"]
        layer = warm_layer(context, qubits=spec.qubits, depth=spec.depth, gradient=trial.method, shots=shots)
        _, jacobian = layer.derivatives(angles, context.rng("draws"))
    reference = reference_jacobian(angles, spec.qubits, context.suite.noise)
    squared_errors = np.square(jacobian - reference).mean(axis=1)
    return Outcome(
        metrics={
            "rms_error": np.sqrt(squared_errors.mean()),
            "rms_gradient": np.sqrt(np.square(reference).mean()),
            "shots_per_gradient": ledger.shots // spec.rows,
        },
        arrays={"squared_errors": squared_errors},
        sampled=["rms_error", "squared_errors"],
        precision=layer.program.backend.precision,
    )


def run_plateau(context: GradientContext, spec: Plateau) -> Outcome:
    """The variance of the derivative by the first weight, over uniformly random angles."""
    with context.timed():
        layer = warm_layer(context, gradient="parameter-shift", **context.trial.params)
        angles = _random_angles(context.rng("points", paired=True), spec.samples, layer.qubits, layer.depth)
        observable = layer.observable if context.trial.method == "global" else "Z0"
        draws = context.rng("draws")
        slopes = parameter_shift(
            layer.program, angles, observable, layer.shots, draws, columns=[layer.qubits]
        )
    squares = np.square(slopes[:, 0])  # the mean slope over a whole turn is zero
    metrics = {"variance": squares.mean(), "variance_error": squares.std(ddof=1) / spec.samples**0.5}
    precision = layer.program.backend.precision
    if layer.shots is None:
        return Outcome(metrics=metrics, watched={"slopes": slopes}, precision=precision)
    return Outcome(
        metrics=metrics, arrays={"squares": squares}, sampled=[*metrics, "squares"], precision=precision
    )


def _random_angles(rng: np.random.Generator, rows: int, qubits: int, depth: int) -> Array:
    return rng.uniform(-np.pi, np.pi, (rows, qubits * (depth + 2)))
