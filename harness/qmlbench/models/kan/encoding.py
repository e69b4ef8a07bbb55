"""Control points as sums of binary variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from qmlbench.errors import InputError
from qmlbench.models.kan.network import BezierNetwork, is_whole, per_edge
from qmlbench.records.base import Array

MAX_BITS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Encoding:
    """P = step * sum_l 2^l q_l, or step * sum_l 2^l (q+_l - q-_l) if signed, with step = bound / 2^bits."""

    owners: Array  # the control point of each variable, in order
    weights: Array  # what each variable adds to it
    steps: Array  # of each control point, as are the next two
    lowest: Array
    highest: Array

    @classmethod
    def of(
        cls,
        network: BezierNetwork,
        bits: int | Sequence[int] | None = None,
        bound: float | Sequence[float] | None = None,
        signed: bool | Sequence[bool] = True,
    ) -> Self:
        """The defaults suit a standardised target, and are coarser where bits multiply into auxiliaries."""
        default_bits, default_bound = (6, 8.0) if network.is_linear else (3, 2.0)
        widths = per_edge(network.shape, "bits", default_bits if bits is None else bits)
        bounds = per_edge(network.shape, "bound", default_bound if bound is None else bound)
        if not all(is_whole(width, 1, MAX_BITS) for width in widths):
            raise InputError(f"bits must be whole numbers from 1 to {MAX_BITS}, not {bits!r}.")
        if not all(isinstance(size, Real) and 0 < float(size) < np.inf for size in bounds):
            raise InputError(f"bound must be positive, not {bound!r}.")
        points = np.add(network.degrees, 1)
        width, size = np.repeat(widths, points), np.repeat(bounds, points)
        both_signs = np.repeat(per_edge(network.shape, "signed", signed), points).astype(bool)
        counts, steps = width * (1 + both_signs), size / 2.0**width
        owners = np.repeat(np.arange(len(counts)), counts)
        negative, level = np.divmod(
            np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners], width[owners]
        )
        return cls(
            owners=owners,
            weights=steps[owners] * 2.0**level * (1 - 2 * negative),
            steps=steps,
            lowest=(steps - size) * both_signs,
            highest=size - steps,
        )

    @property
    def counts(self) -> Array:
        """Variables of each control point."""
        return np.bincount(self.owners)

    def decode(self, states: Array) -> Array:
        """(reads, points) from (reads, variables); auxiliaries after the logical variables are ignored."""
        starts = np.searchsorted(self.owners, np.arange(len(self.steps)))
        return np.add.reduceat(states[:, : len(self.weights)] * self.weights, starts, axis=1)
