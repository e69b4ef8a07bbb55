"""The compiled loops that grow and read histogram trees, for boosting and for forests.

A tree is fitted to `statistics` (rows, 1 + outputs): each row's weight, and then its weighted targets.
A leaf's value is its targets over its weight, and a split maximises the sum of targets² / weight over
the two sides. With bootstrap counts as weights that is the variance or Gini criterion of a forest. With
curvatures as weights and residuals as targets it is the Newton step of boosting.

Targets and weights are multiples of `RESOLUTION`, so their sums are exact. Equal gains are then equal
in every bit, and the same split wins whatever the machine's last digit of `exp`.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from qmlbench.backends.jit import jit
from qmlbench.records.base import Array

BINS = 256
RESOLUTION = 2.0**-24
LEAF = -1
# The right child follows the left one. `rows` counts the distinct training rows that reached the node.
NODE = np.dtype([("threshold", "f8"), ("feature", "i4"), ("left", "i4"), ("rows", "i4")], align=True)
# A little off the middle of a gap, or rounding would decide the side of a 2 between a 1 and a 3.
_PLACE_IN_GAP = 0.500001
# Without these types, Numba compiles `_grow` once more for each counter that starts as a literal zero.
_COUNTERS = {"free": types.int64, "sampled": types.int64}


class Bins(NamedTuple):
    """Each value's bin (features, rows), and each bin's lowest and highest value (features, BINS)."""

    codes: Array
    lowest: Array
    highest: Array


class Limits(NamedTuple):
    """How far a tree may grow. `l2` is added to each node's weight, which shrinks its value."""

    max_depth: int
    max_features: int
    min_split_rows: int
    min_leaf_weight: float
    l2: float


class Scratch(NamedTuple):
    """The working memory of one thread. The loops allocate nothing, so Numba counts no references in them."""

    statistics: Array
    order: Array  # the sampled rows, with those of each node side by side
    spare: Array
    pending: Array  # each node's first place in `order`, its depth and its seed
    candidates: Array  # the features, shuffled as a node draws them
    histogram: Array  # the statistics summed in each bin, left of the cut, and over the node
    occupied: Array  # a bit for each bin that has rows


def scratch(bins: Bins, outputs: int) -> Scratch:
    features, rows = bins.codes.shape
    return Scratch(
        statistics=np.zeros((rows, 1 + outputs)),
        order=np.zeros(rows, np.uint32),
        spare=np.zeros(rows, np.uint32),
        pending=np.zeros((2 * rows, 3), np.int64),
        candidates=np.zeros(features, np.uint32),
        histogram=np.zeros((BINS + 2, 1 + outputs)),
        occupied=np.zeros(BINS // 64, np.int64),
    )


@intrinsic
def _lowest_set_bit(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate


@jit(_nrt=False)
def _random(seed: int, draw: int) -> int:
    """Draw number `draw` of the SplitMix64 stream that starts at `seed`, as a non-negative integer."""
    bits = np.uint64(seed) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(33))  # type: ignore[return-value]


@jit(_nrt=False, forceinline=True)
def _best_cut(
    codes: Array,
    statistics: Array,
    rows: Array,
    total: Array,
    limits: Limits,
    histogram: Array,
    occupied: Array,
) -> tuple[float, int, int]:
    """The score of one feature's best cut, and the occupied bins on either side of it.

    `histogram` and `occupied` are zero before and after. The latter has a bit for each bin, so that a
    node of five rows visits five bins and not all of them.
    """
    width = statistics.shape[1]
    for row in rows:
        code = codes[row]
        occupied[code >> 6] |= 1 << (code & 63)
        histogram[code, 0] += statistics[row, 0]
        histogram[code, 1] += statistics[row, 1]
        if width > 2:  # kept apart, so that the usual single output runs without an inner loop
            for column in range(2, width):
                histogram[code, column] += statistics[row, column]

    best, below, above, previous = 0.0, -1, -1, -1
    weight = target = 0.0
    for word in range(len(occupied)):
        bits, occupied[word] = occupied[word], 0
        while bits:
            current = np.uint8(64 * word + _lowest_set_bit(bits))  # unsigned indices need no wrapping
            bits &= bits - 1
            left, right = target**2, (total[1] - target) ** 2
            if width > 2:
                for column in range(2, width):
                    so_far = histogram[BINS, column]
                    left += so_far**2
                    right += (total[column] - so_far) ** 2
                    histogram[BINS, column] += histogram[current, column]
                    histogram[current, column] = 0.0
            if min(weight, total[0] - weight) >= limits.min_leaf_weight:
                left_weight, right_weight = weight + limits.l2, total[0] - weight + limits.l2
                score = (left * right_weight + right * left_weight) / (left_weight * right_weight)
                if score > best:
                    best, below, above = score, previous, int(current)
            weight += histogram[current, 0]
            target += histogram[current, 1]
            histogram[current, 0] = histogram[current, 1] = 0.0
            previous = int(current)
    for column in range(2, width):
        histogram[BINS, column] = 0.0
    return best, below, above


@jit(_nrt=False, forceinline=True)
def _is_pure(statistics: Array, rows: Array) -> bool:
    first = rows[0]
    for row in rows:
        for column in range(1, statistics.shape[1]):
            if (
                statistics[row, column] * statistics[first, 0]
                != statistics[first, column] * statistics[row, 0]
            ):
                return False
    return True


@jit(_nrt=False)
def _grow(
    bins: Bins,
    memory: Scratch,
    sampled: int,
    limits: Limits,
    seed: int,
    nodes: Array,
    values: Array,
    root: int,
) -> int:
    """Write a tree of the first `sampled` rows of `memory.order` at `root`, and return the next free node."""
    statistics, order, spare, pending, candidates, histogram, occupied = memory
    features, width, total = len(candidates), statistics.shape[1], histogram[BINS + 1]
    # A node's seed depends on its path alone, so a tree that stops early is the top of one that goes on.
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, seed
    nodes[root]["rows"] = sampled
    node, free = root - 1, root + 1
    while node + 1 < free:
        node += 1
        start, depth, seed = pending[node - root, 0], pending[node - root, 1], pending[node - root, 2]
        rows = order[start : start + nodes[node]["rows"]]
        unsplit = 0.0
        for column in range(width):
            column_sum = 0.0
            for row in rows:
                column_sum += statistics[row, column]
            total[column] = column_sum
            if column:
                values[node, column - 1] = column_sum / (total[0] + limits.l2)
                unsplit += column_sum**2 / (total[0] + limits.l2)
        nodes[node]["feature"], nodes[node]["left"], nodes[node]["threshold"] = LEAF, 0, 0.0
        if depth == limits.max_depth or len(rows) < limits.min_split_rows or _is_pure(statistics, rows):
            continue

        best, chosen, below, above = unsplit * (1 + 1e-12), LEAF, 0, 0
        for feature in range(features):
            candidates[feature] = feature
        for tried in range(features):
            if tried >= limits.max_features and chosen != LEAF:
                break
            drawn = tried + (_random(seed, 2 + tried) * (features - tried) >> 31)
            feature, candidates[drawn] = candidates[drawn], candidates[tried]
            score, low, high = _best_cut(
                bins.codes[feature], statistics, rows, total, limits, histogram, occupied
            )
            if score > best:
                best, chosen, below, above = score, feature, low, high
        if chosen == LEAF:
            continue

        lefts = rights = 0
        for row in rows:  # written to both sides and kept on one: a branch here could not be predicted
            rows[lefts] = spare[rights] = row
            goes_left = bins.codes[chosen, row] <= below
            lefts += goes_left
            rights += 1 - goes_left
        for place in range(rights):
            rows[lefts + place] = spare[place]
        gap_start, gap_end = bins.highest[chosen, below], bins.lowest[chosen, above]
        nodes[node]["threshold"] = (1 - _PLACE_IN_GAP) * gap_start + _PLACE_IN_GAP * gap_end
        nodes[node]["feature"], nodes[node]["left"] = chosen, free
        for side in range(2):
            nodes[free]["rows"] = rights if side else lefts
            pending[free - root, 0], pending[free - root, 1] = start + side * lefts, depth + 1
            pending[free - root, 2] = _random(seed, side)
            free += 1
    return free


@jit(_nrt=False)
def add_leaf_values(X: Array, nodes: Array, values: Array, roots: Array, sums: Array) -> None:
    """Add to `sums` (rows, outputs) the value of the leaf that each row reaches in each tree."""
    for root in roots:
        for row in range(len(X)):
            node = np.uint32(root)
            while nodes[node]["feature"] != LEAF:
                goes_right = X[row, np.uint32(nodes[node]["feature"])] > nodes[node]["threshold"]
                node = np.uint32(nodes[node]["left"] + goes_right)
            for output in range(sums.shape[1]):
                sums[row, output] += values[node, output]


@jit(_nrt=False, locals=_COUNTERS)
def grow_forest(
    bins: Bins,
    targets: Array,
    memory: Scratch,
    limits: Limits,
    seeds: Array,
    nodes: Array,
    values: Array,
    roots: Array,
) -> int:
    """Grow a tree on a bootstrap sample for each seed, and return the number of nodes written."""
    count, outputs = targets.shape
    statistics, order = memory.statistics, memory.order
    free = 0
    for tree in range(len(seeds)):
        for row in range(count):
            statistics[row, 0] = 0.0
        for draw in range(count):
            statistics[_random(seeds[tree], 1 + draw) * count >> 31, 0] += 1.0
        sampled = 0
        for row in range(count):
            for output in range(outputs):
                statistics[row, 1 + output] = statistics[row, 0] * targets[row, output]
            order[sampled] = row
            sampled += statistics[row, 0] > 0
        roots[tree] = free
        free = _grow(bins, memory, sampled, limits, _random(seeds[tree], 0), nodes, values, free)
    return free


@jit(_nrt=False)
def _newton_statistics(scores: Array, targets: Array, classes: bool, statistics: Array) -> None:
    """Write each row's curvature and residuals, for the log loss of classes or else the squared error."""
    outputs = scores.shape[1]
    for row in range(len(scores)):
        expected = statistics[row, 1:]
        if not classes:
            curvature, expected[0] = 1.0, scores[row, 0]
        elif outputs == 1:
            expected[0] = 1 / (1 + np.exp(-scores[row, 0]))
            curvature = expected[0] * (1 - expected[0])
        else:
            top, total, curvature = scores[row, 0], 0.0, 0.0
            for output in range(outputs):
                top = max(top, scores[row, output])
            for output in range(outputs):
                expected[output] = np.exp(scores[row, output] - top)
                total += expected[output]
            for output in range(outputs):
                expected[output] /= total
                # One tree serves all classes, so a row has one curvature: the largest of its classes'.
                curvature = max(curvature, expected[output] * (1 - expected[output]))
        statistics[row, 0] = max(np.rint(curvature / RESOLUTION), 1.0) * RESOLUTION
        for output in range(outputs):
            residual = targets[row, output] - expected[output]
            statistics[row, 1 + output] = np.rint(residual / RESOLUTION) * RESOLUTION


@jit(_nrt=False, locals=_COUNTERS)
def grow_boosted(
    X: Array,
    bins: Bins,
    targets: Array,
    classes: bool,
    scores: Array,
    learning_rate: float,
    subsample: float,
    memory: Scratch,
    limits: Limits,
    seeds: Array,
    nodes: Array,
    values: Array,
    roots: Array,
) -> int:
    """Grow a tree for each seed on what `scores` still gets wrong, and return the number of nodes written."""
    count, outputs = targets.shape
    statistics, order = memory.statistics, memory.order
    free = 0
    for tree in range(len(seeds)):
        _newton_statistics(scores, targets, classes, statistics)
        sampled = 0
        for row in range(count):
            order[sampled] = row
            sampled += _random(seeds[tree], 1 + row) < subsample * 2**31
        roots[tree] = free
        free = _grow(bins, memory, max(sampled, 1), limits, _random(seeds[tree], 0), nodes, values, free)
        for node in range(roots[tree], free):
            for output in range(outputs):
                values[node, output] *= learning_rate
        add_leaf_values(X, nodes, values, roots[tree : tree + 1], scores)
    return free
