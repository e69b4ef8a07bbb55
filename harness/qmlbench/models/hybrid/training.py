"""What the variational trainer is given for these networks: starts, rates, penalties and batches."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice

import numpy as np
from numpy.typing import ArrayLike

from qmlbench.errors import InputError
from qmlbench.models.hybrid.networks import Network
from qmlbench.models.variational.batches import given_batches
from qmlbench.models.variational.kernels.adam import DIVERGED, Adam
from qmlbench.models.variational.training import Fit, train
from qmlbench.records.base import Array

JUDGED_ROWS = 1000
MOMENTUM, MEMORY = 0.8, 0.99
FLOOR = 1e-5  # far above rounding error, which Adam would otherwise scale up into whole steps
_ROWS_DRAWN_AT_ONCE = 1 << 16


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
    stops: Iterable[int] = (),
) -> Iterator[tuple[int, Array]]:
    """Train a set of networks for each (rate, penalty).

    Yields the step and the parameters, (sets, networks, size), at the start, at `stops` and at the end.
    The rate falls to zero along a half cosine, so that the last step is also the one to keep.
    """
    rate, penalty = (np.repeat(each, len(targets))[:, None] for each in np.broadcast_arrays(rates, penalties))
    # With a stream of their own for shots and SPSA, all gradient methods see the same start and batches.
    data_rng, circuit_rng = rng.spawn(2)
    parameters = network.initial(len(rate), data_rng)
    share = (targets.sum(axis=1) + 0.5) / (len(inputs) + 1)
    parameters[:, -1] = np.resize(np.log(share / (1 - share)), len(parameters))
    optimiser = Adam(momentum=MOMENTUM, memory=MEMORY, floor=FLOOR, fade_steps=int(steps))
    size, engine = min(batch_size, len(inputs)), network.engine
    settings = map(network.to_weights, (parameters, rate * network.pace, 2 * penalty * network.penalised))
    table, no_batches = _table(network, inputs), given_batches(np.empty(0))
    fits = [
        Fit(
            engine,
            table,
            weights,
            no_batches,
            batch_size=size,
            max_steps=0,
            rate=rates,
            decay=decays,
            optimiser=optimiser,
            seed=circuit_rng,
        )
        for weights, rates, decays in zip(*settings, strict=True)
    ]
    batches, step = _batches(len(inputs), size, data_rng), 0
    for stop in sorted({0, *stops, steps}):
        while step < stop:
            rows = np.array(list(islice(batches, min(stop - step, 1 + _ROWS_DRAWN_AT_ONCE // size))))
            by_sharer = targets[:, rows].reshape(-1, network.sharers, *rows.shape)
            target_rows = len(inputs) + np.einsum("vs...,s->v...", by_sharer, 1 + np.arange(network.sharers))
            _take_steps(fits, [np.stack([rows, each], axis=-1) for each in target_rows])
            step += len(rows)
        parameters = network.to_parameters(np.array([fit.weights for fit in fits]))
        yield step, parameters.reshape(-1, len(targets), network.size)


def _table(network: Network, inputs: Array) -> Array:
    """The inputs, then a row whose targets are all 0, and one for each sharer in which its target is 1."""
    rows, features = inputs.shape
    table = np.zeros((rows + 1 + network.sharers, features + network.sharers))
    table[:rows, :features], table[rows + 1 :, features:] = inputs, np.eye(network.sharers)
    return table


def _take_steps(fits: list[Fit], by_class: list[Array]) -> None:
    """The fits take the classes in turn. Each class has its batches, (steps, examples, 2)."""
    for fit, batches in zip(fits, cycle(by_class)):
        fit.batches, fit.max_steps = given_batches(batches), fit.steps + len(batches)
    train(fits)
    if any(fit.status == DIVERGED for fit in fits):
        raise InputError(
            "The loss or a weight became NaN or infinite. Scale the features, or lower the rate."
        )


def _batches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Batches of one size, reshuffled whenever too few rows remain."""
    while True:
        yield from rng.permutation(rows)[: rows // size * size].reshape(-1, size)
