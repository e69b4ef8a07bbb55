"""Imputation, reduction and scaling, fitted on training rows and stored as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal, Self

import numpy as np

from qmlbench.records.base import Array

Scaling = tuple[float, float] | Literal["standard", "none"]


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """clip((filled - centre) @ axes * scale + shift, *bounds), where `axes` is empty without a reduction."""

    fill: Array
    centre: Array
    axes: Array
    scale: Array
    shift: Array
    bounds: Array

    @classmethod
    def fit(
        cls,
        train: Array,
        *,
        scaling: Scaling,
        max_features: int | None = None,
        clip: bool = False,
        keep_gaps: bool = False,
    ) -> Self:
        """Fill empty cells with medians, reduce by standardised PCA if too wide, then scale to a range."""
        empty = np.isnan(train)
        fill = np.zeros(train.shape[1])
        if empty.any():
            seen = ~empty.all(axis=0)
            fill[seen] = np.nanmedian(train[:, seen], axis=0)
        elif len(train):
            fill = np.median(train, axis=0)
        values = np.where(empty, fill, train)
        centre, axes = np.zeros(train.shape[1]), np.empty((0, 0))
        if max_features is not None and train.shape[1] > max_features:
            centre, axes = values.mean(axis=0), _principal_axes(values, empty, max_features)
            values = (values - centre) @ axes
        scale, shift, bounds = np.ones(values.shape[1]), np.zeros(values.shape[1]), [-np.inf, np.inf]
        if scaling == "standard":
            scale = _inverse_spread(values, values.std(axis=0))
            shift = -values.mean(axis=0) * scale
        elif scaling != "none":
            low, high = scaling
            scale = (high - low) * _inverse_spread(values, np.ptp(values, axis=0))
            shift = np.where(scale > 0, low - values.min(axis=0) * scale, (low + high) / 2)
            bounds = [low, high] if clip else bounds
        if keep_gaps:
            fill = np.full(len(fill), np.nan)
        return cls(fill=fill, centre=centre, axes=axes, scale=scale, shift=shift, bounds=np.array(bounds))

    def apply(self, features: Array) -> Array:
        return np.clip(self._unclipped(features), self.bounds[0], self.bounds[1])

    def clipped_rows(self, features: Array) -> int:
        """How many rows `apply` moves into the range, by more than rounding."""
        values = self._unclipped(features)
        return int(((values < self.bounds[0] - 1e-9) | (values > self.bounds[1] + 1e-9)).any(axis=1).sum())

    def _unclipped(self, features: Array) -> Array:
        values = np.where(np.isnan(features), self.fill, features)
        if self.axes.size:
            values = (values - self.centre) @ self.axes
        return values * self.scale + self.shift

    def to_arrays(self) -> dict[str, Array]:
        return {f"preparation_{item.name}": getattr(self, item.name) for item in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(**{item.name: arrays[f"preparation_{item.name}"] for item in fields(cls)})


def _inverse_spread(values: Array, spread: Array) -> Array:
    """Zero for a column that is constant but for rounding, so that it stays constant."""
    varies = spread > 1e-13 * np.abs(values).max(axis=0)
    return np.divide(1.0, spread, out=np.zeros(len(spread)), where=varies)


def _principal_axes(values: Array, empty: Array, count: int) -> Array:
    # A feature that marks a column's gaps gets the spread that it would have if half the cells were empty.
    # By its own spread, a few stray gaps would weigh as much as a whole column, and push one out.
    gaps = {column.tobytes() for column in empty.T if column.any()}
    marks_gaps = [(column == 1).tobytes() in gaps for column in values.T]
    weights = _inverse_spread(values, np.where(marks_gaps, 0.5, values.std(axis=0)))
    _, sizes, directions = np.linalg.svd((values - values.mean(axis=0)) * weights, full_matrices=False)
    axes = np.zeros((values.shape[1], count))
    # A direction without variance is arbitrary, and scaling would blow its rounding errors up.
    rank = min(count, int((sizes > 1e-10 * sizes[0]).sum()))
    axes[:, :rank] = directions[:rank].T
    # LAPACK may return either sign, and most feature maps are not symmetric.
    signs = np.where(np.sqrt(np.arange(2.0, len(axes) + 2)) @ axes < 0, -1.0, 1.0)
    return axes * signs * weights[:, None]
