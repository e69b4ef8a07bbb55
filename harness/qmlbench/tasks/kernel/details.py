"""What a trial records of a kernel, beside its scores: diagnostics, and arrays for the report's figures."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import binom, norm

from qmlbench.backends.registry import has_own_noise
from qmlbench.circuits.sources import convert
from qmlbench.circuits.storage import CIRCUIT_KEY, circuit_arrays
from qmlbench.data.sampling import even_sample
from qmlbench.models.kernels import diagnostics
from qmlbench.models.kernels.classical import rbf
from qmlbench.models.kernels.machine import Gram
from qmlbench.records.base import Array
from qmlbench.tasks.context import Outcome
from qmlbench.tasks.method_tables import KernelSpec
from qmlbench.tasks.protocol.evaluate import Fit
from qmlbench.tasks.protocol.gram_search import spread

REFERENCE_SHOTS = 1000  # against whose noise an exact kernel is judged for concentration
_BOUNDARY_STEPS = 48
_RESIDUAL_ROWS = 20


def describe_kernel(spec: KernelSpec, fit: Fit) -> Outcome:
    rows, setup, gram = fit.rows, fit.model.setup, fit.model.estimator.gram_
    sample = even_sample(rows.train_targets, fit.context.suite.diagnostic_rows, rows.classes)
    block = gram.measured[np.ix_(sample, sample)]
    outcome = Outcome(metrics=_diagnose(spec, fit, block, sample), watched={"gram": block})
    if fit.model.estimator.kernel.needs_repair:
        size = np.linalg.norm(gram.measured) or 1.0
        outcome.metrics["psd_repair"] = float(np.linalg.norm(gram.repaired - gram.measured) / size)
    if setup.shots and spec.kernel == "fidelity":
        outcome.arrays["shot_residuals"] = _shot_residuals(fit, gram, setup.shots)
        outcome.sampled = ["shot_residuals"]
    if fit.is_stored:
        outcome.arrays |= _for_figures(fit, gram)
        if spec.is_own:  # so that `predict` imports nothing, and runs the circuit as it was converted today
            outcome.arrays |= circuit_arrays(convert(spec.source(setup.features), setup.features))
        outcome.uncompared = [name for name in ("boundary", CIRCUIT_KEY) if name in outcome.arrays]
    return outcome


def _diagnose(spec: KernelSpec, fit: Fit, gram: Array, sample: Array) -> dict[str, Any]:
    rows, shots = fit.rows, fit.model.setup.shots
    mean, deviation = diagnostics.off_diagonal(gram)
    targets = rows.train_targets[sample]
    wanted = np.eye(rows.classes)[targets] if rows.classes else targets[:, None]
    found: dict[str, Any] = {
        "min_eigenvalue": diagnostics.smallest_eigenvalue(gram),
        "off_diagonal_spread": deviation,
        "target_alignment": diagnostics.target_alignment(gram, wanted),
    }
    if spec.role != "classical":
        classical = rbf(rows.train[sample] / spread(rows.train))
        found["geometric_difference"] = diagnostics.geometric_difference(gram, classical)
        found["concentrated"] = diagnostics.is_concentrated(
            mean, deviation, shots or REFERENCE_SHOTS, sampled=bool(shots)
        )
    return found


def _shot_residuals(fit: Fit, gram: Gram, shots: int) -> Array:
    """Each measured fidelity's place in its binomial distribution, as a standard normal draw.

    Their distribution is then the same whichever bandwidth was chosen, so a drift check can compare them.
    """
    first = fit.rows.train[:_RESIDUAL_ROWS]
    kernel = fit.model.method.build(fit.settings, replace(fit.model.setup, shots=None)).kernel
    pairs = np.triu_indices(len(first), 1)
    exact = kernel.between(first, None)[pairs]
    counts = np.rint(gram.measured[pairs] * shots)
    below, up_to = (binom.cdf(count, shots, exact.clip(0, 1)) for count in (counts - 1, counts))
    place = below + (up_to - below) * fit.context.rng("draws").random(len(counts))
    return norm.ppf(place.clip(1e-15, 1 - 1e-15)).astype(np.float32)


def _for_figures(fit: Fit, gram: Gram) -> dict[str, Array]:
    rows, setup, features = fit.rows, fit.model.setup, fit.context.dataset.features
    kept = even_sample(rows.train_targets, fit.context.suite.stored_rows, rows.classes)
    arrays = {
        "gram": gram.measured[np.ix_(kept, kept)],
        "gram_rows": rows.train_numbers[kept],
        "gram_labels": rows.train_targets[kept],
    }
    is_ideal = not (setup.shots or setup.noise or has_own_noise(setup.backend))
    if features.shape[1] == 2 and rows.classes and is_ideal:
        arrays |= _boundary(fit, features[arrays["gram_rows"]])
    return arrays


def _boundary(fit: Fit, points: Array) -> dict[str, Array]:
    """Class probabilities on a mesh over the plane of the data, computed on the quickest backend."""
    model = fit.model
    quick = model.method.build(fit.settings, replace(model.setup, backend="native", predicting=True))
    model = replace(model, estimator=quick.load_arrays(model.estimator.to_arrays()))
    points = np.where(np.isnan(points), model.preparation.fill, points)
    margin = 0.08 * np.ptp(points, axis=0) + 1e-9
    axes = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, _BOUNDARY_STEPS).T
    mesh = np.stack(np.meshgrid(*axes), axis=-1)
    probabilities = np.asarray(model.predict(mesh.reshape(-1, 2))[1])
    surface = probabilities.reshape(*mesh.shape[:2], -1).astype(np.float32)
    return {"boundary": surface, "boundary_axes": axes, "boundary_points": points}
