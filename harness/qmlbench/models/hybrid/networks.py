"""Networks with one sigmoid output and the Brier loss, and their chain rule.

Parameters come as a table with a row for each of several copies of the network. Classes, restarts and
candidate settings are all such copies, so that one batch of circuits serves them together.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from qmlbench.backends.program import Seed
from qmlbench.models.hybrid.layer import QuantumLayer
from qmlbench.records.base import Array

BLOCK_ROWS = 1 << 15  # rows times copies in one forward pass


class Backward(NamedTuple):
    loss: Array  # (copies,)
    gradient: Array  # (copies, size)
    jacobian: Array  # the quantum layer's, by its inputs and weights; empty where there is none


class Network(ABC):
    """sigmoid(top(tanh(x @ W + b))). A copy's parameters are W (row-major), b, the top's, and the bias c."""

    features: int
    sharers = 1  # so many copies in a row hold one and the same encoder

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

    def forward(self, parameters: Array, inputs: Array, seed: Seed = None) -> dict[str, Array]:
        """Each layer's values, in order, as (copies, rows) or (copies, rows, width)."""
        hidden = self._hidden(parameters, inputs)
        layers = {"hidden": hidden, **self._top(parameters[:, self.encoder.stop :], hidden, seed)}
        return layers | {"output": expit(layers["logit"])}

    def outputs(self, parameters: Array, inputs: Array, seed: Seed = None) -> Array:
        """The last layer alone, (copies, rows), in bounded memory."""
        rng, step = np.random.default_rng(seed), max(1, BLOCK_ROWS // len(parameters))
        blocks = (inputs[start : start + step] for start in range(0, max(1, len(inputs)), step))
        return np.hstack([self.forward(parameters, block, rng)["output"] for block in blocks])

    def backward(self, parameters: Array, inputs: Array, targets: Array, seed: Seed = None) -> Backward:
        """The mean of (output - target)^2 and its gradient. Targets are (copies, rows) or (rows,)."""
        hidden = self._hidden(parameters, inputs)
        top = parameters[:, self.encoder.stop :]
        logit, by_hidden, by_top, jacobian = self._top_derivatives(top, hidden, seed)
        output = expit(logit)
        miss = output - targets
        by_logit = (2 / len(inputs)) * miss * output * (1 - output)
        by_affine = by_logit[:, :, None] * by_hidden * (1 - hidden * hidden)
        if self.sharers > 1:
            by_affine = by_affine.reshape(-1, self.sharers, *hidden.shape[1:]).sum(axis=1)
        parts = (
            (inputs.T @ by_affine).reshape(len(by_affine), -1).repeat(self.sharers, axis=0),
            by_affine.sum(axis=1).repeat(self.sharers, axis=0),
            (by_logit[:, None, :] @ by_top)[:, 0],
            by_logit.sum(axis=1, keepdims=True),
        )
        return Backward((miss * miss).sum(axis=1) / len(inputs), np.concatenate(parts, axis=1), jacobian)

    def _hidden(self, parameters: Array, inputs: Array) -> Array:
        affine = parameters[:: self.sharers, self.encoder].reshape(-1, self.features + 1, self.width)
        return np.tanh(inputs @ affine[:, :-1] + affine[:, -1:]).repeat(self.sharers, axis=0)

    @abstractmethod
    def initial(self, copies: int, rng: np.random.Generator) -> Array:
        """Random parameters that suit standardised inputs."""

    @abstractmethod
    def _top(self, top: Array, hidden: Array, seed: Seed) -> dict[str, Array]:
        """The layers above `hidden`, ending with `logit`."""

    @abstractmethod
    def _top_derivatives(self, top: Array, hidden: Array, seed: Seed) -> tuple[Array, ...]:
        """The logit, its derivatives by `hidden` and by `top` without the bias, and the layer's Jacobian."""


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

    def angles(self, parameters: Array, inputs: Array) -> Array:
        """The rows that the quantum layer runs, copy by copy."""
        return self._angles(parameters[:, self.encoder.stop :], self._hidden(parameters, inputs))

    def _angles(self, top: Array, hidden: Array) -> Array:
        angles = np.empty((*hidden.shape[:2], self.width + self.layer.weight_count))
        angles[:, :, : self.width] = np.pi * hidden
        angles[:, :, self.width :] = top[:, None, :-2]
        return angles.reshape(-1, angles.shape[2])

    def _top(self, top: Array, hidden: Array, seed: Seed) -> dict[str, Array]:
        values = self.layer.values(self._angles(top, hidden), seed).reshape(hidden.shape[:2])
        return {"angle": np.pi * hidden, "expectation": values, "logit": top[:, -2:-1] * values + top[:, -1:]}

    def _top_derivatives(self, top: Array, hidden: Array, seed: Seed) -> tuple[Array, ...]:
        values, jacobian = self.layer.derivatives(self._angles(top, hidden), seed)
        values = values.reshape(hidden.shape[:2])
        by_angle = top[:, -2, None, None] * jacobian.reshape(*values.shape, -1)
        by_top = np.concatenate([by_angle[:, :, self.width :], values[:, :, None]], axis=2)
        return top[:, -2:-1] * values + top[:, -1:], np.pi * by_angle[:, :, : self.width], by_top, jacobian


@dataclass(frozen=True)
class TanhNetwork(Network):
    """The classical twin: the top is hidden @ v + c. Its outputs for several classes share a hidden layer."""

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

    def _top(self, top: Array, hidden: Array, seed: Seed) -> dict[str, Array]:
        return {"logit": (hidden @ top[:, :-1, None])[:, :, 0] + top[:, -1:]}

    def _top_derivatives(self, top: Array, hidden: Array, seed: Seed) -> tuple[Array, ...]:
        return self._top(top, hidden, seed)["logit"], top[:, None, :-1], hidden, np.empty(0)
