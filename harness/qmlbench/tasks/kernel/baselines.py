"""Methods without a Gram matrix: the constant predictor, and users' estimators."""

import json
from typing import Any

import numpy as np
from sklearn.base import clone

from qmlbench.errors import UnavailableError
from qmlbench.models.kernels.calibration import fit_sharpness, softmax
from qmlbench.models.kernels.learners import SupportVectors, predicted
from qmlbench.records.base import Array
from qmlbench.tasks.estimators import candidates, require_predictor
from qmlbench.tasks.kernel.rows import Rows
from qmlbench.tasks.kernel.scoring import split_sizes, test_scores
from qmlbench.tasks.kernel.suite import KernelSuite
from qmlbench.tasks.kernel.tuning import first_best, grid_edges
from qmlbench.tasks.scores import brier, class_probabilities
from qmlbench.tasks.suite import EstimatorSpec
from qmlbench.tasks.task import Context, Outcome


def score_constant(context: Context[KernelSuite]) -> Outcome:
    """Always the training rows' class frequencies."""
    split, labels = context.split, np.asarray(context.dataset.target, dtype=np.int64)
    with context.timed():
        prior = np.bincount(labels[split.train], minlength=len(context.dataset.classes)) / len(split.train)
    held_out = labels[split.validation if len(split.validation) else split.train]
    metrics = test_scores(context, predicted(prior), prior[None]) | split_sizes(context)
    validation = {
        "validation_accuracy": (predicted(prior) == held_out).mean(),
        "validation_brier": brier(prior[None], held_out),
    }
    return Outcome(metrics=metrics | validation)


def score_estimator(context: Context[KernelSuite], spec: EstimatorSpec) -> Outcome:
    """The same rows, budget and rule of choice as a kernel method."""
    require_predictor(spec, of_classes=True)
    if not len(context.split.validation):
        raise UnavailableError("An estimator is tuned on validation rows, and this suite's split has none.")
    with context.timed():
        rows = Rows.of(context)
        sample = rows.thinned(context.suite.tuning_rows) if spec.grid else rows
        entries = candidates(spec, context.suite.budget.candidates, context.rng("grid"))
        fits = [(settings, _Fitted(estimator, sample)) for settings, estimator in entries]
        settings, best = fits[first_best(np.array([fit.validation_brier for _, fit in fits]))]
        if sample is not rows:
            best = _Fitted(clone(best.estimator), rows)
        predictions, probabilities = best.estimator.predict(rows.test), best.probabilities(rows.test)
    chosen = {
        "settings": json.dumps(settings, sort_keys=True, default=str),
        "validation_accuracy": (
            np.ravel(best.estimator.predict(rows.validation)) == rows.validation_labels
        ).mean(),
        "validation_brier": best.validation_brier,
        "at_grid_edge": grid_edges(settings, spec.grid),
    }
    return Outcome(
        metrics=test_scores(context, np.ravel(predictions), probabilities) | chosen | split_sizes(context)
    )


class _Fitted:
    """An estimator that gives only margins is calibrated as our SVM is, to make its Brier score fair."""

    def __init__(self, estimator: Any, rows: Rows) -> None:
        estimator.fit(rows.train, rows.train_labels)
        self.estimator, self.classes, self.sharpness = estimator, rows.classes, None
        if hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba"):
            self.sharpness = fit_sharpness(self._margins(rows.validation), rows.validation_labels)
        self.validation_brier = brier(self.probabilities(rows.validation), rows.validation_labels)

    def probabilities(self, features: Array) -> Array:
        if self.sharpness is None:
            return class_probabilities(self.estimator, features, self.classes)
        return softmax(self._margins(features), self.sharpness).T

    def _margins(self, features: Array) -> Array:
        return SupportVectors().scores(
            self.estimator.decision_function(features).reshape(len(features), -1).T
        )
