"""What a model's file supplies, and how it becomes a network for classes or for numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from qmlbench.circuits.formulas.expression import Expression
from qmlbench.data.preparation import Scaling
from qmlbench.errors import InputError
from qmlbench.models.variational.graph import Graph, constant
from qmlbench.models.variational.network import Network

HALF_TURN: Scaling = (-np.pi / 2, np.pi / 2)


class Head(NamedTuple):
    """A model's outputs, and a function that writes its loss for classification."""

    outputs: Sequence[Expression]
    loss: Callable[[], Expression]


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A family of variational circuits."""

    name: str
    # Writes the circuit into a graph, given the graph and each setting by name.
    build: Callable[..., Head]
    # What the model puts out, and its loss for classes, in the words of a paper's methods.
    output: str
    loss: str
    # The settings that the model has, with their usual values.
    defaults: Mapping[str, Any]
    # The values of each setting that its source searched.
    space: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    scaling: Scaling = HALF_TURN
    # With "sign", one output meets a target of -1 or +1, and three or more classes get a model each.
    # With "softmax" there is an output for each class, and with "pairs" an example is two rows.
    scheme: Literal["sign", "softmax", "pairs"] = "sign"
    is_entangled: bool = True  # if not, the model is its own control
    batch_size: int = 32
    max_steps: int = 10_000

    def network(self, graph: Graph, settings: Mapping[str, Any], *, regression: bool) -> Network:
        """For regression the output f becomes a * f + b, with a and b trained too, under squared error."""
        if regression and self.scheme == "pairs":
            raise InputError(f"Model {self.name!r} compares classes, so it cannot predict a number.")
        graph.entangle = graph.entangle and self.is_entangled
        head = self.build(graph, **{**self.defaults, **settings})
        if not regression:
            return graph.finish(head.outputs, head.loss())
        (scale,), (shift,) = graph.weights(constant(2.0), 1), graph.weights(constant(0.0), 1)
        output = scale * head.outputs[0] + shift
        return graph.finish([output], (output - label(graph)).squared())


def label(graph: Graph) -> Expression:
    """The one target of an example: -1 or +1 for classes, or a standardised number."""
    return graph.targets(1)[0]
