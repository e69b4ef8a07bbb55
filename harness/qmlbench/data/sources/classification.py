"""Generated classification problems, each with two classes of equal size."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.errors import InputError
from qmlbench.records.base import Array

_BOWLES = "after Bowles, Ahmed and Schuld, arXiv:2403.07059"
_MAX_DRAWS = 200  # batches of candidate rows, before a margin counts as too wide


def circles(seed: int, *, rows: int = 200, noise: float = 0.1, factor: float = 0.5) -> Dataset:
    """Noisy points on a circle, and on a smaller one inside it."""
    from sklearn.datasets import make_circles

    features, target = make_circles(rows, noise=noise, factor=factor, random_state=seed)
    return _generated("circles", features, target, "by scikit-learn's make_circles")


def moons(seed: int, *, rows: int = 200, noise: float = 0.1) -> Dataset:
    """Noisy points on two interleaved half circles."""
    from sklearn.datasets import make_moons

    features, target = make_moons(rows, noise=noise, random_state=seed)
    return _generated("moons", features, target, "by scikit-learn's make_moons")


def linearly_separable(seed: int, *, rows: int = 200, features: int = 4, margin: float = 0.02) -> Dataset:
    """Uniform on [-1, 1]^features, labelled by the sign of their mean, which exceeds `margin` in size."""
    rng = np.random.default_rng(seed)
    points, target = _beyond_margin(
        lambda count: rng.uniform(-1, 1, (count, features)), lambda x: x.mean(axis=1), rows, margin
    )
    return _generated("linearly-separable", points, target, _BOWLES)


def hidden_manifold(
    seed: int, *, rows: int = 200, features: int = 4, manifold: int = 3, task: int = 0
) -> Dataset:
    """Gaussian points on a hidden space, labelled there by a random network and seen through a tanh layer."""
    of_task, rng = _streams(task, seed)
    embedding, biases = of_task.normal(size=(manifold, features)), of_task.uniform(-1, 1, features)
    hidden_weights, output_weights = of_task.normal(size=(manifold, manifold)), of_task.normal(size=manifold)
    # The network is an odd function, so zero is the median of its output.
    hidden, target = _beyond_margin(
        lambda count: rng.normal(size=(count, manifold)),
        lambda points: np.tanh(points @ hidden_weights) @ output_weights,
        rows,
        margin=0.0,
    )
    points = np.tanh(hidden @ embedding / np.sqrt(manifold) - biases)
    return _generated("hidden-manifold", points, target, _BOWLES)


def two_curves(
    seed: int,
    *,
    rows: int = 200,
    features: int = 4,
    degree: int = 5,
    offset: float = 0.1,
    noise: float = 0.01,
    task: int = 0,
) -> Dataset:
    """Noisy points on a random Fourier curve, and on a copy of it moved by `offset` along every axis."""
    of_task, rng = _streams(task, seed)
    coefficients = of_task.uniform(size=(2 * (degree + 1), features))
    phases = np.pi * np.outer(rng.uniform(size=rows), np.arange(degree + 1))
    curve = np.hstack([np.cos(phases), np.sin(phases)]) @ coefficients / np.linalg.norm(coefficients)
    target = np.arange(rows) % 2
    points = curve + offset * target[:, None] + rng.normal(0, noise, curve.shape)
    return _generated("two-curves", points, target, _BOWLES)


def positive_control(
    seed: int, *, rows: int = 300, features: int = 3, margin: float = 0.3, task: int = 0
) -> Dataset:
    """Uniform on [0, 2 pi]^features, labelled by the parity after the `zz` map and a random unitary.

    The classes are linearly separable in that map's feature space, as long as the rows are not rescaled.
    """
    if not 1 <= features <= 6:
        raise InputError(f"features must be from 1 to 6, not {features}.")
    of_task, rng = _streams(task, seed)
    size = 2**features
    spins = 1 - 2 * (np.arange(size)[:, None] >> np.arange(features)[::-1] & 1)
    hadamard = np.prod(np.maximum(spins[:, None], spins[None]), axis=2) / np.sqrt(size)
    # The phases that QR leaves open scale whole columns, and so cancel in the observable.
    unitary = np.linalg.qr(of_task.normal(size=(size, size)) + 1j * of_task.normal(size=(size, size))).Q

    def parity(x: Array) -> Array:
        angles = x @ spins.T
        for i, j in combinations(range(features), 2):
            angles += np.outer((np.pi - x[:, i]) * (np.pi - x[:, j]), spins[:, i] * spins[:, j])
        phases = np.exp(-1j * angles)
        states = (phases / np.sqrt(size)) @ hadamard * phases
        return np.abs(states @ unitary) ** 2 @ spins.prod(axis=1)

    points, target = _beyond_margin(
        lambda count: rng.uniform(0, 2 * np.pi, (count, features)), parity, rows, margin
    )
    return _generated("positive-control", points, target, "after Havlicek and others (2018)")


def pure_noise(seed: int, *, rows: int = 200, features: int = 4) -> Dataset:
    """Labels that have nothing to do with the features, so that no method can be better than another."""
    points = np.random.default_rng(seed).uniform(-1, 1, (rows, features))
    return _generated("noise", points, np.arange(rows) % 2, "with labels independent of the features")


def _streams(task: int, seed: int) -> tuple[np.random.Generator, np.random.Generator]:
    """One for the network, curve or unitary, and one for the rows. They differ even if the numbers do not."""
    return np.random.default_rng(task), np.random.default_rng([seed, 1])


def _beyond_margin(
    draw: Callable[[int], Array], score: Callable[[Array], Array], rows: int, margin: float
) -> tuple[Array, Array]:
    """Rows whose score is below -margin and above margin, in turn."""
    below: list[Array] = []
    above: list[Array] = []
    for _ in range(_MAX_DRAWS):
        batch = draw(max(rows, 1000))
        scores = score(batch)
        below.append(batch[scores < -margin])
        above.append(batch[scores > margin])
        half = (rows + 1) // 2
        if min(sum(map(len, below)), sum(map(len, above))) >= half:
            pairs = np.stack([np.vstack(below)[:half], np.vstack(above)[:half]], axis=1)
            return pairs.reshape(2 * half, -1)[:rows], np.arange(rows) % 2
    raise InputError(f"almost no rows lie beyond a margin of {margin}.")


def _generated(name: str, features: Array, target: Array, how: str) -> Dataset:
    if len(features) < 2 or not features.shape[1]:
        raise InputError(f"{len(features)} rows of {features.shape[1]} features are too few.")
    return Dataset(
        name=name,
        features=features,
        target=target.astype(np.int64),
        feature_names=tuple(f"x{index}" for index in range(features.shape[1])),
        classes=("0", "1"),
        source=f"Generated {how}.",
        generated=True,
    )


SOURCES: dict[str, Callable[..., Dataset]] = {
    "circles": circles,
    "moons": moons,
    "linearly-separable": linearly_separable,
    "hidden-manifold": hidden_manifold,
    "two-curves": two_curves,
    "positive-control": positive_control,
    "noise": pure_noise,
}
