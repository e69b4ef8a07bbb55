"""Adam on minibatches, and the one-against-the-rest scheme for more than two classes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.backends.ledger import charge, unrecorded
from qmlbench.models.hybrid.networks import Network
from qmlbench.models.variational.descent import Descent, load_optimiser
from qmlbench.models.variational.kernels.adam import Adam
from qmlbench.records.base import Array

JUDGED_ROWS = 1000
MOMENTUM, MEMORY = 0.8, 0.99
FLOOR = 1e-5  # far above rounding error, which Adam would otherwise scale up into whole steps


def output_count(classes: int) -> int:
    """Two classes need one network, and more need one each."""
    return 1 if classes == 2 else classes


def class_targets(labels: Array, classes: int) -> Array:
    """(networks, rows) of 0 and 1."""
    return labels == np.arange(classes - output_count(classes), classes)[:, None]


def probabilities_of(outputs: Array) -> Array:
    """(rows, classes) from the (networks, rows) outputs."""
    if len(outputs) == 1:
        return np.column_stack([1 - outputs[0], outputs[0]])
    positive = np.maximum(outputs.T, np.finfo(float).tiny)
    return positive / positive.sum(axis=1, keepdims=True)


def scaled_penalty(strength: float, inputs: Array) -> float:
    """A prior that keeps the encoder's sums of order 1: more features need more of it, and more rows less."""
    return strength * inputs.shape[1] / len(inputs)


def some_rows(rows: int, rng: np.random.Generator) -> Array:
    """All rows, or enough of them to compare losses by, so that a long table adds no circuits."""
    return np.sort(rng.choice(rows, min(rows, JUDGED_ROWS), replace=False))


def descend(
    network: Network,
    inputs: Array,
    targets: Array,
    *,
    rates: ArrayLike,
    penalties: ArrayLike,
    steps: int,
    batch_size: int,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """Train a set of networks for each (rate, penalty).

    Yields parameters, (sets, networks, size), at the start and after each step.
    The rate falls to zero along a half cosine, so that the last step is also the one to keep.
    """
    rate, penalty = (np.repeat(each, len(targets))[:, None] for each in np.broadcast_arrays(rates, penalties))
    decay, target_of_copy = 2 * penalty * network.penalised, np.arange(len(rate))[:, None] % len(targets)
    rate = rate * network.pace
    # With a stream of their own for shots and SPSA, all gradient methods see the same start and batches.
    data_rng, circuit_rng = rng.spawn(2)
    parameters = network.initial(len(rate), data_rng)
    share = (targets.sum(axis=1) + 0.5) / (len(inputs) + 1)
    parameters[:, -1:] = np.log(share / (1 - share))[target_of_copy]
    optimiser = Adam(momentum=MOMENTUM, memory=MEMORY, floor=FLOOR, fade_steps=int(steps))
    descent = Descent(parameters.ravel(), optimiser, rate.ravel(), decay.ravel())
    with unrecorded(compiling=True):
        load_optimiser()
    batches = _batches(len(inputs), batch_size, data_rng)
    yield parameters.reshape(-1, len(targets), network.size)
    for _ in range(steps):
        charge()
        rows = next(batches)
        result = network.backward(parameters, inputs[rows], targets[target_of_copy, rows], circuit_rng)
        descent.take_step(result.loss.sum(), result.gradient.ravel())
        parameters = descent.weights.reshape(parameters.shape).copy()
        yield parameters.reshape(-1, len(targets), network.size)


def _batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Batches of one size, reshuffled whenever too few rows remain."""
    size = min(size, rows)
    while True:
        yield from rng.permutation(rows)[: rows // size * size].reshape(-1, size)
