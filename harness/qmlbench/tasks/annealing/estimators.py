"""Users' scikit-learn estimators, and the constant predictor, on the same rows and loss target."""

from typing import Any

import numpy as np

from qmlbench.records.base import Array
from qmlbench.tasks.annealing.course import SCORES, Course
from qmlbench.tasks.annealing.problem import Rows
from qmlbench.tasks.annealing.spec import AnnealingSuite
from qmlbench.tasks.estimators import candidates, require_predictor
from qmlbench.tasks.scores import class_probabilities
from qmlbench.tasks.suite import EstimatorSpec
from qmlbench.tasks.task import Context, Outcome


def fit_estimator(context: Context[AnnealingSuite], spec: EstimatorSpec | None) -> Outcome:
    """A user's estimator, or the constant for None. Its time to loss is one fit, if it meets the target."""
    course = Course(context)
    problem, train = course.problem, course.problem.train[: course.rows]
    kind = "Classifier" if problem.classes else "Regressor"
    entry = spec or EstimatorSpec(name="constant", path=f"sklearn.dummy:Dummy{kind}")
    require_predictor(entry, of_classes=bool(problem.classes))

    def outputs(estimator: Any, rows: Rows) -> Array:
        if not problem.classes:
            return problem.scaling.scaled_targets(np.reshape(estimator.predict(rows.inputs), (-1, 1)))
        chances = class_probabilities(estimator, rows.inputs, problem.classes)
        return problem.scaling.scaled_targets(chances[:, -rows.targets.shape[1] :])

    best: tuple[float, float, Any, dict[str, Any]] | None = None
    with context.timed() as ledger:
        for settings, estimator in candidates(entry, context.suite.budget.candidates, context.rng("grid")):
            started = ledger.seconds
            estimator.fit(train.inputs.copy(), train.truth.copy())
            seconds = ledger.seconds - started
            error = problem.scores(problem.validation, outputs(estimator, problem.validation))["mse"]
            best = (error, seconds, estimator, settings) if best is None or error < best[0] else best
    assert best is not None
    error, seconds, estimator, settings = best
    loss, target = (
        train.error(outputs(estimator, train)),
        course.next_round(course.rows, problem.validation).target,
    )
    time_to_loss = seconds if loss <= target else np.inf
    metrics = problem.scores(problem.test, outputs(estimator, problem.test)) | course.sizes
    metrics |= {"validation_mse": error, "loss": loss, "loss_target": target, "reached": loss <= target}
    metrics |= {"time_to_loss_s": time_to_loss, "pilot_time_to_loss_s": time_to_loss, "training_s": seconds}
    if spec is None:
        return Outcome(metrics=metrics)
    metrics |= {
        "tuning_s": ledger.seconds - seconds,
        "settings": ", ".join(f"{k}={v}" for k, v in settings.items()),
    }
    return Outcome(metrics=metrics, sampled=metrics.keys() & set(SCORES), uncompared=["settings"])
