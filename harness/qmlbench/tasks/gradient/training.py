"""Train one method on one split, score it, and predict with what was stored."""

from collections.abc import Mapping

import numpy as np

from qmlbench.backends.gradients import GRADIENT_METHODS
from qmlbench.backends.registry import get_backend
from qmlbench.data.preparation import Preparation
from qmlbench.models.hybrid.networks import HybridNetwork, Network, Perceptron
from qmlbench.models.hybrid.training import output_count, probabilities_of, some_rows
from qmlbench.records.base import Array
from qmlbench.records.trial import Trial
from qmlbench.tasks.gradient import fitting
from qmlbench.tasks.gradient.layers import GradientContext, suite_layer
from qmlbench.tasks.gradient.suite import GradientSuite
from qmlbench.tasks.scores import brier
from qmlbench.tasks.task import CLASSICAL_BACKEND, Outcome

_SCORES = ("accuracy", "brier", "loss", "validation_brier")


def run_training(context: GradientContext) -> Outcome:
    suite, trial, dataset, split = context.suite, context.trial, context.dataset, context.split
    labels, rng = np.asarray(dataset.target), context.rng("rows", paired=True)
    validation = split.validation[some_rows(len(split.validation), rng)]
    with context.timed():
        train = dataset.features[split.train]
        preparation = Preparation.fit(train, scaling="standard", max_features=suite.training.max_features)
        problem = fitting.Problem(
            inputs=preparation.apply(train),
            labels=labels[split.train],
            validation_inputs=preparation.apply(dataset.features[validation]),
            validation_labels=labels[validation],
            classes=len(dataset.classes),
        )
        fitted = _fit(context, problem)
    judged = some_rows(len(split.train), rng)
    inputs, truth = problem.inputs[judged], problem.labels[judged]
    probabilities = fitted.probabilities(preparation.apply(dataset.features[split.test]))
    outcome = Outcome(
        metrics={
            "accuracy": np.mean(probabilities.argmax(axis=1) == labels[split.test]),
            "brier": brier(probabilities, labels[split.test]),
            "loss": brier(fitted.probabilities(inputs), truth),
            **fitted.metrics,
            "train_rows": len(split.train),
            "test_rows": len(split.test),
        },
        watched={"probabilities": probabilities},
    )
    if trial.stage == "descent":
        circuits, seconds, models = zip(*fitted.path, strict=True)
        losses = [brier(model(inputs), truth) for model in models]
        curve = {"curve_circuits": circuits, "curve_s": seconds, "curve_loss": losses}
        outcome.arrays |= {name: np.array(values) for name, values in curve.items()}
    elif fitted.parameters is not None and trial.seed < suite.first_seed + suite.training.stored_repeats:
        outcome.arrays |= {"parameters": fitted.parameters, **preparation.to_arrays()}
        outcome.metrics["has_model"] = True
    if trial.backend != CLASSICAL_BACKEND:
        outcome.precision = get_backend(trial.backend).precision
        _mark_inexact(outcome, _gradient(suite, trial), suite.shots)
    return outcome


def predictions(
    suite: GradientSuite,
    trial: Trial,
    arrays: Mapping[str, Array],
    classes: tuple[str, ...],
    features: Array,
    layers: bool,
) -> dict[str, Array]:
    inputs, parameters = Preparation.from_arrays(arrays).apply(features), arrays["parameters"]
    shown: dict[str, Array] = {}
    if trial.method == "logistic":
        probabilities = fitting.logistic_probabilities(parameters, inputs)
    elif layers:
        values = _network(suite, trial, inputs.shape[1], len(classes)).forward(parameters, inputs, trial.seed)
        probabilities, shown = probabilities_of(values["output"]), _layer_columns(values, classes)
    else:
        network = _network(suite, trial, inputs.shape[1], len(classes))
        probabilities = fitting.network_probabilities(network, parameters, trial.seed, inputs)
    return {
        "prediction": np.array(classes)[probabilities.argmax(axis=1)],
        **{f"probability_{name}": column for name, column in zip(classes, probabilities.T, strict=True)},
        **({f"input_{index}": column for index, column in enumerate(inputs.T)} if layers else {}),
        **shown,
    }


def _fit(context: GradientContext, problem: fitting.Problem) -> fitting.Fitted:
    suite, trial = context.suite, context.trial
    if trial.backend != CLASSICAL_BACKEND:
        entangle = trial.method != "separable"
        return fitting.fit_hybrid(context, problem, gradient=_gradient(suite, trial), entangle=entangle)
    if trial.method == "mlp":
        return fitting.fit_mlp(
            context, problem, _network(suite, trial, problem.inputs.shape[1], problem.classes)
        )
    if trial.method == "logistic":
        return fitting.fit_logistic(context, problem)
    if trial.method == "constant":
        return fitting.fit_constant(problem)
    return fitting.fit_estimator(
        context, problem, {spec.name: spec for spec in suite.estimators}[trial.method]
    )


def _gradient(suite: GradientSuite, trial: Trial) -> str:
    return trial.method if trial.method in GRADIENT_METHODS else suite.training.gradient


def _network(suite: GradientSuite, trial: Trial, features: int, classes: int) -> Network:
    spec, entangle = suite.training, trial.method != "separable"
    layer = suite_layer(suite, trial.backend, qubits=spec.qubits, depth=spec.depth, entangle=entangle)
    hybrid = HybridNetwork(features, layer)
    return Perceptron.matching(hybrid, output_count(classes)) if trial.method == "mlp" else hybrid


def _mark_inexact(outcome: Outcome, gradient: str, shots: int | None) -> None:
    """Shots and SPSA are random. Differences magnify rounding until it can change training's course."""
    if shots is not None or gradient in ("spsa", "central-difference"):
        outcome.watched, outcome.sampled = {}, _SCORES
        outcome.uncompared = ("learning_rate", "at_grid_edge")


def _layer_columns(layers: Mapping[str, Array], classes: tuple[str, ...]) -> dict[str, Array]:
    columns = {}
    for network, name in enumerate(classes if len(classes) > 2 else [""]):
        for layer, values in layers.items():
            stem = f"{layer}_{name}" if name else layer
            if values.ndim == 2:
                columns[stem] = values[network]
            else:
                columns |= {f"{stem}_{unit}": column for unit, column in enumerate(values[network].T)}
    return columns
