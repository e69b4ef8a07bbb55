"""Assign rows to centres and re-centre until nothing moves. Every centre-based method shares this loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from qmlbench.backends.jit import jit
from qmlbench.backends.ledger import charge
from qmlbench.backends.threads import in_parallel
from qmlbench.records.base import Array

Recentring: TypeAlias = Literal["mean", "weighted", "median"]
Search: TypeAlias = Callable[[Array, Array | None], Array]  # (distances, labels so far) -> labels
_SETTLED = 1e-8  # a centre's squared move, as a share of the mean squared distance
_BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Refined:
    centres: Array
    history: Array  # (iterations, rows): the labels after each assignment
    cost: float  # the summed distance from rows to their centres, as `metric_of` measures it


def metric_of(recentring: Recentring) -> str:
    return "cityblock" if recentring == "median" else "sqeuclidean"


def exponential_rate(rows: Array) -> float:
    """Beta of the exponential distance 1 - exp(-beta |x - c|^2): one over the rows' summed variance."""
    return 1 / (float(rows.var(axis=0).sum()) or 1.0)


def exponential_cost(rows: Array, refined: Refined, beta: float) -> float:
    """The summed exponential distance from rows to their centres. No row adds more than 1, however far."""
    squares = ((rows - refined.centres[refined.history[-1]]) ** 2).sum(axis=1)
    return float(-np.expm1(-beta * squares).sum())


def nearest(rows: Array, anchors: Array, metric: str = "sqeuclidean") -> Array:
    """The index of each row's nearest anchor, or of the first of those that only rounding sets apart."""
    step = max(1, _BLOCK_ENTRIES // len(anchors))
    found = []
    for start in range(0, len(rows), step):
        distances = cdist(rows[start : start + step], anchors, metric)
        found.append((distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-12)).argmax(axis=1))
    return np.concatenate(found)


def refine(
    rows: Array, centres: Array, recentring: Recentring, max_iter: int, search: Search | None = None
) -> Refined:
    """The nearest centre comes from `search` if there is one, and else from a scan.

    The exponential distance rises with the squared one, which is compared in its place because it does
    not round to 1 far from every centre.
    """
    beta = exponential_rate(rows) if recentring == "weighted" else 0.0
    history: list[Array] = []
    labels, every_row = None, np.arange(len(rows))
    distances = np.empty((len(rows), len(centres)))
    while True:
        charge()
        _measure(rows, centres, metric_of(recentring), distances)
        labels = search(distances, labels) if search else distances.argmin(axis=1)
        own = distances[every_row, labels]
        _fill_empty_clusters(labels, own, len(centres))
        repeated = bool(history) and np.array_equal(labels, history[-1])
        history.append(labels.astype(np.min_scalar_type(len(centres))))
        if len(history) == max_iter or (repeated and not beta):
            break
        moved = _recentred(rows, labels, len(centres), recentring, beta * own)
        if repeated and beta * ((moved - centres) ** 2).sum(axis=1).max() <= _SETTLED:
            break
        centres = moved
    return Refined(centres=centres, history=np.array(history), cost=float(own.sum()))


def _measure(rows: Array, centres: Array, metric: str, distances: Array) -> None:
    """By differences, not by a matrix product, so that neither a far origin nor BLAS can move a label."""

    def fill(start: int, stop: int) -> None:
        cdist(rows[start:stop], centres, metric, out=distances[start:stop])

    in_parallel(fill, len(rows), worthwhile=rows.size * len(centres) > _BLOCK_ENTRIES)


def _fill_empty_clusters(labels: Array, own: Array, clusters: int) -> None:
    """Give each empty cluster the row farthest from its centre, among those that have company."""
    sizes = np.bincount(labels, minlength=clusters)
    for empty in np.flatnonzero(sizes == 0):
        row = np.argmax(np.where(sizes[labels] > 1, own, -1.0))
        sizes[labels[row]] -= 1
        labels[row], own[row], sizes[empty] = empty, 0.0, 1


def _recentred(rows: Array, labels: Array, clusters: int, recentring: Recentring, decay: Array) -> Array:
    if recentring == "median":
        ordered = (np.sort(rows[labels == cluster], axis=0) for cluster in range(clusters))
        return np.array([(part[len(part) // 2] + part[(len(part) - 1) // 2]) / 2 for part in ordered])
    weights = np.exp(-np.minimum(decay, 300.0))  # the floor keeps a far cluster's weights from vanishing
    sums = np.zeros((clusters, rows.shape[1]))
    _add_rows(sums, rows, labels, weights)
    return sums / np.bincount(labels, weights)[:, None]


@jit()
def _add_rows(sums: Array, rows: Array, labels: Array, weights: Array) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[labels[row], column] += weights[row] * rows[row, column]
