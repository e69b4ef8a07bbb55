"""Fitted trees as flat arrays, and the loop that predicts from them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qmlbench.backends.jit import jit
from qmlbench.backends.threads import in_parallel
from qmlbench.errors import InputError
from qmlbench.records.base import Array

MAX_CATEGORIES = 255  # of one column, as in scikit-learn's boosting
NO_SETS = np.zeros((0, MAX_CATEGORIES), bool)
_ROWS_PER_BLOCK = 4096  # a block of rows stays in the cache while every tree reads it


class Trees(NamedTuple):
    """The splits and leaves of many trees. A root or a child is a split's place, or `~place` of a leaf.

    Leaves keep only their values that are not zero. Most have just one, however many classes there are.
    """

    roots: Array  # (trees,)
    feature: Array  # (splits,)
    threshold: Array  # (splits,): a value up to this goes left
    gaps_go_left: Array  # (splits,)
    category_set: Array  # (splits,): a row of `left_categories`, which replaces the threshold, or -1
    children: Array  # (splits, 2): left and right
    left_categories: Array  # (sets, MAX_CATEGORIES): whether each category goes left
    value_counts: Array  # (leaves,): how many of `values` belong to each leaf
    value_outputs: Array  # (values,): the output to which each value is added
    values: Array  # (values,)


def from_nodes(
    *,
    is_leaf: Array,
    feature: Array,
    threshold: Array,
    left: Array,
    right: Array,
    gaps_go_left: Array,
    values: Array,
    roots: Sequence[int] | Array = (0,),
    category_set: Array | None = None,
    left_categories: Array = NO_SETS,
    first_output: int = 0,
) -> Trees:
    """From arrays with an entry for each node, as libraries keep them. `values` is (nodes, outputs)."""
    splits, leaf_values = ~is_leaf, values[is_leaf]
    place = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(splits) - 1).astype(np.int32)
    leaves, outputs = np.nonzero(leaf_values)
    sets = np.full(len(is_leaf), -1) if category_set is None else category_set
    return Trees(
        roots=place[np.asarray(roots)],
        feature=feature[splits].astype(np.int32),
        threshold=threshold[splits].astype(np.float64),
        gaps_go_left=gaps_go_left[splits].astype(bool),
        category_set=sets[splits].astype(np.int32),
        children=np.column_stack([place[left[splits]], place[right[splits]]]),
        left_categories=left_categories,
        value_counts=np.bincount(leaves, minlength=len(leaf_values)).astype(np.int32),
        value_outputs=(first_output + outputs).astype(np.int32),
        values=leaf_values[leaves, outputs],
    )


def joined(parts: Sequence[Trees]) -> Trees:
    moved, splits, leaves, sets = [], 0, 0, 0
    for part in parts:
        moved.append(
            part._replace(
                roots=np.where(part.roots < 0, part.roots - leaves, part.roots + splits),
                children=np.where(part.children < 0, part.children - leaves, part.children + splits),
                category_set=np.where(part.category_set < 0, -1, part.category_set + sets),
            )
        )
        splits += len(part.feature)
        leaves += len(part.value_counts)
        sets += len(part.left_categories)
    return Trees(*map(np.concatenate, zip(*moved, strict=True)))


def from_arrays(arrays: Mapping[str, Array], features: int, outputs: int) -> Trees:
    """The trees whose `_asdict()` gave `arrays`, or those of a run that stored an entry for each node."""
    try:
        is_by_node = "node_values" in arrays
        trees = _from_stored_nodes(arrays) if is_by_node else Trees(*(arrays[name] for name in Trees._fields))
        is_sound = _is_sound(trees, features, outputs)
    except (IndexError, KeyError, ValueError):
        is_sound = False
    if not is_sound:
        raise InputError("The stored trees are damaged.")
    return trees


def leaf_sums(trees: Trees, X: Array, outputs: int) -> Array:
    """The values of the leaves that each row reaches, added over the trees, with shape (rows, outputs)."""
    sums = np.zeros((len(X), outputs))
    value_starts = np.concatenate([[0], np.cumsum(trees.value_counts)])

    def add(first_block: int, end_block: int) -> None:
        for block in range(first_block, end_block):
            rows = slice(block * _ROWS_PER_BLOCK, (block + 1) * _ROWS_PER_BLOCK)
            _add_leaf_values(X[rows], trees, value_starts, sums[rows])

    in_parallel(add, -(-len(X) // _ROWS_PER_BLOCK))
    return sums


def _from_stored_nodes(arrays: Mapping[str, Array]) -> Trees:
    """Formats 1 and 2 filled all gaps, and put each right child after its left one."""
    feature, left = arrays["node_feature"], arrays["node_left"]
    return from_nodes(
        is_leaf=feature == -1,
        feature=feature,
        threshold=arrays["node_threshold"],
        left=left,
        right=left + 1,
        gaps_go_left=np.ones(len(feature), bool),
        values=arrays["node_values"],
        roots=arrays["roots"],
    )


def _is_sound(trees: Trees, features: int, outputs: int) -> bool:
    """Whether every walk stays inside the arrays and ends. The compiled loop checks no index."""

    def lie_in(values: Array, low: int, end: int) -> bool:
        return bool(((low <= values) & (values < end)).all())

    splits, leaves = len(trees.feature), len(trees.value_counts)
    return (
        len(trees.threshold) == len(trees.gaps_go_left) == len(trees.category_set) == splits
        and trees.children.shape == (splits, 2)
        and trees.left_categories.shape[1:] == (MAX_CATEGORIES,)
        and len(trees.values) == len(trees.value_outputs) == trees.value_counts.sum()
        and lie_in(trees.roots, -leaves, splits)
        and lie_in(trees.children, -leaves, splits)
        and bool(((trees.children < 0) | (trees.children > np.arange(splits)[:, None])).all())
        and lie_in(trees.feature, 0, features)
        and lie_in(trees.category_set, -1, len(trees.left_categories))
        and lie_in(trees.value_counts, 0, outputs + 1)
        and lie_in(trees.value_outputs, 0, outputs)
    )


@jit()
def _add_leaf_values(X: Array, trees: Trees, value_starts: Array, sums: Array) -> None:
    for root in trees.roots:
        for row in range(len(X)):
            node = root
            while node >= 0:
                cell, category_set = X[row, trees.feature[node]], trees.category_set[node]
                if np.isnan(cell):
                    goes_left = trees.gaps_go_left[node]
                elif category_set >= 0 and 0 <= cell < MAX_CATEGORIES:
                    goes_left = trees.left_categories[category_set, int(cell)]
                else:
                    goes_left = cell <= trees.threshold[node]
                node = trees.children[node, 0 if goes_left else 1]
            for place in range(value_starts[~node], value_starts[~node + 1]):
                sums[row, trees.value_outputs[place]] += trees.values[place]
