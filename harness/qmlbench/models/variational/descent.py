"""Weights under Adam."""

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.models.variational.kernels import adam
from qmlbench.models.variational.kernels.adam import Adam
from qmlbench.records.base import Array


class Descent:
    """A vector of weights, the optimiser's state, and the loss of each step so far.

    `rate` is the learning rate, and `decay` the factor on a weight that is added to its gradient. Each is
    a number, or has one for each weight.
    """

    def __init__(self, weights: Array, optimiser: Adam, rate: ArrayLike, decay: ArrayLike = 0.0) -> None:
        self.optimiser = optimiser
        self.state = np.zeros((adam.STATE_ROWS, len(weights)))
        self.state[adam.WEIGHTS], self.state[adam.RATE], self.state[adam.DECAY] = weights, rate, decay
        self.losses = np.empty(0)  # of each step's batch, before the step; then room for more
        self.steps, self.status = 0, adam.RUNNING

    @property
    def weights(self) -> Array:
        return self.state[adam.WEIGHTS]

    def make_room(self, steps: int) -> None:
        """For the losses of so many more steps."""
        if self.steps + steps > len(self.losses):
            self.losses = np.resize(self.losses, 2 * (self.steps + steps))

    def take_step(self, loss: float, gradient: ArrayLike) -> None:
        self.make_room(1)
        self.losses[self.steps], self.state[adam.GRADIENT] = loss, gradient
        self.status = adam.update(self.optimiser, self.state, self.losses, self.steps)
        self.steps += 1


def load_optimiser() -> None:
    """Compile the kernel of `Descent.take_step`, or read it from the cache."""
    Descent(np.zeros(1), Adam(), rate=0.0).take_step(0.0, 0.0)
