"""Generated regression problems: the three functions of Troy (arXiv 2407.16020), on the unit square."""

from collections.abc import Callable
from functools import partial

import numpy as np

from qmlbench.data.dataset import Dataset
from qmlbench.records.base import Array

MAX_ROWS = 100_000_000
_FORMULAS: dict[str, tuple[str, Callable[[Array, Array], Array]]] = {
    "r1": ("3x / (exp(y) + exp(-y))", lambda x, y: 1.5 * x / np.cosh(y)),
    "r2": ("sqrt(3 / (4 pi)) cos(pi x) + 0.5", lambda x, y: np.sqrt(0.75 / np.pi) * np.cos(np.pi * x) + 0.5),
    "r3": ("2 sqrt(1 + x^2 + y^2)", lambda x, y: 2 * np.sqrt(1 + x * x + y * y)),
}


def _sampled(
    name: str, seed: int, *, rows: int = 5000, noise: float = 0.0, grid: int | None = None
) -> Dataset:
    """Uniform rows or, with `grid`, a square grid of that many points a side, edges included."""
    count = rows if grid is None else grid * grid
    if not 1 <= count <= MAX_ROWS or noise < 0:
        raise ValueError(f"it takes 1 to {MAX_ROWS:,} rows, and noise that is not negative")
    rng = np.random.default_rng(seed)
    if grid is None:
        features = rng.random((rows, 2))
    else:
        features = np.dstack(np.meshgrid(*[np.linspace(0, 1, grid)] * 2)).reshape(-1, 2)
    text, formula = _FORMULAS[name]
    target = formula(features[:, 0], features[:, 1])
    return Dataset(
        name=name,
        features=features,
        target=target + rng.normal(0, noise, count) if noise else target,
        feature_names=("x", "y"),
        source=f"Generated: {text}, as in Troy, arXiv 2407.16020",
        generated=True,
    )


def _source(name: str) -> Callable[..., Dataset]:
    make = partial(_sampled, name)
    make.__doc__ = f"Regression: {_FORMULAS[name][0]} on the unit square."  # which `qmlbench list` shows
    return make


SOURCES: dict[str, Callable[..., Dataset]] = {name: _source(name) for name in _FORMULAS}
