"""The shape of a network, and its output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from math import comb
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial import polynomial

from qmlbench.errors import InputError
from qmlbench.records.base import Array

MAX_DEGREE = 16  # beyond it, sums of monomials lose too many digits
MAX_EDGES = 100_000


class Edge(NamedTuple):
    source: int  # nodes are numbered through all layers, inputs first
    target: int
    degree: int
    first: int  # the index of its first control point


@dataclass(frozen=True)
class BezierNetwork:
    """Each node sums B(t) = sum_i C(n, i) (1 - t)^(n - i) t^i P_i over the nodes t of the layer before.

    Edges are listed by layer, then target, then source. Hidden values are not clipped: curves extrapolate.
    """

    shape: tuple[int, ...]
    degrees: tuple[int, ...]  # of each edge

    @classmethod
    def of(cls, shape: Sequence[int], degree: int | Sequence[int]) -> Self:
        if np.ndim(shape) != 1 or len(shape) < 2 or not all(is_whole(width, 1, MAX_EDGES) for width in shape):
            raise InputError(f"shape must give two or more positive layer widths, not {shape!r}.")
        widths = tuple(int(width) for width in shape)
        if sum(left * right for left, right in pairwise(widths)) > MAX_EDGES:
            raise InputError(f"shape {widths} has more than {MAX_EDGES:,} edges.")
        degrees = per_edge(widths, "degree", degree)
        if not all(is_whole(value, 1, MAX_DEGREE) for value in degrees):
            raise InputError(f"degree must be whole numbers from 1 to {MAX_DEGREE}, not {degree!r}.")
        return cls(widths, tuple(int(value) for value in degrees))

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        edges: list[Edge] = []
        node = point = 0
        for left, right in pairwise(self.shape):
            for target in range(node + left, node + left + right):
                for source in range(node, node + left):
                    edges.append(Edge(source, target, self.degrees[len(edges)], point))
                    point += edges[-1].degree + 1
            node += left
        return tuple(edges)

    @property
    def point_count(self) -> int:
        return sum(self.degrees) + len(self.degrees)

    @property
    def is_linear(self) -> bool:
        """Whether the output is linear in the control points."""
        return len(self.shape) == 2

    def forward(self, points: Array, inputs: Array) -> Array:
        """(rows, outputs), for (rows, inputs) that are scaled to [0, 1]."""
        nodes = np.zeros((sum(self.shape), len(inputs)))
        nodes[: self.shape[0]] = inputs.T
        for edge in self.edges:
            powers = to_powers(edge.degree) @ points[edge.first : edge.first + edge.degree + 1]
            centred, value = 2 * nodes[edge.source] - 1, powers[-1]
            for coefficient in powers[-2::-1]:
                value = value * centred + coefficient
            nodes[edge.target] += value
        return nodes[-self.shape[-1] :].T


@cache
def to_powers(degree: int) -> Array:
    """The matrix from control points to coefficients of u^k. Centring, u = 2t - 1, keeps those small."""
    curves = (
        comb(degree, i) * polynomial.polyfromroots([1] * (degree - i) + [-1] * i) * (-1) ** (degree - i)
        for i in range(degree + 1)
    )
    return np.column_stack(list(curves)) / 2**degree


def per_edge(shape: Sequence[int], name: str, setting: Any) -> list[Any]:
    """Spread a setting that is given once, for each layer of edges, or for each edge."""
    counts = [left * right for left, right in pairwise(shape)]
    values = list(setting) if np.ndim(setting) else [setting] * len(counts)
    if len(values) == len(counts):
        return [value for value, count in zip(values, counts, strict=True) for _ in range(count)]
    if len(values) != sum(counts):
        raise InputError(
            f"{name} must be one value, one for each layer of edges ({len(counts)}) or one for each edge "
            f"({sum(counts)}) of shape {tuple(shape)}, not {setting!r}."
        )
    return values


def is_whole(value: object, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
