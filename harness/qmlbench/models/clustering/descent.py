"""Quantum clustering (QC), a classical algorithm in which rows roll down the Schrödinger potential."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.stats.contingency import association, crosstab

from qmlbench.backends.ledger import charge
from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.potential import neighbour_distance, slope_of_potential, some_rows
from qmlbench.models.clustering.refinement import exponential_rate, nearest
from qmlbench.records.base import Array, Scalar

MAX_MOVING_ROWS = 1000
_STEPS_PER_ITERATION = 4
# All three are in units of delta.
_LONGEST_STEP, _AT_REST, _SAME_WELL = 0.5, 1e-2, 0.25


class QuantumClustering(Clusterer):
    """Horn and Gottlieb (2001). Rows descend the potential, and those that meet form a well.

    The `n_clusters` fullest wells are the clusters, and every other row joins the nearest row in one of
    them. A row alone is no well, and a wide potential can have too few. Unless it is given, delta is the
    mean distance from a row to the nearest `neighbours` share of the others, as in NSQC.
    """

    def __init__(
        self, n_clusters: int = 3, *, delta: float | None = None, neighbours: float = 0.2, max_iter: int = 10
    ) -> None:
        self.n_clusters, self.delta, self.neighbours, self.max_iter = n_clusters, delta, neighbours, max_iter

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._require_positive("neighbours" if self.delta is None else "delta")
        self._require_whole(max_iter=1)
        self._rows = self._checked_rows(X)
        moving = self._rows[some_rows(len(self._rows), MAX_MOVING_ROWS)]
        self.delta_ = self.delta or neighbour_distance(moving, self.neighbours)
        self._path = _descend((moving - np.median(moving, axis=0)) / self.delta_, self.max_iter)
        self.n_iter_ = len(self._path)
        self._anchor(*self._wells(self._path[-1]))
        self.labels_ = self._labels(self.anchors_, self.anchor_labels_)
        return self

    @property
    def label_history_(self) -> Array:  # type: ignore[override]
        """The labels had the descent stopped after each iteration, worked out when asked for."""
        return np.array([*(self._labels(*self._wells(points)) for points in self._path[:-1]), self.labels_])

    def settings_used(self) -> dict[str, Scalar]:
        return {"delta": self.delta_}

    def _wells(self, points: Array) -> tuple[Array, Array]:
        """The rows in the fullest wells, and their labels."""
        wells = _first_of_well(points)
        sizes = np.bincount(wells)
        labels = np.argsort(np.argsort(-sizes, kind="stable"))[wells]
        kept = (labels < self.n_clusters) & (sizes[wells] >= min(2, sizes.max()))
        return self._rows[some_rows(len(self._rows), MAX_MOVING_ROWS)[kept]], labels[kept]

    def _labels(self, anchors: Array, labels: Array) -> Array:
        return labels[nearest(self._rows, anchors)]


def separation_and_consistency(rows: Array, solutions: Sequence[Array]) -> Array:
    """NSQC's label-free merit of each solution along a sweep of delta.

    It is the share of variance between its clusters times its mean Cramér's V with the solutions beside it.
    """
    centred = rows - rows.mean(axis=0)
    agreements = [cramers_v(*pair) for pair in pairwise(solutions)] or [1.0]
    merits = []
    for place, labels in enumerate(solutions):
        members = np.eye(labels.max() + 1)[labels].T
        between = ((members @ centred) ** 2).sum(axis=1) @ (1 / np.maximum(members.sum(axis=1), 1))
        consistency = np.mean(agreements[max(0, place - 1) : place + 1])
        merits.append(between / len(rows) * exponential_rate(rows) * consistency)
    return np.array(merits)


def cramers_v(first: Array, second: Array) -> float:
    """1 where one labelling fixes the other, and 0 where they are independent or one has a single cluster."""
    table = crosstab(first, second).count
    return float(association(table)) if min(table.shape) > 1 else 0.0


def _descend(rows: Array, iterations: int) -> list[Array]:
    """Where the rows are after each iteration, in units of delta. One full step ends a lone well's slope."""
    slope_at = slope_of_potential(rows)
    points, rolling, path = rows.copy(), np.arange(len(rows)), list[Array]()
    while rolling.size and len(path) < iterations:
        charge()
        moved = points[rolling]
        for _ in range(_STEPS_PER_ITERATION):
            slope = slope_at(moved)
            length = np.sqrt(np.einsum("ij,ij->i", slope, slope))
            moved -= slope * (_LONGEST_STEP / np.maximum(length, _LONGEST_STEP))[:, None]
        points[rolling] = moved
        rolling = rolling[length > _AT_REST / _STEPS_PER_ITERATION]
        path.append(points.copy())
    return path


def _first_of_well(points: Array) -> Array:
    """For each point, the first one that a chain of close points links it to."""
    close = cdist(points, points, "sqeuclidean") <= _SAME_WELL**2
    first = close.argmax(axis=1)
    while not np.array_equal(first, earlier := np.where(close, first, len(first)).min(axis=1)):
        first = earlier[earlier]
    return first
