"""Silhouettes of many labellings of the same rows, on distances that are measured once."""

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform

from qmlbench.records.base import Array


class Silhouettes:
    """How well labels fit `rows` (rows, features), from -1 to 1. A single cluster scores 0."""

    def __init__(self, rows: Array) -> None:
        distances = pdist(rows)
        self._straight = squareform(distances)
        self._by_path = squareform(cophenet(linkage(distances, "single")))

    def plain(self, labels: Array) -> float:
        """The mean over rows, as scikit-learn's `silhouette_score` gives it."""
        sizes = np.unique(labels, return_counts=True)[1]
        return float(_cluster_means(self._straight, labels) @ sizes / len(labels))

    def balanced(self, labels: Array) -> float:
        """The mean over clusters. The mean over rows rewards one big cluster and a few strays."""
        return float(_cluster_means(self._straight, labels).mean())

    def by_path(self, labels: Array) -> float:
        """`balanced`, where a distance is the longest step on the best path from row to row.

        It is high for clusters of any shape that have gaps between them (Fischer and Buhmann 2003).
        """
        return float(_cluster_means(self._by_path, labels).mean())


def _cluster_means(distances: Array, labels: Array) -> Array:
    """The mean silhouette of each cluster that has rows."""
    _, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.zeros(1)
    members = own[:, None] == np.arange(len(sizes))
    totals = distances @ members.astype(float)
    within = totals[members] / np.maximum(sizes[own] - 1, 1)
    between = np.where(members, np.inf, totals / sizes).min(axis=1)
    scale = np.maximum(within, between)
    widths = np.divide(between - within, scale, out=np.zeros(len(own)), where=(sizes[own] > 1) & (scale > 0))
    return np.bincount(own, widths) / sizes
