"""A trial of the `score` stage: tune one kernel method on one split, test it, and describe its kernel."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.registry import get_backend
from qmlbench.models.kernels import diagnostics
from qmlbench.models.kernels.classical import rbf
from qmlbench.models.kernels.learners import Learner, SupportVectors
from qmlbench.records.base import Array
from qmlbench.tasks.kernel.methods import Device, Method
from qmlbench.tasks.kernel.model import Model
from qmlbench.tasks.kernel.rows import Rows, spread_over_classes
from qmlbench.tasks.kernel.suite import KernelSuite
from qmlbench.tasks.kernel.tuning import Tuned, tune
from qmlbench.tasks.scores import brier
from qmlbench.tasks.task import Context, Outcome

REFERENCE_SHOTS = 1000  # against whose noise an exact kernel is judged for concentration
_BOUNDARY_STEPS = 48
_RESIDUAL_ROWS = 20
# A singular Gram matrix lets many weights give the same scores, and the scores are compared.
_ILL_CONDITIONED = ("weights", "intercepts", "sharpness", "boundary")


def score_kernel(context: Context[KernelSuite], method: Method) -> Outcome:
    suite, trial = context.suite, context.trial
    is_circuit = method.spec.role != "classical"
    device = Device()
    if is_circuit:
        seed = context.rng("shots") if suite.shots else None
        device = Device(
            backend=trial.backend,
            fidelity=suite.fidelity,
            shots=suite.shots,
            noise=suite.noise,
            random_state=seed,
        )
    with context.timed():
        rows = Rows.of(context)
        warm_up(method, rows, device)
        tuned = tune(method, rows, device, suite.tuning_rows)
        predictions, probabilities = tuned.model.classify(rows.test)
    sample = spread_over_classes(rows.train_labels, suite.diagnostic_rows)
    gram = tuned.measured[sample][:, sample]
    measured = test_scores(context, predictions, probabilities) | tuned.metrics
    measured |= _diagnose(method, gram, rows, sample, device.shots)
    outcome = Outcome(metrics=measured | split_sizes(context))
    if device.shots:
        outcome.arrays = _shot_residuals(tuned, rows)
        outcome.sampled = [name for name, value in measured.items() if isinstance(value, float)]
        outcome.uncompared = [name for name in measured if name not in outcome.sampled]
        outcome.sampled += outcome.arrays
    else:
        outcome.watched = {"gram": gram}
        outcome.uncompared = _ILL_CONDITIONED
    if is_circuit:
        outcome.precision = get_backend(trial.backend).precision
    if trial.seed < suite.first_seed + suite.stored_repeats:
        outcome.metrics["has_model"] = True
        outcome.arrays |= _stored(context, tuned, rows)
    return outcome


def test_scores(context: Context[KernelSuite], predictions: Array, probabilities: Array) -> dict[str, Any]:
    labels = np.asarray(context.dataset.target, dtype=np.int64)[context.split.test]
    return {"accuracy": (predictions == labels).mean(), "brier": brier(probabilities, labels)}


def split_sizes(context: Context[KernelSuite]) -> dict[str, Any]:
    return {"train_rows": len(context.split.train), "test_rows": len(context.split.test)}


def warm_up(method: Method, rows: Rows, device: Device) -> None:
    """Import the backend, compile the circuit and load the solver, off the clock."""
    with unrecorded(compiling=True):
        kernel = method.kernel(1.0, rows.features, device)
        kernel.between(kernel.embed(rows.train[:2]), None)
        if isinstance(method.learner, SupportVectors):
            _load_solver(SupportVectors)


@cache
def _load_solver(learner: type[Learner]) -> None:
    learner().fit(np.eye(2), np.arange(2), 2, [1.0])


def _diagnose(method: Method, gram: Array, rows: Rows, sample: Array, shots: int | None) -> dict[str, Any]:
    mean, spread = diagnostics.off_diagonal(gram)
    found = {
        "min_eigenvalue": diagnostics.smallest_eigenvalue(gram),
        "off_diagonal_spread": spread,
        "target_alignment": diagnostics.target_alignment(gram, rows.train_labels[sample]),
    }
    if method.spec.role == "classical":
        return found
    return found | {
        "geometric_difference": diagnostics.geometric_difference(gram, rbf(rows.train[sample] / rows.spread)),
        "concentrated": diagnostics.is_concentrated(
            mean, spread, shots or REFERENCE_SHOTS, sampled=bool(shots)
        ),
    }


def _shot_residuals(tuned: Tuned, rows: Rows) -> dict[str, Array]:
    """Measured fidelities less exact ones, in standard errors: independent draws for a drift check."""
    model = tuned.model
    if model.method.spec.kernel != "fidelity" or not model.device.shots:
        return {}
    first = rows.train[:_RESIDUAL_ROWS]
    kernel = model.method.kernel(model.bandwidth, rows.features, replace(model.device, shots=None))
    pairs = np.triu_indices(len(first), 1)
    exact = kernel.between(first, None)[pairs]
    errors = np.sqrt((exact * (1 - exact)).clip(1e-12) / model.device.shots)
    return {"shot_residuals": ((tuned.measured[pairs] - exact) / errors).astype(np.float32)}


def _stored(context: Context[KernelSuite], tuned: Tuned, rows: Rows) -> dict[str, Array]:
    kept = spread_over_classes(rows.train_labels, context.suite.stored_rows)
    arrays = tuned.model.to_arrays() | rows.preparation.to_arrays()
    arrays |= {"gram": tuned.measured[np.ix_(kept, kept)], "gram_rows": context.split.train[kept]}
    arrays["gram_labels"] = rows.train_labels[kept]
    device = tuned.model.device
    if context.dataset.features.shape[1] == 2 and not (device.shots or device.noise):
        arrays |= _boundary(tuned.model.on(Device()), rows, context.dataset.features[arrays["gram_rows"]])
    return arrays


def _boundary(model: Model, rows: Rows, points: Array) -> dict[str, Array]:
    """Class probabilities on a mesh over the plane of the data."""
    points = np.where(np.isnan(points), rows.preparation.fill, points)
    margin = 0.08 * np.ptp(points, axis=0) + 1e-9
    axes = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, _BOUNDARY_STEPS).T
    mesh = np.stack(np.meshgrid(*axes), axis=-1)
    probabilities = model.classify(rows.preparation.apply(mesh.reshape(-1, 2)))[1]
    surface = probabilities.reshape(*mesh.shape[:2], -1).astype(np.float32)
    return {"boundary": surface, "boundary_axes": axes, "boundary_points": points}
