"""Clusters of any shape, found from which rows are near which: single linkage and spectral clustering."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import SpectralClustering

from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.potential import some_rows
from qmlbench.models.clustering.refinement import exponential_rate, nearest
from qmlbench.records.base import Array, Scalar

_FAINT_LINKS = 0.01  # the weight of all of a row's faint links together, at most


class SingleLinkage(Clusterer):
    """SciPy's single linkage, cut so that stray rows get no cluster (Stuetzle 2003, runt pruning).

    The tree is cut at the greatest height that leaves `n_clusters` clusters of some size. Every other row,
    and any row beyond a sample of `max_rows`, joins the nearest row in one of them.

    Parameters
    ----------
    least_share : float
        A cluster's least size, as a share of an even split. At 0 this is plain single linkage.

    Examples
    --------
    >>> SingleLinkage(2, least_share=0.5).fit_predict([[0], [1], [2], [6], [7], [8], [30]]).tolist()
    [0, 0, 0, 1, 1, 1, 1]
    """

    def __init__(self, n_clusters: int = 3, *, least_share: float = 0.2, max_rows: int = 2000) -> None:
        self.n_clusters, self.least_share, self.max_rows = n_clusters, least_share, max_rows

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._require_positive("least_share", or_zero=True)
        self._require_whole(max_rows=2)
        rows = self._checked_rows(X)
        sample = rows[some_rows(len(rows), self.max_rows)]
        least = max(1.0, self.least_share * len(sample) / self.n_clusters)
        groups = self._cut(linkage(_rounded_distances(sample), "single"), least)
        sizes = np.bincount(groups)
        largest = np.argsort(-sizes, kind="stable")[: self.n_clusters]
        kept = np.isin(groups, largest) & (sizes[groups] >= min(least, sizes.max()))
        self._anchor(sample[kept], np.unique(groups[kept], return_inverse=True)[1])
        self.labels_ = self.anchor_labels_[nearest(rows, self.anchors_)]
        return self

    def settings_used(self) -> dict[str, Scalar]:
        return {"least_share": self.least_share}

    def _cut(self, tree: Array, least: float) -> Array:
        """Each row's group after the last merge that leaves enough large ones, or else as many as can be."""
        rows = len(tree) + 1
        is_large = np.concatenate([np.ones(rows), tree[:, 3]]) >= least
        gained = is_large[rows:] - is_large[tree[:, :2].astype(int)].sum(axis=1)
        large = np.cumsum(np.concatenate([[is_large[:rows].sum()], gained]))
        merges = np.flatnonzero(large >= min(self.n_clusters, large.max()))[-1]
        tree[:, 2] = np.arange(1, rows)  # heights may tie, and the order of merges does not
        return fcluster(tree, merges, "distance")


class SpectralClusterer(Clusterer):
    """scikit-learn's `SpectralClustering` of a nearest-neighbour graph.

    Faint links join all pairs of rows. Without them a graph in many pieces has equal eigenvalues, and
    rounding would decide which pieces are joined. Rows beyond a sample of `max_rows` follow their nearest.

    Parameters
    ----------
    neighbours : int
        How many of its nearest rows each row is linked to.

    Examples
    --------
    >>> SpectralClusterer(2, neighbours=2).fit_predict([[0], [1], [2], [6], [7], [8]]).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(self, n_clusters: int = 3, *, neighbours: int = 10, max_rows: int = 1000) -> None:
        self.n_clusters, self.neighbours, self.max_rows = n_clusters, neighbours, max_rows

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._require_whole(neighbours=1, max_rows=2)
        rows = self._checked_rows(X)
        sample = rows[some_rows(len(rows), max(self.max_rows, self.n_clusters))]
        self._anchor(sample, self._labels(sample))
        self.labels_ = self.anchor_labels_[nearest(rows, sample)]
        return self

    def settings_used(self) -> dict[str, Scalar]:
        return {"neighbours": self.neighbours}

    def _labels(self, rows: Array) -> Array:
        """Clusters are numbered in the order of their first rows, which rounding cannot change."""
        if len(rows) == self.n_clusters:  # scikit-learn's eigensolver needs a row to spare
            return np.arange(len(rows))
        model = SpectralClustering(
            self.n_clusters, affinity="precomputed", assign_labels="discretize", random_state=0
        )
        return pd.factorize(model.fit_predict(self._links(rows)))[0]

    def _links(self, rows: Array) -> Array:
        """The weight of the link between each two rows, with shape (rows, rows)."""
        distances = squareform(_rounded_distances(rows))
        last = min(self.neighbours, len(rows) - 1)  # place 0 is the row itself
        near = distances <= np.partition(distances, last, axis=1)[:, [last]]
        faint = np.exp(-exponential_rate(rows) * distances**2) * (_FAINT_LINKS / len(rows))
        return near / 2 + near.T / 2 + faint


def _rounded_distances(rows: Array) -> Array:
    """Between all pairs, to nine digits of the largest, so that equal ones are equal on every machine."""
    distances = pdist(rows)
    largest = distances.max(initial=0.0) or 1.0
    return (distances / largest).round(9) * largest
