"""A variational suite's methods: built-in models, users' circuits, and any other method that it names."""

from typing import Any

from qmlbench.models.variational.zoo import MODELS
from qmlbench.tasks.own_circuits import imported_circuit, is_imported
from qmlbench.tasks.protocol.catalog import get_method, with_controls
from qmlbench.tasks.protocol.method import Method, Setup
from qmlbench.tasks.protocol.space import Choice
from qmlbench.tasks.protocol.variational_search import variational_method
from qmlbench.tasks.variational.suite import SEARCHED_KEYS, ModelSpec, VariationalSuite


def model_specs(suite: VariationalSuite) -> list[ModelSpec]:
    return [
        ModelSpec(name=entry, model=entry) if isinstance(entry, str) else entry
        for entry in suite.methods
        if isinstance(entry, ModelSpec) or entry in MODELS
    ]


def suite_methods(suite: VariationalSuite) -> dict[str, Method]:
    others = [get_method(entry) for entry in suite.methods if isinstance(entry, str) and entry not in MODELS]
    return with_controls([*(model_method(suite, spec) for spec in model_specs(suite)), *others])


def model_method(suite: VariationalSuite, spec: ModelSpec) -> Method:
    def source(setup: Setup) -> Any:
        if not is_imported(spec.model):
            return spec.model
        if setup.predicting:  # a stored model holds its circuit, and never imports the user's module
            return None
        return imported_circuit(spec.model, setup.features, spec.circuit_sha256, spec.weight_shape)

    grids = {key: Choice(getattr(spec, key)) for key in SEARCHED_KEYS if getattr(spec, key)}
    return variational_method(
        spec.name,
        "a variational model",
        spec.model if spec.model in MODELS else source,
        grids,
        feature_parameters=spec.feature_parameters,
        weight_shape=spec.weight_shape,
        gradient=suite.gradient,
        batch_size=suite.batch_size,
        max_steps=suite.max_steps,
    )
