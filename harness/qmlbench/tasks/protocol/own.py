"""A user's estimator as a method, on whichever side it belongs."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from qmlbench.backends.ledger import Ledger, unrecorded
from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError
from qmlbench.records.base import Array
from qmlbench.records.trial import Role
from qmlbench.tasks.estimators import build_estimator, declared_role, grid_space, require_predictor
from qmlbench.tasks.protocol.evaluate import evaluate
from qmlbench.tasks.protocol.method import Control, Inputs, Method, Outputs, class_margins, for_all_classes
from qmlbench.tasks.suite import EstimatorSpec
from qmlbench.tasks.task import Context, Outcome


class LabelledEstimator:
    """Gives an estimator the user's own labels, and gives the protocol class numbers back."""

    def __init__(self, estimator: Any, labels: Array) -> None:
        self.estimator, self.labels = estimator, labels
        self._numbers = {label: number for number, label in enumerate(labels.tolist())}

    def fit(self, rows: Array, targets: Array) -> Self:
        # Copies, since an estimator may write into what it is given, and the next candidate shares them.
        self.estimator.fit(rows.copy(), self.labels[targets] if len(self.labels) else targets.copy())
        self._seen = np.unique(self.labels[targets]) if len(self.labels) else self.labels
        return self

    def outputs(self, rows: Array, classes: int) -> Outputs:
        estimator = self.estimator
        predicted = np.ravel(estimator.predict(rows.copy()))
        if len(predicted) != len(rows):
            raise ValueError(f"predict gave {len(predicted)} values for {len(rows)} rows")
        if not classes:
            return Outputs(predicted=predicted.astype(np.float64))
        numbers = self._class_numbers(predicted)
        seen = self._class_numbers(np.asarray(getattr(estimator, "classes_", self._seen)))
        with unrecorded():  # hardware would read the scores and the predictions from the same circuits
            if hasattr(estimator, "predict_proba"):
                probabilities = np.asarray(estimator.predict_proba(rows.copy()))
                return Outputs(numbers, probabilities=for_all_classes(probabilities, seen, classes))
            if hasattr(estimator, "decision_function"):
                decisions = np.asarray(estimator.decision_function(rows.copy()))
                return Outputs(numbers, margins=class_margins(decisions, seen, classes))
        return Outputs(numbers, margins=np.eye(classes)[numbers])

    def _class_numbers(self, labels: Array) -> Array:
        try:
            return np.array([self._numbers[label] for label in labels.tolist()], dtype=np.int64)
        except KeyError as error:
            known = ", ".join(map(repr, self._numbers))
            raise ValueError(f"the estimator gave the label {error}, and the labels are {known}") from None


def own_method(spec: EstimatorSpec, role: Role, dataset: Dataset) -> Method:
    """A classical estimator gets all columns. A quantum one, or its control, gets the rows of circuits."""
    labels = _labels(spec, dataset)
    return Method(
        name=spec.name,
        description=spec.path,
        role=role,
        build=lambda settings, setup: LabelledEstimator(build_estimator(spec, settings, setup.seed), labels),
        space=grid_space(spec),
        inputs=Inputs(scaling="suite", reduced=role != "classical"),
        control=Control(spec.control, "that you named") if spec.control else None,
        outputs=LabelledEstimator.outputs,
        is_own=True,
    )


def evaluate_own(context: Context[Any], spec: EstimatorSpec) -> Outcome:
    """An estimator that was entered as classical starts again as quantum when it first runs a circuit."""
    require_predictor(spec, of_classes=bool(context.dataset.classes))
    role = declared_role(spec)
    if role == "classical":
        try:
            with _CircuitAlarm().recording():
                return evaluate(context, own_method(spec, role, context.dataset))
        except _RanACircuit:
            context.ledger.candidates = 0
        except InputError:  # only our own code raises it, as a backend does for a circuit on every column
            context.ledger.candidates = 0
            outcome = evaluate(context, own_method(spec, "quantum", context.dataset))
            if not context.ledger.circuits:
                raise
            return replace(outcome, role="quantum")
        role = "quantum"
    outcome = evaluate(context, own_method(spec, role, context.dataset))
    if not context.ledger.circuits:  # they ran on another SDK, where we cannot count them
        outcome.metrics |= dict.fromkeys(("circuits", "shots", "simulations"))
    return replace(outcome, role=role)


def _labels(spec: EstimatorSpec, dataset: Dataset) -> Array:
    """What the estimator is given for each class: a table's own labels, and otherwise class numbers."""
    classes = len(dataset.classes)
    if spec.labels is not None and classes:
        if len(spec.labels) != classes:
            raise InputError(
                f"Estimator {spec.name!r} lists {len(spec.labels)} labels, and {dataset.name!r} has "
                f"{classes} classes."
            )
        return np.array(spec.labels)
    if not classes or not dataset.encoding:
        return np.arange(classes)
    labels = dataset.label_values
    # scikit-learn takes labels such as 1.5 for a quantity, so those go in as the text that was written.
    is_fractional = labels.dtype.kind == "f" and (labels != labels.round()).any()
    return np.array(dataset.classes) if is_fractional else labels


class _RanACircuit(BaseException):
    """Not an `Exception`, so that it passes through an estimator that catches those."""


class _CircuitAlarm(Ledger):
    def _require(self, name: str, total: float) -> None:
        if name == "circuits" and total:
            raise _RanACircuit
