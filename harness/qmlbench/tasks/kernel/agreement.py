"""A trial of the `check` stage: another backend recomputes Gram entries, and the scores they lead to."""

from dataclasses import replace

import numpy as np

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.registry import get_backend
from qmlbench.backends.spot_check import reference_for
from qmlbench.records.base import Array
from qmlbench.records.trial import Check
from qmlbench.tasks.context import Context, Outcome
from qmlbench.tasks.kernel.suite import KernelSuite
from qmlbench.tasks.method_tables import KernelSpec
from qmlbench.tasks.methods.kernels import build_kernel, kernel_methods
from qmlbench.tasks.metrics import Predictions, scores
from qmlbench.tasks.protocol.evaluate import setup_for
from qmlbench.tasks.protocol.gram_search import outputs_from_raw
from qmlbench.tasks.protocol.model import Model, decide
from qmlbench.tasks.protocol.rows import Rows
from qmlbench.tasks.protocol.selection import select

# On Gram entries, and on class probabilities or a standardised label.
TOLERANCES = {"double": (1e-10, 1e-8), "single": (1e-5, 1e-4)}
# Tuning may pick a tiny lambda, whose huge weights would magnify single precision's honest error.
_UNTUNED = {"learners": ("krr",), "bandwidths": (1.0,), "lambdas": (0.1,)}


def check_backend(spec: KernelSpec, context: Context[KernelSuite]) -> Outcome:
    """Both sides are exact, whatever the suite's shots, and both apply its noise."""
    suite, trial, entries = context.suite, context.trial, context.suite.check.entries
    precision = get_backend(trial.backend).precision
    checked = suite if entries == "all" else suite.model_copy(update=_UNTUNED)
    method = kernel_methods(checked, spec.model_copy(update={"learners": ()}))[0]
    reference_backend = reference_for(trial.backend)
    rows = Rows.of(context, method.inputs)
    if entries == "all":
        probed = np.vstack([rows.train, rows.validation, rows.test])
    else:
        rows, probed = rows.thinned(entries[1]), rows.test[: entries[0]]
    setup = replace(setup_for(context, method, rows), shots=None)
    selection = select(context, method, rows, replace(setup, backend=reference_backend))
    expected = selection.model.estimator.cross(probed)

    with context.timed() as ledger:
        kernel = build_kernel(spec, "compute-uncompute", selection.settings, setup)
        with unrecorded(compiling=True):
            kernel.between(kernel.embed(rows.train[:2]), None)
        found = kernel.between(kernel.embed(probed), kernel.embed(rows.train))

    (predicted, probabilities), reference = (
        _decide(selection.model, found),
        _decide(selection.model, expected),
    )
    if probabilities is None:
        moved = "a prediction", np.abs(predicted - reference[0]).max() / rows.train_targets.std()
    else:
        moved = "a class probability", np.abs(probabilities - reference[1]).max()
    entry = Check(
        name="a Gram entry", error=np.abs(found - expected).max(), tolerance=TOLERANCES[precision][0]
    )
    score = Check(name=moved[0], error=moved[1], tolerance=TOLERANCES[precision][1])
    metrics = {
        "reference": reference_backend,
        "max_error": entry.error,
        "tolerance": entry.tolerance,
        "score_error": score.error,
        "score_tolerance": score.tolerance,
        "per_circuit_s": ledger.seconds / ledger.circuits,
    }
    if entries == "all":
        truth = np.asarray(context.dataset.target)[context.split.test]
        metrics |= scores(Predictions(truth, *_decide(selection.model, found[-len(truth) :])))
    return Outcome(
        metrics=metrics,
        checks=[entry, score],
        watched={"gram": found},
        uncompared=("max_error", "score_error"),
        precision=precision,
    )


def _decide(model: Model, cross: Array) -> tuple[Array, Array | None]:
    raw = model.estimator.expansion_.outputs(cross)[:, 0]
    return decide(outputs_from_raw(model.estimator, raw), model.inverse_temperature)
