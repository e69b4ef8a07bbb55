"""The hybrid network, its controls and its classical twins, as methods."""

from dataclasses import replace
from functools import partial

import numpy as np

from qmlbench.backends.gradients import GRADIENT_METHODS
from qmlbench.models.classical.linear import LogisticClassifier
from qmlbench.models.hybrid.classifier import HybridClassifier
from qmlbench.models.hybrid.estimator import TanhClassifier
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.models.hybrid.networks import HybridNetwork, TanhNetwork
from qmlbench.models.hybrid.training import output_count
from qmlbench.tasks.gradient.suite import GradientSuite, Span, Training
from qmlbench.tasks.gradient.training import describe_network, train_hybrids, train_twins
from qmlbench.tasks.protocol.method import CLASSES, Control, Inputs, Method, Setup, fit_a_few_rows
from qmlbench.tasks.protocol.space import Choice, Settings

CURVE_POINTS = 24


def network_methods(suite: GradientSuite, curve_points: int = 0) -> dict[str, Method]:
    spec, count = suite.training, suite.budget.candidates
    hybrid = Method(
        name="hybrid",
        description="the hybrid network",
        role="quantum",
        targets=CLASSES,
        build=partial(_hybrid, spec),
        space={"learning_rate": _values(spec.learning_rates, count)},
        inputs=Inputs(reduced=True),
        control=Control("separable"),
        search=partial(train_hybrids, suite, curve_points),
        details=describe_network,
    )
    control = replace(hybrid, role="control", control=None)
    classical = replace(hybrid, role="classical", control=None)
    methods = [
        hybrid,
        replace(control, name="separable", build=partial(_hybrid, spec, entangle=False)),
        replace(control, name="frozen", build=partial(_hybrid, spec, frozen=True)),
        replace(
            classical,
            name="mlp",
            build=partial(_twin, spec),
            space={"penalty": _values(spec.mlp_penalties, count)},
            search=partial(train_twins, curve_points),
        ),
        Method(
            name="logistic",
            description="logistic regression",
            role="classical",
            targets=CLASSES,
            build=lambda settings, setup: LogisticClassifier(alpha=1 / settings["c"]),
            space={"c": _values(spec.logistic_c, count)},
            inputs=Inputs(reduced=True),
            warm_up=fit_a_few_rows,
        ),
    ]
    return {method.name: method for method in methods}


def descent_method(suite: GradientSuite, name: str) -> Method:
    """A method of the `descent` stage, where a gradient method's name stands for the hybrid trained by it."""
    if name not in GRADIENT_METHODS:
        return network_methods(suite, CURVE_POINTS)[name]
    training = suite.training.model_copy(update={"gradient": name})
    return network_methods(suite.model_copy(update={"training": training}), CURVE_POINTS)["hybrid"]


def _hybrid(spec: Training, settings: Settings, setup: Setup, **variant: bool) -> HybridClassifier:
    return HybridClassifier(
        spec.qubits,
        spec.depth,
        entangle=variant.get("entangle", True),
        frozen=variant.get("frozen", False),
        backend=setup.backend,
        gradient=spec.gradient,
        shots=setup.shots,
        noise=setup.noise,
        batch_size=spec.batch_size,
        learning_rate=settings["learning_rate"],
        penalty=spec.penalty,
        restarts=1,
        standardise=False,
        random_state=setup.seed,
    )


def _twin(spec: Training, settings: Settings, setup: Setup) -> TanhClassifier:
    hybrid = HybridNetwork(setup.features, QuantumLayer(qubits=spec.qubits, depth=spec.depth))
    return TanhClassifier(
        TanhNetwork.matching(hybrid, output_count(setup.classes)).units,
        steps=spec.mlp_steps,
        batch_size=spec.mlp_batch_size,
        learning_rate=spec.mlp_learning_rate,
        penalty=settings["penalty"],
        standardise=False,
        random_state=setup.seed,
    )


def _values(span: Span, count: int) -> Choice:
    values = np.geomspace(*span, count) if count > 1 else np.sqrt([span[0] * span[1]])
    return Choice(list(dict.fromkeys(values.tolist())))
