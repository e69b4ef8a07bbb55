"""QC-PCA's controls, on the loop that it uses, and K-Medians, which scikit-learn lacks."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import check_random_state

from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.refinement import (
    Refined,
    exponential_cost,
    exponential_rate,
    metric_of,
    refine,
)
from qmlbench.models.clustering.spectrum import ExactSpectrum
from qmlbench.records.base import Array, Scalar


class KCentres(Clusterer):
    """Lloyd's algorithm from k-means++ starts, keeping the restart of lowest cost.

    `recentring="mean"` is K-Means and `"median"` is K-Medians, by city-block distance. With `n_components`
    it clusters that many principal components.

    `starts="random"` is QC-PCA without its potential: the first centres are rows drawn evenly, and the
    restart of lowest exponential cost is kept.
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        recentring: Literal["mean", "median"] = "mean",
        n_components: int | None = None,
        starts: Literal["k-means++", "random"] = "k-means++",
        restarts: int = 10,
        max_iter: int = 300,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters, self.recentring, self.n_components = n_clusters, recentring, n_components
        self.starts, self.restarts, self.max_iter, self.random_state = (
            starts,
            restarts,
            max_iter,
            random_state,
        )

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._require_choice({"recentring": ("mean", "median") if self.n_components is None else ("mean",)})
        self._require_choice({"starts": ("k-means++", "random")})
        self._require_whole(restarts=1, max_iter=1)
        rows = self._checked_rows(X)
        mean, axes = rows.mean(axis=0), None
        rows = rows - mean
        if self.n_components is not None:
            self._require_whole(n_components=1)
            axes = ExactSpectrum(rows).axes[: self.n_components]
            rows = rows @ axes.T
        rng, best, least_cost = check_random_state(self.random_state), None, np.inf
        for _ in range(self.restarts):
            refined, cost = self._restart(rows, rng)
            # Restarts that reach one partition differ only by rounding, and the first of them stays.
            if cost < least_cost * (1 - 1e-9):
                best, least_cost = refined, cost
        assert best is not None
        self._keep(
            best, mean + (best.centres if axes is None else best.centres @ axes), metric_of(self.recentring)
        )
        return self

    def settings_used(self) -> dict[str, Scalar]:
        return {"components": self.n_components} if self.n_components else {}

    def _restart(self, rows: Array, rng: np.random.RandomState) -> tuple[Refined, float]:
        """One fit, and the cost by which it competes with the others."""
        if self.starts == "random":
            start = rows[rng.choice(len(rows), self.n_clusters, replace=False)]
            refined = refine(rows, start, self.recentring, self.max_iter)
            return refined, exponential_cost(rows, refined, exponential_rate(rows))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            start = kmeans_plusplus(rows, self.n_clusters, random_state=rng)[0]
        refined = refine(rows, start, self.recentring, self.max_iter)
        return refined, refined.cost
