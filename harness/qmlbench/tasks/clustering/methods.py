"""Each clustering method: its estimator, its search space, and how it chooses a fit without labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_clusterer
from sklearn.utils import get_tags

from qmlbench.errors import UnavailableError
from qmlbench.models.clustering.choice import Clustering, Unlabelled, by_cost, by_separation, by_silhouette
from qmlbench.models.clustering.classical import KCentres
from qmlbench.models.clustering.connected import SingleLinkage, SpectralClusterer
from qmlbench.models.clustering.descent import MAX_MOVING_ROWS, QuantumClustering
from qmlbench.models.clustering.kmeans import KMeansClusterer
from qmlbench.models.clustering.mixture import MixtureClusterer
from qmlbench.models.clustering.qcpca import QCPCA
from qmlbench.models.clustering.refinement import exponential_rate
from qmlbench.records.base import Array
from qmlbench.records.trial import Role
from qmlbench.tasks.estimators import build_estimator, declared_role, grid_space
from qmlbench.tasks.protocol.method import Control
from qmlbench.tasks.protocol.space import Choice, LogRange, Space
from qmlbench.tasks.suite import EstimatorSpec

CIRCUIT_METHOD = "qc-pca-circuit"


class Entrant(NamedTuple):
    description: str
    build: Callable[..., Any]  # from the number of clusters, and a candidate's settings as keywords
    space: Space | Callable[[Unlabelled, int], Space]  # a function is given the budget of fits
    losses: Callable[[Unlabelled, Sequence[Clustering]], Array] = by_silhouette  # the lowest is chosen
    role: Role = "classical"
    control: Control | None = None
    libraries: tuple[str, ...] = ()  # the distributions that do its learning


def _spaced(low: float, high: float, count: int) -> Choice:
    """Evenly spaced in ratio, with both ends."""
    return Choice(np.geomspace(low, high, count).tolist() if count > 1 else [(low * high) ** 0.5])


def _widths(data: Unlabelled, budget: int) -> Space:
    return {"width": _spaced(0.5, 2.0, budget)}


def _restarts(data: Unlabelled, budget: int) -> Space:
    return {"restarts": Choice([budget])}


def _reduced(space: Callable[[Unlabelled, int], Space], data: Unlabelled, budget: int) -> Space:
    """`space` at each number of components, from the k - 1 dimensions that k centres span to k + 1."""
    counts = sorted({min(data.clusters + extra, data.rows.shape[1]) for extra in (-1, 0, 1)})[:budget]
    return {"n_components": Choice(counts), **space(data, budget // len(counts))}


def _deltas(data: Unlabelled, budget: int) -> Space:
    radius = exponential_rate(data.rows) ** -0.5
    return {"delta": _spaced(0.1 * radius, 0.8 * radius, budget)}


def _neighbours(data: Unlabelled, budget: int) -> Space:
    """Shares of the rows, from a quarter of one row to half of them all."""
    return {"neighbours": _spaced(0.25 / min(len(data.rows), MAX_MOVING_ROWS), 0.5, budget)}


def _covariances(data: Unlabelled, budget: int) -> Space:
    shapes = ["full", "spherical", "tied", "diag"][:budget]
    return {"covariance": Choice(shapes), "random_state": Choice(range(budget // len(shapes)))}


def _qc_pca(description: str, role: Role = "quantum-inspired", **fixed: Any) -> Entrant:
    control = Control("pca-k-means", "with k-means on the same components")
    return Entrant(description, partial(QCPCA, **fixed), partial(_reduced, _widths), by_cost, role, control)


_inspired = partial(Entrant, role="quantum-inspired")
_scikit_learn = partial(Entrant, libraries=("scikit-learn",))
_EDQC = partial(QCPCA, tau=0.0, recentring="weighted")
METHODS = {
    "qc-pca": _qc_pca("QC-PCA in ideal mode, with separated centres"),
    "qc-pca-literal": _qc_pca("QC-PCA in ideal mode, as published", centres="literal"),
    CIRCUIT_METHOD: _qc_pca("QC-PCA in circuit mode, with separated centres", "quantum"),
    "qc": _inspired("Quantum clustering: descent of the Schrödinger potential", QuantumClustering, _deltas),
    "edqc": _inspired("Centres from the potential, weighted by distance", _EDQC, _widths, by_cost),
    "nsqc": _inspired(
        "QC, tuned by separation and consistency", QuantumClustering, _neighbours, by_separation
    ),
    "k-means": _scikit_learn("scikit-learn's KMeans, from k-means++ starts", KMeansClusterer, _restarts),
    "pca-k-means": Entrant("K-Means on principal components", KCentres, partial(_reduced, _restarts)),
    "k-medians": Entrant(
        "K-Medians by city-block distance", partial(KCentres, recentring="median"), _restarts
    ),
    "random-starts": Entrant("QC-PCA without its potential", partial(KCentres, starts="random"), _restarts),
    "single-linkage": Entrant(
        "SciPy's single linkage", SingleLinkage, {"least_share": LogRange(0.05, 0.9)}, libraries=("scipy",)
    ),
    "spectral": _scikit_learn(
        "scikit-learn's SpectralClustering",
        SpectralClusterer,
        {"neighbours": LogRange(3, 40, integer=True, include=10)},
    ),
    "gaussian-mixture": _scikit_learn(
        "scikit-learn's GaussianMixture, tuned by BIC", MixtureClusterer, _covariances, by_cost
    ),
    "constant": Entrant("One cluster for all rows", lambda clusters: KMeansClusterer(1, restarts=1), {}),
}


def own_entrant(spec: EstimatorSpec, seed: int | None = None) -> Entrant:
    """A user's clusterer or mixture. It is told the number of clusters unless its entry sets that."""

    def build(clusters: int, /, **settings: Any) -> Any:
        estimator = build_estimator(spec, settings, seed)
        is_mixture = get_tags(estimator).estimator_type == "density_estimator"
        if not hasattr(estimator, "fit_predict") or not (is_clusterer(estimator) or is_mixture):
            raise UnavailableError(f"{spec.path} is not a clusterer.")
        count = "n_components" if is_mixture else "n_clusters"
        if count in estimator.get_params().keys() - spec.params.keys() - settings.keys():
            estimator.set_params(**{count: clusters})
        return estimator

    control = Control(spec.control, "that you named") if spec.control else None
    return Entrant(spec.path, build, grid_space(spec), role=declared_role(spec), control=control)
