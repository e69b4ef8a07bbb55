"""Columns cut into bins, and fitted trees as flat arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from qmlbench.backends.threads import in_parallel
from qmlbench.errors import InputError
from qmlbench.models.classical.growing import BINS, LEAF, NODE, RESOLUTION, Bins, add_leaf_values
from qmlbench.records.base import Array

_FIELDS = ("threshold", "feature", "left", "rows")
_ROWS_PER_BLOCK = 4096  # a block of rows stays in the cache while every tree reads it


def binned(X: Array) -> Bins:
    """Give each distinct value of a column its own bin or, if the bins are too few, share them by rank."""
    rows, features = X.shape
    bins = Bins(np.empty((features, rows), np.uint8), np.zeros((features, BINS)), np.zeros((features, BINS)))
    for feature, column in enumerate(X.T):
        ordered = np.sort(column)
        # Values that differ only by rounding count as one.
        starts = 1 + np.flatnonzero(np.diff(ordered) > 1e-13 * np.abs(ordered[1:]))
        if len(starts) >= BINS:
            # Ranks among rows and among distinct values count equally, or one very common value
            # would leave the others few bins.
            rank = (starts / rows + np.arange(len(starts)) / len(starts)) / 2
            starts = starts[np.flatnonzero(np.diff(np.floor(rank * BINS), prepend=0))]
        bins.codes[feature] = np.searchsorted(ordered[starts], column, side="right")
        bins.lowest[feature, 1 : len(starts) + 1] = ordered[starts]
        bins.highest[feature, : len(starts)] = ordered[starts - 1]
    return bins


def rounded(values: Array) -> Array:
    """The nearest multiples of `RESOLUTION`, whose sums are exact."""
    return np.rint(values / RESOLUTION) * RESOLUTION


@dataclass(frozen=True)
class Trees:
    """Trees laid end to end: `nodes` of dtype `NODE`, their `values` (nodes, outputs), and the `roots`."""

    nodes: Array
    values: Array
    roots: Array

    @classmethod
    def empty(cls, trees: int, nodes_per_tree: int, outputs: int) -> Self:
        nodes = trees * nodes_per_tree
        return cls(np.empty(nodes, NODE), np.empty((nodes, outputs)), np.empty(trees, np.int64))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        sizes = [len(part.nodes) for part in parts]
        offsets = np.cumsum([0, *sizes[:-1]])
        nodes = np.concatenate([part.nodes for part in parts], dtype=NODE)
        nodes["left"] += np.repeat(offsets, sizes) * (nodes["feature"] != LEAF)
        roots = np.concatenate([part.roots + offset for part, offset in zip(parts, offsets, strict=True)])
        return cls(nodes, np.concatenate([part.values for part in parts]), roots)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        nodes = np.empty(len(arrays["node_values"]), NODE)
        for field in _FIELDS:
            nodes[field] = arrays[f"node_{field}"]
        roots, splits = np.array(arrays["roots"], np.int64), np.flatnonzero(nodes["feature"] != LEAF)
        left, feature = nodes["left"][splits], nodes["feature"][splits]
        # The compiled loops check no index.
        sound = (splits < left) & (left < len(nodes) - 1) & (feature >= 0) & (feature < arrays["features"])
        if not (sound.all() and ((roots >= 0) & (roots < len(nodes))).all()):
            raise InputError("The stored trees are damaged.")
        return cls(nodes, np.array(arrays["node_values"], float), roots)

    def to_arrays(self) -> dict[str, Array]:
        fields = {f"node_{field}": self.nodes[field].copy() for field in _FIELDS}
        return fields | {"node_values": self.values, "roots": self.roots}

    def trimmed(self, nodes: int) -> Self:
        """A copy without the unused room after the first `nodes` nodes."""
        return type(self)(self.nodes[:nodes].copy(), self.values[:nodes].copy(), self.roots)

    def first(self, trees: int) -> Self:
        end = self.roots[trees] if trees < len(self.roots) else len(self.nodes)
        return type(self)(self.nodes[:end], self.values[:end], self.roots[:trees])

    def pruned(self, min_split_rows: int) -> Self:
        """The trees as they would be had no node of fewer rows been split."""
        splits = (self.nodes["feature"] != LEAF) & (self.nodes["rows"] >= min_split_rows)
        children = self.nodes["left"][splits]
        kept = np.zeros(len(self.nodes), bool)
        kept[self.roots] = kept[children] = kept[children + 1] = True
        new_place = np.cumsum(kept) - 1
        nodes, splits = self.nodes.compress(kept), splits[kept]
        nodes["feature"] = np.where(splits, nodes["feature"], LEAF)
        nodes["left"] = np.where(splits, new_place[nodes["left"]], 0)
        nodes["threshold"] = np.where(splits, nodes["threshold"], 0)
        return type(self)(nodes, self.values.compress(kept, axis=0), new_place[self.roots])

    def sum(self, X: Array) -> Array:
        """The leaves' values added over the trees, with shape (rows, outputs)."""
        sums = np.zeros((len(X), self.values.shape[1]))

        def add(first_block: int, end_block: int) -> None:
            for block in range(first_block, end_block):
                rows = slice(block * _ROWS_PER_BLOCK, (block + 1) * _ROWS_PER_BLOCK)
                add_leaf_values(X[rows], self.nodes, self.values, self.roots, sums[rows])

        in_parallel(add, -(-len(X) // _ROWS_PER_BLOCK))
        return sums
