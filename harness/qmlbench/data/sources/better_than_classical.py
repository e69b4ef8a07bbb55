"""Three families of tables from Bowles, Ahmed and Schuld, "Better than classical?" (arXiv:2403.07059).

These are the study's very rows. It seeded NumPy's legacy generator once for each family, and drew the tables
of 2, 3, ... 20 features one after another, so a table is reached by drawing all the narrower ones first.
"""

from collections.abc import Callable

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.records.base import Array

ROWS, TEST_ROWS = 300, 60
FEATURES = range(2, 21)
_MANIFOLD, _DEGREE = 6, 5
_SOURCE = "Redrawn as in Bowles, Ahmed and Schuld, arXiv:2403.07059 (XanaduAI/qml-benchmarks, Apache-2.0)"


def linearly_separable(seed: int, *, features: int = 4) -> Dataset:
    """The table linearly_separable of "Better than classical?": 240 rows to train and 60 to test."""
    return _redrawn(_separable_rows, 42, features)


def hidden_manifold(seed: int, *, features: int = 4) -> Dataset:
    """The table hidden_manifold of "Better than classical?": 240 rows to train and 60 to test."""
    return _redrawn(_manifold_rows, 3, features)


def two_curves(seed: int, *, features: int = 4) -> Dataset:
    """The table two_curves of "Better than classical?": 240 rows to train and 60 to test."""
    return _redrawn(_curve_rows, 3, features)


def _separable_rows(rng: np.random.RandomState, features: int) -> tuple[Array, Array]:
    points = 2 * rng.rand(2 * ROWS, features) - 1
    kept = points[np.abs(points.sum(axis=1)) > 0.02 * features][:ROWS]
    return kept, kept.sum(axis=1) <= 0


def _manifold_rows(rng: np.random.RandomState, features: int) -> tuple[Array, Array]:
    embedding, hidden = rng.normal(size=(_MANIFOLD, features)), rng.normal(size=(ROWS, _MANIFOLD))
    biases = 2 * rng.rand(features) - 1
    inner, outer = rng.normal(size=(_MANIFOLD, _MANIFOLD)), rng.normal(size=_MANIFOLD)
    scores = np.tanh(hidden @ inner.T) @ outer
    return np.tanh(hidden @ embedding / np.sqrt(_MANIFOLD) - biases), scores >= np.median(scores)


def _curve_rows(rng: np.random.RandomState, features: int) -> tuple[Array, Array]:
    coefficients = rng.rand(features, _DEGREE + 1, 2)
    coefficients /= np.linalg.norm(coefficients)
    points = np.empty((ROWS, features))
    for row in range(ROWS):
        angles = np.pi * np.arange(_DEGREE + 1) * rng.rand()
        waves = np.column_stack([np.cos(angles), np.sin(angles)])
        waves[0] = 1.0
        points[row] = (coefficients * waves).sum(axis=(1, 2)) + rng.normal(0, 0.01, features)
    is_second = np.arange(ROWS) >= ROWS // 2
    points[is_second] += 0.1
    return (points - points.mean(axis=0)) / points.std(axis=0), is_second


def _redrawn(
    draw: Callable[[np.random.RandomState, int], tuple[Array, Array]], seed: int, features: int
) -> Dataset:
    if not isinstance(features, int) or features not in FEATURES:
        raise ValueError(f"the study has tables of {FEATURES[0]} to {FEATURES[-1]} features.")
    rng = np.random.RandomState(seed)
    for width in range(FEATURES[0], features + 1):
        points, is_positive = draw(rng, width)
        order = np.roll(rng.permutation(ROWS), -TEST_ROWS)  # its split gave the first of these to the test
    return Dataset(
        name="",
        features=points[order],
        target=is_positive[order].astype(np.int64),
        feature_names=tuple(f"x{index}" for index in range(features)),
        classes=("-1", "1"),
        source=_SOURCE,
        fixed_test_rows=TEST_ROWS,
    )


SOURCES = {
    "bowles-linearly-separable": linearly_separable,
    "bowles-hidden-manifold": hidden_manifold,
    "bowles-two-curves": two_curves,
}
