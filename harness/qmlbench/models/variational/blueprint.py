"""All that decides a network and its engine, so that estimators which agree on it share them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from qmlbench.circuits.ansatz import Ansatz
from qmlbench.errors import InputError
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.graph import MODELS_VERSION, Graph
from qmlbench.models.variational.model import Model
from qmlbench.models.variational.network import Network
from qmlbench.models.variational.own_circuit import own_model
from qmlbench.models.variational.training import Engine
from qmlbench.models.variational.zoo import MODELS


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    source: str | Ansatz  # a built-in model's name, or the user's circuit
    settings: tuple[tuple[str, Hashable], ...]  # those of the model's settings that were given
    features: int
    outputs: int
    entangle: bool
    regression: bool
    execution: Execution
    version: int = MODELS_VERSION

    def network(self) -> Network:
        model = model_of(self.source)
        for name, _ in self.settings:
            if name not in model.defaults:
                known = ", ".join(model.defaults)
                raise InputError(f"Model {model.name!r} has no `{name}`. Its settings: {known}.")
        graph = Graph(self.features, self.outputs, self.entangle, self.execution.require_room, self.version)
        return model.network(graph, dict(self.settings), regression=self.regression)


def model_of(source: str | Ansatz) -> Model:
    return MODELS[source] if isinstance(source, str) else own_model(source)


# Kept apart from the estimators, so that those can be copied even where an SDK's kernel cannot.
@lru_cache(maxsize=256)
def engine_for(blueprint: Blueprint) -> Engine:
    return blueprint.execution.engine(blueprint.network())
