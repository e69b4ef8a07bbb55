"""Networks with one sigmoid output and the Brier loss, written as graphs for the variational trainer.

Parameters come as a table with a row for each of several copies of the network: classes, restarts and
candidate settings are all such copies.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from math import ceil
from typing import Self

import numpy as np
from scipy.special import expit

from qmlbench.backends.ledger import unrecorded
from qmlbench.backends.program import Seed
from qmlbench.circuits.formulas.expression import Expression
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.models.variational import network as variational
from qmlbench.models.variational.engines import Execution
from qmlbench.models.variational.graph import Graph, constant
from qmlbench.models.variational.stepwise import Gradients, StepwiseEngine
from qmlbench.models.variational.training import Engine
from qmlbench.records.base import Array

BLOCK_ROWS = 1 << 15  # in one forward pass
_UNSET = constant(0.0)  # `Network.initial` draws the starting weights


class Network(ABC):
    """sigmoid(top(tanh(x @ W + b))). A copy's parameters are W (row-major), b, the top's, and the bias c."""

    features: int
    sharers = 1  # so many copies in a row hold one and the same encoder, and are one vector of weights

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> int: ...

    @cached_property
    def encoder(self) -> slice:
        return slice(0, (self.features + 1) * self.width)

    @property
    def penalised(self) -> Array:
        """Which parameters an L2 penalty pulls towards zero."""
        return np.arange(self.size) < self.features * self.width

    @property
    def pace(self) -> Array:
        """Each parameter's share of the learning rate.

        Adam moves every weight about equally far, which over many features would add up to a leap.
        """
        return np.where(np.arange(self.size) < self.features * self.width, self.features**-0.5, 1.0)

    def free_parameters(self, copies: int) -> int:
        return copies * (self.size - self.encoder.stop) + copies // self.sharers * self.encoder.stop

    @property
    def execution(self) -> Execution:
        return Execution()

    @property
    def engine(self) -> Engine:
        return _engine(self)

    def to_weights(self, parameters: Array) -> Array:
        """The graph's vectors of weights, from (copies, size)."""
        weights = np.empty((len(parameters) // self.sharers, self.free_parameters(self.sharers)))
        weights[:, self._places] = parameters.reshape(len(weights), self.sharers, self.size)
        return weights

    def to_parameters(self, weights: Array) -> Array:
        return weights[:, self._places].reshape(-1, self.size)

    def forward(self, parameters: Array, inputs: Array, seed: Seed = None) -> dict[str, Array]:
        """Each layer's values, in order, as (copies, rows) or (copies, rows, width)."""
        engine, rng = self.engine, np.random.default_rng(seed)
        table, examples = engine.network.table(inputs), _own_pairs(len(inputs))
        found = np.array([engine.outputs(each, table, examples, rng) for each in self.to_weights(parameters)])
        hidden = found[..., : self.width].repeat(self.sharers, axis=0)
        tops = found[..., self.width :].reshape(len(found), len(inputs), self.sharers, -1)
        *inner, logit = tops.transpose(3, 0, 2, 1).reshape(-1, len(parameters), len(inputs))
        return {"hidden": hidden, **self._inner_layers(hidden, inner), "logit": logit, "output": expit(logit)}

    def outputs(self, parameters: Array, inputs: Array, seed: Seed = None) -> Array:
        """The last layer alone, (copies, rows), in bounded memory."""
        rng, step = np.random.default_rng(seed), max(1, BLOCK_ROWS // len(parameters))
        blocks = (inputs[start : start + step] for start in range(0, len(inputs), step))
        return np.hstack([self.forward(parameters, block, rng)["output"] for block in blocks])

    def graph(self) -> variational.Network:
        """Its outputs are the hidden layer, and then what `_top` gives for each sharer.

        An example is two rows, one for the features and one for the targets, so all classes share a table.
        """
        graph = Graph(self.features)
        sums = graph.linear(_UNSET, self.width) + graph.weights(_UNSET, self.width)
        hidden = [graph.apply(np.tanh, each) for each in sums]
        tops = [self._top(graph, hidden) for _ in range(self.sharers)]
        sigmoids = [(1 + graph.apply(np.tanh, top[-1] / 2)) / 2 for top in tops]
        misses = graph.targets(self.sharers, member=1) - sigmoids
        return graph.finish([*hidden, *chain(*tops)], graph.dot(misses, misses))

    @cached_property
    def _places(self) -> Array:
        """Where each sharer's parameters are in the graph's weights, which hold W transposed."""
        places = np.tile(np.arange(self.size), (self.sharers, 1))
        matrix = np.arange(self.width * self.features).reshape(self.width, self.features)
        places[:, : matrix.size] = matrix.T.ravel()
        places[:, self.encoder.stop :] += (self.size - self.encoder.stop) * np.arange(self.sharers)[:, None]
        return places

    @abstractmethod
    def initial(self, copies: int, rng: np.random.Generator) -> Array:
        """Random parameters that suit standardised inputs."""

    @abstractmethod
    def _top(self, graph: Graph, hidden: list[Expression]) -> list[Expression]:
        """Write the layers above `hidden`, and return those of one number, ending with the logit."""

    def _inner_layers(self, hidden: Array, inner: list[Array]) -> dict[str, Array]:
        """The layers between `hidden` and the logit, by name."""
        return {}


@dataclass(frozen=True)
class HybridNetwork(Network):
    """The top is a * layer(pi * hidden, w) + c, with parameters w, a and c."""

    features: int
    layer: QuantumLayer
    frozen: bool = False  # the circuit's weights keep their starting values

    @property
    def width(self) -> int:
        return self.layer.qubits

    @property
    def size(self) -> int:
        return self.encoder.stop + self.layer.weight_count + 2

    @property
    def groups(self) -> dict[str, slice]:
        return {"encoder": self.encoder, "quantum": slice(self.encoder.stop, -2), "head": slice(-2, None)}

    @property
    def pace(self) -> Array:
        pace = super().pace
        pace[-2:] = 3.0  # an expectation is at most 1, so confident outputs need a large head
        if self.frozen:
            pace[self.groups["quantum"]] = 0.0
        return pace

    def initial(self, copies: int, rng: np.random.Generator) -> Array:
        # Small angles keep the circuit near one whose output is a single product of cosines, and so off
        # the barren plateau. A quarter turn on the last qubit makes that output odd in its input, not flat.
        parameters = rng.normal(0, 0.2, (copies, self.size))
        parameters[:, self.encoder] *= 1 / (self.features * self.width / 4) ** 0.5
        parameters[:, self.encoder.stop : -2] /= (self.layer.weight_count / 4) ** 0.5
        parameters[:, -3] += np.pi / 2
        parameters[:, -2] = 2.0
        return parameters

    @property
    def execution(self) -> Execution:
        layer = self.layer
        return Execution(backend=layer.backend, gradient=layer.gradient, shots=layer.shots, noise=layer.noise)

    def backward(self, parameters: Array, inputs: Array, targets: Array, seed: Seed = None) -> Gradients:
        """For each copy, the mean loss and its gradient by the parameters, with the layer's Jacobian."""
        engine = _stepwise_engine(self)
        rows = engine.network.table(inputs, targets[:, None])[_own_pairs(len(inputs))]
        found = engine.gradients(
            self.to_weights(parameters), np.array([rows] * len(parameters)), np.random.default_rng(seed)
        )
        return found._replace(gradient=self.to_parameters(found.gradient))

    def _top(self, graph: Graph, hidden: list[Expression]) -> list[Expression]:
        graph.allocate(self.layer.qubits)
        angles = [graph.stored(np.pi * each) for each in hidden]
        graph.include(self.layer.circuit, [*angles, *graph.weights(_UNSET, self.layer.weight_count)])
        (expectation,) = graph.measure([self.layer.observable])
        scale, bias = graph.weights(_UNSET, 2)
        return [expectation, scale * expectation + bias]

    def _inner_layers(self, hidden: Array, inner: list[Array]) -> dict[str, Array]:
        return {"angle": np.pi * hidden, "expectation": inner[0]}


@dataclass(frozen=True)
class TanhNetwork(Network):
    """The classical counterpart: the top is hidden @ v + c. Several classes share its hidden layer."""

    features: int
    units: int
    sharers: int = 1

    @classmethod
    def matching(cls, other: Network, outputs: int = 1) -> Self:
        """The smallest one with no fewer parameters than `outputs` copies of `other`."""
        return cls(other.features, ceil(outputs * (other.size - 1) / (other.features + 1 + outputs)), outputs)

    @property
    def width(self) -> int:
        return self.units

    @property
    def size(self) -> int:
        return self.encoder.stop + self.units + 1

    @property
    def penalised(self) -> Array:
        mask = super().penalised
        mask[self.encoder.stop : -1] = True
        return mask

    def initial(self, copies: int, rng: np.random.Generator) -> Array:
        parameters = rng.normal(0, self.units**-0.5, (copies, self.size))
        encoders = parameters[:: self.sharers, self.encoder] * (self.units / self.features) ** 0.5
        parameters[:, self.encoder] = encoders.repeat(self.sharers, axis=0)
        return parameters

    def _top(self, graph: Graph, hidden: list[Expression]) -> list[Expression]:
        *weights, bias = graph.weights(_UNSET, self.units + 1)
        return [graph.dot(weights, hidden) + bias]


def _own_pairs(rows: int) -> Array:
    """Examples in which each row has its own targets."""
    return np.arange(rows)[:, None].repeat(2, axis=1)


# Kept apart from the networks, so that a fitted model can be copied even where an SDK's kernel cannot.
@lru_cache(maxsize=32)
def _engine(network: Network) -> Engine:
    with unrecorded(compiling=True):
        return network.execution.engine(network.graph())


@lru_cache(maxsize=32)
def _stepwise_engine(network: Network) -> StepwiseEngine:
    with unrecorded(compiling=True):
        return network.execution.stepwise_engine(network.graph())
