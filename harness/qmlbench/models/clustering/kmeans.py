"""scikit-learn's K-Means as a clusterer that can be stored."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans

from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.refinement import nearest
from qmlbench.records.base import Scalar


class KMeansClusterer(Clusterer):
    """scikit-learn's `KMeans`, keeping the best of `restarts` fits from k-means++ starts.

    Examples
    --------
    >>> KMeansClusterer(2, random_state=0).fit([[0], [2], [8], [10]]).inertia_
    4.0
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        restarts: int = 10,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters, self.restarts, self.random_state = n_clusters, restarts, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._require_whole(restarts=1)
        rows = self._checked_rows(X)
        model = KMeans(self.n_clusters, n_init=self.restarts, random_state=self.random_state).fit(rows)
        self.cluster_centers_, self.inertia_ = model.cluster_centers_, float(model.inertia_)
        self.n_iter_ = model.n_iter_
        self._anchor(self.cluster_centers_, np.arange(self.n_clusters))
        self.labels_ = nearest(rows, self.anchors_)  # as `predict` does, so rounding breaks no tie
        return self

    def settings_used(self) -> dict[str, Scalar]:
        return {}
