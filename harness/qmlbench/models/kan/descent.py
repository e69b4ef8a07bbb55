"""Gradient descent on the same network, with real control points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from qmlbench.backends.ledger import charge
from qmlbench.models.kan.gradients import OPTIMISERS, take_steps
from qmlbench.models.kan.network import BezierNetwork, to_powers
from qmlbench.models.kan.objective import Objective
from qmlbench.records.base import Array

_FIRST_CHECK = 8  # steps; later checks come each time the steps have grown by a quarter
_PATIENCE = 6  # checks without a gain, over which the steps grow about fourfold
_GAIN = 1e-3


@dataclass(frozen=True, kw_only=True)
class Minibatches:
    """Rows are drawn in proportion to their weight, so the cost of a step does not depend on their number."""

    inputs: Array
    targets: Array
    size: int
    stops: list[int]  # where each stretch of equally weighted rows ends
    weights: list[float]  # of a row in each stretch

    def pick(self, steps: int, rng: np.random.Generator) -> Array:
        if len(set(self.weights)) == 1:
            return rng.integers(self.stops[-1], size=(steps, self.size))
        edges = [0, *self.stops]
        mass = np.cumsum([0.0, *np.diff(edges) * self.weights])
        places = np.interp(rng.random((steps, self.size)) * mass[-1], mass, edges)
        return np.minimum(places.astype(np.int64), edges[-1] - 1)


def initial_points(network: BezierNetwork, rng: np.random.Generator) -> Array:
    """Small random curves that put every node near the middle of [0, 1]."""
    fan_in = np.bincount([edge.target for edge in network.edges])
    share = np.array([1 / fan_in[edge.target] for edge in network.edges for _ in range(edge.degree + 1)])
    return rng.normal(0.5 * share, 0.2 * np.sqrt(share))


def descend(
    network: BezierNetwork,
    data: Minibatches | Objective,
    start: Array,
    *,
    optimiser: str,
    rate: float,
    max_steps: int,
    validation_loss: Callable[[Array], float],
    rng: np.random.Generator,
) -> Iterator[tuple[int, Array]]:
    """Yields (steps, points) at each check. The last has the points that were best on validation."""
    state = np.zeros((4, len(start) + 1))
    state[0, :-1], state[0, -1] = start, 1.0
    arguments = kernel_arguments(network, data)
    done, stale, best, best_loss = 0, 0, start, np.inf
    while done < max_steps and stale < _PATIENCE:
        charge()
        steps = min(max(_FIRST_CHECK, done // 4), max_steps - done)
        picks = data.pick(steps, rng) if isinstance(data, Minibatches) else np.empty((steps, 0), np.int64)
        take_steps(OPTIMISERS.index(optimiser), float(rate), done, state, picks, *arguments)
        done, points = done + steps, state[0, :-1].copy()
        if not np.abs(points).max() < 1e6:  # diverged
            break
        yield done, points
        loss = validation_loss(points)
        stale = 0 if loss < best_loss * (1 - _GAIN) else stale + 1
        if loss < best_loss:
            best, best_loss = points, loss
    yield done, best


def kernel_arguments(
    network: BezierNetwork, data: Minibatches | Objective
) -> tuple[tuple[Array, Array, Array, Array, Array], tuple[Array, Array, Array]]:
    """What `take_steps` needs for rows and for moments; the one not in use is empty."""
    table, cube, indices = np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0), np.int64)
    if isinstance(data, Objective):
        return (indices, cube, table, table, cube), (data.matrix, data.factors, np.empty(len(data.matrix)))
    bases = np.zeros((max(network.degrees) + 1,) * 3)
    for degree in set(network.degrees):
        bases[degree, : degree + 1, : degree + 1] = to_powers(degree)
    space = np.empty((3, sum(network.shape), data.size))
    edges = np.array(network.edges, dtype=np.int64)
    return (edges, bases, data.inputs, data.targets, space), (table, indices, np.empty(0))
