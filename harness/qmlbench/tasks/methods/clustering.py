"""Each clustering method: its estimator, its search space, and how it chooses a fit without labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_clusterer
from sklearn.utils import get_tags

from qmlbench.data.dataset import Dataset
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
from qmlbench.tasks.base_method import BaseMethod, Control, Listing
from qmlbench.tasks.clustering.suite import CIRCUIT_METHOD, ClusteringSuite
from qmlbench.tasks.context import OWN_BACKEND
from qmlbench.tasks.estimators import (
    build_estimator,
    declared_role,
    fixed_settings,
    grid_space,
    shared_fields,
)
from qmlbench.tasks.protocol.space import Choice, LogRange, Space
from qmlbench.tasks.suite import CONSTANT, EstimatorSpec


@dataclass(frozen=True, kw_only=True)
class Clusterer(BaseMethod):
    objective = "qmlbench.tasks.clustering.fitting_trials:tuned_trial"

    build: Callable[..., Any]  # from the number of clusters, and a candidate's settings as keywords
    space: Space | Callable[[Unlabelled, int], Space]  # a function is given the budget of fits
    losses: Callable[[Unlabelled, Sequence[Clustering]], Array] = by_silhouette  # the lowest is chosen
    role: Role = "classical"


@dataclass(frozen=True, kw_only=True)
class OwnClusterer(Clusterer):
    usual_backend = OWN_BACKEND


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


def _qc_pca(name: str, description: str, role: Role = "quantum-inspired", **fixed: Any) -> Clusterer:
    return Clusterer(
        name=name,
        description=description,
        role=role,
        build=partial(QCPCA, **fixed),
        space=partial(_reduced, _widths),
        losses=by_cost,
        control=Control("pca-k-means", "with k-means on the same components"),
    )


_METHODS = (
    _qc_pca("qc-pca", "QC-PCA in ideal mode, with separated centres"),
    _qc_pca("qc-pca-literal", "QC-PCA in ideal mode, as published", centres="literal"),
    _qc_pca(CIRCUIT_METHOD, "QC-PCA in circuit mode, with separated centres", "quantum"),
    Clusterer(
        name="qc",
        description="quantum clustering, by descent of the Schrödinger potential",
        role="quantum-inspired",
        build=QuantumClustering,
        space=_deltas,
    ),
    Clusterer(
        name="edqc",
        description="centres from the potential, weighted by distance",
        role="quantum-inspired",
        build=partial(QCPCA, tau=0.0, recentring="weighted"),
        space=_widths,
        losses=by_cost,
    ),
    Clusterer(
        name="nsqc",
        description="quantum clustering, tuned by separation and consistency",
        role="quantum-inspired",
        build=QuantumClustering,
        space=_neighbours,
        losses=by_separation,
    ),
    Clusterer(
        name="k-means",
        description="scikit-learn's KMeans, from k-means++ starts",
        libraries=("scikit-learn",),
        build=KMeansClusterer,
        space=_restarts,
    ),
    Clusterer(
        name="pca-k-means",
        description="K-Means on principal components",
        build=KCentres,
        space=partial(_reduced, _restarts),
    ),
    Clusterer(
        name="k-medians",
        description="K-Medians by city-block distance",
        build=partial(KCentres, recentring="median"),
        space=_restarts,
    ),
    Clusterer(
        name="random-starts",
        description="QC-PCA without its potential",
        build=partial(KCentres, starts="random"),
        space=_restarts,
    ),
    Clusterer(
        name="single-linkage",
        description="SciPy's single linkage",
        libraries=("scipy",),
        build=SingleLinkage,
        space={"least_share": LogRange(0.05, 0.9)},
    ),
    Clusterer(
        name="spectral",
        description="scikit-learn's SpectralClustering",
        libraries=("scikit-learn",),
        build=SpectralClusterer,
        space={"neighbours": LogRange(3, 40, integer=True, include=10)},
    ),
    Clusterer(
        name="gaussian-mixture",
        description="scikit-learn's GaussianMixture, tuned by BIC",
        libraries=("scikit-learn",),
        build=MixtureClusterer,
        space=_covariances,
        losses=by_cost,
    ),
    Clusterer(
        name="one-cluster",
        description="one cluster for all rows, which a suite calls constant",
        build=lambda clusters: KMeansClusterer(1, restarts=1),
        space={},
    ),
)


def own_clusterer(spec: EstimatorSpec, dataset: Dataset) -> Clusterer:
    """A user's clusterer or mixture. It is told the number of clusters unless its entry sets that."""

    def build(clusters: int, seed: int, /, **settings: Any) -> Any:
        estimator = build_estimator(spec, settings, seed)
        is_mixture = get_tags(estimator).estimator_type == "density_estimator"
        if not hasattr(estimator, "fit_predict") or not (is_clusterer(estimator) or is_mixture):
            raise UnavailableError(f"{spec.path} is not a clusterer.")
        count = "n_components" if is_mixture else "n_clusters"
        if count in estimator.get_params().keys() - spec.params.keys() - settings.keys():
            estimator.set_params(**{count: clusters})
        return estimator

    example = build_estimator(spec)
    return OwnClusterer(
        **shared_fields(spec, declared_role(spec, example)),
        build=build,
        space=grid_space(spec),
        settings=fixed_settings(spec, example),
    )


def _in_suite(method: Clusterer, suite: ClusteringSuite) -> list[Clusterer]:
    if method.name == CIRCUIT_METHOD:
        return [replace(method, settings=suite.circuit.fixed, definition=suite.circuit.fixed)]
    return [replace(method, name=CONSTANT) if method.name == suite.catalog_name(CONSTANT) else method]


LISTINGS = {
    method.name: Listing(method.description, partial(_in_suite, method), home="clustering", clusters=True)
    for method in _METHODS
}
