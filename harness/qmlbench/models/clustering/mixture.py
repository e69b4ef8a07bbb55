"""scikit-learn's Gaussian mixture as a clusterer that can be stored."""

import warnings
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from qmlbench.models.clustering.base import Clusterer
from qmlbench.models.clustering.potential import some_rows
from qmlbench.models.clustering.refinement import exponential_rate
from qmlbench.records.base import Array, Scalar

_LEARNED = ("weights_", "means_", "precisions_cholesky_")
_LEAST_VARIANCE = 1e-3  # as a share of the columns' mean, so that no component collapses on equal values


class MixtureClusterer(Clusterer):
    """A Gaussian mixture, fitted by EM from a K-Means start. Each row goes to its likeliest component.

    Parameters
    ----------
    covariance : "spherical", "diag", "tied" or "full"
        The components' shape. `cost_` is the BIC, by which fits of different shapes can be compared.
    max_rows : int
        A longer table is fitted on a sample.
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        covariance: str = "full",
        max_rows: int = 10_000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters, self.covariance = n_clusters, covariance
        self.max_rows, self.random_state = max_rows, random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = self._checked_rows(X)
        sample = rows[some_rows(len(rows), self.max_rows)]
        self.mixture_ = GaussianMixture(
            self.n_clusters,
            covariance_type=self.covariance,
            reg_covar=_LEAST_VARIANCE / (exponential_rate(sample) * sample.shape[1]),
            random_state=self.random_state,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it is still a fit
            self.mixture_.fit(sample)
        self.labels_, self.cost_ = self.mixture_.predict(rows), float(self.mixture_.bic(sample))
        self.n_iter_ = self.mixture_.n_iter_
        return self

    def predict(self, X: ArrayLike) -> Array:
        rows = self._new_rows(X)
        return self.mixture_.predict(rows)

    def settings_used(self) -> dict[str, Scalar]:
        return {"covariance": self.covariance}

    def to_arrays(self) -> dict[str, Array]:
        learned = {name: getattr(self.mixture_, name) for name in _LEARNED}
        return learned | {"covariance": np.array(self.covariance)}

    def load_arrays(self, arrays: Mapping[str, Array]) -> Self:
        self.mixture_ = GaussianMixture(len(arrays["means_"]), covariance_type=str(arrays["covariance"]))
        for name in _LEARNED:
            setattr(self.mixture_, name, arrays[name])
        self.n_features_in_ = arrays["means_"].shape[1]
        return self
