"""A trial of the `check` stage: another backend recomputes Gram entries, and the scores they lead to."""

from dataclasses import replace

import numpy as np

from qmlbench.backends.registry import get_backend
from qmlbench.models.kernels.learners import KernelRidge
from qmlbench.records.trial import Check
from qmlbench.tasks.kernel.methods import Device, Method
from qmlbench.tasks.kernel.rows import Rows
from qmlbench.tasks.kernel.scoring import test_scores, warm_up
from qmlbench.tasks.kernel.suite import KernelSuite
from qmlbench.tasks.kernel.tuning import tune
from qmlbench.tasks.task import Context, Outcome

# On Gram entries, and on class probabilities.
TOLERANCES = {"double": (1e-10, 1e-8), "single": (1e-5, 1e-4)}


def check_backend(context: Context[KernelSuite], method: Method) -> Outcome:
    """Both sides are exact, whatever the suite's shots, and both apply its noise."""
    suite, entries = context.suite, context.suite.check.entries
    precision = get_backend(context.trial.backend).precision
    reference = Device(backend=suite.backends[0], noise=suite.noise)
    device = Device(backend=context.trial.backend, noise=suite.noise, fidelity="compute-uncompute")
    rows = Rows.of(context)
    if entries == "all":
        probed = np.vstack([rows.train, rows.validation, rows.test])
    else:
        # Tuning may pick a tiny lambda, whose huge weights would magnify single precision's honest error.
        method = replace(method, learner=KernelRidge(suite.krr_intercept), values=(0.1,), bandwidths=(1.0,))
        rows, probed = rows.thinned(entries[1]), rows.test[: entries[0]]
    model = tune(method, rows, reference, suite.tuning_rows).model
    expected = model.cross(probed)
    with context.timed() as ledger:
        warm_up(method, rows, device)
        kernel = method.kernel(model.bandwidth, rows.features, device)
        found = kernel.between(kernel.embed(probed), kernel.embed(rows.train))
    predictions, probabilities = model.decide(found)
    errors = np.abs(found - expected).max(), np.abs(probabilities - model.decide(expected)[1]).max()
    tolerances = TOLERANCES[precision]
    metrics = {
        "max_error": errors[0],
        "tolerance": tolerances[0],
        "score_error": errors[1],
        "score_tolerance": tolerances[1],
        "per_circuit_s": ledger.seconds / ledger.circuits,
    }
    if entries == "all":
        metrics |= test_scores(context, predictions[-len(rows.test) :], probabilities[-len(rows.test) :])
    checks = zip(("a Gram entry", "a class probability"), errors, tolerances, strict=True)
    return Outcome(
        metrics=metrics,
        checks=[Check(name=name, error=error, tolerance=tolerance) for name, error, tolerance in checks],
        watched={"gram": found},
        uncompared=("max_error", "score_error"),
        precision=precision,
    )
