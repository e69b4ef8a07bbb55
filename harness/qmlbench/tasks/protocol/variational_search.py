"""Variational models as methods. All the candidates of a round are trained as one batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from qmlbench.data.preparation import Scaling
from qmlbench.errors import InputError
from qmlbench.models.variational.classifier import VariationalClassifier
from qmlbench.models.variational.estimator import VariationalEstimator, fit_together
from qmlbench.models.variational.model import Model
from qmlbench.models.variational.regressor import VariationalRegressor
from qmlbench.models.variational.zoo import MODELS
from qmlbench.records.base import Array
from qmlbench.tasks.protocol.evaluate import Fit
from qmlbench.tasks.protocol.method import (
    CLASSES,
    NUMBERS,
    Candidate,
    Control,
    Inputs,
    Method,
    Outputs,
    Setup,
    Tuning,
    class_margins,
    estimator_outputs,
    fitted_candidate,
)
from qmlbench.tasks.protocol.space import Choice, LogRange, Settings, Space
from qmlbench.tasks.task import Outcome

RATES = LogRange(0.003, 0.3)
CONTROL_SUFFIX = "-separable"


def variational_estimator(settings: Settings, setup: Setup) -> VariationalEstimator:
    """`settings` are any of the estimator's parameters."""
    kind = VariationalClassifier if setup.classes else VariationalRegressor
    return kind(
        **settings, backend=setup.backend, shots=setup.shots, noise=setup.noise, random_state=setup.seed
    )


def train_as_batch(method: Method, tuning: Tuning, wanted: Sequence[Settings]) -> Iterator[Candidate]:
    """A candidate that fails is reported as such. If all of the first round do, the first says why."""
    estimators = [method.build(settings, tuning.setup) for settings in wanted]
    errors = fit_together(estimators, [(tuning.train, tuning.targets)] * len(wanted))
    if errors[0] and all(errors) and not tuning.shared:
        raise errors[0]
    tuning.shared["has_a_candidate"] = True
    for settings, estimator, error in zip(wanted, estimators, errors, strict=True):
        candidate = Candidate(settings, None, lambda: None)
        if error is None:
            with suppress(InputError):  # an angle may have no value on a validation row
                candidate = fitted_candidate(method, tuning, settings, estimator)
        yield candidate


def variational_method(
    name: str,
    description: str,
    model: str | Callable[[Setup], Any] | None = None,
    grids: Space | None = None,
    **options: Any,
) -> Method:
    """A model, searched over its source's sizes and a range of learning rates, with its control.

    `model` is a built-in one, by default that called `name`, or a function that gives the user's circuit.
    `grids` take the place of the usual ones, and `options` are further parameters of the estimator.
    """
    source = model or name
    known = MODELS[source] if isinstance(source, str) else None
    sizes = {key: Choice(values) for key, values in known.space.items()} if known else {}
    space = {**sizes, "learning_rate": RATES, **(grids or {})}

    def build(entangle: bool, settings: Settings, setup: Setup) -> VariationalEstimator:
        fixed = {
            "model": source if isinstance(source, str) else source(setup),
            "entangle": entangle,
            **options,
        }
        return variational_estimator(
            {**fixed, "scaling": "none", **{key: settings[key] for key in space}}, setup
        )

    method = Method(
        name=name,
        description=description,
        role="control",
        build=partial(build, False),
        space=space,
        targets=CLASSES if known and known.scheme == "pairs" else CLASSES | NUMBERS,
        inputs=Inputs(scaling=_scaling(known), reduced=True),
        search=train_as_batch,
        outputs=margin_outputs,
        details=_describe_training,
    )
    if known and not known.is_entangled:
        return method
    control = replace(method, name=name + CONTROL_SUFFIX, description=f"{name} without entanglement")
    return replace(
        method, role="quantum", build=partial(build, True), control=Control(control.name, given=control)
    )


def margin_outputs(estimator: Any, rows: Array, classes: int) -> Outputs:
    """A classifier's scores, which the protocol calibrates on rows that it has not seen."""
    if not classes:
        return estimator_outputs(estimator, rows, classes)
    return Outputs(margins=class_margins(estimator.decision_function(rows), estimator.classes_, classes))


def _scaling(model: Model | None) -> Scaling | Literal["suite"]:
    if model is None:
        return "suite"
    # Amplitudes x and -x are one state, so centred features would hide the difference between two classes.
    return (0.0, 1.0) if model.scaling == "none" else model.scaling


def _describe_training(fit: Fit) -> Outcome:
    estimator = fit.model.estimator
    metrics = {
        "steps": estimator.n_iter_,
        "converged": estimator.converged_,
        "parameters": estimator.weights_.size,
    }
    return Outcome(metrics=metrics, is_random=estimator.gradient == "spsa")
