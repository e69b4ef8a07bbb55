"""Which examples each training step sees. A step's draws do not depend on how many are drawn at once."""

import numpy as np

from qmlbench.models.variational.training import Batches
from qmlbench.records.base import Array


def random_rows(rows: int, size: int, rng: np.random.Generator) -> Batches:
    """Rows drawn with replacement."""
    return lambda steps: _below(rows, rng.random((steps, size, 1)))


def given_batches(batches: Array) -> Batches:
    """These, (steps, examples, members), each once."""
    drawn = 0

    def draw(steps: int) -> Array:
        nonlocal drawn
        drawn += steps
        return batches[drawn - steps : drawn]

    return draw


def random_pairs(labels: Array, size: int, rng: np.random.Generator) -> Batches:
    """Pairs of rows, alternately of two classes and of one. Every class is equally likely."""
    by_class, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts, differs = np.cumsum(counts) - counts, np.arange(size) % 2 == 0

    def draw(steps: int) -> Array:
        draws = rng.random((steps, size, 4))
        first = _below(len(counts), draws[..., 0])
        second = (first + differs * (1 + _below(len(counts) - 1, draws[..., 1]))) % len(counts)
        classes = np.stack([first, second], axis=-1)
        return by_class[starts[classes] + _below(counts[classes], draws[..., 2:])]

    return draw


def _below(limit: int | Array, fractions: Array) -> Array:
    return (fractions * limit).astype(np.int64)
